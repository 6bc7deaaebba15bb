//! What a run came to, as data. The text, the JSON and the JUnit file are all made from it.

mod finding;
mod junit;
mod text;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::time::Instant;

use serde::Serialize;

use crate::subject::{SweepPlan, Tally};
pub(crate) use finding::as_argument;
pub use finding::{Finding, Sighting};
pub use text::{grouped, table};

/// The outcome of a campaign. Its `Display` is the report for people.
#[derive(Debug, Serialize)]
#[must_use = "a report may hold findings"]
pub struct Report {
    /// How many cases were checked.
    pub cases: u64,
    /// One for each distinct fault.
    pub findings: Vec<Finding>,
    /// Cases that failed as their files said they would.
    pub expected_failures: Vec<ExpectedFailure>,
    /// What was left out, and why.
    pub not_run: Vec<NotRun>,
    /// What could not be checked: bad input, a missing tool, an interruption.
    pub errors: Vec<String>,
    /// Each subject's share of the cases.
    pub subjects: Vec<SubjectReport>,
    /// The seed of the random cases, if there were any.
    pub seed: Option<u64>,
    /// Wall-clock time.
    pub seconds: f64,
    #[serde(skip)]
    started: Instant,
}

/// What was checked on one subject.
#[derive(Debug, Default, Serialize)]
pub struct SubjectReport {
    /// The subject.
    pub name: String,
    /// How many cases were checked.
    pub cases: u64,
    /// See [`SweepPlan::covers`].
    pub covers: Vec<String>,
    /// See [`Tally::counts`].
    pub counts: BTreeMap<String, u64>,
}

/// A case that failed as its file said it would.
#[derive(Debug, Serialize)]
pub struct ExpectedFailure {
    /// The subject.
    pub subject: String,
    /// How it failed.
    pub summary: String,
    /// The file that marks it.
    pub file: PathBuf,
}

/// Something that was left out.
#[derive(Debug, Serialize)]
pub struct NotRun {
    /// The subject, or the convention that had none.
    pub subject: String,
    /// What and why.
    pub reason: String,
    /// How many cases, where they can be counted.
    pub cases: Option<u64>,
}

/// The exit status of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Everything that ran agreed.
    Agreed = 0,
    /// There is a finding.
    Found = 1,
    /// callcheck could not check.
    Unchecked = 2,
}

impl Default for Report {
    fn default() -> Self {
        Self {
            cases: 0,
            findings: Vec::new(),
            expected_failures: Vec::new(),
            not_run: Vec::new(),
            errors: Vec::new(),
            subjects: Vec::new(),
            seed: None,
            seconds: 0.0,
            started: Instant::now(),
        }
    }
}

impl Report {
    /// The exit status. With `require_all`, anything not run means that callcheck could not check.
    pub fn status(&self, require_all: bool) -> Status {
        if require_all && !self.not_run.is_empty() {
            Status::Unchecked
        } else if !self.findings.is_empty() {
            Status::Found
        } else if self.errors.is_empty() {
            Status::Agreed
        } else {
            Status::Unchecked
        }
    }

    /// For tests.
    ///
    /// # Panics
    /// With the report, unless cases ran and all of them agreed.
    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(self.status(false) == Status::Agreed, "\n{self}{}", self.errors.join("\n"));
    }

    pub(crate) fn of_error(error: anyhow::Error) -> Self {
        Self { errors: vec![format!("{error:#}")], ..Self::default() }
    }

    pub(crate) fn finish(&mut self) {
        self.seconds = self.elapsed();
        if self.cases == 0 && self.errors.is_empty() && self.findings.is_empty() {
            self.errors.push("no case was checked".into());
        }
    }

    pub(crate) fn add_errors(&mut self, errors: impl IntoIterator<Item = String>) {
        let known: HashSet<_> = self.errors.iter().cloned().collect();
        self.errors.extend(errors.into_iter().filter(|error| !known.contains(error)));
    }

    pub(crate) fn add_plan(&mut self, subject: &str, plan: &SweepPlan, is_whole: bool) {
        let share = (!is_whole).then(|| "This shard ran its share of the following.".to_owned());
        self.subject(subject).covers = share.into_iter().chain(plan.covers.clone()).collect();
        self.add_gaps(subject, &plan.not_run);
    }

    pub(crate) fn add_gaps(&mut self, subject: &str, reasons: &[String]) {
        for reason in reasons {
            self.gap(subject, reason);
        }
    }

    pub(crate) fn add_unrun(&mut self, subject: &str, reason: &str, cases: u64) {
        *self.gap(subject, reason).cases.get_or_insert(0) += cases;
    }

    pub(crate) fn add_tally<C>(&mut self, name: &str, tally: &Tally<C>) {
        self.cases += tally.checked;
        let subject = self.subject(name);
        subject.cases += tally.checked;
        for (what, count) in &tally.counts {
            *subject.counts.entry(what.clone()).or_default() += count;
        }
        for (reason, &cases) in &tally.not_run {
            self.add_unrun(name, reason, cases);
        }
    }

    /// Moves one case from those checked to those not run.
    pub(crate) fn retract(&mut self, subject: &str, reason: &str) {
        self.cases = self.cases.saturating_sub(1);
        let checked = &mut self.subject(subject).cases;
        *checked = checked.saturating_sub(1);
        self.add_unrun(subject, reason, 1);
    }

    pub(crate) fn add_finding(&mut self, finding: Finding) {
        let sighting = Sighting { subject: finding.subject.clone(), file: finding.file.clone() };
        if !self.add_sighting(finding.convention, &finding.cause, sighting) {
            self.findings.push(Finding { seconds: self.elapsed(), ..finding });
        }
    }

    /// Adds `sighting` to the finding with this cause, if there is one.
    pub(crate) fn add_sighting(
        &mut self,
        convention: &str,
        cause: &str,
        sighting: Sighting,
    ) -> bool {
        let same =
            self.findings.iter_mut().find(|it| it.convention == convention && it.cause == cause);
        same.map(|finding| finding.also.push(sighting)).is_some()
    }

    fn subject(&mut self, name: &str) -> &mut SubjectReport {
        let new = || SubjectReport { name: name.into(), ..SubjectReport::default() };
        find_or_add(&mut self.subjects, |it| it.name == name, new)
    }

    fn gap(&mut self, subject: &str, reason: &str) -> &mut NotRun {
        let new = || NotRun { subject: subject.into(), reason: reason.into(), cases: None };
        find_or_add(&mut self.not_run, |it| it.subject == subject && it.reason == reason, new)
    }

    fn elapsed(&self) -> f64 {
        self.started.elapsed().as_millis() as f64 / 1000.0
    }
}

pub(crate) fn find_or_add<T>(
    items: &mut Vec<T>,
    is_it: impl Fn(&T) -> bool,
    new: impl FnOnce() -> T,
) -> &mut T {
    let index = items.iter().position(is_it).unwrap_or_else(|| {
        items.push(new());
        items.len() - 1
    });
    &mut items[index]
}
