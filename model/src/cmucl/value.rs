//! The values of a case. Each is named after its origin, so a stray one tells where it came from.

use std::fmt;

use super::convention::WordSize;

/// See [`Case::MOST_VALUES`](super::Case::MOST_VALUES).
pub(super) const MOST_VALUES: u8 = 160;

/// A function's number. The root is 0, and the others follow in the order of their first call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FunctionId(pub u8);

impl FunctionId {
    /// The most functions in a case.
    pub const COUNT: usize = 32;

    /// Returns this number, and advances to the next.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self(self.0 + 1))
    }

    /// The first `count` of the constants that this function has in `role`.
    #[inline]
    pub fn values(self, role: Role, count: u8) -> Values {
        let first = u16::from(self.0) * Value::PER_FUNCTION + role.first();
        Values { first: Value(first), count }
    }
}

/// What a constant is to the function that it is named after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The function's caller passes the constant.
    Argument,
    /// The function returns the constant.
    Result,
    /// The function keeps the constant in its frame.
    Local,
    /// The function's closure holds the constant.
    Captured,
    /// The function keeps these bits in its non-descriptor section, where no collector may change them.
    Raw,
}

impl Role {
    /// Every role.
    pub const ALL: [Self; 5] =
        [Self::Argument, Self::Result, Self::Local, Self::Captured, Self::Raw];

    /// How many constants a function can have in this role.
    pub const fn capacity(self) -> u8 {
        match self {
            Self::Argument | Self::Result => MOST_VALUES,
            Self::Local | Self::Raw => 16,
            Self::Captured => 1,
        }
    }

    #[inline]
    fn first(self) -> u16 {
        Self::ALL[..self as usize].iter().map(|role| u16::from(role.capacity())).sum()
    }
}

/// One constant, by its index in the pool that all functions share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Value(pub u16);

impl Value {
    /// The size of each function's part of the pool.
    pub const PER_FUNCTION: u16 = 512;
    /// The size of the pool.
    pub const COUNT: u16 = FunctionId::COUNT as u16 * Self::PER_FUNCTION;

    /// Whether it is bits that only look like a pointer.
    pub fn is_raw(self) -> bool {
        matches!(self.origin(), Some((Role::Raw, _)))
    }

    /// The role of this constant and its index in that role, unless it has none.
    pub fn origin(self) -> Option<(Role, u8)> {
        let offset = self.0 % Self::PER_FUNCTION;
        Role::ALL.into_iter().find_map(|role| {
            let index = u8::try_from(offset.checked_sub(role.first())?).ok()?;
            (index < role.capacity()).then_some((role, index))
        })
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.origin() {
            Some((Role::Argument, index)) => write!(f, "argument {index}"),
            Some((Role::Result, index)) => write!(f, "value {index}"),
            Some((Role::Local, index)) => write!(f, "local {index}"),
            Some((Role::Captured, _)) => write!(f, "the captured value"),
            Some((Role::Raw, index)) => write!(f, "raw word {index}"),
            None => write!(f, "an unused constant"),
        }?;
        write!(f, " of function {}", self.0 / Self::PER_FUNCTION)
    }
}

/// Consecutive constants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Values {
    /// The first.
    pub first: Value,
    /// How many there are.
    pub count: u8,
}

impl Values {
    /// The first `count`, or all if there are fewer.
    pub fn take(self, count: u8) -> Self {
        Self { count: self.count.min(count), ..self }
    }

    /// All but the first `count`.
    pub fn skip(self, count: u8) -> Self {
        let first = Value(self.first.0 + u16::from(count));
        Self { first, count: self.count.saturating_sub(count) }
    }

    /// Each of them.
    pub fn iter(self) -> impl Iterator<Item = Value> {
        (self.first.0..self.first.0 + u16::from(self.count)).map(Value)
    }
}

/// The words that stand for values. Nothing is mapped at their addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Heap {
    first: u64,
    /// The difference between the words of consecutive values. It changes more than one byte and
    /// both halves, so that a narrow move cannot pass on what a neighbour left behind.
    pub(super) stride: u64,
}

impl Heap {
    /// Fixnums, which code lifted from a Lisp can hold as immediates.
    pub const FIXNUMS: Self = Self { first: 0x0100_0000, stride: 0x110 };
    const OBJECTS: Self = Self { first: 0x0b1e_0000_9000_0007, stride: 0x1_0000_0110 };
    /// An address is reused only after this many collections.
    const SPACES: u64 = 256;

    /// Tagged pointers, before any collection.
    #[inline]
    pub fn objects(size: WordSize) -> Self {
        Self {
            first: size.truncate(Self::OBJECTS.first),
            stride: size.truncate(Self::OBJECTS.stride),
        }
    }

    /// The word for `value`.
    #[inline]
    pub fn word(self, value: Value) -> u64 {
        self.first + u64::from(value.0) * self.stride
    }

    /// The value for which `word` stands.
    pub fn value(self, word: u64) -> Option<Value> {
        let offset = word.wrapping_sub(self.first);
        let is_object = offset < self.space() && offset.is_multiple_of(self.stride);
        is_object.then(|| Value((offset / self.stride) as u16))
    }

    /// The value for which `word` stands in the heap after some number of collections.
    pub fn value_at_any_time(word: u64, size: WordSize) -> Option<Value> {
        let heap = Self::objects(size);
        heap.after(word.checked_sub(heap.first)? / heap.space()).value(word)
    }

    /// The heap of objects once each has moved.
    pub fn moved(self, size: WordSize) -> Self {
        let heap = Self::objects(size);
        heap.after((self.first - heap.first) / heap.space() + 1)
    }

    fn after(self, collections: u64) -> Self {
        Self { first: self.first + collections % Self::SPACES * self.space(), ..self }
    }

    fn space(self) -> u64 {
        u64::from(Value::COUNT) * self.stride
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_constant_knows_its_origin() {
        for role in Role::ALL {
            for (value, index) in FunctionId(31).values(role, role.capacity()).iter().zip(0..) {
                assert_eq!(value.origin(), Some((role, index)));
                assert!(value.0 < Value::COUNT);
            }
        }
        let third = FunctionId(2).values(Role::Result, 4).skip(3).first;
        assert_eq!(third.to_string(), "value 3 of function 2");
    }

    #[test]
    fn a_collection_makes_every_old_word_stale() {
        let value = Value(Value::COUNT - 1);
        let (size, heap) = (WordSize::Four, Heap::objects(WordSize::Four));
        let (old, new) = (heap.word(value), heap.moved(size).word(value));
        assert_eq!(heap.moved(size).value(old), None);
        assert_eq!(heap.moved(size).value(new), Some(value));
        assert_eq!([old, new].map(|it| Heap::value_at_any_time(it, size)), [Some(value); 2]);
        assert_eq!((0..Heap::SPACES).fold(heap, |heap, _| heap.moved(size)), heap);
    }
}
