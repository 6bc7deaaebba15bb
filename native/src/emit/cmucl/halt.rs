//! What the host sees of a task when it halts, and what it can ask of the next run.

use std::ops::Range;

use super::listing::Listing;
use crate::host::cpu::interrupt::Method;
use crate::host::cpu::{Ending, Gprs};

/// The registers of a task that is not running.
#[derive(Clone, Debug, Default)]
pub struct SavedTask {
    pub(super) address: u64,
    pub(super) gprs: Gprs,
    pub(super) flags: u64,
}

/// The running task, while it is halted.
pub struct View<'a> {
    /// The general registers.
    pub gprs: &'a mut Gprs,
    /// EFLAGS.
    pub flags: &'a mut u64,
    /// Its stack.
    pub stack: &'a mut [u8],
    /// The address of that stack's first byte.
    pub stack_start: u64,
    /// The noted locations.
    pub listing: &'a Listing,
}

/// Why a task stopped running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// It called the function with this number.
    Entered(u8),
    /// It called [`Layout::OBSERVER`](super::Layout::OBSERVER).
    Shown,
    /// It reached an inspection, and can go on after it.
    Inspection,
    /// It returned to this address, at or just after one of the [`Image::landings`](super::Image::landings).
    Returned(u64),
    /// The poll at this address failed. The task goes on by repeating it.
    PollFailed(u64),
    /// A poll failed for an interrupt. The handler read this identity from the mutator structure.
    Interrupt(u64),
    /// A poll failed for an overflow. The handler read this identity from the mutator structure.
    Overflow(u64),
    /// A routine finished.
    Done,
    /// Lifted code reached an instruction that needs the Lisp from which it came.
    Foreign,
    /// It faulted, hung or made a system call.
    Died(Ending),
}

/// Signals to deliver while a task runs.
#[derive(Clone, Debug)]
pub struct Signals {
    /// The instruction boundaries at which they arrive, counted from 0 across halts.
    pub at: Range<usize>,
    /// How the boundaries are reached.
    pub method: Method,
    /// The instruction after each boundary so far.
    pub trace: Vec<u64>,
}
