//! The bugs whose causes have been found in GHC's source. `docs/bugs-ghc.md` explains each.
//!
//! An entry labels a finding and joins its minimal forms into one. It never silences one, and no
//! program is made from it.

use callcheck_model::haskell::Feature::{self, *};
use callcheck_model::haskell::Features;

use super::judge::{GOES_WRONG, STACK_OVERFLOW};

pub struct Traced {
    pub name: &'static str,
    ticket: Option<u32>,
    /// The first release that is known not to have it.
    fixed_in: Option<[u32; 3]>,
    /// How its symptom begins.
    symptom: &'static str,
    /// Each set of features that is enough to show it.
    forms: &'static [&'static [Feature]],
    /// What else a minimal program that goes wrong may have. With more, it counts as another bug.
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
        forms: &[
            &[DeepStackUse, Interrupt],
            &[DeepStackUse, Control],
            &[DeepStackUse, ChunkBoundary],
        ],
        incidental: &[Frame, Continuation, LiveVariables, MostOfAChunk, HugeStackUse],
    },
    Traced {
        name: "a top-level value of an unlifted type is linked as if it were a string",
        ticket: Some(25636),
        fixed_in: None,
        symptom: "GHC.ByteCode.Linker.lookupAddr",
        forms: &[&[UnliftedData, TypeIndex]],
        incidental: &[],
    },
    Traced {
        name: "the filler for an unused pointer is null",
        ticket: None,
        fixed_in: None,
        symptom: GOES_WRONG,
        forms: &[&[UnusedOperands, MajorCollection, OptimisedBytecode]],
        incidental: &[
            Arguments,
            Constructor,
            KnownCall,
            UnliftedData,
            Forwarding,
            StrictFields,
            LiftedPointer,
            UnliftedPointer,
            Collection,
            Breakpoints,
        ],
    },
    Traced {
        name: "a case with one alternative reads a sum's tag as its payload",
        ticket: None,
        fixed_in: None,
        symptom: GOES_WRONG,
        forms: &[&[Sum, Breakpoints, OptimisedBytecode]],
        // Anything that gives the optimiser a function to split.
        incidental: &[
            KnownCall,
            Arguments,
            Constructor,
            Thunk,
            Capture,
            JoinPoint,
            Loop,
            Recursion,
            Exception,
            Retry,
            Interrupt,
            Control,
            LiftedPointer,
            UnliftedPointer,
            RunTimeValues,
            NestedSum,
        ],
    },
    Traced {
        name: "a constructor imported from bytecode is taken to be evaluated",
        ticket: None,
        fixed_in: None,
        symptom: GOES_WRONG,
        forms: &[
            &[LiftedPointer, ImportedBytecode, WithObjectCode, OptimisedBytecode],
            // GHC 9.6 makes object code for the plain loader too.
            &[LiftedPointer, ImportedBytecode, TopLevelBindings, OptimisedBytecode],
        ],
        incidental: &[
            TopLevelBindings,
            ConstructorPointers,
            Constructor,
            StrictFields,
            KnownCall,
            NativeCode,
            OptimisedNativeCode,
        ],
    },
    Traced {
        name: "a constructor that is used as a function is built without its fields",
        ticket: Some(23973),
        fixed_in: None,
        symptom: GOES_WRONG,
        forms: &[&[UnrestrictedFields, IndirectConstructor]],
        incidental: &[Constructor],
    },
    Traced {
        name: "the offset of a narrow variable has only 16 bits, and counts bytes",
        ticket: None,
        fixed_in: Some([9, 10, 3]),
        symptom: "stack depth overflow",
        forms: &[&[HugeStackUse]],
        incidental: &[],
    },
    Traced {
        name: "a frame of over half a chunk keeps the stack from growing",
        ticket: None,
        fixed_in: None,
        symptom: STACK_OVERFLOW,
        forms: &[&[MostOfAChunk]],
        incidental: &[],
    },
    Traced {
        name: "frames that control0# captured go back with no room above them",
        ticket: None,
        fixed_in: None,
        symptom: GOES_WRONG,
        forms: &[&[Control, ChunkBoundary]],
        incidental: &[Frame, Continuation, LiveVariables, Rebuild, Spill],
    },
];

/// The traced bug of this version of GHC that a failure is a minimal form of.
pub fn find(version: &[u32], symptom: &str, features: &Features) -> Option<&'static Traced> {
    TRACED.iter().find(|bug| {
        let allowed = bug.forms.iter().copied().flatten().chain(bug.incidental).copied();
        bug.fixed_in.is_none_or(|fixed| *version < fixed[..])
            && symptom.starts_with(bug.symptom)
            && bug.forms().any(|form| features.includes(&form))
            && (symptom != GOES_WRONG || Features::from_iter(allowed).includes(features))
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
