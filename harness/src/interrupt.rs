//! Ctrl-C ends a run in order: children are killed, folders removed and findings reported.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

static REQUESTED: AtomicBool = AtomicBool::new(false);

/// Catches Ctrl-C and termination. A second request ends the process at once.
pub fn catch() -> Result<()> {
    Ok(ctrlc::set_handler(|| {
        if REQUESTED.swap(true, Ordering::Relaxed) {
            std::process::exit(2);
        }
    })?)
}

/// Whether the user has asked the run to end.
pub fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}
