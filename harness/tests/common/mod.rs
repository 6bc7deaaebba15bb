//! Runs the `callcheck` binary as a user would.
#![allow(dead_code, reason = "each test binary uses its own part")]

pub mod planted;
pub mod subjects;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// The root of the repository.
pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// The `.toml` files in and below `folder`.
pub fn case_files(folder: &Path) -> Vec<PathBuf> {
    let all = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    // A running hunt removes files of its own.
    all.filter_map(|entry| Some(entry.ok()?.into_path()))
        .filter(|it| it.extension() == Some("toml".as_ref()))
        .collect()
}

/// An empty folder in which commands run.
pub struct Folder(TempDir);

/// A finished command.
#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A folder with the `corpus` of the commit that released format 1, if git has that commit.
    pub fn with_first_corpus() -> Option<Self> {
        let folder = Self::new();
        let mut git = Command::new("git");
        git.current_dir(repository())
            .args(["archive", "e20cbf7", "corpus", "-o"])
            .arg(folder.join("old.tar"));
        if !git.output().is_ok_and(|it| it.status.success()) {
            assert!(std::env::var_os("CALLCHECK_RUNTIMES").is_none(), "git has no commit e20cbf7");
            return None;
        }
        folder.tool("tar", &["-xf", "old.tar"]);
        Some(folder)
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn case_files(&self) -> Vec<PathBuf> {
        case_files(self.0.path())
    }

    pub fn command(&self, arguments: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_callcheck"));
        command.args(arguments).current_dir(self.0.path());
        command
    }

    pub fn callcheck(&self, arguments: &[impl AsRef<OsStr>]) -> Run {
        let output = self.command(arguments).output().unwrap();
        Run {
            status: output.status.code().expect("callcheck was killed by a signal"),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Run {
    /// The document printed by `--json`.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// The named field of each finding.
    pub fn findings(&self, field: &str) -> Vec<String> {
        let findings = self.json()["findings"].as_array().unwrap().clone();
        findings.iter().map(|finding| finding[field].as_str().unwrap_or("").to_owned()).collect()
    }

    #[track_caller]
    pub fn expect_status(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{:.4000}\n{}", self.stdout, self.stderr);
        self
    }
}
