//! Frames that decode `call_info` at run time, by shifting its bits out through the carry flag.
//!
//! Sp is rbp and BaseReg is r13. rax holds the word, rcx its bits, and rdx the exit or the BCO.

use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmError, DynasmLabelApi, VecAssembler, dynasm};

use super::{INTERPRETER, TSO_SPILL_WORDS_OFFSET};
use crate::host::binary::Binary;

const CURRENT_TSO: i32 = 0x368;

#[derive(Clone, Copy)]
enum Register {
    Integer(u8),
    Float(u8),
}

/// From bit 0 upwards: rbx, r14, rsi, rdi, r8, r9, then xmm1 to xmm6.
#[rustfmt::skip]
const COVER: [Register; 12] = {
    use Register::{Float, Integer};
    [
        Integer(3), Integer(14), Integer(6), Integer(7), Integer(8), Integer(9),
        Float(1), Float(2), Float(3), Float(4), Float(5), Float(6),
    ]
};

/// A way to get the convention wrong that GHC's note invites. `docs/ghci.md` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misreading {
    /// The first spilled value lies next to the continuation.
    SpillReversed,
    /// GHC 10's spill field is one byte, with nothing above it.
    ByteSpill,
    /// `stg_ctoi_t` is itself the frame, so it is at Sp on entry.
    CtoiAtSp,
    /// The continuation is on top of the stack once the registers are popped.
    ContinuationOnTop,
    /// A primcall of one value does without `call_info`, and passes it in R1.
    LoneValueInR1,
    /// Register words are in source order, here taken as floats first.
    SourceOrder,
    /// A float lies in the high half of its word.
    PaddingBelow,
    /// A primcall's spill field is an offset to skip.
    PrimcallSkipsSpill,
    /// Bits 6 to 11 stand for the F registers, apart from the D registers.
    SeparateFloatBits,
    /// A float is widened to a double on the stack.
    FloatWidened,
    /// The cover is the vector one, so an xmm register takes two words.
    VectorCover,
}

/// Which frames to assemble.
#[derive(Clone, Copy, Debug, Default)]
pub struct Variant {
    /// GHC 10's wide field and generic receiving frame.
    pub ghc10: bool,
    /// A fault to plant.
    pub misreading: Option<Misreading>,
}

/// Assembles every frame.
pub fn assemble(variant: Variant) -> Result<Binary, DynasmError> {
    let mut emitter = Emitter { ops: VecAssembler::new(0), variant, symbols: Vec::new() };
    emitter.ret_t();
    emitter.primcall();
    emitter.ctoi_t();
    let (r1, xmm1) = (Some(COVER[0]), Some(COVER[6]));
    for (returning, receiving, register) in
        [("p", "R1p", r1), ("n", "R1n", r1), ("f", "F1", xmm1), ("d", "D1", xmm1), ("v", "V", None)]
    {
        emitter.single_value_pair(returning, receiving, register);
    }
    emitter.symbol(INTERPRETER);
    dynasm!(emitter.ops; .arch x64; ->interpreter:);
    Ok(Binary::from_code(emitter.ops.finalize()?, emitter.symbols))
}

struct Emitter {
    ops: VecAssembler<X64Relocation>,
    variant: Variant,
    symbols: Vec<(String, usize)>,
}

impl Emitter {
    fn misreads(&self, misreading: Misreading) -> bool {
        self.variant.misreading == Some(misreading)
    }

    fn symbol(&mut self, name: &str) -> DynamicLabel {
        let label = self.ops.new_dynamic_label();
        self.symbols.push((name.to_owned(), self.ops.offset().0));
        dynasm!(self.ops; .arch x64; =>label);
        label
    }

    fn ret_t(&mut self) {
        self.symbol("stg_ret_t_info");
        dynasm!(self.ops; .arch x64; ->ret_t:; mov rax, [rbp + 16]; add rbp, 24);
        self.pop_registers();
        self.spill_into_rax();
        if self.misreads(Misreading::SpillReversed) {
            self.reverse_spill();
        }
        if self.misreads(Misreading::ContinuationOnTop) {
            dynasm!(self.ops; .arch x64; xor eax, eax);
        }
        dynasm!(self.ops; .arch x64; jmp QWORD [rbp + rax * 8]);
    }

    fn primcall(&mut self) {
        self.symbol("stg_primcall_info");
        dynasm!(self.ops; .arch x64; mov rax, [rbp + 16]; mov rdx, [rbp + 24]; add rbp, 32);
        if self.misreads(Misreading::LoneValueInR1) {
            dynasm!(self.ops; .arch x64; cmp ax, 1 << 6; jne >several; mov al, 1; several:);
        }
        self.pop_registers();
        if self.misreads(Misreading::PrimcallSkipsSpill) {
            self.spill_into_rax();
            dynasm!(self.ops; .arch x64; lea rbp, [rbp + rax * 8]);
        }
        dynasm!(self.ops; .arch x64; jmp rdx);
    }

