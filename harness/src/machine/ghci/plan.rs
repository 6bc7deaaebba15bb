//! Tells the user what a sweep of the frames covers, and what it leaves out.

use callcheck_model::ghci::{AWKWARD, BITMAPS, Batch, BatchKind, Routine};

use super::inventory::Inventory;
use crate::report::grouped;
use crate::subject::{SweepBatch, SweepPlan};

pub(super) fn plan(inventory: &Inventory, batches: &[Batch]) -> SweepPlan {
    let repertoire = &inventory.repertoire;
    let size = |batch| repertoire.size(batch) as u64;
    let total = |kind| grouped(batches.iter().filter(|it| it.kind == kind).map(size).sum());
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
    if batches.iter().any(|batch| batch.kind == BatchKind::WideSpills) {
        covers.push(format!("{} cases have spill fields past 255", total(BatchKind::WideSpills)));
    }
    if !inventory.elsewhere.is_empty() {
        let names = names(&inventory.elsewhere);
        covers.push(format!("left to another of GHC's source files: {names}"));
    }
    let missing = Some(&inventory.missing).filter(|missing| !missing.is_empty());
    let missing = missing.map(|missing| format!("not defined: {}", names(missing)));
    let unchecked = inventory.unchecked.iter().map(|(routine, why)| format!("{routine}: {why}"));
    let batches = batches.iter().map(|it| SweepBatch { part: it.frame.name(), cases: size(it) });
    let not_run = missing.into_iter().chain(unchecked).collect();
    SweepPlan { batches: batches.collect(), covers, not_run }
}

/// As `stg_primcall, stg_ctoi_t3 to stg_ctoi_t62`.
fn names(routines: &[Routine]) -> String {
    let numbered = runs(routines.iter().filter_map(|it| it.number()), |n| format!("stg_ctoi_t{n}"));
    let named = routines.iter().filter(|it| it.number().is_none()).map(Routine::to_string);
    Vec::from_iter(named.chain(Some(numbered).filter(|text| !text.is_empty()))).join(", ")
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
