//! Haskell types, as far as they decide where values travel.

use std::fmt;

/// A result or argument type.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    /// One value, or none for a void.
    Prim(Prim),
    /// An unboxed tuple, of any number of fields.
    Tuple(Vec<Type>),
    /// An unboxed sum, of two or more alternatives.
    Sum(Vec<Type>),
}

/// A type with no unboxed structure. The simplest come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the variants are GHC's types of the same names")]
pub enum Prim {
    Int,
    Word,
    Double,
    Float,
    Int64,
    Word64,
    Int32,
    Word32,
    Int16,
    Word16,
    Int8,
    Word8,
    Char,
    Addr,
    /// Any ordinary Haskell type.
    Lifted,
    /// Any unlifted heap object, such as a `ByteArray#`.
    Unlifted,
    /// `State#`, or any other void.
    State,
    Vector(Vector),
}

/// A SIMD vector, such as `DoubleX2#`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Vector {
    /// The width of the whole: 16, 32 or 64.
    pub bytes: u8,
    /// The type of each lane.
    pub element: Element,
}

/// The type of a vector's lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the variants are GHC's types of the same names")]
pub enum Element {
    Double,
    Float,
    Int64,
    Word64,
    Int32,
    Word32,
    Int16,
    Word16,
    Int8,
    Word8,
}

impl Element {
    /// Every lane type.
    pub const ALL: [Self; 10] = {
        use Element::*;
        [Double, Float, Int64, Word64, Int32, Word32, Int16, Word16, Int8, Word8]
    };

    /// The width of one lane.
    pub fn bytes(self) -> u8 {
        match self {
            Self::Double | Self::Int64 | Self::Word64 => 8,
            Self::Float | Self::Int32 | Self::Word32 => 4,
            Self::Int16 | Self::Word16 => 2,
            Self::Int8 | Self::Word8 => 1,
        }
    }
}

impl Vector {
    /// Every vector type.
    pub fn all() -> impl Iterator<Item = Self> {
        [16, 32, 64]
            .into_iter()
            .flat_map(|bytes| Element::ALL.map(|element| Self { bytes, element }))
    }

    /// How many lanes it has.
    pub fn lanes(self) -> u8 {
        self.bytes / self.element.bytes()
    }
}

impl Prim {
    /// Everything but the vectors.
    pub const SCALARS: [Self; 17] = {
        use Prim::*;
        [
            Int, Word, Double, Float, Int64, Word64, Int32, Word32, Int16, Word16, Int8, Word8,
            Char, Addr, Lifted, Unlifted, State,
        ]
    };

    /// Simpler types worth trying in its place.
    fn simpler(self) -> impl Iterator<Item = Self> {
        let simplest_vector = Self::Vector(Vector { bytes: 16, element: Element::Double });
        let candidates = [Self::Int, Self::Double, Self::Word8, Self::Lifted, simplest_vector];
        candidates.into_iter().filter(move |simpler| *simpler < self)
    }
}

impl Type {
    /// The most fields that GHC allows in one tuple, and alternatives in one sum.
    pub const WIDEST: usize = 64;

    /// The fields or alternatives.
    pub fn parts(&self) -> &[Type] {
        match self {
            Self::Prim(_) => &[],
            Self::Tuple(parts) | Self::Sum(parts) => parts,
        }
    }

    /// Whether `test` holds for this type or any type inside it.
    pub fn any(&self, test: &impl Fn(&Type) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.any(test))
    }

    /// A tuple of `fields`, nested only where one tuple cannot hold them.
    pub fn tuple_of(fields: Vec<Type>) -> Self {
        if fields.len() <= Self::WIDEST {
            return Self::Tuple(fields);
        }
        Self::tuple_of(fields.chunks(Self::WIDEST).map(|some| Self::Tuple(some.to_vec())).collect())
    }

    /// Strictly simpler types, boldest first.
    pub fn smaller(&self) -> Box<dyn Iterator<Item = Type> + '_> {
        let (parts, fewest, rebuild): (_, _, fn(Vec<Type>) -> Type) = match self {
            Self::Prim(prim) => return Box::new(prim.simpler().map(Self::Prim)),
            Self::Tuple(fields) => (fields, 0, Self::Tuple),
            Self::Sum(alternatives) => (alternatives, 2, Self::Sum),
        };
        let shorter = crate::shrink::without_runs(parts).filter(move |rest| rest.len() >= fewest);
        let spliced = parts.iter().enumerate().filter_map(move |(at, part)| match (self, part) {
            (Self::Tuple(_), Self::Tuple(inner)) if parts.len() + inner.len() <= Self::WIDEST => {
                Some([&parts[..at], inner, &parts[at + 1..]].concat())
            }
            _ => None,
        });
        let simpler = crate::shrink::with_one_smaller(parts, Self::smaller);
        let nested = parts.iter().filter(|part| parts.len() <= 2 || !part.parts().is_empty());
        Box::new(nested.cloned().chain(shorter.chain(spliced).chain(simpler).map(rebuild)))
    }
}

impl fmt::Display for Prim {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Lifted => f.write_str("Any"),
            Self::Unlifted => f.write_str("ByteArray#"),
            Self::State => f.write_str("State# RealWorld"),
            Self::Vector(vector) => write!(f, "{:?}X{}#", vector.element, vector.lanes()),
            number => write!(f, "{number:?}#"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let separator = match self {
            Self::Prim(prim) => return prim.fmt(f),
            Self::Tuple(_) => ",",
            Self::Sum(_) => " |",
        };
        f.write_str("(#")?;
        for (at, part) in self.parts().iter().enumerate() {
            write!(f, "{} {part}", if at == 0 { "" } else { separator })?;
        }
        f.write_str(" #)")
    }
}

crate::text::serde_as_text!(Type);
