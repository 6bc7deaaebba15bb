//! Simpler forms, for the minimiser.
//!
//! Edits are made on the text's tree with little regard for what it means, and the conformance
//! check then throws out those that are no longer programs. That check costs a hundredth of a
//! compilation, so it pays to propose many edits, and they cover a user's own forms too.

mod names;
mod reword;
mod tree;

use std::cmp::Reverse;
use std::collections::HashSet;

use self::names::{is_keyword, is_own_name, is_variable};
use self::reword::{plainer, simpler_operators};
use self::tree::{Path, part_at, places, rebuild, replace, substitute};
use super::datum::{Datum, NIL, list};
use super::feature;
use super::form::Form;
use super::vocabulary::{SPECIALS, is_predefined};

/// Pairs of deletions are quadratic in number, so they wait until a form is this small.
const MOST_PARTS_FOR_PAIRS: usize = 60;
/// Larger forms are first cut down by deleting and hoisting alone.
const MOST_PARTS_FOR_REWRITES: usize = 1_000;

type Edits<'a> = Box<dyn Iterator<Item = Datum> + 'a>;

type Stage = fn(&Datum) -> Edits;

impl Form {
    /// Conforming forms that are strictly simpler than this one, boldest first.
    pub fn smaller(&self) -> impl Iterator<Item = Self> + '_ {
        self.edited(&[
            cuts,
            deletions,
            keyword_deletions,
            substitutions,
            positional_deletions,
            promotions,
            swaps,
            rewrites,
            hoists,
            paired_deletions,
            renamings,
        ])
    }

    /// The few of those that most often keep a failure, for when each is slow to try.
    pub fn much_smaller(&self) -> impl Iterator<Item = Self> + '_ {
        self.edited(&[cuts, deletions, substitutions, swaps, positional_deletions, renamings])
    }

    fn edited(&self, stages: &'static [Stage]) -> impl Iterator<Item = Self> + '_ {
        let own_weight = weight(self.datum());
        let mut seen = HashSet::new();
        let edits = stages.iter().flat_map(|stage| stage(self.datum()));
        let forms = edits.filter_map(|edit| Self::new(without_empty_declarations(edit)).ok());
        forms.filter(|form| form.oddities <= self.oddities).filter(move |form| {
            let weight = weight(form.datum());
            weight < own_weight && seen.insert(weight)
        })
    }
}

/// Orders forms from simplest, with no endless descent.
fn weight(datum: &Datum) -> (usize, usize, usize, String) {
    let text = datum.to_string();
    (feature::cost(datum), datum.parts().count(), text.len(), text)
}

/// Replaces a compound form by a constant or by its last operands, largest form first. These few
/// edits do most of the work.
fn cuts(whole: &Datum) -> Edits<'_> {
    let mut compounds: Vec<_> = places(whole).filter(|(_, it)| it.operation().is_some()).collect();
    compounds.sort_by_cached_key(|(_, part)| Reverse(part.parts().count()));
    Box::new(compounds.into_iter().flat_map(move |(path, part)| {
        let operands = part.list().unwrap_or_default().iter().rev();
        let inner = operands.filter(|it| it.operation().is_some()).take(2).cloned();
        [0.into()].into_iter().chain(inner).map(move |new| replace(whole, &path, &[new]))
    }))
}

/// Replaces a part by a trivial form, or by any inside it, alone or as one arm of a branch.
fn hoists(whole: &Datum) -> Edits<'_> {
    const MOST_DESCENDANTS: usize = 60;
    let lists = places(whole).filter(|(_, part)| part.list().is_some());
    Box::new(lists.flat_map(move |(path, part)| {
        let inner = part.parts().skip(1).take(MOST_DESCENDANTS).cloned();
        let inner = Vec::from_iter(inner).into_iter();
        let is_form = part.operation().is_some_and(|(operator, _)| is_predefined(operator));
        let branches = inner.clone().filter(move |it| is_form && it.operation().is_some());
        let branches = branches.map(|it| list!["if", list!["id", 0], it, 0]);
        let replacements = [NIL, list!["values"]].into_iter().chain(inner).chain(branches);
        replacements.map(move |new| replace(whole, &path, &[new]))
    }))
}

/// Deletes a name wherever it stands, or else one element.
fn deletions(whole: &Datum) -> Edits<'_> {
    let names = own_names(whole).into_iter().map(|name| substitute(whole, name, &[]));
    Box::new(names.chain(places(whole).map(|(path, _)| replace(whole, &path, &[]))))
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

