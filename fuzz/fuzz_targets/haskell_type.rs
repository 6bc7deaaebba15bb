//! Any text is refused, or is a type that can be drawn and that reads back as it prints.
#![no_main]

use callcheck::internals::{ExplainOptions, explain};
use callcheck_model::ghci::{Target, Transfer, Type, Version};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(parsed) = text.parse::<Type>() {
        assert_eq!(parsed.to_string().parse(), Ok(parsed));
    }
    let target = &Target::ALL[text.len() % Target::ALL.len()];
    let options = ExplainOptions { target, version: Version::Ghc10, transfer: Transfer::Return };
    let shown = explain(text, options).map_or_else(|why| why.to_string(), |it| it.to_string());
    assert!(!shown.is_empty());
});
