//! Looks into one failing case that nothing has explained: minimises it, confirms it, and finds its
//! control and its cures.

use std::time::Instant;

use anyhow::Result;

use super::bugs::Bugs;
use super::cures::Cures;
use super::minimise::{confirm, control_of, minimise};
use crate::report::BugId;
use crate::stop;
use crate::subject::{Case, Runner};
use crate::verdict::{Failing, Verdict};

/// What has been learned so far. It stands even if a deadline or an error ends the work.
pub(super) struct Inquiry<C> {
    /// The case, then ever smaller ones that failed alike.
    path: Vec<Failing<C>>,
    pub is_minimal: bool,
    pub control: Option<C>,
    pub cures: Option<Cures>,
}

pub(super) enum Conclusion {
    /// It is this known bug.
    Known(BugId),
    New,
    /// It does not fail when it is run alone.
    NotRun(String),
}

impl<C: Case> Inquiry<C> {
    pub fn new(failing: Failing<C>) -> Self {
        Self { path: vec![failing], is_minimal: false, control: None, cures: None }
    }

    pub fn smallest(&self) -> &Failing<C> {
        &self.path[self.path.len() - 1]
    }

    /// Whether the time ran out before the case was either shrunk or confirmed.
    pub fn is_untouched(&self) -> bool {
        self.path.len() == 1 && !self.is_minimal
    }

    /// Takes each step in turn, and stops as soon as one of `bugs` explains the case.
    pub fn pursue(
        &mut self,
        runner: &mut dyn Runner<C>,
        bugs: &Bugs<C>,
        minimise_by: Instant,
    ) -> Result<Conclusion> {
        let started = Instant::now();
        let is_known = |failing: &Failing<C>| bugs.recognise(failing).is_some();
        let minimised = stop::by(Some(minimise_by), || minimise(runner, &mut self.path, is_known))?;
        self.is_minimal = minimised.is_some();

        let explain = |runner: &mut dyn Runner<C>, inquiry: &Self| {
            let failing = inquiry.smallest();
            let bug = bugs.explain(runner, &[failing], 0)?.remove(0);
            let bug =
                bug.or_else(|| bugs.recognise_minimal(failing).filter(|_| inquiry.is_minimal));
            bug.iter().for_each(|bug| bug.charge(started.elapsed()));
            anyhow::Ok(bug.map(|bug| Conclusion::Known(bug.id)))
        };
        if let Some(known) = explain(runner, self)? {
            return Ok(known);
        }
        let suspected = self.smallest().clone();
        if let Some(reason) = self.confirm(runner)? {
            return Ok(Conclusion::NotRun(reason));
        }
        let Failing { case, failure } = self.smallest().clone();
        if (&case, &failure.symptom) != (&suspected.case, &suspected.failure.symptom)
            && let Some(known) = explain(runner, self)?
        {
            return Ok(known);
        }
        self.control = control_of(runner, &case)?;
        let cures = self.cures.insert(Cures::of(runner, &case)?).all();
        self.path.last_mut().map(|it| runner.annotate(it, &cures)).transpose()?;
        Ok(Conclusion::New)
    }

    /// Leaves a case that fails alone at the end of the path, or says why there is none. A case may
    /// have failed only because of its neighbours in a batch, and then a larger one has to do.
    fn confirm(&mut self, runner: &mut dyn Runner<C>) -> Result<Option<String>> {
        loop {
            let Failing { case, failure: mut seen } = self.smallest().clone();
            let failure = match confirm(runner, &case)? {
                Verdict::Fails(failure) => *failure,
                _ if self.path.len() > 1 => {
                    self.path.truncate(self.path.len() / 2);
                    self.is_minimal = false;
                    continue;
                }
                Verdict::NotRun(reason) => return Ok(Some(reason)),
                Verdict::Agrees if runner.is_conclusive(&seen) => {
                    seen.add_note("It did not repeat: the subject keeps state between cases.");
                    seen
                }
                Verdict::Agrees => {
                    return Ok(Some(format!(
                        "failed once ({}), and passed when run alone",
                        seen.kind
                    )));
                }
            };
            self.path.push(Failing { case, failure });
            return Ok(None);
        }
    }
}
