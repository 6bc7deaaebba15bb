//! callcheck runs a model and a subject on the same case, and turns each disagreement into the
//! smallest case that still shows it.
//!
//! On any host but x86_64 Linux this library is empty.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]
#![forbid(unsafe_code)]

mod archive;
mod cli;
mod conventions;
mod engine;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
pub mod machine;
mod program;
pub mod report;
mod stop;
mod subject;
mod verdict;

/// GHCi's frames, at machine level.
pub mod ghci {
    pub use crate::machine::ghci::Frames;
}

// The `callcheck` executable is only a call to this.
#[doc(hidden)]
pub use cli::main;
pub use engine::{Options, Shard};
pub use report::Report;
