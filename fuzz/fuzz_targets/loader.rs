//! Any bytes are refused, or load and can be mapped. Nothing in them is run.
#![no_main]

use callcheck::ghci::Frames;
use callcheck::internals::Machine;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    if let Ok(frames) = Frames::from_elf("fuzzed", file) {
        frames.executor().unwrap();
    }
});