    /// Each entry points rdx at the receiving frame. Sp stays at the spill.
    fn ctoi_t(&mut self) {
        for spill in 0..=if self.variant.ghc10 { 8 } else { 62 } {
            self.symbol(&format!("stg_ctoi_t{spill}_info"));
            let distance = if self.misreads(Misreading::CtoiAtSp) { 0 } else { 8 * spill };
            dynasm!(self.ops; .arch x64; lea rdx, [rbp + distance]; jmp ->receive);
        }
        if self.variant.ghc10 {
            self.symbol("stg_ctoi_t_info");
            // A stack object counts its words in 32 bits, so no spill needs more.
            dynasm!(self.ops; .arch x64
                ; mov rcx, [r13 + CURRENT_TSO]
                ; mov eax, [rcx + TSO_SPILL_WORDS_OFFSET]
                ; lea rdx, [rbp + rax * 8]
                ; mov rax, [rdx + 32]
                ; mov [rcx + TSO_SPILL_WORDS_OFFSET], rax
            );
        }
        self.symbol("receive_tuple");
        dynasm!(self.ops; .arch x64; ->receive:; mov rax, [rdx + 16]; mov rdx, [rdx + 24]);
        self.push_registers();
        dynasm!(self.ops; .arch x64
            ; lea rcx, [->ret_t]
            ; sub rbp, 24
            ; mov [rbp], rcx
            ; mov [rbp + 8], rdx
            ; mov [rbp + 16], rax
            ; jmp ->interpreter
        );
    }

    fn pop_registers(&mut self) {
        dynasm!(self.ops; .arch x64; mov ecx, eax);
        let mut order = COVER;
        if self.misreads(Misreading::SourceOrder) {
            order.rotate_left(6);
            dynasm!(self.ops; .arch x64; and ecx, 0xfff; imul ecx, ecx, 0x1001; shr ecx, 6);
        }
        for register in order {
            dynasm!(self.ops; .arch x64; shr ecx, 1; jnc >inactive);
            match register {
                Register::Integer(gpr) => dynasm!(self.ops; .arch x64; mov Rq(gpr), [rbp]),
                Register::Float(xmm) if self.misreads(Misreading::SeparateFloatBits) => {
                    dynasm!(self.ops; .arch x64; movss Rx(xmm), [rbp]);
                }
                Register::Float(xmm) => dynasm!(self.ops; .arch x64; movsd Rx(xmm), [rbp]),
            }
            let is_wide =
                matches!(register, Register::Float(_)) && self.misreads(Misreading::VectorCover);
            dynasm!(self.ops; .arch x64; add rbp, BYTE if is_wide { 16 } else { 8 }; inactive:);
        }
    }

    fn push_registers(&mut self) {
        dynasm!(self.ops; .arch x64; mov ecx, eax; shl ecx, 32 - COVER.len() as i8);
        for register in COVER.into_iter().rev() {
            dynasm!(self.ops; .arch x64; add ecx, ecx; jnc >inactive; sub rbp, 8);
            match register {
                Register::Integer(gpr) => dynasm!(self.ops; .arch x64; mov [rbp], Rq(gpr)),
                Register::Float(xmm) => dynasm!(self.ops; .arch x64; movsd [rbp], Rx(xmm)),
            }
            dynasm!(self.ops; .arch x64; inactive:);
        }
    }

    fn spill_into_rax(&mut self) {
        if self.variant.ghc10 && !self.misreads(Misreading::ByteSpill) {
            dynasm!(self.ops; .arch x64; shr rax, 24);
        } else {
            dynasm!(self.ops; .arch x64; shr eax, 24);
        }
    }

    fn reverse_spill(&mut self) {
        dynasm!(self.ops; .arch x64
            ; mov rcx, rbp
            ; lea rdx, [rbp + rax * 8 - 8]
            ; swap:
            ; cmp rcx, rdx
            ; jae >done
            ; mov r10, [rcx]; xchg r10, [rdx]; mov [rcx], r10
            ; add rcx, 8; sub rdx, 8
            ; jmp <swap
            ; done:
        );
    }

    fn single_value_pair(&mut self, returning: &str, receiving: &str, register: Option<Register>) {
        let is_float = returning == "f";
        let frame_bytes = if register.is_some() { 16 } else { 8 };
        let value = if is_float && self.misreads(Misreading::PaddingBelow) { 12 } else { 8 };
        let returning = self.symbol(&format!("stg_ret_{returning}_info"));
        match register {
            Some(Register::Integer(gpr)) => {
                dynasm!(self.ops; .arch x64; mov Rq(gpr), [rbp + value])
            }
            Some(Register::Float(xmm)) if is_float => {
                dynasm!(self.ops; .arch x64; movss Rx(xmm), [rbp + value])
            }
            Some(Register::Float(xmm)) => {
                dynasm!(self.ops; .arch x64; movsd Rx(xmm), [rbp + value])
            }
            None => {}
        }
        dynasm!(self.ops; .arch x64; add rbp, frame_bytes; jmp QWORD [rbp]);

        self.symbol(&format!("stg_ctoi_{receiving}_info"));
        dynasm!(self.ops; .arch x64; sub rbp, frame_bytes);
        match register {
            Some(Register::Integer(gpr)) => {
                dynasm!(self.ops; .arch x64; mov [rbp + value], Rq(gpr))
            }
            Some(Register::Float(xmm)) if is_float && self.misreads(Misreading::FloatWidened) => {
                dynasm!(self.ops; .arch x64; cvtss2sd xmm0, Rx(xmm); movsd [rbp + value], xmm0);
            }
            Some(Register::Float(xmm)) if is_float => {
                dynasm!(self.ops; .arch x64; movss [rbp + value], Rx(xmm))
            }
            Some(Register::Float(xmm)) => {
                dynasm!(self.ops; .arch x64; movsd [rbp + value], Rx(xmm))
            }
            None => {}
        }
        dynasm!(self.ops; .arch x64; lea rax, [=>returning]; mov [rbp], rax; jmp ->interpreter);
    }
}
