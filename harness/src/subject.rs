//! The two ends of every check: a convention's cases, and the subjects that they run on.
//!
//! A *sweep* runs every case of a finite space, and a *hunt* runs random cases for a given time.
//! Both are cut into *batches*, which threads called *jobs* take in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use callcheck_model::choices::Choices;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::verdict::{Failing, Failure, ReproducerFile, Verdict};

/// The parts of a language that a case uses, by name.
pub type Features = BTreeSet<String>;

/// The switch that changes nothing.
pub const NO_SWITCH: &str = "";

/// A case of one convention. Its serde form is the `[case]` table of a case file, so a change
/// to that form is a change of the archive's format.
pub trait Case: Clone + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The `convention` key of a case file, and the corpus folder that holds such cases.
    const CONVENTION: &'static str;

    /// Whether the subjects are machine code. callcheck then sees which instruction goes wrong, and
    /// a failure's symptom names it. What goes wrong inside a compiler is hidden.
    const IS_MACHINE_LEVEL: bool;

    /// Refuses a case that is outside the convention or past a limit, naming the cause.
    fn validate(&self) -> Result<()>;

    /// Valid cases that are strictly simpler than this one, boldest first.
    fn smaller(&self) -> Box<dyn Iterator<Item = Self> + '_>;

    /// This case with the simplifications of both `one` and `other`, if they can be combined.
    fn merged(&self, _one: &Self, _other: &Self) -> Option<Self> {
        None
    }

    /// The parts of its language that the case uses. Machine-level cases have none.
    fn features(&self) -> Features {
        Features::new()
    }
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

/// `path` in a form that cannot be taken for an option.
pub fn as_argument(path: &Path) -> String {
    let text = path.display().to_string();
    if text.starts_with('-') { format!("./{text}") } else { text }
}

/// Something that claims to follow a convention.
pub trait Subject<C>: Sync {
    /// The name in reports and case files, such as `sbcl-2.2.9`. It holds no folder, so that
    /// corpora can move between machines.
    fn name(&self) -> String;

    /// The choice that selects this subject again, for the command that replays a finding.
    fn selection(&self) -> Selection;

    /// What a sweep of this subject covers. Subjects without a finite space have no plan.
    fn sweep_plan(&self) -> SweepPlan {
        SweepPlan::default()
    }

    /// The cases for the batch with this number in a hunt, among those that this subject can run.
    fn generate<'a>(&'a self, number: u64, choices: Choices<'a>) -> Draw<'a, C>;

    /// The cases that a fuzzer's input stands for: one for each fuzz target of this subject.
    fn decode(&self, _bytes: &[u8]) -> Vec<C> {
        Vec::new()
    }

    /// Files that run `case` without callcheck.
    fn reproducer(&self, _case: &C) -> Vec<ReproducerFile> {
        Vec::new()
    }

    /// Readies the subject for the calling thread. Each job has a runner of its own.
    fn start(&self) -> Result<Box<dyn Runner<C> + '_>>;
}

/// Random cases for one batch.
pub struct Draw<'a, C> {
    /// The name under which the report counts them, if they are of a special kind.
    pub counted_as: Option<&'static str>,
    /// How many make a batch.
    pub wanted: usize,
    /// The cases, with some to spare in place of those that the hunt avoids.
    pub cases: Box<dyn Iterator<Item = C> + 'a>,
}

/// A started subject. An `Err` means that callcheck could not check, never that the subject is
/// wrong.
///
/// A *switch* turns one part of a compiler off, or keeps a case from reaching it. One that makes a
/// failing case pass is a *cure* of that case.
pub trait Runner<C: Clone> {
    /// Gives one verdict for each case, in order. The cases may share a process, so a failure can be
    /// a neighbour's doing until [`confirm`](Self::confirm) repeats it.
    fn check(&mut self, cases: &[C]) -> Result<Vec<Verdict>>;

    /// As `check`, for the first run of a hunt's cases. It may spend less on each, since another
    /// case is more likely to find a bug than a longer look at this one.
    fn screen(&mut self, cases: &[C]) -> Result<Vec<Verdict>> {
        self.check(cases)
    }

    /// As `check`, for the minimiser, which only asks whether cases fail like `original`.
    fn reproduce(&mut self, _original: &Failing<C>, cases: &[C]) -> Result<Vec<Verdict>> {
        self.check(cases)
    }

