//! A run that is short of memory or of processes says so, with status 2.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::common::Folder;
use crate::common::subjects::returning;

/// A folder with a correct subject, a GHC that only prints its version, and a copy of callcheck
/// that any user can run.
fn folder() -> Folder {
    let folder = Folder::with_subject(&returning(""));
    folder.script("ghc", r#"echo ' [("Project version","9.0.2")'"#);
    folder.tool("install", &[env!("CARGO_BIN_EXE_callcheck"), "callcheck"]);
    folder.tool("chmod", &["-R", "a+rX", "."]);
    folder
}

/// The message of a run under `limit`, which is empty if the run passed.
fn complaint(folder: &Folder, limit: &str, subject: &str) -> String {
    let mut command = Command::new("bash");
    let script = format!("ulimit {limit} && exec ./callcheck sweep --jobs 2 {subject}");
    command.args(["-c", &script]).current_dir(folder.join(""));
    // The limit on processes does not bind root. No account has this number.
    if fs::metadata("/proc/self").unwrap().uid() == 0 {
        command.uid(64_999);
    }
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    let is_orderly = stderr.lines().all(|line| line.starts_with("callcheck: "));
    let expected = if stderr.is_empty() { 0 } else { 2 };
    assert!(is_orderly && output.status.code() == Some(expected), "ulimit {limit}: {output:?}");
    stderr
}

#[test]
fn too_few_processes() {
    let folder = folder();
    for subject in ["--object subject.o", "--ghc ./ghc"] {
        let under = |count| complaint(&folder, &format!("-u {count}"), subject);
        let complaints = Vec::from_iter((1..10).map(under));
        assert!(
            complaints[..4].iter().all(|it| it.contains("temporarily unavailable")),
            "{complaints:?}"
        );
    }
}

#[test]
fn too_little_memory() {
    let folder = folder();
    fs::File::create(folder.join("large.o")).unwrap().set_len(200 << 20).unwrap();
    assert!(complaint(&folder, "-v 100000", "--object large.o").contains("out of memory"));
    for megabytes in (30..120).step_by(10) {
        complaint(&folder, &format!("-v {megabytes}000"), "--object subject.o");
    }
}
