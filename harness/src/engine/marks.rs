//! Runs archived cases again, and holds them to their marks.
//!
//! A mark holds only while its case fails as the file records, and while its control, a nearest case
//! that passed, still passes. Otherwise something has changed, and the case is a finding again.

use std::sync::Mutex;

use anyhow::Result;

use super::bugs::Bug;
use super::campaign::Campaign;
use super::minimise::{confirm, control_of};
use crate::archive::{CaseFile, Stored};
use crate::report::Finding;
use crate::subject::{Case, Runner, Subject, Tally};
use crate::verdict::{Failing, Failure, Verdict};

impl Campaign {
    /// Runs `cases` as they are. A failure is a finding unless a mark in its file holds.
    pub fn replay<C: Case>(&self, subject: &dyn Subject<C>, cases: &[Stored<C>]) -> Result<()> {
        let share = Vec::from_iter(self.options.shard.select(cases.iter()));
        let bar = self.options.progress_bar(subject.name(), Some(share.len() as u64), "cases")?;
        self.in_chunks(subject, &share, |runner, chunk| {
            self.replay_chunk(subject, runner, chunk, 1)?;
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

    /// The bugs whose marks in the corpus hold on `subject`.
    pub(super) fn marked_bugs<C: Case>(&self, subject: &dyn Subject<C>) -> Result<Vec<Bug<C>>> {
        let (marked, errors) = self.corpus.expected_on::<C>(&subject.name());
        self.report().add_errors(errors);
        let bugs = Mutex::new(Vec::new());
        self.in_chunks(subject, &Vec::from_iter(&marked), |runner, chunk| {
            let holding = self.replay_chunk(subject, runner, chunk, 0)?;
            bugs.lock().unwrap().extend(holding);
            Ok(())
        })?;
        Ok(bugs.into_inner().unwrap())
    }

    /// Returns the bugs whose marks hold. Each case counts as `weight` in the report.
    fn replay_chunk<C: Case>(
        &self,
        subject: &dyn Subject<C>,
        runner: &mut dyn Runner<C>,
        chunk: &[&Stored<C>],
        weight: u64,
    ) -> Result<Vec<Bug<C>>> {
        let name = subject.name();
        let files = chunk.iter().map(|stored| &stored.file);
        let controls =
            files.clone().filter(|it| it.is_expected_on(&name)).flat_map(|it| &it.control);
        let cases = Vec::from_iter(files.map(|it| &it.case).chain(controls).cloned());
        let mut verdicts = runner.check(&cases)?;
        let mut control_verdicts = verdicts.split_off(chunk.len()).into_iter();

        let (mut tally, mut bugs) = (Tally::default(), Vec::new());
        for (Stored { path, file }, mut verdict) in chunk.iter().zip(verdicts) {
            let is_marked = file.is_expected_on(&name);
            let is_as_expected = match &verdict {
                Verdict::Agrees => !is_marked,
                Verdict::Fails(failure) => is_marked && file.failure.describes::<C>(failure),
                Verdict::NotRun(_) => !is_marked,
            };
            if !is_as_expected {
                verdict = second_opinion(runner, &file.case, verdict)?;
            }
            let control = (is_marked && file.control.is_some()).then(|| control_verdicts.next());
            let mut failure = match verdict {
                Verdict::Fails(failure) => *failure,
                Verdict::Agrees if is_marked => unexpected_pass(path),
                verdict => {
                    (0..weight).for_each(|_| tally.add(&file.case, verdict.clone()));
                    continue;
                }
            };
            if is_marked && failure.kind != UNEXPECTED_PASS {
                match objection(runner, file, &failure, control.flatten())? {
                    Some(why) => failure.add_note(&format!("Its mark does not hold: {why}.")),
                    None => {
                        let entry = self.report().add_expected(&name, &failure, path);
                        self.report().attribute(&name, entry, weight);
                        let failing = Failing { case: file.case.clone(), failure };
                        bugs.push(Bug::new(&failing, file.evidence(), entry));
                        continue;
                    }
                }
            }
            if !is_marked && file.failure.describes::<C>(&failure) {
                failure.label = failure.label.or_else(|| file.failure.label.clone());
            }
            let failing = Failing { case: file.case.clone(), failure };
            let finding = Finding::new(subject, &failing, Some(path.clone()))?;
            let entry = self.report().add_finding(finding, None);
            self.report().attribute(&name, entry, weight);
        }
        if weight > 0 {
            self.report().add_tally(&name, &tally);
        }
        Ok(bugs)
    }
}

/// The verdict on a case that did not do as expected, once it has been run alone.
fn second_opinion<C: Case>(
    runner: &mut dyn Runner<C>,
    case: &C,
    first: Verdict,
) -> Result<Verdict> {
    Ok(match (confirm(runner, case)?, first) {
        (Verdict::Agrees, Verdict::Fails(seen)) if runner.is_conclusive(&seen) => {
            Verdict::Fails(seen)
        }
        (second, _) => second,
    })
}

/// Why the mark in `file` does not hold, if it does not. `control` is the verdict on its control.
fn objection<C: Case>(
    runner: &mut dyn Runner<C>,
    file: &CaseFile<C>,
    failure: &Failure,
    control: Option<Verdict>,
) -> Result<Option<String>> {
    if !file.failure.describes::<C>(failure) {
        let recorded = &file.failure;
        return Ok(Some(format!("the file records {} ({})", recorded.kind, recorded.summary)));
    }
    Ok(match (&file.control, control) {
        (Some(_), Some(Verdict::Agrees)) => None,
        (Some(control), _) => match runner.confirm(control)? {
            Verdict::Agrees => None,
            Verdict::Fails(how) => Some(format!("its control fails too ({})", how.summary)),
            Verdict::NotRun(why) => Some(format!("its control cannot be run ({why})")),
        },
        // The simplest case of all has no neighbour to serve as one.
        (None, _) if file.case.smaller().next().is_none() => None,
        (None, _) => {
            control_of(runner, &file.case)?.is_none().then(|| "every simpler case fails too".into())
        }
    })
}

const UNEXPECTED_PASS: &str = "unexpected-pass";

fn unexpected_pass(path: &std::path::Path) -> Failure {
    Failure {
        kind: UNEXPECTED_PASS.into(),
        cause: path.display().to_string(),
        summary: "a case that is marked as an expected failure passes".into(),
        detail: "If the fault is fixed, remove this subject from the file's expected-failure list."
            .into(),
        ..Failure::default()
    }
}
