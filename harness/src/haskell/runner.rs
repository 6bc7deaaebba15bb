//! From programs to verdicts.

use anyhow::Result;
use callcheck_model::haskell::{Mode, Program, Side};

use super::causes::Causes;
use super::compiler::Compiler;
use super::judge::{Fault, Judgement, judge};
use super::session::Session;
use super::{hunt, reproducer};
use crate::subject::{Batch, Runner, Tally};
use crate::verdict::{Failure, Verdict};

/// Starting GHC and linking cost about as much as this many small programs.
const PROGRAMS_PER_RUN: usize = 32;

pub struct ProgramRunner<'a> {
    pub compiler: &'a Compiler,
    pub session: Session<'a>,
    causes: Causes,
}

impl<'a> ProgramRunner<'a> {
    pub fn new(compiler: &'a Compiler) -> Self {
        Self { compiler, session: Session::new(compiler), causes: Causes::default() }
    }

    /// Judges programs that are compiled together.
    pub fn judge_together(&mut self, programs: &[Program]) -> Result<Vec<Judgement>> {
        let adapted: Vec<_> = programs.iter().map(|it| self.compiler.dialect.adapt(it)).collect();
        let runnable: Vec<_> = adapted.iter().flatten().collect();
        let mut outcomes = self.session.run_together(&runnable)?.into_iter();
        let judgement = |adapted: &Result<Program, &str>| match adapted {
            Ok(program) => {
                let outcome = outcomes.next().expect("each program has an outcome");
                judge(program, outcome, self.compiler.convention())
            }
            Err(reason) => Judgement::NotRun((*reason).to_owned()),
        };
        Ok(adapted.iter().map(judgement).collect())
    }

    /// Runs the program's reproducer. If that fails, it also says what native code alone does.
    fn check_alone(&mut self, program: &Program) -> Result<Verdict> {
        let adapted = match self.compiler.dialect.adapt(program) {
            Ok(adapted) => adapted,
            Err(reason) => return Ok(Verdict::NotRun(reason.to_owned())),
        };
        let judgement = judge(&adapted, self.session.run_alone(&adapted)?, self.compiler.convention());
        let mut verdict = self.verdict(program, judgement);
        if let Verdict::Fails(failure) = &mut verdict {
            match self.native_control(program)? {
                Some(Judgement::Agrees) => failure.detail += "\nAs native code alone, the program is right.",
                Some(Judgement::Fails(_)) => failure.summary += "; native code is wrong too",
                _ => {}
            }
        }
        Ok(verdict)
    }

    fn native_control(&mut self, program: &Program) -> Result<Option<Judgement>> {
        let native_optimised = program.mode.optimised || program.mode.native_optimised;
        let mode = Mode { native_optimised, ..Mode::default() };
        let control = Program { mode, ..program.all_on(Side::Native) };
        if !program.has_bytecode() || control.validate().is_err() {
            return Ok(None);
        }
        Ok(self.judge_together(&[control])?.pop())
    }

    pub fn verdict(&mut self, program: &Program, judgement: Judgement) -> Verdict {
        match judgement {
            Judgement::Agrees => Verdict::Agrees,
            Judgement::Limit(limit) => Verdict::NotRun(format!("a documented limit: {limit}")),
            Judgement::NotRun(reason) => Verdict::NotRun(reason),
            Judgement::Fails(fault) => self.failure(program, &fault).into(),
        }
    }

    fn failure(&mut self, program: &Program, fault: &Fault) -> Failure {
        let dialect = self.compiler.dialect;
        let symptom = fault.symptom();
        let (cause, label) = self.causes.name(program, &symptom);
        Failure {
            kind: fault.kind(program).to_owned(),
            symptom,
            cause,
            summary: fault.summary(program),
            detail: fault.detail(program),
            label,
            reproducer: dialect.adapt(program).map_or(Vec::new(), |it| reproducer::files(&it, dialect)),
        }
    }
}

impl Runner<Program> for ProgramRunner<'_> {
    fn check(&mut self, programs: &[Program]) -> Result<Vec<Verdict>> {
        if let [only] = programs {
            return Ok(vec![self.check_alone(only)?]);
        }
        let judgements = self.judge_together(programs)?;
        Ok(programs.iter().zip(judgements).map(|(it, judgement)| self.verdict(it, judgement)).collect())
    }

    fn explore(&mut self, batch: &Batch<Program>) -> Result<Tally<Program>> {
        hunt::explore(self, batch)
    }

    fn cases_per_check(&self) -> usize {
        PROGRAMS_PER_RUN
    }
}
