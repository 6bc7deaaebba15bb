//! GHCi's frames, at machine level.

pub mod compiler;
