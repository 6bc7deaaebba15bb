//! The drivers whose cases are fixed beforehand.

use std::sync::Mutex;

use anyhow::{Context, Result};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::campaign::Campaign;
use super::options::Shard;
use super::triage::Triage;
use crate::subject::{Batch, Case, Subject, Tally};
use crate::verdict::Failing;

impl Campaign {
    /// Checks every case in the subject's plan.
    pub fn sweep<C: Case>(&self, subject: &dyn Subject<C>) -> Result<()> {
        let plan = subject.sweep_plan();
        let indices = self.options.shard.select(0..plan.batches.len());
        let cases = indices.clone().map(|index| plan.batches[index].cases).sum();
        let triage = Triage::new(self, subject, Some(cases))?;
        self.report().add_plan(&subject.name(), &plan, self.options.shard == Shard::WHOLE);
        let indices = Mutex::new(indices);
        self.in_parallel(
            subject,
            |_| indices.lock().unwrap().next(),
            |runner, index| {
                let tally = runner.check_in_place(Batch::Sweep(index))?;
                triage.record(runner, tally.context("the subject cannot run its own sweep")?)
            },
        )
    }

    /// Checks the cases that proptest draws from `count` byte strings. Failures are shrunk by
    /// callcheck's minimiser, which knows the structure that the bytes hide.
    pub fn proptest<C: Case>(&self, subject: &dyn Subject<C>, count: usize) -> Result<()> {
        const CHUNK: usize = 256;
        // proptest makes a tree for each element, so bytes are drawn sixteen at a time.
        let input = prop::collection::vec(any::<u128>().prop_map(u128::to_le_bytes), 0..16);
        let inputs = prop::collection::vec(input, CHUNK);
        let triage = Triage::new(self, subject, None)?;
        self.report().seed = Some(self.options.seed);
        let starts = Mutex::new(self.options.shard.select((0..count).step_by(CHUNK)));
        self.in_parallel(
            subject,
            |_| starts.lock().unwrap().next(),
            |runner, start| {
                let rng_seed = RngSeed::Fixed(self.options.seed.wrapping_add(start as u64));
                let mut proptest = TestRunner::new(Config { rng_seed, ..Config::default() });
                let drawn = inputs.new_tree(&mut proptest).map_err(anyhow::Error::msg)?.current();
                let wanted = drawn.iter().take(count - start);
                let cases = Vec::from_iter(wanted.flat_map(|it| subject.decode(it.as_flattened())));
                triage.check(runner, &cases)
            },
        )
    }

    /// Checks the given cases.
    pub fn check<C: Case>(&self, subject: &dyn Subject<C>, cases: &[C]) -> Result<()> {
        let cases = Vec::from_iter(self.options.shard.select(cases.iter().cloned()));
        let triage = Triage::new(self, subject, Some(cases.len() as u64))?;
        self.in_chunks(subject, &cases, |runner, chunk| triage.check(runner, chunk))
    }

    /// Hands the triage a failure that a fuzzer has seen.
    pub fn investigate<C: Case>(&self, subject: &dyn Subject<C>, seen: Failing<C>) -> Result<()> {
        let tally = Tally { failures: vec![(seen, 1)], ..Tally::default() };
        Triage::new(self, subject, None)?.record(subject.start()?.as_mut(), tally)
    }
}
