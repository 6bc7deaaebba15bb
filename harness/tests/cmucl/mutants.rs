//! The mutation score, and the prover that it rests on.

use std::ops::ControlFlow;

use callcheck::internals::{BareVerdict, Calls, Machine, Mutable};
use callcheck_native::host::worker::{Reply, Worker};
use callcheck_native::mutation::mutants;
use libtest_mimic::Trial;

use crate::common::Folder;
use crate::trial::{on_each, plain};

pub fn trials() -> Vec<Trial> {
    [
        vec![plain("mutants::no_mutant_of_a_share_survives", no_mutant_of_a_share_survives)],
        on_each(
            "mutants::the_prover_excuses_no_mutant_that_fails",
            ["cmucl-shipped-i386", "cmucl-x86_64"],
            the_prover_excuses_no_mutant_that_fails,
        ),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn no_mutant_of_a_share_survives() {
    let arguments = ["mutate", "--builtin", "cmucl-carry-x86_64", "--shard", "2/7", "--json"];
    let score = Folder::new().callcheck(&arguments).expect_status(0).json();
    assert!(score["killed"].as_u64().unwrap() > 100 && score["equivalent"].as_u64().unwrap() > 10);
}

/// `callcheck mutate` asks the prover only about mutants that have passed. Here it is asked first.
fn the_prover_excuses_no_mutant_that_fails(calls: Calls) {
    let mut executor = calls.executor().unwrap();
    let parts = calls.parts(&mut executor).unwrap();
    let sites = parts.iter().flat_map(|part| part.mutated.iter().map(move |&at| (part, at)));
    let mut excused = 0;
    for (part, address) in sites.step_by(7) {
        let code = calls.code(&executor);
        let instruction = code.decode(address).unwrap();
        let is_entered = |at| part.contract.entries.iter().any(|entry| entry.0 == at);
        let next =
            Some(instruction.next_ip()).filter(|&at| part.routine.contains(&at) && !is_entered(at));
        for mutant in mutants(code, &instruction, next.and_then(|at| code.decode(at)).as_ref()) {
            if calls.excuse(&mut executor, part.key, &mutant).is_none() {
                continue;
            }
            excused += 1;
            let mut worker = Worker::spawn(|_, _| {
                calls.patch(&mut executor, mutant.address, &mutant.bytes).unwrap();
                let flow = calls.cases_for(part.key, |case| match calls.run(&mut executor, case) {
                    BareVerdict::Agrees => ControlFlow::Continue(()),
                    _ => ControlFlow::Break(()),
                });
                vec![flow.is_continue().into()]
            });
            let reply = worker.as_mut().unwrap().ask(&[]);
            assert!(
                matches!(reply, Reply::Answer(passed) if passed == [1]),
                "{}: {mutant:x?}",
                part.name
            );
        }
    }
    assert!(excused > 10);
}
