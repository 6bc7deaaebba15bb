//! From a type to the list of values that travel: GHC's unarisation (`GHC.Types.RepType`).
//!
//! Tuples flatten from left to right and voids vanish. A sum becomes a tag, counting from 1, and
//! the fewest slots that can hold any one of its alternatives.

use super::types::{Prim, Type, Vector};

/// How one value is represented. The order is that of a sum's slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Rep {
    /// A pointer that may be a thunk.
    Lifted,
    /// A pointer that is never one.
    Unlifted,
    /// An integer of this many bytes, fewer than a word. In a sum it widens to a word.
    Narrow(u8),
    /// An integer or address of the target's word size.
    Word,
    /// A 64-bit integer, whatever the word size.
    Word64,
    /// A single-precision float.
    Float,
    /// A double-precision float.
    Double,
    /// A SIMD vector.
    Vector(Vector),
}

impl Rep {
    /// Whether the collector must trace it.
    pub fn is_pointer(self) -> bool {
        matches!(self, Self::Lifted | Self::Unlifted)
    }

    /// The bytes that carry the value. The rest of its register or stack word is undefined.
    pub fn bytes(self, word_bytes: u8) -> u8 {
        match self {
            Self::Lifted | Self::Unlifted | Self::Word => word_bytes,
            Self::Narrow(bytes) => bytes,
            Self::Float => 4,
            Self::Word64 | Self::Double => 8,
            Self::Vector(vector) => vector.bytes,
        }
    }

    fn as_slot(self) -> Self {
        if let Self::Narrow(_) = self { Self::Word } else { self }
    }

    /// The slot that can hold either, if they can share one.
    fn shared_with(self, other: Self) -> Option<Self> {
        let is_integer = |rep| matches!(rep, Self::Word | Self::Word64);
        (self == other || is_integer(self) && is_integer(other)).then(|| self.max(other))
    }
}

impl Prim {
    /// Its representation; none for a void.
    pub fn rep(self) -> Option<Rep> {
        Some(match self {
            Self::State => return None,
            Self::Int | Self::Word | Self::Char | Self::Addr => Rep::Word,
            Self::Int64 | Self::Word64 => Rep::Word64,
            Self::Int32 | Self::Word32 => Rep::Narrow(4),
            Self::Int16 | Self::Word16 => Rep::Narrow(2),
            Self::Int8 | Self::Word8 => Rep::Narrow(1),
            Self::Float => Rep::Float,
            Self::Double => Rep::Double,
            Self::Lifted => Rep::Lifted,
            Self::Unlifted => Rep::Unlifted,
            Self::Vector(vector) => Rep::Vector(vector),
        })
    }
}

impl Type {
    /// The values that travel, in source order.
    pub fn flatten(&self) -> Vec<Rep> {
        let mut reps = Vec::new();
        self.flatten_into(&mut reps);
        reps
    }

    fn flatten_into(&self, reps: &mut Vec<Rep>) {
        match self {
            Self::Prim(prim) => reps.extend(prim.rep()),
            Self::Tuple(fields) => fields.iter().for_each(|field| field.flatten_into(reps)),
            Self::Sum(alternatives) => {
                reps.push(Rep::Word);
                reps.extend(payload_slots(alternatives));
            }
        }
    }
}

/// The slots that follow a sum's tag.
pub fn payload_slots(alternatives: &[Type]) -> Vec<Rep> {
    alternatives.iter().fold(Vec::new(), |slots, alternative| {
        let mut needed: Vec<_> = alternative.flatten().into_iter().map(Rep::as_slot).collect();
        needed.sort();
        merge(&slots, &needed)
    })
}

/// For each value of `alternative`, its index among `slots`: the first free one that it fits.
pub fn slots_used(slots: &[Rep], alternative: &Type) -> Vec<Option<usize>> {
    let mut free: Vec<_> = slots.iter().copied().enumerate().collect();
    let take_slot = |rep: Rep| {
        let fits = |&(_, slot): &(usize, Rep)| rep.as_slot().shared_with(slot) == Some(slot);
        free.iter().position(fits).map(|at| free.remove(at).0)
    };
    alternative.flatten().into_iter().map(take_slot).collect()
}

fn merge(mut slots: &[Rep], mut needed: &[Rep]) -> Vec<Rep> {
    let mut merged = Vec::with_capacity(slots.len() + needed.len());
    while let ([slot, other_slots @ ..], [need, other_needs @ ..]) = (slots, needed) {
        let shared = need.shared_with(*slot);
        merged.push(shared.unwrap_or(*need.min(slot)));
        if shared.is_some() || slot < need {
            slots = other_slots;
        }
        if shared.is_some() || need < slot {
            needed = other_needs;
        }
    }
    merged.extend(slots.iter().chain(needed));
    merged
}
