//! Plants faults in machine code mechanically, and proves some of them harmless.

mod operators;
pub mod proof;

pub use operators::{Mutant, Operator, mutants};
