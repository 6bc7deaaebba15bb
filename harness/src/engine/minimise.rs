//! The one minimiser. It takes any smaller case that shows the same symptom, until none does.

use std::time::Instant;

use anyhow::Result;

use crate::stop;
use crate::subject::{Case, Runner};
use crate::verdict::Failure;

const ATTEMPTS_TO_REPEAT: usize = 3;

/// A case with the failure that it showed.
pub type Failing<C> = (C, Failure);

/// Runs `case` alone, a few times if need be, and returns its failure if it has one.
pub fn repeat<C: Case>(runner: &mut dyn Runner<C>, case: &C) -> Result<Option<Failure>> {
    for _ in 0..ATTEMPTS_TO_REPEAT {
        if let Some(failure) =
            runner.check(std::slice::from_ref(case))?.pop().and_then(|it| it.failure())
        {
            return Ok(Some(failure));
        }
    }
    Ok(None)
}

/// Shrinks `best` in place, so that an error or an interruption keeps the progress made. What it
/// leaves has failed twice, once when run alone. Returns whether it is minimal.
pub fn minimise<C: Case>(
    runner: &mut dyn Runner<C>,
    best: &mut Failing<C>,
    stop: Instant,
) -> Result<bool> {
    let mut path = vec![best.clone()];
    let is_minimal = loop {
        match shrink_once(runner, best, stop)? {
            Search::Found(smaller) => *best = *smaller,
            Search::Exhausted => break true,
            Search::OutOfTime => break false,
        }
        path.push(best.clone());
    };
    // A candidate may have failed only because of its neighbours in a batch.
    let steps = path.len();
    while let Some((case, failure)) = path.pop() {
        *best = (case, failure);
        if path.is_empty() || stop::is_requested() {
            break;
        }
        if let Some(again) =
            repeat(runner, &best.0)?.filter(|again| again.symptom == best.1.symptom)
        {
            best.1 = again;
            break;
        }
    }
    Ok(is_minimal && path.len() + 1 == steps)
}

enum Search<C> {
    Found(Box<Failing<C>>),
    Exhausted,
    OutOfTime,
}

fn shrink_once<C: Case>(
    runner: &mut dyn Runner<C>,
    failing: &Failing<C>,
    stop: Instant,
) -> Result<Search<C>> {
    let mut candidates = failing.0.smaller();
    while Instant::now() < stop && !stop::is_requested() {
        let round: Vec<_> = candidates.by_ref().take(runner.cases_per_check().max(1)).collect();
        if round.is_empty() {
            return Ok(Search::Exhausted);
        }
        if let Some(same) = runner.shrink(failing, round)? {
            return Ok(Search::Found(Box::new(same)));
        }
    }
    Ok(Search::OutOfTime)
}
