//! Any bytes are one case of one convention, or one error.
#![no_main]

use callcheck::internals::{CallCase, CaseFiles, FormCase, FrameCase};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut files = CaseFiles::default();
    files.add("case.toml".into(), bytes);
    fn count<T>((cases, errors): (Vec<T>, Vec<String>)) -> usize {
        cases.len() + errors.len()
    }
    let machine = count(files.cases::<FrameCase>()) + count(files.cases::<CallCase>());
    let programs = count(files.cases::<callcheck_model::haskell::Program>());
    let forms = count(files.cases::<FormCase>());
    assert_eq!(files.errors.len() + machine + programs + forms, 1);
});
