//! One variant of the convention as a subject that runs in the calling process.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::Result;
use callcheck_model::choices::Choices;
use callcheck_model::cmucl::sweep::{self, Batch};
use callcheck_model::cmucl::{self as model, Case, Convention, Heap, Stress, WordSize};
use callcheck_native::emit::cmucl::{Fault, Halt, Protocol, Variant};
use callcheck_native::host::cpu::interrupt::Method;
use callcheck_native::host::cpu::{Ending, Mode};

use super::describe;
use super::executor::{Breach, Executor, Library, Pairing};
use crate::machine::{Death, Machine, Outcome};
use crate::subject::{Selection, SweepBatch, SweepPlan};
use crate::verdict::Verdict;

const NO_I386: &str = "this kernel does not run 32-bit code";
const NO_POLLS: &str = "a real Lisp has neither the notes' polls nor their liveness maps";
const FOREIGN: &str = "the compiler's code needs more of its runtime than can be lifted";
const NOTHING_LIFTED: &str = "no function of the case can be lifted";

/// The code of one protocol on one machine, with its oracle.
#[derive(Clone)]
pub struct Calls {
    name: String,
    selection: Selection,
    pub(super) variant: Variant,
    /// Whether this host has the machine.
    is_available: bool,
    method: Method,
    pub(super) space: Arc<sweep::Space>,
    /// Code of a real compiler, which replaces the built-in code wherever it can.
    pub(super) library: Option<Library>,
}

/// Why a case does not agree.
pub(super) enum Trouble {
    NotRun(&'static str),
    Fails(Failing),
}

/// A failure of the program that is linked.
#[derive(Clone, Copy)]
pub(super) struct Failing {
    pub breach: Breach,
    /// If it fails only with signals, the first boundary at which one does harm.
    pub exposed_at: Option<usize>,
}

impl Calls {
    /// The code that `native` generates for `variant`.
    pub fn new(name: String, selection: Selection, variant: Variant) -> Result<Self> {
        let (is_available, space) = (variant.mode.is_available()?, Arc::new(sweep::Space::whole()));
        Ok(Self {
            name,
            selection,
            variant,
            is_available,
            method: Method::Displace,
            space,
            library: None,
        })
    }

    /// Delivers signals by `method` and not by the fastest way.
    pub fn stepping_by(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// The rules by which this subject is judged. Three errata are readings of the interface
    /// itself, and get the rules that they assume, so that they fail by their own consequences.
    pub(super) fn convention(&self) -> Convention {
        let protocol = match self.variant.protocol {
            Protocol::Notes => model::Protocol::Notes,
            Protocol::Shipped => model::Protocol::Shipped,
            Protocol::Carry => model::Protocol::Carry,
        };
        let word = if self.variant.mode == Mode::Long { WordSize::Eight } else { WordSize::Four };
        let convention = Convention::new(protocol, word, self.variant.nil);
        match self.variant.fault {
            Some(Fault::CfpPointsAtOcfp) => Convention { cfp_depth: 1, ..convention },
            Some(Fault::NoNilPadding) => Convention { pads_with_nil: false, ..convention },
            Some(Fault::ZeroLimit) => Convention { forces_polls_with_zero: true, ..convention },
            _ => Convention { spreads_exactly: self.library.is_none(), ..convention },
        }
    }

    fn examine(&self, executor: &mut Executor, case: &Case) -> Result<(), Trouble> {
        if !self.is_available {
            return Err(Trouble::NotRun(NO_I386));
        }
        executor.translate(case);
        let Some(library) = &self.library else {
            executor.link(None);
            return self.attempt(executor, case);
        };
        if case.stress.iter().any(|&stress| stress != Stress::Signals) {
            return Err(Trouble::NotRun(NO_POLLS));
        }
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

    /// Runs the linked program, and leaves it linked.
    #[inline]
    fn attempt(&self, executor: &mut Executor, case: &Case) -> Result<(), Trouble> {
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
        Err(Trouble::Fails(Failing { breach, exposed_at }))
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
        if !self.is_available {
            return SweepPlan { not_run: vec![NO_I386.into()], ..SweepPlan::default() };
        }
        let batch =
            |batch: &Batch| SweepBatch { part: batch.kind.name(), cases: batch.case_count() };
        let batches = self.space.batches.iter().map(batch).collect();
        SweepPlan { batches, covers: self.space.covers.clone(), not_run: Vec::new() }
    }

    fn sweep(&self, batch: usize, visit: impl FnMut(&Case) -> ControlFlow<()>) -> ControlFlow<()> {
        self.space.batches[batch].visit(visit)
    }

    fn generate(&self, choices: &mut Choices) -> Case {
        let mut case = Case::generate(choices);
        case.stress.retain(|&stress| self.library.is_none() || stress == Stress::Signals);
        case
    }

    fn features(&self, case: &Case, reached: impl FnMut(usize)) {
        case.features(reached);
    }

    fn executor(&self) -> Result<Executor> {
        let convention = self.convention();
        // A real compiler can write a fixnum into its code, and not a pointer to our objects.
        let heap =
            if self.library.is_some() { Heap::FIXNUMS } else { Heap::objects(convention.word) };
        Executor::new(self.variant, convention, heap)
    }

    fn run(&self, executor: &mut Executor, case: &Case) -> Outcome {
        match self.examine(executor, case) {
            Ok(()) => Outcome::Agrees,
            Err(Trouble::NotRun(_)) => Outcome::NotRun,
            Err(Trouble::Fails(failing)) => {
                let symptom = describe::Symptom::of(executor, case, &failing, self.method);
                let class = BuildHasherDefault::<DefaultHasher>::default().hash_one(symptom) as u32;
                let death = match failing.breach.halt {
                    Halt::Died(Ending::Hang { .. }) => Some(Death::Hang),
                    Halt::Died(_) => Some(Death::Signal),
                    _ => None,
                };
                Outcome::Fails { class, death }
            }
        }
    }

    fn verdict(&self, executor: &mut Executor, case: &Case) -> Verdict {
        match self.examine(executor, case) {
            Ok(()) => Verdict::Agrees,
            Err(Trouble::NotRun(reason)) => Verdict::NotRun(reason.into()),
            Err(Trouble::Fails(failing)) => {
                describe::failure(self, executor, case, &failing, self.method).into()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_32_bit_support_nothing_counts_as_a_pass() {
        let calls = Calls { is_available: false, ..Calls::builtin("cmucl-i386").unwrap() };
        let plan = calls.sweep_plan();
        assert!(plan.batches.is_empty() && plan.not_run == [NO_I386]);
        let verdict = calls.check(&mut calls.executor().unwrap(), &Case::default());
        assert_eq!(verdict, Verdict::NotRun(NO_I386.into()));
    }
}