    /// Runs `case` alone, as its reproducer if it has one.
    fn confirm(&mut self, case: &C) -> Result<Verdict> {
        Ok(self.check(std::slice::from_ref(case))?.remove(0))
    }

    /// Makes and checks a whole batch inside the subject's own process, if it has a way to. That is
    /// for cases that take less time to run than to send.
    fn check_in_place(&mut self, _batch: Batch) -> Result<Option<Tally<C>>> {
        Ok(None)
    }

    /// How many cases one call of `check` should carry, to spread its fixed cost.
    fn cases_per_check(&self) -> usize {
        1
    }

    /// Whether `failure` convicts the subject even if it does not repeat. Otherwise a failure
    /// that does not repeat is reported as not run.
    fn is_conclusive(&self, _failure: &Failure) -> bool {
        false
    }

    /// The switches that bear on `case`, from the narrowest to the broadest.
    fn switches(&mut self, _case: &C) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// For each case and switch, whether the case passes under that switch.
    fn passes_under(&mut self, trials: &[(&C, &str)]) -> Result<Vec<bool>> {
        Ok(vec![false; trials.len()])
    }

    /// Whether ordinary cases still pass under `switch`. If not, it cures only by luck.
    fn is_harmless(&mut self, _switch: &str) -> Result<bool> {
        Ok(true)
    }

    /// Adds to the text of a new finding whatever else the subject can tell, given its cures.
    fn annotate(&mut self, _finding: &mut Failing<C>, _cures: &[String]) -> Result<()> {
        Ok(())
    }
}

/// The part of a sweep or a hunt that a job takes at one time.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Batch {
    /// The batch with this index in the subject's [`SweepPlan`].
    Sweep(usize),
    /// The random cases of this seed.
    Random(u64),
}

/// What came of some cases.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tally<C> {
    /// How many agreed with the model.
    pub agreed: u64,
    /// Failing cases, each with how many it stands for. That is more than one only where the same
    /// place went wrong in the same machine code.
    pub failures: Vec<(Failing<C>, u64)>,
    /// How many were left out because they were likely to fail for a known reason.
    pub avoided: u64,
    /// How many could not be run, by reason.
    pub not_run: BTreeMap<String, u64>,
    /// Further counts for the report, by name.
    pub counts: BTreeMap<String, u64>,
}

impl<C> Default for Tally<C> {
    fn default() -> Self {
        let (not_run, counts) = Default::default();
        Self { agreed: 0, failures: Vec::new(), avoided: 0, not_run, counts }
    }
}

impl<C: Clone> Tally<C> {
    /// Counts a verdict for each case.
    pub fn of(cases: &[C], verdicts: Vec<Verdict>) -> Self {
        let mut tally = Self::default();
        cases.iter().zip(verdicts).for_each(|(case, verdict)| tally.add(case, verdict));
        tally
    }

    /// Counts one verdict.
    pub fn add(&mut self, case: &C, verdict: Verdict) {
        match verdict {
            Verdict::Agrees => self.agreed += 1,
            Verdict::Fails(failure) => {
                self.failures.push((Failing { case: case.clone(), failure: *failure }, 1));
            }
            Verdict::NotRun(reason) => *self.not_run.entry(reason).or_default() += 1,
        }
    }

    /// How many cases failed.
    pub fn failed(&self) -> u64 {
        self.failures.iter().map(|(_, count)| count).sum()
    }

    /// How many cases it holds in all.
    pub fn total(&self) -> u64 {
        self.agreed + self.failed() + self.avoided + self.not_run.values().sum::<u64>()
    }
}

/// The finite space of a sweep.
#[derive(Clone, Debug, Default)]
pub struct SweepPlan {
    /// The batches into which it is cut.
    pub batches: Vec<SweepBatch>,
    /// What they cover, a sentence each.
    pub covers: Vec<String>,
    /// What the convention has and this subject or host cannot run, each with its reason.
    pub not_run: Vec<String>,
}

/// One batch of a sweep. A few milliseconds of work is a good size.
#[derive(Clone, Debug)]
pub struct SweepBatch {
    /// The part of the subject that it exercises. A part that keeps dying is given up alone.
    pub part: &'static str,
    /// How many cases it has.
    pub cases: u64,
}
