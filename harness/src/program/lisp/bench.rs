//! Runs cases in a long-lived Lisp, which is replaced when it dies, hangs or grows old.
//!
//! A failure there is only a suspicion, since an earlier case may have damaged the process. It
//! becomes a verdict when its reproducer fails in a fresh one.

use anyhow::Result;

use super::case::FormCase;
use super::diagnosis::HANG;
use super::reproducer::Ending;
use super::session::{Driver, Effort, Observation, Session};
use super::{diagnosis, reproducer};
use crate::engine::minimise::Failing;
use crate::subject::{Batch, Runner, Tally};
use crate::verdict::Verdict;

pub(super) const UNREPEATABLE: &str = "it failed once, but not again in a fresh Lisp";
const FATAL: &str = "the form has already killed or hung the Lisp under another policy";
/// Compilers keep a little of each compilation, so a process is retired after this many.
const CASES_PER_PROCESS: usize = 20_000;

pub(super) struct Bench<'a> {
    driver: &'a Driver,
    session: Option<Session>,
    served: usize,
    /// The last failure to be confirmed.
    confirmed: Option<Failing<FormCase>>,
    /// The last case to kill or hang the Lisp. Its form would take minutes under every policy.
    fatal: Option<FormCase>,
}

impl<'a> Bench<'a> {
    pub fn new(driver: &'a Driver) -> Self {
        Self { driver, session: None, served: 0, confirmed: None, fatal: None }
    }

    pub fn verdicts(&mut self, cases: &[FormCase]) -> Result<Vec<Verdict>> {
        // The triage asks about each finding several times, and a hang takes seconds to show.
        if let ([case], Some((earlier, failure))) = (cases, &self.confirmed)
            && case == earlier
        {
            return Ok(vec![failure.clone().into()]);
        }
        let mut verdicts = Vec::with_capacity(cases.len());
        while let Some(next) = cases.get(verdicts.len()) {
            // A case on its own is being confirmed, unless it is the last of a form's check.
            let is_variant = |fatal: &FormCase| {
                fatal.form == next.form
                    && (cases.len() > 1 || next.interrupted && !fatal.interrupted)
            };
            if self.fatal.as_ref().is_some_and(is_variant) {
                verdicts.push(Verdict::NotRun(FATAL.to_owned()));
                continue;
            }
            let waiting = &cases[verdicts.len()..];
            let observations = self.run_while(waiting, Effort::SUSPECT, |it| !it.is_fatal())?;
            for (case, seen) in waiting.iter().zip(observations) {
                let verdict = self.judge(case, &seen)?;
                if matches!(&verdict, Verdict::Fails(it) if seen.is_fatal() || it.kind == HANG) {
                    self.fatal = Some(case.clone());
                }
                verdicts.push(verdict);
            }
        }
        Ok(verdicts)
    }

    fn judge(&mut self, case: &FormCase, seen: &Observation) -> Result<Verdict> {
        let Some(mut failure) = diagnosis::failure(case, seen) else { return Ok(Verdict::Agrees) };
        let file = reproducer::write(&self.driver.compiler, case);
        // A form tends to fail alike under hundreds of policies, and only the first is reported.
        let is_repeat = self
            .confirmed
            .as_ref()
            .is_some_and(|(earlier, how)| earlier.form == case.form && how.cause == failure.cause);
        if !is_repeat {
            let ending = reproducer::run(&self.driver.compiler, case, &file)?;
            let confirmed = match (ending, *seen == Observation::Hung) {
                (Ending::Failed, false) | (Ending::Hung, true) => Some(failure),
                (Ending::Passed, true) => return Ok(Verdict::Agrees),
                (Ending::Hung, false) => diagnosis::failure(case, &Observation::Hung),
                // It is only slow, and then goes wrong in some other way.
                (Ending::Failed, true) => {
                    let seen = self.run(std::slice::from_ref(case), Effort::CONFIRM)?;
                    diagnosis::failure(case, &seen[0])
                }
                (Ending::Passed, false) | (Ending::Unstarted, _) => None,
            };
            let Some(confirmed) = confirmed else {
                self.session = None;
                return Ok(Verdict::NotRun(UNREPEATABLE.to_owned()));
            };
            failure = confirmed;
        }
        failure.reproducer = vec![file];
        self.confirmed = Some((case.clone(), failure.clone()));
        Ok(failure.into())
    }

    /// What comes of each case.
    pub fn run(&mut self, cases: &[FormCase], effort: Effort) -> Result<Vec<Observation>> {
        self.run_while(cases, effort, |_| true)
    }

    /// What comes of each case up to the first that hangs, since more may well do so.
    pub fn run_until_hang(
        &mut self,
        cases: &[FormCase],
        effort: Effort,
    ) -> Result<Vec<Observation>> {
        self.run_while(cases, effort, |last| *last != Observation::Hung)
    }

    fn run_while(
        &mut self,
        cases: &[FormCase],
        effort: Effort,
        goes_on: impl Fn(&Observation) -> bool,
    ) -> Result<Vec<Observation>> {
        let mut observations = Vec::with_capacity(cases.len());
        while observations.len() < cases.len() && observations.last().is_none_or(&goes_on) {
            let waiting = &cases[observations.len()..];
            let mut session = match self.session.take() {
                Some(session) if self.served < CASES_PER_PROCESS => session,
                _ => {
                    self.served = 0;
                    self.driver.start()?
                }
            };
            session.send(waiting, effort);
            for case in waiting {
                observations.push(session.receive(case, effort)?);
                self.served += 1;
                if observations.last().is_some_and(Observation::is_final) {
                    break;
                }
            }
            self.session = observations.last().filter(|it| !it.is_final()).map(|_| session);
        }
        Ok(observations)
    }
}

/// Judges by suspicion alone, which is enough for a minimiser's candidates and costs a fiftieth of a
/// verdict.
impl Runner<FormCase> for Bench<'_> {
    fn check(&mut self, cases: &[FormCase]) -> Result<Vec<Verdict>> {
        let observations = self.run(cases, Effort::SHRINK)?;
        let failures =
            cases.iter().zip(&observations).map(|(it, seen)| diagnosis::failure(it, seen));
        Ok(failures.map(|failure| failure.map_or(Verdict::Agrees, Verdict::from)).collect())
    }

    fn explore(&mut self, _batch: &Batch<FormCase>) -> Result<Tally<FormCase>> {
        Ok(Tally::default())
    }

    fn cases_per_check(&self) -> usize {
        1
    }

    /// The kind may change, since a crash and a wrong value share a symptom. A hang gives way
    /// to any other failure: it is often a wrong loop counter, and is slow to minimise.
    fn shrink(
        &mut self,
        (_, failure): &Failing<FormCase>,
        candidates: Vec<FormCase>,
    ) -> Result<Option<Failing<FormCase>>> {
        for case in candidates {
            // A signal finds a narrow window by luck, and a case that needs luck replays badly.
            let runs = if case.interrupted { 3 } else { 1 };
            let mut shown = None;
            for _ in 0..runs {
                shown = self.check(std::slice::from_ref(&case))?.remove(0).failure();
                shown.take_if(|it| it.symptom != failure.symptom && failure.kind != HANG);
                if shown.is_none() {
                    break;
                }
            }
            if let Some(shown) = shown {
                return Ok(Some((case, shown)));
            }
        }
        Ok(None)
    }
}
