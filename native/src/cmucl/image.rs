//! A running Lisp image: its code, its data and its stacks.

use std::io;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::definition::{Definition, Placement, Via};
use super::emit::{self, CSP, Emitter, Exit, LEXENV, Target};
use super::layout::{Displacements, Field, Layout, STACK_BYTES};
use super::lifted::{FOREIGN, Lifted};
use super::listing::{Listing, Sequence};
use super::runtime::{HIGHEST_BOUND, OTHER_TASK, Routine, Runtime};
use super::variant::Variant;
use crate::cpu::interrupt::{Method, Stepping};
use crate::cpu::{Cpu, Ending, Entry, FloatControl, Gprs, Xmms};
use crate::disassembly::{Disassembler, Symbols};
use crate::memory::{Code, Data};

/// Functions are forgotten once they take this much, so that those in use stay in the cache.
const CODE_IN_USE: u64 = 512 << 10;
/// Beyond that there is room for the largest program.
const CODE_BYTES: usize = 2 << 20;
const BOUND_EXCEPTION: u8 = 5;
const NO_XMMS: Xmms = [[0; 2]; 16];

/// The registers of a task that is not running.
#[derive(Clone, Debug, Default)]
pub struct Thread {
    /// Where it goes on.
    pub address: u64,
    /// The general registers.
    pub gprs: Gprs,
    /// EFLAGS.
    pub flags: u64,
}

/// Why a task stopped running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// It called the function with this number.
    Entered(u8),
    /// It called [`Layout::OBSERVER`].
    Shown,
    /// It reached an inspection, and can go on after it.
    Inspection,
    /// It returned to this many bytes after [`Image::landing`].
    Returned(u64),
    /// A poll failed. The task goes on by repeating it.
    PollFailed,
    /// A poll failed for an interrupt, says the mutator structure of this task.
    Interrupt(u64),
    /// A poll failed for an overflow, says the mutator structure of this task.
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

/// One variant's runtime, and the functions compiled for it so far.
pub struct Image {
    cpu: Cpu,
    code: Code,
    data: Data,
    target: Target,
    runtime: Runtime,
    listing: Listing,
    first_function: u64,
    /// The address of each definition, as compiled here and as lifted.
    loaded: [FxHashMap<Definition, u64>; 2],
}

impl Image {
    /// Maps the memory, and builds the runtime and the objects of every function.
    pub fn new(variant: Variant) -> io::Result<Self> {
        let (cpu, mut code, data) =
            (Cpu::new()?, Code::new(CODE_BYTES)?, Data::new(Layout::BYTES)?);
        let layout = Layout::new(variant.mode, data.addresses().start);
        let exits = std::array::from_fn(|number| cpu.exit_address(variant.mode, number));
        let mut target = Target { variant, layout, exits, entries: Vec::new() };
        let mut listing = Listing::default();
        listing.end_at(code.addresses().start);
        let mut emitter = Emitter::new(&target, &mut listing);
        let runtime = Runtime::emit(&mut emitter);
        code.write(code.addresses().start, &emitter.finish())?;
        target.entries.clone_from(&runtime.entries);
        let (first_function, loaded) = (listing.end(), Default::default());
        let mut image = Self { cpu, code, data, target, runtime, listing, first_function, loaded };
        image.restore_objects();
        Ok(image)
    }

    /// Makes every function's objects afresh, whatever faulty code has done to them.
    pub fn restore_objects(&mut self) {
        (0..=Layout::OBSERVER).for_each(|function| self.make_objects(function));
    }

    fn make_objects(&mut self, function: u8) {
        let (objects, entry) =
            (self.layout().objects(function), self.runtime.entries[usize::from(function)]);
        let at = Displacements::of(self.target.variant.mode);
        for (via, object) in [(Via::Function, objects.function), (Via::Closure, objects.closure)] {
            self.write(self.layout().reference(function, via), object);
            self.write(object.wrapping_add_signed(at.entry.into()), entry);
        }
        for (via, fdefn, object, raw_function) in [
            (Via::Fdefn, objects.fdefn, objects.function, entry),
            (
                Via::ClosureFdefn,
                objects.closure_fdefn,
                objects.closure,
                self.runtime.closure_trampoline,
            ),
        ] {
            self.write(self.layout().reference(function, via), fdefn);
            self.write(fdefn.wrapping_add_signed(at.function.into()), object);
            self.write(fdefn.wrapping_add_signed(at.raw_function.into()), raw_function);
        }
    }

