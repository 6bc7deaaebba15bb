//! The report for people: what ran, then each finding, ending with the command that replays it.

use std::fmt::{self, Display, Formatter};

use indicatif::HumanCount;

use super::accounting::{Accounting, NotRun, Report, Status};
use super::finding::Finding;

const MOST_LISTED: usize = 12;
const MOST_CURES_SHOWN: usize = 4;

/// A count with its thousands grouped.
pub fn grouped(count: u64) -> impl Display {
    HumanCount(count)
}

/// `rows` in aligned columns, indented, with no newline at the end.
pub fn table(rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).add_rows(rows);
    table
        .lines()
        .map(|line| format!(" {line}").trim_end().to_owned())
        .collect::<Vec<_>>()
        .join("\n")
}

fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

impl Report {
    /// For tests.
    ///
    /// # Panics
    /// With the report, unless cases ran and none of them is a finding.
    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(self.status(false) == Status::Agreed, "\n{self}{}", self.errors.join("\n"));
    }
}

impl Display for Accounting {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let [agreed, explained, found, avoided, not_run] =
            [self.agreed, self.explained, self.found, self.avoided, self.not_run].map(grouped);
        write!(
            f,
            "{agreed} agreed, {explained} explained, {found} found; {avoided} avoided, {not_run} not run"
        )
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.subjects.is_empty() && self.not_run.is_empty() && self.findings.is_empty() {
            return Ok(());
        }
        for alike in self.subjects.chunk_by(|one, next| one.covers == next.covers) {
            for subject in alike {
                writeln!(f, "{}: {}", subject.name, counted(subject.cases, "case"))?;
                if subject.accounting
                    != (Accounting { agreed: subject.cases, ..Accounting::default() })
                {
                    writeln!(f, "  {}", subject.accounting)?;
                }
                subject
                    .counts
                    .iter()
                    .try_for_each(|(what, &count)| writeln!(f, "  {what}: {}", grouped(count)))?;
            }
            alike[0].covers.iter().try_for_each(|sentence| writeln!(f, "  {sentence}"))?;
        }
        self.not_run.iter().try_for_each(|gap| writeln!(f, "not run on {}: {gap}", gap.subject))?;
        for expected in &self.expected_failures {
            writeln!(
                f,
                "expected failure on {}: {} ({}, {})",
                expected.subject,
                expected.summary,
                expected.file.display(),
                counted(expected.cases, "case")
            )?;
        }
        let seed = self.seed.map(|seed| format!(" with --seed {seed}")).unwrap_or_default();
        let findings = counted(self.findings.len() as u64, "finding");
        writeln!(
            f,
            "\n{findings} in {}{seed}, {:.2} s",
            counted(self.cases, "case"),
            self.seconds
        )?;
        self.findings.iter().try_for_each(|finding| write!(f, "\n{finding}"))
    }
}

impl Display for NotRun {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.cases {
            Some(cases) => write!(f, "{}: {}", counted(cases, "case"), self.reason),
            None => f.write_str(&self.reason),
        }
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "== {} on {}", self.kind, self.subject)?;
        writeln!(f, "{}", self.summary)?;
        if let Some(label) = &self.label {
            writeln!(f, "Known as: {label}")?;
        }
        for sighting in self.also.iter().take(MOST_LISTED) {
            let file = sighting.file.as_ref().map(|file| format!(", with {}", file.display()));
            writeln!(f, "Also on {}{}", sighting.subject, file.unwrap_or_default())?;
        }
        if let Some(more @ 1..) = self.also.len().checked_sub(MOST_LISTED) {
            writeln!(f, "And {} more", grouped(more as u64))?;
        }
        writeln!(f)?;
        let lines = self.case.lines().filter(|line| !line.is_empty());
        let is_default =
            |line: &str| [" = false", " = []", "depth = 0"].iter().any(|it| line.ends_with(it));
        for line in lines.filter(|line| !is_default(line)) {
            writeln!(f, "  {line}")?;
        }
        if !self.detail.is_empty() {
            writeln!(f, "\n{}", self.detail.trim_end())?;
        }
        writeln!(f)?;
        if !self.cures.is_empty() {
            let (shown, others) = self.cures.split_at(self.cures.len().min(MOST_CURES_SHOWN));
            let more = if others.is_empty() {
                String::new()
            } else {
                format!(", and {} more", others.len())
            };
            writeln!(f, "Where to look; each of these cures it: {}{more}", shown.join(", "))?;
        }
        if let Some(folder) = &self.reproducer {
            writeln!(f, "Stand-alone reproducer: {}", folder.display())?;
        }
        match (&self.replay, &self.file) {
            (Some(command), _) => writeln!(f, "Replay: {command}"),
            (None, Some(file)) => writeln!(f, "Archived as {}", file.display()),
            (None, None) => Ok(()),
        }
    }
}
