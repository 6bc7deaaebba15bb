//! Checks forms of the call-and-values subset of Common Lisp on a real CMUCL or SBCL.

pub mod compiler;
