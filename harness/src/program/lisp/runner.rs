//! Runs cases in a long-lived Lisp, which is replaced when it dies, hangs or grows old.

use anyhow::Result;

use super::case::FormCase;
use super::diagnosis::verdict;
use super::reproducer::{self, ReproducerResult};
use super::server::{CompiledServer, Effort, Observation, Server};
use super::switches::{Sample, Switchboard};
use crate::stop;
use crate::subject::Runner;
use crate::verdict::{Failing, Verdict};

/// Compilers keep a little of each compilation, so a process is retired after this many.
const CASES_PER_PROCESS: usize = 20_000;
/// A signal finds a narrow window by luck, and a case that needs luck replays badly. So a smaller
/// case that runs under signals must fail this many times in a row.
const RUNS_UNDER_SIGNALS: usize = 3;
const FATAL: &str = "the form has already killed or hung the Lisp under another policy";

pub(super) struct FormRunner<'a> {
    compiled: &'a CompiledServer,
    server: Option<Server>,
    served: usize,
    switchboard: Switchboard<'a>,
    /// The last case to kill or hang the Lisp. Its form is not run under the other policies, which
    /// would take minutes.
    fatal: Option<FormCase>,
}

impl<'a> FormRunner<'a> {
    pub fn new(compiled: &'a CompiledServer, sample: &'a Sample) -> Self {
        let switchboard = Switchboard::new(compiled, sample);
        Self { compiled, server: None, served: 0, switchboard, fatal: None }
    }

    /// What comes of each case, up to the first that leaves the Lisp unfit for more.
    fn observe(&mut self, cases: &[FormCase], effort: Effort) -> Result<Vec<Observation>> {
        let mut server = match self.server.take() {
            Some(server) if self.served < CASES_PER_PROCESS => server,
            _ => {
                self.served = 0;
                self.compiled.start()?
            }
        };
        server.queue(cases, effort);
        let mut observations: Vec<Observation> = Vec::with_capacity(cases.len());
        for case in cases {
            observations.push(server.observation(case, effort)?);
            self.served += 1;
            if observations.last().is_some_and(Observation::is_final) {
                return Ok(observations);
            }
        }
        self.server = Some(server);
        Ok(observations)
    }

    fn observe_one(&mut self, case: &FormCase, effort: Effort) -> Result<Observation> {
        Ok(self.observe(std::slice::from_ref(case), effort)?.remove(0))
    }

    /// Most cases that outstay a short limit are only slow, so one that seemed to hang is run again
    /// with a longer limit.
    fn look_again(
        &mut self,
        case: &FormCase,
        seen: Observation,
        effort: Effort,
    ) -> Result<Observation> {
        if seen == Observation::Hung { self.observe_one(case, effort.patient()) } else { Ok(seen) }
    }
}

impl Runner<FormCase> for FormRunner<'_> {
    fn check(&mut self, cases: &[FormCase]) -> Result<Vec<Verdict>> {
        let check = |case: &FormCase| {
            if let Some(reason) = case.form.why_unspecified() {
                return Ok(Verdict::NotRun(reason.into()));
            }
            if self.fatal.as_ref().is_some_and(|fatal| fatal.form == case.form && fatal != case) {
                return Ok(Verdict::NotRun(FATAL.into()));
            }
            let seen = self.observe_one(case, Effort::CHECK)?;
            let seen = self.look_again(case, seen, Effort::CHECK)?;
            if matches!(seen, Observation::Died(_) | Observation::Hung) {
                self.fatal = Some(case.clone());
            }
            Ok(verdict(case, &seen))
        };
        cases.iter().map(check).collect()
    }

    /// A deadline leaves the verdicts so far standing.
    fn screen(&mut self, cases: &[FormCase]) -> Result<Vec<Verdict>> {
        let mut verdicts = Vec::with_capacity(cases.len());
        stop::by(None, || {
            while let waiting @ [_, ..] = &cases[verdicts.len()..] {
                for (case, seen) in waiting.iter().zip(self.observe(waiting, Effort::SCREEN)?) {
                    verdicts.push(verdict(case, &self.look_again(case, seen, Effort::SCREEN)?));
                }
            }
            Ok(())
        })?;
        verdicts.resize(cases.len(), Verdict::out_of_time());
        Ok(verdicts)
    }

    fn reproduce(&mut self, _: &Failing<FormCase>, cases: &[FormCase]) -> Result<Vec<Verdict>> {
        let reproduce = |case: &FormCase| {
            let runs = if case.interrupted { RUNS_UNDER_SIGNALS } else { 1 };
            let mut last = Verdict::Agrees;
            for _ in 0..runs {
                last = verdict(case, &self.observe_one(case, Effort::SHRINK)?);
                if last == Verdict::Agrees {
                    break;
                }
            }
            Ok(last)
        };
        cases.iter().map(reproduce).collect()
    }

    /// The reproducer says whether the case fails, and a fresh server says how.
    fn confirm(&mut self, case: &FormCase) -> Result<Verdict> {
        if let Some(reason) = case.form.why_unspecified() {
            return Ok(Verdict::NotRun(reason.into()));
        }
        Ok(match reproducer::run(&self.compiled.compiler, case)? {
            ReproducerResult::Passed => Verdict::Agrees,
            ReproducerResult::Hung => verdict(case, &Observation::Hung),
            ReproducerResult::Unstarted => {
                Verdict::NotRun("the Lisp cannot load the reproducer".into())
            }
            ReproducerResult::Failed(observed) => {
                self.server = None;
                match verdict(case, &self.observe_one(case, Effort::CONFIRM)?) {
                    Verdict::Agrees => verdict(case, &Observation::Garbled(observed)),
                    failed => failed,
                }
            }
        })
    }

    fn switches(&mut self, case: &FormCase) -> Result<Vec<String>> {
        self.switchboard.switches(case)
    }

    fn passes_under(&mut self, trials: &[(&FormCase, &str)]) -> Result<Vec<bool>> {
        self.switchboard.passes_under(trials)
    }

    fn is_harmless(&mut self, switch: &str) -> Result<bool> {
        self.switchboard.is_harmless(switch)
    }
}
