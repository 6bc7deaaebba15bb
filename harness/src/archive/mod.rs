//! The corpus: one text file for each finding, named by its content.

mod format;
mod read;
mod write;

use std::path::{Path, PathBuf};

pub use format::{CaseFile, FORMAT, Recorded, case_text};
pub use read::{Shelf, Stored};
pub use write::{Provisional, store};

/// The folder, beside a case file, that holds its stand-alone reproducer.
pub fn reproducer_of(case_file: &Path) -> PathBuf {
    case_file.with_extension("repro")
}
