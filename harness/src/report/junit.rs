//! The report as JUnit XML: a suite for each subject.

use std::time::Duration;

use anyhow::Result;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::accounting::{Report, find_or_add};

impl Report {
    /// Findings are failures; what was not run, and expected failures, are skipped.
    pub fn junit(&self) -> Result<String> {
        let mut suites: Vec<TestSuite> = Vec::new();
        let mut add = |subject: &str, name: &str, mut status: TestCaseStatus, message: &str| {
            status.set_message(message);
            let mut test = TestCase::new(name, status);
            test.set_classname(subject);
            find_or_add(&mut suites, |it| it.name.as_str() == subject, || TestSuite::new(subject))
                .add_test_case(test);
        };
        let mut failing = Vec::new();
        for finding in &self.findings {
            let mut subjects: Vec<_> =
                finding.also.iter().map(|it| &it.subject).chain([&finding.subject]).collect();
            subjects.sort();
            subjects.dedup();
            for subject in &subjects {
                let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
                status.set_type(&finding.kind).set_description(finding.to_string());
                add(subject, &finding.cause, status, &finding.summary);
            }
            failing.extend(subjects);
        }
        for subject in
            self.subjects.iter().filter(|it| it.cases > 0 && !failing.contains(&&it.name))
        {
            add(&subject.name, "agrees with the model", TestCaseStatus::success(), "");
        }
        for expected in &self.expected_failures {
            let message = format!("expected failure: {}", expected.summary);
            add(
                &expected.subject,
                &expected.file.display().to_string(),
                TestCaseStatus::skipped(),
                &message,
            );
        }
        for gap in &self.not_run {
            add(&gap.subject, &gap.reason, TestCaseStatus::skipped(), &format!("not run: {gap}"));
        }
        for error in &self.errors {
            add("callcheck", error, TestCaseStatus::non_success(NonSuccessKind::Error), error);
        }
        let mut report = quick_junit::Report::new("callcheck");
        report.set_time(Duration::from_secs_f64(self.seconds)).add_test_suites(suites);
        // XML has no way to write these two, and the library lets them through.
        Ok(report.to_string()?.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
    }
}
