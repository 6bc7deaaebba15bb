//! The code that is in an image before any function: the closure trampoline, the routines that
//! serve polls and switch tasks, and the stubs through which calls and returns halt.

use super::assembler::{Mem, When};
use super::backend::{Emitter, Exit};
use super::definition::Placement;
use super::layout::{Fdefn, Field, Layout};
use super::listing::Sequence;
use super::registers::CSP;
use super::variant::Fault;

/// Something that the runtime does for a halted task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    /// What a signal handler does: makes the task's next poll fail.
    RequestInterrupt,
    /// What a failed poll's handler does: halts with [`Halt::Interrupt`](super::Halt::Interrupt)
    /// or [`Halt::Overflow`](super::Halt::Overflow).
    ServePoll,
    /// Lowers the stack's limit to CSP.
    ExtendStack,
    /// Makes the other task's mutator structure the current one. ARG0 holds an address in that
    /// task's stack.
    SwitchTask,
}

impl Routine {
    pub(super) const ALL: [Self; 4] =
        [Self::RequestInterrupt, Self::ServePoll, Self::ExtendStack, Self::SwitchTask];
}

/// The addresses of the runtime's code.
pub(super) struct Runtime {
    /// By function number.
    pub entries: Vec<u64>,
    pub closure_trampoline: u64,
    /// Return addresses at which both kinds of return halt.
    pub landings: [u64; 4],
    /// By placement, then by routine.
    routines: [[u64; 4]; 2],
}

impl Runtime {
    pub fn emit(emitter: &mut Emitter) -> Self {
        let entries = (0..=Layout::OBSERVER).map(|function| emitter.entry(function)).collect();
        let routines = [Placement::Static, Placement::Computed].map(|placement| {
            [
                emitter.request_interrupt(placement),
                emitter.serve_poll(placement),
                emitter.extend_stack(placement),
                emitter.switch_task(placement),
            ]
        });
        let closure_trampoline = emitter.closure_trampoline();
        let landings = std::array::from_fn(|_| emitter.landing());
        Self { entries, closure_trampoline, landings, routines }
    }

    pub fn routine(&self, routine: Routine, placement: Placement) -> u64 {
        self.routines[placement as usize][routine as usize]
    }
}

impl Emitter<'_> {
    fn entry(&mut self, function: u8) -> u64 {
        let start = self.asm.here();
        self.halt(Exit::Entered, function.into());
        start
    }

    /// A return address at which both kinds of return halt. Its low byte is 0xff, so that code
    /// which adds 2 to that byte alone is caught.
    fn landing(&mut self) -> u64 {
        self.begin(Sequence::Scaffolding);
        while self.asm.here() as u8 != u8::MAX {
            self.asm.trap();
        }
        let (start, single, multiple) = (self.asm.here(), self.asm.label(), self.asm.label());
        self.asm.jump_short(multiple);
        let skipped = self.asm.here();
        self.asm.jump_short(single);
        // A return to anywhere else nearby dies.
        (0..16).for_each(|_| self.asm.trap());
        self.asm.place(single);
        self.halt(Exit::Returned, skipped);
        self.asm.place(multiple);
        self.halt(Exit::Returned, start);
        start
    }

    fn closure_trampoline(&mut self) -> u64 {
        let start = self.begin(Sequence::ClosureTrampoline);
        self.asm.load(
            self.roles.lexenv,
            Mem::Based(self.roles.lexenv, Fdefn::of(self.variant.mode).function),
        );
        self.asm.jump_through(Mem::Based(self.roles.lexenv, self.variant.tagging.entry));
        start
    }

    fn request_interrupt(&mut self, placement: Placement) -> u64 {
        let start = self.begin(Sequence::RequestInterrupt);
        let mutator = self.mutator(placement, self.roles.vals);
        if self.variant.has(Fault::ZeroLimit) {
            self.asm.store_immediate(mutator(Field::Limit), 0);
        } else {
            self.copy(mutator(Field::Limit), mutator(Field::Ceiling));
        }
        self.leave(Exit::Done);
        start
    }

    /// If an interrupt is pending and the stack has overflowed too, this serves the interrupt, and the poll then fails once more.
    fn serve_poll(&mut self, placement: Placement) -> u64 {
        let (start, overflow) = (self.begin(Sequence::ServePoll), self.asm.label());
        let mutator = self.mutator(placement, self.roles.vals);
        self.asm.load(self.roles.lexenv, mutator(Field::Task));
        self.asm.load(self.roles.nargs, mutator(Field::TrueLimit));
        self.asm.compare_with_memory(self.roles.nargs, mutator(Field::Limit));
        match self.variant.fault {
            Some(Fault::OverflowTakenForInterrupt) => {}
            Some(Fault::InterruptTakenForOverflow) => self.asm.jump(When::Always, overflow),
            _ => self.asm.jump(When::Equal, overflow),
        }
        self.asm.store(mutator(Field::Limit), self.roles.nargs);
        self.leave(Exit::Interrupt);
        self.asm.place(overflow);
        self.leave(Exit::Overflow);
        start
    }

    fn extend_stack(&mut self, placement: Placement) -> u64 {
        let start = self.begin(Sequence::ExtendStack);
        let mutator = self.mutator(placement, self.roles.vals);
        self.asm.store(mutator(Field::TrueLimit), CSP);
        self.asm.store(mutator(Field::Limit), CSP);
        self.leave(Exit::Done);
        start
    }

    /// While a task is not running, its structure waits at the top of its stack.
    fn switch_task(&mut self, placement: Placement) -> u64 {
        let start = self.begin(Sequence::SwitchTask);
        if placement == Placement::Static && !self.variant.has(Fault::MutatorNotSwapped) {
            let current = self.mutator(placement, self.roles.lexenv);
            let (old, new) = (
                self.mutator_of(CSP, self.roles.vals),
                self.mutator_of(self.roles.args[0], self.roles.nargs),
            );
            for field in [Field::Limit, Field::TrueLimit, Field::Task] {
                self.copy(old(field), current(field));
                self.copy(current(field), new(field));
            }
        }
        self.leave(Exit::Done);
        start
    }
}
