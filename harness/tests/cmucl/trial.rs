//! Makes tests of functions. A test whose subject cannot run on this host never passes.

use callcheck::internals::Calls;
use libtest_mimic::{Completion, Failed, Trial};

/// A test that needs no particular subject.
pub fn plain(name: &str, test: fn()) -> Trial {
    Trial::test(name, move || {
        test();
        Ok(())
    })
}

/// One test for each of these built-in subjects. Without 32-bit support, those for i386 are listed
/// as ignored, or fail if `CALLCHECK_RUNTIMES` is set.
pub fn on_each<S: AsRef<str>>(
    name: &str,
    subjects: impl IntoIterator<Item = S>,
    test: fn(Calls),
) -> Vec<Trial> {
    let trial = |subject: S| {
        let subject = subject.as_ref().to_owned();
        Trial::ignorable_test(format!("{name}::{subject}"), move || {
            let is_required = std::env::var_os("CALLCHECK_RUNTIMES").is_some();
            attempt(Calls::builtin(&subject).unwrap(), is_required, test)
        })
    };
    subjects.into_iter().map(trial).collect()
}

fn attempt(calls: Calls, is_required: bool, test: fn(Calls)) -> Result<Completion, Failed> {
    match calls.obstacle() {
        Some(reason) if is_required => Err(format!("required, and not run: {reason}").into()),
        Some(reason) => Ok(Completion::ignored_with(format!("not run: {reason}"))),
        None => {
            test(calls);
            Ok(Completion::Completed)
        }
    }
}

pub fn an_unavailable_subject_is_ignored_or_fails() {
    let unavailable = || Calls::builtin("cmucl-i386").unwrap().not_run("no i386".into());
    let outcome = |is_required| attempt(unavailable(), is_required, |_| panic!("it ran"));
    assert!(matches!(outcome(false), Ok(Completion::Ignored { .. })));
    assert!(outcome(true).is_err());
}
