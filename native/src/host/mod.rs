//! Runs foreign code on this computer: the memory it lives in, the jump into it and back, and the
//! sandboxed process that contains its mistakes.

pub mod coverage;
pub mod cpu;
pub mod memory;
pub mod process;
pub mod program;
pub mod sandbox;
pub mod worker;
