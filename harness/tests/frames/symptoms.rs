//! One faulty instruction has one symptom, and two have two.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use callcheck::ghci::Frames;
use callcheck::internals::{BareVerdict, Machine};

use crate::common::Folder;
use crate::common::subjects::{receiving, returning, unlike_ghc_with};

/// The symptoms in a sample of the sweep, and how many classes they came in.
fn sample(source: &str) -> (Vec<String>, usize) {
    let frames = Frames::from_object(Folder::with_subject(source).join("subject.o")).unwrap();
    let (mut executor, batches) = (frames.executor().unwrap(), frames.sweep_plan().batches);
    let (mut symptoms, mut classes) = (BTreeSet::new(), BTreeSet::new());
    for (number, batch) in batches.iter().enumerate() {
        let mut position = 0;
        let _ = Machine::sweep(&frames, number, |case| {
            position += 1;
            if position % (batch.cases / 7 + 1) == 0
                && let BareVerdict::Fails { class, .. } = frames.run(&mut executor, case)
            {
                classes.insert(class);
                symptoms.insert(frames.verdict(&mut executor, case).failure().unwrap().symptom);
            }
            ControlFlow::Continue(())
        });
    }
    (symptoms.into_iter().collect(), classes.len())
}

#[test]
fn one_instruction_has_one_symptom_for_every_word() {
    let (symptoms, _) = sample(&unlike_ghc_with("RECEIVED", "not qword ptr [rbp + 8]"));
    assert_eq!(symptoms, ["wrong-header in stg_ctoi_t: `not qword ptr [rbp+8]`"]);
}

#[test]
fn two_faults_in_one_bank_have_two_symptoms_and_two_classes() {
    let (symptoms, classes) = sample(&unlike_ghc_with("POPPED", "not rbx; inc r14"));
    let expected = ["stg_primcall", "stg_ret_t"].map(|frame| {
        ["inc r14", "not rbx"]
            .map(|text| format!("wrong-register in integer registers of {frame}: `{text}`"))
    });
    assert_eq!((symptoms.as_slice(), classes), (expected.as_flattened(), 4));
}

#[test]
fn each_kind_of_failure_names_its_instruction_wherever_that_lies() {
    let load = "stg_ret_n_info: mov rbx, [rbp + 8];";
    for (source, evidence) in [
        (returning("not rbx"), "stg_ret_n: `not rbx`"),
        (returning("not rbx; inc r12"), "stg_ret_n: `not rbx`; also Hp (r12)"),
        (returning("").replace(load, "stg_ret_n_info:"), "stg_ret_n: nothing changes R1 (rbx)"),
        (receiving("").replace(", rbx", ", r14"), "stg_ctoi_R1n: `mov [rbp+8], r14`"),
        (receiving("").replace("mov [rbp + 8], rbx", ""), "nothing changes word for R1"),
        (returning("ud2"), "`ud2` in stg_ret_n"),
        (returning("mov [r12], rbx"), "`mov [r12], rbx` in stg_ret_n"),
        (returning("jmp [rbp - 8]"), "`jmp qword ptr [rbp-8]` in stg_ret_n"),
        (returning("lea rbx, [rip + 1f]; 1:"), "`lea rbx, [...]`"),
        (returning("std; nop"), "`std` in stg_ret_n"),
        (returning("fld1; nop"), "`fld1` in stg_ret_n"),
        (returning("mov dword ptr [rsp], 0x3f80; ldmxcsr [rsp]"), "`ldmxcsr [rsp]` in stg_ret_n"),
        (returning("1: nop; test esp, esp; jnz 1b"), "`jne ...` in stg_ret_n"),
    ] {
        let (symptoms, _) = sample(&source);
        assert!(symptoms.len() == 1 && symptoms[0].ends_with(evidence), "{source}: {symptoms:?}");
        assert_eq!(sample(&source.replacen("_info:", "_info: nop;", 1)).0, symptoms);
    }
}
