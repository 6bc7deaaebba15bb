//! Temporary folders for compilers to work in.

use std::path::Path;

use anyhow::{Context, Result};
use tempfile::TempDir;

/// A new folder, which is removed when the result is dropped.
pub(super) fn scratch_folder() -> Result<TempDir> {
    TempDir::with_prefix("callcheck-").context("cannot make a temporary folder")
}

pub(super) fn write_file(folder: &Path, name: &str, text: &str) -> Result<()> {
    std::fs::write(folder.join(name), text).with_context(|| {
        format!("cannot write {name} in the temporary folder {}", folder.display())
    })
}
