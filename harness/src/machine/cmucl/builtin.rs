//! The built-in subjects: each protocol on each machine, and one subject for each fault.

use anyhow::{Context, Result};
use callcheck_native::emit::cmucl::{Fault, Protocol, Variant};
use callcheck_native::host::cpu::Mode;

use super::Calls;
use crate::subject::Selection;

const CLEAN: [(&str, Protocol, Mode); 6] = [
    ("cmucl-i386", Protocol::Notes, Mode::Compatibility),
    ("cmucl-x86_64", Protocol::Notes, Mode::Long),
    ("cmucl-shipped-i386", Protocol::Shipped, Mode::Compatibility),
    ("cmucl-shipped-x86_64", Protocol::Shipped, Mode::Long),
    ("cmucl-carry-i386", Protocol::Carry, Mode::Compatibility),
    ("cmucl-carry-x86_64", Protocol::Carry, Mode::Long),
];

/// The literal readings of the notes, from E1 on. They run on the machine that the notes are for.
const ERRATA: [Fault; 11] = [
    Fault::ComparesVals,
    Fault::PositiveOffsets,
    Fault::CfpPointsAtOcfp,
    Fault::NoNilPadding,
    Fault::ZeroLimit,
    Fault::FrameNotSwitched,
    Fault::UnnamedCallLosesCfp,
    Fault::ReceiverKeepsFrame,
    Fault::NoSmallestFrame,
    Fault::PrologueExposesArguments,
    Fault::LongJumpInReceiver,
];

/// Mistakes that an implementer could make. They run on x86_64, and so on every host.
const MISTAKES: [(&str, Protocol, Fault); 12] = [
    ("cmucl-missing-map-entry", Protocol::Notes, Fault::MissingMapEntry),
    ("cmucl-raw-words-in-map", Protocol::Notes, Fault::RawWordsInMap),
    ("cmucl-return-not-noted", Protocol::Notes, Fault::SingleReturnNotNoted),
    ("cmucl-unflushed-growth", Protocol::Notes, Fault::UnflushedGrowth),
    ("cmucl-loop-never-polls", Protocol::Notes, Fault::LoopNeverPolls),
    ("cmucl-local-call-never-polls", Protocol::Notes, Fault::LocalCallNeverPolls),
    ("cmucl-interrupt-as-overflow", Protocol::Notes, Fault::InterruptTakenForOverflow),
    ("cmucl-overflow-as-interrupt", Protocol::Notes, Fault::OverflowTakenForInterrupt),
    ("cmucl-mutator-not-swapped", Protocol::Notes, Fault::MutatorNotSwapped),
    ("cmucl-wide-mutator-mask", Protocol::Notes, Fault::WideMutatorMask),
    ("cmucl-early-stack-reset", Protocol::Notes, Fault::EarlyStackReset),
    ("cmucl-trimmed-return", Protocol::Shipped, Fault::JumpThroughTrimmedFrame),
];

/// The names of the correct subjects, which a run without a subject checks.
pub fn default_names() -> Vec<String> {
    CLEAN.iter().map(|&(name, ..)| name.to_owned()).collect()
}

/// The names of the built-in subjects, correct and faulty.
pub fn builtin_names() -> Vec<String> {
    variants().map(|(name, _)| name).collect()
}

/// The name of the erratum that `fault` follows, if it follows one.
pub(super) fn erratum(fault: Fault) -> Option<String> {
    ERRATA.iter().position(|&it| it == fault).map(|index| format!("E{}", index + 1))
}

fn variants() -> impl Iterator<Item = (String, Variant)> {
    let variant = |protocol, mode, fault| {
        // Any word would do. These are CMUCL 21d's and SBCL 2.2.9's.
        let nil = if mode == Mode::Compatibility { 0x2800_000b } else { 0x5000_0117 };
        Variant { protocol, mode, nil, fault }
    };
    let clean = CLEAN.map(|(name, protocol, mode)| (name.into(), variant(protocol, mode, None)));
    let errata = ERRATA.into_iter().zip(1..).map(move |(fault, number)| {
        (format!("cmucl-e{number}"), variant(Protocol::Notes, Mode::Compatibility, Some(fault)))
    });
    let mistakes = MISTAKES
        .map(|(name, protocol, fault)| (name.into(), variant(protocol, Mode::Long, Some(fault))));
    clean.into_iter().chain(errata).chain(mistakes)
}

impl Calls {
    /// The built-in subject with one of the [`builtin_names`].
    pub fn builtin(name: &str) -> Result<Self> {
        let (name, variant) = variants()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
            .with_context(|| format!("no built-in subject of cmucl-calls is named {name}"))?;
        Self::new(name.clone(), Selection::Builtin(name), variant)
    }
}
