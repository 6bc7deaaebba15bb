//! The reader. It takes only what prints back as the same integers, symbols and lists in any Lisp,
//! so a case cannot reach a reader macro or another package.

use winnow::Parser;
use winnow::ascii::till_line_ending;
use winnow::combinator::{alt, opt, repeat};
use winnow::error::ParserError;
use winnow::token::{take_till, take_until, take_while};

use super::datum::{Datum, list};
use super::error::{Error, Limit, Result, excerpt};

/// Reads the one datum in `text`.
pub(super) fn read(text: &str) -> Result<Datum> {
    Limit::Text.check(text.len())?;
    let text = text.trim_start_matches('\u{feff}');
    let mut input = text;
    let datum = datum(&mut input, 0).and_then(|datum| {
        blanks(&mut input)?;
        if input.is_empty() { Ok(datum) } else { Err(stop(input, "there is text after the form")) }
    });
    datum.map_err(|stop| match stop {
        Stop::Past(limit) => Error::TooLarge(limit),
        Stop::NoMatch { left } => unreadable(text, left, "this cannot be read".to_owned()),
        Stop::At { left, problem } => unreadable(text, left, problem),
    })
}

/// Why reading ended, with `left` bytes unread. Only `NoMatch` lets another alternative be tried.
enum Stop {
    NoMatch { left: usize },
    At { left: usize, problem: String },
    Past(Limit),
}

impl ParserError<&str> for Stop {
    type Inner = Self;

    fn from_input(input: &&str) -> Self {
        Self::NoMatch { left: input.len() }
    }

    fn is_backtrack(&self) -> bool {
        matches!(self, Self::NoMatch { .. })
    }

    fn into_inner(self) -> Result<Self, Self> {
        Ok(self)
    }
}

fn stop(at: &str, problem: impl Into<String>) -> Stop {
    Stop::At { left: at.len(), problem: problem.into() }
}

fn unreadable(text: &str, left: usize, problem: String) -> Error {
    let before = &text[..text.len() - left];
    let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
    Error::Unreadable { line: before.matches('\n').count() + 1, column, problem }
}

fn blanks(input: &mut &str) -> Result<(), Stop> {
    let blank = alt((
        take_while(1.., char::is_whitespace).void(),
        (';', till_line_ending).void(),
        ("#|", take_until(0.., "|#"), "|#").void(),
    ));
    repeat(0.., blank).parse_next(input)
}

fn datum(input: &mut &str, depth: usize) -> Result<Datum, Stop> {
    if depth > Limit::Nesting.most() {
        return Err(Stop::Past(Limit::Nesting));
    }
    blanks(input)?;
    let start = *input;
    match opt(alt(("(", ")", "'", "#'"))).parse_next(input)? {
        Some("(") => elements(input, start, depth + 1),
        Some(")") => Err(stop(start, "a form is missing before this parenthesis")),
        Some("'") => Ok(list!["quote", datum(input, depth + 1)?]),
        Some(_) => Ok(list!["function", datum(input, depth + 1)?]),
        None if input.is_empty() => Err(stop(start, "the text ends where a form should be")),
        None => {
            let ends_token = |c: char| c.is_whitespace() || "()';".contains(c);
            atom(take_till(1.., ends_token).parse_next(input)?, start)
        }
    }
}

fn elements(input: &mut &str, opening: &str, depth: usize) -> Result<Datum, Stop> {
    let mut items = Vec::new();
    loop {
        blanks(input)?;
        if opt(')').parse_next(input)?.is_some() {
            return Ok(Datum::List(items));
        } else if input.is_empty() {
            return Err(stop(opening, "this parenthesis is never closed"));
        }
        items.push(datum(input, depth)?);
    }
}

fn atom(token: &str, at: &str) -> Result<Datum, Stop> {
    let unsigned = token.strip_prefix(['+', '-']).unwrap_or(token);
    let digits = unsigned.strip_suffix('.').unwrap_or(unsigned);
    if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
        let integer = token.trim_end_matches('.').parse();
        return integer.map(Datum::Integer).map_err(|_| Stop::Past(Limit::Integer));
    }
    let name = token.strip_prefix(':').unwrap_or(token);
    let is_constituent = |c: char| c.is_ascii_alphanumeric() || "+-*/<>=!?%&_$".contains(c);
    let may_be_number = unsigned.starts_with(|c: char| c.is_ascii_digit());
    if name.is_empty()
        || !name.chars().all(is_constituent)
        || may_be_number && !matches!(token, "1+" | "1-")
    {
        let token = excerpt(token.replace(char::is_control, "\u{fffd}"));
        let subset = "the modelled subset, which has integers, plain symbols and proper lists";
        return Err(stop(at, format!("`{token}` is outside {subset}")));
    }
    Ok(token.to_ascii_lowercase().into())
}
