//! The bugs that a hunt has met, and whether a failure is one of them.

use callcheck_model::lisp::Features;

use super::case::FormCase;
use super::diagnosis::{HANG, MISCOMPILED};
use crate::minimise::Failing;

#[derive(Default)]
pub(super) struct Known(Vec<Bug>);

struct Bug {
    /// The cause of its finding.
    cause: String,
    /// More than one if it breaks the compiler in several functions.
    symptoms: Vec<String>,
    /// The fewest with which it has been seen.
    features: Features,
}

impl Known {
    /// Adds a minimised finding, unless it is here.
    pub fn add(&mut self, (case, failure): &Failing<FormCase>) {
        if self.0.iter().all(|bug| bug.cause != failure.cause) {
            let (cause, symptoms) = (failure.cause.clone(), vec![failure.symptom.clone()]);
            self.0.push(Bug { cause, symptoms, features: case.features() });
        }
    }

    /// The numbers of the bugs that a failure might turn out to be, once it is minimised.
    pub fn that_may_explain(&self, (case, failure): &Failing<FormCase>) -> Vec<usize> {
        let features = case.features();
        let may_explain = |bug: &Bug| {
            bug.symptoms.contains(&failure.symptom)
                && (names_a_function(&failure.symptom) || features.includes(&bug.features))
        };
        (0..self.0.len()).filter(|&number| may_explain(&self.0[number])).collect()
    }

    pub fn may_hang(&self, case: &FormCase) -> bool {
        self.0.iter().any(|bug| bug.symptoms[0] == HANG && case.features().includes(&bug.features))
    }

    /// Whether a minimised failure is a known bug. If so, what it adds to that bug is remembered.
    pub fn absorb(&mut self, (case, failure): &Failing<FormCase>) -> bool {
        let (features, symptom) = (case.features(), &failure.symptom);
        let is_kin = |bug: &Bug| {
            let is_comparable = bug.symptoms.contains(symptom)
                || names_a_function(symptom) && names_a_function(&bug.symptoms[0]);
            is_comparable
                && (features == bug.features
                    || features.is_detour_to(&bug.features)
                    || bug.features.is_detour_to(&features))
        };
        let is_same = |bug: &Bug| {
            bug.cause == failure.cause
                || names_a_function(symptom) && bug.symptoms.contains(symptom)
        };
        let found = self.0.iter().position(is_same).or_else(|| self.0.iter().position(is_kin));
        let Some(bug) = found.map(|number| &mut self.0[number]) else { return false };
        if !bug.symptoms.contains(symptom) {
            bug.symptoms.push(symptom.clone());
        }
        if bug.features.includes(&features) {
            bug.features = features;
        }
        true
    }
}

/// Whether this is the symptom of a compiler error.
fn names_a_function(symptom: &str) -> bool {
    ![MISCOMPILED, HANG].contains(&symptom)
}
