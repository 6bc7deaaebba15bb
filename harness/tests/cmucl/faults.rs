//! Each faulty subject is convicted by the sweep, and has its counterexample in the corpus.

use std::ops::ControlFlow;

use callcheck::machine::Machine;
use callcheck::machine::cmucl::{builtin_names, default_names};

use crate::common::{Folder, repository};
use crate::runnable;

/// The rule that each subject breaks.
const CONVICTIONS: [(&str, &str); 23] = [
    ("cmucl-e1", "wrong-variable"),
    ("cmucl-e2", "callers-stack-overwritten"),
    ("cmucl-e3", "wrong-stack-pointer"),
    ("cmucl-e4", "wrong-variable"),
    ("cmucl-e5", "escaped-poll"),
    ("cmucl-e6", "wrong-frame-pointer"),
    ("cmucl-e7", "wrong-saved-frame-pointer"),
    ("cmucl-e8", "wrong-stack-pointer"),
    ("cmucl-e9", "wrong-saved-frame-pointer"),
    ("cmucl-e10", "live-below-stack-pointer"),
    ("cmucl-e11", "crash"),
    ("cmucl-missing-map-entry", "wrong-variable"),
    ("cmucl-raw-words-in-map", "garbage-in-live-slot"),
    ("cmucl-return-not-noted", "no-liveness-map"),
    ("cmucl-unflushed-growth", "garbage-in-live-slot"),
    ("cmucl-loop-never-polls", "escaped-poll"),
    ("cmucl-local-call-never-polls", "missed-overflow"),
    ("cmucl-interrupt-as-overflow", "false-overflow"),
    ("cmucl-overflow-as-interrupt", "false-interrupt"),
    ("cmucl-mutator-not-swapped", "wrong-mutator"),
    ("cmucl-wide-mutator-mask", "wrong-mutator"),
    ("cmucl-early-stack-reset", "live-below-stack-pointer"),
    ("cmucl-trimmed-return", "live-below-stack-pointer"),
];

#[test]
fn every_faulty_subject_is_listed_here_and_in_the_manual() {
    let listed = CONVICTIONS.map(|(name, _)| name.to_owned());
    assert_eq!([default_names(), listed.into()].concat(), builtin_names());
    let manual = std::fs::read_to_string(repository().join("docs/cmucl.md")).unwrap();
    for name in builtin_names() {
        assert!(manual.contains(&format!("`{name}`")), "{name} is not in the manual");
    }
}

#[test]
fn the_sweep_convicts_each_faulty_subject() {
    for (calls, kind) in
        CONVICTIONS.iter().filter_map(|&(name, kind)| Some((runnable(name)?, kind)))
    {
        let mut executor = calls.executor().unwrap();
        // The start of each batch is enough, and the quick batches are the last.
        let is_convicted = (0..calls.sweep_plan().batches.len()).rev().any(|batch| {
            let (mut found, mut tried) = (None, 0);
            let _ = calls.sweep(batch, |case| {
                (found, tried) = (calls.check(&mut executor, case).failure(), tried + 1);
                if found.is_some() || tried == 16 {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            });
            found.is_some_and(|failure| failure.kind == kind)
        });
        assert!(is_convicted, "{} was not convicted of {kind}", calls.name());
    }
}

#[test]
fn each_counterexample_is_minimal_and_fails_as_recorded() {
    for (name, kind) in CONVICTIONS.into_iter().filter(|(name, _)| runnable(name).is_some()) {
        let file =
            repository().join(format!("corpus/cmucl-calls/{}.toml", &name["cmucl-".len()..]));
        let stored: toml::Table = std::fs::read_to_string(&file).unwrap().parse().unwrap();
        assert_eq!(stored["expected-failure"], toml::Value::from(vec![name]));
        let case: callcheck::machine::cmucl::Case = stored["case"].clone().try_into().unwrap();
        let calls = runnable(name).unwrap();
        let mut executor = calls.executor().unwrap();
        let failure = calls.check(&mut executor, &case).failure().unwrap();
        assert_eq!(failure.kind, kind, "{name}");
        for smaller in case.smaller() {
            let other = calls.check(&mut executor, &smaller).failure();
            assert!(other.is_none_or(|it| it.symptom != failure.symptom), "{name}: {smaller:?}");
        }
    }
}

#[test]
fn the_correct_subjects_pass_every_counterexample() {
    let corpus = repository().join("corpus/cmucl-calls");
    let run =
        Folder::new().callcheck(&["replay", corpus.to_str().unwrap(), "--json"]).expect_status(0);
    assert!(run.json()["cases"].as_u64().unwrap() >= 3 * CONVICTIONS.len() as u64);
}

#[test]
fn an_erratum_is_named_and_its_archived_case_replays() {
    if runnable("cmucl-e4").is_none() {
        return;
    }
    let folder = Folder::new();
    let run = folder.callcheck(&["sweep", "--builtin", "CMUCL-E4", "--shard", "1/200", "--json"]);
    let run = run.expect_status(1);
    assert_eq!(run.findings("label"), ["erratum E4 of the notes"]);
    assert!(run.findings("summary")[0].contains("should hold NIL and holds junk that was in EDX"));
    let file = &run.findings("file")[0];
    folder.callcheck(&["replay", file, "--builtin", "cmucl-e4"]).expect_status(1);
    folder.callcheck(&["replay", file, "--builtin", "cmucl-i386"]).expect_status(0);
}
