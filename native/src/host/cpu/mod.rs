//! Enters a subject's machine code with chosen registers, and comes back whatever it does.
//!
//! A run ends when the subject jumps to one of the numbered exits, faults, or uses up its time.
//! In each case the registers are captured as the subject left them, and the host's are restored.
//! Nothing trusts the subject's stack pointer.
//!
//! The subject shares the address space, and is given no pointer to the host's memory. That
//! contains mistakes and not malice; [`worker`](crate::host::worker) adds a process and a sandbox.

mod displace;
mod glue;
pub mod interrupt;
mod probe;
mod signals;

use std::cell::Cell;
use std::io;
use std::ptr::NonNull;

pub(crate) use signals::prepare_thread;

use crate::host::memory::{Code, Data};
use glue::Glue;

/// How many exits there are.
pub const EXITS: usize = 8;
/// Zero and parity. Every run starts with the same flags, so that it repeats.
const INITIAL_FLAGS: u64 = 0x44;

/// The sixteen general registers, by their numbers in the instruction encoding.
pub type Gprs = [u64; 16];
/// The sixteen xmm registers, low half first.
pub type Xmms = [[u64; 2]; 16];

/// The instruction set in which code runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// x86_64.
    Long,
    /// i386, which not every kernel allows.
    Compatibility,
}

impl Mode {
    /// The width of a word.
    pub fn bits(self) -> u32 {
        match self {
            Self::Long => 64,
            Self::Compatibility => 32,
        }
    }

    /// The bits of a register or an address that exist.
    pub(crate) fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// Linux's selector for user code in this mode.
    fn code_segment(self) -> u16 {
        match self {
            Self::Long => 0x33,
            Self::Compatibility => 0x23,
        }
    }
}

/// The floating-point control registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(8))]
pub struct FloatControl {
    /// MXCSR.
    pub mxcsr: u32,
    /// The x87 control word.
    pub x87: u32,
}

impl FloatControl {
    /// What a process starts with, and what Rust code assumes.
    pub const DEFAULT: Self = Self { mxcsr: 0x1f80, x87: 0x37f };
}

/// Where and how a run starts.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    /// The first instruction.
    pub address: u64,
    /// Its instruction set.
    pub mode: Mode,
    /// The general registers, the stack pointer among them.
    pub gprs: &'a Gprs,
    /// The xmm registers.
    pub xmms: &'a Xmms,
    /// The floating-point modes. Any but the default costs time.
    pub float_control: FloatControl,
}

/// The registers when a run ended.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Registers {
    /// The general registers. After compatibility mode, only the low halves of the first eight.
    pub gprs: Gprs,
    /// The xmm registers.
    pub xmms: Xmms,
    /// RFLAGS.
    pub flags: u64,
    /// The floating-point modes, with MXCSR's status bits.
    pub float_control: FloatControl,
    /// Non-zero if values were left on the x87 stack, or MMX was used without EMMS.
    pub x87_in_use: u64,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It jumped to this exit.
    Exit(usize),
    /// The instruction at `at` raised a signal.
    Fault {
        /// The signal.
        signal: i32,
        /// The processor's exception vector: 5 for BOUND, 13 for protection, 14 for a page.
        vector: u8,
        /// The instruction pointer.
        at: u64,
        /// For a page fault, the address that was accessed.
        accessed: u64,
    },
    /// It made a system call, which the sandbox refused.
    SystemCall {
        /// The call's number.
        number: u64,
        /// The instruction that made it.
        at: u64,
    },
    /// It used up its time or its steps, and was stopped at `at`.
    Hang {
        /// The instruction pointer.
        at: u64,
    },
}

/// What the glue, the signal handler and the host share during a run.
#[repr(C)]
struct Context {
    registers: Registers,
    /// A far pointer: the entry's address, then its code segment.
    entry: [u32; 2],
    near_entry: u64,
    entry_flags: u64,
    entry_control: FloatControl,
    default_control: FloatControl,
    /// Non-zero exactly while the subject may be running.
    host_rsp: u64,
    /// Non-zero if the way out must capture and repair the floating-point state.
    with_floats: u32,
    exit: u32,
    ticks: u32,
    /// Why the handler sent the subject to `abandon`.
    abandoned: Option<Ending>,
    abandon: u64,
    stepper: Option<NonNull<interrupt::Stepper>>,
}

thread_local! {
    /// The context of the run in progress on this thread, for the signal handler.
    static RUNNING: Cell<Option<NonNull<Context>>> = const { Cell::new(None) };
}

/// Runs subjects on the calling thread.
pub struct Cpu {
    /// Keeps `context` mapped. It is on a page apart from the glue, since a store to a page that
    /// is being executed flushes the pipeline.
    _data: Data,
    _code: Code,
    context: NonNull<Context>,
    glue: Glue,
    stepper: interrupt::Stepper,
    copies: displace::Copies,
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
        let (stepper, copies) = (interrupt::Stepper::default(), displace::Copies::new()?);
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
        self.call(through, address, mode, flags, gprs, std::ptr::null())
    }

    #[inline]
    fn enter(&mut self, through: u64, entry: &Entry, flags: u64) -> Ending {
        // SAFETY: no run is in progress, so the context is ours.
        unsafe { self.context.as_mut().entry_control = entry.float_control };
        self.call(through, entry.address, entry.mode, flags, entry.gprs, entry.xmms)
    }

    /// `gprs` must be readable, and so must `xmms` if `through` loads them.
    #[inline]
    fn call(
        &mut self,
        through: u64,
        address: u64,
        mode: Mode,
        flags: u64,
        gprs: *const Gprs,
        xmms: *const Xmms,
    ) -> Ending {
        signals::prepare_thread_once();
        let context = self.context.as_ptr();
        // SAFETY: the context is ours until the call, and again after it. `through` is one of the
        // glue's entry points, which keep the System V ABI on every way back, and the signal
        // handler sends a subject that faults or hangs to one of those ways.
        unsafe {
            (*context).entry = [address as u32, mode.code_segment().into()];
            (*context).near_entry = address;
            (*context).entry_flags = flags & glue::SETTABLE_FLAGS;
            (*context).ticks = 0;
            let call: extern "sysv64" fn(*const Gprs, *const Xmms) = std::mem::transmute(through);
            RUNNING.set(Some(self.context));
            call(gprs, xmms);
            RUNNING.set(None);
            (*context).abandoned.take().unwrap_or(Ending::Exit((*context).exit as usize))
        }
    }
}
