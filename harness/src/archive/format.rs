//! The text of a case file. `docs/cases.md` describes it for users.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use toml::Spanned;
use wildmatch::WildMatch;

use crate::subject::{Case, Features};
use crate::verdict::{Failing, Failure};

/// The version of the format that this release writes. It reads every earlier one.
pub const FORMAT: u32 = 2;
/// What the `convention` key can be.
const CONVENTIONS: [&str; 4] = ["ghci-frames", "cmucl-calls", "haskell-program", "lisp-form"];

/// A case, with where and how it failed. The subject is only a name, and is never started.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct CaseFile<C> {
    format: u32,
    convention: String,
    /// The subject on which the case was found.
    #[serde(default)]
    pub subject: String,
    /// The *marks*: patterns for the subjects on which the user expects it to fail.
    #[serde(default, alias = "expected_failure")]
    pub expected_failure: Vec<String>,
    /// What happened when it was found.
    #[serde(default)]
    pub failure: Recorded,
    /// What another case must share with it to be the same bug.
    pub evidence: Option<Evidence>,
    /// The decoded case.
    pub case: C,
    /// The *control*: a slightly simpler case that passed.
    pub control: Option<C>,
}

/// A failure as it is archived. The fields are those of [`Failure`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recorded {
    pub kind: String,
    pub summary: String,
    /// Format 1 has none.
    pub symptom: Option<String>,
    pub label: Option<String>,
}

/// What shows that another failing program is the same bug as a file's case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub struct Evidence {
    /// The other program has all of these.
    pub features: Features,
    /// Each of these switches makes the other program pass.
    pub cures: Vec<String>,
    /// If there are no cures, patterns for the only other features that its minimal form may have.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub incidental_features: Vec<String>,
    /// Patterns for symptoms that it may have in place of the recorded one. A compiler that has
    /// damaged its own data can notice that anywhere.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_symptoms: Vec<String>,
}

impl Evidence {
    /// Whether a bug that has shown the symptom `own` can show `seen`.
    pub fn allows(&self, own: &str, seen: &str) -> bool {
        own == seen || matches_any(&self.other_symptoms, seen)
    }

    /// Whether a minimal case with these features and cures is the bug. The caller checks the
    /// symptom, with [`allows`](Self::allows).
    pub fn fits(&self, features: &Features, cures: &[String]) -> bool {
        let mut extras = features.difference(&self.features);
        self.features.is_subset(features)
            && self.cures.iter().all(|it| cures.contains(it))
            && (!self.cures.is_empty()
                || extras.all(|it| matches_any(&self.incidental_features, it)))
    }
}

impl Recorded {
    /// Whether `failure` is the one recorded. A file that records none has nothing to contradict.
    pub fn describes<C: Case>(&self, failure: &Failure) -> bool {
        // Addresses change from run to run.
        let words = |text: &'_ str| -> Vec<String> {
            text.split_whitespace().filter(|it| !it.starts_with("0x")).map(String::from).collect()
        };
        let has_same_symptom = match &self.symptom {
            Some(symptom) => *symptom == failure.symptom,
            None if self.summary.is_empty() => true,
            None if C::IS_MACHINE_LEVEL => words(&self.summary) == words(&failure.summary),
            None => !self.kind.starts_with("compiler-") || self.summary.contains(&failure.symptom),
        };
        (self.kind.is_empty() || self.kind == failure.kind) && has_same_symptom
    }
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
    convention: Spanned<String>,
    #[serde(default, rename = "expected-failure", alias = "expected_failure")]
    pub expected_failure: Vec<String>,
}

impl Header {
    pub fn parse(text: &str) -> Result<Self, Flaw> {
        let header: Self = toml::from_str(text)?;
        let format = *header.format.get_ref();
        if !(1..=FORMAT).contains(&format) {
            let advice = if format > FORMAT { "; it needs a newer callcheck" } else { "" };
            let message = format!(
                "the file has format {format}, and this callcheck reads 1 to {FORMAT}{advice}"
            );
            return Err(Flaw { offset: header.format.span().start, message });
        }
        if !CONVENTIONS.iter().any(|name| header.is_for(name)) {
            let (given, known) = (header.convention.get_ref(), CONVENTIONS.join(", "));
            let message = format!("unknown convention `{given}`; there are {known}");
            return Err(Flaw { offset: header.convention.span().start, message });
        }
        Ok(header)
    }

    pub fn is_for(&self, convention: &str) -> bool {
        self.convention.get_ref().trim().eq_ignore_ascii_case(convention)
    }
}

pub(super) fn matches_any(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new_case_insensitive(pattern.trim()).matches(text))
}

impl<C: Case> CaseFile<C> {
    /// A new finding.
    pub fn new(subject: String, Failing { case, failure }: &Failing<C>) -> Self {
        let Failure { kind, summary, symptom, label, .. } = failure.clone();
        Self {
            format: FORMAT,
            convention: C::CONVENTION.into(),
            subject,
            expected_failure: Vec::new(),
            failure: Recorded { kind, summary, symptom: Some(symptom), label },
            evidence: None,
            case: case.clone(),
            control: None,
        }
    }

    pub(super) fn parse(text: &str) -> Result<Self, Flaw> {
        let file: Self = toml::from_str(text)?;
        for (name, case) in [("case", Some(&file.case)), ("control", file.control.as_ref())] {
            case.map_or(Ok(()), C::validate).map_err(|why| {
                let table = toml::de::DeTable::parse(text).ok();
                let key = table.and_then(|it| Some(it.get_ref().get_key_value(name)?.0.span()));
                Flaw { offset: key.map_or(0, |span| span.start), message: format!("{why:#}") }
            })?;
        }
        Ok(file)
    }

    /// The recorded evidence or, without any, the features of the case and no cures.
    pub fn evidence(&self) -> Evidence {
        let features_alone = || Evidence { features: self.case.features(), ..Evidence::default() };
        self.evidence.clone().unwrap_or_else(features_alone)
    }

    /// Whether the user expects the case to fail on `subject`.
    pub fn is_expected_on(&self, subject: &str) -> bool {
        matches_any(&self.expected_failure, subject)
    }

    /// The same file with a mark for `subject`.
    pub fn marked(mut self, subject: &str) -> Self {
        if !self.is_expected_on(subject) {
            self.expected_failure.push(subject.into());
        }
        self
    }

    /// The same file without any mark that matches `subject`.
    pub fn unmarked(mut self, subject: &str) -> Self {
        self.expected_failure
            .retain(|pattern| !matches_any(std::slice::from_ref(pattern), subject));
        self
    }

    /// The file's name, without its extension. A user's marks and comments do not change it.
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
