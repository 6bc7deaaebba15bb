//! The code between the host and a subject. It is assembled for one [`Context`], whose absolute
//! address lets it save every register without needing one for itself.

use std::io;
use std::mem::offset_of;

use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, VecAssembler, dynasm};

use super::context::Context;
use super::state::{ALIGNMENT_CHECK, EXITS, Mode, TRAP_FLAG};
use crate::host::memory::{Code, PAGE};

const DATA_SEGMENT: i32 = 0x2b;
const DIRECTION_FLAG: i32 = 1 << 10;
const OVERFLOW_FLAG: i32 = 1 << 11;
/// The bits of RFLAGS that are always set in user code: IF, and bit 1.
const FIXED_FLAGS: i32 = 0x202;
const RSP: u8 = 4;
const RDI: u8 = 7;

type Assembler = VecAssembler<X64Relocation>;

/// Addresses in the glue. Arrays are indexed by [`Mode`].
pub(super) struct Glue {
    pub enter: [u64; 2],
    /// As `enter`, but leaving the floating-point state alone.
    pub enter_without_floats: [u64; 2],
    /// Enters either mode with the trap flag set.
    pub enter_stepping: u64,
    pub exits: [[u64; EXITS]; 2],
    /// Captures the registers and returns to the host. Every exit comes here.
    pub abandon: u64,
    pub addresses: std::ops::Range<u64>,
}

macro_rules! field {
    ($context:expr, $($field:tt)+) => {
        $context as i32 + offset_of!(Context, $($field)+) as i32
    };
}

pub(super) fn assemble(context: u64) -> io::Result<(Code, Glue)> {
    let mut code = Code::new(PAGE)?;
    let addresses = code.addresses();
    let mut ops = Assembler::new(addresses.start as usize);
    let mut routine = |emit: &dyn Fn(&mut Assembler)| {
        ops.align(16, 0xcc);
        let start = addresses.start + ops.offset().0 as u64;
        emit(&mut ops);
        start
    };
    let abandon = routine(&|ops| leave(ops, context));
    let [enter, enter_without_floats] = [true, false].map(|with_floats| {
        [Mode::Long, Mode::Compatibility]
            .map(|mode| routine(&|ops| enter(ops, context, mode, with_floats)))
    });
    let enter_stepping = routine(&|ops| enter_stepping(ops, context));
    let exits = [Mode::Long, Mode::Compatibility].map(|mode| {
        std::array::from_fn(|number| routine(&|ops| exit(ops, context, mode, number, abandon)))
    });
    code.write(addresses.start, &ops.finalize().map_err(io::Error::other)?)?;
    code.seal(PAGE)?;
    Ok((code, Glue { enter, enter_without_floats, enter_stepping, exits, abandon, addresses }))
}

/// On entry rdi points at the general registers to load, and rsi at the xmm registers.
fn save_host(ops: &mut Assembler, context: u64, with_floats: bool) {
    dynasm!(ops; .arch x64
        ; push rbx; push rbp; push r12; push r13; push r14; push r15
        ; mov DWORD [field!(context, with_floats)], with_floats.into()
        ; mov [field!(context, host_rsp)], rsp
    );
    if !with_floats {
        return;
    }
    dynasm!(ops; .arch x64
        ; mov rax, [field!(context, entry_control)]
        ; cmp rax, [field!(context, default_control)]
        ; je >usual
        ; ldmxcsr [field!(context, entry_control.mxcsr)]
        ; fldcw [field!(context, entry_control.x87)]
        ; usual:
    );
    for xmm in 0..16u8 {
        dynasm!(ops; .arch x64; movups Rx(xmm), [rsi + 16 * i32::from(xmm)]);
    }
}

/// Sets the entry's flags without POPF, which costs several times as much. `add al, 0x7f` overflows
/// if al is 1, and SAHF sets the other arithmetic flags.
fn load_flags(ops: &mut Assembler, context: u64) {
    dynasm!(ops; .arch x64
        ; mov ecx, [field!(context, entry_flags)]
        ; test ecx, DIRECTION_FLAG
        ; jz >upwards
        ; std
        ; upwards:
        ; test ecx, OVERFLOW_FLAG
        ; setnz al
        ; add al, 0x7f
        ; mov ah, cl
        ; sahf
    );
}

fn load_gprs(ops: &mut Assembler, with_rsp: bool) {
    for gpr in (0..16u8).filter(|&gpr| gpr != RDI && (with_rsp || gpr != RSP)).chain([RDI]) {
        dynasm!(ops; .arch x64; mov Rq(gpr), [rdi + 8 * i32::from(gpr)]);
    }
}

