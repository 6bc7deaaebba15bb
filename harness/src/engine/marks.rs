//! Finds out which marks hold.
//!
//! A mark holds only while its case fails as the file records, and while its control, a nearest case
//! that passed, still passes. Otherwise something has changed, and the case is a finding again.

use std::sync::Mutex;

use anyhow::Result;

use super::bugs::Bug;
use super::campaign::Campaign;
use super::minimise::{confirm, control_of};
use crate::archive::{CaseFile, Stored};
use crate::report::{BugId, Finding};
use crate::subject::{Case, Runner, Subject};
use crate::verdict::{Failing, Failure, Verdict};

impl Campaign {
    /// The files in the corpus that have a mark for `subject`.
    pub(super) fn marked_in_corpus<C: Case>(&self, subject: &str) -> Vec<Stored<C>> {
        let (marked, errors) = self.corpus.expected_on(subject);
        self.report().add_errors(errors);
        marked
    }

    /// Runs the `marked` cases. A mark that holds gives a bug, and any other a finding. The cases add
    /// to the report's counts only if `are_counted`: a replay was asked to run them, whereas a hunt
    /// only prepares by them.
    pub(super) fn hold_to_marks<C: Case>(
        &self,
        subject: &dyn Subject<C>,
        marked: &[&Stored<C>],
        are_counted: bool,
    ) -> Result<Vec<Bug<C>>> {
        let (name, bugs) = (subject.name(), Mutex::new(Vec::new()));
        self.in_chunks(subject, marked, |runner, chunk| {
            let files = chunk.iter().map(|stored| &stored.file);
            let cases = files.clone().map(|it| &it.case).chain(files.flat_map(|it| &it.control));
            let mut verdicts = runner.check(&Vec::from_iter(cases.cloned()))?;
            let mut of_controls = verdicts.split_off(chunk.len()).into_iter();
            for (&stored, verdict) in chunk.iter().zip(verdicts) {
                let Stored { path, file } = stored;
                let control = file.control.as_ref().and_then(|_| of_controls.next());
                let verdict = match verdict {
                    Verdict::Fails(ref failure) if file.failure.describes::<C>(failure) => verdict,
                    unexpected => second_opinion(runner, &file.case, unexpected)?,
                };
                let id = match verdict {
                    Verdict::NotRun(reason) => {
                        self.report().add_unrun(&name, &reason, 1);
                        continue;
                    }
                    Verdict::Agrees => {
                        self.report_archived(subject, stored, unexpected_pass(path))?
                    }
                    Verdict::Fails(mut failure) => {
                        match objection(runner, file, &failure, control)? {
                            Some(why) => {
                                failure.add_note(&format!("Its mark does not hold: {why}."));
                                self.report_archived(subject, stored, *failure)?
                            }
                            None => {
                                let id = self.report().add_expected(&name, &failure, path);
                                let failing =
                                    Failing { case: file.case.clone(), failure: *failure };
                                bugs.lock().unwrap().push(Bug::new(&failing, file.evidence(), id));
                                id
                            }
                        }
                    }
                };
                self.report().attribute(&name, id, are_counted.into());
            }
            Ok(())
        })?;
        Ok(bugs.into_inner().unwrap())
    }

    /// Reports a finding whose case is in a file already.
    pub(super) fn report_archived<C: Case>(
        &self,
        subject: &dyn Subject<C>,
        Stored { path, file }: &Stored<C>,
        mut failure: Failure,
    ) -> Result<BugId> {
        if file.failure.describes::<C>(&failure) && !file.is_expected_on(&subject.name()) {
            failure.label = failure.label.or_else(|| file.failure.label.clone());
        }
        let failing = Failing { case: file.case.clone(), failure };
        let finding = Finding::new(subject, &failing, Some(path.clone()))?;
        let mut report = self.report();
        let parent = report.with_cause_of(&finding);
        Ok(report.add_finding(finding, parent))
    }
}

/// The verdict on a case that did not do as expected, once it has been run alone.
pub(super) fn second_opinion<C: Case>(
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

fn unexpected_pass(path: &std::path::Path) -> Failure {
    Failure {
        kind: "unexpected-pass".into(),
        cause: path.display().to_string(),
        summary: "a case that is marked as an expected failure passes".into(),
        detail: "If the fault is fixed, `callcheck expect` takes the mark off.".into(),
        ..Failure::default()
    }
}
