//! The helper frames, and the two pictures of the stack between which each one moves.
//!
//! ```text
//!                 the interpreter's side     the native side
//!
//!                 waiting frame              waiting frame
//!                 spill                      spill          <- Sp
//!                 register words
//!       Sp ->     header                     (register words are in registers)
//! ```
//!
//! `stg_ret_*` and `stg_primcall` go from left to right: they drop the header and pop. The
//! `stg_ctoi_*` frames are the waiting frame and go from right to left: they push, and add the
//! header of the matching `stg_ret_*`. The spill and the waiting frame never move.

use std::fmt;
use std::str::FromStr;

use super::call_info::{CallInfo, Version};
use super::flatten::Rep;
use super::slot::{FIRST_FLOAT_BIT, Slot};

/// What a single-value frame carries. The L1 pair is left out: on a 64-bit target it is dead code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Single {
    /// A pointer, lifted or not, in R1.
    Pointer,
    /// An integer or an address in R1.
    Word,
    /// A float in F1. The upper half of its stack word is padding.
    Float,
    /// A double in D1.
    Double,
    /// Nothing.
    Void,
}

/// A helper frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Frame {
    /// Returns a tuple to the continuation under its spill.
    RetT,
    /// Receives a tuple for bytecode: `stg_ctoi_tN` for a spill of N, or GHC 10's generic frame.
    CtoiT,
    /// Calls a Cmm function.
    Primcall,
    /// Returns one value.
    Ret(Single),
    /// Receives one value.
    Ctoi(Single),
}

/// What a stack word is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The info pointer of this frame.
    Info(Frame),
    /// The BCO whose bitmap describes the values to the collector.
    ValuesBco,
    /// The BCO that goes on with the result.
    ContinuationBco,
    /// The `call_info` word.
    CallInfo,
    /// The function that a primcall calls.
    Target,
    /// The value of the register with this bit.
    Register(usize),
    /// The spilled word this far from the native side's Sp.
    Spill(usize),
    /// The info pointer of the native frame that takes the result.
    Continuation,
    /// The spill of the next generic `stg_ctoi_t` frame, saved from the thread.
    PreviousSpill,
    /// The cost centre stack in a profiling runtime, and otherwise a local.
    CostCentre,
    /// Live data of the frames below.
    Live,
}

/// Where a frame sends control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// The entry code of the continuation.
    Continuation,
    /// A primcall's function.
    Target,
    /// `stg_yield_to_interpreter`.
    Interpreter,
}

impl Single {
    const ALL: [Self; 5] = [Self::Pointer, Self::Word, Self::Float, Self::Double, Self::Void];

    /// The kind for a result of no value or one; none for more, or for a vector.
    pub fn carrying(values: &[Rep]) -> Option<Self> {
        match values {
            [] => Some(Self::Void),
            [Rep::Lifted | Rep::Unlifted] => Some(Self::Pointer),
            [Rep::Narrow(_) | Rep::Word | Rep::Word64] => Some(Self::Word),
            [Rep::Float] => Some(Self::Float),
            [Rep::Double] => Some(Self::Double),
            _ => None,
        }
    }

    /// The word that would describe it on the host. No such word is in the frame.
    pub fn as_call_info(self) -> CallInfo {
        CallInfo(match self {
            Self::Pointer | Self::Word => 1,
            Self::Float | Self::Double => 1 << FIRST_FLOAT_BIT,
            Self::Void => 0,
        })
    }
}

impl Frame {
    /// Every frame.
    pub const ALL: [Self; 13] = {
        let mut all = [Self::RetT; 13];
        (all[1], all[2]) = (Self::CtoiT, Self::Primcall);
        let mut kind = 0;
        while kind < Single::ALL.len() {
            (all[3 + kind], all[8 + kind]) =
                (Self::Ret(Single::ALL[kind]), Self::Ctoi(Single::ALL[kind]));
            kind += 1;
        }
        all
    };

    /// Its place in [`ALL`](Self::ALL).
    #[inline]
    pub fn index(self) -> usize {
        match self {
            Self::RetT => 0,
            Self::CtoiT => 1,
            Self::Primcall => 2,
            Self::Ret(single) => 3 + single as usize,
            Self::Ctoi(single) => 8 + single as usize,
        }
    }

