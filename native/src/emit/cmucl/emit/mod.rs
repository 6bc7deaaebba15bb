//! The compiler's back end. This file has what its sequences share.

mod call;
mod function;
mod poll;
mod receive;
mod returns;

use super::assembler::{Assembler, Mem, Reg, When};
use super::definition::{Constants, Placement};
use super::layout::{Field, Layout, MUTATOR_BYTES, STACK_BYTES};
use super::listing::{Listing, Sequence};
use super::variant::{Fault, Variant};
use crate::host::cpu::EXITS;

pub(super) use function::compile;

pub(super) const LEXENV: Reg = Reg::Ax;
pub(super) const NARGS: Reg = Reg::Cx;
pub(super) const VALS: Reg = Reg::Bx;
pub(super) const CSP: Reg = Reg::Sp;
pub(super) const CFP: Reg = Reg::Bp;
pub(super) const ARGS: [Reg; 3] = [Reg::Dx, Reg::Di, Reg::Si];
/// The index of the first argument or value that is passed on the stack, and of its slot.
pub(super) const FIRST_ON_STACK: u8 = ARGS.len() as u8;

/// The executor's exits, by the halts that use them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Exit {
    /// The mailbox holds the function's number.
    Entered,
    /// The mailbox holds the address at which to go on.
    Inspection,
    /// The mailbox holds the address at which control arrived.
    Returned,
    /// The mailbox holds the address of the poll.
    PollFailed,
    Interrupt,
    Overflow,
    Done,
}

impl Exit {
    /// In the order of their numbers.
    pub const ALL: [Self; 7] = [
        Self::Entered,
        Self::Inspection,
        Self::Returned,
        Self::PollFailed,
        Self::Interrupt,
        Self::Overflow,
        Self::Done,
    ];
}

/// What is the same for all the code of one image.
#[derive(Clone)]
pub(super) struct Target {
    pub variant: Variant,
    pub layout: Layout,
    pub exits: [u64; EXITS],
    /// Where a call to each function goes.
    pub entries: Vec<u64>,
}

/// Emits code for a target, and lists it.
pub(super) struct Emitter<'a> {
    pub asm: Assembler,
    pub target: &'a Target,
    pub variant: Variant,
    listing: &'a mut Listing,
}

impl<'a> Emitter<'a> {
    /// Starts at the end of the code that `listing` has.
    pub fn new(target: &'a Target, listing: &'a mut Listing) -> Self {
        let variant = target.variant;
        Self { asm: Assembler::new(variant.mode, listing.end()), target, variant, listing }
    }

    pub fn finish(self) -> Vec<u8> {
        self.listing.end_at(self.asm.here());
        self.asm.finish()
    }

    /// Puts the instructions that follow in `sequence`, and gives their address.
    pub fn begin(&mut self, sequence: Sequence) -> u64 {
        self.listing.begin(self.asm.here(), sequence);
        self.asm.here()
    }

    /// Hands control to the host. No register, flag or word of the stack changes.
    pub fn halt(&mut self, exit: Exit, message: u64) {
        self.begin(Sequence::Scaffolding);
        self.asm.store_immediate(Mem::Absolute(self.target.layout.mailbox), message as i32);
        self.leave(exit);
    }

    pub fn leave(&mut self, exit: Exit) {
        self.begin(Sequence::Scaffolding);
        self.asm.jump_to_address(self.target.exits[exit as usize]);
    }

    /// Finds the running task's mutator structure, with the help of `scratch`.
    pub fn mutator(&mut self, placement: Placement, scratch: Reg) -> impl Fn(Field) -> Mem + use<> {
        let (variant, address) = (self.variant, self.target.layout.static_mutator);
        let own = (placement == Placement::Computed).then(|| self.mutator_of(CSP, scratch));
        move |field| match &own {
            Some(own) => own(field),
            None => Mem::Absolute(address + variant.words(field as i32) as u64),
        }
    }

