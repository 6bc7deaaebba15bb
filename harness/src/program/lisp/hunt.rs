//! The hunt: random forms, and the sorting of their failures into new and known.
//!
//! A compiler's commonest bugs fail hundreds of forms a minute, and minimising one costs as much as
//! screening a few hundred. So a failure is minimised at once only if no known finding can explain
//! it. The others wait in a backlog, which gets a fixed share of the work.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use callcheck_model::choices::Choices;
use callcheck_model::lisp::{Policy, cross_calls, random_form};

use super::bench::{Bench, UNREPEATABLE};
use super::case::FormCase;
use super::diagnosis::{self, HANG};
use super::known::{Known, Likeness};
use super::session::Effort;
use crate::engine::minimise::{Failing, minimise};
use crate::subject::{Batch, Source, Tally};
use crate::verdict::Verdict;

const FORMS_PER_BATCH: usize = 120;
/// One batch in so many cross-calls under signals.
const BATCHES_PER_CROSSING: u64 = 8;
const CALLERS_PER_CROSSING: usize = 4;
const LONGEST_BACKLOG: usize = 64;
/// Screening gets this many times as long as the backlog.
const SCREENING_PER_BACKLOG: u32 = 4;
/// How long a failure may be minimised before the triage takes over, or the backlog gives it up.
const TIME_FOR_NEW: Duration = Duration::from_secs(15);
const TIME_FOR_BACKLOG: Duration = Duration::from_secs(4);
/// A hang wastes as much time as hundreds of forms, so few forms that resemble one are kept.
const PERCENT_LIKE_A_HANG: u32 = 3;

/// What one job remembers between batches.
#[derive(Default)]
pub(super) struct Hunt {
    known: Known,
    /// Failures that look like known findings, each with the numbers of those.
    backlog: Vec<(Vec<usize>, Failing<FormCase>)>,
    /// How many failures have been taken from the backlog, by the findings that they looked like.
    taken: HashMap<Vec<usize>, usize>,
    screening_time: Duration,
    backlog_time: Duration,
}

impl Hunt {
    pub fn explore(
        &mut self,
        bench: &mut Bench,
        batch: &Batch<FormCase>,
    ) -> Result<Tally<FormCase>> {
        let mut tally = Tally::default();
        let Source::Random { seed, .. } = batch.source else { return Ok(tally) };
        batch.known.iter().for_each(|finding| self.known.add(finding));
        let choices = &mut Choices::random(seed);
        let is_crossing = choices.u64(..BATCHES_PER_CROSSING) == 0;
        let mut cases = if is_crossing { crossing(choices) } else { random_cases(choices) };
        cases.retain(|case| !self.known.may_hang(case) || choices.chance(PERCENT_LIKE_A_HANG));

        let started = Instant::now();
        let observations = bench.run_until_hang(&cases, Effort::SCREEN)?;
        self.screening_time += started.elapsed();
        tally.checked = observations.len() as u64;
        if is_crossing {
            tally.counts.insert("cases under signals".to_owned(), tally.checked);
        }
        let failures = cases.into_iter().zip(observations).filter_map(|(case, seen)| {
            diagnosis::failure(&case, &seen).map(|failure| (case, failure))
        });
        let mut failures: Vec<_> = failures.collect();
        failures.sort_by_cached_key(|(case, _)| size(case));

        for mut failing in failures {
            let mut likeness = self.known.likeness(&failing);
            if matches!(likeness, Likeness::New) && failing.1.kind == HANG {
                // Most cases that outstay the screening are only slow.
                let seen = bench.run(std::slice::from_ref(&failing.0), Effort::SECOND_LOOK)?;
                let Some(failure) = diagnosis::failure(&failing.0, &seen[0]) else { continue };
                failing.1 = failure;
                likeness = self.known.likeness(&failing);
            }
            *tally.counts.entry("failing cases".to_owned()).or_default() += 1;
            match likeness {
                Likeness::New => {
                    let (best, _) = shrink(bench, failing, TIME_FOR_NEW)?;
                    self.report(bench, best, &mut tally)?;
                }
                Likeness::Maybe(alike) => self.backlog.push((alike, failing)),
                Likeness::Known => {}
            }
        }
        self.work_off_backlog(bench, batch.deadline, &mut tally)?;
        Ok(tally)
    }

    fn work_off_backlog(
        &mut self,
        bench: &mut Bench,
        deadline: Option<Instant>,
        tally: &mut Tally<FormCase>,
    ) -> Result<()> {
        self.sort_backlog();
        self.backlog.truncate(LONGEST_BACKLOG);
        while self.backlog_time * SCREENING_PER_BACKLOG < self.screening_time
            && !self.backlog.is_empty()
            && deadline.is_none_or(|deadline| Instant::now() < deadline)
        {
            let (alike, failing) = self.backlog.remove(0);
            *self.taken.entry(alike).or_default() += 1;
            let started = Instant::now();
            let (best, is_minimal) = shrink(bench, failing, TIME_FOR_BACKLOG)?;
            if is_minimal {
                self.report(bench, best, tally)?;
            }
            self.backlog_time += started.elapsed();
            self.sort_backlog();
        }
        Ok(())
    }

    /// The likeliest to be new come first, and among equals the cheapest.
    fn sort_backlog(&mut self) {
        self.backlog.sort_by_cached_key(|(alike, (case, _))| {
            (1 + self.taken.get(alike).unwrap_or(&0)) * size(case)
        });
    }

    /// Adds a minimised failure to `tally`, if it is new and can be confirmed.
    fn report(
        &mut self,
        bench: &mut Bench,
        best: Failing<FormCase>,
        tally: &mut Tally<FormCase>,
    ) -> Result<()> {
        if self.known.absorb(&best) {
            return Ok(());
        }
        let (case, _) = best;
        match bench.verdicts(std::slice::from_ref(&case))?.remove(0) {
            Verdict::Fails(failure) => {
                let failing = (case, *failure);
                if !self.known.absorb(&failing) {
                    self.known.add(&failing);
                    tally.failures.push(failing);
                }
            }
            Verdict::Agrees if best.1.symptom == HANG => {}
            _ => {
                tally.checked = tally.checked.saturating_sub(1);
                tally.add(&case, Verdict::NotRun(UNREPEATABLE.to_owned()));
            }
        }
        Ok(())
    }
}

/// The simplest form of a failure that is reached in `time`, and whether it is minimal.
fn shrink(
    bench: &mut Bench,
    mut best: Failing<FormCase>,
    time: Duration,
) -> Result<(Failing<FormCase>, bool)> {
    let is_minimal = minimise(bench, &mut best, Instant::now() + time)?;
    Ok((best, is_minimal))
}

fn size(case: &FormCase) -> usize {
    case.form.datum().parts().count()
}

fn random_cases(choices: &mut Choices) -> Vec<FormCase> {
    let case = |_| FormCase {
        form: random_form(choices),
        interrupted: false,
        policy: Policy::random(choices),
    };
    (0..FORMS_PER_BATCH).map(case).collect()
}

fn crossing(choices: &mut Choices) -> Vec<FormCase> {
    let policy = Policy::random(choices);
    let forms = cross_calls(choices, CALLERS_PER_CROSSING);
    forms.into_iter().map(|form| FormCase { form, interrupted: true, policy }).collect()
}
