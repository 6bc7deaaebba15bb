//! A small Lisp runtime and compiler back end that follow CMUCL's x86 convention, on i386 and
//! x86_64, correctly or with one named [`Fault`].
//!
//! An [`Image`] compiles each [`Definition`] once, on its own, into code that never moves. The
//! functions of a case meet only through fdefns and function objects, as those of a real Lisp do.
//! Every path into a function, and every return, leads through a [`Halt`], at which the host can
//! look at the registers and stack and change them. Each instruction belongs to a named [`Sequence`].

mod assembler;
mod backend;
mod definition;
mod halt;
mod image;
mod layout;
mod lifted;
mod listing;
mod paths;
mod registers;
mod runtime;
mod variant;

pub use definition::{Arguments, Call, Constants, Continuation, Definition, Op, Placement, Via};
pub use halt::{Halt, SavedTask, Signals, View};
pub use image::Image;
pub use layout::{Layout, Objects, Tagging};
pub use lifted::{Excerpt, Lifted};
pub use listing::{Listing, Note, Sequence};
pub use paths::Paths;
pub use registers::{Reg, Roles};
pub use runtime::Routine;
pub use variant::{Fault, Protocol, Variant};
