//! Any bytes are one case of one convention, or one error.
#![no_main]

use callcheck::archive::Shelf;
use callcheck::machine::{cmucl, ghci};
use callcheck::program::lisp;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut shelf = Shelf::default();
    shelf.add("case.toml".into(), bytes);
    fn count<T>((cases, errors): (Vec<T>, Vec<String>)) -> usize {
        cases.len() + errors.len()
    }
    let machine = count(shelf.cases::<ghci::FrameCase>()) + count(shelf.cases::<cmucl::Case>());
    let programs = count(shelf.cases::<callcheck_model::haskell::Program>());
    let forms = count(shelf.cases::<lisp::FormCase>());
    assert_eq!(shelf.errors.len() + machine + programs + forms, 1);
});