    /// GHC's name for it, without `_info`.
    pub fn name(self) -> &'static str {
        #[rustfmt::skip]
        const NAMES: [&str; 13] = [
            "stg_ret_t", "stg_ctoi_t", "stg_primcall",
            "stg_ret_p", "stg_ret_n", "stg_ret_f", "stg_ret_d", "stg_ret_v",
            "stg_ctoi_R1p", "stg_ctoi_R1n", "stg_ctoi_F1", "stg_ctoi_D1", "stg_ctoi_V",
        ];
        NAMES[self.index()]
    }

    /// What it carries, if it is a single-value frame.
    #[inline]
    pub fn single(self) -> Option<Single> {
        match self {
            Self::Ret(single) | Self::Ctoi(single) => Some(single),
            Self::RetT | Self::CtoiT | Self::Primcall => None,
        }
    }

    /// Where it sends control.
    #[inline]
    pub fn exit(self) -> Exit {
        match self {
            Self::RetT | Self::Ret(_) => Exit::Continuation,
            Self::Primcall => Exit::Target,
            Self::CtoiT | Self::Ctoi(_) => Exit::Interpreter,
        }
    }

    /// Whether it pushes registers. The others pop.
    #[inline]
    pub fn pushes(self) -> bool {
        self.exit() == Exit::Interpreter
    }

    /// The header on the interpreter's side, from Sp upwards.
    #[inline]
    pub fn header(self) -> impl ExactSizeIterator<Item = Role> {
        let (top, words) = match self {
            Self::RetT | Self::CtoiT => (Self::RetT, 3),
            Self::Primcall => (Self::Primcall, 4),
            Self::Ret(single) | Self::Ctoi(single) => (Self::Ret(single), 1),
        };
        [Role::Info(top), Role::ValuesBco, Role::CallInfo, Role::Target].into_iter().take(words)
    }

    /// The words under the spill, from the top down. `is_generic` selects GHC 10's `stg_ctoi_t`.
    #[inline]
    pub fn waiting(self, is_generic: bool) -> impl ExactSizeIterator<Item = Role> {
        use Role::{
            CallInfo, Continuation, ContinuationBco, CostCentre, Live, PreviousSpill, ValuesBco,
        };
        let info = Role::Info(self);
        let (roles, words) = match self {
            Self::CtoiT if is_generic => {
                ([info, ContinuationBco, CallInfo, ValuesBco, PreviousSpill, CostCentre], 6)
            }
            Self::CtoiT => ([info, ContinuationBco, CallInfo, ValuesBco, CostCentre, Live], 5),
            Self::Ctoi(_) => ([info, ContinuationBco, Live, Live, Live, Live], 3),
            Self::RetT | Self::Ret(_) => ([Continuation, Live, Live, Live, Live, Live], 2),
            Self::Primcall => ([Live; 6], 1),
        };
        roles.into_iter().take(words)
    }
}

/// One entry point of a runtime: a frame, with `stg_ctoi_t` told apart by its spill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Routine(usize);

impl Routine {
    /// How many there are, in both versions together.
    pub const COUNT: usize = Frame::ALL.len() + 63;
    /// GHC 10's generic `stg_ctoi_t`.
    pub const GENERIC: Self = Self(1);

    /// The one that runs `frame` with this spill field, if `version` has one.
    #[inline]
    pub fn of(frame: Frame, spill: u64, version: Version) -> Option<Self> {
        match (frame, version) {
            (Frame::CtoiT, _) if spill <= version.last_numbered_frame() => {
                Some(Self(Frame::ALL.len() + spill as usize))
            }
            (Frame::CtoiT, Version::Ghc9) => None,
            (_, Version::Ghc9) if spill > u8::MAX.into() => None,
            _ => Some(Self(frame.index())),
        }
    }

    /// All that `version` has.
    pub fn all(version: Version) -> impl Iterator<Item = Self> {
        let count = Frame::ALL.len() + version.last_numbered_frame() as usize + 1;
        (0..count).map(Self).filter(move |&it| it != Self::GENERIC || version == Version::Ghc10)
    }

    /// A number below [`COUNT`](Self::COUNT).
    #[inline]
    pub fn index(self) -> usize {
        self.0
    }

    /// Its frame.
    pub fn frame(self) -> Frame {
        Frame::ALL.get(self.0).copied().unwrap_or(Frame::CtoiT)
    }

    /// The N of a `stg_ctoi_tN`.
    pub fn number(self) -> Option<u64> {
        self.0.checked_sub(Frame::ALL.len()).map(|spill| spill as u64)
    }

    /// The symbol of its info pointer, which is also its entry: tables lie next to code.
    pub fn symbol(self) -> String {
        format!("{self}_info")
    }
}

impl fmt::Display for Routine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.frame().name())?;
        self.number().map_or(Ok(()), |spill| write!(f, "{spill}"))
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match *self {
            Self::Info(frame) => return write!(f, "{frame} info"),
            Self::Register(bit) => return write!(f, "word for {}", Slot::Register(bit)),
            Self::Spill(offset) => return Slot::Spill(offset).fmt(f),
            Self::ValuesBco => "values BCO",
            Self::ContinuationBco => "continuation BCO",
            Self::CallInfo => "call_info",
            Self::Target => "target",
            Self::Continuation => "continuation",
            Self::PreviousSpill => "previous spill",
            Self::CostCentre => "CCCS or a local",
            Self::Live => "next frame",
        })
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Continuation => "the continuation",
            Self::Target => "the target",
            Self::Interpreter => "the interpreter",
        })
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Frame {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found =
            Self::ALL.into_iter().find(|frame| frame.name().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| {
            format!("unknown frame `{text}`; there are {}", Self::ALL.map(Self::name).join(", "))
        })
    }
}

crate::text::serde_as_text!(Frame);
