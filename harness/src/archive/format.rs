//! The text of a case file. `docs/cases.md` describes it for users.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use toml::Spanned;
use wildmatch::WildMatch;

use crate::subject::Case;
use crate::verdict::Failure;

/// The version of the format that this release writes. It reads every earlier one.
pub const FORMAT: u32 = 1;

/// A case, with where and how it failed. The subject is only a name, and is never started.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct CaseFile<C> {
    format: u32,
    convention: String,
    /// The subject on which the case was found.
    #[serde(default)]
    pub subject: String,
    /// Patterns for the subjects on which the user expects it to fail.
    #[serde(default, alias = "expected_failure")]
    pub expected_failure: Vec<String>,
    /// What happened when it was found.
    #[serde(default)]
    pub failure: Recorded,
    /// The decoded case.
    pub case: C,
}

/// A failure as it is archived. It is for readers: a replay judges the case afresh.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recorded {
    /// See [`Failure::kind`].
    pub kind: String,
    /// See [`Failure::summary`].
    pub summary: String,
    /// See [`Failure::label`].
    pub label: Option<String>,
}

/// A fault in a case file, at a byte offset.
pub(super) struct Flaw {
    pub offset: usize,
    pub message: String,
}

impl From<toml::de::Error> for Flaw {
    fn from(error: toml::de::Error) -> Self {
        Self {
            offset: error.span().map_or(0, |span| span.start),
            message: error.message().to_owned(),
        }
    }
}

/// The keys that every version of the format has.
#[derive(Deserialize)]
pub(super) struct Header {
    format: Spanned<u32>,
    pub convention: Spanned<String>,
    #[serde(default, rename = "expected-failure", alias = "expected_failure")]
    pub expected_failure: Vec<String>,
}

impl Header {
    pub fn parse(text: &str) -> Result<Self, Flaw> {
        let header: Self = toml::from_str(text)?;
        let format = *header.format.get_ref();
        if (1..=FORMAT).contains(&format) {
            return Ok(header);
        }
        let advice = if format > FORMAT { "; it needs a newer callcheck" } else { "" };
        let message =
            format!("the file has format {format}, and this callcheck reads {FORMAT}{advice}");
        Err(Flaw { offset: header.format.span().start, message })
    }
}

/// Whether any of `patterns` matches `subject`.
pub(super) fn names(patterns: &[String], subject: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new_case_insensitive(pattern.trim()).matches(subject))
}

impl<C: Case> CaseFile<C> {
    /// A new finding.
    pub fn new(subject: String, case: C, failure: &Failure) -> Self {
        let Failure { kind, summary, label, .. } = failure;
        let failure =
            Recorded { kind: kind.clone(), summary: summary.clone(), label: label.clone() };
        Self {
            format: FORMAT,
            convention: C::CONVENTION.into(),
            subject,
            expected_failure: Vec::new(),
            failure,
            case,
        }
    }

    pub(super) fn parse(text: &str) -> Result<Self, Flaw> {
        let file: Self = toml::from_str(text)?;
        file.case.validate().map_err(|why| {
            let table = toml::de::DeTable::parse(text).ok();
            let key = table.and_then(|table| Some(table.get_ref().get_key_value("case")?.0.span()));
            Flaw { offset: key.map_or(0, |span| span.start), message: format!("{why:#}") }
        })?;
        Ok(file)
    }

    /// Whether the user expects the case to fail on `subject`.
    pub fn is_expected_on(&self, subject: &str) -> bool {
        names(&self.expected_failure, subject)
    }

    /// The file's name, without its ending. A user's marks and comments do not change it.
    pub(super) fn stem(&self) -> Result<String> {
        let digest = Sha256::digest(format!("{}\n{}", self.subject, case_text(&self.case)?));
        let kind = self.failure.kind.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        Ok(format!("{kind}-{digest:.12x}"))
    }
}

/// The `[case]` table of a file.
pub fn case_text(case: &impl Serialize) -> Result<String> {
    Ok(toml::to_string(&BTreeMap::from([("case", case)]))?)
}
