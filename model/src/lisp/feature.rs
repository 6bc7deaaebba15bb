//! The parts of the language that a form uses, which tell one miscompilation from another.
//!
//! Shrinking spends a form's features before its length, and rewrites a costly feature in terms of
//! cheaper ones. So what is left of a failing form is what its bug needs, in the same words however
//! the form began. Conditionals, plain calls and plain bindings are no features: they only steer
//! values, and one of them serves a bug as well as another.

use std::collections::BTreeSet;

use super::datum::Datum;
use super::form::Form;
use super::parse::vocabulary;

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
    ("optimize", Features::POLICY, 1),
];
/// Features that can pass values on without being at fault.
const CARRIERS: [&str; 7] = [
    "&optional",
    "&rest",
    "&key",
    "&aux",
    "multiple-value-bind",
    "multiple-value-call",
    Features::WIDTH,
];
/// What nearly every minimal form has, to make values or to hide them from the compiler.
const SCAFFOLDING: [&str; 9] =
    ["lambda", "function", "funcall", "id", "spread", "note", "values", "list", "nil"];
const SPECIAL: &str = "a special variable";
/// Past this many values, both compilers leave their straight-line code for loops.
const MOST_NARROW_OPERANDS: usize = 7;

/// A set of features, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Features(pub BTreeSet<&'static str>);

impl Features {
    /// The feature of a policy that is not neutral.
    pub const POLICY: &str = "a policy";
    /// The feature of a call that is interrupted.
    pub const SIGNALS: &str = "signals";
    const WIDTH: &str = "many values";

    /// Whether this has all of `other`.
    pub fn includes(&self, other: &Self) -> bool {
        self.0.is_superset(&other.0)
    }

    /// Whether a minimal form with these features is likely to reach the bug of one with `core`, by
    /// a longer way. Few features say too little of a bug to tell.
    pub fn is_detour_to(&self, core: &Self) -> bool {
        const TELLING: usize = 3;
        let is_carrier = |name: &&str| CARRIERS.contains(name) || *name == "labels";
        core.0.len() >= TELLING && self.includes(core) && self.0.difference(&core.0).all(is_carrier)
    }

    /// The features that are no carriers, if there are enough to mark out a corner of the language.
    pub fn corner(&self) -> Option<Self> {
        let is_distinctive = |name: &&str| !CARRIERS.contains(name) && *name != Self::POLICY;
        let corner: BTreeSet<_> = self.0.iter().copied().filter(is_distinctive).collect();
        (corner.len() >= 2 || corner.contains(Self::SIGNALS)).then_some(Self(corner))
    }
}

impl Form {
    /// The features that it uses or, if there are none, the operators.
    pub fn features(&self) -> Features {
        let symbols = || code(self.datum()).filter_map(Datum::symbol);
        let mut names: BTreeSet<_> = symbols().filter_map(feature).map(|it| it.1).collect();
        let lengths = code(self.datum()).filter_map(|part| Some(part.operation()?.1.len()));
        if lengths.max() > Some(MOST_NARROW_OPERANDS) {
            names.insert(Features::WIDTH);
        }
        let operators = || symbols().filter_map(|name| vocabulary().find(|word| *word == name));
        if names.is_empty() {
            names.extend(operators().filter(|name| !SCAFFOLDING.contains(name)));
        }
        if names.is_empty() {
            names.extend(operators());
        }
        Features(names)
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
