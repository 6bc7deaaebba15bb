//! Subjects that are compilers. Each runs as a child process, and is given whole programs.

pub mod child;
pub mod ghc;
pub mod lisp;
mod scratch;
