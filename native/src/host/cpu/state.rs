//! How a run starts, and how it ends.

/// How many exits there are.
pub const EXITS: usize = 8;

pub(super) const RAX: usize = 0;
pub(super) const RCX: usize = 1;
pub(super) const RSP: usize = 4;

/// Zero and parity. Every run starts with the same flags, so that it repeats.
pub(super) const INITIAL_FLAGS: u64 = 0x44;
/// The flags that a run can start with: the arithmetic ones, and the direction.
pub(super) const SETTABLE_FLAGS: u64 = 0xcd5;
pub(super) const TRAP_FLAG: i32 = 1 << 8;
pub(super) const ALIGNMENT_CHECK: i32 = 1 << 18;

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
    pub(super) fn code_segment(self) -> u16 {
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

impl Registers {
    /// The registers with which `entry` starts.
    pub(super) fn on_entry(entry: &Entry, flags: u64) -> Self {
        let (gprs, xmms, float_control) = (*entry.gprs, *entry.xmms, entry.float_control);
        Self { gprs, xmms, flags: flags & SETTABLE_FLAGS, float_control, x87_in_use: 0 }
    }

    /// A start at `address` with these registers.
    pub(super) fn entry(&self, address: u64, mode: Mode) -> Entry<'_> {
        let float_control = self.float_control;
        Entry { address, mode, gprs: &self.gprs, xmms: &self.xmms, float_control }
    }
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
