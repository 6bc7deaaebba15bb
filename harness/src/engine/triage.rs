//! What becomes of each failing case: a known bug explains it, or it is minimised, confirmed and
//! archived as a finding. Otherwise it does not fail when it is run alone, and is counted as not run.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::ProgressBar;

use super::bugs::Bugs;
use super::campaign::Campaign;
use super::findings::Findings;
use super::inquiry::{Conclusion, Inquiry};
use crate::archive::{CaseFile, Provisional};
use crate::stop;
use crate::subject::{Case, Runner, Subject, Tally};
use crate::verdict::{Failing, Failure};

/// Minimising ends this long before the triage does, so that its result can still be confirmed.
const TIME_TO_CONFIRM: Duration = Duration::from_millis(1_200);
const LONGEST_MINIMISATION: Duration = Duration::from_secs(90);

/// How long the triage may spend on failing cases.
#[derive(Clone, Copy)]
pub(super) struct TimeLimits {
    /// When work on all of them must end.
    pub closing: Option<Instant>,
    /// How long one may be minimised. Confirming it and finding its cures may take as long again.
    pub for_each: Duration,
}

/// The known bugs and the findings of one campaign on one subject.
pub(super) struct Triage<'a, C> {
    pub bugs: Bugs<C>,
    campaign: &'a Campaign,
    subject: &'a dyn Subject<C>,
    name: String,
    bar: ProgressBar,
    findings: Mutex<Findings>,
}

impl<'a, C: Case> Triage<'a, C> {
    /// Starts from the user's marks. `cases` is the amount of work, if that is known.
    pub fn new(
        campaign: &'a Campaign,
        subject: &'a dyn Subject<C>,
        cases: Option<u64>,
    ) -> Result<Self> {
        let name = subject.name();
        let bar = campaign.options.progress_bar(name.clone(), cases, "cases")?;
        let marked = campaign.marked_in_corpus(&name);
        let bugs = Bugs::new(campaign.hold_to_marks(subject, &Vec::from_iter(&marked), false)?);
        Ok(Self { bugs, campaign, subject, name, bar, findings: Mutex::default() })
    }

    pub fn check(&self, runner: &mut dyn Runner<C>, cases: &[C]) -> Result<()> {
        let tally = Tally::of(cases, runner.check(cases)?);
        self.record(runner, tally)
    }

    pub fn record(&self, runner: &mut dyn Runner<C>, tally: Tally<C>) -> Result<()> {
        self.record_within(
            runner,
            tally,
            TimeLimits { closing: None, for_each: LONGEST_MINIMISATION },
        )
    }

    /// Accounts for every case of `tally`, even after an error.
    pub fn record_within(
        &self,
        runner: &mut dyn Runner<C>,
        tally: Tally<C>,
        limits: TimeLimits,
    ) -> Result<()> {
        self.campaign.report().add_tally(&self.name, &tally);
        self.bar.inc(tally.total());
        let mut waiting = tally.failures;
        // The simplest is the quickest to minimise, and may then explain the others.
        waiting.sort_by_cached_key(|(it, _)| std::cmp::Reverse(it.case.features().len()));
        let (mut bugs_tried, mut result) = (0, Ok(()));
        while !waiting.is_empty() {
            let skipped = std::mem::replace(&mut bugs_tried, self.bugs.count());
            let failures = Vec::from_iter(waiting.iter().map(|(failing, _)| failing));
            let explained =
                stop::by(limits.closing, || self.bugs.explain(runner, &failures, skipped));
            let explained = explained.unwrap_or_else(|error| {
                result = Err(error);
                None
            });
            let mut explained = explained.into_iter().flatten();
            waiting.retain(|(failing, count)| {
                let bug = explained.next().flatten().or_else(|| self.bugs.recognise(failing));
                bug.map(|bug| self.campaign.report().attribute(&self.name, bug.id, *count))
                    .is_none()
            });
            let Some((failing, count)) = waiting.pop() else { break };
            let closing = if result.is_ok() { limits.closing } else { Some(Instant::now()) };
            result =
                result.and(self.settle(runner, failing, count, TimeLimits { closing, ..limits }));
        }
        result
    }

    /// Looks into an unexplained failure for as long as `limits` allow. The `count` cases that it
    /// stands for are then counted under a known bug, under a new finding, or as not run.
    fn settle(
        &self,
        runner: &mut dyn Runner<C>,
        failing: Failing<C>,
        count: u64,
        limits: TimeLimits,
    ) -> Result<()> {
        let file = CaseFile::new(self.name.clone(), &failing);
        let provisional = Provisional::store(&self.campaign.options.corpus, &file);
        // Failures like one that took too long get little time, so that they cannot starve the search.
        let unfinished = self.findings.lock().unwrap().unfinished_like(&failing.failure);
        let allowance =
            limits.for_each.min(LONGEST_MINIMISATION) / if unfinished > 0 { 8 } else { 1 };
        let by = |time: Duration, reserve: Duration| {
            let own = Instant::now() + time;
            limits.closing.map_or(own, |closing| own.min(closing - reserve))
        };
        let (minimise_by, end_by) =
            (by(allowance, TIME_TO_CONFIRM), by(2 * allowance, Duration::ZERO));
        let mut inquiry = Inquiry::new(failing);
        let concluded = stop::by(Some(end_by), || inquiry.pursue(runner, &self.bugs, minimise_by));
        let report = |id| self.campaign.report().attribute(&self.name, id, count);
        match &concluded {
            Ok(Some(Conclusion::Known(id))) => report(*id),
            Ok(Some(Conclusion::NotRun(reason))) => {
                self.campaign.report().add_unrun(&self.name, reason, count)
            }
            Ok(Some(Conclusion::New) | None) | Err(_) => {
                let mut findings = self.findings.lock().unwrap();
                let Failure { kind, summary, .. } = inquiry.smallest().failure.clone();
                // Another job may have published the same bug meanwhile.
                if let Some(bug) = self.bugs.recognise(inquiry.smallest()) {
                    report(bug.id);
                } else if let Some(id) = findings.unfinished_twin(&inquiry) {
                    // It may be another bug, so its provisional file stays.
                    report(id);
                    return concluded.map(drop);
                } else {
                    let (id, archived) =
                        findings.publish(self.campaign, self.subject, &self.bugs, inquiry)?;
                    self.bar.println(format!("found {kind}: {summary}"));
                    report(id);
                    archived?;
                }
            }
        }
        provisional.into_iter().for_each(Provisional::withdraw);
        concluded.map(drop)
    }
}
