//! Spots calls that cannot succeed. The evaluator allows them where they are never reached, but the
//! standard lets a compiler complain of some (3.5.1.1.1), so shrinking must not introduce them.

use std::ops::RangeInclusive;

use super::Scope;
use crate::lisp::builtin::Builtin;
use crate::lisp::datum::Datum;

impl Scope<'_> {
    /// Whether the text alone shows that applying `head` to `operands` is an error.
    pub(super) fn is_doomed(&self, head: &Datum, operands: &[Datum]) -> bool {
        let is_integer = |datum: &Datum| matches!(datum, Datum::Integer(_));
        let is_no_function = |datum: &Datum| is_integer(datum) || datum.list() == Some(&[]);
        let refuses = |function: &Datum, count: Option<usize>| {
            is_no_function(function)
                || self.arity(function).zip(count).is_some_and(|(it, count)| !it.contains(&count))
        };
        match (head.symbol(), operands) {
            (Some("funcall"), [function, rest @ ..]) => refuses(function, Some(rest.len())),
            (Some("multiple-value-call"), [function, forms @ ..]) => {
                refuses(function, forms.iter().map(value_count).sum())
            }
            (Some("apply"), [function, fixed @ .., last]) => {
                let spread = match last.list() {
                    Some([]) => Some(0),
                    _ => last.operands_of("list").map(<[_]>::len),
                };
                is_integer(last) || refuses(function, spread.map(|it| it + fixed.len()))
            }
            (Some("values-list" | "car" | "length" | "throw" | "catch"), [first, ..])
                if is_integer(first) =>
            {
                true
            }
            _ => refuses(head, Some(operands.len())),
        }
    }

    /// How many arguments a name, a lambda or `#'` of either takes.
    fn arity(&self, function: &Datum) -> Option<RangeInclusive<usize>> {
        let lambda_list = match (function.symbol(), function.operation()) {
            (_, Some(("function", [inner]))) => return self.arity(inner),
            (_, Some(("lambda", [lambda_list, ..]))) => lambda_list.list()?,
            (Some(name), _) => match self.local_lambda_list(name) {
                Some(lambda_list) => lambda_list,
                None => return Some(Builtin::named(name)?.arity.clone()),
            },
            _ => return None,
        };
        let position = |names: &[&str]| {
            let is_named = |item: &Datum| item.symbol().is_some_and(|it| names.contains(&it));
            lambda_list.iter().position(is_named)
        };
        let open = position(&["&rest", "&key"]);
        let positional = open.or(position(&["&aux"])).unwrap_or(lambda_list.len());
        let optional = position(&["&optional"]).filter(|&at| at < positional);
        let most = positional - usize::from(optional.is_some());
        Some(optional.unwrap_or(positional)..=open.map_or(most, |_| usize::MAX))
    }
}

fn value_count(form: &Datum) -> Option<usize> {
    match form.operation() {
        Some(("values", operands)) => Some(operands.len()),
        Some(_) => None,
        None => form.list().is_none_or(<[_]>::is_empty).then_some(1),
    }
}
