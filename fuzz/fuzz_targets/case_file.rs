//! Any bytes are one case of one convention, or one error.
#![no_main]

use callcheck::internals::{CallCase, FormCase, FrameCase, Shelf};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut shelf = Shelf::default();
    shelf.add("case.toml".into(), bytes);
    fn count<T>((cases, errors): (Vec<T>, Vec<String>)) -> usize {
        cases.len() + errors.len()
    }
    let machine = count(shelf.cases::<FrameCase>()) + count(shelf.cases::<CallCase>());
    let programs = count(shelf.cases::<callcheck_model::haskell::Program>());
    let forms = count(shelf.cases::<FormCase>());
    assert_eq!(shelf.errors.len() + machine + programs + forms, 1);
});
