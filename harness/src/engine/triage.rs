//! The life of a failure: deduplicated, confirmed, archived, minimised and reported.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::ProgressBar;

use super::Campaign;
use crate::archive::{self, CaseFile, Provisional};
use crate::engine::minimise::{Failing, minimise, repeat};
use crate::report::{Finding, Sighting};
use crate::subject::{Case, Runner, Subject, Tally};
use crate::verdict::Failure;

const LONGEST_MINIMISATION: Duration = Duration::from_secs(90);
/// How long after a hunt's deadline its last findings may still be minimised.
const GRACE: Duration = Duration::from_secs(30);

/// What one campaign knows of one subject.
pub(super) struct Triage<'a, C> {
    campaign: &'a Campaign,
    pub subject: &'a dyn Subject<C>,
    name: String,
    bar: ProgressBar,
    closing: Option<Instant>,
    /// The causes that are expected, reported, or in some job's hands.
    claimed: Mutex<HashSet<String>>,
    known: Mutex<Arc<Vec<Failing<C>>>>,
}

impl<'a, C: Case> Triage<'a, C> {
    /// Starts from the user's expected failures. `cases` is the amount of work, if that is known.
    pub fn new(
        campaign: &'a Campaign,
        subject: &'a dyn Subject<C>,
        cases: Option<u64>,
    ) -> Result<Self> {
        let name = subject.name();
        let bar = campaign.options.progress_bar(name.clone(), cases, "cases")?;
        let expected = campaign.expected_failures(subject)?;
        let claimed =
            Mutex::new(expected.iter().map(|(_, failure)| failure.cause.clone()).collect());
        Ok(Self {
            campaign,
            subject,
            name,
            bar,
            closing: None,
            claimed,
            known: Mutex::new(Arc::new(expected)),
        })
    }

    pub fn until(self, deadline: Instant) -> Self {
        Self { closing: Some(deadline + GRACE), ..self }
    }

    pub fn known(&self) -> Arc<Vec<Failing<C>>> {
        self.known.lock().unwrap().clone()
    }

    pub fn check(&self, runner: &mut dyn Runner<C>, cases: &[C]) -> Result<()> {
        let mut tally = Tally::default();
        cases.iter().zip(runner.check(cases)?).for_each(|(case, verdict)| tally.add(case, verdict));
        self.record(runner, tally)
    }

    pub fn record(&self, runner: &mut dyn Runner<C>, tally: Tally<C>) -> Result<()> {
        self.campaign.report().add_tally(&self.name, &tally);
        self.bar.inc(tally.checked + tally.not_run.values().sum::<u64>());
        for failing in tally.failures {
            if self.claim(&failing.1) {
                self.investigate(runner, failing)?;
            }
        }
        Ok(())
    }

    /// Whether this failure's cause is new, which makes it the caller's to report.
    fn claim(&self, failure: &Failure) -> bool {
        let sighting = Sighting { subject: self.name.clone(), file: None };
        self.claimed.lock().unwrap().insert(failure.cause.clone())
            && !self.campaign.report().add_sighting(C::CONVENTION, &failure.cause, sighting)
    }

    fn investigate(&self, runner: &mut dyn Runner<C>, (case, seen): Failing<C>) -> Result<()> {
        let now = Instant::now();
        let stop =
            (now + LONGEST_MINIMISATION).min(self.closing.unwrap_or(now + LONGEST_MINIMISATION));
        if stop <= now && self.known().iter().any(|(_, known)| known.symptom == seen.symptom) {
            self.set_aside("failed like an earlier finding, with no time left to tell them apart");
            return Ok(());
        }
        let Some(failure) = repeat(runner, &case)? else {
            if runner.is_conclusive(&seen) {
                return self.publish(
                    (case, seen),
                    Some("It did not repeat: the subject keeps state between cases."),
                );
            }
            self.claimed.lock().unwrap().remove(&seen.cause);
            self.set_aside(&format!("failed once ({}) and passed when run again", seen.kind));
            return Ok(());
        };
        let claimed = [seen.cause, failure.cause.clone()];
        if claimed[0] != claimed[1] && !self.claim(&failure) {
            return Ok(());
        }

        let corpus = &self.campaign.options.corpus;
        let provisional =
            Provisional::store(corpus, &CaseFile::new(self.name.clone(), case.clone(), &failure));
        let mut best = (case, failure);
        let minimised = minimise(runner, &mut best, stop);
        if claimed.contains(&best.1.cause) || self.claim(&best.1) {
            let is_minimal = matches!(minimised, Ok(true));
            self.publish(
                best,
                (!is_minimal).then_some("It may not be minimal; `callcheck minimize` goes on."),
            )?;
        }
        if let Ok(provisional) = provisional {
            provisional.withdraw();
        }
        minimised.map(drop)
    }

    /// Reports the finding even if it cannot be archived.
    fn publish(&self, (case, mut failure): Failing<C>, caveat: Option<&str>) -> Result<()> {
        let file = CaseFile::new(self.name.clone(), case.clone(), &failure);
        let path = archive::store(&self.campaign.options.corpus, &file, &failure.reproducer);
        if let Some(caveat) = caveat {
            failure.detail = format!("{}\n\n{caveat}", failure.detail.trim_end());
        }
        let finding = Finding::new(self.subject, &case, &failure, path.as_ref().ok().cloned())?;
        self.bar.println(format!("found {}: {}", finding.kind, finding.summary));
        self.campaign.report().add_finding(finding);
        Arc::make_mut(&mut self.known.lock().unwrap()).push((case, failure));
        path.map(drop)
    }

    /// Moves a failing case from those checked to those not run.
    fn set_aside(&self, reason: &str) {
        self.campaign.report().retract(&self.name, reason);
    }
}
