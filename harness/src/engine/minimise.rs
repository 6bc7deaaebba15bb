//! The one minimiser. It takes any smaller case that shows the same symptom, until none does.

use anyhow::Result;

use crate::archive::case_text;
use crate::stop;
use crate::subject::{Case, Runner};
use crate::verdict::{Failing, Verdict};

const ATTEMPTS_TO_CONFIRM: usize = 3;
const MANY_CANDIDATES: usize = 64;
/// How many of a case's simplifications are considered as its control.
const MOST_NEIGHBOURS: usize = 2_000;

/// Runs `case` alone, a few times if it passes, since some faults show only now and then.
pub(super) fn confirm<C: Case>(runner: &mut dyn Runner<C>, case: &C) -> Result<Verdict> {
    let mut verdicts = (0..ATTEMPTS_TO_CONFIRM).map(|_| runner.confirm(case));
    let verdict =
        verdicts.find(|it| !matches!(it, Ok(Verdict::Agrees))).unwrap_or(Ok(Verdict::Agrees))?;
    let Verdict::NotRun(reason) = verdict else { return Ok(verdict) };
    // A compiler can be so broken that the reproducer's own code fails, and that clears no case.
    let mut verdict = runner.check(std::slice::from_ref(case))?.remove(0);
    if let Verdict::Fails(failure) = &mut verdict {
        failure.add_note(&format!("It was confirmed without its reproducer: {reason}."));
    }
    Ok(verdict)
}

/// Adds ever smaller cases to `path`, until the last is minimal or `is_enough`. An error or a
/// deadline thus keeps the progress made.
pub(super) fn minimise<C: Case>(
    runner: &mut dyn Runner<C>,
    path: &mut Vec<Failing<C>>,
    is_enough: impl Fn(&Failing<C>) -> bool,
) -> Result<()> {
    let mut skipped = 0;
    while let Some(last) = path.last().filter(|last| !is_enough(last)) {
        match shrink_once(runner, last, skipped)? {
            Some((smaller, position)) => {
                // The candidates before it have just passed, and most would pass again. In a large
                // case they wait until the others are used up.
                skipped = if position > MANY_CANDIDATES { position } else { 0 };
                path.push(smaller);
            }
            None if skipped > 0 => skipped = 0,
            None => break,
        }
    }
    Ok(())
}

/// The first smaller case after `skipped` others that fails alike, and where its round began.
fn shrink_once<C: Case>(
    runner: &mut dyn Runner<C>,
    failing: &Failing<C>,
    skipped: usize,
) -> Result<Option<(Failing<C>, usize)>> {
    let mut candidates = failing.case.smaller().skip(skipped).peekable();
    for position in (skipped..).step_by(runner.cases_per_check()) {
        if candidates.peek().is_none() {
            break;
        }
        let round = Vec::from_iter(candidates.by_ref().take(runner.cases_per_check()));
        let mut smaller = failing_alike(runner, failing, round)?.into_iter();
        let Some(first) = smaller.next() else { continue };
        // Simplifications are mostly independent, so making several at once saves a round for each.
        let mut merges = vec![first.case.clone()];
        for other in smaller {
            let merged = failing.case.merged(&merges[merges.len() - 1], &other.case);
            merges.extend(merged.filter(|it| !merges.contains(it)));
        }
        let boldest = failing_alike(runner, failing, merges.split_off(1))?.pop();
        return Ok(Some((boldest.unwrap_or(first), position)));
    }
    Ok(None)
}

/// Those of `cases` that show the symptom of `original`, in order.
fn failing_alike<C: Case>(
    runner: &mut dyn Runner<C>,
    original: &Failing<C>,
    cases: Vec<C>,
) -> Result<Vec<Failing<C>>> {
    let verdicts =
        if cases.is_empty() { Vec::new() } else { runner.reproduce(original, &cases)? };
    // A runner that is cut short leaves cases unrun, which must not be taken for passes.
    stop::check()?;
    let failing = cases
        .into_iter()
        .zip(verdicts)
        .filter_map(|(case, verdict)| verdict.failure().map(|failure| Failing { case, failure }));
    Ok(failing.filter(|it| it.failure.symptom == original.failure.symptom).collect())
}

/// The *control* of `case`: of its simplifications that pass, the one with the most features, and
/// then the longest.
pub(super) fn control_of<C: Case>(runner: &mut dyn Runner<C>, case: &C) -> Result<Option<C>> {
    let mut neighbours = Vec::from_iter(case.smaller().take(MOST_NEIGHBOURS));
    neighbours.sort_by_cached_key(|it| {
        std::cmp::Reverse((it.features().len(), case_text(it).map_or(0, |text| text.len())))
    });
    for round in neighbours.chunks(runner.cases_per_check().div_ceil(4)) {
        let verdicts = runner.check(round)?;
        stop::check()?;
        if let Some(at) = verdicts.iter().position(|it| *it == Verdict::Agrees) {
            return Ok(Some(round[at].clone()));
        }
    }
    Ok(None)
}
