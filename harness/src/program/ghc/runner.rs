//! From programs to verdicts.

use std::collections::HashSet;

use anyhow::Result;
use callcheck_model::haskell::{Mode, Program, Side};

use super::causes::{Cause, Sighting};
use super::compiler::Compiler;
use super::judge::{Fault, Judgement, PANIC, judge};
use super::outcome::{Outcome, stage_of};
use super::session::Session;
use super::{hunt, reproducer};
use crate::subject::{Batch, Runner, Tally};
use crate::verdict::{Failure, Verdict};

/// Starting GHC and linking cost about as much as this many small programs.
const PROGRAMS_PER_RUN: usize = 32;

pub struct ProgramRunner<'a> {
    pub compiler: &'a Compiler,
    pub session: Session<'a>,
    /// Programs that failed in a batch. Run alone, they are only confirmed on the way to shrinking.
    suspects: HashSet<Program>,
}

impl<'a> ProgramRunner<'a> {
    pub fn new(compiler: &'a Compiler) -> Self {
        Self { compiler, session: Session::new(compiler), suspects: HashSet::new() }
    }

    /// Judges programs that are compiled and run together.
    pub fn judge_together(&mut self, programs: &[Program]) -> Result<Vec<Judgement>> {
        self.judge_by(Session::run_together, programs)
    }

    /// `way` gives the outcomes. A program that it does not get as far as running has none.
    fn judge_by(
        &mut self,
        way: impl FnOnce(&mut Session<'a>, &[&Program]) -> Result<Vec<Option<Outcome>>>,
        programs: &[Program],
    ) -> Result<Vec<Judgement>> {
        let adapted: Vec<_> = programs.iter().map(|it| self.compiler.dialect.adapt(it)).collect();
        let runnable: Vec<_> = adapted.iter().flatten().collect();
        let mut outcomes = way(&mut self.session, &runnable)?.into_iter();
        let judgement = |adapted: &Result<Program, &str>| match adapted {
            Ok(program) => match outcomes.next().flatten() {
                Some(outcome) => judge(program, outcome, self.compiler.convention()),
                None => Judgement::NotRun("it was only compiled".into()),
            },
            Err(reason) => Judgement::NotRun((*reason).to_owned()),
        };
        Ok(adapted.iter().map(judgement).collect())
    }

    /// Runs the program's reproducer. If that fails, it also says what native code alone does.
    fn check_alone(&mut self, program: &Program) -> Result<Verdict> {
        let programs = std::slice::from_ref(program);
        let judgements = self.judge_by(Session::run_each_alone, programs)?;
        if let [Judgement::Fails(fault)] = &judgements[..] {
            self.compiler.causes.confirm(Sighting::of(program, fault));
        }
        let is_suspect = self.suspects.remove(program);
        let mut verdict = self.verdicts(programs, judgements).remove(0);
        if let (Verdict::Fails(failure), false) = (&mut verdict, is_suspect) {
            match self.native_control(program)? {
                Some(Judgement::Agrees) => {
                    failure.detail += "\nAs native code alone, the program is right."
                }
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

    /// The verdicts on programs that ran together.
    pub fn verdicts(&self, programs: &[Program], judgements: Vec<Judgement>) -> Vec<Verdict> {
        let faults = programs
            .iter()
            .zip(&judgements)
            .filter_map(|(it, judgement)| Some((it, judgement.fault()?)));
        let sightings: Vec<_> =
            faults.map(|(program, fault)| Sighting::of(program, fault)).collect();
        let verdict = |(program, judgement)| match judgement {
            Judgement::Agrees => Verdict::Agrees,
            Judgement::Limit(limit) => Verdict::NotRun(format!("a documented limit: {limit}")),
            Judgement::NotRun(reason) => Verdict::NotRun(reason),
            Judgement::Fails(fault) => self.failure(program, &fault, &sightings).into(),
        };
        programs.iter().zip(judgements).map(verdict).collect()
    }

    fn failure(&self, program: &Program, fault: &Fault, neighbours: &[Sighting]) -> Failure {
        let Compiler { causes, dialect, .. } = self.compiler;
        let Cause { name, label } = causes.of(&Sighting::of(program, fault), neighbours);
        Failure {
            kind: fault.kind(program).to_owned(),
            symptom: fault.symptom(),
            cause: name,
            summary: fault.summary(program),
            detail: fault.detail(program),
            label,
            reproducer: dialect
                .adapt(program)
                .map_or(Vec::new(), |it| reproducer::files(&it, *dialect)),
        }
    }

    /// Those of `candidates` that show the symptom of `failure`, in order.
    fn failing_like(
        &mut self,
        (program, failure): &(Program, Failure),
        mut candidates: Vec<Program>,
    ) -> Result<Vec<(Program, Fault)>> {
        let same_fault = |judgement: &Judgement| {
            judgement.fault().filter(|fault| fault.symptom() == failure.symptom).cloned()
        };
        let mut judgements = Vec::new();
        if failure.kind == PANIC && !candidates.is_empty() {
            // Nothing needs to run, if the original panics without.
            candidates.push(program.clone());
            let stage = stage_of(&failure.symptom);
            judgements = self.judge_by(|it, all| it.screen_each(all, stage), &candidates)?;
            candidates.pop();
        }
        if judgements.last().and_then(same_fault).is_none() {
            judgements = self.judge_together(&candidates)?;
        }
        let judged = candidates.into_iter().zip(judgements);
        Ok(judged.filter_map(|(program, it)| Some((program, same_fault(&it)?))).collect())
    }
}

impl Runner<Program> for ProgramRunner<'_> {
    fn check(&mut self, programs: &[Program]) -> Result<Vec<Verdict>> {
        if let [only] = programs {
            return Ok(vec![self.check_alone(only)?]);
        }
        let judgements = self.judge_together(programs)?;
        let failed = programs.iter().zip(&judgements).filter(|(_, it)| it.fault().is_some());
        self.suspects = failed.map(|(program, _)| program.clone()).collect();
        Ok(self.verdicts(programs, judgements))
    }

    /// A stray word may crash one program and change a result in the next, so the kind may change.
    fn shrink(
        &mut self,
        failing: &(Program, Failure),
        candidates: Vec<Program>,
    ) -> Result<Option<(Program, Failure)>> {
        let smaller = self.failing_like(failing, candidates)?;
        let Some(((first, _), others)) = smaller.split_first() else { return Ok(None) };
        let mut merges = vec![first.clone()];
        for (other, _) in others {
            let merged = failing.0.merged(&merges[merges.len() - 1], other);
            merges.extend(merged.filter(|it| !merges.contains(it)));
        }
        let boldest = self.failing_like(failing, merges.split_off(1))?.pop();
        let (program, fault) = boldest.as_ref().unwrap_or(&smaller[0]);
        Ok(Some((program.clone(), self.failure(program, fault, &[]))))
    }

    fn explore(&mut self, batch: &Batch<Program>) -> Result<Tally<Program>> {
        let tally = hunt::explore(self, batch)?;
        self.suspects = tally.failures.iter().map(|(program, _)| program.clone()).collect();
        Ok(tally)
    }

    fn cases_per_check(&self) -> usize {
        PROGRAMS_PER_RUN
    }
}
