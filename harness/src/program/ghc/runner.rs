//! From programs to verdicts.

use anyhow::Result;
use callcheck_model::haskell::{Mode, Program};

use super::judge::{Judgement, PANIC, judge};
use super::observation::{Observation, stage_of};
use super::switches::{self, OBJECT_CODE};
use super::toolchain::{BatchConditions, Toolchain};
use super::workspace::Workspace;
use crate::subject::Runner;
use crate::verdict::{Failing, Failure, Verdict};

/// Starting GHC and linking cost about as much as this many small programs.
const PROGRAMS_PER_RUN: usize = 32;
/// A hang takes seconds to show, so a hunt gives up on a batch that has had this many.
const MOST_HANGS_IN_A_HUNT: usize = 2;
/// Each stops GHC at the first pass whose output is malformed.
const LINTS: &str = "-dcore-lint -dstg-lint -dcmm-lint";

pub(super) struct ProgramRunner<'a> {
    toolchain: &'a Toolchain,
    workspace: Workspace<'a>,
}

impl<'a> ProgramRunner<'a> {
    pub fn new(toolchain: &'a Toolchain) -> Self {
        Self { toolchain, workspace: Workspace::new(toolchain) }
    }

    fn judge_together(
        &mut self,
        programs: &[Program],
        conditions: BatchConditions,
    ) -> Result<Vec<Judgement>> {
        self.judge_by(|workspace, all| workspace.run_together(all, conditions), programs)
    }

    /// `run` gives the observations. A program that it does not get as far as running has none.
    fn judge_by(
        &mut self,
        run: impl FnOnce(&mut Workspace<'a>, &[&Program]) -> Result<Vec<Option<Observation>>>,
        programs: &[Program],
    ) -> Result<Vec<Judgement>> {
        let adapted = Vec::from_iter(programs.iter().map(|it| self.toolchain.dialect.adapt(it)));
        let mut observations =
            run(&mut self.workspace, &Vec::from_iter(adapted.iter().flatten()))?.into_iter();
        let judgement = |adapted: &Result<Program, &str>| match adapted {
            Ok(program) => match observations.next().flatten() {
                Some(observation) => judge(
                    program,
                    observation,
                    self.toolchain.dialect.target,
                    self.toolchain.version(),
                ),
                None => Judgement::NotRun(
                    "its batch was given up, after hangs or at the deadline".into(),
                ),
            },
            Err(reason) => Judgement::NotRun((*reason).to_owned()),
        };
        Ok(adapted.iter().map(judgement).collect())
    }

    fn verdicts(&self, programs: &[Program], judgements: Vec<Judgement>) -> Vec<Verdict> {
        let target = self.toolchain.dialect.target;
        programs.iter().zip(judgements).map(|(program, it)| it.verdict(program, target)).collect()
    }
}

impl Runner<Program> for ProgramRunner<'_> {
    fn check(&mut self, programs: &[Program]) -> Result<Vec<Verdict>> {
        let judgements = self.judge_together(programs, BatchConditions::default())?;
        crate::stop::check()?;
        Ok(self.verdicts(programs, judgements))
    }

    /// A hunt exceeds GHC's limits on purpose, to check that they lie where the model says. So a
    /// refusal that the model predicts counts as agreement here.
    fn screen(&mut self, programs: &[Program]) -> Result<Vec<Verdict>> {
        let conditions = BatchConditions {
            most_hangs: Some(MOST_HANGS_IN_A_HUNT),
            ..BatchConditions::default()
        };
        let judgements = self.judge_together(programs, conditions)?.into_iter();
        let as_checked = |it| if let Judgement::Limit(_) = it { Judgement::Agrees } else { it };
        Ok(self.verdicts(programs, judgements.map(as_checked).collect()))
    }

    fn reproduce(
        &mut self,
        original: &Failing<Program>,
        programs: &[Program],
    ) -> Result<Vec<Verdict>> {
        if original.failure.kind == PANIC {
            // Compiling is enough, provided that the original panics when it is only compiled.
            let all = [programs, std::slice::from_ref(&original.case)].concat();
            let stage = stage_of(&original.failure.symptom);
            let judgements = self.judge_by(|it, all| it.compile_each(all, stage), &all)?;
            let mut compiled = self.verdicts(&all, judgements);
            let again = compiled.pop().and_then(Verdict::failure);
            if again.is_some_and(|it| it.symptom == original.failure.symptom) {
                return Ok(compiled);
            }
        }
        // A hang has this symptom too, and one smaller case that shows it is enough.
        let most_hangs = (original.failure.symptom == Failure::MISCOMPILED).then_some(1);
        let conditions = BatchConditions { most_hangs, ..BatchConditions::default() };
        let judgements = self.judge_together(programs, conditions)?;
        Ok(self.verdicts(programs, judgements))
    }

    fn confirm(&mut self, program: &Program) -> Result<Verdict> {
        let judgements = self.judge_by(Workspace::run_each_alone, std::slice::from_ref(program))?;
        Ok(self.verdicts(std::slice::from_ref(program), judgements).remove(0))
    }

    fn cases_per_check(&self) -> usize {
        PROGRAMS_PER_RUN
    }

    fn switches(&mut self, program: &Program) -> Result<Vec<String>> {
        Ok(switches::bearing_on(program))
    }

    fn passes_under(&mut self, trials: &[(&Program, &str)]) -> Result<Vec<bool>> {
        let applied = trials.iter().map(|(program, switch)| switches::apply(switch, program));
        let mut applied =
            Vec::from_iter(applied.enumerate().filter_map(|(at, it)| Some((at, it?))));
        applied.sort_by_key(|&(_, (_, runtime_option))| runtime_option);
        let mut passes = vec![false; trials.len()];
        for run in applied.chunk_by(|(_, one), (_, next)| one.1 == next.1) {
            let programs = Vec::from_iter(run.iter().map(|(_, (program, _))| program.clone()));
            let conditions = BatchConditions { runtime_option: run[0].1.1, most_hangs: None };
            for ((at, _), judgement) in run.iter().zip(self.judge_together(&programs, conditions)?)
            {
                passes[*at] = judgement == Judgement::Agrees;
            }
        }
        crate::stop::check().map(|()| passes)
    }

    /// Says what native code alone does, and what GHC's lints make of the program.
    fn annotate(&mut self, finding: &mut Failing<Program>, cures: &[String]) -> Result<()> {
        let Failing { case, failure } = finding;
        if cures.iter().any(|it| it == OBJECT_CODE) {
            failure.detail += "\nAs native code alone, the program is right.";
        } else if let Some((native, _)) = switches::apply(OBJECT_CODE, case)
            && let [Judgement::Fails(_)] =
                self.judge_together(&[native], BatchConditions::default())?[..]
        {
            failure.summary += "; native code is wrong too";
        }
        let linted = Program { mode: Mode { option: LINTS, ..case.mode }, ..case.clone() };
        if let Ok(linted) = self.toolchain.dialect.adapt(&linted)
            && let Some(complaint) = self.workspace.lint(&linted)?
        {
            failure.add_note(&format!("With {LINTS}: {complaint}"));
        }
        Ok(())
    }
}
