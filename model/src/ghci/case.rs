//! A machine-level case: frames nested on one stack, and the values that they move.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::call_info::{CallInfo, Illegal, Version};
use super::frame::{Frame, Single};
use super::layout::{Layout, Limit, Transfer};
use super::slot::{FIRST_FLOAT_BIT, Slot};
use super::target::Target;
use super::types::Type;
use crate::word::Word;

/// Frames that run one after another. All their waiting frames are on the stack from the start,
/// and each step inherits the registers and the dead stack that the last one left.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Case {
    /// Whether a signal also arrives between every two instructions.
    #[serde(default)]
    pub interrupted: bool,
    /// Whether the C code around the frames has set floating-point modes of its own.
    #[serde(default)]
    pub unusual_float_modes: bool,
    /// How many words of other frames lie under them, which moves Sp.
    #[serde(default)]
    pub depth: u8,
    /// The frames, topmost first.
    #[serde(rename = "step")]
    pub steps: Vec<Step>,
}

/// One run of one frame.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Step {
    /// The frame.
    pub frame: Frame,
    /// Its `call_info`. A single-value frame has none, and a signature implies one.
    #[serde(alias = "call_info")]
    pub call_info: Option<CallInfo>,
    /// The type of what it moves. Without one, every bit of an active register counts.
    pub signature: Option<Type>,
    /// Chosen values. Every other register and word holds a tag that is unique to its place.
    #[serde(default)]
    pub values: BTreeMap<Slot, Word>,
}

/// The registers and spill words that a step uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// The `call_info`, or for a single value the one that would name its register.
    pub call_info: CallInfo,
    /// The words that really are spilled, which a primcall's word does not say.
    pub spill_words: usize,
    /// For each register, four bits that say how many of its high bytes are padding.
    padding: u64,
}

