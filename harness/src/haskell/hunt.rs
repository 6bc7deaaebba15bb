//! What each batch of a hunt holds.

use std::time::{Duration, Instant};

use anyhow::Result;
use callcheck_model::haskell::source::Dialect;
use callcheck_model::haskell::{Features, Mix, Program, frame_probes, plain_signatures};
use fastrand::Rng;

use super::causes;
use super::judge::Judgement;
use super::runner::ProgramRunner;
use crate::subject::{Batch, Source, Tally};

/// How many programs a batch compiles, each for several kinds of weather.
const ROUTES: usize = 32;
const SIGNATURES: usize = 300;
/// One batch in this many is of plain signatures.
const PLAIN_EVERY: u64 = 16;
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

    fn programs(self, rng: &mut Rng, dialect: Dialect, batch: &Batch<Program>) -> Vec<Program> {
        let left = batch.deadline.map_or(USUAL_DURATION, |it| it.saturating_duration_since(Instant::now()));
        let scaled = |count: usize| (count as f32 * left.div_duration_f32(USUAL_DURATION).min(1.0)) as usize + 1;
        match self {
            Self::PlainSignatures => plain_signatures(rng, scaled(SIGNATURES), dialect.quickest_mode()),
            Self::Frames(share) => {
                let probes = frame_probes(rng, dialect.quickest_mode()).into_iter();
                probes.skip(share).step_by(PROBE_BATCHES.len()).collect()
            }
            Self::Contexts => {
                let (mix, repeats) = (Mix::new(rng, dialect), causes::repeats(batch.known));
                let count = scaled(ROUTES);
                let fresh = (0..8 * count).map(|_| Vec::from_iter(mix.programs(rng).into_iter().filter(|it| !repeats(it))));
                fresh.filter(|programs| !programs.is_empty()).take(count).flatten().collect()
            }
        }
    }
}

pub fn explore(runner: &mut ProgramRunner, batch: &Batch<Program>) -> Result<Tally<Program>> {
    let mut tally = Tally::default();
    let Source::Random { number, seed } = batch.source else { return Ok(tally) };
    let purpose = Purpose::of_batch(number);
    let programs = purpose.programs(&mut Rng::with_seed(seed), runner.compiler.dialect, batch);

    let before = runner.session.milliseconds;
    let mut judged: Vec<_> = programs.iter().zip(runner.judge_together(&programs)?).collect();
    // The simplest failure names the cause of those that include it, and is quickest to minimise.
    judged.sort_by_cached_key(|(program, _)| Features::of(program).count());
    for (program, judgement) in judged {
        match judgement {
            Judgement::Limit(_) => *tally.counts.entry("refusals at a documented limit".into()).or_default() += 1,
            judgement => tally.add(program, runner.verdict(program, judgement)),
        }
    }
    tally.counts.insert(purpose.counted_as().into(), tally.checked);
    if purpose == Purpose::PlainSignatures {
        tally.counts.insert("CPU milliseconds for plain signatures".into(), runner.session.milliseconds - before);
    }

    let mut causes: Vec<_> = batch.known.iter().map(|(_, failure)| failure.cause.clone()).collect();
    tally.failures.retain(|(_, failure)| {
        let is_new = !causes.contains(&failure.cause);
        causes.push(failure.cause.clone());
        is_new
    });
    tally.failures.truncate(MOST_FAILURES);
    Ok(tally)
}
