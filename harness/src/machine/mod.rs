//! Subjects whose machine code runs on this CPU.
//!
//! A convention implements `Machine`, which runs a case in the calling process. Fuzz targets
//! use that directly; every other driver goes through `Isolated`, which moves it into a worker.

pub(crate) mod cmucl;
pub(crate) mod code;
pub mod fuzz;
pub(crate) mod ghci;
pub(crate) mod isolated;
pub(crate) mod mutate;

pub(crate) use code::{BareVerdict, Death, Machine};
pub(crate) use isolated::Isolated;
