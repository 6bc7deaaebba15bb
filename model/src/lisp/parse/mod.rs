//! Checks syntax and scope, and reduces a datum to the core language.

mod binding;
mod declaration;
mod operator;

use std::collections::HashSet;

use super::builtin::Builtin;
use super::datum::Datum;
use super::error::{Result, malformed, outside};
use super::syntax::{Expr, Tree, Variable};
use super::types::Type;
use super::vocabulary::{OPERATORS, SPECIALS};

/// Parses a form that has nothing in scope.
pub(super) fn parse(form: &Datum) -> Result<Tree<'_>> {
    let mut parser = Parser::default();
    let call = parser.form(form)?;
    Ok(Tree { call, varying: parser.varying, exited: parser.exited, oddities: parser.oddities })
}

/// The names that are visible at a point in the text, and what the [`Tree`] records so far.
#[derive(Default)]
struct Parser<'a> {
    /// Innermost last.
    entries: Vec<Entry<'a>>,
    varying: HashSet<&'a str>,
    exited: HashSet<&'a str>,
    oddities: usize,
}

enum Entry<'a> {
    Variable { variable: Variable<'a>, ignored: bool },
    Function(&'a str),
    Block(&'a str),
}

impl<'a> Parser<'a> {
    fn form(&mut self, form: &'a Datum) -> Result<Expr<'a>> {
        let Some((head, operands)) = form.list().and_then(<[Datum]>::split_first) else {
            return match form.symbol() {
                Some(name) if !is_constant(name) => self.variable(form).map(Expr::Variable),
                _ => Ok(Expr::Constant(form)),
            };
        };
        check_quoted_function(head, operands)?;
        self.oddities += usize::from(has_ill_typed_constant(head, operands));
        self.nested(|parser| match head.symbol() {
            Some(name) if OPERATORS.contains(&name) => parser.operation(name, operands, form),
            _ => Ok(Expr::Call(parser.function(head)?.into(), parser.forms(operands)?)),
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
        if self.entries.iter().any(|entry| matches!(entry, Entry::Function(it) if *it == name)) {
            return Ok(Expr::LocalFunction(name));
        }
        Builtin::named(name).map(Expr::Builtin).ok_or_else(|| outside("operator", name))
    }
}

/// A quoted symbol designates a global function, which must be one of the subset's.
fn check_quoted_function(head: &Datum, operands: &[Datum]) -> Result<()> {
    let takes_function = matches!(head.symbol(), Some("funcall" | "apply" | "multiple-value-call"));
    match operands.first().and_then(|function| function.operands_of("quote")) {
        Some([name]) if takes_function && name.symbol().and_then(Builtin::named).is_none() => {
            Err(outside("operator", name))
        }
        _ => Ok(()),
    }
}

/// Whether an operand is a constant that `head` cannot take, as in `(car 0)`. In code that is never
/// reached, a compiler may only warn of this (3.2.5).
fn has_ill_typed_constant(head: &Datum, operands: &[Datum]) -> bool {
    let is_integer = |datum: &Datum| matches!(datum, Datum::Integer(_));
    let is_no_function = |it: &Datum| {
        is_integer(it) || it.list() == Some(&[]) || it.symbol().is_some_and(is_constant)
    };
    match (head.symbol(), operands) {
        (Some("apply"), [function, .., last]) => is_no_function(function) || is_integer(last),
        (Some("funcall" | "multiple-value-call"), [function, ..]) => is_no_function(function),
        (Some("values-list" | "car" | "length" | "throw" | "catch"), [first, ..]) => {
            is_integer(first)
        }
        _ => false,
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
