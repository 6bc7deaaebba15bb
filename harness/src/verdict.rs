//! What checking a case comes to.

use serde::{Deserialize, Serialize};

/// Whether one subject did what the model requires of one case.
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
    /// The verdict on a case that a deadline kept from running.
    pub fn out_of_time() -> Self {
        Self::NotRun("the time ran out".into())
    }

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
    /// How it fails, less what varies from case to case, such as the function in which a compiler
    /// panics. The minimiser keeps the symptom, and known bugs are first matched by it.
    pub symptom: String,
    /// The heading under which it is reported: findings with equal causes may be listed as one.
    pub cause: String,
    /// One line.
    pub summary: String,
    /// Expected against observed, and whatever else helps to act on it.
    pub detail: String,
    /// The name of a known bug or erratum. It labels the finding and never silences it.
    pub label: Option<String>,
}

impl Failure {
    /// The symptom of a compiled program that crashes or gives wrong values. A stray word can do
    /// either, by chance.
    pub const MISCOMPILED: &str = "miscompiled";

    /// The symptom of machine code that takes its process down, so that no instruction can be named.
    pub const KILLS_ITS_WORKER: &str = "kills its worker";

    /// Adds a paragraph to the detail.
    pub fn add_note(&mut self, note: &str) {
        self.detail = format!("{}\n\n{note}", self.detail.trim_end()).trim_start().to_owned();
    }
}

/// A case with the failure that it showed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failing<C> {
    /// The case.
    pub case: C,
    /// How it failed.
    pub failure: Failure,
}

/// One file of a stand-alone reproducer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReproducerFile {
    /// A plain file name.
    pub name: String,
    /// The contents.
    pub text: String,
}
