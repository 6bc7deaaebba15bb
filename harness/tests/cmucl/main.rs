//! CMUCL's convention on the built-in subjects.

#[path = "../common/mod.rs"]
mod common;
mod faults;
mod mutants;
mod rules;
mod signals;
mod trial;

use std::ops::ControlFlow;

use callcheck::Options;
use callcheck::internals::{Calls, Campaign, Isolated, Machine, Verdict, default_names};
use libtest_mimic::Arguments;
use trial::{on_each, plain};

fn main() {
    let trials = [
        vec![plain(
            "an_unavailable_subject_is_ignored_or_fails",
            trial::an_unavailable_subject_is_ignored_or_fails,
        )],
        on_each("passes_a_sample_of_the_sweep", default_names(), passes_a_sample_of_the_sweep),
        on_each("passes_nested_call_trees", default_names(), passes_nested_call_trees),
        faults::trials(),
        mutants::trials(),
        rules::trials(),
        signals::trials(),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials.into_iter().flatten().collect()).exit();
}

fn passes_a_sample_of_the_sweep(calls: Calls) {
    // Each subject takes another sample.
    let first = default_names().iter().position(|name| *name == calls.name()).unwrap();
    let mut executor = calls.executor().unwrap();
    for batch in (first..calls.sweep_plan().batches.len()).step_by(23) {
        let _ = calls.sweep(batch, |case| {
            assert_eq!(calls.check(&mut executor, case), Verdict::Agrees, "{case:?}");
            ControlFlow::Continue(())
        });
    }
}

fn passes_nested_call_trees(calls: Calls) {
    let folder = common::Folder::new();
    let options = Options { corpus: folder.join("corpus"), seed: 4, ..Options::default() };
    let report = Campaign::run(options, |campaign| campaign.proptest(&Isolated::new(calls), 512));
    assert!(report.findings.is_empty() && report.errors.is_empty(), "{report}");
    assert_eq!(report.cases, 512);
}
