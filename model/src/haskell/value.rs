//! The value that a program carries, and the slots in which it travels.

use crate::ghci::{Prim, Rep, Type, payload_slots, slots_used};

/// Odd, so that its first 256 multiples differ even in their lowest byte.
const STRIDE: u64 = 0x9e37_79b9_7f4a_7c15;
const LAST_CHAR: u64 = 0x10_ffff;

/// A value of an unboxed type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// One component.
    Leaf(Leaf),
    /// A tuple.
    Tuple(Vec<Value>),
    /// One alternative of a sum.
    Sum {
        /// The types of all the alternatives.
        alternatives: Vec<Type>,
        /// Which of them this is, from 0.
        chosen: usize,
        /// What it holds.
        payload: Box<Value>,
    },
}

/// A component with no unboxed structure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leaf {
    /// Its position in the value, from the left.
    pub index: usize,
    /// Its type.
    pub prim: Prim,
    /// Its bits, or for a pointer the word that the object holds.
    pub bits: u64,
}

/// What one of the flattened values of a type holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occupant {
    /// A leaf.
    Leaf(Leaf),
    /// A sum's tag, which counts from 1.
    Tag(usize),
    /// Nothing: it belongs to another alternative.
    Vacant,
}

/// What chooses one value of a type. The fields follow those of a [`Program`](super::Program).
#[derive(Clone, Copy)]
pub(super) struct Style {
    pub variant: usize,
    pub rotation: usize,
    pub extremes: bool,
    pub points_to_constructors: bool,
    pub word_bytes: u8,
}

impl Value {
    /// How many values it takes to visit every alternative of every sum in a type. The fields of
    /// a tuple go through theirs side by side.
    pub fn variants(of: &Type) -> usize {
        let of_parts = of.parts().iter().map(Self::variants);
        match of {
            Type::Sum(_) => of_parts.sum(),
            _ => of_parts.max().unwrap_or(1),
        }
    }

    pub(super) fn of(of: &Type, style: Style) -> Self {
        let mut count = 0;
        Self::build(of, style.variant, &mut |prim| {
            let index = count;
            count += 1;
            let position = (style.rotation + index) as u64;
            Leaf { index, prim, bits: bits(prim, position, style) }
        })
    }

    fn build(of: &Type, variant: usize, leaf: &mut impl FnMut(Prim) -> Leaf) -> Self {
        match of {
            Type::Prim(prim) => Self::Leaf(leaf(*prim)),
            Type::Tuple(fields) => {
                Self::Tuple(fields.iter().map(|field| Self::build(field, variant, leaf)).collect())
            }
            Type::Sum(alternatives) => {
                let (mut chosen, mut variant) = (0, variant % Self::variants(of));
                while let Some(rest) = variant.checked_sub(Self::variants(&alternatives[chosen])) {
                    (chosen, variant) = (chosen + 1, rest);
                }
                let payload = Box::new(Self::build(&alternatives[chosen], variant, leaf));
                Self::Sum { alternatives: alternatives.clone(), chosen, payload }
            }
        }
    }

    /// The leaves, from the left.
    pub fn leaves(&self) -> Vec<Leaf> {
        match self {
            Self::Leaf(leaf) => vec![*leaf],
            Self::Tuple(fields) => fields.iter().flat_map(Self::leaves).collect(),
            Self::Sum { payload, .. } => payload.leaves(),
        }
    }

    /// The field at this position of a tuple, or else the whole value, if that is a leaf.
    pub(super) fn part_as_leaf(&self, at: usize) -> Option<Leaf> {
        let part = if let Self::Tuple(fields) = self { fields.get(at)? } else { self };
        if let Self::Leaf(leaf) = part { Some(*leaf) } else { None }
    }

