//! The one road that every case takes, whatever its convention.
//!
//! A *driver* makes cases and has the subject run them. Each failing case then goes to the *triage*,
//! which either explains it by a bug that is already known, or minimises it, finds its cures, and
//! archives it as a *finding*. A bug is known if this run has found it, or if the user has *marked*
//! its case file as an expected failure.
//!
//! | File | Job |
//! |---|---|
//! | `campaign` | one run: its jobs, corpus and report |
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
