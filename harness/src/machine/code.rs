//! What a convention must provide to have machine code checked.

use std::ops::ControlFlow;

use anyhow::Result;
use callcheck_model::choices::Choices;

use crate::subject::{Case, Selection, SweepPlan};
use crate::verdict::Verdict;

/// Machine code, with the oracle of its convention.
pub trait Machine: Sync {
    /// The convention's cases.
    type Case: Case;
    /// The stacks, registers and buffers of one thread.
    type Executor;

    /// See [`Subject::name`](crate::subject::Subject::name).
    fn name(&self) -> String;

    /// See [`Subject::selection`](crate::subject::Subject::selection).
    fn selection(&self) -> Selection;

    /// See [`Subject::sweep_plan`](crate::subject::Subject::sweep_plan).
    fn sweep_plan(&self) -> SweepPlan;

    /// Visits the cases of one batch of the plan, always in the same order, until told to stop.
    fn sweep(
        &self,
        batch: usize,
        visit: impl FnMut(&Self::Case) -> ControlFlow<()>,
    ) -> ControlFlow<()>;

    /// Makes a valid case, which this subject can run, from any choices.
    fn generate(&self, choices: &mut Choices) -> Self::Case;

    /// What `bytes` decode to in each of this convention's fuzz targets.
    fn generate_for_each_target(&self, bytes: &[u8]) -> Vec<Self::Case> {
        vec![self.generate(&mut Choices::replay(bytes))]
    }

    /// Calls `reached` with a number for each thing that is special about `case`. libFuzzer cannot
    /// see inside generated code, so it is given these as coverage. They wrap at its table's size.
    fn coverage(&self, _case: &Self::Case, _reached: impl FnMut(usize)) {}

    /// Maps the memory in which cases run. A worker is sandboxed, so after this, running must make
    /// no system call except to allocate.
    fn executor(&self) -> Result<Self::Executor>;

    /// Runs `case` and judges it. This is the hot path, so it makes no text.
    fn run(&self, executor: &mut Self::Executor, case: &Self::Case) -> BareVerdict;

    /// Puts into words the run of `case` that `executor` has just made.
    fn verdict(&self, executor: &mut Self::Executor, case: &Self::Case) -> Verdict;

    /// Runs `case` and gives its verdict.
    fn check(&self, executor: &mut Self::Executor, case: &Self::Case) -> Verdict {
        match self.run(executor, case) {
            BareVerdict::Agrees => Verdict::Agrees,
            BareVerdict::NotRun | BareVerdict::Fails { .. } => self.verdict(executor, case),
        }
    }
}

/// A verdict without its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BareVerdict {
    /// The subject did what the model requires.
    Agrees,
    /// This subject cannot run the case.
    NotRun,
    /// It failed.
    Fails {
        /// Equal for failures with the same cause, so that only the first is put into words.
        class: u32,
        /// How the subject died, if it did.
        death: Option<Death>,
    },
}

/// A way to fail that is slow enough for a sweep to limit how often it may happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Death {
    /// A fault or a system call: microseconds.
    Signal,
    /// A hang: milliseconds.
    Hang,
}
