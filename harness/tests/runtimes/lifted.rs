//! Machine code lifted from the real Lisps.

use callcheck::machine::cmucl::LiftedLisp;
use callcheck::{Campaign, Options};
use libtest_mimic::{Completion, Trial};

use crate::common::{Folder, repository};
use crate::on_runtime;

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![
        on_runtime(
            "lifted::the_sweep_finds_the_value_below_esp",
            "cmucl",
            finds_the_value_below_esp,
        ),
        on_runtime("lifted::the_archived_cases_still_fail", "cmucl", archived_cases_still_fail),
    ];
    for sbcl in ["sbcl-bookworm", "sbcl-sid"] {
        trials.push(on_runtime("lifted::the_sweep_is_clean", sbcl, sweep_is_clean));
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
    assert!(report.cases > 500, "{report}");
    Completion::Completed
}
