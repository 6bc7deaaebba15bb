//! The types that a form may declare. They matter because a compiler passes a declared integer
//! unboxed between local functions, and checks the values of `the` in place.

use super::datum::Datum;
use super::error::{Result, outside};
use super::value::{Heap, Value};

/// The symbols in type specifiers.
pub(super) const TYPE_NAMES: [&str; 6] =
    ["integer", "fixnum", "signed-byte", "symbol", "list", "function"];
/// The width of a fixnum in 32-bit CMUCL, the narrowest subject.
const FIXNUM_BITS: u32 = 30;

#[derive(Clone, Copy, Debug)]
pub(super) enum Type {
    Anything,
    SignedByte(u32),
    Symbol,
    List,
    Function,
}

impl Type {
    pub fn parse(specifier: &Datum) -> Result<Self> {
        if let Some(&[Datum::Integer(bits @ 1..=128)]) = specifier.operands_of("signed-byte") {
            return Ok(Self::SignedByte(bits as u32));
        }
        match specifier.symbol() {
            Some("t") => Ok(Self::Anything),
            Some("integer") => Ok(Self::SignedByte(i128::BITS)),
            Some("fixnum") => Ok(Self::SignedByte(FIXNUM_BITS)),
            Some("symbol") => Ok(Self::Symbol),
            Some("list") => Ok(Self::List),
            Some("function") => Ok(Self::Function),
            _ => Err(outside("type", specifier)),
        }
    }

    pub fn admits(self, value: Value, heap: &Heap) -> bool {
        if let Self::Anything = self {
            return true;
        }
        match (self, heap.identify(value)) {
            (Self::SignedByte(bits), Value::Integer(n)) => matches!(n >> (bits - 1), 0 | -1),
            (Self::Symbol, Value::Nil | Value::Symbol(_))
            | (Self::List, Value::Nil | Value::Cons(_))
            | (Self::Function, Value::Builtin(_) | Value::Closure(_)) => true,
            _ => false,
        }
    }
}

/// What `the` promises of a form's values.
///
/// The standard's pages on `the` and on the `values` type disagree over missing and surplus
/// values. This takes the stricter reading, under which both accept the form.
#[derive(Debug)]
pub(super) struct ValuesType {
    required: Vec<Type>,
    allows_more: bool,
}

impl ValuesType {
    pub fn parse(specifier: &Datum) -> Result<Self> {
        let Some(items) = specifier.operands_of("values") else {
            return Ok(Self { required: vec![Type::parse(specifier)?], allows_more: true });
        };
        let is = |item: &Datum, name| item.symbol() == Some(name);
        let (required, allows_more) = match items {
            [required @ .., rest, t] if is(rest, "&rest") && is(t, "t") => (required, true),
            [required @ .., optional] if is(optional, "&optional") => (required, false),
            required => (required, false),
        };
        Ok(Self { required: required.iter().map(Type::parse).collect::<Result<_>>()?, allows_more })
    }

    pub fn admits(&self, values: &[Value], heap: &Heap) -> bool {
        let count = self.required.len();
        (values.len() == count || self.allows_more && values.len() > count)
            && self.required.iter().zip(values).all(|(wanted, &value)| wanted.admits(value, heap))
    }
}
