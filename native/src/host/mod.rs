//! Runs foreign code on this computer: the memory it lives in, the jump into it and back, and the
//! sandboxed process that contains its mistakes.

pub mod allocator;
pub mod binary;
pub mod coverage;
pub mod cpu;
mod descendants;
pub mod memory;
pub mod process;
pub mod sandbox;
pub mod supervisor;
pub mod worker;
