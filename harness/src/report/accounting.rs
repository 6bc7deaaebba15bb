//! The report, and how each case and finding is entered in it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Serialize;

use super::finding::{Finding, Sighting, path_as_text};
use crate::subject::{SweepPlan, Tally};
use crate::verdict::Failure;

/// What a campaign came to. Its `Display` is the report for people.
#[derive(Debug, Serialize)]
#[must_use = "a report may hold findings"]
pub struct Report {
    /// How many cases were checked: those that agreed, were explained, or belong to a finding.
    pub cases: u64,
    /// What became of every case.
    pub accounting: Accounting,
    /// One for each distinct fault.
    pub findings: Vec<Finding>,
    /// Cases that failed as their files said they would.
    pub expected_failures: Vec<ExpectedFailure>,
    /// What was left out, and why.
    pub not_run: Vec<NotRun>,
    /// What could not be checked: bad input, a missing tool, a request to stop.
    pub errors: Vec<String>,
    /// What was checked on each subject.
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
    /// What became of each case.
    pub accounting: Accounting,
    /// What a sweep covered, a sentence each.
    pub covers: Vec<String>,
    /// Further counts, by name.
    pub counts: BTreeMap<String, u64>,
}

/// Cases by what became of them. Each is in exactly one count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Accounting {
    /// It did what the model requires.
    pub agreed: u64,
    /// It failed, and evidence shows that it is a bug which the user has marked.
    pub explained: u64,
    /// It failed, and belongs to a finding.
    pub found: u64,
    /// A hunt left it out, as it was likely to fail for a reason that is already known.
    pub avoided: u64,
    /// It could not be run.
    pub not_run: u64,
}

/// Names a bug by its position in the report: among the expected failures, or among the findings.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum BugId {
    Expected(usize),
    Finding(usize),
}

/// A case that failed as its file said it would.
#[derive(Debug, Serialize)]
pub struct ExpectedFailure {
    /// The subject.
    pub subject: String,
    /// How it failed.
    pub summary: String,
    /// The file that marks it.
    #[serde(serialize_with = "path_as_text")]
    pub file: PathBuf,
    /// How many cases of this run it explains.
    pub cases: u64,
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
            accounting: Accounting::default(),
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
        if !self.findings.is_empty() {
            Status::Found
        } else if self.errors.is_empty() && (self.not_run.is_empty() || !require_all) {
            Status::Agreed
        } else {
            Status::Unchecked
        }
    }

    pub(crate) fn of_error(error: anyhow::Error) -> Self {
        Self { errors: vec![format!("{error:#}")], ..Self::default() }
    }

    pub(crate) fn finish(&mut self) {
        self.seconds = self.elapsed();
        self.expected_failures.sort_by_cached_key(|it| (it.subject.clone(), it.file.clone()));
        if self.cases == 0 && self.errors.is_empty() && self.findings.is_empty() {
            self.errors.push("no case was checked".into());
        }
    }

    pub(crate) fn add_errors(&mut self, errors: impl IntoIterator<Item = String>) {
        let known: HashSet<_> = self.errors.iter().cloned().collect();
        self.errors.extend(errors.into_iter().filter(|error| !known.contains(error)));
    }

    pub(crate) fn add_plan(&mut self, subject: &str, plan: &SweepPlan, is_whole: bool) {
        let caveat = (!is_whole).then(|| "This shard ran its share of the following.".to_owned());
        self.subject(subject).covers = caveat.into_iter().chain(plan.covers.clone()).collect();
        self.add_gaps(subject, &plan.not_run);
    }

    pub(crate) fn add_gaps(&mut self, subject: &str, reasons: &[String]) {
        for reason in reasons {
            self.gap(subject, reason);
        }
    }

    pub(crate) fn add_unrun(&mut self, subject: &str, reason: &str, cases: u64) {
        *self.gap(subject, reason).cases.get_or_insert(0) += cases;
        self.count(subject, |it| it.not_run += cases);
    }

    /// Counts all but the failures, each of which is later [attributed](Self::attribute).
    pub(crate) fn add_tally<C>(&mut self, name: &str, tally: &Tally<C>) {
        self.count(name, |it| {
            (it.agreed, it.avoided) = (it.agreed + tally.agreed, it.avoided + tally.avoided)
        });
        for (what, count) in &tally.counts {
            *self.subject(name).counts.entry(what.clone()).or_default() += count;
        }
        for (reason, &cases) in &tally.not_run {
            self.add_unrun(name, reason, cases);
        }
    }

    /// Counts failing cases under the bug that they belong to.
    pub(crate) fn attribute(&mut self, subject: &str, bug: BugId, cases: u64) {
        match bug {
            BugId::Expected(at) => {
                self.expected_failures[at].cases += cases;
                self.count(subject, |it| it.explained += cases);
            }
            BugId::Finding(at) => {
                self.findings[at].cases += cases;
                self.count(subject, |it| it.found += cases);
            }
        }
    }

    pub(crate) fn add_expected(&mut self, subject: &str, failure: &Failure, file: &Path) -> BugId {
        let (subject, summary) = (subject.into(), failure.summary.clone());
        self.expected_failures.push(ExpectedFailure {
            subject,
            summary,
            file: file.into(),
            cases: 0,
        });
        BugId::Expected(self.expected_failures.len() - 1)
    }

    /// An earlier finding on the same subject with the cause of `finding`.
    pub(crate) fn with_cause_of(&self, finding: &Finding) -> Option<BugId> {
        let is_it = |it: &Finding| (&it.subject, &it.cause) == (&finding.subject, &finding.cause);
        self.findings.iter().position(is_it).map(BugId::Finding)
    }

    /// Lists `finding` by itself, or as a further sighting: of `parent`, or else of a finding on another
    /// subject that fails in just the same way. Of one subject's variants, the shortest is shown.
    pub(crate) fn add_finding(&mut self, mut finding: Finding, parent: Option<BugId>) -> BugId {
        let is_parent = |(at, it): (usize, &Finding)| match parent {
            Some(parent) => parent == BugId::Finding(at),
            None => {
                it.subject != finding.subject
                    && (it.convention, &it.cause, &it.symptom)
                        == (finding.convention, &finding.cause, &finding.symptom)
            }
        };
        let Some(at) = self.findings.iter().enumerate().position(is_parent) else {
            self.findings.push(Finding { seconds: self.elapsed(), ..finding });
            return BugId::Finding(self.findings.len() - 1);
        };
        let shown = &mut self.findings[at];
        if shown.subject == finding.subject
            && (finding.case.len(), &finding.case) < (shown.case.len(), &shown.case)
        {
            std::mem::swap(shown, &mut finding);
            (shown.seconds, shown.cases, shown.also) =
                (finding.seconds, finding.cases, finding.also);
        }
        shown.label = shown.label.take().or(finding.label);
        shown.also.push(Sighting { subject: finding.subject, file: finding.file });
        BugId::Finding(at)
    }

    fn count(&mut self, name: &str, change: impl Fn(&mut Accounting)) {
        let checked = |it: &Accounting| it.agreed + it.explained + it.found;
        change(&mut self.accounting);
        self.cases = checked(&self.accounting);
        let subject = self.subject(name);
        change(&mut subject.accounting);
        subject.cases = checked(&subject.accounting);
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
