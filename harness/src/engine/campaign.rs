//! One run of callcheck: its jobs, its corpus and its report.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Result, ensure};

use super::options::Options;
use crate::archive::CaseFiles;
use crate::report::Report;
use crate::stop;
use crate::subject::{Case, Runner, Subject};

/// One run of callcheck, over any number of subjects.
pub struct Campaign {
    pub(super) options: Options,
    pub(super) corpus: CaseFiles,
    pool: rayon::ThreadPool,
    report: Mutex<Report>,
}

impl Campaign {
    /// Does `work` and reports on it. An error is part of the report, so it hides no finding.
    pub fn run(options: Options, work: impl FnOnce(&Self) -> Result<()>) -> Report {
        let mut report = Self::new(options).map_or_else(Report::of_error, |campaign| {
            let result = work(&campaign);
            let mut report = campaign.report.into_inner().unwrap();
            report.add_errors(stop::check().and(result).err().map(|error| format!("{error:#}")));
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
        let corpus = CaseFiles::of_corpus(folder);
        let mut report = Report::default();
        report.add_errors(corpus.errors.clone());
        Ok(Self { options, pool, corpus, report: Mutex::new(report) })
    }

    /// The report so far.
    pub fn report(&self) -> MutexGuard<'_, Report> {
        self.report.lock().unwrap()
    }

    /// Deals `items` out to the jobs, in chunks of the size that a runner asks for. Chunks of a long
    /// list are larger, so that cheap cases do not pay for a call each.
    pub(super) fn in_chunks<C: Case, T: Sync>(
        &self,
        subject: &dyn Subject<C>,
        items: &[T],
        work: impl Fn(&mut dyn Runner<C>, &[T]) -> Result<()> + Sync,
    ) -> Result<()> {
        const CHEAP_CHUNK: usize = 64;
        if items.is_empty() {
            return Ok(());
        }
        let fair_share = items.len().div_ceil(self.options.jobs.get());
        let rest = Mutex::new(items);
        let next = |runner: &dyn Runner<C>| {
            let size = runner.cases_per_check().max(CHEAP_CHUNK.min(fair_share / 8));
            let mut rest = rest.lock().unwrap();
            let size = size.min(fair_share).min(rest.len());
            rest.split_off(..size).filter(|chunk| !chunk.is_empty())
        };
        self.in_parallel(subject, next, work)
    }

    /// Gives each job a runner, and has it do `work` on what `next` hands out, until that is
    /// nothing, any job has an error, or the user asks the run to end.
    pub(super) fn in_parallel<C: Case, T>(
        &self,
        subject: &dyn Subject<C>,
        next: impl Fn(&dyn Runner<C>) -> Option<T> + Sync,
        work: impl Fn(&mut dyn Runner<C>, T) -> Result<()> + Sync,
    ) -> Result<()> {
        let failed = AtomicBool::new(false);
        let job = || {
            let mut runner = subject.start()?;
            while !failed.load(Ordering::Relaxed)
                && let Some(item) = next(runner.as_ref())
            {
                stop::check()?;
                work(runner.as_mut(), item)?;
            }
            Ok(())
        };
        self.pool
            .broadcast(|_| job().inspect_err(|_| failed.store(true, Ordering::Relaxed)))
            .into_iter()
            .collect()
    }
}
