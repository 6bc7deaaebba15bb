//! Run-time objects, and the heap that holds them.
//!
//! Objects refer to each other by index, so no structure is too deep to drop. Every operation that
//! walks one spends steps, so shared structure cannot make it slow.

use std::cell::Cell;
use std::fmt::Write;

use super::datum::Datum;
use super::error::{Error, Limit, Result, excerpt};

/// What stands for any function in an [`Outcome`](super::Outcome).
pub const A_FUNCTION: &str = ":a-function";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Value<'a> {
    Nil,
    /// The true value of a predicate or a supplied-p variable, which may be any object but `nil`.
    True,
    Integer(i128),
    Symbol(&'a str),
    Cons(usize),
    /// A predefined function, by name.
    Builtin(&'static str),
    Closure(usize),
}

pub(super) type Values<'a> = Vec<Value<'a>>;

impl Value<'_> {
    /// A generalized boolean, where [`Value::from`] gives `t` or `nil`.
    pub fn generalized(truth: bool) -> Self {
        if truth { Self::True } else { Self::Nil }
    }
}

impl From<bool> for Value<'_> {
    fn from(truth: bool) -> Self {
        if truth { Self::Symbol("t") } else { Self::Nil }
    }
}

/// The value at `index`, where missing values count as `nil`.
pub(super) fn nth_value<'a>(values: &[Value<'a>], index: usize) -> Value<'a> {
    values.get(index).copied().unwrap_or(Value::Nil)
}

#[derive(Default)]
pub(super) struct Heap<'a> {
    conses: Vec<(Value<'a>, Value<'a>)>,
    steps: usize,
    /// The arguments of `note`, in order.
    pub notes: Values<'a>,
    /// Whether anything has depended on which object a [`Value::True`] is.
    pub assumed_t: Cell<bool>,
}

impl<'a> Heap<'a> {
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps += steps;
        Limit::Steps.check(self.steps)
    }

    /// `value`, for an operation that can tell one true object from another. Evaluation goes on
    /// with `t`, which is the usual choice, and the assumption is recorded.
    pub fn identify<'v>(&self, value: Value<'v>) -> Value<'v> {
        if value != Value::True {
            return value;
        }
        self.assumed_t.set(true);
        true.into()
    }

    pub fn constant(&mut self, datum: &'a Datum) -> Result<Value<'a>> {
        match datum {
            Datum::Integer(integer) => Ok(Value::Integer(*integer)),
            Datum::Symbol(name) if name == "nil" => Ok(Value::Nil),
            Datum::Symbol(name) => Ok(Value::Symbol(name)),
            Datum::List(items) => {
                let items: Values =
                    items.iter().map(|it| self.constant(it)).collect::<Result<_>>()?;
                self.list(&items)
            }
        }
    }

    pub fn list(&mut self, items: &[Value<'a>]) -> Result<Value<'a>> {
        self.prepend(items, Value::Nil)
    }

    pub fn prepend(&mut self, items: &[Value<'a>], tail: Value<'a>) -> Result<Value<'a>> {
        self.spend(items.len())?;
        Ok(items.iter().rfold(tail, |tail, &item| {
            self.conses.push((item, tail));
            Value::Cons(self.conses.len() - 1)
        }))
    }

    /// The `car` and `cdr`.
    pub fn halves(&self, list: Value<'a>) -> Result<(Value<'a>, Value<'a>)> {
        match list {
            Value::Nil => Ok((Value::Nil, Value::Nil)),
            Value::Cons(index) => Ok(self.conses[index]),
            other => Err(self.is_not(other, "a list")),
        }
    }

    pub fn elements(&mut self, list: Value<'a>) -> Result<Values<'a>> {
        let (items, tail) = self.dotted(list);
        self.spend(items.len())?;
        if tail == Value::Nil { Ok(items) } else { Err(self.is_not(list, "a proper list")) }
    }

    pub fn integer(&self, value: Value<'a>) -> Result<i128> {
        match value {
            Value::Integer(integer) => Ok(integer),
            other => Err(self.is_not(other, "an integer")),
        }
    }

    pub fn is_not(&self, value: Value<'a>, wanted: &str) -> Error {
        let mut text = String::new();
        // Whatever was printed before a limit was reached is enough for an excerpt.
        self.print(value, 0, &mut 0, &mut text).ok();
        Error::Undefined(format!("`{}` is not {wanted}", excerpt(text)))
    }

    /// `values` as the text of a list.
    pub fn show(&mut self, values: &[Value<'a>]) -> Result<String> {
        let list = self.list(values)?;
        let mut text = String::new();
        self.print(list, 0, &mut 0, &mut text)?;
        Ok(text)
    }

    fn dotted(&self, mut list: Value<'a>) -> (Values<'a>, Value<'a>) {
        let mut items = Vec::new();
        while let Value::Cons(index) = list {
            items.push(self.conses[index].0);
            list = self.conses[index].1;
        }
        (items, list)
    }

    fn print(
        &self,
        value: Value<'a>,
        depth: usize,
        count: &mut usize,
        text: &mut String,
    ) -> Result<()> {
        *count += 1;
        Limit::Result.check(*count)?;
        Limit::Nesting.check(depth)?;
        match value {
            Value::Nil => text.push_str("nil"),
            Value::True => self.print(self.identify(value), depth, count, text)?,
            Value::Integer(integer) => write!(text, "{integer}").expect("strings take any text"),
            Value::Symbol(name) => text.push_str(name),
            Value::Builtin(_) | Value::Closure(_) => text.push_str(A_FUNCTION),
            Value::Cons(_) => {
                let (items, tail) = self.dotted(value);
                for (index, item) in items.into_iter().enumerate() {
                    text.push(if index == 0 { '(' } else { ' ' });
                    self.print(item, depth + 1, count, text)?;
                }
                if tail != Value::Nil {
                    text.push_str(" . ");
                    self.print(tail, depth + 1, count, text)?;
                }
                text.push(')');
            }
        }
        Ok(())
    }
}
