//! A mark covers the failure that its file records, and nothing else.

use std::fs;

use crate::common::Folder;
use crate::common::subjects::{returning, unlike_ghc_with};

const MARKED: &str = "cmp rbx, 0x7f; jne 1f; not rbx; 1:";

/// A folder in which the findings of `source` are marked.
fn marked(source: &str) -> Folder {
    let folder = Folder::with_subject(source);
    folder.on_subject(&["sweep"]).expect_status(1);
    folder.on_subject(&["expect"]).expect_status(0);
    folder.on_subject(&["sweep"]).expect_status(0);
    folder
}

#[test]
fn another_failure_of_the_marked_case_is_a_finding() {
    let folder = marked(&returning(MARKED));
    let file = folder.case_files().remove(0);
    for (instead, kind) in [("ud2", "crash"), ("inc rbx", "wrong-register")] {
        folder.assemble("subject.o", &returning(&MARKED.replace("not rbx", instead)));
        let run = folder.on_subject(&["replay", file.to_str().unwrap()]).expect_status(1);
        assert_eq!(run.findings("kind"), [kind]);
        assert!(run.findings("detail")[0].contains("the file records wrong-register"));
        folder.on_subject(&["sweep"]).expect_status(1);
    }
}

#[test]
fn a_replay_honours_the_marks_in_the_corpus() {
    let folder = marked(&returning(MARKED));
    let case = "format = 2\nconvention = 'ghci-frames'\ncase.depth = 3\n\
        case.step = [{ frame = 'stg_ret_n', values.R1 = '0x7f' }]";
    fs::write(folder.join("case.toml"), case).unwrap();
    folder.on_subject(&["replay", "case.toml"]).expect_status(0);
    folder.on_subject(&["replay", "case.toml", "--corpus=empty"]).expect_status(1);
}

#[test]
fn a_mark_lapses_when_its_control_fails() {
    let folder = marked(&returning(MARKED));
    folder.assemble("subject.o", &returning("not rbx"));
    let run = folder.on_subject(&["sweep"]).expect_status(1);
    assert!(run.findings("detail")[0].contains("its control fails too"), "{}", run.stdout);
}

#[test]
fn a_second_fault_of_the_marked_kind_is_red_on_every_seed() {
    let in_r1 = "cmp rbx, 0x7f; jne 8f; not rbx; 8:";
    let folder = marked(&unlike_ghc_with("POPPED", in_r1));
    for second in ["cmp r14, -1; jne 9f; inc r14; 9:", "cmp rbx, -1; jne 9f; inc rbx; 9:"] {
        folder.assemble("subject.o", &unlike_ghc_with("POPPED", &format!("{in_r1}; {second}")));
        for seed in ["1", "2", "3", "4", "5"] {
            let run =
                folder.on_subject(&["hunt", "--seconds=0.3", "--seed", seed]).expect_status(1);
            assert!(run.findings("detail")[0].contains("inc r"), "{}", run.stdout);
            assert_ne!(run.json()["expected_failures"].to_string(), "[]");
        }
    }
}

#[test]
fn expect_drops_a_mark_that_has_gone_and_keeps_comments() {
    let folder = marked(&returning(MARKED));
    let file = &folder.case_files()[0];
    fs::write(file, format!("# Ticket 7.\n{}", fs::read_to_string(file).unwrap())).unwrap();
    folder.assemble("subject.o", &returning(""));
    folder.on_subject(&["sweep"]).expect_status(1);
    folder.on_subject(&["expect"]).expect_status(0);
    folder.on_subject(&["sweep"]).expect_status(0);
    assert!(fs::read_to_string(file).unwrap().starts_with("# Ticket 7.\n"));
}

#[test]
fn each_subject_keeps_its_own_case() {
    let folder = Folder::new();
    folder.assemble("a.o", &returning(MARKED));
    folder.assemble("b.o", &returning(&MARKED.replace("0x7f", "-1")));
    folder.callcheck(&["sweep", "--object=a.o", "--object=b.o"]).expect_status(1);
    let files = folder.case_files();
    for object in ["a.o", "b.o"] {
        let fails = |file: &&std::path::PathBuf| {
            folder.callcheck(&["replay", file.to_str().unwrap(), "--object", object]).status == 1
        };
        assert_eq!(files.iter().filter(fails).count(), 1, "{files:?}");
    }
}

#[test]
fn the_corpus_of_the_first_format_opens_whole_and_its_marks_hold() {
    let Some(folder) = Folder::with_first_corpus() else {
        return eprintln!("not run: this checkout has no history");
    };
    let run = folder.callcheck(&["replay", "corpus", "--builtin=ghci-generic", "--json"]);
    let report = run.expect_status(0).json();
    let (cases, unrun) = (&report["cases"], &report["accounting"]["not_run"]);
    assert_eq!(cases.as_u64().unwrap() + unrun.as_u64().unwrap(), folder.case_files().len() as u64);
    for name in ["early-stack-reset", "missing-map-entry", "wide-mutator-mask"] {
        let (file, subject) = (format!("corpus/cmucl-calls/{name}.toml"), format!("cmucl-{name}"));
        folder.callcheck(&["replay", &file, "--builtin", &subject]).expect_status(0);
    }
}
