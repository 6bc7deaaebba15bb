//! The rules that no named faulty subject breaks, each broken by replacing one instruction.

use std::ops::ControlFlow;

use callcheck::machine::Machine;
use callcheck::machine::cmucl::Calls;
use callcheck::machine::mutate::Mutable;

/// The kind of the first failure once `bytes` replace the instruction in `sequence` that starts
/// with `text`.
fn kind_after(subject: &str, sequence: &str, text: &str, bytes: &[u8]) -> String {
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
    let mut failure = None;
    let _ = calls.cases_for(key, |case| {
        failure = calls.check(&mut executor, case).failure();
        if failure.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    failure.map_or("none".into(), |failure| failure.kind)
}

#[test]
fn each_rule_fires() {
    const DROPPED: &[u8] = &[];
    const INC_RAX_THEN_CALL: &[u8] = &[0x48, 0xff, 0xc0, 0xff, 0x50, 0xfc];
    const POP_RBX: &[u8] = &[0x5b];
    const MOV_RSP_RBP: &[u8] = &[0x48, 0x89, 0xec];
    const STD: &[u8] = &[0xfd];
    const INC_R13: &[u8] = &[0x49, 0xff, 0xc5];
    const DEC_RSP: &[u8] = &[0x48, 0xff, 0xcc];
    const SPIN: &[u8] = &[0xeb, 0xfe];
    const CLEAR_RSP_THEN_JUMP: &[u8] = &[0x31, 0xe4, 0xff, 0x63, 0xf0];
    let plain = [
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
    for (sequence, text, bytes, kind) in plain {
        assert_eq!(kind_after("cmucl-x86_64", sequence, text, bytes), kind, "{sequence}: {text}");
    }
    assert_eq!(
        kind_after("cmucl-carry-x86_64", "return-multiple", "stc", &[0xf8]),
        "wrong-return-signal"
    );
}
