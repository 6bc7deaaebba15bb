//! A case: a conforming call of a lambda, and what it must do.

use std::collections::{BTreeSet, HashSet};
use std::fmt::{self, Display};
use std::str::FromStr;

use super::datum::{Datum, list};
use super::error::{Error, Limit, Result, malformed};
use super::eval::{self, Evaluation, Outcome};
use super::policy::Policy;
use super::vocabulary::vocabulary;
use super::{mismatch, parse, read};
use crate::text::serde_as_text;

/// An outer lambda applied to its arguments. Its serde form is its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Form {
    datum: Datum,
    outcome: Outcome,
    why_unspecified: Option<String>,
    /// How many of its parts are legal but would mislead a reader. Shrinking adds none.
    pub(super) oddities: usize,
    /// The ways of matching arguments to parameters that its calls use.
    pub(super) matchings: BTreeSet<&'static str>,
}

impl Form {
    /// A form whose outcome the standard fixes.
    pub(super) fn new(datum: Datum) -> Result<Self> {
        let form = Self::even_if_unspecified(datum)?;
        match form.why_unspecified {
            Some(reason) => Err(Error::Unspecified(reason)),
            None => Ok(form),
        }
    }

    fn even_if_unspecified(datum: Datum) -> Result<Self> {
        let Some([function, arguments @ ..]) = datum.list() else { return Err(Error::NotACase) };
        function.operands_of("lambda").ok_or(Error::NotACase)?;
        let tree = parse::parse(&datum)?;
        if let Some(argument) = arguments.iter().find(|argument| !is_argument(argument)) {
            let problem = "cannot be an argument of the case: use a constant, #'name or a lambda";
            return Err(malformed(argument, problem));
        }
        let Evaluation { outcome, why_unspecified, matchings } = eval::evaluate(&tree.call)?;
        let refusable = |mismatch| {
            format!("a compiler may refuse the form: in a call that is never reached, {mismatch}")
        };
        let why_unspecified =
            mismatch::find(&tree).map(refusable).or_else(|| why_unspecified.map(String::from));
        let oddities = tree.oddities;
        Ok(Self { datum, outcome, why_unspecified, oddities, matchings })
    }

    /// The whole form.
    pub fn datum(&self) -> &Datum {
        &self.datum
    }

    /// Why a Lisp that gives another [`outcome`](Self::outcome) may still be right. Such a form
    /// must not be run. It can be read from text, but is never generated nor reached by shrinking.
    pub fn why_unspecified(&self) -> Option<&str> {
        self.why_unspecified.as_deref()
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

    /// The symbols of the [`vocabulary`] in [`parts_under`](Self::parts_under).
    /// A Lisp must read those parts in a package that has no others.
    pub fn imports(&self, policy: Policy) -> Vec<&'static str> {
        let parts = Datum::List(self.parts_under(policy).collect());
        let used: HashSet<_> = parts.parts().filter_map(Datum::symbol).collect();
        let imports: BTreeSet<_> = vocabulary().filter(|name| used.contains(name)).collect();
        imports.into_iter().collect()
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
        Self::even_if_unspecified(read::read(text)?)
    }
}

serde_as_text!(Form);

impl Display for Form {
    /// Indented, unless that would make the text too long to read back.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let pretty = self.datum.pretty(0);
        match Limit::Text.check(pretty.len()) {
            Ok(()) => f.write_str(&pretty),
            Err(_) => self.datum.fmt(f),
        }
    }
}
