//! Says what is covered: to the user for a sweep, and to libFuzzer for a case.

use callcheck_model::ghci::{AWKWARD, BITMAPS, BatchKind, Case, Frame, REGISTERS, Routine, Slot};
use callcheck_model::word::Word;

use super::frames::Frames;
use crate::report::grouped;
use crate::subject::{SweepBatch, SweepPlan};

pub(super) fn plan(frames: &Frames) -> SweepPlan {
    let repertoire = &frames.repertoire;
    let size = |batch| repertoire.size(batch) as u64;
    let total = |kind| grouped(frames.batches.iter().filter(|it| it.kind == kind).map(size).sum());
    let mut covers = Vec::new();
    for frame in repertoire.frames().filter(|frame| frame.single().is_none()) {
        let spills = repertoire.spills(frame);
        covers.push(format!(
            "{frame}: {} register sets with spill fields {}; the compiler can emit {} of these words",
            grouped(BITMAPS.into()),
            runs(spills.iter().copied(), |spill| spill.to_string()),
            repertoire.emittable(frame).len(),
        ));
    }
    let singles = repertoire.frames().filter(|frame| frame.single().is_some()).count();
    if singles > 0 {
        covers.push(format!("{singles} single-value frames; the L1 pair is dead code on x86_64"));
    }
    covers.push(format!(
        "{} cases send {} awkward values through each register; {} move Sp; {} run under interrupts",
        total(BatchKind::Values),
        AWKWARD.len(),
        total(BatchKind::Depths),
        total(BatchKind::Interrupts),
    ));
    if frames.batches.iter().any(|batch| batch.kind == BatchKind::WideSpills) {
        covers.push(format!("{} cases have spill fields past 255", total(BatchKind::WideSpills)));
    }
    let batches =
        frames.batches.iter().map(|it| SweepBatch { part: it.frame.name(), cases: size(it) });
    SweepPlan { batches: batches.collect(), covers, not_run: gaps(frames) }
}

fn gaps(frames: &Frames) -> Vec<String> {
    let is_missing = |&routine: &Routine| frames.program.offset_of(&routine.symbol()).is_none();
    let missing = Vec::from_iter(Routine::all(frames.repertoire.version).filter(is_missing));
    let numbered = runs(missing.iter().filter_map(|it| it.number()), |n| format!("stg_ctoi_t{n}"));
    let named = missing.iter().filter(|it| it.number().is_none()).map(Routine::to_string);
    let names = Vec::from_iter(named.chain(Some(numbered).filter(|text| !text.is_empty())));
    let undefined = (!names.is_empty()).then(|| format!("not defined: {}", names.join(", ")));
    let unchecked = frames.unchecked.iter().map(|(routine, why)| format!("{routine}: {why}"));
    undefined.into_iter().chain(unchecked).collect()
}

/// Ascending numbers, as `0 to 8, 12`.
fn runs(numbers: impl Iterator<Item = u64>, name: impl Fn(u64) -> String) -> String {
    let numbers = Vec::from_iter(numbers);
    let texts = numbers.chunk_by(|one, next| one + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{} to {}", name(*first), name(*last)),
        _ => name(run[0]),
    });
    texts.collect::<Vec<_>>().join(", ")
}

/// Each feature pairs a frame with the rough size of its word, how many odd values of one kind it has
/// in one bank, or the next frame.
/// The sweep has every exact word, and a feature for each would only dilute libFuzzer's corpus.
pub(super) fn features(case: &Case, mut reached: impl FnMut(usize)) {
    const SPILLS: usize = REGISTERS + 1;
    const CROWDS: usize = SPILLS + 6;
    const BANK: usize = REGISTERS / 2;
    const KINDS: usize = 7;
    const SUCCESSORS: usize = CROWDS + REGISTERS * KINDS;
    const PER_FRAME: usize = SUCCESSORS + Frame::ALL.len();
    for (number, step) in case.steps.iter().enumerate() {
        // The single-value frames have few features, and share one block.
        let mut reach = |feature| reached(step.frame.index().min(3) * PER_FRAME + feature);
        let word = step.call_info.unwrap_or_default();
        reach(word.bitmap().count_ones() as usize);
        reach(
            SPILLS + word.spill().checked_ilog(16).map_or(0, |digits| 1 + digits.min(4) as usize),
        );
        // Counting values by kind leads the fuzzer on to cases that have several at once.
        let mut crowds = [[0; KINDS]; 2];
        for (&slot, &Word(bits)) in &step.values {
            let Slot::Register(bit) = slot else { break };
            let (double, float) = (f64::from_bits(bits), f32::from_bits(bits as u32));
            let kinds: [bool; KINDS] = [
                true,
                bits as u32 == 0,
                double.is_nan(),
                double.is_subnormal(),
                float.is_nan(),
                float.is_subnormal(),
                double.is_infinite() || float.is_infinite(),
            ];
            for kind in (0..KINDS).filter(|&kind| kinds[kind]) {
                let count = &mut crowds[bit / BANK][kind];
                reach(CROWDS + (bit / BANK * KINDS + kind) * BANK + *count);
                *count += 1;
            }
        }
        if let Some(next) = case.steps.get(number + 1) {
            reach(SUCCESSORS + next.frame.index());
        }
    }
}
