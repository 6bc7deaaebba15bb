//! Reads Haskell types.
//!
//! Only representations matter here, so every lifted type (`Maybe a`, `[Int]`, `a -> b`) reads as
//! [`Prim::Lifted`]. A text in which that would hide an unboxed part is refused, since it is either
//! a slip, like `(Int#, Double#)`, or a function, which [`FunctionType`] reads.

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

/// The type of a function, or of a value if there are no arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionType {
    /// What it takes, in order.
    pub arguments: Vec<Type>,
    /// What it returns once it has them all.
    pub result: Type,
}

impl FunctionType {
    fn of_value(result: Type) -> Self {
        Self { arguments: Vec::new(), result }
    }

    /// Its type as a field or an argument, where a function is a pointer.
    fn into_value(self) -> Type {
        if self.arguments.is_empty() { self.result } else { LIFTED }
    }
}

impl FromStr for FunctionType {
    type Err = TypeError;

    fn from_str(text: &str) -> Result<Self, TypeError> {
        let mut reader = Reader::new(text);
        if reader.text.len() > LONGEST_TEXT {
            return Err(reader.error(format!("a type has at most {LONGEST_TEXT} bytes")));
        }
        let parsed = reader.function()?;
        reader.skip_space();
        if reader.rest.is_empty() { Ok(parsed) } else { Err(reader.error("expected the end")) }
    }
}

impl FromStr for Type {
    type Err = TypeError;

    fn from_str(text: &str) -> Result<Self, TypeError> {
        let FunctionType { arguments, result } = text.parse()?;
        if arguments.is_empty() || arguments.iter().chain([&result]).all(|it| *it == LIFTED) {
            return Ok(result);
        }
        let arguments = Type::tuple_of(arguments);
        Err(Reader::new(text).error(format!(
            "expected the type of a value, not of a function: give its result, `{result}`, \
             or its arguments, `{arguments}`"
        )))
    }
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
    depth: usize,
}

type Parsed<T = FunctionType> = Result<T, TypeError>;
const LIFTED: Type = Type::Prim(Prim::Lifted);

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        Self { text, rest: text, depth: 0 }
    }

    fn function(&mut self) -> Parsed {
        let (mut arguments, mut last) = (Vec::new(), self.application()?);
        while self.eat("->") || self.eat("→") {
            arguments.push(last.into_value());
            last = self.application()?;
        }
        arguments.append(&mut last.arguments);
        Ok(FunctionType { arguments, result: last.result })
    }

    fn application(&mut self) -> Parsed {
        self.skip_space();
        let start = self.rest;
        let head = self.atom()?.ok_or_else(|| self.error("expected a type"))?;
        let name = Reader { rest: start, ..*self }.name();
        loop {
            self.skip_space();
            let start = self.rest;
            let Some(argument) = self.atom()?.map(FunctionType::into_value) else {
                return Ok(head);
            };
            if !name.is_some_and(|name| can_take(name, &argument)) {
                let text = start[..start.len() - self.rest.len()].trim_end();
                self.rest = start;
                return Err(self.error(match name.filter(|name| !name.ends_with('#')) {
                    Some(name) => format!(
                        "the boxed `{name}` cannot take the unboxed `{text}`: is a `,` or `|` missing?"
                    ),
                    None => format!("expected `,` or `|` before `{text}`"),
                }));
            }
        }
    }

    /// A name, or a type in brackets, if one comes next.
    fn atom(&mut self) -> Parsed<Option<FunctionType>> {
        let start = self.rest;
        let Some(name) = self.name() else { return self.bracketed() };
        let Some(prim) = prim_named(name) else {
            self.rest = start;
            return Err(self.error(format!("`{name}` is not a primitive type")));
        };
        Ok(Some(FunctionType::of_value(Type::Prim(prim))))
    }

    fn bracketed(&mut self) -> Parsed<Option<FunctionType>> {
        if self.depth == DEEPEST_NESTING && self.rest.starts_with(['(', '[']) {
            return Err(self.error(format!("types nest at most {DEEPEST_NESTING} deep")));
        }
        let start = self.rest;
        self.depth += 1;
        let parsed = if self.eat("(#") {
            let (parts, separator) = self.parts(&[",", "|"], "#)")?;
            let whole = if separator == "|" { Type::Sum } else { Type::Tuple };
            Some(FunctionType::of_value(whole(
                parts.into_iter().map(FunctionType::into_value).collect(),
            )))
        } else if self.eat("(") {
            Some(match <[_; 1]>::try_from(self.parts(&[","], ")")?.0) {
                Ok([only]) => only,
                Err(fields) => self.boxed(fields, start, "tuple", ": write `(#` and `#)`")?,
            })
        } else if self.eat("[") {
            let (element, _) = self.parts(&[], "]")?;
            Some(self.boxed(element, start, "list", "")?)
        } else {
            None
        };
        self.depth -= 1;
        Ok(parsed)
    }

    /// The boxed `container` that begins at `start`, all of whose `parts` must be lifted.
    fn boxed(
        &mut self,
        parts: Vec<FunctionType>,
        start: &'a str,
        container: &str,
        hint: &str,
    ) -> Parsed {
        let Some(unboxed) =
            parts.into_iter().map(FunctionType::into_value).find(|it| *it != LIFTED)
        else {
            return Ok(FunctionType::of_value(LIFTED));
        };
        self.rest = start;
        Err(self.error(format!("a boxed {container} cannot hold the unboxed `{unboxed}`{hint}")))
    }

    /// Types up to `close`, all divided by the same one of `separators`, which is returned too.
    fn parts(
        &mut self,
        mut separators: &'static [&'static str],
        close: &str,
    ) -> Parsed<(Vec<FunctionType>, &'static str)> {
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

/// Whether the type constructor `name` can be applied to `argument`. A number takes no argument,
/// and only GHC's own containers, such as `Array#`, take an unlifted one.
fn can_take(name: &str, argument: &Type) -> bool {
    let is = |known: &str| known.eq_ignore_ascii_case(name);
    if UNLIFTED.into_iter().any(is) || OTHER_NAMES.into_iter().any(|(known, _)| is(known)) {
        matches!(argument, Type::Prim(Prim::Lifted | Prim::Unlifted))
    } else {
        !name.ends_with('#') && *argument == LIFTED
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
