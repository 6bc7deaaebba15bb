//! The places in which native code holds the values that a frame moves.

use std::fmt;
use std::str::FromStr;

use super::target::Target;

/// How many registers `call_info` can name on x86_64.
pub const REGISTERS: usize = 12;
/// The bit of D1.
pub(super) const FIRST_FLOAT_BIT: usize = 6;

/// A place for a value, on the native side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    /// The register with this bit.
    Register(usize),
    /// This word of the spill.
    Spill(usize),
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Register(bit) => Target::X86_64.cover().nth(bit).ok_or(fmt::Error)?.0.fmt(f),
            Self::Spill(offset) => write!(f, "spill{offset}"),
        }
    }
}

impl FromStr for Slot {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_ascii_lowercase();
        let (kind, number) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
        match (kind, number.parse::<usize>()) {
            ("r", Ok(number @ 1..=6)) => Ok(Self::Register(number - 1)),
            ("d" | "f", Ok(number @ 1..=6)) => Ok(Self::Register(number + 5)),
            ("spill", Ok(offset)) => Ok(Self::Spill(offset)),
            _ => Err(format!(
                "unknown place `{text}`; there are R1 to R6, D1 to D6, and spill0 onwards"
            )),
        }
    }
}

crate::text::serde_as_text!(Slot);
