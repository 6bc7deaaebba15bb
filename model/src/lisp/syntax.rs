//! The core language that the evaluator runs. Macros and most special operators reduce to it.

use std::collections::HashSet;

use super::builtin::Builtin;
use super::datum::Datum;
use super::types::{Type, ValuesType};

/// The keyword argument that permits unknown ones (3.4.1.4.1), less its colon.
pub(super) const ALLOW_OTHER_KEYS: &str = "allow-other-keys";

/// A whole form.
pub(super) struct Tree<'a> {
    pub call: Expr<'a>,
    /// The names of variables that are assigned or special, anywhere in the form.
    pub varying: HashSet<&'a str>,
    /// The names of blocks that some `return-from` leaves.
    pub exited: HashSet<&'a str>,
    /// How many of its parts are legal but would mislead a reader, such as `(car 0)` in dead code
    /// or a variable named `list`.
    pub oddities: usize,
}

pub(super) enum Expr<'a> {
    Constant(&'a Datum),
    Boolean(bool),
    Variable(Variable<'a>),
    /// `multiple-value-setq`, of which `setq` is the case of one variable.
    Assign(Vec<Variable<'a>>, Box<Self>),
    Builtin(&'static Builtin),
    LocalFunction(&'a str),
    Lambda(Box<Lambda<'a>>),
    /// A function form, then forms that each give one argument.
    Call(Box<Self>, Vec<Self>),
    /// A function form, then forms that give all their values as arguments.
    MultipleValueCall(Box<Self>, Vec<Self>),
    MultipleValueBind(Vec<Variable<'a>>, Box<Self>, Box<Self>),
    MultipleValueProg1(Box<Self>, Box<Self>),
    Progn(Vec<Self>),
    /// `cond`, to which every conditional reduces. A clause with no body gives its test's value.
    Cond(Vec<(Self, Option<Self>)>),
    Functions {
        recursive: bool,
        definitions: Vec<(&'a str, Lambda<'a>)>,
        body: Box<Self>,
    },
    Block(&'a str, Box<Self>),
    ReturnFrom(&'a str, Box<Self>),
    Catch(Box<Self>, Box<Self>),
    Throw(Box<Self>, Box<Self>),
    UnwindProtect(Box<Self>, Box<Self>),
    The(ValuesType, Box<Self>),
}

#[derive(Clone, Copy)]
pub(super) struct Variable<'a> {
    pub name: &'a str,
    pub special: bool,
    pub declared: Type,
}

pub(super) struct Lambda<'a> {
    pub parameters: Parameters<'a>,
    pub body: Expr<'a>,
}

/// An ordinary lambda list.
#[derive(Default)]
pub(super) struct Parameters<'a> {
    pub required: Vec<Variable<'a>>,
    pub optional: Vec<Defaulted<'a>>,
    pub rest: Option<Variable<'a>>,
    /// Each with its keyword's name, less the colon. `Some` of none is a bare `&key`.
    pub keys: Option<Vec<(&'a str, Defaulted<'a>)>>,
    pub allows_other_keys: bool,
    pub auxiliary: Vec<Defaulted<'a>>,
}

/// A parameter that a call need not supply.
pub(super) struct Defaulted<'a> {
    pub variable: Variable<'a>,
    pub default: Expr<'a>,
    pub supplied: Option<Variable<'a>>,
}
