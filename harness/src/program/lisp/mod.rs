//! Checks forms of the call-and-values subset of Common Lisp on a real CMUCL or SBCL.

mod bench;
mod case;
pub mod compiler;
mod diagnosis;
mod hunt;
mod known;
mod reproducer;
mod session;
mod subject;

pub use case::{FormCase, cases_for_form};
