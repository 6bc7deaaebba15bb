//! The engine on a toy compiler, whose cases are words and whose features are letters.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use callcheck_model::choices::Choices;
use callcheck_model::shrink::without_runs;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{Campaign, Options};
use crate::report::{Report, Status};
use crate::stop;
use crate::subject::{Case, Draw, Features, Runner, Selection, Subject};
use crate::verdict::{Failing, Failure, Verdict};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Word {
    text: String,
}

impl Case for Word {
    const CONVENTION: &'static str = "lisp-form";
    const IS_MACHINE_LEVEL: bool = false;

    fn validate(&self) -> Result<()> {
        Ok(())
    }

    fn smaller(&self) -> Box<dyn Iterator<Item = Self> + '_> {
        Box::new(without_runs(self.text.as_bytes()).map(|it| word(str::from_utf8(&it).unwrap())))
    }

    fn features(&self) -> Features {
        self.text.chars().map(String::from).collect()
    }
}

fn word(text: &str) -> Word {
    Word { text: text.into() }
}

/// Each bug is a piece of text that it gets wrong, with the switch that cures it.
#[derive(Default)]
struct Toy {
    bugs: Vec<(&'static str, &'static str)>,
    /// Whether minimising takes for ever.
    is_slow: bool,
    drawn: AtomicU64,
}

impl Toy {
    fn with(bugs: &[(&'static str, &'static str)]) -> Self {
        Self { bugs: bugs.into(), ..Self::default() }
    }

    fn fails(&self, case: &Word, switch: &str) -> bool {
        self.bugs.iter().any(|&(text, cure)| case.text.contains(text) && cure != switch)
    }
}

impl Subject<Word> for Toy {
    fn name(&self) -> String {
        "toy".into()
    }

    fn selection(&self) -> Selection {
        Selection::Code
    }

    fn generate<'a>(&'a self, _number: u64, mut choices: Choices<'a>) -> Draw<'a, Word> {
        let cases = (0..50).map(move |_| {
            self.drawn.fetch_add(1, Ordering::Relaxed);
            Word { text: (0..4).map(|_| char::from(choices.u8(b'a'..=b'd'))).collect() }
        });
        Draw { counted_as: None, wanted: 50, cases: Box::new(cases) }
    }

    fn start(&self) -> Result<Box<dyn Runner<Word> + '_>> {
        Ok(Box::new(self))
    }
}

impl Runner<Word> for &Toy {
    fn check(&mut self, cases: &[Word]) -> Result<Vec<Verdict>> {
        let verdict = |case: &Word| match self.fails(case, "") {
            false => Verdict::Agrees,
            true => {
                let (kind, cause) = ("wrong-value".into(), case.text.clone());
                Failure { kind, symptom: "wrong".into(), cause, ..Failure::default() }.into()
            }
        };
        Ok(cases.iter().map(verdict).collect())
    }

    fn reproduce(&mut self, _: &Failing<Word>, cases: &[Word]) -> Result<Vec<Verdict>> {
        while self.is_slow && stop::check().is_ok() {
            std::thread::sleep(Duration::from_millis(10));
        }
        self.check(cases)
    }

    fn switches(&mut self, _: &Word) -> Result<Vec<String>> {
        Ok(["one", "two"].map(String::from).into())
    }

    fn passes_under(&mut self, trials: &[(&Word, &str)]) -> Result<Vec<bool>> {
        Ok(trials.iter().map(|(case, switch)| !self.fails(case, switch)).collect())
    }
}

fn run(corpus: &TempDir, work: impl FnOnce(&Campaign) -> Result<()>) -> Report {
    Campaign::run(Options { corpus: corpus.path().into(), ..Options::default() }, work)
}

fn check(corpus: &TempDir, toy: &Toy, texts: &[&str]) -> Report {
    run(corpus, |it| it.check(toy, &Vec::from_iter(texts.iter().map(|it| word(it)))))
}

/// A corpus in which the bug in `ab` is marked.
fn marked(cure: &'static str) -> TempDir {
    let (corpus, toy) = (TempDir::new().unwrap(), Toy::with(&[("ab", cure)]));
    assert_eq!(check(&corpus, &toy, &["cabd"]).findings[0].case, "[case]\ntext = \"ab\"\n");
    run(&corpus, |it| it.expect(&toy, &[])).assert_clean();
    corpus
}

#[test]
fn a_failure_is_a_marked_bug_only_if_the_same_switches_cure_it() {
    for (cure, status) in [("one", Status::Agreed), ("two", Status::Found)] {
        let report = check(&marked("one"), &Toy::with(&[("ab", "one"), ("ba", cure)]), &["cba"]);
        assert_eq!(report.status(false), status, "{report}");
    }
}

#[test]
fn recorded_cures_that_no_longer_cure_the_marked_case_explain_nothing() {
    let report = check(&marked("one"), &Toy::with(&[("ab", "two"), ("ba", "one")]), &["cba"]);
    assert_eq!(report.findings[0].cures, ["one"]);
}

#[test]
fn a_failure_that_does_not_repeat_is_not_run_and_never_explained() {
    let seen = Failing {
        case: word("cba"),
        failure: Failure { symptom: "wrong".into(), ..Failure::default() },
    };
    let report = run(&marked("one"), |it| it.investigate(&Toy::with(&[("ab", "one")]), seen));
    assert_eq!((report.accounting.explained, report.accounting.not_run), (0, 1));
}

#[test]
fn without_cures_the_minimal_case_must_have_just_the_marked_features() {
    let toy = Toy::with(&[("ab", "none"), ("ba", "none"), ("acccb", "none")]);
    check(&marked("none"), &toy, &["dbad"]).assert_clean();
    assert_eq!(check(&marked("none"), &toy, &["acccb"]).findings.len(), 1);
}

#[test]
fn variants_with_the_same_cures_are_one_finding() {
    let toy = Toy::with(&[("ab", "one"), ("cd", "one"), ("dd", "two")]);
    let report = check(&TempDir::new().unwrap(), &toy, &["ab", "cd", "dd"]);
    let mut variants =
        Vec::from_iter(report.findings.iter().map(|it| (it.cures.join(""), it.also.len())));
    variants.sort();
    assert_eq!(variants, [("one".into(), 1), ("two".into(), 0)]);
}

#[test]
fn a_hunt_accounts_for_every_case_and_looks_behind_the_bugs_that_it_avoids() {
    let (corpus, toy) = (marked("one"), Toy::with(&[("ab", "one"), ("bba", "two")]));
    let report = run(&corpus, |it| it.hunt(&toy, Duration::from_millis(500)));
    let counts = report.accounting;
    assert_eq!(report.findings[0].cures, ["two"]);
    assert!(
        counts.agreed > 0 && counts.explained > 0 && counts.found > 0 && counts.avoided > 0,
        "{report}"
    );
    assert_eq!(report.cases + counts.avoided + counts.not_run, toy.drawn.into_inner());
}

#[test]
fn a_failure_that_is_left_over_at_the_end_is_archived_as_it_is() {
    let toy = Toy { is_slow: true, ..Toy::with(&[("ab", "one"), ("cd", "two")]) };
    let corpus = marked("one");
    let report = run(&corpus, |it| it.hunt(&toy, Duration::from_millis(1)));
    let finding = &report.findings[0];
    assert!(
        finding.case.contains("cd") && finding.detail.contains("may not be minimal"),
        "{report}"
    );
    assert!(finding.file.as_ref().unwrap().exists());
    assert_eq!(report.cases + report.accounting.avoided, toy.drawn.into_inner());
}