/// DS and ES start null, which only 32-bit code minds. Reading them is cheaper than loading them.
fn load_data_segments(ops: &mut Assembler) {
    // These are bytes because dynasm encodes moves of segment registers the wrong way round.
    let (ds_to_eax_and_es_to_ecx, eax_to_both) =
        ([0x8c, 0xd8, 0x8c, 0xc1], [0x8e, 0xd8, 0x8e, 0xc0]);
    dynasm!(ops; .arch x64
        ; .bytes ds_to_eax_and_es_to_ecx
        ; xor eax, DATA_SEGMENT
        ; xor ecx, DATA_SEGMENT
        ; or eax, ecx
        ; jz >loaded
        ; mov eax, DATA_SEGMENT
        ; .bytes eax_to_both
        ; loaded:
    );
}

fn enter(ops: &mut Assembler, context: u64, mode: Mode, with_floats: bool) {
    save_host(ops, context, with_floats);
    if mode == Mode::Compatibility {
        load_data_segments(ops);
    }
    load_flags(ops, context);
    load_gprs(ops, true);
    if mode == Mode::Long {
        dynasm!(ops; .arch x64; jmp QWORD [field!(context, near_entry)]);
    } else {
        // jmp far [entry]
        dynasm!(ops; .arch x64; .bytes [0xff, 0x2c, 0x25]; .i32 field!(context, entry));
    }
}

/// IRETQ sets the trap flag together with the stack and instruction pointers, so the first trap
/// follows the subject's first instruction.
fn enter_stepping(ops: &mut Assembler, context: u64) {
    save_host(ops, context, true);
    load_data_segments(ops);
    dynasm!(ops; .arch x64
        ; push DATA_SEGMENT
        ; push QWORD [rdi + 8 * i32::from(RSP)]
        ; mov eax, [field!(context, entry_flags)]
        ; or eax, FIXED_FLAGS | TRAP_FLAG
        ; push rax
        ; mov eax, [field!(context, entry) + 4]
        ; push rax
        ; push QWORD [field!(context, near_entry)]
    );
    load_gprs(ops, false);
    dynasm!(ops; .arch x64; iretq);
}

/// Every register and flag is still the subject's, and nothing here changes one.
fn exit(ops: &mut Assembler, context: u64, mode: Mode, number: usize, leave: u64) {
    let exit = field!(context, exit);
    match mode {
        Mode::Long => dynasm!(ops; .arch x64; mov DWORD [exit], number as i32; jmp ->leave),
        // The same in i386 encoding, ending in a far jump.
        Mode::Compatibility => dynasm!(ops; .arch x64
            ; .bytes [0xc7, 0x05]; .i32 exit; .i32 number as i32
            ; .u8 0xea; .u32 leave as u32; .u16 Mode::Long.code_segment()
        ),
    }
}

fn leave(ops: &mut Assembler, context: u64) {
    dynasm!(ops; .arch x64; ->leave:);
    for gpr in 0..16u8 {
        dynasm!(ops; .arch x64; mov [field!(context, registers.gprs) + 8 * i32::from(gpr)], Rq(gpr));
    }
    let control = field!(context, registers.float_control);
    dynasm!(ops; .arch x64
        ; mov rsp, [field!(context, host_rsp)]
        ; mov QWORD [field!(context, host_rsp)], 0
        // From here the general registers are free, and the flags are still the subject's.
        ; pushf
        ; pop rcx
        ; mov [field!(context, registers.flags)], rcx
        ; and ecx, DIRECTION_FLAG | ALIGNMENT_CHECK
        ; mov eax, [field!(context, with_floats)]
        ; or eax, ecx
        ; jz >host
    );
    for xmm in 0..16u8 {
        dynasm!(ops; .arch x64; movaps [field!(context, registers.xmms) + 16 * i32::from(xmm)], Rx(xmm));
    }
    dynasm!(ops; .arch x64
        ; stmxcsr [control]
        ; fnstcw [control + 4]
        ; test ecx, ecx
        ; jnz >repair
        ; mov eax, [control]
        ; cmp eax, [field!(context, default_control.mxcsr)]
        ; jne >repair
        ; movzx eax, WORD [control + 4]
        ; cmp eax, [field!(context, default_control.x87)]
        ; jne >repair
    );
    examine_x87_stack(ops, context);
    dynasm!(ops; .arch x64
        ; jnz >reset
        ; host:
        ; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx
        ; ret
        ; repair:
        ; push FIXED_FLAGS
        ; popf
        // A pending unmasked exception would otherwise be raised by the next x87 instruction.
        ; fnclex
    );
    examine_x87_stack(ops, context);
    dynasm!(ops; .arch x64
        ; reset:
        ; fninit
        ; ldmxcsr [field!(context, default_control.mxcsr)]
        ; jmp <host
    );
}

/// Clears the zero flag unless the top of the x87 stack is empty.
fn examine_x87_stack(ops: &mut Assembler, context: u64) {
    const CLASS: i32 = 0x4500;
    const EMPTY: i32 = 0x4100;
    dynasm!(ops; .arch x64
        ; fxam
        ; fnstsw ax
        ; and eax, CLASS
        ; xor eax, EMPTY
        ; mov [field!(context, registers.x87_in_use)], rax
    );
}
