//! The numbers in which the variants of the convention differ.

use super::registers::{Register, Registers};

/// Slots 0 and 1 link a frame to its caller: one holds OCFP, and the other the return address.
pub(super) const LINK_SLOTS: u8 = 2;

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

/// The rules of one variant on one architecture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Convention {
    /// The size of a word.
    pub word: WordSize,
    /// The role of each register.
    pub registers: Registers,
    /// The word for the integer 1.
    pub fixnum_one: u64,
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
    /// The rules of `protocol`, with the notes' registers.
    pub fn new(protocol: Protocol, word: WordSize, nil: u64) -> Self {
        let notes = Self {
            word,
            registers: Registers::default(),
            // CMUCL's on i386, and SBCL's on x86_64.
            fixnum_one: if word == WordSize::Four { 4 } else { 2 },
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

    /// How many arguments or values travel in registers.
    #[inline]
    pub fn in_registers(&self) -> u8 {
        self.registers.args.len() as u8
    }

    /// The name of `register`, with its role if it has one: `EDX (ARG0)`.
    pub fn name(&self, register: Register) -> String {
        const LEGACY: [&str; 8] = ["AX", "CX", "DX", "BX", "SP", "BP", "SI", "DI"];
        let name = match (LEGACY.get(usize::from(register.0)), self.word) {
            (Some(name), WordSize::Four) => format!("E{name}"),
            (Some(name), WordSize::Eight) => format!("R{name}"),
            (None, _) => format!("R{}", register.0),
        };
        self.registers.role(register).map_or(name.clone(), |role| format!("{name} ({role})"))
    }

    /// What a reserved register holds: NIL, or a word that stands for the runtime's own pointer.
    #[inline]
    pub(super) fn reserved_word(&self, register: Register) -> u64 {
        if self.registers.nil == Some(register) {
            self.nil
        } else {
            0x7423_ad00 + 16 * u64::from(register.0)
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
        if arguments > self.in_registers() { arguments } else { self.smallest_frame }
    }

    /// How far past the return address a single value is returned.
    pub(super) fn single_value_skip(&self) -> u64 {
        if self.signals_with_carry { 0 } else { 2 }
    }

    /// The word for a count.
    #[inline]
    pub(super) fn fixnum(&self, count: u8) -> u64 {
        u64::from(count) * self.fixnum_one
    }
}
