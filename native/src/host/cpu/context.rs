//! What the glue, the signal handler and the host share during a run.

use std::cell::Cell;
use std::ptr::NonNull;

use super::state::{Ending, FloatControl, Registers};
use super::stepper::Stepper;

#[repr(C)]
pub(super) struct Context {
    pub registers: Registers,
    /// A far pointer: the entry's address, then its code segment.
    pub entry: [u32; 2],
    /// The entry's whole address, for long mode.
    pub near_entry: u64,
    pub entry_flags: u64,
    pub entry_control: FloatControl,
    pub default_control: FloatControl,
    /// The host's stack pointer. It is non-zero exactly while the subject may be running.
    pub host_rsp: u64,
    /// Non-zero if the way out must capture and repair the floating-point state.
    pub with_floats: u32,
    pub exit: u32,
    /// How often the CPU timer has fired in this run.
    pub ticks: u32,
    /// Why the handler sent the subject to `abandon`.
    pub abandoned: Option<Ending>,
    /// The address of the glue's routine that captures the registers and returns to the host.
    pub abandon: u64,
    pub stepper: Option<NonNull<Stepper>>,
}

thread_local! {
    /// The context of the run in progress on this thread, for the signal handler.
    pub(super) static RUNNING: Cell<Option<NonNull<Context>>> = const { Cell::new(None) };
}
