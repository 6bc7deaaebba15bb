//! Lisp text as a tree, and its printer.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};

/// An integer, a symbol or a proper list.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Datum {
    /// An integer.
    Integer(i128),
    /// A lower-case name. A keyword keeps its colon.
    Symbol(Cow<'static, str>),
    /// A list. `'x` and `#'x` are lists too.
    List(Vec<Datum>),
}

/// Builds a list from anything that converts to data.
macro_rules! list {
    ($($item:expr),* $(,)?) => {
        $crate::lisp::datum::Datum::List(vec![$($crate::lisp::datum::Datum::from($item)),*])
    };
}
pub(super) use list;

pub(super) const NIL: Datum = Datum::Symbol(Cow::Borrowed("nil"));

impl Datum {
    /// The name, if this is a symbol.
    pub fn symbol(&self) -> Option<&str> {
        match self {
            Self::Symbol(name) => Some(name),
            _ => None,
        }
    }

    /// The name without its colon, if this is a keyword.
    pub fn keyword(&self) -> Option<&str> {
        self.symbol()?.strip_prefix(':')
    }

    /// The elements, if this is a list or `nil`.
    pub fn list(&self) -> Option<&[Self]> {
        match self {
            Self::List(items) => Some(items),
            Self::Symbol(name) if name == "nil" => Some(&[]),
            _ => None,
        }
    }

    /// The first element's name and the other elements, if this list starts with a symbol.
    pub fn operation(&self) -> Option<(&str, &[Self])> {
        let (head, operands) = self.list()?.split_first()?;
        Some((head.symbol()?, operands))
    }

    /// The operands, if this list starts with `operator`.
    pub fn operands_of(&self, operator: &str) -> Option<&[Self]> {
        self.operation().filter(|(head, _)| *head == operator).map(|(_, operands)| operands)
    }

    /// This datum and all those inside it, in the order in which they are written.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.list().unwrap_or_default().iter().rev());
            Some(next)
        })
    }

    /// The list with `more` added at its end.
    pub(super) fn with(mut self, more: impl IntoIterator<Item = Self>) -> Self {
        if let Self::List(items) = &mut self {
            items.extend(more);
        }
        self
    }

    /// Indented text for a place that starts at `column`.
    pub fn pretty(&self, column: usize) -> String {
        const WIDTH: usize = 96;
        let flat = self.to_string();
        if column + flat.len() <= WIDTH || column > WIDTH || self.abbreviation().is_some() {
            return flat;
        }
        let Some((head, operands)) = self.list().and_then(<[Self]>::split_first) else {
            return flat;
        };
        let mut text = format!("({}", head.pretty(column + 1));
        let indent = column + if head.symbol().is_some() { 2 } else { 1 };
        let mut previous = head;
        for (index, operand) in operands.iter().enumerate() {
            let used = text.rfind('\n').map_or(column + text.len(), |at| text.len() - at - 1);
            let flat = operand.to_string();
            let follows_atom = previous.symbol().is_some() && index == 0
                || !matches!(previous, Self::List(_)) && !matches!(operand, Self::List(_));
            if follows_atom && used + flat.len() < WIDTH {
                text.extend([" ", &flat]);
            } else {
                text.extend(["\n", &" ".repeat(indent), &operand.pretty(indent)]);
            }
            previous = operand;
        }
        text + ")"
    }

    fn abbreviation(&self) -> Option<(&'static str, &Self)> {
        match self.operation()? {
            ("quote", [quoted]) => Some(("'", quoted)),
            ("function", [name]) => Some(("#'", name)),
            _ => None,
        }
    }
}

impl Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some((prefix, datum)) = self.abbreviation() {
            return write!(f, "{prefix}{datum}");
        }
        match self {
            Self::Integer(integer) => integer.fmt(f),
            Self::Symbol(name) => f.write_str(name),
            Self::List(items) => {
                f.write_char('(')?;
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        f.write_char(' ')?;
                    }
                    item.fmt(f)?;
                }
                f.write_char(')')
            }
        }
    }
}

impl From<i128> for Datum {
    fn from(integer: i128) -> Self {
        Self::Integer(integer)
    }
}

impl From<&'static str> for Datum {
    fn from(name: &'static str) -> Self {
        Self::Symbol(name.into())
    }
}

impl From<String> for Datum {
    fn from(name: String) -> Self {
        Self::Symbol(name.into())
    }
}

impl From<Vec<Datum>> for Datum {
    fn from(items: Vec<Datum>) -> Self {
        Self::List(items)
    }
}

impl From<&Datum> for Datum {
    fn from(datum: &Datum) -> Self {
        datum.clone()
    }
}
