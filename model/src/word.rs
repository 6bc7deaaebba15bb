//! Machine words as text. TOML's integers are signed, so case files hold words as strings.

use std::fmt;
use std::str::FromStr;

/// 64 bits, written in hexadecimal and also read in decimal or binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Word(pub u64);

/// Text that is not a word.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not a 64-bit word such as 0x0200003f: {problem}")]
pub struct WordError {
    text: String,
    problem: String,
}

impl FromStr for Word {
    type Err = WordError;

    fn from_str(text: &str) -> Result<Self, WordError> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let plain = text.to_ascii_lowercase().replace(['_', ' '], "");
        let error = |problem| WordError { text: text.to_owned(), problem };
        let (digits, radix) = match plain.split_at_checked(2) {
            Some(("0x", digits)) => (digits, 16),
            Some(("0b", digits)) => (digits, 2),
            Some((start, _)) if start.starts_with('0') => {
                return Err(error("a leading zero suggests hexadecimal, which needs 0x".into()));
            }
            _ => (plain.as_str(), 10),
        };
        u64::from_str_radix(digits, radix).map(Self).map_err(|cause| error(cause.to_string()))
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:#018x}", self.0)
    }
}

crate::text::serde_as_text!(Word);
