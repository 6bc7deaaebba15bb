//! The one road that every case takes, whatever its convention.
//!
//! A *driver* makes cases and has the subject run them. Each failing case then goes to the *triage*,
//! which either *explains* it, by evidence that it is a bug which is already known, or minimises it
//! and archives it as a *finding*. A bug is known if this run has found it, or if the user has
//! *marked* its case file as an expected failure.
//!
//! Two things are archived with a finding's case. Its *control* is a slightly simpler case that
//! passes, which shows that the subject is not broken altogether. Its *cures* are the compiler's
//! [switches](crate::subject::Runner) under which the case passes.
//!
//! | File | Holds |
//! |---|---|
//! | `campaign`, `options` | one run: its jobs, corpus and report |
//! | `drivers`, `hunt`, `replay` | the ways to make cases |
//! | `triage` | what becomes of each failing case |
//! | `bugs` | the evidence by which a failure is a known bug |
//! | `marks`, `expect` | whether a mark still holds, and bringing marks up to date |
//! | `findings` | archiving, grouping and labelling new bugs |
//! | `inquiry`, `minimise`, `cures` | experiments on one failing case |

mod bugs;
mod campaign;
mod cures;
mod drivers;
mod expect;
mod findings;
mod hunt;
mod inquiry;
mod marks;
mod minimise;
mod options;
mod replay;
#[cfg(test)]
mod tests;
mod triage;

pub use campaign::Campaign;
pub use options::{Options, Shard};
