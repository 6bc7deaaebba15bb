//! Checks forms of the call-and-values subset of Common Lisp on a real CMUCL or SBCL.

mod case;
pub mod compiler;
mod diagnosis;
mod reproducer;
mod runner;
mod server;
mod subject;
mod switches;

pub use case::{FormCase, cases_for_form};
pub use subject::LispSubject;
