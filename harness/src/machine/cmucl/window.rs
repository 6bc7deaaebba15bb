//! Finds the instruction boundaries at which one signal breaks a case.

use std::ops::Range;

use callcheck_model::cmucl::Case;
use callcheck_native::emit::cmucl::Signals;
use callcheck_native::host::cpu::interrupt::Method;

use super::executor::{Breach, Executor};

/// A run of the linked functions that did not agree with the model.
#[derive(Clone, Copy)]
pub(super) struct FailedRun {
    pub breach: Breach,
    /// If it fails only with signals, the first boundary at which one does harm.
    pub exposed_at: Option<usize>,
}

impl Executor {
    /// Runs `case` with a signal at each of these boundaries, and traces it.
    pub(super) fn run_with_signals(
        &mut self,
        case: &Case,
        at: Range<usize>,
        method: Method,
    ) -> Result<(), Breach> {
        let trace = self.signals.take().map(|signals| signals.trace).unwrap_or_default();
        self.signals = Some(Signals { at, method, trace });
        self.run(case)
    }

    /// The address of each instruction that `case` runs when no signal comes.
    pub(super) fn undisturbed_trace(&mut self, case: &Case, method: Method) -> Vec<u64> {
        self.run_with_signals(case, 0..0, method).ok();
        self.trace().to_vec()
    }

    /// The instruction after each boundary of the last run with signals.
    pub(super) fn trace(&self) -> &[u64] {
        self.signals.as_ref().map_or(&[], |signals| &signals.trace)
    }

    /// The first boundary at which a signal does harm, in a case that fails only with signals and
    /// has this many boundaries.
    pub(super) fn first_exposure(
        &mut self,
        case: &Case,
        boundaries: usize,
        method: Method,
    ) -> usize {
        let indices = Vec::from_iter(0..boundaries);
        indices.partition_point(|&last| self.run_with_signals(case, 0..last + 1, method).is_ok())
    }

    /// The consecutive boundaries, from `first` on, at which a single signal does harm.
    pub(super) fn window(&mut self, case: &Case, first: usize, method: Method) -> Range<usize> {
        let end = (first + 1..).find(|&at| {
            self.run_with_signals(case, at..at + 1, method).is_ok() || at >= self.trace().len()
        });
        first..end.unwrap_or(first + 1)
    }
}
