//! Plainer words for one part of a form. They need not mean the same: the model works out afresh
//! what the new form must do.

use super::names::{is_keyword, is_own_name, is_variable};
use super::tree::{rebuild, substitute};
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

/// Operators that might take the place of `part`.
pub(super) fn simpler_operators(part: &Datum) -> impl Iterator<Item = Datum> {
    let simpler = SIMPLER_OPERATORS.iter().filter(|(from, _)| part.symbol() == Some(from));
    simpler.map(|&(_, to)| to.into())
}

/// Sequences that might take the place of `part`.
pub(super) fn plainer(part: &Datum) -> Vec<Vec<Datum>> {
    let Some((operator, operands)) = part.operation() else {
        let calls = match part.list() {
            Some([function, arguments @ ..]) => exposed_calls(function, arguments),
            _ => Vec::new(),
        };
        return calls.into_iter().chain([0.into(), 1.into()]).map(|form| vec![form]).collect();
    };
    let mut forms = reworded(operator, operands);
    forms.extend([list!["id", 0], list!["spread"], list!["values", 0, 0], list!["spread", 0, 1]]);
    forms.push(list!["if", list!["spread"], 0]);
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
            let exposed = exposed_calls(function, arguments);
            [call(function, arguments.iter().cloned())].into_iter().chain(exposed).collect()
        }
        ("apply", [function, fixed @ .., last]) => {
            let plain = call(function, fixed.iter().chain(elements(last)).cloned());
            let spreads = spreads(last).into_iter().chain([list!["values-list", last]]);
            let gathered = spreads.map(|spread| gather(function.clone(), fixed).with([spread]));
            [plain].into_iter().chain(gathered).collect()
        }
        ("values-list", [list]) => spreads(list),
        ("multiple-value-list" | "multiple-value-prog1" | "unwind-protect", forms) => {
            vec![listing(forms), listing(forms).with([list!["spread"]])]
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
            let exposed = exposed_calls(function, forms);
            let exposed = exposed.iter().filter_map(|call| call.list()?.split_first());
            calls.extend(exposed.map(|(lambda, arguments)| gather(lambda.clone(), arguments)));
            let spliced = forms.iter().flat_map(|form| {
                form.operands_of("values").map_or_else(|| vec![form.clone()], <[_]>::to_vec)
            });
            calls.push(list!["funcall", function].with(spliced.clone()));
            calls.push(call(function, spliced.clone()));
            calls.push(list!["funcall", list!["id", function]].with(spliced.clone()));
            // One hidden argument may keep a compiler from matching the call to its function.
            let hiding = |hidden| {
                let hide = |(at, form)| if at == hidden { list!["id", form] } else { form };
                call(function, spliced.clone().enumerate().map(hide))
            };
            calls.extend((0..forms.len()).map(hiding));
            if let (Some([parameters, body @ ..]), [form]) = (function.operands_of("lambda"), forms)
            {
                let bind = list!["multiple-value-bind", variables(parameters), form];
                calls.push(bind.with(body.iter().cloned()));
            }
            calls
        }
        ("lambda", [parameters, body @ ..]) => {
            let items = parameters.list().unwrap_or_default().iter().cloned();
            let positional =
                Datum::List(items.take_while(|it| it.symbol() != Some("&key")).collect());
            let keyless = list!["lambda", positional.with(["&rest".into(), "w".into()])];
            let keyless = [keyless.clone().with(body.iter().cloned()), keyless.with(["w".into()])];
            exposed(parameters).into_iter().chain(keyless).collect()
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

/// A call that names `function`, or else has it as its first element.
fn call(function: &Datum, arguments: impl Iterator<Item = Datum>) -> Datum {
    let name = function.operands_of("function").and_then(<[Datum]>::first);
    list![name.unwrap_or(function)].with(arguments)
}

/// Lambdas that return their parameters. A wrong binding may first have shown only by breaking a
/// declaration, or by steering the body.
fn exposed(parameters: &Datum) -> Vec<Datum> {
    let names = variables(parameters);
    let bodies = names.iter().cloned().chain([list!["list"].with(names.clone())]);
    let optional = list!["&optional"].with(parameters.list().unwrap_or_default().iter().cloned());
    bodies.flat_map(|body| [parameters, &optional].map(|it| list!["lambda", it, &body])).collect()
}

/// Calls of those lambdas, with zeros or distinct numbers for all arguments but the keywords.
fn exposed_calls(function: &Datum, arguments: &[Datum]) -> Vec<Datum> {
    let Some([parameters, ..]) = function.operands_of("lambda") else { return Vec::new() };
    let has_keyword = |it: &Datum| it.parts().any(|it| it.symbol().is_some_and(is_keyword));
    let numbered = |step: i128| {
        let numbers = (1..).map(move |place| Datum::from(place * step));
        arguments.iter().zip(numbers).map(|(it, n)| if has_keyword(it) { it.clone() } else { n })
    };
    let lambdas = exposed(parameters);
    lambdas.iter().flat_map(|lambda| [0, 1].map(|step| call(lambda, numbered(step)))).collect()
}

/// Forms whose values are the elements of `list`.
fn spreads(list: &Datum) -> Vec<Datum> {
    match list.operands_of("multiple-value-list") {
        Some(forms) => forms.to_vec(),
        None => {
            ["values", "spread"].map(|it| list![it].with(elements(list).iter().cloned())).into()
        }
    }
}

/// The forms for the elements of `list`, as far as they can be seen.
fn elements(list: &Datum) -> &[Datum] {
    match list.operation() {
        Some(("list" | "list*" | "cons", elements)) => elements,
        Some(("quote", [quoted])) => quoted.list().unwrap_or_default(),
        _ => &[],
    }
}

/// The variables that a lambda list binds, and any that its defaults use.
fn variables(parameters: &Datum) -> Vec<Datum> {
    let mut names: Vec<_> = parameters.parts().filter(|it| is_variable(it)).cloned().collect();
    names.dedup();
    names
}
