//! Calls into the glue, and so into a subject.

use std::ptr::NonNull;
use std::{io, mem};

use super::context::{Context, RUNNING};
use super::copies::Copies;
use super::glue::{self, Glue};
use super::signals;
use super::state::{
    Ending, Entry, FloatControl, Gprs, INITIAL_FLAGS, Mode, Registers, SETTABLE_FLAGS, Xmms,
};
use super::stepper::Stepper;
use crate::host::memory::{Code, Data};

/// Runs subjects on the calling thread. Running panics outside a worker: see [the module](super).
pub struct Cpu {
    /// Keeps `context` mapped. It is on a page apart from the glue, since a store to a page that
    /// is being executed flushes the pipeline.
    _data: Data,
    _code: Code,
    context: NonNull<Context>,
    pub(super) glue: Glue,
    pub(super) stepper: Stepper,
    pub(super) copies: Copies,
}

impl Cpu {
    /// Maps and assembles the code that enters and leaves subjects.
    pub fn new() -> io::Result<Self> {
        let mut data = Data::new(size_of::<Context>())?;
        let (code, glue) = glue::assemble(data.addresses().start)?;
        let context = NonNull::from(data.words_mut()).cast::<Context>();
        let registers = Registers {
            gprs: Gprs::default(),
            xmms: Xmms::default(),
            flags: 0,
            float_control: FloatControl::DEFAULT,
            x87_in_use: 0,
        };
        let initial = Context {
            registers,
            entry: [0; 2],
            near_entry: 0,
            entry_flags: 0,
            entry_control: FloatControl::DEFAULT,
            default_control: FloatControl::DEFAULT,
            host_rsp: 0,
            with_floats: 1,
            exit: 0,
            ticks: 0,
            abandoned: None,
            abandon: glue.abandon,
            stepper: None,
        };
        // SAFETY: `data` is page-aligned, large enough, and used for nothing else.
        unsafe { context.write(initial) };
        let (stepper, copies) = (Stepper::default(), Copies::new()?);
        Ok(Self { _data: data, _code: code, context, glue, stepper, copies })
    }

    /// The address to which code in `mode` jumps to end its run with [`Ending::Exit`]`(number)`.
    pub fn exit_address(&self, mode: Mode, number: usize) -> u64 {
        self.glue.exits[mode as usize][number]
    }

    /// Runs from `entry` to an ending.
    #[inline]
    pub fn run(&mut self, entry: &Entry) -> Ending {
        self.resume(entry, INITIAL_FLAGS)
    }

    /// As [`run`](Self::run), with the arithmetic and direction flags that `flags` has.
    #[inline]
    pub fn resume(&mut self, entry: &Entry, flags: u64) -> Ending {
        self.enter(self.glue.enter[entry.mode as usize], entry, flags)
    }

    /// The registers at the end of the last run.
    #[inline]
    pub fn registers(&self) -> &Registers {
        // SAFETY: the context is initialised, and no run can change it while `self` is borrowed.
        unsafe { &self.context.as_ref().registers }
    }

    /// The registers from which [`proceed`](Self::proceed) goes on.
    #[inline]
    pub fn registers_mut(&mut self) -> &mut Registers {
        // SAFETY: as in `registers`, and `self` is borrowed exclusively.
        unsafe { &mut self.context.as_mut().registers }
    }

    /// The quickest way to go on at `address`, for code that halts often and has no use for
    /// floats: it takes the general registers and the flags where they lie, and updates only those.
    /// If the code changes the floating-point modes after all, the next [`run`](Self::run) resets
    /// them.
    #[inline]
    pub fn proceed(&mut self, address: u64, mode: Mode) -> Ending {
        let flags = self.registers().flags;
        // SAFETY: the field is inside the context.
        let gprs = unsafe { &raw const (*self.context.as_ptr()).registers.gprs };
        let through = self.glue.enter_without_floats[mode as usize];
        // SAFETY: this entry point reads only the general registers, which are in the context.
        unsafe { self.call(through, address, mode, flags, gprs, std::ptr::null()) }
    }

    /// Runs from `entry` with the trap flag set. The stepper has already visited `entry`.
    pub(super) fn trap_to_the_end(&mut self, entry: &Entry, flags: u64) -> Ending {
        // The handler must not reach into `self`, which is borrowed while the subject runs.
        let mut stepper = mem::take(&mut self.stepper);
        // SAFETY: no run is in progress, so the context is ours.
        unsafe { self.context.as_mut().stepper = Some(NonNull::from(&mut stepper)) };
        let ending = self.enter(self.glue.enter_stepping, entry, flags);
        // SAFETY: as above.
        unsafe { self.context.as_mut().stepper = None };
        self.stepper = stepper;
        ending
    }

    #[inline]
    fn enter(&mut self, through: u64, entry: &Entry, flags: u64) -> Ending {
        // SAFETY: no run is in progress, so the context is ours.
        unsafe { self.context.as_mut().entry_control = entry.float_control };
        // SAFETY: every caller takes `through` from the glue, and both pointers are references.
        unsafe { self.call(through, entry.address, entry.mode, flags, entry.gprs, entry.xmms) }
    }

    /// # Safety
    /// `through` must be an entry point of the glue. `gprs` must be readable, and so must `xmms` if
    /// `through` loads them.
    #[inline]
    unsafe fn call(
        &mut self,
        through: u64,
        address: u64,
        mode: Mode,
        flags: u64,
        gprs: *const Gprs,
        xmms: *const Xmms,
    ) -> Ending {
        signals::insist_on_a_worker();
        let context = self.context.as_ptr();
        // SAFETY: the context is ours until the call, and again after it. The glue keeps the
        // System V ABI on every way back, and the signal handler sends a subject that faults or
        // hangs to one of those ways. What else the subject damages is lost with the worker.
        unsafe {
            (*context).entry = [address as u32, mode.code_segment().into()];
            (*context).near_entry = address;
            (*context).entry_flags = flags & SETTABLE_FLAGS;
            (*context).ticks = 0;
            let call: extern "sysv64" fn(*const Gprs, *const Xmms) = mem::transmute(through);
            RUNNING.set(Some(self.context));
            call(gprs, xmms);
            RUNNING.set(None);
            (*context).abandoned.take().unwrap_or(Ending::Exit((*context).exit as usize))
        }
    }
}
