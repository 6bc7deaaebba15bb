//! Reads Haskell types.
//!
//! Only representations matter here, so every lifted type (`Maybe a`, `[Int]`, `a -> b`) reads as
//! [`Prim::Lifted`], and the arguments of a type constructor are checked for syntax alone.

use std::str::FromStr;

use winnow::ascii::{multispace1, till_line_ending};
use winnow::combinator::{alt, opt, repeat};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{one_of, take_until, take_while};

use super::types::{Prim, Type, Vector};

const LONGEST_TEXT: usize = 1 << 16;
const DEEPEST_NESTING: usize = 64;

const UNLIFTED: [&str; 18] = [
    "Array#",
    "ArrayArray#",
    "ByteArray#",
    "Compact#",
    "IOPort#",
    "MVar#",
    "MutVar#",
    "MutableArray#",
    "MutableArrayArray#",
    "MutableByteArray#",
    "PromptTag#",
    "SmallArray#",
    "SmallMutableArray#",
    "StableName#",
    "StackSnapshot#",
    "TVar#",
    "ThreadId#",
    "Weak#",
];
const OTHER_NAMES: [(&str, Prim); 5] = [
    ("State#", Prim::State),
    ("Proxy#", Prim::State),
    ("Void#", Prim::State),
    ("Unit#", Prim::State),
    ("StablePtr#", Prim::Addr),
];

/// Text that is not a type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}, at column {column}\n  {line}\n  {caret:>column$}", caret = "^")]
pub struct TypeError {
    /// What is wrong.
    pub problem: String,
    /// The line in which it is, or the part of a long line that is near it.
    pub line: String,
    /// The place in `line`, in characters from 1.
    pub column: usize,
}

impl FromStr for Type {
    type Err = TypeError;

    fn from_str(text: &str) -> Result<Self, TypeError> {
        let text = text.trim_start_matches('\u{feff}');
        let mut reader = Reader { text, rest: text, depth: 0 };
        if text.len() > LONGEST_TEXT {
            return Err(reader.error(format!("a type has at most {LONGEST_TEXT} bytes")));
        }
        let parsed = reader.function()?;
        reader.skip_space();
        if reader.rest.is_empty() { Ok(parsed) } else { Err(reader.error("expected the end")) }
    }
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
    depth: usize,
}

type Parsed = Result<Type, TypeError>;
const LIFTED: Type = Type::Prim(Prim::Lifted);

impl<'a> Reader<'a> {
    fn function(&mut self) -> Parsed {
        let mut parsed = self.application()?;
        while self.eat("->") || self.eat("→") {
            self.application()?;
            parsed = LIFTED;
        }
        Ok(parsed)
    }

    fn application(&mut self) -> Parsed {
        self.skip_space();
        let start = self.rest;
        let name = self.name();
        let head = if name.is_none() { self.bracketed()? } else { None };
        if name.is_none() && head.is_none() {
            return Err(self.error("expected a type"));
        }
        while self.argument()? {}
        head.or_else(|| name.and_then(prim_named).map(Type::Prim)).ok_or_else(|| {
            self.rest = start;
            self.error(format!("`{}` is not a primitive type", name.unwrap_or_default()))
        })
    }

    /// Skips one argument of a type constructor, if there is one.
    fn argument(&mut self) -> Result<bool, TypeError> {
        self.skip_space();
        let start = self.rest;
        match self.name() {
            // No common type takes an unboxed number, so this is a forgotten separator.
            Some(name) if name.ends_with('#') && prim_named(name) != Some(Prim::Unlifted) => {
                self.rest = start;
                Err(self.error(format!("expected `,` or `|` before `{name}`")))
            }
            Some(_) => Ok(true),
            None if start.starts_with("(#") => Err(self.error("expected `,` or `|` before `(#`")),
            None => Ok(self.bracketed()?.is_some()),
        }
    }

    fn bracketed(&mut self) -> Result<Option<Type>, TypeError> {
        if self.depth == DEEPEST_NESTING && self.rest.starts_with(['(', '[']) {
            return Err(self.error(format!("types nest at most {DEEPEST_NESTING} deep")));
        }
        self.depth += 1;
        let parsed = if self.eat("(#") {
            let (parts, separator) = self.parts(&[",", "|"], "#)")?;
            Some(if separator == "|" { Type::Sum(parts) } else { Type::Tuple(parts) })
        } else if self.eat("(") {
            let (parts, _) = self.parts(&[","], ")")?;
            Some(<[Type; 1]>::try_from(parts).map_or(LIFTED, |[only]| only))
        } else if self.eat("[") {
            self.parts(&[], "]")?;
            Some(LIFTED)
        } else {
            None
        };
        self.depth -= 1;
        Ok(parsed)
    }

    /// Types up to `close`, all divided by the same one of `separators`, which is returned too.
    fn parts(
        &mut self,
        mut separators: &'static [&'static str],
        close: &str,
    ) -> Result<(Vec<Type>, &'static str), TypeError> {
        let mut parts = Vec::new();
        if self.eat(close) {
            return Ok((parts, ""));
        }
        loop {
            parts.push(self.function()?);
            if self.eat(close) {
                return Ok((parts, separators.first().copied().unwrap_or_default()));
            }
            let Some(used) = separators.iter().position(|separator| self.eat(separator)) else {
                let choices: Vec<_> = separators.iter().map(|it| format!("`{it}` or ")).collect();
                return Err(self.error(format!("expected {}`{close}`", choices.concat())));
            };
            separators = &separators[used..=used];
        }
    }

    /// A name, without the module that qualifies it.
    fn name(&mut self) -> Option<&'a str> {
        let first = one_of(|c: char| c.is_alphabetic() || c == '_');
        let others = take_while(0.., |c: char| c.is_alphanumeric() || "_'.".contains(c));
        let name: Result<&str, EmptyError> =
            (first, others, opt('#')).take().parse_next(&mut self.rest);
        name.ok()?.rsplit('.').next()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.skip_space();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn skip_space(&mut self) {
        let line_comment = ("--", till_line_ending).void();
        let block_comment = ("{-", take_until(0.., "-}"), "-}").void();
        let space = alt((multispace1.void(), '\u{a0}'.void(), line_comment, block_comment));
        let _: Result<(), EmptyError> = repeat(0.., space).parse_next(&mut self.rest);
    }

    fn error(&self, problem: impl Into<String>) -> TypeError {
        const SHOWN: usize = 200;
        let read = &self.text[..self.text.len() - self.rest.len()];
        let mut before: Vec<_> =
            read.chars().rev().take_while(|&c| c != '\n').take(SHOWN).collect();
        before.reverse();
        let after = self.rest.chars().take_while(|&c| c != '\n' && c != '\r').take(SHOWN);
        let column = before.len() + 1;
        TypeError {
            problem: problem.into(),
            line: before.into_iter().chain(after).collect(),
            column,
        }
    }
}

fn prim_named(name: &str) -> Option<Prim> {
    if !name.ends_with('#') {
        return Some(Prim::Lifted);
    }
    let is = |known: &str| known.eq_ignore_ascii_case(name);
    let mut numbers = Prim::SCALARS.into_iter().chain(Vector::all().map(Prim::Vector));
    numbers
        .find(|prim| is(&prim.to_string()))
        .or_else(|| UNLIFTED.into_iter().any(is).then_some(Prim::Unlifted))
        .or_else(|| OTHER_NAMES.into_iter().find(|(known, _)| is(known)).map(|(_, prim)| prim))
}
