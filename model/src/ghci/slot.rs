//! The places in which native code holds the values that a frame moves.

use std::fmt;
use std::str::FromStr;

use super::target::{Bank, StgRegister, Target};

/// How many registers `call_info` can name on the host.
pub const REGISTERS: usize = FIRST_FLOAT_BIT + Target::HOST.homes(Bank::D).len();
/// The bit of D1.
pub(super) const FIRST_FLOAT_BIT: usize = Target::HOST.homes(Bank::R).len();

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
            Self::Register(bit) => Target::HOST.cover().nth(bit).ok_or(fmt::Error)?.0.fmt(f),
            Self::Spill(offset) => write!(f, "spill{offset}"),
        }
    }
}

impl FromStr for Slot {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_ascii_lowercase();
        let (kind, number) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
        let register = |bank| {
            let number = number.parse().ok()?;
            Target::HOST.bit(StgRegister { bank, number }).map(Self::Register)
        };
        let slot = match kind {
            "r" => register(Bank::R),
            "f" => register(Bank::F),
            "d" => register(Bank::D),
            "spill" => number.parse().ok().map(Self::Spill),
            _ => None,
        };
        slot.ok_or_else(|| {
            let [r, d] = [Bank::R, Bank::D].map(|bank| Target::HOST.registers_in(bank));
            format!("unknown place `{text}`; there are R1 to R{r}, D1 to D{d}, and spill0 onwards")
        })
    }
}

crate::text::serde_as_text!(Slot);
