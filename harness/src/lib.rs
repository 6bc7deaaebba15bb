//! callcheck runs a model and a subject on the same case, and turns each disagreement into the
//! smallest case that still shows it.
//!
//! On any host but x86_64 Linux this library is empty.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]
#![forbid(unsafe_code)]

pub mod archive;
pub mod campaign;
pub mod child;
pub mod cli;
pub mod cmucl;
pub mod conventions;
pub mod ghci;
pub mod haskell;
pub mod interrupt;
pub mod lisp;
pub mod machine;
pub mod minimise;
pub mod mutate;
pub mod report;
pub mod subject;
pub mod verdict;

pub use campaign::{Campaign, Options};
pub use report::Report;
