//! Makes a valid case, which a given subject can run, from any stream of choices.

use super::call_info::CallInfo;
use super::case::{Case, Step};
use super::frame::Frame;
use super::slot::Slot;
use super::sweep::{BITMAPS, Repertoire};
use super::types::{Prim, Type, Vector};
use super::values::AWKWARD;
use crate::choices::Choices;
use crate::word::Word;

const MOST_VALUES: usize = 16;
const DEEPEST_TYPE: u32 = 4;
const USUAL_STEPS: u32 = 8;
const MOST_STEPS: usize = 1000;

/// The kinds of random case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaseKind {
    /// One frame with any legal word.
    Frame,
    /// One frame that moves the values of a Haskell type.
    Signature,
    /// Many frames on one stack.
    Sequence,
}

impl CaseKind {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Frame, Self::Signature, Self::Sequence];
}

impl Repertoire {
    /// The case that `choices` describe, of the given kind or else of one that they choose.
    pub fn generate(&self, kind: Option<CaseKind>, choices: &mut Choices) -> Case {
        // Sequences are long, so they get a small share of the cases and a fair one of the time.
        let kind = kind.unwrap_or_else(|| match choices.usize(..32) {
            0..24 => CaseKind::Frame,
            24..31 => CaseKind::Signature,
            _ => CaseKind::Sequence,
        });
        let conditions = choices.usize(..256);
        let steps = match kind {
            CaseKind::Frame => vec![self.raw_step(choices)],
            CaseKind::Signature => vec![self.typed_step(choices)],
            CaseKind::Sequence => self.sequence(choices),
        };
        Case {
            interrupted: conditions >= 252 && kind == CaseKind::Signature,
            unusual_float_modes: conditions % 8 == 7,
            depth: (conditions / 8) as u8,
            steps,
        }
    }

    fn frame(&self, choices: &mut Choices) -> Frame {
        // Most cases get a frame that reads a `call_info`, since the others vary little.
        let choice = choices.usize(..256);
        let among =
            if choice < 224 { self.frames().filter(|it| it.single().is_none()).count() } else { 0 };
        let among = if among == 0 { self.frames().count() } else { among };
        self.frames().nth(choice % among).unwrap_or(Frame::RetT)
    }

    fn raw_step(&self, choices: &mut Choices) -> Step {
        let frame = self.frame(choices);
        let bitmap = choices.usize(..BITMAPS as usize) as u32;
        let spills = self.spills(frame);
        let mut spill = choices.pick(spills);
        if frame.single().is_none() && self.runs(frame, 256) && choices.usize(..64) == 63 {
            let bits = choices.usize(..9) + 1;
            spill = 256 + choices.usize(..128 << bits) as u64;
        }
        with_values(Step::raw(frame, CallInfo::new(bitmap, spill)), choices)
    }

    fn typed_step(&self, choices: &mut Choices) -> Step {
        let like = self.frame(choices);
        let step = Step::typed(like, signature(choices));
        if self.can_take(&step) { with_values(step, choices) } else { self.raw_step(choices) }
    }

    fn can_take(&self, step: &Step) -> bool {
        step.validate().is_ok() && self.runs(step.frame, step.usage().call_info.spill())
    }

    /// Steps, each either new or carrying the last one's values back the other way, as when a
    /// primcall's result is received, returned and received again.
    fn sequence(&self, choices: &mut Choices) -> Vec<Step> {
        let mut steps = vec![self.typed_step(choices)];
        while steps.len() < MOST_STEPS && choices.another(USUAL_STEPS) {
            let step = match choices.usize(..4) {
                0 => Some(self.raw_step(choices)),
                1 => Some(self.typed_step(choices)),
                _ => steps.last().map(carried_on).filter(|step| self.can_take(step)),
            };
            steps.extend(step);
        }
        steps
    }
}

/// The step that takes the values of `step` back the other way.
fn carried_on(step: &Step) -> Step {
    let frame = match step.frame {
        Frame::RetT | Frame::Primcall => Frame::CtoiT,
        Frame::CtoiT => Frame::RetT,
        Frame::Ret(single) => Frame::Ctoi(single),
        Frame::Ctoi(single) => Frame::Ret(single),
    };
    let next = match &step.signature {
        Some(signature) => Step::typed(frame, signature.clone()),
        None => Step::raw(frame, step.usage().call_info),
    };
    Step { values: step.values.clone(), ..next }
}

fn with_values(mut step: Step, choices: &mut Choices) -> Step {
    let count = choices.usize(..256).leading_zeros().abs_diff(usize::BITS);
    let count = [0, MOST_VALUES, 12, 8, 6, 4, 3, 2, 1][count as usize];
    let usage = step.usage();
    let registers = usage.call_info.bitmap().count_ones() as usize;
    for _ in 0..count {
        let choice = choices.usize(..256);
        let slot = if choice < 224 && registers > 0 {
            usage.slots().nth(choice % registers)
        } else {
            (usage.spill_words > 0).then(|| Slot::Spill(choices.usize(..usage.spill_words)))
        };
        let value = Word(value(choices));
        if let Some(slot) = slot.filter(|_| !step.values.values().any(|&other| other == value)) {
            step.values.insert(slot, value);
        }
    }
    step
}

fn value(choices: &mut Choices) -> u64 {
    let choice = choices.usize(..256);
    let awkward = AWKWARD[choice % AWKWARD.len()];
    match choice / AWKWARD.len() {
        0 | 1 => awkward,
        2 => awkward ^ 1 << choices.usize(..64),
        _ => choices.u64(..),
    }
}

/// A result type of any size, from a void to past the limits.
pub fn signature(choices: &mut Choices) -> Type {
    let fields = match choices.usize(..16) {
        0 => return any_type(choices, DEEPEST_TYPE),
        1..12 => choices.usize(..16),
        _ => choices.usize(..80),
    };
    Type::tuple_of((0..fields).map(|_| any_type(choices, DEEPEST_TYPE)).collect())
}

fn any_type(choices: &mut Choices, depth: u32) -> Type {
    let choice = choices.usize(..256);
    let mut parts =
        |fewest| (0..fewest + choice % 4).map(|_| any_type(choices, depth - 1)).collect();
    match choice {
        224..240 if depth > 0 => Type::Tuple(parts(0)),
        240..255 if depth > 0 => Type::Sum(parts(2)),
        255 => Type::Prim(Vector::all().nth(choices.usize(..30)).map_or(Prim::Int, Prim::Vector)),
        // Floats get a third of the choices, so that their registers fill too.
        160..224 => Type::Prim([Prim::Double, Prim::Float][choice % 2]),
        _ => Type::Prim(Prim::SCALARS[choice % Prim::SCALARS.len()]),
    }
}
