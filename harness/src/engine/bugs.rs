//! The bugs that are known on one subject, and the evidence by which a failure is one of them.
//!
//! A failure must have the bug's symptom or, under rules 3 and 4, another that the bug's [`Evidence`]
//! allows. That alone only makes it look like the bug, so one of these must hold too:
//!
//! 1. The subject is machine code, where a symptom names the instruction at fault.
//! 2. The case is the bug's own, or minimises to it.
//! 3. The case has the features that the bug needs, and each of the bug's cures cures it too.
//! 4. The bug has no cures to go by, and the case minimises to one with the bug's features,
//!    and no others but those that the evidence lists as incidental.

use std::sync::{Arc, Mutex, OnceLock, RwLock};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::archive::Evidence;
use crate::report::BugId;
use crate::subject::{Case, Features, NO_SWITCH, Runner};
use crate::verdict::{Failing, Failure};

/// A marked case, or a finding of this run.
pub(super) struct Bug<C> {
    case: C,
    symptom: String,
    evidence: Evidence,
    /// Where the report counts the cases that it explains.
    pub id: BugId,
    /// Whether the cures work on this subject. A file may record those of another.
    cures_hold: OnceLock<bool>,
    /// How long explaining its failures has taken.
    cost: Mutex<Duration>,
}

impl<C: Case> Bug<C> {
    pub fn new(failing: &Failing<C>, evidence: Evidence, id: BugId) -> Self {
        let (case, symptom) = (failing.case.clone(), failing.failure.symptom.clone());
        Self { case, symptom, evidence, id, cures_hold: OnceLock::new(), cost: Mutex::default() }
    }

    /// Adds `time` to what the bug has cost, by which a hunt decides to avoid it.
    pub fn charge(&self, time: Duration) {
        *self.cost.lock().unwrap() += time;
    }

    /// Whether rule 3 is worth trying.
    fn may_explain(&self, failing: &Failing<C>, features: &Features) -> bool {
        self.evidence.allows(&self.symptom, &failing.failure.symptom)
            && !self.evidence.cures.is_empty()
            && self.evidence.features.is_subset(features)
            && self.cures_hold.get() != Some(&false)
    }

    /// A trial of each cure on `case`.
    fn trials<'a>(&'a self, case: &'a C) -> Vec<(&'a C, &'a str)> {
        self.evidence.cures.iter().map(|cure| (case, cure.as_str())).collect()
    }
}

/// The known bugs of one subject, in the order in which any job learned of them.
pub(super) struct Bugs<C>(RwLock<Vec<Arc<Bug<C>>>>);

impl<C: Case> Bugs<C> {
    pub fn new(marked: Vec<Bug<C>>) -> Self {
        Self(RwLock::new(marked.into_iter().map(Arc::new).collect()))
    }

    pub fn add(&self, bug: Bug<C>) {
        self.0.write().unwrap().push(Arc::new(bug));
    }

    pub fn count(&self) -> usize {
        self.0.read().unwrap().len()
    }

    /// The features that each bug needs for which `is_avoided` holds. That is given the time which the
    /// bug has cost, and whether each of its failures has to be minimised for lack of cures.
    pub fn needs_of(&self, is_avoided: impl Fn(Duration, bool) -> bool) -> Vec<Features> {
        let bugs = self.0.read().unwrap();
        let avoided = bugs
            .iter()
            .filter(|bug| is_avoided(*bug.cost.lock().unwrap(), bug.evidence.cures.is_empty()));
        avoided.map(|bug| bug.evidence.features.clone()).filter(|it| !it.is_empty()).collect()
    }

    /// The bug that `failing` is by rule 1 or 2, which need no run.
    pub fn recognise(&self, failing: &Failing<C>) -> Option<Arc<Bug<C>>> {
        let names_the_fault =
            C::IS_MACHINE_LEVEL && failing.failure.symptom != Failure::KILLS_ITS_WORKER;
        let is_it = |bug: &&Arc<Bug<C>>| {
            bug.symptom == failing.failure.symptom && (names_the_fault || bug.case == failing.case)
        };
        self.0.read().unwrap().iter().find(is_it).cloned()
    }

