//! Plainer words for one part of a form. They need not mean the same: the model works out afresh
//! what the new form must do.

use super::tree::{rebuild, substitute};
use super::{is_own_name, is_variable};
use crate::lisp::datum::{Datum, list};

/// Operators, each with a simpler one that takes similar operands.
const SIMPLER_OPERATORS: [(&str, &str); 23] = [
    ("apply", "multiple-value-call"),
    ("multiple-value-call", "funcall"),
    ("multiple-value-prog1", "prog1"),
    ("multiple-value-list", "list"),
    ("unwind-protect", "multiple-value-prog1"),
    ("unwind-protect", "prog1"),
    ("values-list", "spread"),
    ("labels", "flet"),
    ("let*", "let"),
    ("spread", "values"),
    ("spread", "id"),
    ("values", "list"),
    ("values", "id"),
    ("identity", "id"),
    ("list*", "list"),
    ("list", "id"),
    ("note", "id"),
    ("ceiling", "floor"),
    ("truncate", "floor"),
    ("round", "floor"),
    ("ignorable", "ignore"),
    ("unless", "when"),
    ("&key", "&optional"),
];

/// Sequences that might take the place of `part`.
pub(super) fn plainer(part: &Datum) -> Vec<Vec<Datum>> {
    let Some((operator, operands)) = part.operation() else {
        let simpler = SIMPLER_OPERATORS.iter().filter(|(from, _)| part.symbol() == Some(from));
        let atoms = simpler.map(|&(_, to)| to.into()).chain([0.into(), 1.into()]);
        return atoms.map(|atom| vec![atom]).collect();
    };
    let mut forms = reworded(operator, operands);
    forms.extend([list!["id", 0], list!["spread"], list!["values", 0, 0], list!["spread", 0, 1]]);
    for wrapper in ["id", "list", "values", "progn"] {
        forms.extend(operands.iter().map(|operand| list![wrapper, operand]));
    }
    for operand in operands.iter().filter(|it| it.operation().is_some()) {
        // What is left of a form that only joined two paths, or only hid its values' number.
        forms.push(list!["if", list!["spread"], list!["spread"], operand]);
        forms.push(list!["multiple-value-call", list!["function", "list"], operand]);
    }
    forms.into_iter().map(|form| vec![form]).chain([operands.to_vec()]).collect()
}

/// The operation in terms of cheaper features.
fn reworded(operator: &str, operands: &[Datum]) -> Vec<Datum> {
    let gather = |function: Datum, forms: &[Datum]| {
        list!["multiple-value-call", function].with(forms.iter().cloned())
    };
    let listing = |forms: &[Datum]| gather(list!["function", "list"], forms);
    match (operator, operands) {
        ("funcall", [function, arguments @ ..]) => {
            let name = function.operands_of("function").and_then(<[Datum]>::first);
            vec![list![name.unwrap_or(function)].with(arguments.iter().cloned())]
        }
        ("apply", [function, fixed @ .., last]) => {
            let spreads = spreads(last).into_iter().chain([list!["values-list", last]]);
            spreads.map(|spread| gather(function.clone(), fixed).with([spread])).collect()
        }
        ("values-list", [list]) => spreads(list),
        ("multiple-value-list" | "multiple-value-prog1" | "unwind-protect", forms) => {
            vec![listing(forms)]
        }
        ("nth-value", [index, form]) => {
            let count = if let Datum::Integer(index @ 0..100) = index { *index } else { 0 };
            let names: Vec<_> = (0..=count).map(|it| Datum::from(format!("w{it}"))).collect();
            let bind = list!["multiple-value-bind", names.clone(), form, &names[names.len() - 1]];
            vec![bind, listing(&operands[1..])]
        }
        ("multiple-value-setq", [Datum::List(names), form]) => {
            let shown = list!["list"].with(names.iter().cloned());
            let bind = list!["multiple-value-bind", names.clone(), form, shown];
            vec![list!["setq"].with(names.first().cloned()).with([form.clone()]), bind]
        }
        ("multiple-value-bind", [Datum::List(names), form, body @ ..]) => {
            let function = list!["lambda", names.clone()].with(body.iter().cloned());
            let arguments = form.operation().map_or(&[][..], |(_, arguments)| arguments);
            vec![list![&function].with(arguments.iter().cloned()), list![function, form]]
        }
        ("multiple-value-call", [function, forms @ ..]) => {
            let mut calls = vec![listing(forms)];
            let spliced = forms.iter().flat_map(|form| {
                form.operands_of("values").map_or_else(|| vec![form.clone()], <[_]>::to_vec)
            });
            calls.push(list!["funcall", function].with(spliced));
            if let (Some([parameters, body @ ..]), [form]) = (function.operands_of("lambda"), forms)
            {
                let bind = list!["multiple-value-bind", variables(parameters), form];
                calls.push(bind.with(body.iter().cloned()));
            }
            calls
        }
        // A wrong binding may first have shown by breaking a declaration, or by steering the body.
        ("lambda", [parameters, ..]) => {
            let names = variables(parameters);
            let bodies = names.iter().cloned().chain([list!["list"].with(names.clone())]);
            bodies.map(|body| list!["lambda", parameters, body]).collect()
        }
        ("flet" | "labels", [Datum::List(definitions), body]) => match &definitions[..] {
            [Datum::List(definition)] if !definition.is_empty() => {
                let lambda = list!["lambda"].with(definition[1..].iter().cloned());
                vec![substitute(body, &definition[0], &[lambda])]
            }
            _ => Vec::new(),
        },
        ("block", [name @ Datum::Symbol(text), body @ ..]) if is_own_name(text) => {
            let tag = Datum::from(format!(":{}", text.trim_start_matches(':')));
            vec![rebuild(&list!["catch", &tag].with(body.iter().cloned()), &|part| {
                let (_, result) =
                    part.operands_of("return-from")?.split_first().filter(|it| it.0 == name)?;
                Some(vec![list!["throw", &tag, result.first().unwrap_or(&0.into())]])
            })]
        }
        _ => Vec::new(),
    }
}

/// Forms whose values are the elements of `list`, if those can be seen.
fn spreads(list: &Datum) -> Vec<Datum> {
    let elements = match list.operation() {
        Some(("list" | "list*" | "cons", elements)) => elements,
        Some(("quote", [quoted])) => quoted.list().unwrap_or_default(),
        Some(("multiple-value-list", [form])) => return vec![form.clone()],
        _ => &[],
    };
    ["values", "spread"].map(|operator| list![operator].with(elements.iter().cloned())).into()
}

/// The variables that a lambda list binds, and any that its defaults use.
fn variables(parameters: &Datum) -> Vec<Datum> {
    let mut names: Vec<_> = parameters.parts().filter(|it| is_variable(it)).cloned().collect();
    names.dedup();
    names
}
