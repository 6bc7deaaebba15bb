//! The built-in subjects: each protocol on each architecture, and one subject for each fault.

use callcheck_model::cmucl::{self as model, Convention, WordSize};
use callcheck_native::emit::cmucl::{Fault, Protocol, Variant};
use callcheck_native::host::cpu::Mode;

const CLEAN: [(&str, Protocol, Mode); 6] = [
    ("cmucl-i386", Protocol::Notes, Mode::Compatibility),
    ("cmucl-x86_64", Protocol::Notes, Mode::Long),
    ("cmucl-shipped-i386", Protocol::Shipped, Mode::Compatibility),
    ("cmucl-shipped-x86_64", Protocol::Shipped, Mode::Long),
    ("cmucl-carry-i386", Protocol::Carry, Mode::Compatibility),
    ("cmucl-carry-x86_64", Protocol::Carry, Mode::Long),
];

/// The literal readings of the notes, from E1 on. They run on i386, which the notes are for.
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

/// Each built-in subject's name and code.
pub(super) fn variants() -> impl Iterator<Item = (String, Variant)> {
    let variant = |protocol, mode, fault| {
        // Any word would do. These are CMUCL 21d's and SBCL 2.2.9's.
        let nil = if mode == Mode::Compatibility { 0x2800_000b } else { 0x5000_0117 };
        Variant { fault, ..Variant::new(protocol, mode, nil) }
    };
    let clean = CLEAN.map(|(name, protocol, mode)| (name.into(), variant(protocol, mode, None)));
    let errata = ERRATA.into_iter().zip(1..).map(move |(fault, number)| {
        (format!("cmucl-e{number}"), variant(Protocol::Notes, Mode::Compatibility, Some(fault)))
    });
    let mistakes = MISTAKES
        .map(|(name, protocol, fault)| (name.into(), variant(protocol, Mode::Long, Some(fault))));
    clean.into_iter().chain(errata).chain(mistakes)
}

/// The rules by which a built-in subject is judged. They have the model's own registers and tags.
///
/// Three errata misread the interface between caller and callee. Each is judged by the rule that
/// it assumes, so that it fails by its consequences and not for differing from the model.
pub(super) fn rules(variant: &Variant) -> Convention {
    let protocol = match variant.protocol {
        Protocol::Notes => model::Protocol::Notes,
        Protocol::Shipped => model::Protocol::Shipped,
        Protocol::Carry => model::Protocol::Carry,
    };
    let word = if variant.mode == Mode::Long { WordSize::Eight } else { WordSize::Four };
    let convention = Convention::new(protocol, word, variant.nil);
    match variant.fault {
        Some(Fault::CfpPointsAtOcfp) => Convention { cfp_depth: 1, ..convention },
        Some(Fault::NoNilPadding) => Convention { pads_with_nil: false, ..convention },
        Some(Fault::ZeroLimit) => Convention { forces_polls_with_zero: true, ..convention },
        _ => convention,
    }
}
