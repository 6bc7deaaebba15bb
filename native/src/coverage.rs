//! Counters that libFuzzer reads as coverage, beside those of the instrumented code.

use std::sync::atomic::{AtomicU8, Ordering};

/// How many there are. libFuzzer clears and scans them all for each input.
pub const COUNTERS: usize = 1 << 14;

/// libFuzzer clears and reads the section a machine word at a time.
#[repr(align(64))]
struct Counters([AtomicU8; COUNTERS]);

// SAFETY: only libFuzzer gives this section a meaning, which is an array of byte counters.
#[unsafe(link_section = "__libfuzzer_extra_counters")]
static EXTRA: Counters = Counters([const { AtomicU8::new(0) }; COUNTERS]);

/// Marks `feature` as reached by the current input.
#[inline]
pub fn reach(feature: usize) {
    EXTRA.0[feature % COUNTERS].store(1, Ordering::Relaxed);
}
