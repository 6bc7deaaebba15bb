//! The drivers. Each makes cases in its own way, and hands every failure to the same triage.

pub mod minimise;
mod options;
mod replay;
mod triage;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::archive::Shelf;
use crate::report::Report;
use crate::stop;
use crate::subject::{Batch, Case, Runner, Source, Subject, Tally};
use crate::verdict::Failure;
pub use options::{Options, Shard};
use triage::Triage;

/// One run of callcheck, over any number of subjects.
pub struct Campaign {
    options: Options,
    pool: rayon::ThreadPool,
    corpus: Shelf,
    report: Mutex<Report>,
}

impl Campaign {
    /// Does `work` and reports on it. An error is part of the report, so it hides no finding.
    pub fn run(options: Options, work: impl FnOnce(&Self) -> Result<()>) -> Report {
        let mut report = Self::new(options).map_or_else(Report::of_error, |campaign| {
            let outcome = work(&campaign);
            let mut report = campaign.report.into_inner().unwrap();
            if stop::is_requested() {
                report.add_errors(["interrupted".to_owned()]);
            } else if let Err(error) = outcome {
                report.add_errors([format!("{error:#}")]);
            }
            report
        });
        report.finish();
        report
    }

    fn new(options: Options) -> Result<Self> {
        let folder = &options.corpus;
        ensure!(
            !folder.exists() || folder.is_dir(),
            "the corpus {} is not a folder",
            folder.display()
        );
        let pool = options.pool()?;
        let corpus = Shelf::of_corpus(folder);
        let mut report = Report::default();
        report.add_errors(corpus.errors.clone());
        Ok(Self { options, pool, corpus, report: Mutex::new(report) })
    }

