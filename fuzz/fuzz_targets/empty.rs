//! libFuzzer alone: the baseline of `cargo bench -- fuzz`.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    std::hint::black_box(input);
});
