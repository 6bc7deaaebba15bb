//! Simpler forms, for the minimiser.
//!
//! Edits are made on the text's tree with little regard for what it means, and the conformance
//! check then throws out those that are no longer programs. That check costs a hundredth of a
//! compilation, so it pays to propose many edits, and they cover a user's own forms too.

use std::collections::HashSet;

use super::datum::{Datum, NIL, list};
use super::form::Form;
use super::parse::vocabulary;

/// Pairs of deletions are quadratic in number, so they wait until a form is this small.
const MOST_PARTS_FOR_PAIRS: usize = 150;
/// Larger forms are first cut down by deleting and hoisting alone.
const MOST_PARTS_FOR_REWRITES: usize = 1_000;

/// Operators, each with a simpler one that takes similar operands.
const SIMPLER_OPERATORS: [(&str, &str); 19] = [
    ("multiple-value-call", "funcall"),
    ("multiple-value-prog1", "prog1"),
    ("multiple-value-list", "list"),
    ("unwind-protect", "prog1"),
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
];

type Path = Vec<usize>;
type Edits<'a> = Box<dyn Iterator<Item = Datum> + 'a>;

impl Form {
    /// Conforming forms that are strictly simpler than this one, boldest first.
    pub fn smaller(&self) -> impl Iterator<Item = Self> + '_ {
        let whole = self.datum();
        let own_weight = weight(whole);
        let mut seen = HashSet::new();
        let stages: [fn(&Datum) -> Edits; 6] =
            [hoists, deletions, substitutions, paired_deletions, rewrites, renamings];
        let edits =
            stages.into_iter().flat_map(move |stage| stage(whole)).map(without_empty_declarations);
        let forms = edits.filter_map(|edit| Self::new(edit).ok());
        forms.filter(move |form| {
            let weight = weight(form.datum());
            weight < own_weight && seen.insert(weight)
        })
    }
}

/// Orders forms from simplest, with no endless descent.
fn weight(datum: &Datum) -> (usize, usize, String) {
    let text = datum.to_string();
    (datum.parts().count(), text.len(), text)
}

/// Replaces a part by one inside it, or by a trivial form.
fn hoists(whole: &Datum) -> Edits<'_> {
    const MOST_DESCENDANTS: usize = 60;
    Box::new(places(whole).flat_map(move |(path, part)| {
        let trivial = [0.into(), NIL, list!["values"]];
        let inner = part.parts().skip(1).take(MOST_DESCENDANTS).cloned();
        let replacements = trivial.into_iter().chain(inner).filter(|_| part.list().is_some());
        replacements.map(move |new| replace(whole, &path, &[new]))
    }))
}

/// Deletes an element. A variable that goes takes its declarations with it.
fn deletions(whole: &Datum) -> Edits<'_> {
    Box::new(places(whole).flat_map(move |(path, part)| {
        let everywhere =
            part.symbol().filter(|name| is_own_name(name)).map(|_| substitute(whole, part, &[]));
        [replace(whole, &path, &[])].into_iter().chain(everywhere)
    }))
}

/// Replaces each use of an outer parameter by its argument, and drops both.
fn substitutions(whole: &Datum) -> Edits<'_> {
    let items = whole.list().unwrap_or_default();
    let parameters = part_at(whole, &[0, 1]).and_then(Datum::list).unwrap_or_default();
    let bindings = parameters.iter().zip(items.iter().skip(1)).enumerate();
    Box::new(bindings.flat_map(move |(index, (parameter, argument))| {
        let unbound = replace(&replace(whole, &[index + 1], &[]), &[0, 1, index], &[]);
        [argument.clone(), list!["id", argument]].map(|new| substitute(&unbound, parameter, &[new]))
    }))
}

/// Deletes two things that cannot go alone, such as a parameter and its argument.
fn paired_deletions(whole: &Datum) -> Edits<'_> {
    if whole.parts().count() > MOST_PARTS_FOR_PAIRS {
        return Box::new(positional_deletions(whole));
    }
    let halfway = deletions(whole).map(without_empty_declarations);
    let broken = halfway.filter(|edit| Form::new(edit.clone()).is_err());
    Box::new(broken.flat_map(|edit| deletions(&edit).collect::<Vec<_>>()))
}

/// Deletes a variable together with an element at the same position in any other list.
fn positional_deletions(whole: &Datum) -> impl Iterator<Item = Datum> + '_ {
    let lambda_lists = places(whole)
        .filter(|(_, part)| part.operation().is_some_and(|(first, _)| is_own_name(first)));
    let variables =
        lambda_lists.flat_map(|(_, part)| part.list().unwrap_or_default().iter().enumerate());
    variables.flat_map(move |(index, variable)| {
        let unbound = substitute(whole, variable, &[]);
        let lists = places(&unbound).map(|(path, _)| path).chain([Path::new()]);
        let arguments =
            lists.flat_map(|path| [1, 2].map(|skip| [&path[..], &[index + skip]].concat()));
        let arguments = arguments.filter(|path| part_at(&unbound, path).is_some());
        arguments
            .take(MOST_PARTS_FOR_PAIRS)
            .map(|path| replace(&unbound, &path, &[]))
            .collect::<Vec<_>>()
    })
}

