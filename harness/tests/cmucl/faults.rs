//! Each faulty subject is convicted by the sweep, and has its counterexample in the corpus.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use callcheck::internals::{Calls, Machine, builtin_names, default_names};
use libtest_mimic::Trial;

use crate::common::{Folder, repository};
use crate::trial::{on_each, plain};

/// The most marks that one fault may need.
const MOST_SYMPTOMS: usize = 6;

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

pub fn trials() -> Vec<Trial> {
    let faulty = CONVICTIONS.map(|(name, _)| name);
    [
        vec![plain(
            "faults::every_faulty_subject_is_listed_here_and_in_the_manual",
            every_faulty_subject_is_listed_here_and_in_the_manual,
        )],
        on_each(
            "faults::the_sweep_convicts_it_with_few_symptoms",
            faulty,
            the_sweep_convicts_it_with_few_symptoms,
        ),
        on_each(
            "faults::its_counterexample_is_minimal_and_fails_as_recorded",
            faulty,
            its_counterexample_is_minimal_and_fails_as_recorded,
        ),
        on_each(
            "faults::passes_every_counterexample",
            default_names(),
            passes_every_counterexample,
        ),
        on_each(
            "faults::an_erratum_is_named_and_its_archived_case_replays",
            ["cmucl-e4"],
            an_erratum_is_named_and_its_archived_case_replays,
        ),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn every_faulty_subject_is_listed_here_and_in_the_manual() {
    let listed = CONVICTIONS.map(|(name, _)| name.to_owned());
    assert_eq!([default_names(), listed.into()].concat(), builtin_names());
    let manual = std::fs::read_to_string(repository().join("docs/cmucl.md")).unwrap();
    for name in builtin_names() {
        assert!(manual.contains(&format!("`{name}`")), "{name} is not in the manual");
    }
}

fn conviction(calls: &Calls) -> &'static str {
    CONVICTIONS.iter().find(|(name, _)| *name == calls.name()).unwrap().1
}

fn the_sweep_convicts_it_with_few_symptoms(calls: Calls) {
    let kind = conviction(&calls);
    let mut executor = calls.executor().unwrap();
    // The start of each batch is enough.
    let mut symptoms = BTreeMap::new();
    for batch in 0..calls.sweep_plan().batches.len() {
        let (mut found, mut tried) = (None, 0);
        let _ = calls.sweep(batch, |case| {
            (found, tried) = (calls.check(&mut executor, case).failure(), tried + 1);
            if found.is_some() || tried == 16 {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        symptoms.extend(found.map(|failure| (failure.symptom, failure.kind)));
    }
    assert!(symptoms.values().any(|it| it == kind), "not convicted of {kind}: {symptoms:?}");
    assert!(symptoms.len() <= MOST_SYMPTOMS, "{symptoms:#?}");
}

fn its_counterexample_is_minimal_and_fails_as_recorded(calls: Calls) {
    let (name, kind) = (calls.name(), conviction(&calls));
    let file = repository().join(format!("corpus/cmucl-calls/{}.toml", &name["cmucl-".len()..]));
    let stored: toml::Table = std::fs::read_to_string(&file).unwrap().parse().unwrap();
    assert_eq!(stored["expected-failure"], toml::Value::from(vec![name.as_str()]));
    let case: callcheck::internals::CallCase = stored["case"].clone().try_into().unwrap();
    let mut executor = calls.executor().unwrap();
    let failure = calls.check(&mut executor, &case).failure().unwrap();
    assert_eq!(failure.kind, kind, "{name}");
    for smaller in case.smaller() {
        let other = calls.check(&mut executor, &smaller).failure();
        assert!(other.is_none_or(|it| it.symptom != failure.symptom), "{name}: {smaller:?}");
    }
}

fn passes_every_counterexample(calls: Calls) {
    let corpus = repository().join("corpus/cmucl-calls");
    let arguments = ["replay", corpus.to_str().unwrap(), "--builtin", &calls.name(), "--json"];
    let run = Folder::new().callcheck(&arguments).expect_status(0);
    assert!(run.json()["cases"].as_u64().unwrap() >= CONVICTIONS.len() as u64);
}

fn an_erratum_is_named_and_its_archived_case_replays(_: Calls) {
    let folder = Folder::new();
    let run = folder.callcheck(&["sweep", "--builtin", "CMUCL-E4", "--shard", "1/200", "--json"]);
    let run = run.expect_status(1);
    assert_eq!(run.findings("label"), ["erratum E4 of the notes"]);
    assert!(run.findings("summary")[0].contains("should hold NIL and holds junk that was in EDX"));
    let file = &run.findings("file")[0];
    folder.callcheck(&["replay", file, "--builtin", "cmucl-e4"]).expect_status(1);
    folder.callcheck(&["replay", file, "--builtin", "cmucl-i386"]).expect_status(0);
}