/// Makes an inner lambda the outer one, with the constants that follow it as its arguments.
fn promotions(whole: &Datum) -> Edits<'_> {
    Box::new(whole.parts().skip(1).filter_map(|part| {
        let items = part.list()?;
        let at = items.iter().position(|item| item.operands_of("lambda").is_some())?;
        let arguments = items[at + 1..].iter().flat_map(|item| match item.operation() {
            Some(("values" | "spread" | "list" | "id", operands)) => operands,
            _ => std::slice::from_ref(item),
        });
        Some(list![&items[at]].with(arguments.cloned()))
    }))
}

/// Deletes any two things that cannot go alone.
fn paired_deletions(whole: &Datum) -> Edits<'_> {
    let is_small = whole.parts().count() <= MOST_PARTS_FOR_PAIRS;
    let halfway = deletions(whole).take_while(move |_| is_small).map(without_empty_declarations);
    let broken = halfway.filter(|edit| Form::new(edit.clone()).is_err());
    Box::new(broken.flat_map(|edit| deletions(&edit).collect::<Vec<_>>()))
}

/// Deletes a keyword and the argument after it.
fn keyword_deletions(whole: &Datum) -> Edits<'_> {
    let keywords = places(whole).filter(|(_, part)| {
        part.list().unwrap_or_default().last().unwrap_or(part).symbol().is_some_and(is_keyword)
    });
    Box::new(keywords.map(|(path, _)| replace(&replace(whole, &path, &[]), &path, &[])))
}

/// Deletes a parameter together with the operand at the same position in some call.
fn positional_deletions(whole: &Datum) -> Edits<'_> {
    let lambda_lists = whole.parts().filter_map(|part| {
        let (operator, operands) = part.operation()?;
        let binds = matches!(operator, "lambda" | "multiple-value-bind") || is_own_name(operator);
        operands.first()?.list().filter(|_| binds)
    });
    let parameters = lambda_lists.flat_map(|items| {
        let positional =
            items.iter().take_while(|it| !matches!(it.symbol(), Some("&rest" | "&key")));
        positional.filter(|it| it.symbol() != Some("&optional")).enumerate()
    });
    Box::new(parameters.flat_map(move |(index, parameter)| {
        let unbound = substitute(whole, parameter, &[]);
        let lists = places(&unbound).map(|(path, _)| path).chain([Path::new()]);
        let arguments =
            lists.flat_map(|path| [1, 2].map(|skip| [&path[..], &[index + skip]].concat()));
        let arguments = arguments.filter(|path| part_at(&unbound, path).is_some());
        arguments
            .take(MOST_PARTS_FOR_PAIRS)
            .map(|path| replace(&unbound, &path, &[]))
            .collect::<Vec<_>>()
    }))
}

/// Swaps an operator for a simpler one, or a special variable for a lexical one.
fn swaps(whole: &Datum) -> Edits<'_> {
    let operators = places(whole).flat_map(move |(path, part)| {
        simpler_operators(part).map(move |new| replace(whole, &path, &[new]))
    });
    let lexical =
        |name: &'static str| substitute(whole, &name.into(), &[name.replace('*', "%").into()]);
    Box::new(operators.chain(SPECIALS.into_iter().map(lexical)))
}

/// Puts a part in plainer words.
fn rewrites(whole: &Datum) -> Edits<'_> {
    let places = places(whole).take(MOST_PARTS_FOR_REWRITES);
    Box::new(places.flat_map(move |(path, part)| {
        plainer(part).into_iter().map(move |new| replace(whole, &path, &new))
    }))
}

/// Gives the form's own names the first letters of the alphabet.
fn renamings(whole: &Datum) -> Edits<'_> {
    let mut letters = ('a'..='z').filter(|&letter| letter != 't');
    let renamed = own_names(whole).into_iter();
    let renamed: Vec<_> =
        renamed.map_while(|name| Some((name, Datum::from(letters.next()?.to_string())))).collect();
    let all =
        rebuild(whole, &|part| Some(vec![renamed.iter().find(|(old, _)| *old == part)?.1.clone()]));
    Box::new(std::iter::once(all))
}

/// The variables, functions and blocks that the form names, each once.
fn own_names(whole: &Datum) -> Vec<&Datum> {
    let mut seen = HashSet::new();
    let parts = whole.parts().take(MOST_PARTS_FOR_REWRITES);
    parts.filter(|part| is_variable(part) && seen.insert(*part)).collect()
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
