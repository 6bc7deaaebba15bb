//! The functions that a form may call without defining them.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use super::error::{Error, Limit, Result};
use super::value::{Heap, Value, Values};

pub(super) struct Builtin {
    pub name: &'static str,
    pub arity: RangeInclusive<usize>,
    pub action: Action,
}

type Single = for<'a> fn(&mut Heap<'a>, &[Value<'a>]) -> Result<Value<'a>>;
type Multiple = for<'a> fn(&mut Heap<'a>, &[Value<'a>]) -> Result<Values<'a>>;

/// What a function does with arguments whose number has been checked.
pub(super) enum Action {
    Single(Single),
    /// Always returns this many values.
    Several(usize, Multiple),
    Multiple(Multiple),
    /// An object to a generalized boolean.
    Predicate(fn(Value) -> bool),
    /// Integers to an integer, or `None` on overflow.
    Arithmetic(fn(&[i128]) -> Option<i128>),
    /// Integers to a generalized boolean.
    Test(fn(&[i128]) -> bool),
    Funcall,
    Apply,
}

const MANY: usize = usize::MAX;

pub(super) static BUILTINS: &[Builtin] = &[
    single("id", 1..=1, |_, x| Ok(x[0])),
    single("note", 1..=1, |heap, x| {
        heap.notes.push(x[0]);
        Ok(x[0])
    }),
    multiple("spread", 0..=MANY, |_, x| Ok(x.to_vec())),
    multiple("values", 0..=MANY, |_, x| Ok(x.to_vec())),
    multiple("values-list", 1..=1, |heap, x| heap.elements(x[0])),
    Builtin { name: "funcall", arity: 1..=MANY, action: Action::Funcall },
    Builtin { name: "apply", arity: 2..=MANY, action: Action::Apply },
    single("identity", 1..=1, |_, x| Ok(x[0])),
    single("list", 0..=MANY, |heap, x| heap.list(x)),
    single("list*", 1..=MANY, |heap, x| heap.prepend(&x[..x.len() - 1], x[x.len() - 1])),
    single("cons", 2..=2, |heap, x| heap.prepend(&x[..1], x[1])),
    single("car", 1..=1, |heap, x| Ok(heap.halves(x[0])?.0)),
    single("cdr", 1..=1, |heap, x| Ok(heap.halves(x[0])?.1)),
    single("first", 1..=1, |heap, x| Ok(heap.halves(x[0])?.0)),
    single("rest", 1..=1, |heap, x| Ok(heap.halves(x[0])?.1)),
    single("second", 1..=1, |heap, x| nth(heap, &[Value::Integer(1), x[0]])),
    single("third", 1..=1, |heap, x| nth(heap, &[Value::Integer(2), x[0]])),
    single("nth", 2..=2, nth),
    single("length", 1..=1, |heap, x| Ok(Value::Integer(heap.elements(x[0])?.len() as i128))),
    single("append", 0..=MANY, append),
    single("reverse", 1..=1, |heap, x| {
        let mut items = heap.elements(x[0])?;
        items.reverse();
        heap.list(&items)
    }),
    several("get-properties", 2..=2, 3, get_properties),
    single("not", 1..=1, |_, x| Ok((x[0] == Value::Nil).into())),
    single("null", 1..=1, |_, x| Ok((x[0] == Value::Nil).into())),
    predicate("consp", |x| matches!(x, Value::Cons(_))),
    predicate("listp", |x| matches!(x, Value::Nil | Value::Cons(_))),
    predicate("symbolp", |x| matches!(x, Value::Nil | Value::Symbol(_))),
    predicate("integerp", |x| matches!(x, Value::Integer(_))),
    single("eql", 2..=2, |heap, x| eql(heap, x[0], x[1]).map(Value::generalized)),
    single("eq", 2..=2, |heap, x| eq(heap, x[0], x[1]).map(Value::generalized)),
    several("floor", 1..=2, 2, |heap, x| divide(heap, x, Rounding::Down)),
    several("ceiling", 1..=2, 2, |heap, x| divide(heap, x, Rounding::Up)),
    several("truncate", 1..=2, 2, |heap, x| divide(heap, x, Rounding::TowardsZero)),
    several("round", 1..=2, 2, |heap, x| divide(heap, x, Rounding::Nearest)),
    single("mod", 2..=2, |heap, x| Ok(divide(heap, x, Rounding::Down)?[1])),
    single("rem", 2..=2, |heap, x| Ok(divide(heap, x, Rounding::TowardsZero)?[1])),
    arithmetic("+", 0..=MANY, |n| n.iter().copied().try_fold(0, i128::checked_add)),
    arithmetic("*", 0..=MANY, |n| n.iter().copied().try_fold(1, i128::checked_mul)),
    arithmetic("-", 1..=MANY, |n| match n {
        [only] => only.checked_neg(),
        _ => n[1..].iter().copied().try_fold(n[0], i128::checked_sub),
    }),
    arithmetic("1+", 1..=1, |n| n[0].checked_add(1)),
    arithmetic("1-", 1..=1, |n| n[0].checked_sub(1)),
    arithmetic("abs", 1..=1, |n| n[0].checked_abs()),
    arithmetic("min", 1..=MANY, |n| n.iter().copied().min()),
    arithmetic("max", 1..=MANY, |n| n.iter().copied().max()),
    test("=", 1..=MANY, |n| n.is_sorted_by(i128::eq)),
    test("<", 1..=MANY, |n| n.is_sorted_by(i128::lt)),
    test(">", 1..=MANY, |n| n.is_sorted_by(i128::gt)),
    test("<=", 1..=MANY, |n| n.is_sorted_by(i128::le)),
    test(">=", 1..=MANY, |n| n.is_sorted_by(i128::ge)),
    test("zerop", 1..=1, |n| n[0] == 0),
    test("plusp", 1..=1, |n| n[0] > 0),
    test("minusp", 1..=1, |n| n[0] < 0),
    test("evenp", 1..=1, |n| n[0] % 2 == 0),
    test("oddp", 1..=1, |n| n[0] % 2 != 0),
];

impl Builtin {
    pub fn named(name: &str) -> Option<&'static Self> {
        BUILTINS.iter().find(|builtin| builtin.name == name)
    }
}

type Arity = RangeInclusive<usize>;

const fn single(name: &'static str, arity: Arity, run: Single) -> Builtin {
    Builtin { name, arity, action: Action::Single(run) }
}

const fn multiple(name: &'static str, arity: Arity, run: Multiple) -> Builtin {
    Builtin { name, arity, action: Action::Multiple(run) }
}

const fn several(name: &'static str, arity: Arity, count: usize, run: Multiple) -> Builtin {
    Builtin { name, arity, action: Action::Several(count, run) }
}

const fn predicate(name: &'static str, run: fn(Value) -> bool) -> Builtin {
    Builtin { name, arity: 1..=1, action: Action::Predicate(run) }
}

const fn arithmetic(name: &'static str, arity: Arity, run: fn(&[i128]) -> Option<i128>) -> Builtin {
    Builtin { name, arity, action: Action::Arithmetic(run) }
}

const fn test(name: &'static str, arity: Arity, run: fn(&[i128]) -> bool) -> Builtin {
    Builtin { name, arity, action: Action::Test(run) }
}

fn nth<'a>(heap: &mut Heap<'a>, arguments: &[Value<'a>]) -> Result<Value<'a>> {
    let index = usize::try_from(heap.integer(arguments[0])?);
    let index = index.map_err(|_| heap.is_not(arguments[0], "an index"))?;
    Limit::Values.check(index)?;
    Ok(super::value::nth_value(&heap.elements(arguments[1])?, index))
}

fn append<'a>(heap: &mut Heap<'a>, lists: &[Value<'a>]) -> Result<Value<'a>> {
    let Some((&last, others)) = lists.split_last() else { return Ok(Value::Nil) };
    others.iter().try_rfold(last, |tail, &list| {
        let items = heap.elements(list)?;
        heap.prepend(&items, tail)
    })
}

fn get_properties<'a>(heap: &mut Heap<'a>, arguments: &[Value<'a>]) -> Result<Values<'a>> {
    let (properties, wanted) = (heap.elements(arguments[0])?, heap.elements(arguments[1])?);
    if properties.len() % 2 != 0 {
        return Err(heap.is_not(arguments[0], "a property list"));
    }
    heap.spend(properties.len() * wanted.len())?;
    for at in (0..properties.len()).step_by(2) {
        for &indicator in &wanted {
            if eq(heap, properties[at], indicator)? {
                return Ok(vec![indicator, properties[at + 1], heap.list(&properties[at..])?]);
            }
        }
    }
    Ok(vec![Value::Nil; 3])
}

/// A compiler may copy or merge constants, rest lists and closures, so their identity is open.
fn eql(heap: &Heap, left: Value, right: Value) -> Result<bool> {
    use Value::{Builtin, Closure, Cons};
    match (left, right) {
        (Cons(_), Cons(_)) | (Builtin(_) | Closure(_), Builtin(_) | Closure(_)) => {
            Err(Error::Undefined("it depends on the identity of lists or functions".to_owned()))
        }
        (Value::Nil, _) | (_, Value::Nil) => Ok(left == right),
        _ => Ok(heap.identify(left) == heap.identify(right)),
    }
}

fn eq(heap: &Heap, left: Value, right: Value) -> Result<bool> {
    if matches!(left, Value::Integer(_)) && left == right {
        return Err(Error::Undefined("it compares equal integers with `eq`".to_owned()));
    }
    eql(heap, left, right)
}

#[derive(Clone, Copy)]
enum Rounding {
    Down,
    Up,
    TowardsZero,
    Nearest,
}

fn divide<'a>(heap: &Heap<'a>, arguments: &[Value<'a>], rounding: Rounding) -> Result<Values<'a>> {
    let number = heap.integer(arguments[0])?;
    let divisor = arguments.get(1).map_or(Ok(1), |&divisor| heap.integer(divisor))?;
    if divisor == 0 {
        return Err(Error::Undefined("it divides by zero".to_owned()));
    }
    let quotient = number.checked_div(divisor).ok_or(Error::TooLarge(Limit::Integer))?;
    let remainder = number % divisor;
    // The sign of the fraction that truncation dropped.
    let outwards = remainder.signum() * divisor.signum();
    let rounds_outwards = match rounding {
        Rounding::Down => outwards < 0,
        Rounding::Up => outwards > 0,
        Rounding::TowardsZero => false,
        Rounding::Nearest => match (2 * remainder.unsigned_abs()).cmp(&divisor.unsigned_abs()) {
            Ordering::Equal => quotient % 2 != 0,
            order => order.is_gt(),
        },
    };
    let step = if rounds_outwards { outwards } else { 0 };
    let remainder = remainder.wrapping_sub(step.wrapping_mul(divisor));
    Ok(vec![Value::Integer(quotient + step), Value::Integer(remainder)])
}