    /// The report so far.
    pub fn report(&self) -> MutexGuard<'_, Report> {
        self.report.lock().unwrap()
    }

    /// Checks every case in the subject's plan.
    pub fn sweep<C: Case>(&self, subject: &dyn Subject<C>) -> Result<()> {
        let plan = subject.sweep_plan();
        let batches: Vec<_> = self.options.shard.select(plan.batches.iter().enumerate()).collect();
        let triage =
            Triage::new(self, subject, Some(batches.iter().map(|(_, it)| it.cases).sum()))?;
        self.report().add_plan(&subject.name(), &plan, self.options.shard == Shard::WHOLE);
        let sources = batches.iter().map(|&(index, _)| Source::Sweep(index));
        self.explore(&triage, sources, None)
    }

    /// Checks random cases until `budget` has passed.
    pub fn hunt<C: Case>(&self, subject: &dyn Subject<C>, budget: Duration) -> Result<()> {
        let deadline = Instant::now() + budget;
        let triage = Triage::new(self, subject, None)?.until(deadline);
        self.report().add_gaps(&subject.name(), &subject.sweep_plan().not_run);
        self.report().seed = Some(self.options.seed);
        let sources = self.options.shard.select(0..).map(|number| {
            let hunt = fastrand::Rng::with_seed(self.options.seed).u64(..);
            Source::Random {
                number,
                seed: fastrand::Rng::with_seed(hunt.wrapping_add(number)).u64(..),
            }
        });
        // However short the time or busy the machine, something is checked.
        let in_time =
            (0..).zip(sources).take_while(|&(done, _)| done == 0u64 || Instant::now() < deadline);
        self.explore(&triage, in_time.map(|(_, source)| source), Some(deadline))
    }

    /// Checks the cases that proptest draws from `count` byte strings. Failures are shrunk by
    /// callcheck's minimiser, which knows the structure that the bytes hide.
    pub fn proptest<C: Case>(&self, subject: &dyn Subject<C>, count: usize) -> Result<()> {
        const CHUNK: usize = 256;
        // proptest makes a tree for each element, so bytes are drawn sixteen at a time.
        let input = prop::collection::vec(any::<u128>().prop_map(u128::to_le_bytes), 0..16);
        let inputs = prop::collection::vec(input, CHUNK);
        let triage = Triage::new(self, subject, None)?;
        self.report().seed = Some(self.options.seed);
        let chunks = self.options.shard.select((0..count).step_by(CHUNK));
        self.in_parallel(subject, Mutex::new(chunks), |runner, chunks| {
            let Some(start) = chunks.lock().unwrap().next() else { return Ok(false) };
            let rng_seed = RngSeed::Fixed(self.options.seed.wrapping_add(start as u64));
            let mut proptest = TestRunner::new(Config { rng_seed, ..Config::default() });
            let drawn = inputs.new_tree(&mut proptest).map_err(anyhow::Error::msg)?.current();
            let cases: Vec<_> = drawn
                .iter()
                .take(count - start)
                .flat_map(|it| subject.decode(it.as_flattened()))
                .collect();
            triage.check(runner, &cases).map(|()| true)
        })
    }

    /// Checks the given cases.
    pub fn check<C: Case>(&self, subject: &dyn Subject<C>, cases: &[C]) -> Result<()> {
        let cases: Vec<_> = self.options.shard.select(cases.iter().cloned()).collect();
        let triage = Triage::new(self, subject, Some(cases.len() as u64))?;
        self.in_chunks(subject, &cases, |runner, chunk| triage.check(runner, chunk))
    }

    /// Confirms, minimises and archives a failure that another driver has seen.
    pub fn investigate<C: Case>(
        &self,
        subject: &dyn Subject<C>,
        case: C,
        failure: Failure,
    ) -> Result<()> {
        let mut tally = Tally::default();
        tally.add(&case, failure.into());
        Triage::new(self, subject, None)?.record(subject.start()?.as_mut(), tally)
    }

    fn explore<C: Case>(
        &self,
        triage: &Triage<C>,
        sources: impl Iterator<Item = Source> + Send,
        deadline: Option<Instant>,
    ) -> Result<()> {
        self.in_parallel(triage.subject, Mutex::new(sources), |runner, sources| {
            let Some(source) = sources.lock().unwrap().next() else { return Ok(false) };
            let tally = runner.explore(&Batch { source, known: &triage.known(), deadline })?;
            triage.record(runner, tally).map(|()| true)
        })
    }

    /// Gives each job its share of `items`, as many at a time as its runner likes.
    fn in_chunks<C: Case, T: Sync>(
        &self,
        subject: &dyn Subject<C>,
        items: &[T],
        work: impl Fn(&mut dyn Runner<C>, &[T]) -> Result<()> + Sync,
    ) -> Result<()> {
        const CHEAP_CHUNK: usize = 64;
        let fair_share = items.len().div_ceil(self.options.jobs.get());
        self.in_parallel(subject, Mutex::new(items), |runner, rest| {
            let size = runner
                .cases_per_check()
                .max(CHEAP_CHUNK.min(fair_share / 8))
                .clamp(1, fair_share.max(1));
            let chunk = {
                let mut rest = rest.lock().unwrap();
                let (chunk, later) = rest.split_at(size.min(rest.len()));
                *rest = later;
                chunk
            };
            if chunk.is_empty() { Ok(false) } else { work(runner, chunk).map(|()| true) }
        })
    }

    /// Repeats `step` on every job, each with a runner of its own, until it has nothing left to
    /// do, any job has an error, or the user interrupts.
    fn in_parallel<C: Case, Shared: Sync>(
        &self,
        subject: &dyn Subject<C>,
        shared: Shared,
        step: impl Fn(&mut dyn Runner<C>, &Shared) -> Result<bool> + Sync,
    ) -> Result<()> {
        let failed = AtomicBool::new(false);
        let job = || {
            let mut runner = subject.start()?;
            while !failed.load(Ordering::Relaxed) && step(runner.as_mut(), &shared)? {
                stop::check()?;
            }
            Ok(())
        };
        self.pool
            .broadcast(|_| job().inspect_err(|_| failed.store(true, Ordering::Relaxed)))
            .into_iter()
            .collect()
    }
}
