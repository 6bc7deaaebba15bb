//! Checks syntax and scope, and reduces a datum to the core language.

mod binding;
mod declaration;
mod oddity;
mod operator;

use std::collections::HashSet;
use std::sync::LazyLock;

use super::builtin::{BUILTINS, Builtin};
use super::datum::Datum;
use super::error::{Result, malformed, outside};
use super::policy::QUALITIES;
use super::syntax::{Expr, Variable};
use super::types::{TYPE_NAMES, Type};

/// The variables that are proclaimed special. Each starts as `nil`.
pub const SPECIALS: [&str; 2] = ["*a*", "*b*"];

/// Every symbol to which the subset gives a meaning. All other names belong to the form.
pub fn vocabulary() -> impl Iterator<Item = &'static str> {
    let lists: [&[&str]; 7] = [
        &["nil", "t"],
        &SPECIALS,
        &operator::OPERATORS,
        &binding::LAMBDA_LIST_KEYWORDS,
        &declaration::DECLARATION_NAMES,
        &QUALITIES,
        &TYPE_NAMES,
    ];
    lists.into_iter().flatten().copied().chain(BUILTINS.iter().map(|builtin| builtin.name))
}

/// Whether `name` is in the [`vocabulary`].
pub(super) fn is_predefined(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| vocabulary().collect());
    NAMES.contains(name)
}

/// Parses a form that has nothing in scope, and counts its oddities.
pub(super) fn parse(form: &Datum) -> Result<(Expr<'_>, usize)> {
    let mut scope = Scope::default();
    Ok((scope.form(form)?, scope.oddities))
}

/// The names that are visible at a point in the text, innermost last.
#[derive(Default)]
struct Scope<'a> {
    entries: Vec<Entry<'a>>,
    /// Calls that would fail if they were reached, and misleading names and spellings.
    oddities: usize,
}

enum Entry<'a> {
    Variable { variable: Variable<'a>, ignored: bool },
    Function { name: &'a str, lambda_list: &'a [Datum] },
    Block(&'a str),
}

impl<'a> Scope<'a> {
    fn form(&mut self, form: &'a Datum) -> Result<Expr<'a>> {
        let Some((head, operands)) = form.list().and_then(<[Datum]>::split_first) else {
            return match form.symbol() {
                Some(name) if !is_constant(name) => self.variable(form).map(Expr::Variable),
                _ => Ok(Expr::Constant(form)),
            };
        };
        self.oddities += usize::from(self.is_doomed(head, operands));
        self.nested(|scope| match head.symbol() {
            Some(name) if operator::OPERATORS.contains(&name) => {
                scope.operation(name, operands, form)
            }
            _ => Ok(Expr::Call(scope.function(head)?.into(), scope.forms(operands)?)),
        })
    }

    fn forms(&mut self, forms: &'a [Datum]) -> Result<Vec<Expr<'a>>> {
        forms.iter().map(|form| self.form(form)).collect()
    }

    fn progn(&mut self, forms: &'a [Datum]) -> Result<Expr<'a>> {
        match forms {
            [only] => self.form(only),
            _ => self.forms(forms).map(Expr::Progn),
        }
    }

    /// Runs `parse`, then forgets the names that it brought into scope.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.entries.len();
        let result = parse(self);
        self.entries.truncate(outer);
        result
    }

    fn variable(&self, symbol: &'a Datum) -> Result<Variable<'a>> {
        let name = variable_name(symbol)?;
        let innermost = self.entries.iter().rev().find_map(|entry| match *entry {
            Entry::Variable { variable, ignored } if variable.name == name => {
                Some((variable, ignored))
            }
            _ => None,
        });
        match innermost {
            Some((variable, false)) => Ok(variable),
            Some((_, true)) => Err(malformed(name, "is declared ignored, and used")),
            None if SPECIALS.contains(&name) => Ok(special(name)),
            None => Err(malformed(name, "is not a bound variable")),
        }
    }

    /// A function's name, or a lambda expression.
    fn function(&mut self, designator: &'a Datum) -> Result<Expr<'a>> {
        if let Some([parameters, body @ ..]) = designator.operands_of("lambda") {
            return Ok(Expr::Lambda(self.lambda(parameters, body, None)?.into()));
        }
        let name = designator.symbol().ok_or_else(|| malformed(designator, "is not a function"))?;
        if self.local_lambda_list(name).is_some() {
            return Ok(Expr::LocalFunction(name));
        }
        Builtin::named(name).map(Expr::Builtin).ok_or_else(|| outside("operator", name))
    }

    fn local_lambda_list(&self, function: &str) -> Option<&'a [Datum]> {
        self.entries.iter().rev().find_map(|entry| match *entry {
            Entry::Function { name, lambda_list } if name == function => Some(lambda_list),
            _ => None,
        })
    }
}

fn special(name: &str) -> Variable<'_> {
    Variable { name, special: true, declared: Type::Anything }
}

fn is_constant(name: &str) -> bool {
    matches!(name, "nil" | "t") || name.starts_with(':')
}

fn variable_name(symbol: &Datum) -> Result<&str> {
    // `+`, `-` and `*` are special variables of the listener.
    let is_taken = |name: &str| name.starts_with('&') || matches!(name, "+" | "-" | "*");
    let name = symbol.symbol().filter(|name| !is_constant(name) && !is_taken(name));
    name.ok_or_else(|| malformed(symbol, "cannot name a variable"))
}

fn elements(list: &Datum) -> Result<&[Datum]> {
    list.list().ok_or_else(|| malformed(list, "should be a list"))
}
