//! Machine code lifted from the real Lisps.

use std::os::unix::fs::PermissionsExt;

use callcheck::Options;
use callcheck::internals::{Campaign, LiftedLisp};
use libtest_mimic::{Completion, Trial};

use crate::common::{Folder, Run, repository};
use crate::on_runtime;

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![
        on_runtime(
            "lifted::the_sweep_finds_the_value_below_esp",
            "cmucl",
            finds_the_value_below_esp,
        ),
        on_runtime("lifted::the_archived_cases_still_fail", "cmucl", archived_cases_still_fail),
        on_runtime("lifted::a_bare_version_is_no_obstacle", "cmucl", bare_version),
        on_runtime("lifted::an_odd_version_is_no_obstacle", "sbcl-sid", odd_version),
    ];
    for sbcl in ["sbcl-bookworm", "sbcl-sid"] {
        trials.push(on_runtime("lifted::the_sweep_is_clean", sbcl, sweep_is_clean));
        trials.push(on_runtime(
            "lifted::an_unknown_convention_is_not_run",
            sbcl,
            unknown_convention,
        ));
        trials.push(on_runtime(
            "lifted::code_that_belies_its_declaration_is_convicted",
            sbcl,
            belied_declaration,
        ));
    }
    for lisp in crate::LISPS {
        trials.push(on_runtime("lifted::nested_calls_raise_no_false_alarm", lisp, nested_calls));
    }
    trials
}

fn unknown_version() -> Completion {
    Completion::ignored_with("not run: the bug is known only in CMUCL 21d")
}

fn finds_the_value_below_esp(lisp: &str) -> Completion {
    let run = Folder::new().callcheck(&["sweep", "--lisp", lisp, "--require-all", "--json"]);
    if run.json()["subjects"][0]["name"] != "cmucl-21d/lifted" {
        return unknown_version();
    }
    let mut summaries = run.expect_status(1).findings("summary");
    summaries.sort();
    assert_eq!(
        summaries,
        [
            "a live word is below the stack pointer between `mov [ebx-4], edx` and `mov edx, [ebx-4]`",
            "a live word is below the stack pointer between `mov [ebx-8], edi` and `mov edi, [ebx-8]`",
        ]
    );
    Completion::Completed
}

fn archived_cases_still_fail(lisp: &str) -> Completion {
    let corpus = repository().join("corpus/cmucl-calls");
    let run =
        Folder::new().callcheck(&["replay", corpus.to_str().unwrap(), "--lisp", lisp, "--json"]);
    if run.json()["subjects"][0]["name"] != "cmucl-21d/lifted" {
        return unknown_version();
    }
    assert_eq!(run.expect_status(0).json()["expected_failures"].as_array().unwrap().len(), 2);
    Completion::Completed
}

fn sweep_is_clean(lisp: &str) -> Completion {
    let run = Folder::new().callcheck(&["sweep", "--lisp", lisp, "--require-all", "--json"]);
    let report = run.expect_status(0).json();
    assert!(report["cases"].as_u64().unwrap() > 300_000);
    assert!(report["subjects"][0]["counts"]["functions lifted"].as_u64().unwrap() > 3_000);
    Completion::Completed
}

fn nested_calls(lisp: &str) -> Completion {
    let (folder, subject) = (Folder::new(), LiftedLisp::new(lisp.as_ref()).unwrap());
    let options = Options { corpus: folder.join("corpus"), seed: 4, ..Options::default() };
    let report = Campaign::run(options, |campaign| campaign.proptest(&subject, 2048));
    let is_known = |kind: &str| lisp.ends_with("cmucl") && kind == "live-below-stack-pointer";
    assert!(
        report.errors.is_empty() && report.findings.iter().all(|it| is_known(&it.kind)),
        "{report}"
    );
    // Each of the two known faults keeps its one symptom in any tree of calls.
    assert!(report.findings.len() <= 2, "{report}");
    assert!(report.cases > 500, "{report}");
    Completion::Completed
}

/// A folder with an executable `./lisp`, which is `script` with `$LISP` for the real one.
fn with_mock(lisp: &str, script: &str) -> Folder {
    let folder = Folder::new();
    let (path, lisp) = (folder.join("lisp"), shlex::try_quote(lisp).unwrap());
    std::fs::write(&path, format!("#!/bin/sh\nLISP={lisp}\n{script}\n")).unwrap();
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
    folder
}

/// The script of a Lisp that evaluates `form` before its input.
fn after(form: &str) -> String {
    format!(r#"{{ echo {}; cat; }} | "$LISP" "$@""#, shlex::try_quote(form).unwrap())
}

fn sweep_mock(folder: &Folder) -> Run {
    folder.callcheck(&["sweep", "--lisp", "./lisp", "--shard", "1/50", "--json"])
}

/// From 21e on, CMUCL's `main` answers either spelling of the option before it loads a core.
fn bare_version(lisp: &str) -> Completion {
    let script = r#"for it; do case $it in -version | --version) echo 21e; exit; esac; done
        exec "$LISP" "$@""#;
    let corpus = repository().join("corpus/cmucl-calls/cmucl-21d-four-receivers.toml");
    let replay = |lisp: &str, folder: Folder| {
        let run = folder.callcheck(&["replay", corpus.to_str().unwrap(), "--lisp", lisp, "--json"]);
        let report = run.expect_status(0).json();
        assert_eq!(report["cases"], 1);
        report["subjects"][0]["name"].clone()
    };
    assert_eq!(replay("./lisp", with_mock(lisp, script)), replay(lisp, Folder::new()));
    Completion::Completed
}

fn odd_version(lisp: &str) -> Completion {
    let form = r#"(sb-int:encapsulate 'lisp-implementation-version 'mock (constantly "git/9f1e"))"#;
    let report = sweep_mock(&with_mock(lisp, &after(form))).expect_status(0).json();
    assert_eq!(report["subjects"][0]["name"], "sbcl-git-9f1e/lifted");
    assert!(report["cases"].as_u64().unwrap() > 1000);
    Completion::Completed
}

fn unknown_convention(lisp: &str) -> Completion {
    let other_frame = r#""$LISP" "$@" | sed -u 's/"cfp-depth":2/"cfp-depth":1/'"#;
    let undeclared = after("(without-package-locks (unintern 'sb-vm::*register-arg-tns* :sb-vm))");
    for (script, reason) in
        [(other_frame, "1 words below their base"), (&undeclared, "it has no *REGISTER-ARG-TNS*")]
    {
        let folder = with_mock(lisp, script);
        let case = repository().join("corpus/cmucl-calls/e4.toml");
        let replay =
            folder.callcheck(&["replay", case.to_str().unwrap(), "--lisp", "./lisp", "--json"]);
        for run in [sweep_mock(&folder), replay] {
            assert!(run.stdout.contains(reason), "{run:?}");
            assert!(run.json()["cases"] == 0 && run.findings("kind").is_empty(), "{run:?}");
            run.expect_status(2);
        }
    }
    Completion::Completed
}

/// The declaration gives the argument registers in reverse, while calls keep the true order.
fn belied_declaration(lisp: &str) -> Completion {
    let form =
        "(setf (symbol-value 'sb-vm::*register-arg-tns*) (reverse sb-vm::*register-arg-tns*))";
    let run = sweep_mock(&with_mock(lisp, &after(form))).expect_status(1);
    assert!(run.findings("kind").contains(&"wrong-argument".into()), "{run:?}");
    Completion::Completed
}
