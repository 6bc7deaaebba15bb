//! The options that every driver shares.

use std::iter::{Skip, StepBy};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// How a campaign runs.
#[derive(Clone, Debug)]
pub struct Options {
    /// Where findings are archived, and expected failures read.
    pub corpus: PathBuf,
    /// How many threads run cases, each with a runner of its own.
    pub jobs: NonZeroUsize,
    /// Fixes the random cases.
    pub seed: u64,
    /// The share of the work to do.
    pub shard: Shard,
    /// Whether to draw progress on standard error, if that is a terminal.
    pub progress: bool,
}

impl Options {
    /// The corpus of a user who names none.
    pub const DEFAULT_CORPUS: &str = "callcheck-corpus";

    pub(crate) fn pool(&self) -> Result<rayon::ThreadPool> {
        Ok(rayon::ThreadPoolBuilder::new().num_threads(self.jobs.get()).build()?)
    }

    pub(crate) fn progress_bar(
        &self,
        subject: String,
        total: Option<u64>,
        unit: &str,
    ) -> Result<ProgressBar> {
        if !self.progress {
            return Ok(ProgressBar::hidden());
        }
        let (bar, template) = match total {
            Some(total) => {
                (ProgressBar::new(total), "{prefix} {wide_bar} {human_pos}/{human_len} {msg}")
            }
            None => {
                (ProgressBar::no_length(), "{spinner} {prefix}: {human_pos} {msg} in {elapsed}")
            }
        };
        let bar = bar.with_style(ProgressStyle::with_template(template)?).with_prefix(subject);
        Ok(bar.with_message(unit.to_owned()).with_finish(ProgressFinish::AndClear))
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            corpus: Self::DEFAULT_CORPUS.into(),
            jobs: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            seed: 0,
            shard: Shard::WHOLE,
            progress: false,
        }
    }
}

/// The K-th of N equal shares of the work, written `K/N` and counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// All of the work.
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// This shard's items. Shards take turns, so that each gets some of every part.
    pub(crate) fn select<I: Iterator>(self, items: I) -> StepBy<Skip<I>> {
        items.skip(self.index).step_by(self.count)
    }
}

impl FromStr for Shard {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = |digits: &str| digits.trim().parse::<usize>().ok();
        text.split_once('/')
            .and_then(|(k, n)| Some(Self { index: number(k)?.checked_sub(1)?, count: number(n)? }))
            .filter(|shard| shard.index < shard.count)
            .context("expected K/N, with K from 1 to N")
    }
}
