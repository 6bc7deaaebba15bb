//! What the generator must know about values to keep a form conforming.

use std::rc::Rc;

use crate::lisp::datum::Datum;

/// More values than any form has.
pub(super) const MANY: usize = 1 << 20;

/// What is known of one value.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Any,
    Integer,
    /// The value of this constant, such as a keyword, a catch tag or `#'list`.
    Constant(Datum),
    /// A list whose elements have this shape.
    List(Rc<Shape>),
    Function(Rc<Signature>),
}

/// What is known of a sequence of values, arguments or elements.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Shape {
    /// Those that are always there.
    pub kinds: Vec<Kind>,
    /// How many more, of any kind, may follow.
    pub spare: usize,
}

/// What a function takes and gives.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Signature {
    pub required: Vec<Kind>,
    pub optional: Vec<Kind>,
    pub has_rest: bool,
    /// How many of `:k0`, `:k1` and so on it takes, if it has `&key`.
    pub keys: Option<usize>,
    pub allows_other_keys: bool,
    pub results: Shape,
}

impl Kind {
    pub fn fits(&self, wanted: &Self) -> bool {
        match (self, wanted) {
            (_, Self::Any) | (Self::Constant(Datum::Integer(_)), Self::Integer) => true,
            (Self::List(elements), Self::List(wanted)) => elements.fits(wanted),
            _ => self == wanted,
        }
    }

    pub fn list_of(elements: Shape) -> Self {
        Self::List(elements.into())
    }
}

impl Shape {
    pub const OPEN: Self = Self { kinds: Vec::new(), spare: MANY };

    pub fn exactly(kinds: impl Into<Vec<Kind>>) -> Self {
        Self { kinds: kinds.into(), spare: 0 }
    }

    /// What a receiver of `kinds` can take: it drops a surplus, and any value may be `nil`.
    pub fn received_as(kinds: &[Kind]) -> Self {
        let needed = kinds.iter().rposition(|kind| *kind != Kind::Any).map_or(0, |last| last + 1);
        Self { kinds: kinds[..needed].to_vec(), spare: MANY }
    }

    pub fn most(&self) -> usize {
        (self.kinds.len() + self.spare).min(MANY)
    }

    pub fn fits(&self, wanted: &Self) -> bool {
        self.kinds.len() >= wanted.kinds.len()
            && self.most() <= wanted.most()
            && self.kinds.iter().zip(&wanted.kinds).all(|(kind, wanted)| kind.fits(wanted))
    }

    /// The kind that a single value must have to fit, if one can.
    pub fn as_single(&self) -> Option<&Kind> {
        (self.kinds.len() <= 1 && self.most() >= 1)
            .then(|| self.kinds.first().unwrap_or(&Kind::Any))
    }
}
