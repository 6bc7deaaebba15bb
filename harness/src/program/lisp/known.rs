//! The bugs that a hunt has met, and whether a failure is one of them.
//!
//! Equal causes are one bug, but one bug can have several causes as the diagnosis words them. A
//! compiler that has damaged its own data may notice in any of several functions, or never finish.
//! And a minimal form may keep a feature that only brings values to the place of the bug.

use callcheck_model::lisp::Features;

use super::case::FormCase;
use super::diagnosis::{HANG, MISCOMPILED};
use crate::engine::minimise::Failing;

#[derive(Default)]
pub(super) struct Known(Vec<Bug>);

struct Bug {
    /// The cause of its finding.
    cause: String,
    /// That of its finding, then any others that it has shown.
    symptoms: Vec<String>,
    /// The fewest with which it has been seen.
    features: Features,
}

/// What can be said of a failure before it is minimised.
pub(super) enum Likeness {
    New,
    /// It may turn out to be one of the bugs with these numbers.
    Maybe(Vec<usize>),
    Known,
}

impl Known {
    /// Adds a minimised finding, unless it is here.
    pub fn add(&mut self, (case, failure): &Failing<FormCase>) {
        if self.0.iter().all(|bug| bug.cause != failure.cause) {
            let (cause, symptoms) = (failure.cause.clone(), vec![failure.symptom.clone()]);
            self.0.push(Bug { cause, symptoms, features: case.features() });
        }
    }

    pub fn likeness(&mut self, (case, failure): &Failing<FormCase>) -> Likeness {
        let (features, symptom) = (case.features(), &failure.symptom);
        if self.0.iter().any(|bug| bug.is_raised_in(symptom)) {
            return Likeness::Known;
        }
        let may_explain = |bug: &Bug| match symptom.as_str() {
            MISCOMPILED => {
                bug.is_miscompilation() && features.includes(&bug.features)
                    || case.interrupted && bug.is_interrupted() && bug.has_corner_in(&features)
            }
            HANG if bug.is_hang() && features.includes(&bug.features) => true,
            _ => !bug.is_miscompilation() && bug.has_corner_in(&features),
        };
        let alike: Vec<_> = (0..self.0.len()).filter(|&it| may_explain(&self.0[it])).collect();
        match alike.first() {
            None => Likeness::New,
            // Telling hangs apart takes longer than it is worth.
            Some(&number) if symptom == HANG => {
                self.0[number].show(symptom);
                Likeness::Known
            }
            Some(_) => Likeness::Maybe(alike),
        }
    }

    pub fn may_hang(&self, case: &FormCase) -> bool {
        self.0.iter().filter(|bug| bug.is_hang()).any(|bug| {
            let features = case.features();
            features.includes(&bug.features) || bug.has_corner_in(&features)
        })
    }

    /// Whether a minimised failure is a known bug. If so, what it adds to that bug is remembered.
    pub fn absorb(&mut self, (case, failure): &Failing<FormCase>) -> bool {
        let (features, symptom) = (case.features(), &failure.symptom);
        let is_same = |bug: &Bug| bug.cause == failure.cause || bug.is_raised_in(symptom);
        let is_kin = |bug: &Bug| {
            let shares_corner =
                features.corner().is_some() && features.corner() == bug.features.corner();
            bug.is_miscompilation() == (symptom == MISCOMPILED)
                && (features == bug.features
                    || features.is_detour_to(&bug.features)
                    || bug.features.is_detour_to(&features)
                    || shares_corner && (!bug.is_miscompilation() || bug.is_interrupted()))
        };
        let found = self.0.iter().position(is_same).or_else(|| self.0.iter().position(is_kin));
        let Some(bug) = found.map(|number| &mut self.0[number]) else { return false };
        bug.show(symptom);
        if bug.features.includes(&features) {
            bug.features = features;
        }
        true
    }
}

impl Bug {
    fn is_miscompilation(&self) -> bool {
        self.symptoms[0] == MISCOMPILED
    }

    /// Such a bug's form is minimised only roughly, so it may keep any carrier of values.
    fn is_interrupted(&self) -> bool {
        self.features.0.contains(Features::SIGNALS)
    }

    fn is_hang(&self) -> bool {
        self.symptoms.iter().any(|symptom| symptom == HANG)
    }

    /// Whether `symptom` names a function of the compiler in which this bug raises an error.
    fn is_raised_in(&self, symptom: &String) -> bool {
        symptom != MISCOMPILED && symptom != HANG && self.symptoms.contains(symptom)
    }

    /// Whether it lies in a corner of the language that `features` reach.
    fn has_corner_in(&self, features: &Features) -> bool {
        self.features.corner().is_some_and(|it| features.includes(&it))
    }

    fn show(&mut self, symptom: &String) {
        if !self.symptoms.contains(symptom) {
            self.symptoms.push(symptom.clone());
        }
    }
}
