//! Any text is refused, or is a form that reads back as it prints.
#![no_main]

use callcheck_model::lisp::Form;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(form) = text.parse::<Form>() {
        let printed = form.to_string();
        assert_eq!(printed.parse::<Form>().unwrap().to_string(), printed);
    }
});
