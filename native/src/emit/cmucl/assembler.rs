//! The few instructions that the convention needs, on whole words of i386 or x86_64.

use dynasmrt::relocations::SimpleRelocation;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, VecAssembler, dynasm};

use super::registers::Reg;
use crate::host::cpu::Mode;

/// A word in memory.
#[derive(Clone, Copy, Debug)]
pub(super) enum Mem {
    Absolute(u64),
    /// At a displacement in bytes from a register.
    Based(Reg, i32),
    /// As `Based`, plus as many words as the fixnum in the second register counts.
    Indexed(Reg, i32, Reg),
}

/// When a branch is taken.
#[derive(Clone, Copy, Debug)]
pub(super) enum When {
    Always,
    Equal,
    NotEqual,
    Carry,
    BelowOrEqual,
    Above,
    Less,
    GreaterOrEqual,
}

pub(super) struct Assembler {
    ops: VecAssembler<SimpleRelocation>,
    origin: u64,
    mode: Mode,
    /// The factor that turns a fixnum into the size of that many words: 1, 2 or 4.
    scale: i32,
}

/// Emits the first form on i386 and the second on x86_64.
macro_rules! either {
    ($self:ident, ($($narrow:tt)+), ($($wide:tt)+)) => {
        match $self.mode {
            Mode::Compatibility => dynasm!($self.ops; .arch x86; $($narrow)+),
            Mode::Long => dynasm!($self.ops; .arch x64; $($wide)+),
        }
    };
}

/// As `either`, with `$memory` as the operand at each `_`.
macro_rules! addressing {
    ($self:ident, $memory:expr,
     ($($n:tt)+) _ ($($n_rest:tt)*), ($($w:tt)+) _ ($($w_rest:tt)*)) => {
        match $memory {
            Mem::Absolute(address) => either!($self,
                ($($n)+ [address as i32] $($n_rest)*),
                ($($w)+ [address as i32] $($w_rest)*)),
            Mem::Based(base, bytes) => either!($self,
                ($($n)+ [Rd(base.0) + bytes] $($n_rest)*),
                ($($w)+ [Rq(base.0) + bytes] $($w_rest)*)),
            Mem::Indexed(base, bytes, index) if $self.scale == 1 => either!($self,
                ($($n)+ [Rd(base.0) + Rd(index.0) * 1 + bytes] $($n_rest)*),
                ($($w)+ [Rq(base.0) + Rq(index.0) * 1 + bytes] $($w_rest)*)),
            Mem::Indexed(base, bytes, index) if $self.scale == 2 => either!($self,
                ($($n)+ [Rd(base.0) + Rd(index.0) * 2 + bytes] $($n_rest)*),
                ($($w)+ [Rq(base.0) + Rq(index.0) * 2 + bytes] $($w_rest)*)),
            Mem::Indexed(base, bytes, index) => either!($self,
                ($($n)+ [Rd(base.0) + Rd(index.0) * 4 + bytes] $($n_rest)*),
                ($($w)+ [Rq(base.0) + Rq(index.0) * 4 + bytes] $($w_rest)*)),
        }
    };
}

impl Assembler {
    /// Starts code that will be at `origin`.
    pub fn new(mode: Mode, scale: i32, origin: u64) -> Self {
        let mut ops = VecAssembler::new(origin as usize);
        ops.reserve_ops(2048);
        Self { ops, origin, mode, scale }
    }

    pub fn finish(self) -> Vec<u8> {
        self.ops.finalize().expect("every label is placed, and short jumps are short")
    }

    /// The address of the next instruction.
    pub fn here(&self) -> u64 {
        self.origin + self.ops.offset().0 as u64
    }

    pub fn label(&mut self) -> DynamicLabel {
        self.ops.new_dynamic_label()
    }

    pub fn place(&mut self, label: DynamicLabel) {
        self.ops.dynamic_label(label);
    }

    pub fn mov(&mut self, to: Reg, from: Reg) {
        let (to, from) = (to.0, from.0);
        either!(self, (mov Rd(to), Rd(from)), (mov Rq(to), Rq(from)));
    }

    pub fn mov_if_carry(&mut self, to: Reg, from: Reg) {
        let (to, from) = (to.0, from.0);
        either!(self, (cmovc Rd(to), Rd(from)), (cmovc Rq(to), Rq(from)));
    }

    /// Sets the stack pointer from one of the first eight registers, in exactly two bytes. On
    /// x86_64 a MOV takes three, and dynasm gives a PUSH of a variable register a needless prefix.
    pub fn set_sp_in_two_bytes(&mut self, from: Reg) {
        const PUSH: u8 = 0x50;
        either!(self, (mov esp, Rd(from.0)), (.u8 PUSH + from.0; pop rsp));
    }

    pub fn set(&mut self, to: Reg, word: i64) {
        let to = to.0;
        match i32::try_from(word) {
            Ok(word) => either!(self, (mov Rd(to), word), (mov Rq(to), word)),
            Err(_) => either!(self, (mov Rd(to), word as i32), (mov Rq(to), QWORD word)),
        }
    }

    pub fn load(&mut self, to: Reg, from: Mem) {
        addressing!(self, from, (mov Rd(to.0),) _ (), (mov Rq(to.0),) _ ());
    }

