//! Values as circuits over unknown bits. Equal gates are shared, so two values that are built
//! alike have the same numbers. Equal numbers prove equal values; unequal ones prove nothing.

use std::collections::HashMap;
use std::ops::Not;

/// The output of a gate or an input. The lowest bit of the number negates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bit(u32);

/// A number, lowest bit first.
pub type Value = Vec<Bit>;

impl Bit {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1);

    /// One of the inputs that [`Circuit::new`] was asked for.
    pub fn input(number: usize) -> Self {
        Self(2 * (number as u32 + 1))
    }

    /// Zero for a constant, and one more than its number for an input.
    pub fn node(self) -> usize {
        self.0 as usize / 2
    }

    fn plain(self) -> Self {
        Self(self.0 & !1)
    }
}

impl Not for Bit {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

pub fn constant(number: u64, bits: usize) -> Value {
    (0..bits).map(|bit| Bit((number >> bit & 1) as u32)).collect()
}

pub fn as_constant(value: &[Bit]) -> Option<u64> {
    value
        .iter()
        .rev()
        .try_fold(0, |high, bit| (bit.node() == 0).then(|| high << 1 | u64::from(bit.0)))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Gate {
    And,
    Xor,
}

pub struct Circuit {
    /// What each node is made from. An input is made from nothing.
    sources: Vec<[Bit; 2]>,
    gates: HashMap<(Gate, Bit, Bit), Bit>,
    /// Values that are a constant away from another, which is what makes addresses comparable.
    displaced: HashMap<Value, (Value, u64)>,
}

impl Circuit {
    pub fn new(inputs: usize) -> Self {
        let sources = vec![[Bit::ZERO; 2]; 1 + inputs];
        Self { sources, gates: HashMap::new(), displaced: HashMap::new() }
    }

    /// A bit about which nothing is known.
    pub fn unknown(&mut self) -> Bit {
        self.sources.push([Bit::ZERO; 2]);
        Bit::input(self.sources.len() - 2)
    }

    fn gate(&mut self, gate: Gate, one: Bit, other: Bit) -> Bit {
        *self.gates.entry((gate, one, other)).or_insert_with(|| {
            self.sources.push([one, other]);
            Bit::input(self.sources.len() - 2)
        })
    }

    pub fn and(&mut self, one: Bit, other: Bit) -> Bit {
        match (one.min(other), one.max(other)) {
            (low, high) if low == Bit::ZERO || low == !high => Bit::ZERO,
            (low, high) if low == Bit::ONE || low == high => high,
            (low, high) => self.gate(Gate::And, low, high),
        }
    }

    pub fn or(&mut self, one: Bit, other: Bit) -> Bit {
        !self.and(!one, !other)
    }

    pub fn xor(&mut self, one: Bit, other: Bit) -> Bit {
        let plain = match (one.min(other).plain(), one.max(other).plain()) {
            (low, high) if low == high => Bit::ZERO,
            (Bit::ZERO, high) => high,
            (low, high) => self.gate(Gate::Xor, low, high),
        };
        Bit(plain.0 ^ (one.0 ^ other.0) & 1)
    }

    pub fn choose(&mut self, condition: Bit, yes: Bit, no: Bit) -> Bit {
        let difference = self.xor(yes, no);
        let change = self.and(condition, difference);
        self.xor(no, change)
    }

    /// The sum, and the carry out of each bit.
    pub fn add(&mut self, one: &[Bit], other: &[Bit], mut carry: Bit) -> (Value, Value) {
        let add_bits = |(&one, &other)| {
            let differ = self.xor(one, other);
            let sum = self.xor(differ, carry);
            carry = self.choose(differ, carry, one);
            (sum, carry)
        };
        one.iter().zip(other).map(add_bits).unzip()
    }

    /// `value` as a base and a constant.
    pub fn split(&self, value: &[Bit]) -> (Value, u64) {
        let absolute = as_constant(value).map(|number| (constant(0, value.len()), number));
        absolute.or_else(|| self.displaced.get(value).cloned()).unwrap_or((value.to_vec(), 0))
    }

    pub fn displace(&mut self, value: &[Bit], by: u64) -> Value {
        let (base, offset) = self.split(value);
        let offset = offset.wrapping_add(by) & u64::MAX >> (64 - value.len());
        let (sum, _) = self.add(&base, &constant(offset, value.len()), Bit::ZERO);
        self.displaced.entry(sum.clone()).or_insert((base, offset));
        sum
    }

    /// For each node, the union of the marks on the `marked` bits that depend on it.
    pub fn spread(&self, marked: impl IntoIterator<Item = (Bit, u32)>) -> Vec<u32> {
        let mut marks = vec![0; self.sources.len()];
        marked.into_iter().for_each(|(bit, mark)| marks[bit.node()] |= mark);
        for (node, sources) in self.sources.iter().enumerate().rev() {
            sources.iter().for_each(|source| marks[source.node()] |= marks[node]);
        }
        marks
    }
}
