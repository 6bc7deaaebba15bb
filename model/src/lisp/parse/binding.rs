//! The forms that bind variables and functions.

use super::declaration::Declarations;
use super::operator::call;
use super::{Entry, Parser, elements};
use crate::lisp::datum::Datum;
use crate::lisp::error::{Result, malformed, outside};
use crate::lisp::syntax::{Defaulted, Expr, Lambda, Parameters};
use crate::lisp::vocabulary::{LAMBDA_LIST_KEYWORDS, is_predefined};

impl<'a> Parser<'a> {
    /// A function. One that has a `name` has a block of that name around its body.
    pub(super) fn lambda(
        &mut self,
        lambda_list: &'a Datum,
        body: &'a [Datum],
        name: Option<&'a str>,
    ) -> Result<Lambda<'a>> {
        self.nested(|parser| {
            let (mut declarations, body) = Declarations::split(body)?;
            let parameters = parser.parameters(lambda_list, &mut declarations)?;
            parser.enter_body(declarations)?;
            let body = match name {
                Some(name) => parser.block(name, body)?,
                None => parser.progn(body)?,
            };
            Ok(Lambda { parameters, body })
        })
    }

    pub(super) fn parallel_let(
        &mut self,
        bindings: &'a Datum,
        body: &'a [Datum],
    ) -> Result<Expr<'a>> {
        let bindings: Vec<_> = elements(bindings)?.iter().map(binding).collect::<Result<_>>()?;
        let values = bindings.iter().map(|(_, value)| self.progn(value)).collect::<Result<_>>()?;
        self.bind_values(bindings.iter().map(|(name, _)| *name), call("values", values), body)
    }

    /// `let*` is a call of a function that has only `&aux` parameters.
    pub(super) fn sequential_let(
        &mut self,
        bindings: &'a Datum,
        body: &'a [Datum],
    ) -> Result<Expr<'a>> {
        let (mut declarations, body) = Declarations::split(body)?;
        declarations.allows_rebinding = true;
        let auxiliary = self.auxiliaries(elements(bindings)?, &mut declarations)?;
        self.enter_body(declarations)?;
        let parameters = Parameters { auxiliary, ..Parameters::default() };
        let lambda = Lambda { parameters, body: self.progn(body)? };
        Ok(Expr::Call(Expr::Lambda(lambda.into()).into(), Vec::new()))
    }

    pub(super) fn bind_values(
        &mut self,
        names: impl Iterator<Item = &'a Datum>,
        values: Expr<'a>,
        body: &'a [Datum],
    ) -> Result<Expr<'a>> {
        let (mut declarations, body) = Declarations::split(body)?;
        let variables = names.map(|it| self.bind(it, &mut declarations)).collect::<Result<_>>()?;
        self.enter_body(declarations)?;
        Ok(Expr::MultipleValueBind(variables, values.into(), self.progn(body)?.into()))
    }

    pub(super) fn locally(&mut self, body: &'a [Datum]) -> Result<Expr<'a>> {
        let (declarations, body) = Declarations::split(body)?;
        self.enter_body(declarations)?;
        self.progn(body)
    }

    pub(super) fn local_functions(
        &mut self,
        recursive: bool,
        definitions: &'a Datum,
        body: &'a [Datum],
    ) -> Result<Expr<'a>> {
        let definitions = elements(definitions)?;
        let mut names = Vec::new();
        for definition in definitions {
            let name = function_name(definition)?;
            if names.contains(&name) {
                return Err(malformed(name, "is defined twice by one form"));
            }
            names.push(name);
        }
        let entries = || names.iter().copied().map(Entry::Function);
        if recursive {
            self.entries.extend(entries());
        }
        let definitions = names.iter().zip(definitions).map(|(&name, definition)| {
            let [_, lambda_list, body @ ..] = elements(definition)? else {
                return Err(malformed(definition, "has no lambda list"));
            };
            Ok((name, self.lambda(lambda_list, body, Some(name))?))
        });
        let definitions = definitions.collect::<Result<_>>()?;
        self.entries.extend(entries());
        Ok(Expr::Functions { recursive, definitions, body: self.locally(body)?.into() })
    }

    fn parameters(
        &mut self,
        lambda_list: &'a Datum,
        declarations: &mut Declarations<'a>,
    ) -> Result<Parameters<'a>> {
        let mut items = elements(lambda_list)?;
        self.oddities += usize::from(lambda_list.symbol().is_some());
        let mut parameters = Parameters::default();
        for name in section(&mut items) {
            parameters.required.push(self.bind(name, declarations)?);
        }
        let [optional, rest, keys, other_keys, auxiliary] = LAMBDA_LIST_KEYWORDS.map(|keyword| {
            items.split_first().filter(|(first, _)| first.symbol() == Some(keyword)).map(
                |(_, after)| {
                    items = after;
                    section(&mut items)
                },
            )
        });
        let is_well_formed = items.is_empty()
            && matches!(rest, None | Some([_]))
            && matches!((keys, other_keys), (_, None) | (Some(_), Some([])));
        if !is_well_formed {
            return Err(malformed(lambda_list, "is not an ordinary lambda list"));
        }
        for item in optional.unwrap_or_default() {
            let (name, details) = name_and_details(item);
            parameters.optional.push(self.defaulted(name, details, declarations)?);
        }
        if let Some([name]) = rest {
            parameters.rest = Some(self.bind(name, declarations)?);
        }
        parameters.keys = keys.map(|keys| self.keys(keys, declarations)).transpose()?;
        parameters.allows_other_keys = other_keys.is_some();
        parameters.auxiliary = self.auxiliaries(auxiliary.unwrap_or_default(), declarations)?;
        Ok(parameters)
    }

    fn keys(
        &mut self,
        items: &'a [Datum],
        declarations: &mut Declarations<'a>,
    ) -> Result<Vec<(&'a str, Defaulted<'a>)>> {
        let mut keys: Vec<(&str, _)> = Vec::new();
        for item in items {
            let (name, details) = name_and_details(item);
            let (keyword, name) = match name.list() {
                Some([keyword, name]) => (keyword.keyword(), name),
                _ => (name.symbol(), name),
            };
            let keyword = keyword.ok_or_else(|| outside("keyword parameter", item))?;
            if keys.iter().any(|(earlier, _)| *earlier == keyword) {
                return Err(malformed(item, "repeats a keyword"));
            }
            keys.push((keyword, self.defaulted(name, details, declarations)?));
        }
        Ok(keys)
    }

    fn auxiliaries(
        &mut self,
        items: &'a [Datum],
        declarations: &mut Declarations<'a>,
    ) -> Result<Vec<Defaulted<'a>>> {
        let auxiliary = |item| {
            let (name, value) = binding(item)?;
            self.defaulted(name, value, declarations)
        };
        items.iter().map(auxiliary).collect()
    }

    /// `details` are the default and the supplied-p variable, as far as they are given.
    fn defaulted(
        &mut self,
        name: &'a Datum,
        details: &'a [Datum],
        declarations: &mut Declarations<'a>,
    ) -> Result<Defaulted<'a>> {
        if details.len() > 2 {
            return Err(malformed(name, "has more than a default and a supplied-p variable"));
        }
        let default = self.progn(details.get(..1).unwrap_or_default())?;
        let variable = self.bind(name, declarations)?;
        let supplied = details.get(1).map(|name| self.bind(name, declarations)).transpose()?;
        Ok(Defaulted { variable, default, supplied })
    }
}

/// Takes the items before the next lambda-list keyword.
fn section<'a>(items: &mut &'a [Datum]) -> &'a [Datum] {
    let is_keyword = |item: &Datum| item.symbol().is_some_and(|name| name.starts_with('&'));
    let section;
    (section, *items) = items.split_at(items.iter().position(is_keyword).unwrap_or(items.len()));
    section
}

fn name_and_details(item: &Datum) -> (&Datum, &[Datum]) {
    item.list().and_then(<[Datum]>::split_first).unwrap_or((item, &[]))
}

/// A variable, and its initial form if it has one.
fn binding(item: &Datum) -> Result<(&Datum, &[Datum])> {
    let (name, value) = name_and_details(item);
    if value.len() <= 1 { Ok((name, value)) } else { Err(malformed(item, "is not a binding")) }
}

fn function_name(definition: &Datum) -> Result<&str> {
    match definition.operation() {
        Some((name, _)) if is_predefined(name) => {
            Err(malformed(name, "is predefined, so it cannot name a local function"))
        }
        Some((name, _)) if !name.starts_with(':') => Ok(name),
        _ => Err(malformed(definition, "does not define a function")),
    }
}
