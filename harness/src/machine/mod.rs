//! Subjects whose machine code runs on this CPU.
//!
//! A convention implements [`Machine`], which runs a case in the calling process. Fuzz targets
//! use that directly; every other driver goes through [`Isolated`], which moves it into a worker.

pub mod cmucl;
mod code;
pub mod fuzz;
pub mod ghci;
mod isolated;
pub mod mutate;

pub use code::{Death, Machine, Outcome};
pub use isolated::Isolated;
