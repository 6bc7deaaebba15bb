//! One variant of the convention as a subject that runs in the calling process.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Context, Result};
use callcheck_model::choices::Choices;
use callcheck_model::cmucl::sweep::{self, Grid};
use callcheck_model::cmucl::{Case, Convention, Heap, Stress};
use callcheck_native::emit::cmucl::{Halt, Variant};
use callcheck_native::host::cpu::Ending;
use callcheck_native::host::cpu::interrupt::Method;

use super::executor::{Breach, Executor, Library, Pairing};
use super::window::FailedRun;
use super::{builtin, describe, symptom};
use crate::machine::{BareVerdict, Death, Machine};
use crate::subject::{Selection, SweepBatch, SweepPlan};
use crate::verdict::Verdict;

const NO_I386: &str = "this kernel does not run 32-bit code";
const NO_POLLS: &str = "a real Lisp has neither the notes' polls nor their liveness maps";
const FOREIGN: &str = "the compiler's code needs more of its runtime than can be lifted";
const NOTHING_LIFTED: &str = "no function of the case can be lifted";

/// The code of one protocol on one architecture, with the rules that judge it.
#[derive(Clone)]
pub struct Calls {
    name: String,
    selection: Selection,
    pub(super) variant: Variant,
    pub(super) convention: Convention,
    /// Why no case can run, if none can.
    obstacle: Option<String>,
    method: Method,
    pub(super) space: Arc<sweep::Space>,
    /// Code of a real compiler, which replaces the built-in code wherever it can.
    pub(super) library: Option<Library>,
}

/// Why a case does not agree.
enum Trouble<'a> {
    NotRun(&'a str),
    Fails(FailedRun),
}

impl Calls {
    /// The built-in subject with one of the [`builtin_names`](builtin::builtin_names).
    pub fn builtin(name: &str) -> Result<Self> {
        let (name, variant) = builtin::variants()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
            .with_context(|| format!("no built-in subject of cmucl-calls is named {name}"))?;
        let convention = builtin::rules(&variant);
        Self::new(name.clone(), Selection::Builtin(name), variant, convention)
    }

    /// The code that `native` generates for `variant`, to be judged by `convention`.
    pub(super) fn new(
        name: String,
        selection: Selection,
        variant: Variant,
        convention: Convention,
    ) -> Result<Self> {
        Ok(Self {
            name,
            selection,
            obstacle: (!variant.mode.is_available()?).then(|| NO_I386.into()),
            variant,
            convention,
            method: Method::Displace,
            space: Arc::new(sweep::Space::whole()),
            library: None,
        })
    }

    /// Reports every case as not run, for this reason.
    pub fn not_run(self, reason: String) -> Self {
        Self { obstacle: Some(reason), ..self }
    }

    /// Why no case can run on this subject, if none can.
    pub fn obstacle(&self) -> Option<&str> {
        self.obstacle.as_deref()
    }

    /// Delivers signals by `method` and not by the fastest way.
    #[cfg(feature = "internals")]
    pub fn stepping_by(self, method: Method) -> Self {
        Self { method, ..self }
    }

    fn examine(&self, executor: &mut Executor, case: &Case) -> Result<(), Trouble<'_>> {
        if let Some(reason) = &self.obstacle {
            return Err(Trouble::NotRun(reason));
        }
        executor.translate(case);
        let Some(library) = &self.library else {
            executor.link(None);
            return self.attempt(executor, case);
        };
        if case.stress.iter().any(|&stress| stress != Stress::Signals) {
            return Err(Trouble::NotRun(NO_POLLS));
        }
        // With lifted code on both sides, and then on each side against the built-in code.
        let everything = executor.link(Some((library, Pairing::Both)));
        if everything == 0 {
            return Err(Trouble::NotRun(NOTHING_LIFTED));
        }
        self.attempt(executor, case)?;
        for pairing in [Pairing::Callers, Pairing::Callees] {
            if ![0, everything].contains(&executor.link(Some((library, pairing)))) {
                self.attempt(executor, case)?;
            }
        }
        Ok(())
    }

    /// Runs the linked functions, and leaves them linked.
    #[inline]
    fn attempt(&self, executor: &mut Executor, case: &Case) -> Result<(), Trouble<'_>> {
        let mut under_signals = None;
        if case.stress.contains(&Stress::Signals) {
            let Err(breach) = executor.run_with_signals(case, 0..usize::MAX, self.method) else {
                return Ok(());
            };
            under_signals = Some((breach, executor.trace().len()));
        }
        executor.signals = None;
        let (breach, exposed_at) = match (executor.run(case), under_signals) {
            (Ok(()), None) => return Ok(()),
            (Err(Breach { halt: Halt::Foreign, .. }), _) => return Err(Trouble::NotRun(FOREIGN)),
            (Err(breach), _) => (breach, None),
            (Ok(()), Some((breach, boundaries))) => {
                (breach, Some(executor.first_exposure(case, boundaries, self.method)))
            }
        };
        Err(Trouble::Fails(FailedRun { breach, exposed_at }))
    }
}

