//! callcheck runs a model and a subject on the same case, and turns each disagreement into the
//! smallest case that still shows it.
//!
//! On any host but x86_64 Linux this library is empty.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]
#![forbid(unsafe_code)]

pub mod archive;
pub mod cli;
pub mod conventions;
pub mod engine;
pub mod machine;
pub mod program;
pub mod report;
pub mod stop;
pub mod subject;
pub mod verdict;

pub use engine::{Campaign, Options};
pub use machine::ghci;
pub use report::Report;
