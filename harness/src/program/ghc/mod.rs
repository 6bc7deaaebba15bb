//! A real GHC as the subject of Haskell programs.
//!
//! Many programs are compiled together and run in forked processes. A failure is confirmed by
//! running its reproducer, so what is archived is exactly what was seen to fail.

mod case;
pub mod compiler;
mod judge;
mod observation;
mod reproducer;
mod runner;
mod subject;
mod switches;
mod toolchain;
mod workspace;

pub use case::cases_for_type;
pub use subject::GhcSubject;