    /// The bug that the minimal case of `failing` is by rule 4.
    pub fn recognise_minimal(&self, failing: &Failing<C>) -> Option<Arc<Bug<C>>> {
        let features = failing.case.features();
        let is_it = |bug: &&Arc<Bug<C>>| {
            !C::IS_MACHINE_LEVEL
                && bug.evidence.allows(&bug.symptom, &failing.failure.symptom)
                && bug.evidence.fits(&features, &[])
        };
        self.0.read().unwrap().iter().find(is_it).cloned()
    }

    /// The bug that each of `failures` is, by rules 1 to 3. Rule 3 leaves out the first `skipped`
    /// bugs, which the caller has tried already.
    pub fn explain(
        &self,
        runner: &mut dyn Runner<C>,
        failures: &[&Failing<C>],
        skipped: usize,
    ) -> Result<Vec<Option<Arc<Bug<C>>>>> {
        let bugs = self.0.read().unwrap()[skipped..].to_vec();
        let mut found = Vec::from_iter(failures.iter().map(|it| self.recognise(it)));
        let mut suspects = Vec::from_iter(failures.iter().map(|failing| {
            let features = failing.case.features();
            Vec::from_iter(bugs.iter().filter(|bug| bug.may_explain(failing, &features)))
        }));
        // Cost grows with each failure that a bug explains, so the costliest is the likeliest.
        // It is sorted last, to be popped first.
        suspects.iter_mut().for_each(|it| it.sort_by_cached_key(|bug| *bug.cost.lock().unwrap()));
        loop {
            let open = (0..failures.len()).filter(|&at| found[at].is_none());
            let round = Vec::from_iter(open.filter_map(|at| Some((at, suspects[at].pop()?))));
            if round.is_empty() {
                return Ok(found);
            }
            let started = Instant::now();
            let pairs = Vec::from_iter(round.iter().map(|&(at, bug)| (&**bug, failures[at])));
            let cured = are_cured(runner, &pairs)?;
            for (&(at, bug), _) in round.iter().zip(cured).filter(|&(_, cured)| cured) {
                bug.charge(started.elapsed() / round.len() as u32);
                found[at] = Some(bug.clone());
            }
        }
    }
}

/// For each bug and failure, whether all of the bug's cures cure both that failure and the bug's own
/// case. The trials go to the runner together, since a GHC takes long to start.
fn are_cured<C: Case>(
    runner: &mut dyn Runner<C>,
    pairs: &[(&Bug<C>, &Failing<C>)],
) -> Result<Vec<bool>> {
    let mut unverified = Vec::from_iter(pairs.iter().map(|&(bug, _)| bug));
    unverified.retain(|bug| bug.cures_hold.get().is_none());
    unverified.sort_by_key(|&bug| std::ptr::from_ref(bug));
    unverified.dedup_by_key(|&mut bug| std::ptr::from_ref(bug));
    // A failure that does not repeat would seem cured by anything, so it is also tried with no switch.
    // An error of the compiler's own does repeat, and costs a GHC several runs.
    let unswitched = Vec::from_iter(pairs.iter().map(|(_, Failing { case, failure })| {
        Vec::from_iter((!failure.kind.starts_with("compiler-")).then_some((case, NO_SWITCH)))
    }));
    let on_own_cases = Vec::from_iter(unverified.iter().map(|bug| bug.trials(&bug.case)));
    let on_failures = Vec::from_iter(pairs.iter().map(|(bug, failing)| bug.trials(&failing.case)));
    let trials = [on_own_cases.concat(), unswitched.concat(), on_failures.concat()].concat();
    let mut passes = runner.passes_under(&trials)?.into_iter();
    crate::stop::check()?;
    let mut count_passes =
        |group: &Vec<_>| passes.by_ref().take(group.len()).filter(|it| *it).count();

    for (bug, trials) in unverified.iter().zip(&on_own_cases) {
        bug.cures_hold.set(count_passes(trials) == trials.len()).ok();
    }
    let repeats = Vec::from_iter(unswitched.iter().map(|trials| count_passes(trials) == 0));
    let cured = on_failures.iter().map(|trials| count_passes(trials) == trials.len());
    let all_hold = |(((bug, _), cured), repeats): ((&(&Bug<C>, _), bool), bool)| {
        cured && repeats && bug.cures_hold.get() == Some(&true)
    };
    Ok(pairs.iter().zip(cured).zip(repeats).map(all_hold).collect())
}
