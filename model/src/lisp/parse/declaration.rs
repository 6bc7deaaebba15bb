//! The declarations at the start of a body.

use std::collections::BTreeMap;

use super::{Entry, Parser, elements, special, variable_name};
use crate::lisp::datum::Datum;
use crate::lisp::error::{Result, malformed, outside};
use crate::lisp::policy::QUALITIES;
use crate::lisp::syntax::Variable;
use crate::lisp::types::Type;
use crate::lisp::vocabulary::{SPECIALS, is_predefined};

/// What one binding form declares, and which variables it has bound so far.
#[derive(Default)]
pub(super) struct Declarations<'a> {
    variables: BTreeMap<&'a str, Declared>,
    functions: Vec<&'a Datum>,
    /// How many type declarations leave out `type`, and qualities their level. Each is an oddity.
    abbreviations: usize,
    /// `let*` may bind a name again, unless a declaration would then be ambiguous.
    pub allows_rebinding: bool,
}

#[derive(Default)]
struct Declared {
    bound: bool,
    mentioned: bool,
    ignored: bool,
    special: bool,
    as_type: Option<Type>,
}

impl<'a> Declarations<'a> {
    /// Splits a body into its declarations and its forms.
    pub fn split(mut body: &'a [Datum]) -> Result<(Self, &'a [Datum])> {
        let mut declarations = Self::default();
        while let Some(specifiers) = body.first().and_then(|first| first.operands_of("declare")) {
            specifiers.iter().try_for_each(|specifier| declarations.add(specifier))?;
            body = &body[1..];
        }
        Ok((declarations, body))
    }

    fn add(&mut self, specifier: &'a Datum) -> Result<()> {
        let Some((head, operands)) = elements(specifier)?.split_first() else {
            return Err(malformed(specifier, "is not a declaration"));
        };
        match (head.symbol(), operands) {
            (Some(kind @ ("ignore" | "ignorable")), names) => {
                for name in names {
                    match name.operands_of("function") {
                        Some([function @ Datum::Symbol(_)]) => self.functions.push(function),
                        _ => self.mention(name)?.ignored |= kind == "ignore",
                    }
                }
            }
            (Some("special"), names) => {
                for name in names {
                    if name.symbol().is_some_and(is_predefined)
                        && !SPECIALS.iter().any(|&special| name.symbol() == Some(special))
                    {
                        return Err(malformed(name, "is predefined, so it cannot be special"));
                    }
                    self.mention(name)?.special = true;
                }
            }
            (Some("inline" | "notinline"), names)
                if names.iter().all(|it| it.symbol().is_some()) =>
            {
                self.functions.extend(names);
            }
            (Some("optimize"), qualities) => {
                qualities.iter().try_for_each(check_quality)?;
                self.abbreviations += qualities.iter().filter_map(Datum::symbol).count();
            }
            (Some("type"), [specifier, names @ ..]) => {
                self.add_type(Type::parse(specifier)?, names)?
            }
            (_, names) => {
                self.abbreviations += 1;
                self.add_type(Type::parse(head).map_err(|_| outside("declaration", head))?, names)?;
            }
        }
        Ok(())
    }

    fn add_type(&mut self, declared: Type, names: &'a [Datum]) -> Result<()> {
        names.iter().try_for_each(|name| match self.mention(name)?.as_type.replace(declared) {
            Some(_) => Err(outside("second type declaration of", name)),
            None => Ok(()),
        })
    }

    fn mention(&mut self, name: &'a Datum) -> Result<&mut Declared> {
        let declared = self.variables.entry(variable_name(name)?).or_default();
        declared.mentioned = true;
        Ok(declared)
    }
}

impl<'a> Parser<'a> {
    /// Brings a variable of the form that has these `declarations` into scope.
    pub(super) fn bind(
        &mut self,
        symbol: &'a Datum,
        declarations: &mut Declarations<'a>,
    ) -> Result<Variable<'a>> {
        let name = variable_name(symbol)?;
        let declared = declarations.variables.entry(name).or_default();
        if declared.bound && (declared.mentioned || !declarations.allows_rebinding) {
            return Err(malformed(name, "is bound twice by one form"));
        }
        declared.bound = true;
        self.oddities += usize::from(is_predefined(name) && !SPECIALS.contains(&name));
        let special = declared.special || SPECIALS.contains(&name);
        if special && (declared.ignored || declared.as_type.is_some()) {
            return Err(outside("declaration about the special variable", name));
        }
        self.varying.extend(special.then_some(name));
        let variable =
            Variable { name, special, declared: declared.as_type.unwrap_or(Type::Anything) };
        self.entries.push(Entry::Variable { variable, ignored: declared.ignored });
        Ok(variable)
    }

    /// Applies the declarations that are about no variable of this form. They cover its body only.
    pub(super) fn enter_body(&mut self, declarations: Declarations<'a>) -> Result<()> {
        self.oddities += declarations.abbreviations;
        for (name, declared) in declarations.variables.into_iter().filter(|(_, it)| !it.bound) {
            if !declared.special || declared.ignored || declared.as_type.is_some() {
                return Err(malformed(name, "is declared by a form that does not bind it"));
            }
            self.varying.insert(name);
            self.entries.push(Entry::Variable { variable: special(name), ignored: false });
        }
        declarations.functions.into_iter().try_for_each(|name| self.function(name).map(drop))
    }
}

fn check_quality(quality: &Datum) -> Result<()> {
    let name = match quality.list() {
        Some([name, Datum::Integer(0..=3)]) => name,
        _ => quality,
    };
    match name.symbol() {
        Some(name) if QUALITIES.contains(&name) => Ok(()),
        _ => Err(outside("optimisation quality", quality)),
    }
}
