//! The compiler's back end. This file has what its sequences share.

mod call;
pub(super) mod function;
mod poll;
mod receive;
mod returns;

use super::assembler::{Assembler, Mem, When};
use super::definition::{Constants, Placement};
use super::layout::{Field, Layout, MUTATOR_BYTES, STACK_BYTES};
use super::listing::{Listing, Sequence};
use super::registers::{CSP, Reg, Roles};
use super::variant::{Fault, Variant};
use crate::host::cpu::EXITS;

/// The ways in which code hands control to the host. Some leave a word in the layout's *mailbox*.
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
pub(super) struct Context {
    pub variant: Variant,
    pub layout: Layout,
    pub exits: [u64; EXITS],
    /// Where a call to each function goes.
    pub entries: Vec<u64>,
}

/// Emits code for one image, and records it in that image's listing.
pub(super) struct Emitter<'a> {
    pub asm: Assembler,
    pub context: &'a Context,
    pub variant: &'a Variant,
    /// The variant's.
    pub roles: &'a Roles,
    listing: &'a mut Listing,
}

impl<'a> Emitter<'a> {
    /// Starts at the end of the code that `listing` has.
    pub fn new(context: &'a Context, listing: &'a mut Listing) -> Self {
        let variant = &context.variant;
        let asm = Assembler::new(variant.mode, variant.words(1) / variant.fixnum(1), listing.end());
        Self { asm, context, variant, roles: &variant.roles, listing }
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
        self.asm.store_immediate(Mem::Absolute(self.context.layout.mailbox), message as i32);
        self.leave(exit);
    }

    pub fn leave(&mut self, exit: Exit) {
        self.begin(Sequence::Scaffolding);
        self.asm.jump_to_address(self.context.exits[exit as usize]);
    }

    /// Finds the running task's mutator structure, with the help of `scratch`.
    pub fn mutator(
        &mut self,
        placement: Placement,
        scratch: Reg,
    ) -> impl Fn(Field) -> Mem + use<'a> {
        let (variant, address) = (self.variant, self.context.layout.static_mutator);
        let own = (placement == Placement::Computed).then(|| self.mutator_of(CSP, scratch));
        move |field| match &own {
            Some(own) => own(field),
            None => Mem::Absolute(address + variant.words(field as i32) as u64),
        }
    }

    /// Finds the mutator structure at the top of the stack that `pointer` is in.
    pub fn mutator_of(&mut self, pointer: Reg, scratch: Reg) -> impl Fn(Field) -> Mem + use<'a> {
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
            Mem::Based(self.roles.cfp, self.variant.words(index))
        } else {
            Mem::Based(self.roles.cfp, self.offset(index.into() + 1))
        }
    }

    /// A slot of the frame, or block of values, whose base is in a register.
    fn slot_at(&self, base: Reg, index: impl Into<i32>) -> Mem {
        Mem::Based(base, -self.variant.words(index.into() + 1))
    }

    fn constant(&self, constants: Constants, index: u8) -> Mem {
        Mem::Absolute(self.context.layout.constant(constants.first + u16::from(index)))
    }

    /// Puts arguments or values where they are passed. `slot` says where that is on the stack.
    fn pass(&mut self, constants: Constants, slot: impl Fn(&Self, u8) -> Mem) {
        for index in self.roles.first_on_stack()..constants.count {
            self.copy(slot(self, index), self.constant(constants, index));
        }
        for (register, index) in self.roles.args.iter().copied().zip(0..constants.count) {
            self.asm.load(register, self.constant(constants, index));
        }
    }

    /// Overwrites LEXENV.
    pub fn copy(&mut self, to: Mem, from: Mem) {
        self.asm.load(self.roles.lexenv, from);
        self.asm.store(to, self.roles.lexenv);
    }

    /// Moves the stack values of the block at LEXENV, whose count is in NARGS, into the slots of
    /// the current frame. The block is the lower of the two, so the first value goes first.
    fn move_block_into_frame(&mut self) {
        let (next, done, index) = (self.asm.label(), self.asm.label(), self.roles.vals);
        self.asm.compare(self.roles.nargs, self.variant.fixnum(self.roles.first_on_stack()));
        self.asm.jump(When::BelowOrEqual, done);
        self.asm.negate(self.roles.nargs);
        self.asm.set(index, (-self.variant.fixnum(self.roles.first_on_stack())).into());
        self.asm.place(next);
        self.asm.add(index, -self.variant.fixnum(1));
        self.asm.push_from(Mem::Indexed(self.roles.lexenv, 0, index));
        self.asm.pop_to(Mem::Indexed(self.roles.cfp, self.offset(0), index));
        self.asm.compare_registers(index, self.roles.nargs);
        self.asm.jump(When::NotEqual, next);
        self.asm.negate(self.roles.nargs);
        self.asm.place(done);
    }

    /// Sets CSP to cover just the NARGS values at VALS.
    fn trim_to_values(&mut self) {
        self.asm.negate(self.roles.nargs);
        self.asm.lea(CSP, Mem::Indexed(self.roles.vals, 0, self.roles.nargs));
        self.asm.negate(self.roles.nargs);
    }

    fn set_nil(&mut self, register: Reg) {
        self.asm.set(register, self.variant.nil as i64);
    }
}
