//! Runs a subject one instruction at a time, to trace it and to interrupt it.
//!
//! A signal may arrive between any two instructions, and its frame overwrites the stack below the
//! stack pointer and its red zone. An *interrupt* stands in for that signal: it fills the same memory
//! with [`POISON`], which has the same effect and repeats exactly.

use super::run::Cpu;
use super::state::{Ending, Entry, INITIAL_FLAGS, Registers};
pub use super::stepper::{Boundary, MOST_STEPS, POISON, Stepping};
use crate::host::memory::Code;

/// How the boundaries between instructions are reached. Both ways give the same run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// By the trap flag, which costs microseconds a step.
    Trap,
    /// By running a copy of each instruction alone, which is about a hundred times faster.
    Displace,
}

impl Cpu {
    /// As [`run`](Self::run), but stopping at every boundary, by [`Method::Displace`] for the
    /// instructions in `code`. `landings` are addresses that only jump to an exit, so stepping can
    /// end there.
    pub fn run_stepped(
        &mut self,
        entry: &Entry,
        stepping: Stepping,
        code: &Code,
        landings: &[u64],
    ) -> Ending {
        // SAFETY: `stepping` lives until this function returns.
        let state = unsafe { self.begin_stepping(entry, INITIAL_FLAGS, &stepping) };
        self.displace_to_the_end(entry, state, code, landings)
    }

    /// As [`resume`](Self::resume), but stopping at every boundary of `code`.
    pub fn resume_stepped(
        &mut self,
        entry: &Entry,
        flags: u64,
        stepping: Stepping,
        method: Method,
        code: &Code,
    ) -> Ending {
        // SAFETY: `stepping` lives until this function returns.
        let state = unsafe { self.begin_stepping(entry, flags, &stepping) };
        match method {
            Method::Trap => self.trap_to_the_end(entry, flags),
            Method::Displace => self.displace_to_the_end(entry, state, code, &[]),
        }
    }

    /// Visits the boundary before the first instruction, and gives the registers there.
    ///
    /// # Safety
    /// The caller must keep `stepping` until the run has ended.
    unsafe fn begin_stepping(
        &mut self,
        entry: &Entry,
        flags: u64,
        stepping: &Stepping,
    ) -> Registers {
        let state = Registers::on_entry(entry, flags);
        // SAFETY: the stepper visits nothing after the run.
        unsafe { self.stepper.begin(stepping, entry.mode, self.glue.addresses.clone()) };
        self.stepper.visit(entry.address, &state);
        state
    }

    /// The boundaries of the last stepped run. If it reached an exit or a landing, that is the last.
    pub fn trace(&self) -> &[Boundary] {
        &self.stepper.trace
    }
}
