//! The rules that no named faulty subject breaks, each broken by replacing one instruction.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use callcheck::internals::{Calls, Failure, Machine, Mutable};
use libtest_mimic::Trial;

use crate::trial::plain;

const DROPPED: &[u8] = &[];

pub fn trials() -> Vec<Trial> {
    vec![
        plain("rules::each_rule_fires", each_rule_fires),
        plain(
            "rules::faults_of_one_kind_have_symptoms_of_their_own",
            faults_of_one_kind_have_symptoms_of_their_own,
        ),
    ]
}

/// The first `most` failures once `bytes` replace the instruction in `sequence` that starts with
/// `text`.
fn failures_after(
    subject: &str,
    sequence: &str,
    text: &str,
    bytes: &[u8],
    most: usize,
) -> Vec<Failure> {
    let calls = Calls::builtin(subject).unwrap();
    let mut executor = calls.executor().unwrap();
    let parts = calls.parts(&mut executor).unwrap();
    let code = calls.code(&executor);
    let (key, instruction) = (parts.iter().filter(|part| part.name == sequence))
        .flat_map(|part| part.mutated.iter().map(|&at| (part.key, code.decode(at).unwrap())))
        .find(|(_, instruction)| code.text(instruction).starts_with(text))
        .unwrap_or_else(|| panic!("{sequence} has no `{text}`"));
    let mut padded = vec![0x90; instruction.len()];
    padded[..bytes.len()].copy_from_slice(bytes);
    calls.patch(&mut executor, instruction.ip(), &padded).unwrap();
    let mut failures = Vec::new();
    let _ = calls.cases_for(key, |case| {
        failures.extend(calls.check(&mut executor, case).failure());
        if failures.len() == most { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    failures
}

fn kind_after(subject: &str, sequence: &str, text: &str, bytes: &[u8]) -> String {
    let first = failures_after(subject, sequence, text, bytes, 1).pop();
    first.map_or("none".into(), |failure| failure.kind)
}

/// Each row has faults of one kind, which a mark for one of them must not all cover.
fn faults_of_one_kind_have_symptoms_of_their_own() {
    let rows: [(&str, &[(&str, &str)]); 4] = [
        (
            "wrong-argument",
            &[
                ("unnamed-call", "mov rdi"),
                ("unnamed-call", "mov rsi"),
                ("named-call", "mov rdi"),
                ("tail-call", "mov rdi"),
            ],
        ),
        (
            "wrong-count",
            &[
                ("unnamed-call", "mov rcx"),
                ("tail-call", "mov rcx"),
                ("return-multiple", "mov rcx"),
            ],
        ),
        (
            "wrong-value",
            &[
                ("return-single", "mov rdx"),
                ("return-multiple", "mov rdx"),
                ("return-multiple", "mov rdi"),
                ("return-unknown", "mov rdi"),
            ],
        ),
        (
            "wrong-variable",
            &[
                ("receive-few", "mov rsi"),
                ("receive-many", "mov rsi"),
                ("receive-many", "mov rdi"),
                ("receive-many", "mov rax"),
            ],
        ),
    ];
    for (kind, faults) in rows {
        let mut seen = BTreeSet::new();
        for &(sequence, text) in faults {
            let failures = failures_after("cmucl-x86_64", sequence, text, DROPPED, usize::MAX);
            assert!(failures.iter().all(|it| it.kind == kind), "{sequence}, {text}: {failures:?}");
            let symptoms = BTreeSet::from_iter(failures.into_iter().map(|it| it.symptom));
            assert_eq!(symptoms.len(), 1, "{sequence}, {text}: {symptoms:?}");
            assert!(symptoms.is_disjoint(&seen), "{sequence}, {text}: {symptoms:?}");
            seen.extend(symptoms);
        }
    }
}

fn each_rule_fires() {
    const INC_RAX_THEN_CALL: &[u8] = &[0x48, 0xff, 0xc0, 0xff, 0x50, 0xfc];
    const POP_RBX: &[u8] = &[0x5b];
    const MOV_RSP_RBP: &[u8] = &[0x48, 0x89, 0xec];
    const STD: &[u8] = &[0xfd];
    const INC_R13: &[u8] = &[0x49, 0xff, 0xc5];
    const DEC_RSP: &[u8] = &[0x48, 0xff, 0xcc];
    const SPIN: &[u8] = &[0xeb, 0xfe];
    const CLEAR_RSP_THEN_JUMP: &[u8] = &[0x31, 0xe4, 0xff, 0x63, 0xf0];
    let rows = [
        ("unnamed-call", "mov rdi", DROPPED, "wrong-argument"),
        ("unnamed-call", "mov rcx", DROPPED, "wrong-count"),
        ("unnamed-call", "call", DROPPED, "wrong-control"),
        ("unnamed-call", "call", INC_RAX_THEN_CALL, "wrong-lexenv"),
        ("prologue", "pop", POP_RBX, "wrong-return-address"),
        ("prologue", "lea rsp", MOV_RSP_RBP, "live-below-stack-pointer"),
        ("return-single", "mov rdx", DROPPED, "wrong-value"),
        ("return-single", "add rcx", DROPPED, "wrong-return-signal"),
        ("return-multiple", "mov rcx", STD, "direction-flag-set"),
        ("return-multiple", "mov rcx", INC_R13, "reserved-register-changed"),
        ("return-multiple", "mov rcx", DEC_RSP, "misaligned-stack"),
        ("return-multiple", "mov rcx", SPIN, "hang"),
        ("return-multiple", "jmp", CLEAR_RSP_THEN_JUMP, "outside-stack"),
        ("extend-stack", "mov [", DROPPED, "wrong-stack-limit"),
    ];
    for (sequence, text, bytes, kind) in rows {
        assert_eq!(kind_after("cmucl-x86_64", sequence, text, bytes), kind, "{sequence}: {text}");
    }
    assert_eq!(
        kind_after("cmucl-carry-x86_64", "return-multiple", "stc", &[0xf8]),
        "wrong-return-signal"
    );
}