    /// Finds the mutator structure at the top of the stack that `pointer` is in.
    pub fn mutator_of(&mut self, pointer: Reg, scratch: Reg) -> impl Fn(Field) -> Mem + use<> {
        let variant = self.variant;
        let span = if variant.has(Fault::WideMutatorMask) { 2 * STACK_BYTES } else { STACK_BYTES };
        self.asm.mov(scratch, pointer);
        self.asm.or(scratch, span as i32 - 1);
        move |field| Mem::Based(scratch, 1 - MUTATOR_BYTES as i32 + variant.words(field as i32))
    }

    /// The distance from a frame's base down to CFP, in bytes.
    fn cfp_depth(&self) -> i32 {
        self.variant.words(self.variant.cfp_depth())
    }

    /// The displacement from CFP of the point that is `words` into the current frame.
    fn offset(&self, words: impl Into<i32>) -> i32 {
        self.cfp_depth() - self.variant.words(words)
    }

    /// A slot of the current frame.
    fn slot(&self, index: impl Into<i32>) -> Mem {
        if self.variant.has(Fault::PositiveOffsets) {
            Mem::Based(CFP, self.variant.words(index))
        } else {
            Mem::Based(CFP, self.offset(index.into() + 1))
        }
    }

    /// A slot of the frame, or block of values, whose base is in a register.
    fn slot_at(&self, base: Reg, index: impl Into<i32>) -> Mem {
        Mem::Based(base, -self.variant.words(index.into() + 1))
    }

    fn constant(&self, constants: Constants, index: u8) -> Mem {
        Mem::Absolute(self.target.layout.constant(constants.first + u16::from(index)))
    }

    /// Puts arguments or values where they are passed. `slot` says where that is on the stack.
    fn pass(&mut self, constants: Constants, slot: impl Fn(&Self, u8) -> Mem) {
        for index in FIRST_ON_STACK..constants.count {
            self.copy(slot(self, index), self.constant(constants, index));
        }
        for (register, index) in ARGS.into_iter().zip(0..constants.count) {
            self.asm.load(register, self.constant(constants, index));
        }
    }

    /// Overwrites LEXENV.
    pub fn copy(&mut self, to: Mem, from: Mem) {
        self.asm.load(LEXENV, from);
        self.asm.store(to, LEXENV);
    }

    /// Moves the stack values of the block at LEXENV, whose count is in NARGS, into the slots of
    /// the current frame. The block is the lower of the two, so the first value goes first.
    fn move_block_into_frame(&mut self) {
        let (next, done, index) = (self.asm.label(), self.asm.label(), VALS);
        self.asm.compare(NARGS, self.variant.fixnum(FIRST_ON_STACK));
        self.asm.jump(When::BelowOrEqual, done);
        self.asm.negate(NARGS);
        self.asm.set(index, (-self.variant.fixnum(FIRST_ON_STACK)).into());
        self.asm.place(next);
        self.asm.add(index, -self.variant.fixnum(1));
        self.asm.push_from(Mem::Indexed(LEXENV, 0, index));
        self.asm.pop_to(Mem::Indexed(CFP, self.offset(0), index));
        self.asm.compare_registers(index, NARGS);
        self.asm.jump(When::NotEqual, next);
        self.asm.negate(NARGS);
        self.asm.place(done);
    }

    /// Sets CSP to cover just the NARGS values at VALS.
    fn trim_to_values(&mut self) {
        self.asm.negate(NARGS);
        self.asm.lea(CSP, Mem::Indexed(VALS, 0, NARGS));
        self.asm.negate(NARGS);
    }

    fn set_nil(&mut self, register: Reg) {
        self.asm.set(register, self.variant.nil as i64);
    }
}

/// The set of the registers that carry the first of `count` arguments.
fn argument_registers(count: u8) -> u16 {
    ARGS.iter().take(count.into()).map(|&register| 1 << register as u16).sum()
}
