//! Register roles and frame layout, for each variant of the convention.

use std::fmt;

/// A general register, by its number in the instruction encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub u8);

impl Register {
    /// EAX: the function being called, or its fdefn.
    pub const LEXENV: Self = Self(0);
    /// ECX: the number of arguments or values.
    pub const NARGS: Self = Self(1);
    /// EBX: the base of the frame that holds returned values.
    pub const VALS: Self = Self(3);
    /// ESP.
    pub const CSP: Self = Self(4);
    /// EBP.
    pub const CFP: Self = Self(5);
    /// EDX, EDI and ESI: the first arguments or values.
    pub const ARGS: [Self; 3] = [Self(2), Self(7), Self(6)];
    /// R12, which SBCL reserves. Recent releases keep NIL in it.
    pub const NIL: Self = Self(12);
    /// R13, which SBCL reserves for the running thread.
    pub const THREAD: Self = Self(13);

    /// Its bit in a set of registers.
    pub const fn bit(self) -> u16 {
        1 << self.0
    }

    /// Its name in code of this word size, with the role that the notes give it.
    pub fn name(self, size: WordSize) -> impl fmt::Display {
        const LEGACY: [(&str, &str); 8] = [
            ("AX", "LEXENV"),
            ("CX", "NARGS"),
            ("DX", "ARG0"),
            ("BX", "VALS"),
            ("SP", "CSP"),
            ("BP", "CFP"),
            ("SI", "ARG2"),
            ("DI", "ARG1"),
        ];
        match (LEGACY.get(usize::from(self.0)), size) {
            (Some((name, role)), WordSize::Four) => format!("E{name} ({role})"),
            (Some((name, role)), WordSize::Eight) => format!("R{name} ({role})"),
            (None, _) => format!("R{}", self.0),
        }
    }
}

/// How many arguments or values travel in registers.
pub(super) const IN_REGISTERS: u8 = Register::ARGS.len() as u8;

/// The bytes in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WordSize {
    /// i386.
    Four = 4,
    /// x86_64.
    Eight = 8,
}

impl WordSize {
    /// The size of `words` in bytes.
    #[inline]
    pub fn bytes(self, words: impl Into<u64>) -> u64 {
        words.into() * self as u64
    }

    /// The bits of `word` that exist.
    #[inline]
    pub fn truncate(self, word: u64) -> u64 {
        word & u64::MAX >> (64 - 8 * self as u32)
    }

    /// The word for the integer 1.
    #[inline]
    pub fn fixnum_one(self) -> u64 {
        match self {
            Self::Four => 4,
            Self::Eight => 2,
        }
    }
}

/// The three variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// The notes, with their errata corrected.
    Notes,
    /// What CMUCL shipped.
    Shipped,
    /// SBCL's, in which the carry flag says that there is not exactly one value.
    Carry,
}

/// Where a return of other than one value leaves CSP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trim {
    /// Anywhere that covers the stack values.
    Untrimmed,
    /// One word below the base for each value.
    ToValues,
    /// As `ToValues`, but at the base if all the values are in registers.
    ToStackValues,
}

/// One variant on one machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Convention {
    /// The machine's word.
    pub word: WordSize,
    /// NIL, which is an immediate that depends on the build.
    pub nil: u64,
    /// How many words CFP is below the frame's base.
    pub cfp_depth: u8,
    /// The slot of the caller's CFP.
    pub ocfp_slot: u8,
    /// The slot to which the prologue moves the return address.
    pub return_slot: u8,
    /// How many words a caller reserves when every argument is in a register.
    pub smallest_frame: u8,
    /// Whether one value is told from several by the carry flag, and not by the return address.
    pub signals_with_carry: bool,
    /// Whether a callee puts NIL in each value register that it does not need.
    pub pads_with_nil: bool,
    /// Whether an interrupt is requested with a limit of zero, and not with the upper bound.
    pub forces_polls_with_zero: bool,
    /// Whether a `multiple-value-call` reserves as many words as any other call, and no more.
    pub spreads_exactly: bool,
    /// Where a callee leaves CSP.
    pub trim: Trim,
}

impl Convention {
    /// The rules of `protocol`.
    pub fn new(protocol: Protocol, word: WordSize, nil: u64) -> Self {
        let notes = Self {
            word,
            nil,
            cfp_depth: 0,
            ocfp_slot: 0,
            return_slot: 1,
            smallest_frame: 3,
            signals_with_carry: false,
            pads_with_nil: true,
            spreads_exactly: true,
            forces_polls_with_zero: false,
            trim: Trim::Untrimmed,
        };
        match protocol {
            Protocol::Notes => notes,
            Protocol::Shipped => Self { trim: Trim::ToValues, ..notes },
            Protocol::Carry => Self {
                cfp_depth: 2,
                ocfp_slot: 1,
                return_slot: 0,
                smallest_frame: 2,
                signals_with_carry: true,
                trim: Trim::ToStackValues,
                ..notes
            },
        }
    }

    /// The address `words` further down the stack than `address`.
    #[inline]
    pub(super) fn below(&self, address: u64, words: impl Into<u64>) -> u64 {
        address.wrapping_sub(self.word.bytes(words))
    }

    /// The address of slot `index` in the frame at `base`.
    #[inline]
    pub(super) fn slot(&self, base: u64, index: impl Into<u64>) -> u64 {
        self.below(base, index.into() + 1)
    }

    /// CFP for the frame at `base`.
    #[inline]
    pub(super) fn cfp(&self, base: u64) -> u64 {
        self.below(base, self.cfp_depth)
    }

    /// The base of the frame that `cfp` marks.
    pub(super) fn base(&self, cfp: u64) -> u64 {
        cfp.wrapping_add(self.word.bytes(self.cfp_depth))
    }

    /// How many words a caller reserves for `arguments`.
    #[inline]
    pub(super) fn reserved(&self, arguments: u8) -> u8 {
        if arguments > IN_REGISTERS { arguments } else { self.smallest_frame }
    }

    /// How far past the return address a single value is returned.
    pub(super) fn single_value_skip(&self) -> u64 {
        if self.signals_with_carry { 0 } else { 2 }
    }

    /// The word for a count.
    #[inline]
    pub(super) fn fixnum(&self, count: u8) -> u64 {
        u64::from(count) * self.word.fixnum_one()
    }
}
