//! Counters that libFuzzer reads as coverage.

use std::sync::atomic::{AtomicU8, Ordering};

/// How many there are. libFuzzer clears and scans them all for each input.
pub const COUNTERS: usize = 1 << 10;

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

/// What `fuzz/build.rs` puts in the place of libFuzzer's hooks.
// SAFETY: the name is ours alone. Returning at once keeps the ABI of any hook with no result.
#[unsafe(no_mangle)]
#[unsafe(naked)]
extern "C" fn callcheck_ignore_coverage() {
    std::arch::naked_asm!("ret")
}
