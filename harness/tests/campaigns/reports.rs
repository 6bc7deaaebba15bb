//! What users' shells and CI systems are given.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use crate::common::Folder;
use crate::common::subjects::returning;

const AWKWARD_NAME: &str = "-it's <a> $(touch made) & b.o";

fn swept(extra: &[&str]) -> (Folder, crate::common::Run) {
    let folder = Folder::with_subject(&returning("inc rbx"));
    fs::rename(folder.join("subject.o"), folder.join(AWKWARD_NAME)).unwrap();
    let run = folder.callcheck(&[&["sweep", &format!("--object={AWKWARD_NAME}")], extra].concat());
    (folder, run.expect_status(1))
}

#[test]
fn the_report_ends_with_a_command_that_replays_the_finding() {
    let (folder, run) = swept(&[]);
    let arguments = run.stdout.lines().last().unwrap().strip_prefix("Replay: callcheck").unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("\"$0\" {arguments}"), env!("CARGO_BIN_EXE_callcheck")]);
    assert_eq!(shell.current_dir(folder.join("")).output().unwrap().status.code(), Some(1));
    assert!(!folder.join("made").exists());
    assert_eq!(run.stderr, "", "progress goes only to a terminal");
}

#[test]
fn junit_has_the_finding_and_what_was_not_run_as_text() {
    let (folder, _) = swept(&["--junit", "reports/junit.xml"]);
    let xml = fs::read_to_string(folder.join("reports/junit.xml")).unwrap();
    for part in ["failures=\"1\"", "type=\"wrong-register\"", "<skipped", "&lt;a&gt;"] {
        assert!(xml.contains(part), "{part} is not in {xml}");
    }
    assert!(!xml.contains("<a>"), "{xml}");
}

#[test]
fn a_finding_is_status_1_whatever_else_goes_wrong() {
    swept(&["--require-all"]);
    let (_, run) = swept(&["--junit", "/dev/full"]);
    assert!(run.stderr.contains("cannot write the JUnit report"), "{}", run.stderr);
    let folder = Folder::with_subject(&returning("inc rbx"));
    let arguments =
        [&b"sweep"[..], b"--object=subject.o", b"--json", b"--corpus", b"not-\xff-utf-8"];
    let run = folder.callcheck(&arguments.map(OsStr::from_bytes)).expect_status(1);
    assert!(run.findings("file")[0].starts_with("not-\u{fffd}-utf-8/"));
}

#[test]
fn junit_holds_no_character_that_xml_forbids() {
    let (folder, name) = (Folder::new(), "a\u{ffff}\u{fffe}\u{1}.o");
    folder.assemble(name, &returning("inc rbx"));
    folder.callcheck(&["sweep", "--object", name, "--junit", "junit.xml"]).expect_status(1);
    let xml = fs::read_to_string(folder.join("junit.xml")).unwrap();
    assert!(
        xml.contains("failures=\"1\"") && !xml.contains(['\u{ffff}', '\u{fffe}', '\u{1}']),
        "{xml}"
    );
}

#[test]
fn the_default_sweep_is_clean_and_has_both_conventions() {
    let report = Folder::new().callcheck(&["sweep", "--json"]).expect_status(0).json();
    let subjects = report["subjects"].to_string();
    for name in ["ghci-generic", "ghci-specialised", "ghci10-generic", "cmucl-x86_64"] {
        assert!(subjects.contains(name), "{subjects}");
    }
    assert!(subjects.contains("the compiler can emit 852"), "{subjects}");
}

#[test]
fn help_has_examples_and_completions_know_the_commands() {
    let folder = Folder::new();
    assert!(folder.callcheck(&["--help"]).expect_status(0).stdout.contains("Examples:"));
    assert!(
        folder.callcheck(&["completions", "bash"]).expect_status(0).stdout.contains("minimize")
    );
}
