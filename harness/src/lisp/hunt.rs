//! A Lisp as a subject.
//!
//! Cases are screened in a long-lived process. One that fails there is examined again, alone in a
//! fresh process, since an earlier case may have damaged the first.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use callcheck_model::lisp::{Policy, cross_calls, random_form};
use fastrand::Rng;

use super::case::FormCase;
use super::compiler::Compiler;
use super::diagnosis;
use super::session::{Driver, Observation, Request, Session};
use crate::subject::{Batch, Runner, Selection, Source, Subject, Tally};
use crate::verdict::Verdict;

const FORMS_PER_BATCH: usize = 250;
/// One batch in so many cross-calls under signals.
const BATCHES_PER_CROSSING: u64 = 12;
const CALLERS_PER_CROSSING: usize = 5;
/// Signals for each case in a hunt, which can afford to miss, and in a check, which cannot.
const SIGNALS_TO_FIND: u32 = 400;
pub(super) const SIGNALS_TO_CONFIRM: u32 = 8_000;
/// Compilers keep a little of each compilation, so a process is retired after this many.
const CASES_PER_PROCESS: usize = 20_000;

pub(super) struct Lisp {
    /// As the user gave it.
    program: PathBuf,
    driver: Driver,
}

impl Lisp {
    pub fn new(program: &Path) -> Result<Self> {
        Ok(Self {
            program: program.to_owned(),
            driver: Driver::build(Compiler::identify(program)?)?,
        })
    }
}

impl Subject<FormCase> for Lisp {
    fn name(&self) -> String {
        self.driver.compiler.name()
    }

    fn selection(&self) -> Selection {
        Selection::Lisp(self.program.clone())
    }

    fn start(&self) -> Result<Box<dyn Runner<FormCase> + '_>> {
        Ok(Box::new(LispRunner { driver: &self.driver, session: None, served: 0 }))
    }
}

struct LispRunner<'a> {
    driver: &'a Driver,
    session: Option<Session>,
    served: usize,
}

impl Runner<FormCase> for LispRunner<'_> {
    fn check(&mut self, cases: &[FormCase]) -> Result<Vec<Verdict>> {
        let observations = self.screen(cases, SIGNALS_TO_CONFIRM, None)?;
        cases.iter().zip(observations).map(|(case, seen)| self.judge(case, &seen)).collect()
    }

    fn explore(&mut self, batch: &Batch<FormCase>) -> Result<Tally<FormCase>> {
        let mut tally = Tally::default();
        let Source::Random { number, seed } = batch.source else { return Ok(tally) };
        let rng = &mut Rng::with_seed(seed);
        let is_crossing = number % BATCHES_PER_CROSSING == BATCHES_PER_CROSSING - 1;
        let cases = if is_crossing { crossing(rng) } else { random_cases(rng) };
        for (case, seen) in
            cases.iter().zip(self.screen(&cases, SIGNALS_TO_FIND, batch.deadline)?)
        {
            tally.add(case, self.judge(case, &seen)?);
        }
        if is_crossing {
            tally.counts.insert("cases under signals".to_owned(), tally.checked);
        }
        Ok(tally)
    }

    fn cases_per_check(&self) -> usize {
        1
    }
}

impl LispRunner<'_> {
    /// What came of each case, for as many as were reached by the `deadline`.
    fn screen(
        &mut self,
        cases: &[FormCase],
        signals: u32,
        deadline: Option<Instant>,
    ) -> Result<Vec<Observation>> {
        let request = |case| Request { case, signals, reports_stages: false };
        let is_late = || deadline.is_some_and(|deadline| Instant::now() >= deadline);
        let mut observations = Vec::with_capacity(cases.len());
        while observations.len() < cases.len() && !is_late() {
            let waiting = &cases[observations.len()..];
            let mut session = match self.session.take() {
                Some(session) if self.served < CASES_PER_PROCESS => session,
                _ => {
                    self.served = 0;
                    self.driver.start()?
                }
            };
            session.send(waiting.iter().map(request));
            let mut is_usable = true;
            for case in waiting {
                let seen = session.receive(request(case))?;
                is_usable = !seen.is_final() && !is_late();
                observations.push(seen);
                self.served += 1;
                if !is_usable {
                    break;
                }
            }
            self.session = is_usable.then_some(session);
        }
        Ok(observations)
    }

    fn judge(&mut self, case: &FormCase, seen: &Observation) -> Result<Verdict> {
        if diagnosis::agrees(case, seen) {
            return Ok(Verdict::Agrees);
        }
        diagnosis::examine(self.driver, case)
    }
}

fn random_cases(rng: &mut Rng) -> Vec<FormCase> {
    let case =
        |_| FormCase { form: random_form(rng), interrupted: false, policy: Policy::random(rng) };
    (0..FORMS_PER_BATCH).map(case).collect()
}

fn crossing(rng: &mut Rng) -> Vec<FormCase> {
    let policy = Policy::random(rng);
    let forms = cross_calls(rng, CALLERS_PER_CROSSING);
    forms.into_iter().map(|form| FormCase { form, interrupted: true, policy }).collect()
}
