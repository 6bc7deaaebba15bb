//! What becomes of each failing case: a known bug explains it, or it is minimised, confirmed and
//! archived as a finding. The only other ending is that it passes when run alone, and is counted as
//! not run.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::ProgressBar;

use super::bugs::{Bug, Bugs};
use super::campaign::Campaign;
use super::cures::Cures;
use super::minimise::{confirm, control_of, minimise};
use crate::archive::{self, CaseFile, Provisional};
use crate::report::{Entry, Finding};
use crate::stop;
use crate::subject::{Case, Runner, Subject, Tally};
use crate::verdict::{Failing, Verdict};

/// Minimising ends this long before the triage does, so that its result can still be confirmed.
const TIME_TO_CONFIRM: Duration = Duration::from_millis(1_200);
const LONGEST_MINIMISATION: Duration = Duration::from_secs(90);

/// How long failures may take.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// When work on all of them must end.
    pub closing: Option<Instant>,
    /// How long one may be minimised.
    pub for_each: Duration,
}

/// What one campaign knows of one subject.
pub(super) struct Triage<'a, C> {
    pub bugs: Bugs<C>,
    campaign: &'a Campaign,
    subject: &'a dyn Subject<C>,
    name: String,
    bar: ProgressBar,
    findings: Mutex<Vec<Published<C>>>,
}

/// A case that this run has archived.
struct Published<C> {
    inquiry: Inquiry<C>,
    entry: Entry,
}

/// What has been learned so far about one failing case.
struct Inquiry<C> {
    /// The case, then ever smaller ones that failed alike.
    path: Vec<Failing<C>>,
    is_minimal: bool,
    cures: Option<Cures>,
    control: Option<C>,
}

enum Conclusion {
    Known(Entry),
    New,
    NotRun(String),
}

