//! Runs an image's tasks from halt to halt.

use super::{Image, JUNK};
use crate::emit::cmucl::backend::Exit;
use crate::emit::cmucl::definition::Placement;
use crate::emit::cmucl::halt::{Halt, SavedTask, Signals, View};
use crate::emit::cmucl::layout::{Layout, STACK_BYTES};
use crate::emit::cmucl::lifted::FOREIGN;
use crate::emit::cmucl::listing::Sequence;
use crate::emit::cmucl::registers::CSP;
use crate::emit::cmucl::runtime::Routine;
use crate::host::cpu::interrupt::Stepping;
use crate::host::cpu::{Ending, Entry, FloatControl, Gprs};

const BOUND_EXCEPTION: u8 = 5;

impl Image {
    /// The running task, whose number is `task`.
    #[inline]
    pub fn view(&mut self, task: u8) -> View<'_> {
        let stack_start = self.layout().stack(task).start;
        let offset = (stack_start - self.heap.addresses().start) as usize;
        let stack = &mut self.heap.bytes_mut()[offset..][..STACK_BYTES as usize];
        let (registers, listing) = (self.cpu.registers_mut(), &self.listing);
        View { gprs: &mut registers.gprs, flags: &mut registers.flags, stack, stack_start, listing }
    }

    /// The running task's stack pointer.
    #[inline]
    pub fn csp(&self) -> u64 {
        self.cpu.registers().gprs[CSP.index()] & self.context.variant.mode.mask()
    }

    /// Sets the address at which the running task goes on.
    #[inline]
    pub fn go_on_at(&mut self, address: u64) {
        self.address = address;
    }

    /// Exchanges the running task's registers with those of `other`.
    pub fn swap(&mut self, other: &mut SavedTask) {
        let registers = self.cpu.registers_mut();
        std::mem::swap(&mut registers.gprs, &mut other.gprs);
        std::mem::swap(&mut registers.flags, &mut other.flags);
        std::mem::swap(&mut self.address, &mut other.address);
    }

    /// Runs the running task to its next halt.
    #[inline]
    pub fn resume(&mut self, signals: Option<&mut Signals>) -> Halt {
        let ending = match signals {
            None => self.cpu.proceed(self.address, self.context.variant.mode),
            Some(signals) => self.step(signals),
        };
        self.halt(ending)
    }

    fn step(&mut self, signals: &mut Signals) -> Ending {
        let (registers, passed) = (self.cpu.registers().clone(), signals.trace.len());
        let entry = self.entry(self.address, &registers.gprs);
        let interrupt_at =
            signals.at.start.saturating_sub(passed)..signals.at.end.saturating_sub(passed);
        let stepping =
            Stepping { memory: &mut [&mut self.heap], red_zone: 0, interrupt_at, watch: None };
        let ending =
            self.cpu.resume_stepped(&entry, registers.flags, stepping, signals.method, &self.code);
        signals.trace.extend(self.cpu.trace().iter().map(|boundary| boundary.address));
        ending
    }

    /// Runs one of the runtime's routines for the running task, whose registers it leaves alone.
    pub fn serve(&mut self, routine: Routine, placement: Placement) -> Halt {
        let (address, csp) = (self.runtime.routine(routine, placement), self.csp());
        let mut helper = SavedTask { address, gprs: [JUNK; 16], flags: 0 };
        let other = (0..Layout::TASKS).find(|&other| !self.layout().stack(other).contains(&csp));
        helper.gprs[CSP.index()] = csp;
        helper.gprs[self.context.variant.roles.args[0].index()] =
            other.map_or(0, |other| self.layout().stack_top(other));
        self.swap(&mut helper);
        let halt = self.resume(None);
        self.swap(&mut helper);
        halt
    }

    /// Undoes what faulty code may have done to the objects and to the floating-point modes.
    pub fn repair(&mut self) {
        self.make_all_objects();
        self.cpu.run(&self.entry(self.context.exits[Exit::Done as usize], &Gprs::default()));
    }

    fn entry<'a>(&self, address: u64, gprs: &'a Gprs) -> Entry<'a> {
        let (mode, float_control) = (self.context.variant.mode, FloatControl::DEFAULT);
        Entry { address, mode, gprs, xmms: &[[0; 2]; 16], float_control }
    }

    #[inline]
    fn halt(&mut self, ending: Ending) -> Halt {
        let Ending::Exit(number) = ending else { return self.fault(ending) };
        let mailbox = *self.statics.bytes().first_chunk().expect("the statics start with it");
        let message = u64::from(u32::from_le_bytes(mailbox));
        let task = || {
            self.cpu.registers().gprs[self.context.variant.roles.lexenv.index()]
                & self.context.variant.mode.mask()
        };
        let halt = match Exit::ALL.get(number) {
            Some(Exit::Entered) if message == Layout::OBSERVER.into() => Halt::Shown,
            Some(Exit::Entered) => Halt::Entered(message as u8),
            Some(Exit::Inspection) => Halt::Inspection,
            Some(Exit::Returned) => Halt::Returned(message),
            Some(Exit::PollFailed) => Halt::PollFailed(message),
            Some(Exit::Interrupt) => Halt::Interrupt(task()),
            Some(Exit::Overflow) => Halt::Overflow(task()),
            Some(Exit::Done) => Halt::Done,
            None => Halt::Died(ending),
        };
        // The message of an inspection or a poll is the address at which to go on.
        // After any other halt, the host says where.
        self.address = message;
        halt
    }

    #[cold]
    fn fault(&mut self, ending: Ending) -> Halt {
        let Ending::Fault { vector, at, .. } = ending else { return Halt::Died(ending) };
        if let Some(poll) = self.listing.poll_at(at).filter(|_| vector == BOUND_EXCEPTION) {
            self.address = poll;
            return Halt::PollFailed(poll);
        }
        let is_foreign = self.listing.sequence_at(at) == Some(Sequence::Lifted)
            && self.code.bytes()[(at - self.code.addresses().start) as usize] == FOREIGN;
        if is_foreign { Halt::Foreign } else { Halt::Died(ending) }
    }
}
