//! Enters a subject's machine code with chosen registers, and comes back whatever it does.
//!
//! A run ends when the subject jumps to one of the numbered exits, faults, or uses up its time.
//! In each case the registers are captured as the subject left them, and the host's are restored.
//! Nothing trusts the subject's stack pointer.
//!
//! # Soundness
//!
//! A subject can write anywhere in the process that runs it. [`Cpu`] therefore runs code only in a
//! [`worker`](crate::host::worker), whose owner sees nothing of it but bytes from a pipe, and panics
//! anywhere else. Two kinds of build give up that protection: one by cargo-fuzz, since libFuzzer
//! needs the subject in its own process, and one with the feature `unsound-in-process`.

mod context;
mod copies;
mod displace;
mod glue;
pub mod interrupt;
mod probe;
mod run;
mod signals;
mod state;
mod stepper;

pub use run::Cpu;
pub(crate) use signals::prepare_worker;
pub use state::{EXITS, Ending, Entry, FloatControl, Gprs, Mode, Registers, Xmms};
