//! The finite space of single frames.
//!
//! A case's values are only copied, so the space is the words and not the values: every bitmap
//! with every spill. Awkward values, positions and interrupts are laid across it, one at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, Range};
use std::sync::LazyLock;

use super::call_info::{CallInfo, Version};
use super::case::{Case, Step};
use super::frame::{Frame, Routine};
use super::layout::{Layout, Transfer, emittable_tuples};
use super::slot::{FIRST_FLOAT_BIT, REGISTERS};
use super::target::Target;
use super::values::AWKWARD;
use crate::word::Word;

/// How many bitmaps of active registers there are.
pub const BITMAPS: u32 = 1 << REGISTERS;
const BITMAPS_PER_BATCH: u32 = 64;
/// Enough positions for Sp to take every value of its lowest byte.
const DEPTHS: u8 = 32;
/// Spills on each side of the widths in which GHC 10's field might wrongly be read.
const WIDE_SPILLS: [u64; 8] = [256, 257, 4095, 4096, 32767, 32768, 65535, 65536];

/// The words that the compiler can emit for a tuple, up to GHC 9's limit.
static EMITTABLE: LazyLock<Vec<CallInfo>> = LazyLock::new(|| {
    let word = |tuple| Layout::of(&tuple, Target::HOST).call_info(Transfer::Return);
    emittable_tuples(Target::HOST, Version::Ghc9.last_numbered_frame() as usize).map(word).collect()
});

/// The entry points that a subject has.
#[derive(Clone, Debug)]
pub struct Repertoire {
    /// The version of the convention that it follows.
    pub version: Version,
    routines: [bool; Routine::COUNT],
    /// For each frame, the spill fields up to 255 that it can run.
    spills: [Vec<u64>; Frame::ALL.len()],
}

/// One share of the sweep.
#[derive(Clone, Debug)]
pub struct Batch {
    /// The frame that it runs.
    pub frame: Frame,
    /// What it varies.
    pub kind: BatchKind,
}

/// The dimensions of the sweep.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BatchKind {
    /// These bitmaps, with every spill up to 255.
    Words(Range<u32>),
    /// Spills past one byte.
    WideSpills,
    /// Each awkward value in each register of each entry point, under both floating-point modes.
    Values,
    /// Each register and each entry point, at each position on the stack.
    Depths,
    /// The words that the compiler can emit, with a signal between every two instructions.
    Interrupts,
}

impl Repertoire {
    /// The routines of `version` for which `has` holds.
    pub fn new(version: Version, has: impl Fn(Routine) -> bool) -> Self {
        let mut routines = [false; Routine::COUNT];
        Routine::all(version).for_each(|routine| routines[routine.index()] = has(routine));
        let mut repertoire = Self { version, routines, spills: Default::default() };
        repertoire.spills = Frame::ALL.map(|frame| {
            let largest = if frame.single().is_some() { 0 } else { u8::MAX.into() };
            (0..=largest).filter(|&spill| repertoire.runs(frame, spill)).collect()
        });
        repertoire
    }

    /// Whether the subject has this entry point.
    #[inline]
    pub fn has(&self, routine: Routine) -> bool {
        self.routines[routine.index()]
    }

    /// Whether it can run `frame` with this spill field.
    pub fn runs(&self, frame: Frame, spill: u64) -> bool {
        Routine::of(frame, spill, self.version).is_some_and(|routine| self.has(routine))
    }

    /// The spill fields up to 255 with which it can run `frame`.
    pub fn spills(&self, frame: Frame) -> &[u64] {
        &self.spills[frame.index()]
    }

    /// The frames that it can run at all.
    pub fn frames(&self) -> impl Iterator<Item = Frame> {
        Frame::ALL.into_iter().filter(|&frame| !self.spills(frame).is_empty())
    }

    /// The words, among those swept, that the compiler can emit for `frame`.
    pub fn emittable(&self, frame: Frame) -> Vec<CallInfo> {
        let words: BTreeSet<_> = match frame {
            Frame::RetT | Frame::CtoiT => EMITTABLE.iter().copied().collect(),
            // Unlike a tuple, a primcall may have no value or one.
            Frame::Primcall => {
                let tuples = EMITTABLE.iter().map(|word| word.bitmap());
                tuples
                    .chain([0, 1, 1 << FIRST_FLOAT_BIT])
                    .map(|bitmap| CallInfo::new(bitmap, 0))
                    .collect()
            }
            Frame::Ret(single) | Frame::Ctoi(single) => [single.as_call_info()].into(),
        };
        words.into_iter().filter(|word| self.runs(frame, word.spill())).collect()
    }

