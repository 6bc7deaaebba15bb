//! The hunt: random forms, and the sorting of their failures into new and known.
//!
//! A compiler's commonest bugs fail hundreds of forms a minute, and minimising one costs as much as
//! screening a few hundred. So a failure is minimised at once only if no known finding can explain
//! it. The others wait in a backlog, which gets a fixed share of the work.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use callcheck_model::lisp::{Policy, cross_calls, random_form};
use fastrand::Rng;

use super::bench::{Bench, UNREPEATABLE};
use super::case::FormCase;
use super::diagnosis::{self, HANG, MISCOMPILED};
use super::known::Known;
use super::session::Effort;
use crate::minimise::{Failing, minimise};
use crate::subject::{Batch, Runner, Source, Tally};
use crate::verdict::{Failure, Verdict};

const FORMS_PER_BATCH: usize = 120;
/// One batch in so many cross-calls under signals.
const BATCHES_PER_CROSSING: u64 = 8;
const CALLERS_PER_CROSSING: usize = 4;
const LONGEST_BACKLOG: usize = 64;
/// Screening gets this many times as long as the backlog.
const SCREENING_PER_BACKLOG: u32 = 4;
const LONGEST_MINIMISATION: Duration = Duration::from_secs(6);
/// A hang wastes as much time as hundreds of forms, so few forms that resemble one are kept.
const SHARE_LIKE_A_HANG: f32 = 0.03;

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
        let Source::Random { number, seed } = batch.source else { return Ok(tally) };
        batch.known.iter().for_each(|finding| self.known.add(finding));
        let rng = &mut Rng::with_seed(seed);
        let is_crossing = number % BATCHES_PER_CROSSING == BATCHES_PER_CROSSING - 1;
        let mut cases = if is_crossing { crossing(rng) } else { random_cases(rng) };
        cases.retain(|case| !self.known.may_hang(case) || rng.f32() < SHARE_LIKE_A_HANG);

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
        *tally.counts.entry("failing cases".to_owned()).or_default() += failures.len() as u64;

        for failing in failures {
            let alike = self.known.that_may_explain(&failing);
            // Most cases that outstay the screening are only slow, so they wait their turn too.
            if alike.is_empty() && failing.1.kind != HANG {
                self.investigate(bench, failing, &mut tally)?;
            } else if alike.is_empty() || failing.1.symptom == MISCOMPILED {
                self.backlog.push((alike, failing));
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
            self.investigate(bench, failing, tally)?;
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

    /// Minimises a failure, and adds it to `tally` if it is new and can be confirmed.
    fn investigate(
        &mut self,
        bench: &mut Bench,
        (case, failure): Failing<FormCase>,
        tally: &mut Tally<FormCase>,
    ) -> Result<()> {
        let mut best = (case, without_kind(failure));
        minimise(&mut Suspicions(bench), &mut best, Instant::now() + LONGEST_MINIMISATION)?;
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

/// Judges the minimiser's candidates in the long-lived process alone, at a fiftieth of the cost of a
/// verdict.
struct Suspicions<'a, 'b>(&'a mut Bench<'b>);

impl Runner<FormCase> for Suspicions<'_, '_> {
    fn check(&mut self, cases: &[FormCase]) -> Result<Vec<Verdict>> {
        let observations = self.0.run(cases, Effort::SHRINK)?;
        let failures = cases
            .iter()
            .zip(&observations)
            .map(|(it, seen)| diagnosis::failure(it, seen).map(without_kind));
        Ok(failures.map(|failure| failure.map_or(Verdict::Agrees, Verdict::from)).collect())
    }

    fn explore(&mut self, _batch: &Batch<FormCase>) -> Result<Tally<FormCase>> {
        Ok(Tally::default())
    }

    fn cases_per_check(&self) -> usize {
        1
    }
}

/// Lets the minimiser pass between a crash and a wrong value, which share a symptom.
fn without_kind(failure: Failure) -> Failure {
    Failure { kind: String::new(), ..failure }
}

fn size(case: &FormCase) -> usize {
    case.form.datum().parts().count()
}

fn random_cases(rng: &mut Rng) -> Vec<FormCase> {
    let case =
        |_| FormCase { form: random_form(rng), interrupted: false, policy: Policy::random(rng) };
    (0..FORMS_PER_BATCH).map(case).collect()
}

fn crossing(rng: &mut Rng) -> Vec<FormCase> {
    let policy = Policy::random(rng);
    let forms = cross_calls(rng, CALLERS_PER_CROSSING);
    forms.into_iter().map(|form| FormCase { form, interrupted: true, policy }).collect()
}
