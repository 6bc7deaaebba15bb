//! Runs cases in a long-lived Lisp, which is replaced when it dies, hangs or grows old.
//!
//! A failure there is only a suspicion, since an earlier case may have damaged the process. It
//! becomes a verdict when its reproducer fails in a fresh one.

use anyhow::Result;

use super::case::FormCase;
use super::session::{Driver, Effort, Observation, Session};
use super::{diagnosis, reproducer};
use crate::minimise::Failing;
use crate::verdict::{Failure, Verdict};

pub(super) const UNREPEATABLE: &str = "it failed once, but not again in a fresh Lisp";
/// Compilers keep a little of each compilation, so a process is retired after this many.
const CASES_PER_PROCESS: usize = 20_000;

pub(super) struct Bench<'a> {
    driver: &'a Driver,
    session: Option<Session>,
    served: usize,
    /// The last failure to be confirmed.
    confirmed: Option<Failing<FormCase>>,
}

impl<'a> Bench<'a> {
    pub fn new(driver: &'a Driver) -> Self {
        Self { driver, session: None, served: 0, confirmed: None }
    }

    pub fn verdicts(&mut self, cases: &[FormCase]) -> Result<Vec<Verdict>> {
        // A hang takes seconds to show, and the triage asks about each finding several times.
        if let ([case], Some((earlier, failure))) = (cases, &self.confirmed)
            && case == earlier
        {
            return Ok(vec![failure.clone().into()]);
        }
        let observations = self.run(cases, Effort::CONFIRM)?;
        let verdicts = cases.iter().zip(&observations).map(|(case, seen)| {
            diagnosis::failure(case, seen).map_or(Ok(Verdict::Agrees), |it| self.confirm(case, it))
        });
        verdicts.collect()
    }

    fn confirm(&mut self, case: &FormCase, mut failure: Failure) -> Result<Verdict> {
        let compiler = &self.driver.compiler;
        let file = reproducer::write(compiler, case);
        // A form tends to fail alike under hundreds of policies, and only the first is reported.
        let is_repeat = self
            .confirmed
            .as_ref()
            .is_some_and(|(earlier, how)| earlier.form == case.form && how.cause == failure.cause);
        if !is_repeat && !reproducer::fails(compiler, case, &file)? {
            self.session = None;
            return Ok(Verdict::NotRun(UNREPEATABLE.to_owned()));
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