    /// The whole sweep.
    pub fn batches(&self) -> Vec<Batch> {
        let mut batches = Vec::new();
        for frame in self.frames() {
            let mut add = |kind| batches.push(Batch { frame, kind });
            if frame.single().is_none() {
                let starts = (0..BITMAPS).step_by(BITMAPS_PER_BATCH as usize);
                starts.for_each(|start| add(BatchKind::Words(start..start + BITMAPS_PER_BATCH)));
            }
            add(BatchKind::Values);
            add(BatchKind::Depths);
            add(BatchKind::Interrupts);
            if frame.single().is_none() && self.runs(frame, WIDE_SPILLS[0]) {
                add(BatchKind::WideSpills);
            }
        }
        batches
    }

    /// How many cases `batch` has.
    pub fn size(&self, Batch { frame, kind }: &Batch) -> usize {
        match kind {
            BatchKind::Words(bitmaps) => bitmaps.len() * self.spills(*frame).len(),
            BatchKind::WideSpills => wide_words(*frame).count(),
            BatchKind::Values => {
                2 * self.words_for_values(*frame).map(|word| rotations(*frame, word)).sum::<usize>()
            }
            BatchKind::Depths => usize::from(DEPTHS) * self.words_for_values(*frame).count(),
            BatchKind::Interrupts => self.emittable(*frame).len(),
        }
    }

    /// Visits the cases of `batch`, simplest first.
    #[inline]
    pub fn visit(
        &self,
        batch: &Batch,
        mut visit: impl FnMut(&Case) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let frame = batch.frame;
        let mut case = Case::of(Step::raw(frame, CallInfo(0)));
        case.interrupted = batch.kind == BatchKind::Interrupts;
        let words = match &batch.kind {
            BatchKind::Words(bitmaps) => {
                for bitmap in bitmaps.clone() {
                    for &spill in self.spills(frame) {
                        case.steps[0].call_info = Some(CallInfo::new(bitmap, spill));
                        visit(&case)?;
                    }
                }
                return ControlFlow::Continue(());
            }
            BatchKind::Values | BatchKind::Depths => self.words_for_values(frame).collect(),
            BatchKind::WideSpills => wide_words(frame).collect(),
            BatchKind::Interrupts => self.emittable(frame),
        };
        for word in words {
            case.steps[0] = Step::raw(frame, word);
            match batch.kind {
                BatchKind::Values => visit_values(&mut case, rotations(frame, word), &mut visit),
                BatchKind::Depths => (1..=DEPTHS).try_for_each(|depth| {
                    case.depth = depth;
                    visit(&case)
                }),
                _ => visit(&case),
            }?;
        }
        ControlFlow::Continue(())
    }

    /// Each register alone, then all at once through each entry point.
    fn words_for_values(&self, frame: Frame) -> Box<dyn Iterator<Item = CallInfo> + '_> {
        if let Some(single) = frame.single() {
            return Box::new([single.as_call_info()].into_iter());
        }
        let spills = self.spills(frame);
        let alone = (0..REGISTERS).map(|bit| CallInfo::new(1 << bit, spills[0]));
        let entry_points =
            if frame == Frame::CtoiT { self.version.last_numbered_frame() as usize + 2 } else { 3 };
        Box::new(alone.chain(
            spills.iter().take(entry_points).map(|&spill| CallInfo::new(BITMAPS - 1, spill)),
        ))
    }
}

fn visit_values(
    case: &mut Case,
    rotations: usize,
    visit: &mut impl FnMut(&Case) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let slots = case.steps[0].usage().slots().take(REGISTERS + 2);
    case.steps[0].values = BTreeMap::from_iter(slots.map(|slot| (slot, Word(0))));
    for rotation in 0..rotations {
        let patterns = AWKWARD.iter().cycle().skip(rotation);
        case.steps[0].values.values_mut().zip(patterns).for_each(|(value, &bits)| value.0 = bits);
        for unusual in [false, true] {
            case.unusual_float_modes = unusual;
            visit(case)?;
        }
    }
    ControlFlow::Continue(())
}

/// How many cases it takes to put each awkward value in each slot. Case *n* gives slot *k* the
/// value at *n* + *k* in the list, so no two slots are alike.
fn rotations(frame: Frame, word: CallInfo) -> usize {
    if Step::raw(frame, word).usage().slots().next().is_some() { AWKWARD.len() } else { 1 }
}

fn wide_words(frame: Frame) -> impl Iterator<Item = CallInfo> {
    // A primcall's field needs no stack behind it, so each of its bits can be tried.
    let high_bits = (17..40).map(|bit| 1 << bit).filter(move |_| frame == Frame::Primcall);
    let spills = WIDE_SPILLS.into_iter().chain(high_bits);
    spills.flat_map(|spill| {
        [0, (1 << FIRST_FLOAT_BIT) - 1, BITMAPS - 1].map(|bitmap| CallInfo::new(bitmap, spill))
    })
}
