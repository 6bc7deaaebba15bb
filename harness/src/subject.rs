//! The two ends of every check: a convention's cases, and the subjects that they run on.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::report::as_argument;
use crate::verdict::{Failure, Verdict};

/// A case of one convention. Its serde form is the `[case]` table of a case file, so a change
/// to that form is a change of the archive's format.
pub trait Case: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The `convention` key of a case file, and the corpus folder that holds such cases.
    const CONVENTION: &'static str;

    /// Refuses a case that is outside the convention or past a limit, naming the cause.
    fn validate(&self) -> Result<()>;

    /// Valid cases that are strictly simpler than this one, boldest first.
    fn smaller(&self) -> Box<dyn Iterator<Item = Self> + '_>;

    /// The subjects of this convention that `selection` stands for; none if it is for another.
    fn subjects(selection: &Selection) -> Result<Subjects<Self>>;
}

/// Subjects that take the same cases.
pub type Subjects<C> = Vec<Box<dyn Subject<C>>>;

/// A user's choice of subject.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection {
    /// The correct built-in trampolines.
    Default,
    /// The built-in subject of this lower-case name, correct or deliberately faulty.
    Builtin(String),
    /// An ELF file with GHC's symbol names.
    Object(PathBuf),
    /// A GHC, or a script that starts one.
    Ghc(PathBuf),
    /// A CMUCL or SBCL, or a script that starts one.
    Lisp(PathBuf),
    /// Code that was handed to the library, which no command line can choose.
    Code,
}

impl Selection {
    /// The command-line options that make this choice, if any do.
    pub fn options(&self) -> Option<Vec<String>> {
        let (option, value) = match self {
            Self::Default => return Some(Vec::new()),
            Self::Code => return None,
            Self::Builtin(name) => ("--builtin", name.clone()),
            Self::Object(path) => ("--object", as_argument(path)),
            Self::Ghc(path) => ("--ghc", as_argument(path)),
            Self::Lisp(path) => ("--lisp", as_argument(path)),
        };
        Some(vec![option.to_owned(), value])
    }
}

/// Something that claims to follow a convention.
pub trait Subject<C>: Sync {
    /// The name in reports, case files and `expected_failure` lists, such as `sbcl-2.2.9`.
    /// It holds no folder, so that corpora can move between machines.
    fn name(&self) -> String;

    /// The choice that selects this subject again, for the command that replays a finding.
    fn selection(&self) -> Selection;

    /// What a sweep of this subject covers. Subjects without a finite space have no plan.
    fn sweep_plan(&self) -> SweepPlan {
        SweepPlan::default()
    }

    /// The cases that a fuzzer's input stands for: one for each fuzz target of this subject.
    fn decode(&self, _bytes: &[u8]) -> Vec<C> {
        Vec::new()
    }

    /// Readies the subject for the calling thread. Each job has a runner of its own.
    fn start(&self) -> Result<Box<dyn Runner<C> + '_>>;
}

/// A started subject. An `Err` means that callcheck could not check, never that the subject is
/// wrong.
pub trait Runner<C> {
    /// Gives one verdict for each case, in order.
    fn check(&mut self, cases: &[C]) -> Result<Vec<Verdict>>;

    /// Makes a batch of cases and checks them.
    fn explore(&mut self, batch: &Batch<C>) -> Result<Tally<C>>;

    /// How many cases one call of [`check`](Self::check) should carry, to spread its fixed cost.
    fn cases_per_check(&self) -> usize;

    /// A case that fails as `failing` does: one of `candidates`, or one that is simpler still.
    fn shrink(
        &mut self,
        (_, failure): &(C, Failure),
        candidates: Vec<C>,
    ) -> Result<Option<(C, Failure)>> {
        let failures = self.check(&candidates)?.into_iter().map(Verdict::failure);
        let mut failing =
            candidates.into_iter().zip(failures).filter_map(|(it, why)| Some((it, why?)));
        Ok(failing
            .find(|(_, other)| other.kind == failure.kind && other.symptom == failure.symptom))
    }

    /// Whether `failure` convicts the subject even if it does not repeat. Otherwise a failure
    /// that does not repeat is reported as not run.
    fn is_conclusive(&self, _failure: &Failure) -> bool {
        false
    }
}

/// One share of a sweep or a hunt.
pub struct Batch<'a, C> {
    /// Where the cases come from.
    pub source: Source,
    /// The minimised findings and expected failures so far, for steering away from them.
    pub known: &'a [(C, Failure)],
    /// When the hunt ends.
    pub deadline: Option<Instant>,
}

/// Where a batch's cases come from.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Source {
    /// The batch with this index in the subject's [`SweepPlan`].
    Sweep(usize),
    /// Random cases.
    Random {
        /// The batch's position in the hunt, from 0.
        number: u64,
        /// Different for each batch, and fixed by the hunt's seed and `number`.
        seed: u64,
    },
}

/// What came of a batch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tally<C> {
    /// Cases that got a verdict, failures included.
    pub checked: u64,
    /// Failing cases. One for each cause is enough.
    pub failures: Vec<(C, Failure)>,
    /// Cases left out, by reason.
    pub not_run: BTreeMap<String, u64>,
    /// Further counts for the report, by name.
    pub counts: BTreeMap<String, u64>,
}

impl<C> Default for Tally<C> {
    fn default() -> Self {
        Self { checked: 0, failures: Vec::new(), not_run: BTreeMap::new(), counts: BTreeMap::new() }
    }
}

impl<C: Clone> Tally<C> {
    /// Counts one verdict.
    pub fn add(&mut self, case: &C, verdict: Verdict) {
        match verdict {
            Verdict::Agrees => self.checked += 1,
            Verdict::Fails(failure) => {
                self.checked += 1;
                self.failures.push((case.clone(), *failure));
            }
            Verdict::NotRun(reason) => *self.not_run.entry(reason).or_default() += 1,
        }
    }
}

/// The finite space of a sweep.
#[derive(Clone, Debug, Default)]
pub struct SweepPlan {
    /// The shares into which it is cut.
    pub batches: Vec<SweepBatch>,
    /// What they cover, a sentence each.
    pub covers: Vec<String>,
    /// What the convention has and this subject or host cannot run, each with its reason.
    pub not_run: Vec<String>,
}

/// One share of a sweep. A few milliseconds of work is a good size.
#[derive(Clone, Debug)]
pub struct SweepBatch {
    /// The part of the subject that it exercises. A part that keeps dying is given up alone.
    pub part: &'static str,
    /// How many cases it has.
    pub cases: u64,
}
