//! Makes two simplifications of one program at once.
//!
//! A round of the minimiser finds many that keep a failure. Most are independent, so trying them
//! together saves a run of GHC for each.

use super::program::{Mode, Program};
use super::step::{Callee, Shape, Step, Unused};
use crate::ghci::Type;

/// A three-way merge, in which the first change wins a conflict.
trait Merge: Clone + PartialEq {
    /// Merges two values that both differ from `self`.
    fn reconcile(&self, first: &Self, second: &Self) -> Self;

    fn merge(&self, first: &Self, second: &Self) -> Self {
        if first == self || second == self {
            either(self, first, second)
        } else {
            self.reconcile(first, second)
        }
    }
}

fn either<T: Clone + PartialEq>(base: &T, first: &T, second: &T) -> T {
    if first == base { second.clone() } else { first.clone() }
}

/// Merges a struct field by field. The fields before the semicolon have parts of their own.
macro_rules! merge_fields {
    ($type:ident: $($nested:ident),*; $($flat:ident),*) => {
        impl Merge for $type {
            fn reconcile(&self, first: &Self, second: &Self) -> Self {
                Self {
                    $($nested: self.$nested.merge(&first.$nested, &second.$nested),)*
                    $($flat: either(&self.$flat, &first.$flat, &second.$flat),)*
                }
            }
        }
    };
}

merge_fields!(Program: result, mode, steps;
    variant, rotation, extremes, pointers, source, consumer, weather);
merge_fields!(Mode: ; loader, optimised, native_optimised, option);
merge_fields!(Callee: ; side, linkage);
merge_fields!(Shape: ; declaration, fields, siblings, indexed, unrestricted, indirect);
merge_fields!(Unused: types; forwarded);

impl Program {
    /// This program with the simplifications of both `first` and `second`, if that is valid.
    pub fn merged(&self, first: &Self, second: &Self) -> Option<Self> {
        Some(self.merge(first, second)).filter(|merged| merged.validate().is_ok())
    }
}

impl Merge for Step {
    fn reconcile(&self, first: &Self, second: &Self) -> Self {
        use Step::{Arguments, Call, Constructor};
        match (self, first, second) {
            (Call(base), Call(first), Call(second)) => Call(base.merge(first, second)),
            (
                Arguments { callee, application, strict, unused },
                Arguments {
                    callee: callee1,
                    application: application1,
                    strict: strict1,
                    unused: unused1,
                },
                Arguments {
                    callee: callee2,
                    application: application2,
                    strict: strict2,
                    unused: unused2,
                },
            ) => Arguments {
                callee: callee.merge(callee1, callee2),
                application: either(application, application1, application2),
                strict: either(strict, strict1, strict2),
                unused: unused.merge(unused1, unused2),
            },
            (
                Constructor { reader, shape, unused },
                Constructor { reader: reader1, shape: shape1, unused: unused1 },
                Constructor { reader: reader2, shape: shape2, unused: unused2 },
            ) => Constructor {
                reader: reader.merge(reader1, reader2),
                shape: shape.merge(shape1, shape2),
                unused: unused.merge(unused1, unused2),
            },
            _ => first.clone(),
        }
    }
}

impl Merge for Type {
    fn reconcile(&self, first: &Self, second: &Self) -> Self {
        match (self, first, second) {
            (Self::Tuple(base), Self::Tuple(first), Self::Tuple(second)) => {
                Self::Tuple(base.merge(first, second))
            }
            (Self::Sum(base), Self::Sum(one), Self::Sum(other)) => match base.merge(one, other) {
                alternatives if alternatives.len() >= 2 => Self::Sum(alternatives),
                _ => first.clone(),
            },
            _ => first.clone(),
        }
    }
}

impl<T: Merge> Merge for Vec<T> {
    fn reconcile(&self, first: &Self, second: &Self) -> Self {
        let Some((ones, others)) = aligned(self, first).zip(aligned(self, second)) else {
            return first.clone();
        };
        let triples = self.iter().zip(ones).zip(others);
        triples.filter_map(|((base, one), other)| Some(base.merge(one?, other?))).collect()
    }
}

/// What became of each item of `base`, if `changed` only replaces items or only leaves some out.
fn aligned<'a, T: PartialEq>(base: &[T], changed: &'a [T]) -> Option<Vec<Option<&'a T>>> {
    let mut rest = changed.iter().peekable();
    let is_kept = |item, next| changed.len() == base.len() || item == next;
    let fates = base.iter().map(|item| rest.next_if(|&next| is_kept(item, next))).collect();
    rest.peek().is_none().then_some(fates)
}
