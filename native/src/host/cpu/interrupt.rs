//! Runs a subject one instruction at a time, to trace it and to interrupt it.
//!
//! A signal may arrive between any two instructions, and its frame overwrites the stack below the
//! stack pointer and its red zone. Poisoning that memory has the same effect, and repeats exactly.

use std::ops::Range;
use std::ptr::NonNull;

use super::glue::TRAP_FLAG;
use super::{Cpu, Ending, Entry, Gprs, INITIAL_FLAGS, Xmms};
use crate::host::memory::{Code, Data};

/// A stepped run that is longer than this has hung.
pub const MOST_STEPS: usize = 8192;
/// The byte with which an interrupt fills the stack.
pub const POISON: u8 = 0xd5;
/// A signal frame with AVX-512 state takes about 3.5 KiB.
const POISONED_BYTES: u64 = 4096;
pub(super) const RSP: usize = 4;

/// How the boundaries between instructions are reached. Both ways give the same run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// By the trap flag, which costs microseconds a step.
    Trap,
    /// By running a copy of each instruction alone, which is about a hundred times faster.
    Displace,
}

/// What to do at the boundaries between instructions.
pub struct Stepping<'a> {
    /// The memory that the stack pointer may be in. Nothing else is poisoned or watched.
    pub memory: &'a [&'a mut Data],
    /// The bytes below the stack pointer that a signal leaves alone.
    pub red_zone: u64,
    /// The boundaries at which to interrupt, as indices into the trace.
    pub interrupt_at: Range<usize>,
    /// The address of a word to record at each boundary.
    pub watch: Option<u64>,
}

/// The state at one boundary, before any interrupt there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Boundary {
    /// The instruction about to run.
    pub address: u64,
    /// The general registers.
    pub gprs: Gprs,
    /// The low half of each xmm register.
    pub xmms: [u64; 16],
    /// The word at [`Stepping::watch`].
    pub watched: u64,
}

#[derive(Default)]
pub(super) struct Stepper {
    memory: Vec<Range<u64>>,
    glue: Range<u64>,
    stack_pointer_mask: u64,
    red_zone: u64,
    interrupt_at: Range<usize>,
    watch: Option<u64>,
    trace: Vec<Boundary>,
}

impl Cpu {
    /// As [`run`](Self::run), but stopping at every boundary. A step costs microseconds.
    pub fn run_stepped(&mut self, entry: &Entry, stepping: Stepping) -> Ending {
        self.begin_stepping(entry, &stepping);
        self.trap_to_the_end(entry, INITIAL_FLAGS)
    }

    /// As [`run_stepped`](Self::run_stepped), but fast for the instructions that are in `code`.
    pub fn run_displaced(&mut self, entry: &Entry, stepping: Stepping, code: &Code) -> Ending {
        self.resume_stepped(entry, INITIAL_FLAGS, stepping, Method::Displace, code)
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
        self.begin_stepping(entry, &stepping);
        match method {
            Method::Trap => self.trap_to_the_end(entry, flags),
            Method::Displace => self.displace_to_the_end(entry, flags, code),
        }
    }

    /// The caller must keep `stepping`, and so its borrow of the memory, until the run has ended.
    fn begin_stepping(&mut self, entry: &Entry, stepping: &Stepping) {
        let stepper = &mut self.stepper;
        stepper.memory.clear();
        stepper.memory.extend(stepping.memory.iter().map(|data| data.addresses()));
        stepper.glue = self.glue.addresses.clone();
        stepper.stack_pointer_mask = entry.mode.mask();
        stepper.red_zone = stepping.red_zone;
        stepper.interrupt_at = stepping.interrupt_at.clone();
        let is_readable =
            |at: &u64| stepper.memory.iter().any(|it| (it.start..it.end - 7).contains(at));
        stepper.watch = stepping.watch.filter(is_readable);
        stepper.trace.clear();
        // The handler must not allocate.
        stepper.trace.reserve(MOST_STEPS);
        stepper.visit(entry.address, entry.gprs, entry.xmms);
    }

    /// Goes on from a boundary that has been visited.
    pub(super) fn trap_to_the_end(&mut self, entry: &Entry, flags: u64) -> Ending {
        let stepper = NonNull::from(&mut self.stepper);
        // SAFETY: no run is in progress, so the context is ours.
        unsafe { self.context.as_mut().stepper = Some(stepper) };
        let ending = self.enter(self.glue.enter_stepping, entry, flags);
        // SAFETY: as above.
        unsafe { self.context.as_mut().stepper = None };
        ending
    }

    /// The boundaries of the last stepped run. If it reached an exit, the last is there.
    pub fn trace(&self) -> &[Boundary] {
        &self.stepper.trace
    }
}

impl Stepper {
    pub(super) fn on_trap(&mut self, machine: &mut libc::mcontext_t) -> Option<Ending> {
        use libc::*;
        #[rustfmt::skip]
        const SAVED_AS: [c_int; 16] = [
            REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
            REG_R8, REG_R9, REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
        ];
        let at = machine.gregs[REG_RIP as usize] as u64;
        if self.is_spent() {
            return Some(Ending::Hang { at });
        }
        // SAFETY: the kernel points this at the saved floating-point state, or at nothing.
        let xmms = unsafe { machine.fpregs.as_ref() }.map_or([[0; 2]; 16], |floats| {
            floats._xmm.map(|xmm| [u64::from(xmm.element[0]) | u64::from(xmm.element[1]) << 32, 0])
        });
        self.visit(at, &SAVED_AS.map(|index| machine.gregs[index as usize] as u64), &xmms);
        if self.glue.contains(&at) {
            machine.gregs[REG_EFL as usize] &= !i64::from(TRAP_FLAG);
        }
        None
    }

    pub(super) fn is_spent(&self) -> bool {
        self.trace.len() == MOST_STEPS
    }

    pub(super) fn visit(&mut self, address: u64, gprs: &Gprs, xmms: &Xmms) {
        // SAFETY: the address was kept only if it lies in memory that the run has borrowed.
        let watched = self.watch.map_or(0, |at| unsafe { (at as *const u64).read_unaligned() });
        if self.interrupt_at.contains(&self.trace.len()) {
            self.poison_below((gprs[RSP] & self.stack_pointer_mask).saturating_sub(self.red_zone));
        }
        self.trace.push(Boundary { address, gprs: *gprs, xmms: xmms.map(|[low, _]| low), watched });
    }

    fn poison_below(&self, top: u64) {
        for memory in &self.memory {
            let start = top.saturating_sub(POISONED_BYTES).max(memory.start);
            let len = top.min(memory.end).saturating_sub(start);
            if len > 0 {
                // SAFETY: the range is inside writable memory that the run has borrowed
                // exclusively.
                unsafe { (start as *mut u8).write_bytes(POISON, len as usize) };
            }
        }
    }
}
