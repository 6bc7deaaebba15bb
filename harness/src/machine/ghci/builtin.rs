//! The built-in subjects: three correct ones, and one for each misreading of GHC's note.

use anyhow::Result;
use callcheck_native::emit::ghci::generic::{self, Misreading, Variant};

use super::frames::Frames;
use crate::subject::Selection;

const SPECIALISED: &str = "ghci-specialised";
const CORRECT: [&str; 3] = ["ghci-generic", SPECIALISED, "ghci10-generic"];

/// `docs/ghci.md` has a row for each.
const MISREADINGS: [(&str, Misreading); 11] = [
    ("ghci-spill-reversed", Misreading::SpillReversed),
    ("ghci10-byte-spill", Misreading::ByteSpill),
    ("ghci-ctoi-at-sp", Misreading::CtoiAtSp),
    ("ghci-continuation-on-top", Misreading::ContinuationOnTop),
    ("ghci-lone-value-in-r1", Misreading::LoneValueInR1),
    ("ghci-source-order", Misreading::SourceOrder),
    ("ghci-padding-below", Misreading::PaddingBelow),
    ("ghci-primcall-skips-spill", Misreading::PrimcallSkipsSpill),
    ("ghci-separate-float-bits", Misreading::SeparateFloatBits),
    ("ghci-float-widened", Misreading::FloatWidened),
    ("ghci-vector-cover", Misreading::VectorCover),
];

/// Every name that `--builtin` takes for this convention.
pub fn builtin_names() -> impl Iterator<Item = &'static str> {
    CORRECT.into_iter().chain(MISREADINGS.map(|(name, _)| name))
}

pub(super) fn correct() -> Result<Vec<Frames>> {
    CORRECT.into_iter().filter_map(|name| named(name).transpose()).collect()
}

pub(super) fn named(name: &str) -> Result<Option<Frames>> {
    if builtin_names().all(|known| known != name) {
        return Ok(None);
    }
    let misreading = MISREADINGS.into_iter().find(|&(known, _)| known == name).map(|(_, it)| it);
    let variant = Variant { ghc10: name.starts_with("ghci10"), misreading };
    let frames = Frames::from_binary(name, generic::assemble(variant)?)?;
    let frames = if name == SPECIALISED { frames.specialised() } else { frames };
    Ok(Some(frames.known_as(name.into(), Selection::Builtin(name.into()))))
}