    pub fn lea(&mut self, to: Reg, of: Mem) {
        addressing!(self, of, (lea Rd(to.0),) _ (), (lea Rq(to.0),) _ ());
    }

    pub fn store(&mut self, to: Mem, from: Reg) {
        addressing!(self, to, (mov) _ (, Rd(from.0)), (mov) _ (, Rq(from.0)));
    }

    pub fn store_immediate(&mut self, to: Mem, word: i32) {
        addressing!(self, to, (mov DWORD) _ (, word), (mov QWORD) _ (, word));
    }

    pub fn push(&mut self, from: Reg) {
        let from = from.0;
        either!(self, (push Rd(from)), (push Rq(from)));
    }

    pub fn pop(&mut self, to: Reg) {
        let to = to.0;
        either!(self, (pop Rd(to)), (pop Rq(to)));
    }

    pub fn push_zero(&mut self) {
        either!(self, (push BYTE 0), (push BYTE 0));
    }

    pub fn push_from(&mut self, from: Mem) {
        addressing!(self, from, (push DWORD) _ (), (push QWORD) _ ());
    }

    pub fn pop_to(&mut self, to: Mem) {
        addressing!(self, to, (pop DWORD) _ (), (pop QWORD) _ ());
    }

    pub fn add(&mut self, to: Reg, amount: i32) {
        either!(self, (add Rd(to.0), amount), (add Rq(to.0), amount));
    }

    pub fn or(&mut self, to: Reg, bits: i32) {
        either!(self, (or Rd(to.0), bits), (or Rq(to.0), bits));
    }

    pub fn negate(&mut self, register: Reg) {
        either!(self, (neg Rd(register.0)), (neg Rq(register.0)));
    }

    pub fn decrement(&mut self, counter: Mem) {
        addressing!(self, counter, (dec DWORD) _ (), (dec QWORD) _ ());
    }

    pub fn compare(&mut self, left: Reg, right: i32) {
        either!(self, (cmp Rd(left.0), right), (cmp Rq(left.0), right));
    }

    pub fn compare_registers(&mut self, left: Reg, right: Reg) {
        let (left, right) = (left.0, right.0);
        either!(self, (cmp Rd(left), Rd(right)), (cmp Rq(left), Rq(right)));
    }

    pub fn compare_with_memory(&mut self, left: Reg, right: Mem) {
        addressing!(self, right, (cmp Rd(left.0),) _ (), (cmp Rq(left.0),) _ ());
    }

    pub fn trap(&mut self) {
        dynasm!(self.ops; .arch x64; int3);
    }

    /// Compares the stack pointer with the pair of words at `bounds`. On i386 this is BOUND, which
    /// traps. x86_64 has no such instruction, and gets the comparison with the lower bound.
    pub fn check_stack_pointer(&mut self, bounds: Mem) {
        addressing!(self, bounds, (bound esp,) _ (), (cmp rsp,) _ ());
    }

    pub fn set_carry(&mut self, carry: bool) {
        if carry { either!(self, (stc), (stc)) } else { either!(self, (clc), (clc)) }
    }

    /// A branch in its long form. Branches have one encoding on both architectures.
    pub fn jump(&mut self, when: When, to: DynamicLabel) {
        match when {
            When::Always => dynasm!(self.ops; .arch x64; jmp =>to),
            When::Equal => dynasm!(self.ops; .arch x64; je =>to),
            When::NotEqual => dynasm!(self.ops; .arch x64; jne =>to),
            When::Carry => dynasm!(self.ops; .arch x64; jc =>to),
            When::BelowOrEqual => dynasm!(self.ops; .arch x64; jbe =>to),
            When::Above => dynasm!(self.ops; .arch x64; ja =>to),
            When::Less => dynasm!(self.ops; .arch x64; jl =>to),
            When::GreaterOrEqual => dynasm!(self.ops; .arch x64; jge =>to),
        }
    }

    /// The jump that takes two bytes.
    pub fn jump_short(&mut self, to: DynamicLabel) {
        dynasm!(self.ops; .arch x64; jmp BYTE =>to);
    }

    pub fn jump_to_address(&mut self, address: u64) {
        let distance = self.distance_to(address);
        dynasm!(self.ops; .arch x64; jmp DWORD distance);
    }

    pub fn call_address(&mut self, address: u64) {
        let distance = self.distance_to(address);
        dynasm!(self.ops; .arch x64; call DWORD distance);
    }

    pub fn jump_to_register(&mut self, target: Reg) {
        either!(self, (jmp Rd(target.0)), (jmp Rq(target.0)));
    }

    pub fn jump_through(&mut self, target: Mem) {
        addressing!(self, target, (jmp DWORD) _ (), (jmp QWORD) _ ());
    }

    pub fn call_through(&mut self, target: Mem) {
        addressing!(self, target, (call DWORD) _ (), (call QWORD) _ ());
    }

    /// Returns, and then pops `bytes` more.
    pub fn ret(&mut self, bytes: i16) {
        match bytes {
            0 => dynasm!(self.ops; .arch x64; ret),
            _ => dynasm!(self.ops; .arch x64; ret bytes),
        }
    }

    /// The operand of a five-byte jump or call from here.
    fn distance_to(&self, address: u64) -> i32 {
        address.wrapping_sub(self.here() + 5) as i32
    }
}
