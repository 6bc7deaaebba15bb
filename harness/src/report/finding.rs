//! One distinct fault.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use crate::archive;
use crate::subject::{Case, Subject};
use crate::verdict::Failure;

/// A distinct fault, with the smallest case found for it.
#[derive(Debug, Serialize)]
pub struct Finding {
    /// See [`Failure::kind`].
    pub kind: String,
    /// See [`Failure::summary`].
    pub summary: String,
    /// The archived case, unless it could not be written.
    pub file: Option<PathBuf>,
    /// The subject on which it was found.
    pub subject: String,
    /// Other subjects, and in a replay other files, that show the same cause.
    pub also: Vec<Sighting>,
    /// See [`Case::CONVENTION`].
    pub convention: &'static str,
    /// See [`Failure::cause`].
    pub cause: String,
    /// See [`Failure::label`].
    pub label: Option<String>,
    /// The case, as its file has it.
    pub case: String,
    /// See [`Failure::detail`].
    pub detail: String,
    /// The folder with the stand-alone reproducer, if there is one.
    pub reproducer: Option<PathBuf>,
    /// The shell command that runs the case again.
    pub replay: Option<String>,
    /// When in the run it was reported.
    pub seconds: f64,
}

/// Another place where a finding's cause showed.
#[derive(Debug, Serialize)]
pub struct Sighting {
    /// The subject.
    pub subject: String,
    /// The case file, in a replay.
    pub file: Option<PathBuf>,
}

impl Finding {
    pub(crate) fn new<C: Case>(
        subject: &dyn Subject<C>,
        case: &C,
        failure: &Failure,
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
        })
    }
}

/// `path` in a form that cannot be taken for an option.
pub(crate) fn as_argument(path: &Path) -> String {
    let text = path.display().to_string();
    if text.starts_with('-') { format!("./{text}") } else { text }
}
