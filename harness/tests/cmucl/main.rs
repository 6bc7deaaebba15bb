//! CMUCL's convention on the built-in subjects.

#[path = "../common/mod.rs"]
mod common;
mod faults;
mod mutants;
mod rules;
mod signals;

use std::ops::ControlFlow;

use callcheck::machine::cmucl::{Calls, default_names};
use callcheck::machine::{Isolated, Machine};
use callcheck::verdict::Verdict;
use callcheck::{Campaign, Options};

/// The built-in subject of this name, if this host can run it.
fn runnable(name: &str) -> Option<Calls> {
    let calls = Calls::builtin(name).unwrap();
    match calls.sweep_plan().not_run.first() {
        Some(reason) => eprintln!("not run on {name}: {reason}"),
        None => return Some(calls),
    }
    None
}

#[test]
fn the_correct_subjects_pass_a_sample_of_the_sweep() {
    for (calls, first) in default_names().iter().filter_map(|name| runnable(name)).zip(0..) {
        let mut executor = calls.executor().unwrap();
        for batch in (first..calls.sweep_plan().batches.len()).step_by(23) {
            let _ = calls.sweep(batch, |case| {
                assert_eq!(calls.check(&mut executor, case), Verdict::Agrees, "{case:?}");
                ControlFlow::Continue(())
            });
        }
    }
}

#[test]
fn the_correct_subjects_pass_nested_call_trees() {
    let folder = common::Folder::new();
    for calls in default_names().iter().filter_map(|name| runnable(name)) {
        let options = Options { corpus: folder.join("corpus"), seed: 4, ..Options::default() };
        let report =
            Campaign::run(options, |campaign| campaign.proptest(&Isolated::new(calls), 512));
        assert!(report.findings.is_empty() && report.errors.is_empty(), "{report}");
        assert_eq!(report.cases, 512);
    }
}
