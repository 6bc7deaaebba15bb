//! The `call_info` word: which registers are active, and how many words were spilled.
//!
//! | Bits | Meaning |
//! |---|---|
//! | 0 to 23 | Bit *i* is set if the *i*-th register of `allArgRegsCover` is active |
//! | 24 to 31 | The spill: the words between Sp and the continuation, once registers are popped |
//! | 32 to 63 | Zero before GHC 10; more of the spill from then on |

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::target::Target;
use crate::word::{Word, WordError};

const BITMAP_BITS: u32 = 24;

/// The two versions of the convention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Version {
    /// GHC 9.2 to 9.14: a one-byte spill field, and a receiving frame for each spill up to 62.
    #[default]
    Ghc9,
    /// GHC 10: the field fills the word, and one generic frame receives every spill above 8.
    Ghc10,
}

impl Version {
    /// The largest spill that the field can hold.
    pub fn largest_field(self, target: &Target) -> u64 {
        match self {
            Self::Ghc9 => 255,
            Self::Ghc10 => (1 << (8 * u32::from(target.word_bytes) - BITMAP_BITS)) - 1,
        }
    }

    /// The largest N for which there is a frame `stg_ctoi_tN`.
    pub fn last_numbered_frame(self) -> u64 {
        match self {
            Self::Ghc9 => 62,
            Self::Ghc10 => 8,
        }
    }

    /// The largest spill that bytecode can receive.
    pub fn largest_received(self, target: &Target) -> u64 {
        match self {
            Self::Ghc9 => self.last_numbered_frame(),
            Self::Ghc10 => self.largest_field(target),
        }
    }
}

/// A `call_info` word, legal or not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CallInfo(pub u64);

/// Why a word is not a `call_info`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum Illegal {
    #[error("bit {bit} names no register: allArgRegsCover has {registers} on {target}")]
    NoSuchRegister { bit: u32, registers: usize, target: &'static str },
    #[error("a spill of {spill} words does not fit the field, which holds at most {largest}")]
    SpillPastField { spill: u64, largest: u64 },
    #[error("no frame receives a spill of {spill} words: the last is stg_ctoi_t{largest}")]
    NoReceivingFrame { spill: u64, largest: u64 },
}

impl CallInfo {
    /// Encodes a register bitmap and a spill.
    pub fn new(bitmap: u32, spill: u64) -> Self {
        Self(u64::from(bitmap) | spill << BITMAP_BITS)
    }

    /// The bitmap of active registers.
    pub fn bitmap(self) -> u32 {
        self.0 as u32 & ((1 << BITMAP_BITS) - 1)
    }

    /// The spill field, in words.
    pub fn spill(self) -> u64 {
        self.0 >> BITMAP_BITS
    }

    /// The set bits from low to high, which is the order of their words from Sp upwards.
    #[inline]
    pub fn active_bits(self) -> impl Iterator<Item = usize> {
        let mut rest = self.bitmap();
        std::iter::from_fn(move || {
            let lowest = (rest != 0).then(|| rest.trailing_zeros() as usize);
            rest &= rest.wrapping_sub(1);
            lowest
        })
    }

    /// Checks that `stg_ret_t` and `stg_primcall` can take this word.
    pub fn check(self, target: &Target, version: Version) -> Result<(), Illegal> {
        let registers = target.cover().count();
        if let Some(bit) = self.active_bits().find(|&bit| bit >= registers) {
            return Err(Illegal::NoSuchRegister {
                bit: bit as u32,
                registers,
                target: target.name,
            });
        }
        let (spill, largest) = (self.spill(), version.largest_field(target));
        if spill > largest { Err(Illegal::SpillPastField { spill, largest }) } else { Ok(()) }
    }

    /// Checks that there is also a frame to receive it.
    pub fn check_received(self, target: &Target, version: Version) -> Result<(), Illegal> {
        self.check(target, version)?;
        let (spill, largest) = (self.spill(), version.largest_received(target));
        if spill > largest { Err(Illegal::NoReceivingFrame { spill, largest }) } else { Ok(()) }
    }
}

impl fmt::Display for CallInfo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:#010x}", self.0)
    }
}

impl FromStr for CallInfo {
    type Err = WordError;

    fn from_str(text: &str) -> Result<Self, WordError> {
        text.parse().map(|Word(bits)| Self(bits))
    }
}

crate::text::serde_as_text!(CallInfo);
