//! What checking a case comes to.

use serde::{Deserialize, Serialize};

/// The outcome of one case on one subject.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    /// The subject did what the model requires.
    Agrees,
    /// It did not.
    Fails(Box<Failure>),
    /// The case could not be run on this subject, for the reason given. This is never a pass.
    NotRun(String),
}

impl Verdict {
    /// The failure, if there was one.
    pub fn failure(self) -> Option<Failure> {
        match self {
            Self::Fails(failure) => Some(*failure),
            Self::Agrees | Self::NotRun(_) => None,
        }
    }
}

impl From<Failure> for Verdict {
    fn from(failure: Failure) -> Self {
        Self::Fails(Box::new(failure))
    }
}

/// A disagreement between model and subject.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// The rule broken or the way of dying, in kebab case: `wrong-value`, `crash`, `hang`.
    pub kind: String,
    /// What a smaller case must still show to be the same failure.
    pub symptom: String,
    /// Failures with equal causes are one finding. A failure whose cause is already known is
    /// counted without being minimised; any other is minimised, and the result's cause decides.
    pub cause: String,
    /// One line.
    pub summary: String,
    /// Expected against observed, and whatever else helps to act on it.
    pub detail: String,
    /// A known ticket or erratum. It labels the finding and never silences it.
    pub label: Option<String>,
    /// Files that show the failure without callcheck, archived beside the case.
    pub reproducer: Vec<ReproducerFile>,
}

/// One file of a stand-alone reproducer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReproducerFile {
    /// A plain file name.
    pub name: String,
    /// The contents.
    pub text: String,
}