impl Machine for Calls {
    type Case = Case;
    type Executor = Executor;

    fn name(&self) -> String {
        self.name.clone()
    }

    fn selection(&self) -> Selection {
        self.selection.clone()
    }

    fn sweep_plan(&self) -> SweepPlan {
        if let Some(reason) = &self.obstacle {
            return SweepPlan { not_run: vec![reason.clone()], ..SweepPlan::default() };
        }
        let batch = |grid: &Grid| SweepBatch { part: grid.shape.name(), cases: grid.case_count() };
        let batches = self.space.grids.iter().map(batch).collect();
        SweepPlan { batches, covers: self.space.covers.clone(), not_run: Vec::new() }
    }

    fn sweep(&self, batch: usize, visit: impl FnMut(&Case) -> ControlFlow<()>) -> ControlFlow<()> {
        self.space.grids[batch].visit(visit)
    }

    fn generate(&self, choices: &mut Choices) -> Case {
        let mut case = Case::generate(choices);
        case.stress.retain(|&stress| self.library.is_none() || stress == Stress::Signals);
        case
    }

    fn coverage(&self, case: &Case, reached: impl FnMut(usize)) {
        case.features(reached);
    }

    fn executor(&self) -> Result<Executor> {
        let convention = self.convention.clone();
        // A real compiler can write a fixnum into its code, and not a pointer to our objects.
        let heap =
            if self.library.is_some() { Heap::FIXNUMS } else { Heap::objects(convention.word) };
        Executor::new(self.variant.clone(), convention, heap)
    }

    fn run(&self, executor: &mut Executor, case: &Case) -> BareVerdict {
        match self.examine(executor, case) {
            Ok(()) => BareVerdict::Agrees,
            Err(Trouble::NotRun(_)) => BareVerdict::NotRun,
            Err(Trouble::Fails(failed)) => {
                let (_, symptom) = symptom::identify(executor, case, &failed, self.method);
                let class = BuildHasherDefault::<DefaultHasher>::default().hash_one(symptom) as u32;
                let death = match failed.breach.halt {
                    Halt::Died(Ending::Hang { .. }) => Some(Death::Hang),
                    Halt::Died(_) => Some(Death::Signal),
                    _ => None,
                };
                BareVerdict::Fails { class, death }
            }
        }
    }

    fn verdict(&self, executor: &mut Executor, case: &Case) -> Verdict {
        match self.examine(executor, case) {
            Ok(()) => Verdict::Agrees,
            Err(Trouble::NotRun(reason)) => Verdict::NotRun(reason.into()),
            Err(Trouble::Fails(failed)) => {
                describe::failure(self.variant.fault, executor, case, &failed, self.method).into()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_32_bit_support_nothing_counts_as_a_pass() {
        let calls = Calls::builtin("cmucl-i386").unwrap().not_run(NO_I386.into());
        let plan = calls.sweep_plan();
        assert!(plan.batches.is_empty() && plan.not_run == [NO_I386]);
        let verdict = calls.check(&mut calls.executor().unwrap(), &Case::default());
        assert_eq!(verdict, Verdict::NotRun(NO_I386.into()));
    }
}
