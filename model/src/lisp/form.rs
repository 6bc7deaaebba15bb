//! A case: a conforming call of a lambda, and what it must do.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::datum::{Datum, list};
use super::error::{Error, Result, malformed};
use super::policy::Policy;
use super::{eval, parse, read};
use crate::text::serde_as_text;

/// An outer lambda applied to its arguments. Its serde form is its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Form {
    datum: Datum,
    outcome: Outcome,
    /// How often it does what is legal but would make a reader doubt a finding.
    pub(super) oddities: usize,
}

/// What a form does. Each part is the lower-case text of a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// All the values that it returns.
    pub values: String,
    /// The arguments of `note`, in the order of the calls.
    pub notes: String,
}

impl Form {
    pub(super) fn new(datum: Datum) -> Result<Self> {
        let Some([function, arguments @ ..]) = datum.list() else { return Err(Error::NotACase) };
        function.operands_of("lambda").ok_or(Error::NotACase)?;
        let (call, oddities) = parse::parse(&datum)?;
        if let Some(argument) = arguments.iter().find(|argument| !is_argument(argument)) {
            let problem = "cannot be an argument of the case: use a constant, #'name or a lambda";
            return Err(malformed(argument, problem));
        }
        let outcome = eval::evaluate(&call)?;
        Ok(Self { datum, outcome, oddities })
    }

    /// The whole form.
    pub fn datum(&self) -> &Datum {
        &self.datum
    }

    /// What the standard requires of it.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// The outer lambda and then its arguments, with `policy` declared in each that is a lambda.
    pub fn parts_under(&self, policy: Policy) -> impl Iterator<Item = Datum> {
        self.datum.list().unwrap_or_default().iter().map(move |part| match lambda_operands(part) {
            Some([lambda_list, body @ ..]) => {
                let declaration = list!["declare", policy.specifier()];
                list!["lambda", lambda_list, declaration].with(body.iter().cloned())
            }
            _ => part.clone(),
        })
    }
}

/// The operands of `(lambda ...)` or `#'(lambda ...)`.
fn lambda_operands(datum: &Datum) -> Option<&[Datum]> {
    match datum.operands_of("function") {
        Some([inner]) => inner.operands_of("lambda"),
        _ => datum.operands_of("lambda"),
    }
}

/// Whether a Lisp can make this argument without evaluating a compound form.
fn is_argument(datum: &Datum) -> bool {
    match datum.operation() {
        Some((operator, _)) => matches!(operator, "quote" | "function" | "lambda"),
        None => datum.list().is_none_or(<[Datum]>::is_empty),
    }
}

impl FromStr for Form {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::new(read::read(text)?)
    }
}

serde_as_text!(Form);

impl Display for Form {
    /// Indented, unless that would make the text too long to read back.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let pretty = self.datum.pretty(0);
        match super::Limit::Text.check(pretty.len()) {
            Ok(()) => f.write_str(&pretty),
            Err(_) => self.datum.fmt(f),
        }
    }
}
