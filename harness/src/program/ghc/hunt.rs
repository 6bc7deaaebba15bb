//! What each batch of a hunt holds.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use callcheck_model::choices::Choices;
use callcheck_model::haskell::{Features, Mix, Program, frame_probes, plain_signatures};

use super::causes::Sighting;
use super::compiler::Compiler;
use super::judge::Judgement;
use super::runner::ProgramRunner;
use crate::subject::{Batch, Source, Tally};

/// How many programs a batch compiles, each for several kinds of weather.
const ROUTES: usize = 32;
const SIGNATURES: usize = 500;
/// One batch in this many is of plain signatures.
const PLAIN_EVERY: u64 = 24;
/// The batches that share the frame probes. They are early, but leave room for a short hunt to
/// try contexts too.
const PROBE_BATCHES: [u64; 2] = [2, 5];
/// A batch shrinks in proportion when less than this is left.
const USUAL_DURATION: Duration = Duration::from_secs(4);
/// One bug fails many programs of a batch. Any other will fail again once that one is avoided.
const MOST_FAILURES: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Contexts,
    PlainSignatures,
    /// The share with this index.
    Frames(usize),
}

impl Purpose {
    fn of_batch(number: u64) -> Self {
        match PROBE_BATCHES.iter().position(|it| *it == number) {
            Some(share) => Self::Frames(share),
            None if number % PLAIN_EVERY == PLAIN_EVERY / 2 => Self::PlainSignatures,
            None => Self::Contexts,
        }
    }

    /// What the report calls its checks.
    fn counted_as(self) -> &'static str {
        match self {
            Self::Contexts => "programs in context",
            Self::PlainSignatures => "plain signature checks",
            Self::Frames(_) => "call_info words and GC bitmaps read from live frames",
        }
    }

    fn programs(
        self,
        choices: &mut Choices,
        compiler: &Compiler,
        batch: &Batch<Program>,
    ) -> Vec<Program> {
        let dialect = compiler.dialect;
        let left = batch
            .deadline
            .map_or(USUAL_DURATION, |it| it.saturating_duration_since(Instant::now()));
        let scaled = |count: usize| {
            (count as f32 * left.div_duration_f32(USUAL_DURATION).min(1.0)) as usize + 1
        };
        match self {
            Self::PlainSignatures => {
                plain_signatures(choices, scaled(SIGNATURES), dialect.quickest_mode())
            }
            Self::Frames(share) => {
                let probes = frame_probes(choices, dialect.quickest_mode()).into_iter();
                probes.skip(share).step_by(PROBE_BATCHES.len()).collect()
            }
            Self::Contexts => {
                let (mix, repeats) = (Mix::new(choices, dialect), compiler.causes.would_repeat());
                let count = scaled(ROUTES);
                let fresh = (0..8 * count).map(|_| {
                    Vec::from_iter(mix.programs(choices).into_iter().filter(|it| !repeats(it)))
                });
                fresh.filter(|programs| !programs.is_empty()).take(count).flatten().collect()
            }
        }
    }
}

pub fn explore(runner: &mut ProgramRunner, batch: &Batch<Program>) -> Result<Tally<Program>> {
    let mut tally = Tally::default();
    let Source::Random { number, seed } = batch.source else { return Ok(tally) };
    let purpose = Purpose::of_batch(number);
    let causes = &runner.compiler.causes;
    for (program, failure) in batch.known {
        causes.confirm(Sighting::new(program, failure.symptom.clone()));
    }
    let programs = purpose.programs(&mut Choices::random(seed), runner.compiler, batch);

    let before = runner.session.milliseconds;
    let judgements = runner.judge_together(&programs)?;
    let (refused, judged): (Vec<_>, Vec<_>) =
        programs.into_iter().zip(judgements).partition(|(_, it)| matches!(it, Judgement::Limit(_)));
    let (programs, judgements): (Vec<_>, Vec<_>) = judged.into_iter().unzip();
    for (program, verdict) in programs.iter().zip(runner.verdicts(&programs, judgements)) {
        tally.add(program, verdict);
    }
    if !refused.is_empty() {
        tally.counts.insert("refusals at a documented limit".into(), refused.len() as u64);
    }
    tally.counts.insert(purpose.counted_as().into(), tally.checked);
    if purpose == Purpose::PlainSignatures {
        tally.counts.insert(
            "CPU milliseconds for plain signatures".into(),
            runner.session.milliseconds - before,
        );
    }

    for (program, failure) in &tally.failures {
        causes.widen(&Sighting::new(program, failure.symptom.clone()));
    }
    // The simplest failure of each cause is the quickest to minimise.
    tally.failures.dedup_by(|(next, _), (one, _)| one.compiles_like(next));
    tally.failures.sort_by_cached_key(|(program, _)| Features::of(program).count());
    let mut named: HashSet<_> = batch.known.iter().map(|(_, it)| it.cause.clone()).collect();
    tally.failures.retain(|(_, failure)| named.insert(failure.cause.clone()));
    tally.failures.truncate(MOST_FAILURES);
    Ok(tally)
}
