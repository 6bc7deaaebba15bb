//! Haskell programs that pass one value between bytecode and native code.
//!
//! A [`Program`] makes a value of an unboxed type, carries it through a list of [`Step`]s and
//! reports the bits that arrive. Every step is the identity function written in a roundabout way:
//! a call into another module, a constructor taken apart again, a thunk that is interrupted and
//! resumed. So there is one rule, and it needs no evaluator:
//!
//! > Whatever the steps, the [`Mode`] and the [`Weather`], the bits that arrive are those of
//! > [`Program::value`].
//!
//! Variables that a step keeps alive across a call must keep their bits too. The one program that
//! reports something else is a [`Source::Probe`], which reads the frame that waits for the value;
//! that frame must hold the `call_info` and GC bitmap of [`Layout`](crate::ghci::Layout).
//!
//! Any list of steps is well typed, so generating and shrinking never have to repair a program.
//!
//! What a pass cannot prove: GHC's optimiser may remove a step before it reaches either back end,
//! and a collection finds a wrong bitmap only if the word in question moves or is followed.

mod feature;
mod generate;
mod merge;
mod program;
mod shrink;
pub mod source;
mod step;
mod survey;
mod value;
mod without;

pub use feature::{Feature, Features};
pub use generate::{Mix, frame_probes, plain_signatures};
pub use program::{Invalid, Loader, Mode, Pointers, Program, Source, Weather};
pub use step::{
    Application, Callee, Declaration, Escape, Fields, Linkage, Shape, Side, Step, Unused,
};
pub use survey::survey;
pub use value::{Leaf, Occupant, Value};
