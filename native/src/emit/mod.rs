//! Generates machine code that follows each convention, with dynasm.

pub mod cmucl;
pub mod ghci;
