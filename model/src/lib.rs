//! Executable models of calling conventions: what must hold, with no I/O and no machine code.
//!
//! | Module | Level | Models |
//! |---|---|---|
//! | [`ghci`] | machine | GHCi's `call_info` frames, and the layout of Haskell types in them |
//! | [`cmucl`] | machine | CMUCL's x86 call and multiple-value protocol |
//! | [`haskell`] | program | Haskell programs that pass values between bytecode and native code |
//! | [`lisp`] | program | The call-and-values subset of Common Lisp |
#![forbid(unsafe_code)]

pub mod choices;
pub mod cmucl;
pub mod ghci;
pub mod haskell;
pub mod lisp;
pub mod shrink;
mod text;
pub mod word;
