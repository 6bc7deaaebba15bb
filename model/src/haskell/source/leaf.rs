//! How each primitive type and its values are written.

use super::dialect::Dialect;
use crate::ghci::{Prim, Type};
use crate::haskell::program::Pointers;
use crate::haskell::value::{Leaf, spell_tuple};

/// The choices that decide how a leaf is written.
#[derive(Clone, Copy)]
pub struct Spelling {
    pub pointers: Pointers,
    pub dialect: Dialect,
}

impl Spelling {
    /// The Haskell type, fit to be an argument.
    pub fn of_type(self, of: &Type) -> String {
        let parts = of.parts().iter().map(|part| self.of_type(part));
        match of {
            Type::Prim(prim) => self.of_prim(*prim),
            Type::Tuple(_) => spell_tuple(parts),
            Type::Sum(_) => format!("(# {} #)", parts.collect::<Vec<_>>().join(" | ")),
        }
    }

    pub fn of_prim(self, prim: Prim) -> String {
        match self.object(prim) {
            Some((name, _)) => name.to_owned(),
            None if prim == Prim::State => format!("({prim})"),
            None => prim.to_string(),
        }
    }

    /// For a pointer, its type and the stem of its functions in `Support`.
    fn object(self, prim: Prim) -> Option<(&'static str, &'static str)> {
        Some(match (prim, self.pointers) {
            (Prim::Lifted, Pointers::Boxes) => ("Word", "Box"),
            (Prim::Lifted, Pointers::Constructors) => ("Soft", "Soft"),
            (Prim::Lifted, Pointers::Functions) => ("(Word -> Word)", "Function"),
            (Prim::Unlifted, Pointers::Boxes) => ("ByteArray#", "Bytes"),
            (Prim::Unlifted, Pointers::Constructors) => ("Hard", "Hard"),
            (Prim::Unlifted, Pointers::Functions) => ("(SmallArray# Word)", "Array"),
            _ => return None,
        })
    }

    fn is_string(self, prim: Prim) -> bool {
        prim == Prim::Addr && self.pointers == Pointers::Constructors
    }

    /// The leaf written out, as far as Haskell can. `env` names the environment.
    pub fn literal(self, leaf: &Leaf, env: &str) -> String {
        let Leaf { prim, bits, .. } = *leaf;
        let stem = self.object(prim).map_or("", |(_, stem)| stem);
        self.number(leaf).unwrap_or_else(|| match (prim, stem) {
            (_, "Box") => format!("(W# {bits:#x}##)"),
            (_, "Function") => format!("(\\(W# w) -> W# (xor# w {bits:#x}##))"),
            (_, "Soft" | "Hard") if bits == 2 || bits == 9 => format!("{stem}{bits}"),
            (_, "Soft" | "Hard") => format!("({stem}{} {bits:#x}##)", [1, 8][bits as usize % 2]),
            (Prim::Addr, _) if !self.is_string(prim) => {
                format!("(int2Addr# {}#)", self.signed(leaf))
            }
            (Prim::Int64 | Prim::Int32 | Prim::Int16 | Prim::Int8, _) => {
                format!("(intTo{prim} {}#)", self.signed(leaf))
            }
            (Prim::Word64 | Prim::Word32 | Prim::Word16 | Prim::Word8, _) => {
                format!("(wordTo{prim} {bits:#x}##)")
            }
            _ => self.computed(leaf, env),
        })
    }

    /// The leaf as a pattern, if there is one. GHC has none for a float.
    pub fn pattern(self, leaf: &Leaf) -> Option<String> {
        match (leaf.prim, self.object(leaf.prim)) {
            (Prim::Float | Prim::Double, _) => None,
            (_, Some((_, "Box" | "Soft" | "Hard"))) => Some(self.literal(leaf, "")),
            _ => self.number(leaf),
        }
    }

    /// The leaf as one token, if there is one.
    fn number(self, leaf: &Leaf) -> Option<String> {
        let Leaf { prim, bits, .. } = *leaf;
        let whole = |number: f64| number.is_normal() && number.fract() == 0.0;
        let (float, double) = (f64::from(f32::from_bits(bits as u32)), f64::from_bits(bits));
        let literal = match prim {
            Prim::Int => format!("{}#", self.signed(leaf)),
            Prim::Word => format!("{bits:#x}##"),
            Prim::Char => format!("'\\{bits}'#"),
            Prim::Float if whole(float) => format!("{float:.1}#"),
            Prim::Double if whole(double) => format!("{double:.1}##"),
            _ if !self.dialect.sized_literals => return None,
            Prim::Int64 | Prim::Int32 | Prim::Int16 | Prim::Int8 => {
                format!("{}#{prim:?}", self.signed(leaf))
            }
            Prim::Word64 | Prim::Word32 | Prim::Word16 | Prim::Word8 => {
                format!("{bits:#x}#{prim:?}")
            }
            _ => return None,
        };
        Some(literal)
    }

    /// The leaf as the result of a call into `Support`. A lifted one is a thunk.
    pub fn computed(self, leaf: &Leaf, env: &str) -> String {
        let Leaf { prim, bits, .. } = *leaf;
        match self.object(prim) {
            Some((_, stem)) => format!("(mk{stem} {env} {bits:#x}##)"),
            None if prim == Prim::State => "realWorld#".to_owned(),
            None if self.is_string(prim) => {
                let bytes = self.dialect.target.bytes_of(bits).into_iter();
                format!("\"{}\"#", String::from_iter(bytes.map(|byte| format!("\\{byte}"))))
            }
            None => format!("(mk{prim:?} {env} {bits:#x}##)"),
        }
    }

    fn signed(self, leaf: &Leaf) -> i64 {
        let word_bytes = self.dialect.target.word_bytes;
        let spare_bits = leaf.prim.rep().map_or(0, |rep| 64 - 8 * rep.bytes(word_bytes));
        (leaf.bits as i64) << spare_bits >> spare_bits
    }

    /// The `Seen` list of these variables.
    pub fn seen(self, variables: impl IntoIterator<Item = (Prim, String)>) -> String {
        let (mut text, mut count) = (String::new(), 0);
        for (prim, name) in variables {
            text += &match self.object(prim) {
                Some((_, "Soft")) => format!("(SeeSoft {name} "),
                Some((_, stem)) => format!("(See{prim:?} peek{stem} {name} "),
                None if self.is_string(prim) => format!("(SeeString {name} "),
                None => format!("(See{prim:?} {name} "),
            };
            count += 1;
        }
        text + "End" + &")".repeat(count)
    }
}

/// The lifted type that boxes a number, and its constructor.
pub fn boxed(prim: Prim) -> Option<(String, String)> {
    let name = format!("{prim:?}");
    match prim {
        Prim::Lifted | Prim::Unlifted | Prim::State | Prim::Vector(_) => None,
        Prim::Addr => Some(("(Ptr ())".into(), "Ptr".into())),
        _ => {
            let width = name.trim_start_matches(char::is_alphabetic);
            Some((name.clone(), format!("{}{width}#", &name[..1])))
        }
    }
}
