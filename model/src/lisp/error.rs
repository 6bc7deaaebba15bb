//! Why a text is not a case.

use thiserror::Error;

/// A reason to refuse a form. The strings are excerpts of the form.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
pub enum Error {
    /// The text is not one datum.
    #[error("line {line}, column {column}: {problem}")]
    Unreadable {
        /// From 1.
        line: usize,
        /// From 1, in characters.
        column: usize,
        /// What is wrong there.
        problem: String,
    },
    /// The datum is not a call of a lambda.
    #[error("a case is a lambda and its arguments, such as ((lambda (x y) (floor x y)) 7 3)")]
    NotACase,
    /// Common Lisp may have it, but the model does not.
    #[error("the {role} `{name}` is outside the modelled subset of Common Lisp")]
    Outside {
        /// What it is used as.
        role: &'static str,
        /// How it is written.
        name: String,
    },
    /// The syntax or scope is wrong.
    #[error("`{form}` {problem}")]
    Malformed {
        /// The offending part.
        form: String,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// Evaluation reached an error, or something that the standard leaves open.
    #[error("the form is not a conforming program: {0}")]
    Undefined(String),
    /// The standard allows more than one outcome.
    #[error("{0}")]
    Unspecified(String),
    /// The form is too much for the model.
    #[error("the form is past the limit of {} {}", .0.most(), .0.unit())]
    TooLarge(Limit),
}

/// What the model bounds, so that no text can exhaust time, memory or the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// The length of the text.
    Text,
    /// The nesting of lists, in the text or in a result.
    Nesting,
    /// The width of an integer.
    Integer,
    /// The work of evaluation.
    Steps,
    /// The nesting of evaluation.
    Depth,
    /// The arguments of one call, or the values of one form.
    Values,
    /// The size of what is returned and noted.
    Result,
}

impl Limit {
    /// The most that is allowed.
    pub const fn most(self) -> usize {
        match self {
            Self::Text => 100_000,
            Self::Nesting => 100,
            Self::Integer => i128::BITS as usize,
            Self::Steps => 1_000_000,
            Self::Depth => 1_000,
            Self::Values => 2_000,
            Self::Result => 10_000,
        }
    }

    fn unit(self) -> &'static str {
        match self {
            Self::Text => "bytes",
            Self::Nesting => "nested lists",
            Self::Integer => "bits in an integer",
            Self::Steps => "evaluation steps",
            Self::Depth => "nested evaluations",
            Self::Values => "arguments or values",
            Self::Result => "objects in its results",
        }
    }

    pub(super) fn check(self, amount: usize) -> Result<()> {
        if amount <= self.most() { Ok(()) } else { Err(Error::TooLarge(self)) }
    }
}

pub(super) type Result<T, E = Error> = std::result::Result<T, E>;

/// The start of `text`, short enough for a one-line message.
pub(super) fn excerpt(text: impl ToString) -> String {
    const LONGEST: usize = 60;
    let text = text.to_string();
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

pub(super) fn outside(role: &'static str, name: impl ToString) -> Error {
    Error::Outside { role, name: excerpt(name) }
}

pub(super) fn malformed(form: impl ToString, problem: &'static str) -> Error {
    Error::Malformed { form: excerpt(form), problem }
}
