//! One distinct fault.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Serialize, Serializer};

use crate::archive;
use crate::subject::{Case, Subject, as_argument};
use crate::verdict::Failing;

/// A distinct fault, with the smallest case found for it.
#[derive(Debug, Serialize)]
pub struct Finding {
    /// The rule broken or the way of dying, such as `wrong-value` or `crash`.
    pub kind: String,
    /// One line.
    pub summary: String,
    /// The archived case, unless it could not be written.
    #[serde(serialize_with = "optional_path_as_text")]
    pub file: Option<PathBuf>,
    /// The subject on which it was found.
    pub subject: String,
    /// Its other variants and subjects, each with a case file of its own.
    pub also: Vec<Sighting>,
    /// The convention of its case.
    pub convention: &'static str,
    /// The heading of the variant that is shown, such as the function in which a compiler panics.
    pub cause: String,
    /// The name of the known bug or erratum that it is, if it is one.
    pub label: Option<String>,
    /// The case, as its file has it.
    pub case: String,
    /// Expected against observed, and whatever else helps to act on it.
    pub detail: String,
    /// The folder with the stand-alone reproducer, if there is one.
    #[serde(serialize_with = "optional_path_as_text")]
    pub reproducer: Option<PathBuf>,
    /// The shell command that runs the case again.
    pub replay: Option<String>,
    /// When in the run it was reported.
    pub seconds: f64,
    /// The switches that make the case pass, the most telling first.
    pub cures: Vec<String>,
    /// How many failing cases belong to it.
    pub cases: u64,
    #[serde(skip)]
    pub(crate) symptom: String,
}

/// Another variant of a finding, or another subject on which it showed.
#[derive(Debug, Serialize)]
pub struct Sighting {
    /// The subject.
    pub subject: String,
    /// The archived case, unless it could not be written.
    #[serde(serialize_with = "optional_path_as_text")]
    pub file: Option<PathBuf>,
}

impl Finding {
    pub(crate) fn new<C: Case>(
        subject: &dyn Subject<C>,
        Failing { case, failure }: &Failing<C>,
        file: Option<PathBuf>,
    ) -> Result<Self> {
        let replay = file.as_ref().zip(subject.selection().options()).map(|(file, options)| {
            let start = vec!["callcheck".into(), "replay".into(), as_argument(file)];
            shlex::try_join([start, options].iter().flatten().map(String::as_str))
        });
        Ok(Self {
            kind: failure.kind.clone(),
            summary: failure.summary.clone(),
            subject: subject.name(),
            also: Vec::new(),
            convention: C::CONVENTION,
            cause: failure.cause.clone(),
            label: failure.label.clone(),
            case: archive::case_text(case)?,
            detail: failure.detail.clone(),
            reproducer: file
                .as_deref()
                .map(archive::reproducer_of)
                .filter(|folder| folder.is_dir()),
            replay: replay.transpose()?,
            file,
            seconds: 0.0,
            cures: Vec::new(),
            cases: 0,
            symptom: failure.symptom.clone(),
        })
    }
}

/// JSON cannot hold a path that is not UTF-8, and the finding matters more than its exact path.
pub(super) fn path_as_text<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
    path.to_string_lossy().serialize(to)
}

fn optional_path_as_text<S: Serializer>(path: &Option<PathBuf>, to: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(to)
}
