//! Case files as people edit, share and damage them.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use crate::common::Folder;
use crate::common::subjects::returning;

const CASE: &str = r#"format = 1
convention = "ghci-frames"

[case]
[[case.step]]
frame = "stg_ret_n"
values = { R1 = "0x7f" }
"#;

fn faulty() -> Folder {
    Folder::with_subject(&returning("cmp rbx, 0x7f; jne 1f; not rbx; 1:"))
}

#[test]
fn a_file_replays_the_same_however_it_was_saved() {
    let reordered = "# A comment.\nconvention = 'GHCi-Frames'\nformat = 1\n\n\n\
        [[case.step]]\n  values.r1 = \"0X7F\"  # another\n  frame = \" STG_RET_N \"\n";
    let utf16 = format!("\u{feff}{CASE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts =
        [CASE.into(), CASE.replace('\n', "\r\n"), format!("\u{feff}{CASE}"), reordered.into()];
    let folder = faulty();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        fs::write(folder.join("case.toml"), bytes).unwrap();
        let summaries =
            folder.on_subject(&["replay", "case.toml"]).expect_status(1).findings("summary");
        assert_eq!(
            summaries,
            ["stg_ret_n: R1 (rbx) is 0xffffffffffffff80, not 0x000000000000007f"]
        );
    }
}

#[test]
fn a_broken_file_is_named_with_its_line_and_the_others_run() {
    for (from, to, message) in [
        ("format = 1", "format = 3", "bad.toml:1: the file has format 3"),
        ("ghci-frames", "other", "bad.toml:2: unknown convention"),
        ("stg_ret_n", "stg_ret_x", "bad.toml:6: unknown frame"),
        ("values", "valves", "bad.toml:7: unknown field"),
        ("\"0x7f\"", "\"0x7f", "bad.toml:7:"),
        ("R1", "R2", "bad.toml:4: step 1: there is a value for R2"),
    ] {
        let folder = Folder::new();
        fs::write(folder.join("bad.toml"), CASE.replace(from, to)).unwrap();
        fs::write(folder.join("good.toml"), CASE).unwrap();
        let run = folder
            .callcheck(&["replay", ".", "--builtin", "ghci-generic", "--json"])
            .expect_status(2);
        assert!(run.stderr.contains(message), "{}", run.stderr);
        assert_eq!(run.json()["cases"], 1);
    }
}

#[test]
fn a_file_never_chooses_its_subject() {
    let folder = faulty();
    fs::write(folder.join("case.toml"), format!("subject = \"subject.o\"\n{CASE}")).unwrap();
    let run = folder.callcheck(&["replay", "case.toml", "--json"]).expect_status(0);
    assert!(!run.json()["subjects"].to_string().contains("subject.o"));
}

#[test]
fn an_expected_failure_is_quiet_until_it_passes_and_hides_no_other() {
    let folder = faulty();
    let file = folder.join(&folder.on_subject(&["sweep"]).findings("file")[0]);
    let marked =
        fs::read_to_string(&file).unwrap().replace("failure = []", "failure = [\"SUBJECT.*\"]");
    fs::write(&file, &marked).unwrap();
    let report = folder.on_subject(&["sweep"]).expect_status(0).json();
    assert_eq!(report["expected_failures"].as_array().unwrap().len(), 1);
    for (fault, kind) in [
        (
            "cmp rbx, 0x7f; jne 1f; not rbx; jmp 2f; 1: cmp rbx, -1; jne 2f; std; 2:",
            "flags-changed",
        ),
        ("", "unexpected-pass"),
    ] {
        folder.assemble("subject.o", &returning(fault));
        assert_eq!(folder.on_subject(&["sweep"]).expect_status(1).findings("kind"), [kind]);
    }
    assert_eq!(fs::read_to_string(&file).unwrap(), marked);
}

#[test]
fn rival_and_killed_campaigns_leave_the_corpus_whole() {
    let folder = Folder::new();
    let start = || {
        let mut command =
            folder.command(&["hunt", "--builtin", "ghci-ctoi-at-sp", "--seconds", "0.1", "-j1"]);
        command.stdout(Stdio::null()).spawn().unwrap()
    };
    let rivals = [start(), start()];
    for delay in 0..20 {
        let mut victim = start();
        std::thread::sleep(Duration::from_millis(3 * delay));
        victim.kill().and_then(|()| victim.wait()).unwrap();
    }
    rivals.into_iter().for_each(|mut rival| assert_eq!(rival.wait().unwrap().code(), Some(1)));
    // What a kill in the middle of a write leaves.
    fs::write(folder.join("callcheck-corpus/ghci-frames/.tmpAb12Cd"), &CASE[..40]).unwrap();
    let run =
        folder.callcheck(&["replay", "callcheck-corpus", "--builtin", "ghci-generic", "--json"]);
    assert_eq!(run.expect_status(0).json()["cases"], folder.case_files().len());
}

#[test]
fn a_finding_is_reported_even_if_it_cannot_be_archived() {
    let folder = faulty();
    fs::create_dir(folder.join("corpus"))
        .and(fs::write(folder.join("corpus/ghci-frames"), ""))
        .unwrap();
    let run = folder.on_subject(&["sweep", "--corpus", "corpus"]).expect_status(1);
    assert!(run.stderr.contains("cannot create") && run.findings("case")[0].contains("stg_ret_n"));
}
