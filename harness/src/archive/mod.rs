//! The corpus: one text file for each finding, named by its content.

mod format;
mod read;
mod write;

pub use format::{CaseFile, Evidence, case_text};
pub use read::{CaseFiles, Stored};
pub use write::{Provisional, reproducer_of, rewrite, store};
