//! The driver of archived cases. They are run as they are, and never minimised.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use anyhow::Result;

use super::bugs::Bugs;
use super::campaign::Campaign;
use super::marks::second_opinion;
use crate::archive::Stored;
use crate::subject::{Case, Subject, Tally};
use crate::verdict::{Failing, Verdict};

impl Campaign {
    /// A failure is a finding unless a mark covers it: one in `cases`, or one in the corpus.
    pub fn replay<C: Case>(&self, subject: &dyn Subject<C>, cases: &[Stored<C>]) -> Result<()> {
        let name = subject.name();
        let is_marked = |stored: &&Stored<C>| stored.file.is_expected_on(&name);
        let (marked, unmarked): (Vec<_>, Vec<_>) =
            self.options.shard.select(cases.iter()).partition(is_marked);
        let mut bugs = self.hold_to_marks(subject, &marked, true)?;

        let bar = self.options.progress_bar(name.clone(), Some(unmarked.len() as u64), "cases")?;
        let failures = Mutex::new(Vec::new());
        let replayed = self.in_chunks(subject, &unmarked, |runner, chunk| {
            let cases = Vec::from_iter(chunk.iter().map(|stored| stored.file.case.clone()));
            let mut tally = Tally::default();
            for ((&stored, case), mut verdict) in
                chunk.iter().zip(&cases).zip(runner.check(&cases)?)
            {
                if let Verdict::Fails(_) = verdict {
                    verdict = second_opinion(runner, case, verdict)?;
                }
                match verdict {
                    Verdict::Fails(failure) => {
                        let failing = Failing { case: case.clone(), failure: *failure };
                        failures.lock().unwrap().push((stored, failing));
                    }
                    verdict => tally.add(case, verdict),
                }
            }
            self.report().add_tally(&name, &tally);
            bar.inc(chunk.len() as u64);
            Ok(())
        });
        let mut failures = failures.into_inner().unwrap();
        failures.sort_by_key(|(stored, _)| &stored.path);

        // After an error, each failure that has not been explained is still a finding.
        let explained = Mutex::new(HashMap::new());
        let outcome = replayed.and_then(|()| {
            if failures.is_empty() {
                return Ok(());
            }
            let in_corpus = self.marked_in_corpus(&name);
            let identity = |stored: &Stored<C>| stored.path.canonicalize().ok();
            let mut seen = HashSet::<_>::from_iter(marked.into_iter().map(identity));
            let others = cases.iter().filter(is_marked).chain(&in_corpus);
            let others = Vec::from_iter(others.filter(|stored| seen.insert(identity(stored))));
            bugs.extend(self.hold_to_marks(subject, &others, false)?);
            let bugs = Bugs::new(bugs);
            self.in_chunks(subject, &failures, |runner, chunk| {
                let known =
                    bugs.explain(runner, &Vec::from_iter(chunk.iter().map(|it| &it.1)), 0)?;
                let ids =
                    chunk.iter().zip(known).filter_map(|(it, bug)| Some((&it.0.path, bug?.id)));
                explained.lock().unwrap().extend(ids.map(|(path, id)| (path.clone(), id)));
                Ok(())
            })
        });
        let explained = explained.into_inner().unwrap();
        for (stored, Failing { failure, .. }) in failures {
            let id = match explained.get(&stored.path) {
                Some(&id) => id,
                None => self.report_archived(subject, stored, failure)?,
            };
            self.report().attribute(&name, id, 1);
        }
        outcome
    }

    /// Replays every case of the subject's convention in the corpus.
    pub fn replay_corpus<C: Case>(&self, subject: &dyn Subject<C>) -> Result<()> {
        let (cases, errors) = self.corpus.cases();
        self.report().add_errors(errors);
        self.replay(subject, &cases)
    }
}
