//! What the evaluator keeps: bindings, closures and exit points.

use std::collections::BTreeSet;

use crate::lisp::error::Error;
use crate::lisp::syntax::Lambda;
use crate::lisp::value::{Heap, Value, Values};
use crate::lisp::vocabulary::SPECIALS;

/// How evaluation ends: normally, or by unwinding.
pub(super) type Flow<'a, T = Values<'a>> = Result<T, Unwind<'a>>;

#[derive(Default)]
pub(super) struct Evaluator<'a> {
    pub heap: Heap<'a>,
    pub bindings: Bindings<'a>,
    pub closures: Vec<(&'a Lambda<'a>, Environment)>,
    /// Innermost last.
    pub exits: Vec<ExitPoint<'a>>,
    pub depth: usize,
    /// Whether `multiple-value-call` has begun its arguments with something that it cannot call.
    pub awaited_no_function: bool,
    /// The ways of matching arguments to parameters that calls have used.
    pub matchings: BTreeSet<&'static str>,
}

/// A chain of lexical bindings, known by its innermost.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Environment(pub Option<usize>);

impl Environment {
    pub const EMPTY: Self = Self(None);
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Name<'a> {
    Variable(&'a str),
    Function(&'a str),
    Block(&'a str),
}

pub(super) struct Binding<'a> {
    pub name: Name<'a>,
    pub value: Value<'a>,
    pub outer: Environment,
}

pub(super) struct Bindings<'a> {
    /// Never shortened, since a closure may outlive the form that made its bindings.
    pub lexical: Vec<Binding<'a>>,
    /// Innermost last.
    pub special: Vec<(&'a str, Value<'a>)>,
}

impl Default for Bindings<'_> {
    fn default() -> Self {
        Self { lexical: Vec::new(), special: SPECIALS.map(|name| (name, Value::Nil)).into() }
    }
}

impl<'a> Bindings<'a> {
    pub fn extend(&mut self, outer: Environment, name: Name<'a>, value: Value<'a>) -> Environment {
        self.lexical.push(Binding { name, value, outer });
        Environment(Some(self.lexical.len() - 1))
    }

    pub fn special_depth(&self) -> usize {
        self.special.len()
    }

    pub fn unbind_specials_to(&mut self, depth: usize) {
        self.special.truncate(depth);
    }
}

/// Why a form did not return.
pub(super) enum Unwind<'a> {
    /// Control is on its way to the exit point at index `to`.
    Exit {
        to: usize,
        values: Values<'a>,
    },
    Refused(Box<Error>),
}

impl From<Error> for Unwind<'_> {
    fn from(error: Error) -> Self {
        Self::Refused(error.into())
    }
}

pub(super) struct ExitPoint<'a> {
    pub label: Label<'a>,
    /// Whether a transfer to an outer exit point is under way, so that no cleanup may exit to this one.
    pub abandoned: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Label<'a> {
    /// Each entry to a block binds its name afresh, so the binding identifies the entry.
    Block(Environment),
    Catch(Value<'a>),
}

pub(super) fn undefined(what: impl Into<String>) -> Error {
    Error::Undefined(what.into())
}
