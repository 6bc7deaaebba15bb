//! One test for each case in `corpus/`. A machine-level case passes on the correct trampolines,
//! and fails as recorded on the faulty one that it names. A program-level case is only read here;
//! `tests/runtimes` runs it.

mod common;

use std::path::{Path, PathBuf};

use callcheck::internals::{CaseFiles, Convention, Selection, Verdict, Visitor, visit_conventions};
use libtest_mimic::{Arguments, Completion, Trial};

struct Replay {
    files: CaseFiles,
    /// Why it could not be run, until it has been.
    outcome: Completion,
}

impl Visitor for Replay {
    fn visit<C: Convention>(&mut self) -> anyhow::Result<()> {
        let (stored, errors) = self.files.cases::<C>();
        assert_eq!(errors, [""; 0]);
        let Some(file) = stored.first().map(|it| &it.file) else { return Ok(()) };
        let verdicts = |selection| -> anyhow::Result<Vec<Verdict>> {
            let subjects = C::subjects(&selection)?;
            let each =
                subjects.iter().map(|it| it.start()?.check(std::slice::from_ref(&file.case)));
            Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
        };
        for verdict in verdicts(Selection::Default)? {
            if verdict == Verdict::Agrees {
                self.outcome = Completion::Completed;
            }
            assert_eq!(verdict.failure(), None);
        }
        let on_its_subject = verdicts(Selection::Builtin(file.subject.clone()))?;
        let is_real = ["ghc-", "sbcl-", "cmucl-2"].iter().any(|it| file.subject.starts_with(it));
        let is_named = !file.subject.is_empty() && !is_real;
        assert_eq!(
            on_its_subject.len(),
            usize::from(is_named),
            "no built-in is called {}",
            file.subject
        );
        for verdict in on_its_subject {
            match verdict {
                Verdict::NotRun(why) => {
                    self.outcome = Completion::ignored_with(format!("not run: {why}"))
                }
                _ => assert_eq!(verdict.failure().unwrap_or_default().kind, file.failure.kind),
            }
        }
        Ok(())
    }
}

fn trial(corpus: &Path, path: PathBuf) -> Trial {
    let name = path.strip_prefix(corpus).unwrap().display().to_string();
    Trial::ignorable_test(name, move || {
        let files = CaseFiles::read(&[path]);
        assert_eq!(files.errors, [""; 0]);
        let outcome = Completion::ignored_with("read, and not run: it needs a real compiler");
        let mut replay = Replay { files, outcome };
        visit_conventions(&mut replay)?;
        Ok(replay.outcome)
    })
}

fn main() {
    let corpus = common::repository().join("corpus");
    let trials =
        Vec::from_iter(common::case_files(&corpus).into_iter().map(|it| trial(&corpus, it)));
    assert!(!trials.is_empty());
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
