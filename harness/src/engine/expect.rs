//! Brings the marks in a corpus up to date with what a subject does now.

use std::collections::HashSet;

use anyhow::Result;

use super::campaign::Campaign;
use super::cures::Cures;
use super::marks::second_opinion;
use super::minimise::control_of;
use crate::archive::{self, CaseFile, CaseFiles, Evidence, Stored, case_text};
use crate::subject::{Case, Runner, Subject, Tally};
use crate::verdict::{Failing, Verdict};

impl Campaign {
    /// Marks each case that fails on `subject`, and takes the mark off each that passes. The cases
    /// are those of the corpus, then any of `others`, which are copied there if they fail.
    pub fn expect<C: Case>(&self, subject: &dyn Subject<C>, others: &[Stored<C>]) -> Result<()> {
        // Read afresh, since the turn of an earlier subject may have changed the files.
        let (own, errors) = CaseFiles::of_corpus(&self.options.corpus).cases::<C>();
        self.report().add_errors(errors);
        let name = subject.name();
        // A case that is in several files is run once, unless several of the corpus's own have a mark
        // for this subject: each such mark may need to be taken off.
        let mut all = Vec::from_iter(
            own.iter().map(|it| (it, true)).chain(others.iter().map(|it| (it, false))),
        );
        all.sort_by_key(|&(it, is_own)| (!is_own, !it.file.is_expected_on(&name)));
        let mut seen = HashSet::new();
        all.retain(|&(it, is_own)| {
            seen.insert(case_text(&it.file.case).ok()) || is_own && it.file.is_expected_on(&name)
        });
        self.in_chunks(subject, &all, |runner, chunk| {
            let cases = Vec::from_iter(chunk.iter().map(|(it, _)| it.file.case.clone()));
            let mut tally = Tally::default();
            for (&(stored, is_own), verdict) in chunk.iter().zip(runner.check(&cases)?) {
                let is_marked = is_own && stored.file.is_expected_on(&name);
                let case = &stored.file.case;
                let is_settled = !is_marked && !matches!(verdict, Verdict::Fails(_));
                match if is_settled { verdict } else { second_opinion(runner, case, verdict)? } {
                    Verdict::Fails(failure) => {
                        let failing = Failing { case: case.clone(), failure: *failure };
                        self.mark(subject, runner, stored, is_own, &failing)?;
                    }
                    verdict => {
                        if is_marked && verdict == Verdict::Agrees {
                            archive::rewrite(&stored.path, &stored.file.clone().unmarked(&name))?;
                            *tally.counts.entry("marks dropped".into()).or_default() += 1;
                        }
                        tally.add(case, verdict);
                    }
                }
            }
            self.report().add_tally(&name, &tally);
            Ok(())
        })
    }

    /// Marks a failing case, whose file `is_own` if it lies in the corpus. The marks of other subjects
    /// may rely on what that file records, so a subject that fails differently gets a new file.
    fn mark<C: Case>(
        &self,
        subject: &dyn Subject<C>,
        runner: &mut dyn Runner<C>,
        Stored { path, file: old }: &Stored<C>,
        is_own: bool,
        failing: &Failing<C>,
    ) -> Result<()> {
        let name = subject.name();
        let is_as_recorded = old.failure.describes::<C>(&failing.failure);
        let mut new = CaseFile::new(name.clone(), failing);
        new.failure.label = old.failure.label.clone().filter(|_| is_as_recorded);
        new.control = match &old.control {
            Some(control) if runner.check(std::slice::from_ref(control))? == [Verdict::Agrees] => {
                old.control.clone()
            }
            _ => control_of(runner, &failing.case)?,
        };
        new.evidence =
            evidence(runner, &failing.case, old.evidence.as_ref().filter(|_| is_as_recorded))?;
        let is_unchanged = is_as_recorded
            && (old.control.is_none() || old.control == new.control)
            && (old.evidence.is_none() || old.evidence == new.evidence);
        let mut others = old.clone().unmarked(&name);
        let corpus = &self.options.corpus;
        let path = if is_own && is_unchanged {
            new.expected_failure.clone_from(&old.expected_failure);
            // A summary can quote a stray value, which would change the file on every run.
            if !old.failure.summary.is_empty() {
                new.failure.summary.clone_from(&old.failure.summary);
            }
            archive::rewrite(path, &new.marked(&name))?;
            path.clone()
        } else if is_own && old.subject == name {
            // The file is this subject's own, so it is the others that move to a new one.
            if let Some(first) = others.expected_failure.first() {
                others.subject = first.clone();
                archive::store(corpus, &others, &[])?;
            }
            archive::rewrite(path, &new.marked(&name))?;
            path.clone()
        } else {
            if is_own && old.is_expected_on(&name) {
                archive::rewrite(path, &others)?;
            }
            let new = new.marked(&name);
            let path = archive::store(corpus, &new, &subject.reproducer(&failing.case))?;
            archive::rewrite(&path, &new).map(|()| path)?
        };
        let id = self.report().add_expected(&name, &failing.failure, &path);
        self.report().attribute(&name, id, 1);
        Ok(())
    }
}

/// The `recorded` evidence if its cures work on this subject, and otherwise new evidence.
fn evidence<C: Case>(
    runner: &mut dyn Runner<C>,
    case: &C,
    recorded: Option<&Evidence>,
) -> Result<Option<Evidence>> {
    if C::IS_MACHINE_LEVEL {
        return Ok(None);
    }
    if let Some(recorded) = recorded {
        let trials = Vec::from_iter(recorded.cures.iter().map(|cure| (case, cure.as_str())));
        if !runner.passes_under(&trials)?.contains(&false) {
            return Ok(Some(recorded.clone()));
        }
    }
    Ok(Some(Cures::of(runner, case)?.evidence(case)))
}
