//! The parts of the language that a form uses.
//!
//! Each use of a feature has a *cost*. Shrinking lowers a form's cost before its length, and rewrites
//! a costly feature in terms of cheaper ones. So what is left of a failing form is what its bug
//! needs, in much the same words however the form began. Conditionals, plain calls and plain
//! bindings are not features: they only steer values, and one serves a bug as well as another.

use std::collections::BTreeSet;

use super::builtin::BUILTINS;
use super::datum::Datum;
use super::form::Form;

/// A symbol, the feature that it shows, and what each use costs.
const FEATURES: [(&str, &str, usize); 27] = [
    ("multiple-value-bind", "multiple-value-bind", 1),
    ("multiple-value-call", "multiple-value-call", 2),
    ("multiple-value-list", "multiple-value-list", 3),
    ("multiple-value-prog1", "multiple-value-prog1", 3),
    ("multiple-value-setq", "multiple-value-setq", 3),
    ("nth-value", "nth-value", 4),
    ("values-list", "values-list", 2),
    ("apply", "apply", 5),
    ("&optional", "&optional", 1),
    ("&rest", "&rest", 2),
    ("&key", "&key", 3),
    ("&aux", "&aux", 1),
    ("labels", "labels", 1),
    ("setq", "setq", 1),
    ("catch", "catch", 1),
    ("throw", "throw", 1),
    ("return-from", "return-from", 3),
    ("return", "return-from", 3),
    ("unwind-protect", "unwind-protect", 3),
    ("*a*", SPECIAL, 1),
    ("*b*", SPECIAL, 1),
    ("special", SPECIAL, 1),
    ("the", "the", 1),
    ("type", "a type declaration", 2),
    ("inline", "inline", 1),
    ("notinline", "notinline", 1),
    ("optimize", "an optimize declaration", 1),
];
/// Functions that are not features, since nearly every minimal form calls them, to make values or to
/// hide them from the compiler.
const SCAFFOLDING: [&str; 6] = ["funcall", "id", "spread", "note", "values", "list"];
const SPECIAL: &str = "a special variable";
/// Past this many values, both compilers leave their straight-line code for loops.
const MOST_NARROW_OPERANDS: usize = 7;

impl Form {
    /// The features in its text, the functions that it names, and how its calls match arguments.
    pub fn features(&self) -> BTreeSet<&'static str> {
        let name = |symbol: &str| match feature(symbol) {
            Some(&(_, name, _)) => Some(name),
            None if SCAFFOLDING.contains(&symbol) => None,
            None => BUILTINS.iter().map(|builtin| builtin.name).find(|name| *name == symbol),
        };
        let is_wide =
            |part: &Datum| part.operation().is_some_and(|it| it.1.len() > MOST_NARROW_OPERANDS);
        let named = code(self.datum()).filter_map(Datum::symbol).filter_map(name);
        named
            .chain(self.matchings.iter().copied())
            .chain(code(self.datum()).any(is_wide).then_some("many values"))
            .collect()
    }
}

/// What all the uses of features in `datum` cost.
pub(super) fn cost(datum: &Datum) -> usize {
    code(datum).filter_map(Datum::symbol).filter_map(feature).map(|it| it.2).sum()
}

fn feature(symbol: &str) -> Option<&'static (&'static str, &'static str, usize)> {
    FEATURES.iter().find(|(name, ..)| *name == symbol)
}

/// The parts of `datum`, less the types in `the`, where `&optional` and `&rest` are no parameters.
fn code(datum: &Datum) -> impl Iterator<Item = &Datum> {
    let mut pending = vec![datum];
    std::iter::from_fn(move || {
        let next = pending.pop()?;
        match next.list().unwrap_or_default() {
            [operator, _, form] if operator.symbol() == Some("the") => {
                pending.extend([operator, form]);
            }
            items => pending.extend(items),
        }
        Some(next)
    })
}