    /// The leaves whose bits a program can report. Bytecode has no way to look into a vector.
    pub fn visible_leaves(&self) -> impl Iterator<Item = Leaf> + use<> {
        self.leaves().into_iter().filter(|leaf| !matches!(leaf.prim, Prim::State | Prim::Vector(_)))
    }

    /// What each value of [`Type::flatten`] holds.
    pub fn slots(&self) -> Vec<Occupant> {
        match self {
            Self::Leaf(leaf) => {
                leaf.prim.rep().map(|_| Occupant::Leaf(*leaf)).into_iter().collect()
            }
            Self::Tuple(fields) => fields.iter().flat_map(Self::slots).collect(),
            Self::Sum { alternatives, chosen, payload } => {
                let reps = payload_slots(alternatives);
                let mut slots = vec![Occupant::Vacant; 1 + reps.len()];
                slots[0] = Occupant::Tag(chosen + 1);
                let places = slots_used(&reps, &alternatives[*chosen]);
                for (place, slot) in places.into_iter().zip(payload.slots()) {
                    slots[1 + place.expect("a sum has room for each alternative")] = slot;
                }
                slots
            }
        }
    }

    /// The Haskell expression or pattern, given that of each leaf.
    pub fn spell(&self, leaf: &mut impl FnMut(&Leaf) -> String) -> String {
        match self {
            Self::Leaf(it) => leaf(it),
            Self::Tuple(fields) => spell_tuple(fields.iter().map(|field| field.spell(leaf))),
            Self::Sum { alternatives, chosen, payload } => {
                let (before, after) = (*chosen, alternatives.len() - chosen - 1);
                format!(
                    "(# {}{}{} #)",
                    "| ".repeat(before),
                    payload.spell(leaf),
                    " |".repeat(after)
                )
            }
        }
    }
}

pub(super) fn spell_tuple(fields: impl IntoIterator<Item = String>) -> String {
    let fields: Vec<_> = fields.into_iter().collect();
    if fields.is_empty() { "(# #)".to_owned() } else { format!("(# {} #)", fields.join(", ")) }
}

/// The bit pattern at `position` in the sequence for `prim`.
fn bits(prim: Prim, position: u64, style: Style) -> u64 {
    let distinct = (position + 1).wrapping_mul(STRIDE);
    let in_turn = |patterns: [u64; 4]| patterns[position as usize % 4];
    match (prim, prim.rep()) {
        (Prim::State | Prim::Vector(_), _) | (_, None) => 0,
        // The support module maps these to four constructors, of which two are nullary.
        (Prim::Lifted | Prim::Unlifted, _) if style.points_to_constructors => {
            in_turn([distinct & !1, 2, distinct | 1, 9]) & all_ones(Rep::Word, style)
        }
        (Prim::Char, _) if style.extremes => in_turn([LAST_CHAR, 0, 0xd800, 0xff]),
        (Prim::Char, _) => distinct % LAST_CHAR,
        // A signalling NaN with a payload, minus zero, minus infinity, and a subnormal.
        (Prim::Float, _) if style.extremes => in_turn([0x7fa0_1234, 1 << 31, 0x1ff << 23, 1]),
        (Prim::Double, _) if style.extremes => {
            in_turn([0x7ff4_0000_1234_5678, 1 << 63, 0xfff << 52, 1])
        }
        // Whole numbers that fill the mantissa are short and exact as literals.
        (Prim::Float, _) => ((distinct as i64 >> 40 | 1) as f32).to_bits().into(),
        (Prim::Double, _) => ((distinct as i64 >> 11 | 1) as f64).to_bits(),
        (_, Some(rep)) if style.extremes && !rep.is_pointer() => {
            let ones = all_ones(rep, style);
            in_turn([ones, ones / 2 + 1, ones / 2, 0])
        }
        (_, Some(rep)) => distinct & all_ones(rep, style),
    }
}

fn all_ones(rep: Rep, style: Style) -> u64 {
    u64::MAX >> (64 - 8 * rep.bytes(style.word_bytes))
}