/// Puts a part in plainer words.
fn rewrites(whole: &Datum) -> Edits<'_> {
    let places = places(whole).take(MOST_PARTS_FOR_REWRITES);
    Box::new(places.flat_map(move |(path, part)| {
        plainer(part).into_iter().map(move |new| replace(whole, &path, &new))
    }))
}

/// Sequences that might take the place of `part`.
fn plainer(part: &Datum) -> Vec<Vec<Datum>> {
    let zeros = |count| std::iter::repeat_n(Datum::from(0), count);
    let Some((operator, operands)) = part.operation() else {
        let simpler = SIMPLER_OPERATORS.iter().filter(|(from, _)| part.symbol() == Some(from));
        let atoms = simpler.map(|&(_, to)| to.into()).chain([0.into(), 1.into()]);
        return atoms.map(|atom| vec![atom]).collect();
    };
    let mut forms = vec![list!["id", 0], list!["spread"], list!["values"].with(zeros(2))];
    for wrapper in ["id", "list", "values", "progn"] {
        forms.extend(operands.iter().map(|operand| list![wrapper, operand]));
    }
    match (operator, operands) {
        ("funcall", [function, arguments @ ..]) => {
            let name = function.operands_of("function").and_then(<[Datum]>::first);
            forms.push(list![name.unwrap_or(function)].with(arguments.iter().cloned()));
        }
        ("flet" | "labels", [Datum::List(definitions), body]) => {
            if let [Datum::List(definition)] = &definitions[..]
                && let [name, rest @ ..] = &definition[..]
            {
                let lambda = list!["lambda"].with(rest.iter().cloned());
                forms.push(substitute(body, name, &[lambda]));
            }
        }
        _ => {}
    }
    forms.into_iter().map(|form| vec![form]).chain([operands.to_vec()]).collect()
}

/// Gives the form's own names the first letters of the alphabet.
fn renamings(whole: &Datum) -> Edits<'_> {
    let mut names: Vec<&Datum> = Vec::new();
    for part in whole.parts().take(MOST_PARTS_FOR_REWRITES) {
        if part.symbol().is_some_and(is_own_name) && !names.contains(&part) {
            names.push(part);
        }
    }
    let mut letters = ('a'..='z').filter(|&letter| letter != 't');
    let renamed = names.iter().filter(|name| name.symbol().is_some_and(|it| !it.starts_with(':')));
    let renamed: Vec<_> =
        renamed.map_while(|name| Some((*name, Datum::from(letters.next()?.to_string())))).collect();
    let all =
        rebuild(whole, &|part| Some(vec![renamed.iter().find(|(old, _)| *old == part)?.1.clone()]));
    Box::new(std::iter::once(all))
}

fn is_own_name(name: &str) -> bool {
    vocabulary().all(|word| word != name)
}

/// Every part but the whole, each before those inside it.
fn places(whole: &Datum) -> impl Iterator<Item = (Path, &Datum)> {
    let mut pending = vec![(Path::new(), whole)];
    let all = std::iter::from_fn(move || {
        let (path, part) = pending.pop()?;
        let items = part.list().unwrap_or_default().iter().enumerate().rev();
        pending.extend(items.map(|(index, item)| ([&path[..], &[index]].concat(), item)));
        Some((path, part))
    });
    all.skip(1)
}

fn part_at<'a>(whole: &'a Datum, path: &[usize]) -> Option<&'a Datum> {
    path.iter().try_fold(whole, |part, &index| part.list()?.get(index))
}

/// Splices `new` in place of the part at `path`.
fn replace(whole: &Datum, path: &[usize], new: &[Datum]) -> Datum {
    let old = part_at(whole, path);
    rebuild(whole, &|part| old.is_some_and(|old| std::ptr::eq(old, part)).then(|| new.to_vec()))
}

/// Splices `new` in place of each `old`.
fn substitute(whole: &Datum, old: &Datum, new: &[Datum]) -> Datum {
    rebuild(whole, &|part| (part == old).then(|| new.to_vec()))
}

fn without_empty_declarations(whole: Datum) -> Datum {
    let is_empty = |part: &Datum| match part.operation() {
        Some(("declare" | "ignore" | "ignorable", [])) | Some(("type", [_])) => Some(Vec::new()),
        _ => None,
    };
    if whole.parts().skip(1).any(|part| is_empty(part).is_some()) {
        without_empty_declarations(rebuild(&whole, &is_empty))
    } else {
        whole
    }
}

/// A copy in which each outermost part for which `change` has an answer is replaced by that.
fn rebuild(whole: &Datum, change: &impl Fn(&Datum) -> Option<Vec<Datum>>) -> Datum {
    let Datum::List(items) = whole else { return whole.clone() };
    let mut rebuilt = Vec::with_capacity(items.len());
    for item in items {
        match change(item) {
            Some(new) => rebuilt.extend(new),
            None => rebuilt.push(rebuild(item, change)),
        }
    }
    Datum::List(rebuilt)
}
