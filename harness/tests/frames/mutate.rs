//! `callcheck mutate`, and the prover of equivalent mutants.

use serde_json::Value;

use crate::common::Folder;
use crate::common::subjects::{receiving, returning};

/// The reason given for the mutant that passed and reads `text`.
fn reason(score: &Value, text: &str) -> Value {
    let passed =
        score["parts"].as_array().unwrap().iter().flat_map(|it| it["passed"].as_array().unwrap());
    let found = passed.into_iter().find(|it| it["mutant"] == text);
    found.unwrap_or_else(|| panic!("`{text}` did not pass: {score:#}"))["reason"].clone()
}

#[test]
fn every_operator_applies_and_every_mutant_is_counted() {
    let source = format!("{}\n{}", returning("cmp eax, eax; je 1f; ud2; 1:"), receiving(""));
    let score = Folder::with_subject(&source).on_subject(&["mutate"]).json();
    assert_eq!(score["operators"].as_object().unwrap().len(), 7);
    let count = |name: &str| score[name].as_u64().unwrap();
    assert!(count("killed") > 0 && count("crashed") > 0 && count("equivalent") > 0);
    let fates = ["killed", "crashed", "equivalent", "survived"];
    assert_eq!(fates.map(count).iter().sum::<u64>(), count("mutants"));
    assert_eq!(score["parts"].as_array().unwrap().len(), 2);
    assert!(score["not_run"].to_string().contains("not defined: stg_ret_t"));
}

#[test]
fn an_equivalent_mutant_has_its_reason() {
    let score = Folder::with_subject(&receiving("mov ecx, 1"))
        .on_subject(&["mutate"])
        .expect_status(0)
        .json();
    assert_eq!(reason(&score, "mov ecx, 1; mov [rbp], rax"), "computes the same bits");
    assert_eq!(reason(&score, "mov ecx, 2"), "changes only dead bits or padding");
}

#[test]
fn a_jump_over_alignment_may_be_dropped() {
    let folder = Folder::with_subject(&returning("jmp 1f; .nops 5; 1:"));
    assert_eq!(reason(&folder.on_subject(&["mutate"]).json(), ""), "computes the same bits");
}

/// These mutants are wrong for one value that no case has, so the oracle passes them.
#[test]
fn a_mutant_that_is_wrong_and_unseen_is_not_excused() {
    let guard = "cmp rbx, 0x12345678; jne 1f; mov ebx, 0x12345678; 1:";
    let folder = Folder::with_subject(&returning(guard));
    let score = folder.on_subject(&["mutate"]).expect_status(1).json();
    assert_eq!(reason(&score, "cmp rbx, 0x12345679"), Value::Null);
    assert_eq!(reason(&score, "mov ebx, 0"), Value::Null);
    let text = folder.callcheck(&["mutate", "--object", "subject.o"]).stdout;
    assert!(text.contains("- mov ebx, 0x12345678\n+ mov ebx, 0\n"), "{text}");
}

#[test]
fn a_mutant_whose_cases_cannot_run_has_not_passed() {
    let source = format!("{}\n{}", returning(""), receiving("call debugBelch"));
    let score = Folder::with_subject(&source).on_subject(&["mutate"]).expect_status(0).json();
    assert!(score["not_run"].to_string().contains("mutants of stg_ctoi_R1n"), "{score:#}");
    assert_eq!(score["parts"].as_array().unwrap().len(), 1);
    assert_eq!(score["parts"][0]["part"], "stg_ret_n");
}

#[test]
fn a_subject_that_fails_unmutated_gets_no_score() {
    let folder = Folder::with_subject(&returning("inc rbx"));
    for shard in ["1/1", "2/2"] {
        let run = folder.on_subject(&["mutate", "--shard", shard]).expect_status(2);
        assert!(run.stderr.contains("fails unmutated"), "{}", run.stderr);
    }
}
