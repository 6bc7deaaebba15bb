//! Runs archived cases again, and holds them to the user's expectations.

use std::sync::Mutex;

use anyhow::Result;

use super::Campaign;
use crate::archive::Stored;
use crate::engine::minimise::{Failing, repeat};
use crate::report::{ExpectedFailure, Finding};
use crate::subject::{Case, Runner, Subject, Tally};
use crate::verdict::{Failure, Verdict};

impl Campaign {
    /// Runs `cases` as they are. A failure is a finding unless its file expects it on this
    /// subject, and then a pass is one.
    pub fn replay<C: Case>(&self, subject: &dyn Subject<C>, cases: &[Stored<C>]) -> Result<()> {
        let share: Vec<_> = self.options.shard.select(cases.iter()).collect();
        let bar = self.options.progress_bar(subject.name(), Some(share.len() as u64), "cases")?;
        self.in_chunks(subject, &share, |runner, chunk| {
            let (tally, _) = self.replay_chunk(subject, runner, chunk)?;
            self.report().add_tally(&subject.name(), &tally);
            bar.inc(chunk.len() as u64);
            Ok(())
        })
    }

    /// Replays every case of the subject's convention in the corpus.
    pub fn replay_corpus<C: Case>(&self, subject: &dyn Subject<C>) -> Result<()> {
        let (cases, errors) = self.corpus.cases();
        self.report().add_errors(errors);
        self.replay(subject, &cases)
    }

    /// Replays the cases that the corpus expects to fail on `subject`. Their causes are found
    /// afresh, so that a mark outlives a change in how causes are worded.
    pub(super) fn expected_failures<C: Case>(
        &self,
        subject: &dyn Subject<C>,
    ) -> Result<Vec<Failing<C>>> {
        let (marked, errors) = self.corpus.expected_on::<C>(&subject.name());
        self.report().add_errors(errors);
        let expected = Mutex::new(Vec::new());
        if !marked.is_empty() {
            self.in_chunks(subject, &Vec::from_iter(&marked), |runner, chunk| {
                let (_, failing) = self.replay_chunk(subject, runner, chunk)?;
                expected.lock().unwrap().extend(failing);
                Ok(())
            })?;
        }
        Ok(expected.into_inner().unwrap())
    }

    /// Returns the counts, and the cases that failed as expected.
    fn replay_chunk<C: Case>(
        &self,
        subject: &dyn Subject<C>,
        runner: &mut dyn Runner<C>,
        chunk: &[&Stored<C>],
    ) -> Result<(Tally<C>, Vec<Failing<C>>)> {
        let name = subject.name();
        let cases: Vec<_> = chunk.iter().map(|stored| stored.file.case.clone()).collect();
        let (mut tally, mut expected) = (Tally::default(), Vec::new());
        for (Stored { path, file }, verdict) in chunk.iter().zip(runner.check(&cases)?) {
            let is_expected = file.is_expected_on(&name);
            let failure = match verdict {
                Verdict::NotRun(_) => {
                    tally.add(&file.case, verdict);
                    continue;
                }
                Verdict::Agrees if is_expected => repeat(runner, &file.case)?,
                verdict => verdict.failure(),
            };
            tally.checked += 1;
            let finding = |failure| Finding::new(subject, &file.case, failure, Some(path.clone()));
            match (failure, is_expected) {
                (None, false) => {}
                (None, true) => self.report().add_finding(finding(&unexpected_pass(path))?),
                (Some(failure), false) => self.report().add_finding(finding(&failure)?),
                (Some(failure), true) => {
                    let (subject, summary) = (name.clone(), failure.summary.clone());
                    self.report().expected_failures.push(ExpectedFailure {
                        subject,
                        summary,
                        file: path.clone(),
                    });
                    expected.push((file.case.clone(), failure));
                }
            }
        }
        Ok((tally, expected))
    }
}

fn unexpected_pass(path: &std::path::Path) -> Failure {
    Failure {
        kind: "unexpected-pass".into(),
        cause: path.display().to_string(),
        summary: "a case that is marked as an expected failure passes".into(),
        detail: "If the fault is fixed, remove this subject from the file's expected-failure list."
            .into(),
        ..Failure::default()
    }
}
