//! callcheck runs a model and a subject on the same case, and turns each disagreement into the
//! smallest case that still shows it.
#![forbid(unsafe_code)]

pub mod child;
pub mod cmucl;
pub mod ghci;
pub mod haskell;
pub mod interrupt;
pub mod lisp;
pub mod machine;
pub mod subject;
pub mod verdict;
