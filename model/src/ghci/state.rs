//! The CPU and memory of [`Target::HOST`], as a frame sees them.

use super::call_info::Version;
use super::frame::Routine;
use super::slot::{FIRST_FLOAT_BIT, REGISTERS};
use super::target::{Bank, Target};

/// A general register, by its number in the instruction encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpr(pub u8);

impl Gpr {
    #[rustfmt::skip]
    const NAMES: [&str; 16] = [
        "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
        "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
    ];

    /// The C stack pointer, rsp.
    pub const C_STACK: Self = Self(4);
    /// rbp.
    pub const SP: Self = Self(5);
    /// r12.
    pub const HP: Self = Self(12);
    /// r13.
    pub const BASE_REG: Self = Self(13);
    /// r15.
    pub const SP_LIM: Self = Self(15);

    /// Its name in assembly.
    pub fn name(self) -> &'static str {
        Self::NAMES[self.index()]
    }

    const fn named(name: &str) -> Self {
        let mut number = 0;
        while !is_same(Self::NAMES[number].as_bytes(), name.as_bytes()) {
            number += 1;
        }
        Self(number as u8)
    }

    /// Its place in an array of all sixteen.
    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0 & 15)
    }
}

/// `==`, which constants cannot use on slices.
const fn is_same(one: &[u8], other: &[u8]) -> bool {
    match (one, other) {
        ([first, rest @ ..], [other_first, others @ ..]) => {
            *first == *other_first && is_same(rest, others)
        }
        _ => one.len() == other.len(),
    }
}

/// A word of memory that STG or C code relies on, apart from the STG stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    /// In the register table.
    HpLim,
    /// In the register table: the current cost centre stack.
    Cccs,
    /// In the register table.
    CurrentTso,
    /// In the register table.
    CurrentNursery,
    /// In the thread: GHC 10's `ctoi_tuple_spill_words`.
    TupleSpillWords,
    /// The first word of the C stack above the spill area, where `StgRun` has saved a register.
    AboveSpillArea,
}

impl Cell {
    /// Every cell. The first four are adjacent in the register table.
    pub const ALL: [Self; 6] = [
        Self::HpLim,
        Self::Cccs,
        Self::CurrentTso,
        Self::CurrentNursery,
        Self::TupleSpillWords,
        Self::AboveSpillArea,
    ];
    /// The offset of `HpLim` from BaseReg. Below it the table has only argument registers and
    /// copies of machine registers, which a frame may use as scratch.
    pub const HP_LIM_OFFSET: u64 = 0x358;
    /// `RESERVED_C_STACK_BYTES`: this much from rsp upwards is STG code's own.
    pub const SPILL_AREA_BYTES: u64 = 16384;
    /// The bytes below rsp that a signal leaves alone.
    pub const RED_ZONE_BYTES: u64 = 128;

    /// GHC's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::HpLim => "HpLim",
            Self::Cccs => "CCCS",
            Self::CurrentTso => "CurrentTSO",
            Self::CurrentNursery => "CurrentNursery",
            Self::TupleSpillWords => "ctoi_tuple_spill_words",
            Self::AboveSpillArea => "[rsp+16384]",
        }
    }
}

/// Anything that the oracle looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// A general register.
    Gpr(Gpr),
    /// The low half of an xmm register.
    Xmm(u8),
    /// A word of the STG stack, by index.
    Stack(usize),
    /// Another word of memory.
    Cell(Cell),
    /// The instruction pointer.
    Control,
    /// RFLAGS.
    Flags,
    /// MXCSR.
    Mxcsr,
    /// The x87 control word.
    X87Control,
    /// Zero if the x87 stack is empty.
    X87Stack,
}

/// The homes of R1 onwards. Dn is simply xmm*n*.
pub(super) const R1_TO_R6: [Gpr; FIRST_FLOAT_BIT] = {
    let (mut all, mut number) = ([Gpr(0); FIRST_FLOAT_BIT], 0);
    while number < all.len() {
        all[number] = Gpr::named(Target::HOST.homes(Bank::R)[number]);
        number += 1;
    }
    all
};

/// The machine register behind each bit of `call_info`.
pub const ARGUMENT_REGISTERS: [Place; REGISTERS] = {
    let (mut all, mut number) = ([Place::Control; REGISTERS], 0);
    while number < R1_TO_R6.len() {
        all[number] = Place::Gpr(R1_TO_R6[number]);
        all[FIRST_FLOAT_BIT + number] = Place::Xmm(1 + number as u8);
        number += 1;
    }
    all
};

/// Where things are in one executor, and what kind of runtime the subject is.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The version of the convention that the subject follows.
    pub version: Version,
    /// Whether it keeps cost centre stacks.
    pub profiling: bool,
    /// The address of word 0 of the STG stack, which has [`STACK_WORDS`](Self::STACK_WORDS).
    pub stack: u64,
    /// The C stack pointer.
    pub rsp: u64,
    /// The register table.
    pub base_reg: u64,
    /// The heap pointer. The heap is full, so a frame cannot allocate.
    pub hp: u64,
    /// The running thread.
    pub tso: u64,
    /// The address of each [`Exit`](super::Exit).
    pub exits: [u64; 3],
    /// The info pointer of each [`Routine`].
    pub info: [u64; Routine::COUNT],
}

impl Setup {
    /// Room for the longest sequence under the largest spill.
    pub const STACK_WORDS: usize = 3 << 16;

    /// The address of a stack word.
    #[inline]
    pub fn address_of(&self, index: usize) -> u64 {
        self.stack + u64::from(Target::HOST.word_bytes) * index as u64
    }
}

/// The machine at one moment.
#[derive(Clone, Copy)]
pub struct State<'a> {
    /// The instruction pointer.
    pub control: u64,
    /// The general registers.
    pub gprs: &'a [u64; 16],
    /// The xmm registers, low half first.
    pub xmms: &'a [[u64; 2]; 16],
    /// The STG stack.
    pub stack: &'a [u64],
    /// Each [`Cell`].
    pub cells: [u64; Cell::ALL.len()],
    /// RFLAGS.
    pub flags: u64,
    /// MXCSR.
    pub mxcsr: u32,
    /// The x87 control word.
    pub x87_control: u32,
    /// Whether anything is on the x87 stack.
    pub x87_in_use: bool,
}

impl State<'_> {
    /// What is at `place`.
    #[inline(always)]
    pub fn at(&self, place: Place) -> u64 {
        match place {
            Place::Gpr(gpr) => self.gprs[gpr.index()],
            Place::Xmm(number) => self.xmms[usize::from(number & 15)][0],
            Place::Stack(index) => self.stack[index],
            Place::Cell(cell) => self.cells[cell as usize],
            Place::Control => self.control,
            Place::Flags => self.flags,
            Place::Mxcsr => self.mxcsr.into(),
            Place::X87Control => self.x87_control.into(),
            Place::X87Stack => self.x87_in_use.into(),
        }
    }
}