/// Why a case cannot be run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the variants")]
pub enum Invalid {
    #[error("a case has from 1 to {} steps", Case::MOST_STEPS)]
    Length,
    #[error("step {number}: {cause}")]
    Step { number: usize, cause: Box<Invalid> },
    #[error(transparent)]
    Word(#[from] Illegal),
    #[error(transparent)]
    Limit(#[from] Limit),
    #[error("{0} needs a call-info or a signature")]
    NoWord(Frame),
    #[error("{0} takes no call-info")]
    NeedlessWord(Frame),
    #[error("{0} does not carry values of this signature")]
    WrongFrame(Frame),
    #[error("the signature's call-info is {0}")]
    WrongWord(CallInfo),
    #[error("callcheck runs spills of up to {} words", Case::LARGEST_SPILL)]
    HugeSpill,
    #[error("there is a value for {0}, which the step does not use")]
    UnusedSlot(Slot),
}

impl Case {
    /// The longest sequence.
    pub const MOST_STEPS: usize = 20_000;
    /// The largest spill that is put on a stack. It is past 16 bits, to catch a narrow read.
    pub const LARGEST_SPILL: usize = 70_000;

    /// A case of one step.
    pub fn of(step: Step) -> Self {
        Self { steps: vec![step], ..Self::default() }
    }

    /// Checks that some version of the convention has every step.
    pub fn validate(&self) -> Result<(), Invalid> {
        if !(1..=Self::MOST_STEPS).contains(&self.steps.len()) {
            return Err(Invalid::Length);
        }
        (1..).zip(&self.steps).try_for_each(|(number, step)| {
            step.validate().map_err(|cause| Invalid::Step { number, cause: Box::new(cause) })
        })
    }
}

impl Step {
    /// `frame` with this word, which a single-value frame does without.
    pub fn raw(frame: Frame, call_info: CallInfo) -> Self {
        let call_info = frame.single().is_none().then_some(call_info);
        Self { frame, call_info, signature: None, values: BTreeMap::new() }
    }

    /// The step that moves `signature` in the same direction as `like`. Its frame suits the number
    /// of values: `Double#` like `stg_ret_t` gives `stg_ret_d`.
    pub fn typed(like: Frame, signature: Type) -> Self {
        let frame = match (like, Single::carrying(&signature.flatten())) {
            (Frame::Primcall, _) => like,
            (_, single) if like.pushes() => single.map_or(Frame::CtoiT, Frame::Ctoi),
            (_, single) => single.map_or(Frame::RetT, Frame::Ret),
        };
        let call_info = Layout::of(&signature, Target::HOST).call_info(transfer(frame));
        Self { signature: Some(signature), ..Self::raw(frame, call_info) }
    }

    /// The registers and spill words that it uses.
    #[inline(always)]
    pub fn usage(&self) -> Usage {
        if let Some(signature) = &self.signature {
            return typed_usage(signature, transfer(self.frame));
        }
        let single = self.frame.single();
        let call_info = single.map_or(self.call_info.unwrap_or_default(), Single::as_call_info);
        Usage {
            call_info,
            spill_words: if self.frame == Frame::Primcall { 0 } else { call_info.spill() as usize },
            padding: if single == Some(Single::Float) { 4 << (4 * FIRST_FLOAT_BIT) } else { 0 },
        }
    }

    pub(super) fn validate(&self) -> Result<(), Invalid> {
        let (frame, usage) = (self.frame, self.usage());
        match (&self.signature, self.call_info, frame.single()) {
            (_, Some(_), Some(_)) => return Err(Invalid::NeedlessWord(frame)),
            (None, None, None) => return Err(Invalid::NoWord(frame)),
            (Some(_), Some(word), _) if word != usage.call_info => {
                return Err(Invalid::WrongWord(usage.call_info));
            }
            _ => usage.call_info.check(Target::HOST, Version::Ghc10)?,
        }
        if let Some(signature) = &self.signature {
            let limit = Layout::of(signature, Target::HOST).limit(transfer(frame), Version::Ghc10);
            limit.map_or(Ok(()), Err)?;
            if frame != Frame::Primcall && frame.single() != Single::carrying(&signature.flatten())
            {
                return Err(Invalid::WrongFrame(frame));
            }
        }
        if usage.spill_words > Case::LARGEST_SPILL {
            return Err(Invalid::HugeSpill);
        }
        self.values
            .keys()
            .find(|&&slot| !usage.uses(slot))
            .map_or(Ok(()), |&slot| Err(Invalid::UnusedSlot(slot)))
    }
}

fn transfer(frame: Frame) -> Transfer {
    if frame == Frame::Primcall { Transfer::Primcall } else { Transfer::Return }
}

fn typed_usage(signature: &Type, transfer: Transfer) -> Usage {
    let layout = Layout::of(signature, Target::HOST);
    let (mut padding, word_bytes) = (0, Target::HOST.word_bytes);
    for value in &layout.values {
        if let Some(bit) = layout.bit(value) {
            padding |= u64::from(word_bytes - value.rep.bytes(word_bytes)) << (4 * bit);
        }
    }
    Usage { call_info: layout.call_info(transfer), spill_words: layout.spill_words, padding }
}

impl Usage {
    /// The bits of the register with this `bit` that carry its value.
    #[inline]
    pub fn mask(&self, bit: usize) -> u64 {
        u64::MAX >> (8 * (self.padding >> (4 * bit) & 7))
    }

    /// Whether a value travels in `slot`.
    pub fn uses(&self, slot: Slot) -> bool {
        match slot {
            Slot::Register(bit) => self.call_info.active_bits().any(|active| active == bit),
            Slot::Spill(offset) => offset < self.spill_words,
        }
    }

    /// Every slot in which a value travels, in the interpreter's order from Sp upwards.
    pub fn slots(&self) -> impl Iterator<Item = Slot> + use<> {
        self.call_info
            .active_bits()
            .map(Slot::Register)
            .chain((0..self.spill_words).map(Slot::Spill))
    }
}
