//! The driver of random cases, which makes no more of them than it has time to explain.
//!
//! A compiler's commonest bugs fail a case in every batch, and explaining one costs as much as
//! checking dozens. So a hunt *avoids* a bug that has had its share of the time: it leaves out most
//! cases that have all the features which that bug needs. It never leaves out all of them for long,
//! since a new bug may need the very same features.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use callcheck_model::choices::Choices;

use super::campaign::Campaign;
use super::triage::{TimeLimits, Triage};
use crate::stop;
use crate::subject::{Batch, Case, Draw, Features, Runner, Subject, Tally};
use crate::verdict::Verdict;

/// A hunt may overrun by an eleventh of its time, or by this much if that is more. The manual
/// promises a tenth or five seconds, and the difference leaves room for the report.
const GRACE: Duration = Duration::from_millis(4_400);
/// The first batch also pays for starting the subject, and gets this long in even the shortest hunt.
const FIRST_BATCH: Duration = Duration::from_secs(30);
/// A failure may be minimised for an eighth of the hunt, or for this long if that is more.
const LEAST_FOR_A_FAILURE: Duration = Duration::from_secs(20);
/// A bug is avoided while explaining it has taken over one part in this many of the jobs' time.
const SHARE_OF_A_BUG: u32 = 50;
/// One batch in this many avoids no bug.
const UNRESTRICTED_EVERY: u64 = 4;
/// Once there is time left for fewer batches than this, every known bug is avoided.
const BATCHES_TO_WIND_DOWN: u32 = 5;
/// Once there is less time left than this, so is every bug whose failures have to be minimised.
const TIME_TO_MINIMISE: Duration = Duration::from_secs(9);

struct Hunt<'a, C> {
    subject: &'a dyn Subject<C>,
    triage: Triage<'a, C>,
    jobs: u32,
    started: Instant,
    /// When the last batch should have been checked.
    deadline: Instant,
    /// When its failures must have been explained.
    closing: Instant,
    /// How long checking a batch has lately taken.
    batch_time: Mutex<Duration>,
}

/// One batch of a hunt.
#[derive(Clone, Copy)]
struct Turn {
    /// How many this shard has begun before it.
    done: u64,
    /// Its position among the batches of all shards.
    number: u64,
    seed: u64,
}

impl Campaign {
    /// Checks random cases for as long as `budget`, counted from when the marks have been replayed.
    pub fn hunt<C: Case>(&self, subject: &dyn Subject<C>, budget: Duration) -> Result<()> {
        let triage = Triage::new(self, subject, None)?;
        self.report().add_gaps(&subject.name(), &subject.sweep_plan().not_run);
        self.report().seed = Some(self.options.seed);
        let started = Instant::now();
        let deadline = started + budget;
        let hunt = Hunt {
            subject,
            triage,
            jobs: self.options.jobs.get() as u32,
            started,
            deadline,
            closing: deadline + GRACE.max(budget / 11),
            batch_time: Mutex::default(),
        };
        let first_seed = Choices::random(self.options.seed).u64(..);
        let numbers = Mutex::new((0..).zip(self.options.shard.select(0u64..)));
        self.in_parallel(
            subject,
            |_| numbers.lock().unwrap().next().filter(|&(done, _)| done == 0u64 || hunt.has_time()),
            |runner, (done, number)| {
                let seed = Choices::random(first_seed.wrapping_add(number)).u64(..);
                hunt.run_batch(runner, Turn { done, number, seed })
            },
        )
    }
}

impl<C: Case> Hunt<'_, C> {
    fn has_time(&self) -> bool {
        Instant::now() + *self.batch_time.lock().unwrap() < self.deadline
    }

    fn run_batch(&self, runner: &mut dyn Runner<C>, turn: Turn) -> Result<()> {
        let (begun, is_first) = (Instant::now(), turn.done == 0);
        let cut_at = if is_first { self.closing.max(begun + FIRST_BATCH) } else { self.closing };
        let tally = match runner.check_in_place(Batch::Random(turn.seed))? {
            Some(tally) => tally,
            None => self.draw_and_screen(runner, turn, cut_at)?,
        };
        let mut batch_time = self.batch_time.lock().unwrap();
        *batch_time = (*batch_time + begun.elapsed()) / 2;
        drop(batch_time);
        let limits = TimeLimits {
            closing: Some(if is_first {
                self.closing.max(Instant::now() + GRACE)
            } else {
                self.closing
            }),
            for_each: LEAST_FOR_A_FAILURE.max((self.deadline - self.started) / 8),
        };
        self.triage.record_within(runner, tally, limits)
    }

    fn draw_and_screen(
        &self,
        runner: &mut dyn Runner<C>,
        Turn { done, number, seed }: Turn,
        cut_at: Instant,
    ) -> Result<Tally<C>> {
        let Draw { counted_as, wanted, cases } =
            self.subject.generate(number, Choices::random(seed));
        let (to_avoid, mut avoided) = (self.features_to_avoid(done), 0);
        let is_kept = |case: &C| {
            let features = if to_avoid.is_empty() { Features::new() } else { case.features() };
            let is_avoided = to_avoid.iter().any(|needed| needed.is_subset(&features));
            avoided += u64::from(is_avoided);
            !is_avoided
        };
        let cases = Vec::from_iter(cases.filter(is_kept).take(wanted));
        let verdicts = stop::by(Some(cut_at), || runner.screen(&cases))?;
        let unreached = || vec![Verdict::out_of_time(); cases.len()];
        let mut tally = Tally { avoided, ..Tally::of(&cases, verdicts.unwrap_or_else(unreached)) };
        tally.counts.extend(counted_as.map(|name| (name.into(), tally.agreed + tally.failed())));
        Ok(tally)
    }

    /// For each bug that the batch after `done` others should avoid, the features that the bug needs.
    fn features_to_avoid(&self, done: u64) -> Vec<Features> {
        let left = self.closing.saturating_duration_since(Instant::now());
        let is_ending = left < *self.batch_time.lock().unwrap() * BATCHES_TO_WIND_DOWN;
        let is_late = left < TIME_TO_MINIMISE.min((self.closing - self.started) * 2 / 3);
        let share = self.started.elapsed() * self.jobs / SHARE_OF_A_BUG;
        self.triage.bugs.needs_of(|cost, needs_minimising| {
            is_ending
                || is_late && needs_minimising
                || cost >= share && !done.is_multiple_of(UNRESTRICTED_EVERY)
        })
    }
}
