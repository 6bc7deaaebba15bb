//! The bugs whose causes have been found in GHC's source. `docs/bugs-ghc.md` explains each.
//!
//! An entry labels a finding and joins its minimal forms into one. It never silences one, and no
//! program is made from it.

use callcheck_model::haskell::Feature::{self, *};
use callcheck_model::haskell::Features;

use super::judge::GOES_WRONG;

pub struct Traced {
    pub name: &'static str,
    ticket: Option<u32>,
    /// The first release without it, if one is known.
    fixed_in: Option<[u32; 3]>,
    /// How its symptom begins.
    symptom: &'static str,
    /// Each set of features that is enough to show it.
    forms: &'static [&'static [Feature]],
    /// What else a minimal program may have. One with anything more is taken for another bug.
    incidental: &'static [Feature],
}

const TRACED: &[Traced] = &[
    Traced {
        name: "an inner case frame reads the outer one across a stack chunk boundary",
        ticket: Some(25750),
        fixed_in: Some([9, 12, 3]),
        symptom: GOES_WRONG,
        forms: &[&[NestedScrutinee, ChunkBoundary]],
        incidental: &[],
    },
    Traced {
        name: "a vector in a tuple has no bit in call_info",
        ticket: None,
        fixed_in: None,
        symptom: GOES_WRONG,
        forms: &[&[Vector]],
        incidental: &[Primcall],
    },
    Traced {
        name: "a sum's unused unlifted slot is filled with a lifted value",
        ticket: None,
        fixed_in: None,
        symptom: "findSlot",
        forms: &[&[NestedSum, UnliftedPointer]],
        incidental: &[],
    },
    Traced {
        name: "a continuation's stack check is resumed as if it were a function's",
        ticket: None,
        fixed_in: None,
        symptom: GOES_WRONG,
        forms: &[&[DeepStackUse, Interrupt], &[DeepStackUse, ChunkBoundary]],
        incidental: &[Frame, Continuation, LiveVariables],
    },
    Traced {
        name: "a top-level value of an unlifted type is linked as if it were a string",
        ticket: Some(25636),
        fixed_in: None,
        symptom: "GHC.ByteCode.Linker.lookupAddr",
        forms: &[&[UnliftedData, TypeIndex]],
        incidental: &[],
    },
];

/// The traced bug of this version of GHC that a failure is a minimal form of.
pub fn find(version: &[u32], symptom: &str, features: &Features) -> Option<&'static Traced> {
    TRACED.iter().find(|bug| {
        let allowed = bug.forms.iter().copied().flatten().chain(bug.incidental).copied();
        bug.fixed_in.is_none_or(|fixed| *version < fixed[..])
            && symptom.starts_with(bug.symptom)
            && bug.forms().any(|form| features.includes(&form))
            // A panic's message already tells it from others.
            && (bug.symptom != GOES_WRONG || Features::from_iter(allowed).includes(features))
    })
}

impl Traced {
    pub fn forms(&self) -> impl Iterator<Item = Features> {
        self.forms.iter().map(|form| form.iter().copied().collect())
    }

    pub fn label(&self) -> String {
        let ticket = self.ticket.map_or_else(String::new, |number| format!("GHC #{number}: "));
        ticket + self.name
    }
}
