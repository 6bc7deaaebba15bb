//! Records the state at each boundary between instructions, and plays the part of a signal there.

use std::ops::Range;

use super::state::{
    ALIGNMENT_CHECK, Ending, FloatControl, Gprs, Mode, RSP, Registers, SETTABLE_FLAGS, TRAP_FLAG,
};
use crate::host::memory::Data;

/// A stepped run that is longer than this has hung.
pub const MOST_STEPS: usize = 8192;
/// The byte with which an interrupt fills the stack.
pub const POISON: u8 = 0xd5;
/// A signal frame with AVX-512 state takes about 3.5 KiB.
const POISONED_BYTES: u64 = 4096;

/// What to do at the boundaries between instructions.
pub struct Stepping<'a> {
    /// The memory that the stack pointer may be in. Nothing else is poisoned or watched.
    pub memory: &'a mut [&'a mut Data],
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
    /// The bits of RFLAGS that a subject can change.
    pub flags: u64,
    /// The floating-point modes.
    pub float_control: FloatControl,
    /// Whether the x87 stack holds a value.
    pub x87_in_use: bool,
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
    /// Where the last poison ends, if nothing can have overwritten it since.
    pub poisoned_below: Option<u64>,
    pub trace: Vec<Boundary>,
}

impl Stepper {
    /// Starts a new trace, for code in `mode` that ends when it reaches `glue`.
    ///
    /// # Safety
    /// The caller must keep `stepping`, and so its borrow of the memory, until the last visit.
    pub(super) unsafe fn begin(&mut self, stepping: &Stepping, mode: Mode, glue: Range<u64>) {
        self.memory.clear();
        self.memory.extend(stepping.memory.iter().map(|data| data.addresses()));
        self.glue = glue;
        self.stack_pointer_mask = mode.mask();
        self.red_zone = stepping.red_zone;
        self.interrupt_at = stepping.interrupt_at.clone();
        let is_readable =
            |at: &u64| self.memory.iter().any(|it| (it.start..it.end - 7).contains(at));
        self.watch = stepping.watch.filter(is_readable);
        self.poisoned_below = None;
        self.trace.clear();
        // The handler must not allocate.
        self.trace.reserve(MOST_STEPS);
    }

    /// Visits the boundary at which the trap flag has stopped the subject.
    pub(super) fn on_trap(&mut self, saved: &mut libc::mcontext_t) -> Option<Ending> {
        use libc::*;
        #[rustfmt::skip]
        const SAVED_AS: [c_int; 16] = [
            REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
            REG_R8, REG_R9, REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
        ];
        let at = saved.gregs[REG_RIP as usize] as u64;
        if self.is_out_of_steps() {
            return Some(Ending::Hang { at });
        }
        let mut registers = Registers {
            gprs: SAVED_AS.map(|index| saved.gregs[index as usize] as u64),
            xmms: [[0; 2]; 16],
            flags: saved.gregs[REG_EFL as usize] as u64,
            float_control: FloatControl::DEFAULT,
            x87_in_use: 0,
        };
        // SAFETY: the kernel points this at the saved floating-point state, or at nothing.
        if let Some(floats) = unsafe { saved.fpregs.as_ref() } {
            let low_half = |[low, high, ..]: [u32; 4]| u64::from(low) | u64::from(high) << 32;
            registers.xmms = floats._xmm.map(|xmm| [low_half(xmm.element), 0]);
            registers.float_control = FloatControl { mxcsr: floats.mxcsr, x87: floats.cwd.into() };
            registers.x87_in_use = floats.ftw.into();
        }
        self.poisoned_below = None;
        self.visit(at, &registers);
        if self.glue.contains(&at) {
            saved.gregs[REG_EFL as usize] &= !i64::from(TRAP_FLAG);
        }
        None
    }

    pub(super) fn is_out_of_steps(&self) -> bool {
        self.trace.len() == MOST_STEPS
    }

    pub(super) fn visit(&mut self, address: u64, registers: &Registers) {
        let Registers { gprs, xmms, flags, float_control, x87_in_use } = registers;
        // SAFETY: the address was kept only if it lies in memory that the run has borrowed.
        let watched = self.watch.map_or(0, |at| unsafe { (at as *const u64).read_unaligned() });
        if self.interrupt_at.contains(&self.trace.len()) {
            self.poison((gprs[RSP] & self.stack_pointer_mask).saturating_sub(self.red_zone));
        }
        self.trace.push(Boundary {
            address,
            gprs: *gprs,
            xmms: std::array::from_fn(|number| xmms[number][0]),
            flags: flags & (SETTABLE_FLAGS | ALIGNMENT_CHECK as u64),
            float_control: *float_control,
            x87_in_use: *x87_in_use != 0,
            watched,
        });
    }

    fn poison(&mut self, top: u64) {
        if self.poisoned_below.replace(top) == Some(top) {
            return;
        }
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