    /// Where its data is.
    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.target.layout
    }

    /// Its sequences and noted locations.
    pub fn listing(&self) -> &Listing {
        &self.listing
    }

    /// The return address at which a task halts with [`Halt::Returned`].
    #[inline]
    pub fn landing(&self) -> u64 {
        self.runtime.landing
    }

    /// Makes room for one more program. If that forgets the functions so far, it says so.
    #[inline]
    pub fn make_room(&mut self) -> bool {
        let is_full = self.listing.end() - self.first_function > CODE_IN_USE;
        if is_full {
            self.listing.end_at(self.first_function);
            self.loaded.iter_mut().for_each(FxHashMap::clear);
        }
        is_full
    }

    /// The address of the code for `definition`, which is `lifted` or else compiled here.
    pub fn load(&mut self, definition: &Definition, lifted: Option<&Lifted>) -> u64 {
        let loaded = &mut self.loaded[usize::from(lifted.is_some())];
        if let Some(&address) = loaded.get(definition) {
            return address;
        }
        let address = self.listing.end();
        let bytes = match lifted {
            Some(lifted) => {
                let bytes = lifted.relocated(&self.target.layout);
                self.listing.begin(address, Sequence::Lifted);
                self.listing.end_at(address + bytes.len() as u64);
                bytes
            }
            None => emit::compile(definition, &self.target, &mut self.listing),
        };
        self.code.write(address, &bytes).expect("code that is not sealed can be written");
        let entry = address + lifted.map_or(0, |lifted| lifted.entry);
        loaded.insert(definition.clone(), entry);
        entry
    }

    /// Sets one word of the constant pool.
    #[inline]
    pub fn set_constant(&mut self, index: u16, word: u64) {
        assert!(index < Layout::CONSTANTS);
        self.write(self.layout().constant(index), word);
    }

    /// Sets the value that a function's closure has captured.
    pub fn set_captured(&mut self, function: u8, word: u64) {
        let displacement = Displacements::of(self.target.variant.mode).captured;
        let closure = self.layout().objects(function).closure;
        self.write(closure.wrapping_add_signed(displacement.into()), word);
    }

    /// Gives `task` a fresh mutator structure, and makes it the running task.
    #[inline]
    pub fn start_task(&mut self, task: u8, limit: u64) {
        let word_bytes = self.target.variant.words(1) as u64;
        for field in Field::ALL {
            let word = match field {
                Field::Limit | Field::TrueLimit => limit,
                Field::Ceiling => HIGHEST_BOUND as u64,
                Field::Pending => 0,
                Field::Task => task.into(),
            };
            for mutator in [self.layout().mutator(task), self.layout().static_mutator] {
                self.write(mutator + field as u64 * word_bytes, word);
            }
        }
    }

    /// The memory of a task's stack.
    #[inline]
    pub fn stack(&mut self, task: u8) -> &mut [u8] {
        let addresses = self.layout().stack(task);
        self.memory(addresses.start, (addresses.end - addresses.start) as usize)
    }

    /// What a collector needs: a task's stack, and the noted locations.
    pub fn stack_and_listing(&mut self, task: u8) -> (&mut [u8], &Listing) {
        let offset = (self.layout().stack(task).start - self.data.addresses().start) as usize;
        (&mut self.data.bytes_mut()[offset..][..STACK_BYTES as usize], &self.listing)
    }

    /// Runs a task to its next halt.
    #[inline]
    pub fn resume(&mut self, thread: &mut Thread, signals: Option<&mut Signals>) -> Halt {
        let entry = Entry {
            address: thread.address,
            mode: self.target.variant.mode,
            gprs: &thread.gprs,
            xmms: &NO_XMMS,
            float_control: FloatControl::DEFAULT,
        };
        let ending = match signals {
            None => self.cpu.resume(&entry, thread.flags),
            Some(signals) => self.step(&entry, thread.flags, signals),
        };
        let registers = self.cpu.registers();
        (thread.gprs, thread.flags) = (registers.gprs, registers.flags);
        self.halt(ending, thread)
    }

    fn step(&mut self, entry: &Entry, flags: u64, signals: &mut Signals) -> Ending {
        let passed = signals.trace.len();
        let interrupt_at =
            signals.at.start.saturating_sub(passed)..signals.at.end.saturating_sub(passed);
        let stepping =
            Stepping { memory: &[&mut self.data], red_zone: 0, interrupt_at, watch: None };
        let ending = self.cpu.resume_stepped(entry, flags, stepping, signals.method, &self.code);
        signals.trace.extend(self.cpu.trace().iter().map(|boundary| boundary.address));
        ending
    }

    /// Runs one of the runtime's routines for a halted task, whose registers it leaves alone.
    pub fn serve(&mut self, routine: Routine, placement: Placement, task: &Thread) -> Halt {
        let mut helper =
            Thread { address: self.runtime.routine(routine, placement), ..Thread::default() };
        let csp = task.gprs[CSP as usize];
        let other = (0..Layout::TASKS).find(|&other| !self.layout().stack(other).contains(&csp));
        helper.gprs[CSP as usize] = csp;
        helper.gprs[OTHER_TASK as usize] = other.map_or(0, |other| self.layout().stack_top(other));
        self.resume(&mut helper, None)
    }

    #[inline]
    fn halt(&mut self, ending: Ending, thread: &mut Thread) -> Halt {
        let mailbox = self.memory(self.layout().mailbox, 4).try_into().expect("four bytes");
        let message = u64::from(u32::from_le_bytes(mailbox));
        let task = thread.gprs[LEXENV as usize] & u64::from(u32::MAX);
        let (halt, address) = match ending {
            Ending::Exit(number) => match Exit::ALL.get(number) {
                Some(Exit::Entered) if message == Layout::OBSERVER.into() => (Halt::Shown, None),
                Some(Exit::Entered) => (Halt::Entered(message as u8), None),
                Some(Exit::Inspection) => (Halt::Inspection, Some(message)),
                Some(Exit::Returned) => (Halt::Returned(message), None),
                Some(Exit::PollFailed) => (Halt::PollFailed, Some(message)),
                Some(Exit::Interrupt) => (Halt::Interrupt(task), None),
                Some(Exit::Overflow) => (Halt::Overflow(task), None),
                Some(Exit::Done) => (Halt::Done, None),
                None => (Halt::Died(ending), None),
            },
            Ending::Fault { vector: BOUND_EXCEPTION, at, .. } => match self.listing.poll_at(at) {
                Some(poll) => (Halt::PollFailed, Some(poll)),
                None => (Halt::Died(ending), None),
            },
            Ending::Fault { at, .. } if self.is_foreign(at) => (Halt::Foreign, None),
            _ => (Halt::Died(ending), None),
        };
        thread.address = address.unwrap_or(thread.address);
        halt
    }

    fn is_foreign(&self, address: u64) -> bool {
        self.listing.sequence_at(address) == Some(Sequence::Lifted)
            && self.code.bytes()[(address - self.code.addresses().start) as usize] == FOREIGN
    }

    /// Names for its code: each sequence is known by its own.
    pub fn symbols(&self) -> Symbols {
        let sequences = self.listing.sequences();
        sequences
            .map(|(sequence, addresses)| (addresses.start, sequence.name().to_owned()))
            .collect()
    }

    /// Reads its code back.
    pub fn disassembler<'a>(&'a self, symbols: &'a Symbols) -> Disassembler<'a> {
        Disassembler { code: &self.code, mode: self.target.variant.mode, symbols }
    }

    #[inline]
    fn write(&mut self, address: u64, word: u64) {
        match self.target.variant.words(1) {
            4 => self.memory(address, 4).copy_from_slice(&(word as u32).to_le_bytes()),
            _ => self.memory(address, 8).copy_from_slice(&word.to_le_bytes()),
        }
    }

    #[inline]
    fn memory(&mut self, address: u64, bytes: usize) -> &mut [u8] {
        let offset = (address - self.data.addresses().start) as usize;
        &mut self.data.bytes_mut()[offset..offset + bytes]
    }
}
