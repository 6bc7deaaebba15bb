//! The symbols of the subset.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::builtin::BUILTINS;
use super::policy::QUALITIES;
use super::types::TYPE_NAMES;

/// The variables that are proclaimed special. Each starts as `nil`.
pub const SPECIALS: [&str; 2] = ["*a*", "*b*"];

/// The special operators and macros.
#[rustfmt::skip]
pub(super) const OPERATORS: [&str; 32] = [
    "quote", "function", "lambda", "the", "declare", "progn", "prog1", "prog2", "setq",
    "if", "when", "unless", "cond", "and", "or",
    "let", "let*", "locally", "flet", "labels",
    "multiple-value-bind", "multiple-value-call", "multiple-value-list", "multiple-value-prog1",
    "multiple-value-setq", "nth-value",
    "block", "return-from", "return", "catch", "throw", "unwind-protect",
];

/// In the order in which a lambda list must have them.
pub(super) const LAMBDA_LIST_KEYWORDS: [&str; 5] =
    ["&optional", "&rest", "&key", "&allow-other-keys", "&aux"];

const DECLARATION_NAMES: [&str; 7] =
    ["ignore", "ignorable", "special", "type", "inline", "notinline", "optimize"];

/// Every symbol to which the subset gives a meaning. All other names belong to the form.
pub fn vocabulary() -> impl Iterator<Item = &'static str> {
    let lists: [&[&str]; 7] = [
        &["nil", "t"],
        &SPECIALS,
        &OPERATORS,
        &LAMBDA_LIST_KEYWORDS,
        &DECLARATION_NAMES,
        &QUALITIES,
        &TYPE_NAMES,
    ];
    lists.into_iter().flatten().copied().chain(BUILTINS.iter().map(|builtin| builtin.name))
}

/// Whether `name` is in the [`vocabulary`].
pub(super) fn is_predefined(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| vocabulary().collect());
    NAMES.contains(name)
}
