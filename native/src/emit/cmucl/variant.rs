//! Which code to generate: a protocol, an architecture, registers and tags, and perhaps a mistake.

use super::layout::Tagging;
use super::registers::{Reg, Roles};
use crate::host::cpu::Mode;

/// One compiler and runtime.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variant {
    /// The sequences that it emits.
    pub protocol: Protocol,
    /// The architecture that they are for.
    pub mode: Mode,
    /// The registers that they use.
    pub roles: Roles,
    /// How fixnums and function objects are represented.
    pub tagging: Tagging,
    /// The word for NIL.
    pub nil: u64,
    /// What it gets wrong.
    pub fault: Option<Fault>,
}

/// A family of call and return sequences.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Those of the notes, corrected.
    Notes,
    /// Those that CMUCL shipped, which trim the stack to the values that they return.
    Shipped,
    /// Those of SBCL, which return to one address and count values with the carry flag.
    Carry,
}

/// A deliberate mistake. The first eleven follow the notes to the letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// E1: the receiver of more than three values compares VALS with a count.
    ComparesVals,
    /// E2: frames grow upwards from CFP.
    PositiveOffsets,
    /// E3: CFP points at OCFP, and yet returns restore CSP from it.
    CfpPointsAtOcfp,
    /// E4: value registers that a return does not need are left as they are.
    NoNilPadding,
    /// E5: an interrupt is requested by setting the stack limit to zero.
    ZeroLimit,
    /// E6: a call does not make the new frame current.
    FrameNotSwitched,
    /// E7: an unnamed call does not save CFP.
    UnnamedCallLosesCfp,
    /// E8: the receiver of more than three values does not reset CSP.
    ReceiverKeepsFrame,
    /// E9: a call reserves one word for each argument, however few there are.
    NoSmallestFrame,
    /// E10: every prologue sets CSP from the frame's size alone.
    PrologueExposesArguments,
    /// E11: a receiver starts with a five-byte jump.
    LongJumpInReceiver,
    /// Each liveness map leaves out the newest variable.
    MissingMapEntry,
    /// Each liveness map takes in the non-descriptor section.
    RawWordsInMap,
    /// The place to which a single value returns is not noted.
    SingleReturnNotNoted,
    /// The dynamic section grows without being flushed.
    UnflushedGrowth,
    /// Backward branches do not poll.
    LoopNeverPolls,
    /// Local calls do not poll.
    LocalCallNeverPolls,
    /// Every failed poll is taken for an overflow.
    InterruptTakenForOverflow,
    /// Every failed poll is taken for an interrupt.
    OverflowTakenForInterrupt,
    /// A task switch leaves the static mutator structure as it is.
    MutatorNotSwapped,
    /// The mask that finds the mutator structure from CSP is one bit too wide.
    WideMutatorMask,
    /// A single-value return resets CSP before it has read its frame.
    EarlyStackReset,
    /// A return of no values trims the stack and then jumps through its frame, as CMUCL's did
    /// until 1997.
    JumpThroughTrimmedFrame,
}

impl Variant {
    /// A correct variant with the registers of the notes, and the tags that are usual in `mode`.
    pub fn new(protocol: Protocol, mode: Mode, nil: u64) -> Self {
        Self {
            protocol,
            mode,
            roles: Roles::default(),
            tagging: Tagging::of(mode),
            nil,
            fault: None,
        }
    }

    /// Why the sequences cannot be emitted with these registers and tags, if they cannot.
    pub fn obstacle(&self) -> Option<&'static str> {
        let (used, available) = (self.roles.all(), if self.mode == Mode::Long { 16 } else { 8 });
        Some(if used.iter().any(|register| register.0 >= available) {
            "it uses a register that this architecture lacks"
        } else if Reg::set(&used).count_ones() as usize != used.len() {
            "it gives one register two roles"
        } else if self.roles.args.len() < 3 {
            "it has fewer than three argument registers"
        } else if self.roles.nil.is_some_and(|nil| !self.roles.reserved.contains(&nil)) {
            "it keeps NIL in a register that is not reserved"
        } else if self.protocol != Protocol::Carry && self.roles.vals.0 >= 8 {
            "its receivers cannot reset the stack pointer in two bytes"
        } else if !(1..=self.words(1).ilog2()).contains(&self.tagging.fixnum_shift.into()) {
            "its fixnums cannot index words"
        } else if !self.tagging.fits(self.words(1)) {
            "its closures have another layout"
        } else {
            return None;
        })
    }

    pub(super) fn has(&self, fault: Fault) -> bool {
        self.fault == Some(fault)
    }

    /// How many words CFP is below the base of its frame.
    pub(super) fn cfp_depth(&self) -> u8 {
        match self.protocol {
            _ if self.has(Fault::CfpPointsAtOcfp) => 1,
            Protocol::Notes | Protocol::Shipped => 0,
            Protocol::Carry => 2,
        }
    }

    /// SBCL swaps this slot with the return address's, so that CFP marks a frame as it does in C.
    pub(super) fn ocfp_slot(&self) -> u8 {
        (self.protocol == Protocol::Carry).into()
    }

    pub(super) fn return_slot(&self) -> u8 {
        1 - self.ocfp_slot()
    }

    /// How many words a caller reserves for a frame.
    pub(super) fn reserved(&self, arguments: u8) -> u8 {
        match self.protocol {
            _ if arguments > self.roles.first_on_stack() || self.has(Fault::NoSmallestFrame) => {
                arguments
            }
            Protocol::Notes | Protocol::Shipped => 3,
            Protocol::Carry => 2,
        }
    }

    /// The size of `count` words in bytes.
    #[inline]
    pub(super) fn words(&self, count: impl Into<i32>) -> i32 {
        count.into() * self.mode.bits() as i32 / 8
    }

    pub(super) fn fixnum(&self, number: impl Into<i32>) -> i32 {
        number.into() << self.tagging.fixnum_shift
    }
}
