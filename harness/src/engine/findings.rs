//! Archives and reports new bugs, and decides which of them are variants of one.
//!
//! Grouping and labelling only arrange the report. Each variant keeps a case file of its own, and no
//! status depends on them.

use anyhow::Result;

use super::bugs::{Bug, Bugs};
use super::campaign::Campaign;
use super::cures::Cures;
use super::inquiry::Inquiry;
use crate::archive::{self, CaseFile, CaseFiles};
use crate::report::{BugId, Finding};
use crate::subject::{Case, Subject};
use crate::verdict::{Failing, Failure};

/// Two findings are listed as one if their cures have at least this [likeness](Cures::likeness).
/// Less will do if they have the same cause, such as a panic in the same function.
const ALIKE: f32 = 0.5;
const ALIKE_WITH_ONE_CAUSE: f32 = 0.2;

/// The findings of this run on one subject.
#[derive(Default)]
pub(super) struct Findings(Vec<Published>);

struct Published {
    failure: Failure,
    cures: Option<Cures>,
    is_minimal: bool,
    id: BugId,
}

impl Findings {
    /// How many findings that failed like `failure` took too long to minimise.
    pub fn unfinished_like(&self, failure: &Failure) -> usize {
        let is_alike = |it: &Failure| (&it.kind, &it.symptom) == (&failure.kind, &failure.symptom);
        self.0.iter().filter(|it| !it.is_minimal && is_alike(&it.failure)).count()
    }

    /// The finding that a failure joins because there was no time to minimise it: the first with its
    /// symptom, or the first that was itself cut short if this one got somewhere.
    pub fn unfinished_twin<C: Case>(&self, inquiry: &Inquiry<C>) -> Option<BugId> {
        let twin = self.0.iter().find(|it| {
            it.failure.symptom == inquiry.smallest().failure.symptom
                && (inquiry.is_untouched() || !inquiry.is_minimal && !it.is_minimal)
        });
        twin.map(|it| it.id)
    }

    /// Archives and reports the smallest case of `inquiry`. An error in archiving is returned beside
    /// the finding, so that the finding is not lost with it.
    pub fn publish<C: Case>(
        &mut self,
        campaign: &Campaign,
        subject: &dyn Subject<C>,
        bugs: &Bugs<C>,
        inquiry: Inquiry<C>,
    ) -> Result<(BugId, Result<()>)> {
        let mut failing = inquiry.smallest().clone();
        let cures = inquiry.cures.clone().unwrap_or_default();
        let parent = self.parent_of(&failing.failure, inquiry.cures.as_ref());
        if inquiry.is_minimal
            && let Some(label) = label(&subject.name(), &failing, &cures)
        {
            failing.failure.label = Some(label);
        }
        let evidence = cures.evidence(&failing.case);

        let mut file = CaseFile::new(subject.name(), &failing);
        file.control = inquiry.control;
        file.evidence = (!C::IS_MACHINE_LEVEL).then(|| evidence.clone());
        let path =
            archive::store(&campaign.options.corpus, &file, &subject.reproducer(&failing.case));
        if !inquiry.is_minimal {
            failing.failure.add_note("It may not be minimal; `callcheck minimize` goes on.");
        }
        let finding = Finding::new(subject, &failing, path.as_ref().ok().cloned())?;
        let id = campaign.report().add_finding(Finding { cures: cures.all(), ..finding }, parent);
        bugs.add(Bug::new(&failing, evidence, id));
        let (cures, is_minimal) = (inquiry.cures, inquiry.is_minimal);
        self.0.push(Published { failure: failing.failure, cures, is_minimal, id });
        Ok((id, path.map(drop)))
    }

    /// The earlier finding of which a failure with these cures is most likely a variant.
    fn parent_of(&self, failure: &Failure, cures: Option<&Cures>) -> Option<BugId> {
        let scored = self.0.iter().filter_map(|it| {
            let has_same_cause = it.failure.cause == failure.cause;
            let likeness =
                cures.zip(it.cures.as_ref()).and_then(|(one, other)| one.likeness(other));
            let needed = if has_same_cause { ALIKE_WITH_ONE_CAUSE } else { ALIKE };
            let likeness = likeness.or(has_same_cause.then_some(needed))?;
            (likeness >= needed).then_some((likeness, it.id))
        });
        scored.max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, id)| id)
    }
}

/// The name of the bug, among those that ship in the binary, whose evidence a minimal failure fits.
fn label<C: Case>(
    subject: &str,
    Failing { case, failure }: &Failing<C>,
    cures: &Cures,
) -> Option<String> {
    let (features, cures) = (case.features(), cures.all());
    let known =
        CaseFiles::of_known_bugs().expected_on::<C>(subject).0.into_iter().map(|it| it.file);
    let fitting = known.filter(|file| {
        let (evidence, symptom) = (file.evidence(), file.failure.symptom.as_deref().unwrap_or(""));
        evidence.allows(symptom, &failure.symptom) && evidence.fits(&features, &cures)
    });
    fitting
        .max_by_key(|file| {
            (file.case == *case, file.failure.symptom.as_ref() == Some(&failure.symptom))
        })?
        .failure
        .label
}
