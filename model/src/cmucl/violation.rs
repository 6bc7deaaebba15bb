//! The ways in which a subject can break the convention.

use super::registers::Register;
use super::script::{Event, Poll};
use super::value::FunctionId;

/// A broken rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {
    /// Control reached the wrong stop.
    WrongStop {
        /// The stop that was due, unless the root should have finished.
        expected: Option<Event>,
        /// The one reached.
        found: Stop,
    },
    /// A register or slot holds the wrong word.
    WrongWord {
        /// Why it matters.
        rule: Rule,
        /// Where it is.
        place: Place,
        /// What the rule requires.
        expected: u64,
        /// What is there.
        found: u64,
    },
    /// A return of `count` values was signalled as the other kind of return.
    WrongSignal {
        /// How many values were due.
        count: u8,
    },
    /// A live word is below the stack pointer.
    Exposed {
        /// Where it is.
        address: u64,
        /// The stack pointer.
        csp: u64,
    },
    /// A pointer that should lead into the stack does not.
    OutsideStack {
        /// Where it leads.
        address: u64,
    },
    /// The stack pointer is not at a word.
    Misaligned,
    /// The direction flag is set.
    DirectionFlag,
    /// An interrupt was pending, and this poll did not serve it.
    EscapedPoll(Poll),
    /// The stack was past its limit, and this poll did not say so.
    MissedOverflow(Poll),
    /// A poll reported an overflow while the stack was within its limit.
    FalseOverflow,
    /// A poll reported an interrupt while none was pending.
    FalseInterrupt,
    /// A task is stopped or suspended at a location that has no liveness map.
    NotNoted {
        /// The location.
        address: u64,
    },
    /// The collector was told to follow a word that is no Lisp object.
    Garbage {
        /// Where it is.
        place: Place,
        /// The word.
        found: u64,
    },
}

/// Where a subject halted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// At the entry of this function.
    Entry(FunctionId),
    /// At an inspection.
    Inspection,
    /// At a return address.
    Return,
    /// At a poll, to serve an interrupt.
    Poll,
}

/// Where a word is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// A register.
    Register(Register),
    /// The word at this address.
    Stack(u64),
    /// The address at which control has arrived.
    InstructionPointer,
    /// The limit that polls check.
    Limit,
    /// The copy from which the limit is restored after an interrupt.
    SavedLimit,
}

/// What a word is required to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// An argument of the call.
    Argument,
    /// The number of arguments or values.
    Count,
    /// The function or fdefn that was called.
    Callee,
    /// The current frame.
    FramePointer,
    /// The caller's frame, saved in the callee's.
    SavedFramePointer,
    /// The address to which the function returns.
    ReturnAddress,
    /// The end of the stack.
    StackPointer,
    /// A returned value, or the NIL that stands for a missing one.
    Value,
    /// The base of the returned values.
    ValuesPointer,
    /// What a variable was bound to.
    Variable,
    /// What the stack held above the root's frame.
    CallersStack,
    /// The identity of the running task, read from its mutator structure.
    Mutator,
    /// The lowest address to which the stack may grow.
    Limit,
    /// What the runtime keeps in a reserved register.
    Reserved,
}

impl Rule {
    #[inline]
    pub(super) fn require(self, place: Place, expected: u64, found: u64) -> Result<(), Violation> {
        if found == expected {
            Ok(())
        } else {
            Err(Violation::WrongWord { rule: self, place, expected, found })
        }
    }
}

impl Violation {
    /// A name in kebab case, which differs between rules.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::WrongStop { .. } => "wrong-control",
            Self::WrongWord { rule, .. } => match rule {
                Rule::Argument => "wrong-argument",
                Rule::Count => "wrong-count",
                Rule::Callee => "wrong-lexenv",
                Rule::FramePointer => "wrong-frame-pointer",
                Rule::SavedFramePointer => "wrong-saved-frame-pointer",
                Rule::ReturnAddress => "wrong-return-address",
                Rule::StackPointer => "wrong-stack-pointer",
                Rule::Value => "wrong-value",
                Rule::ValuesPointer => "wrong-values-pointer",
                Rule::Variable => "wrong-variable",
                Rule::CallersStack => "callers-stack-overwritten",
                Rule::Mutator => "wrong-mutator",
                Rule::Limit => "wrong-stack-limit",
                Rule::Reserved => "reserved-register-changed",
            },
            Self::WrongSignal { .. } => "wrong-return-signal",
            Self::Exposed { .. } => "live-below-stack-pointer",
            Self::OutsideStack { .. } => "outside-stack",
            Self::Misaligned => "misaligned-stack",
            Self::DirectionFlag => "direction-flag-set",
            Self::EscapedPoll(_) => "escaped-poll",
            Self::MissedOverflow(_) => "missed-overflow",
            Self::FalseOverflow => "false-overflow",
            Self::FalseInterrupt => "false-interrupt",
            Self::NotNoted { .. } => "no-liveness-map",
            Self::Garbage { .. } => "garbage-in-live-slot",
        }
    }
}