impl<C> Inquiry<C> {
    fn smallest(&self) -> &Failing<C> {
        &self.path[self.path.len() - 1]
    }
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
        let bugs = Bugs::new(campaign.marked_bugs(subject)?);
        Ok(Self { bugs, campaign, subject, name, bar, findings: Mutex::default() })
    }

    pub fn check(&self, runner: &mut dyn Runner<C>, cases: &[C]) -> Result<()> {
        let tally = Tally::of(cases, runner.check(cases)?);
        self.record(runner, tally)
    }

    pub fn record(&self, runner: &mut dyn Runner<C>, tally: Tally<C>) -> Result<()> {
        self.record_within(runner, tally, Limits { closing: None, for_each: LONGEST_MINIMISATION })
    }

    /// Accounts for every case of `tally`, even after an error.
    pub fn record_within(
        &self,
        runner: &mut dyn Runner<C>,
        tally: Tally<C>,
        limits: Limits,
    ) -> Result<()> {
        self.campaign.report().add_tally(&self.name, &tally);
        self.bar.inc(tally.total());
        let mut waiting = tally.failures;
        // The simplest is the quickest to minimise, and may then explain the others.
        waiting.sort_by_cached_key(|(it, _)| std::cmp::Reverse(it.case.features().len()));
        let (mut bugs_tried, mut outcome) = (0, Ok(()));
        while !waiting.is_empty() {
            let skipped = std::mem::replace(&mut bugs_tried, self.bugs.count());
            let failures = Vec::from_iter(waiting.iter().map(|(failing, _)| failing));
            let explained =
                stop::by(limits.closing, || self.bugs.explain(runner, &failures, skipped));
            let explained = explained.unwrap_or_else(|error| {
                outcome = Err(error);
                None
            });
            let mut explained = explained.into_iter().flatten();
            waiting.retain(|(failing, count)| {
                let bug = explained.next().flatten().or_else(|| self.bugs.recognise(failing));
                bug.map(|bug| self.campaign.report().attribute(&self.name, bug.entry, *count))
                    .is_none()
            });
            let Some((failing, count)) = waiting.pop() else { break };
            let closing = if outcome.is_ok() { limits.closing } else { Some(Instant::now()) };
            outcome =
                outcome.and(self.settle(runner, failing, count, Limits { closing, ..limits }));
        }
        outcome
    }

    /// Takes a failure that nothing has explained as far as time allows, and counts `count` cases
    /// under what comes of it.
    fn settle(
        &self,
        runner: &mut dyn Runner<C>,
        failing: Failing<C>,
        count: u64,
        limits: Limits,
    ) -> Result<()> {
        let file = CaseFile::new(self.name.clone(), &failing);
        let provisional = Provisional::store(&self.campaign.options.corpus, &file);
        let mut inquiry =
            Inquiry { path: vec![failing], is_minimal: false, cures: None, control: None };
        let concluded = stop::by(limits.closing, || self.inquire(runner, &mut inquiry, limits));
        let archived = match &concluded {
            Ok(Some(Conclusion::Known(entry))) => {
                self.campaign.report().attribute(&self.name, *entry, count);
                Ok(())
            }
            Ok(Some(Conclusion::NotRun(reason))) => {
                self.campaign.report().add_unrun(&self.name, reason, count);
                Ok(())
            }
            Ok(Some(Conclusion::New) | None) | Err(_) => self.publish(inquiry, count),
        };
        provisional.into_iter().for_each(Provisional::withdraw);
        concluded.and(archived)
    }

    fn inquire(
        &self,
        runner: &mut dyn Runner<C>,
        inquiry: &mut Inquiry<C>,
        limits: Limits,
    ) -> Result<Conclusion> {
        let started = Instant::now();
        let own_limit = started + limits.for_each.min(LONGEST_MINIMISATION);
        let limit = limits.closing.map_or(own_limit, |it| own_limit.min(it - TIME_TO_CONFIRM));
        let is_known = |failing: &Failing<C>| self.bugs.recognise(failing).is_some();
        let minimised = stop::by(Some(limit), || minimise(runner, &mut inquiry.path, is_known))?;
        inquiry.is_minimal = minimised.is_some();

        let explain = |runner: &mut dyn Runner<C>, failing: &Failing<C>| {
            let bug = self.bugs.explain(runner, &[failing], 0)?.remove(0);
            let bug = bug.or_else(|| minimised.and_then(|()| self.bugs.recognise_minimal(failing)));
            bug.iter().for_each(|bug| bug.charge(started.elapsed()));
            anyhow::Ok(bug.map(|bug| Conclusion::Known(bug.entry)))
        };
        if let Some(known) = explain(runner, inquiry.smallest())? {
            return Ok(known);
        }
        // A case may have failed only because of its neighbours, and then a larger one has to do.
        let failure = loop {
            let seen = &inquiry.smallest().failure;
            match confirm(runner, &inquiry.smallest().case)? {
                Verdict::Fails(failure) => break *failure,
                _ if inquiry.path.len() > 1 => inquiry.path.truncate(inquiry.path.len() / 2),
                Verdict::NotRun(reason) => return Ok(Conclusion::NotRun(reason)),
                Verdict::Agrees if runner.is_conclusive(seen) => {
                    let note = "It did not repeat: the subject keeps state between cases.";
                    inquiry.path[0].failure.add_note(note);
                    return Ok(Conclusion::New);
                }
                Verdict::Agrees => {
                    let reason = format!("failed once ({}), and passed when run alone", seen.kind);
                    return Ok(Conclusion::NotRun(reason));
                }
            }
            inquiry.is_minimal = false;
        };
        let has_changed = failure.symptom != inquiry.smallest().failure.symptom;
        let case = inquiry.smallest().case.clone();
        inquiry.path.push(Failing { case: case.clone(), failure });
        if has_changed && let Some(known) = explain(runner, inquiry.smallest())? {
            return Ok(known);
        }
        inquiry.control = control_of(runner, &case)?;
        inquiry.cures = Some(Cures::of(runner, &case)?);
        inquiry.path.last_mut().map(|it| runner.annotate(it)).transpose()?;
        Ok(Conclusion::New)
    }

    /// Archives and reports the smallest case of `inquiry`. It is reported even if it cannot be
    /// archived.
    fn publish(&self, inquiry: Inquiry<C>, count: u64) -> Result<()> {
        let mut findings = self.findings.lock().unwrap();
        let mut failing = inquiry.smallest().clone();
        // Another job may have got here first. And a failure that there was no time to look into says
        // nothing that another with its symptom does not.
        let twin = self.bugs.recognise(&failing).map(|bug| bug.entry).or_else(|| {
            let is_alike = |it: &&Published<C>| {
                it.inquiry.smallest().failure.symptom == failing.failure.symptom
            };
            findings
                .iter()
                .find(is_alike)
                .map(|it| it.entry)
                .filter(|_| inquiry.path.len() == 1 && !inquiry.is_minimal)
        });
        if let Some(entry) = twin {
            self.campaign.report().attribute(&self.name, entry, count);
            return Ok(());
        }
        let cures = inquiry.cures.clone().unwrap_or_default();
        let evidence = cures.evidence(&failing.case);
        let mut file = CaseFile::new(self.name.clone(), &failing);
        (file.control, file.evidence) =
            (inquiry.control.clone(), Some(evidence.clone()).filter(|_| !C::IS_MACHINE_LEVEL));
        let path = archive::store(
            &self.campaign.options.corpus,
            &file,
            &self.subject.reproducer(&failing.case),
        );
        if !inquiry.is_minimal {
            failing.failure.add_note("It may not be minimal; `callcheck minimize` goes on.");
        }
        let finding = Finding::new(self.subject, &failing, path.as_ref().ok().cloned())?;
        if std::env::var_os("DBG").is_some() {
            eprintln!(
                "DBG {}",
                serde_json::json!({"subject": self.name, "file": path.as_ref().ok(), "case": finding.case, "symptom": failing.failure.symptom, "summary": failing.failure.summary, "harmless": cures.harmless, "harmful": cures.harmful, "features": evidence.features, "min": inquiry.is_minimal, "done": inquiry.cures.is_some()})
            );
        }
        self.bar.println(format!("found {}: {}", finding.kind, finding.summary));
        let entry =
            self.campaign.report().add_finding(Finding { cures: cures.all(), ..finding }, None);
        self.campaign.report().attribute(&self.name, entry, count);
        self.bugs.add(Bug::new(&failing, evidence, entry));
        findings.push(Published { inquiry, entry });
        path.map(drop)
    }
}
