//! A GHC that the user named: its version and its runtime libraries.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use crate::program::child::{self, Child};

const FIRST_WITH_CALL_INFO: [u32; 2] = [9, 2];
const PATIENCE: Duration = Duration::from_secs(20);

/// A working GHC, 9.2 or later.
#[derive(Clone, Debug)]
pub struct Ghc {
    /// The program as the user named it.
    pub given: PathBuf,
    /// Its version, such as `[9, 10, 3]`.
    pub version: Vec<u32>,
    program: PathBuf,
    info: HashMap<String, String>,
}

impl Ghc {
    /// Asks `program` what it is.
    pub fn probe(program: &Path) -> Result<Self> {
        let located = child::locate(program)?;
        let mut command = Command::new(&located);
        command.arg("--info");
        let printed = Child::run(command, PATIENCE)?;
        let info: HashMap<_, _> = printed.lines().filter_map(field).collect();
        let text = info.get("Project version").with_context(|| {
            let first = printed.lines().next().map(|line| format!(", and starts `{line:.200}`"));
            let (program, first) = (program.display(), first.unwrap_or_default());
            format!("{program} is not a GHC: its --info gives no version{first}")
        })?;
        let version: Vec<u32> = text.split('.').map_while(|part| part.parse().ok()).collect();
        ensure!(
            version[..] >= FIRST_WITH_CALL_INFO[..],
            "GHC {text} predates call_info: callcheck needs 9.2 or later"
        );
        Ok(Self { given: program.to_owned(), version, program: located, info })
    }

    /// The subject's name, such as `ghc-9.10.3`.
    pub fn name(&self) -> String {
        format!("ghc-{}", self.info["Project version"])
    }

    /// A command that starts it from any folder.
    pub fn command(&self) -> Command {
        Command::new(&self.program)
    }

    /// One field of `ghc --info`.
    pub fn info(&self, name: &str) -> Option<&str> {
        self.info.get(name).map(String::as_str)
    }

    /// Every way of its runtime system, static and shared, by file name.
    pub fn runtime_libraries(&self) -> Result<BTreeMap<String, PathBuf>> {
        ensure!(
            self.info("Tables next to code") != Some("NO"),
            "{} does not put info tables next to code, which callcheck needs",
            self.name()
        );
        let folder = self.info("LibDir").context("ghc --info names no LibDir")?;
        let libraries: BTreeMap<_, _> = WalkDir::new(folder)
            .follow_links(true)
            .max_depth(3)
            .into_iter()
            .flatten()
            .map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.into_path()))
            .filter(|(name, _)| is_runtime_library(name))
            .collect();
        ensure!(!libraries.is_empty(), "found no libHSrts under {folder}");
        Ok(libraries)
    }
}

fn is_runtime_library(name: &str) -> bool {
    // Packages such as rts-fs share the prefix, so a dash must lead to a version.
    let is_package = |rest: &str| {
        rest.strip_prefix('-')
            .is_some_and(|rest| !rest.starts_with("ghc") && rest.starts_with(char::is_alphabetic))
    };
    name.strip_prefix("libHSrts").is_some_and(|rest| !is_package(rest))
        && (name.ends_with(".a") || name.ends_with(".so"))
}

/// Reads a line such as ` ,("Project version","9.10.3")`.
fn field(line: &str) -> Option<(String, String)> {
    let pair = line.split_once("(\"")?.1.rsplit_once("\")")?.0;
    let (name, value) = pair.split_once("\",\"")?;
    Some((name.to_owned(), unescape(value)))
}

/// Undoes Haskell's `show` on a string, which writes anything outside ASCII as a decimal escape.
fn unescape(mut shown: &str) -> String {
    let mut text = String::new();
    while let Some((plain, escape)) = shown.split_once('\\') {
        text.push_str(plain);
        let digits = escape.bytes().take_while(u8::is_ascii_digit).count();
        let (code, rest) = escape.split_at_checked(digits.max(1)).unwrap_or(("", escape));
        match code.parse().ok().and_then(char::from_u32) {
            Some(character) => text.push(character),
            None if code == "&" => {}
            None => text.push_str(code),
        }
        shown = rest;
    }
    text + shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_folder_with_escapes() {
        let read = field(r#" ,("LibDir","/home/ren\233\&1/\"x\"/lib")"#).unwrap();
        assert_eq!(read, ("LibDir".into(), "/home/rené1/\"x\"/lib".into()));
    }

    #[test]
    fn tells_runtime_libraries_from_their_neighbours() {
        for name in
            ["libHSrts.a", "libHSrts_thr-ghc9.2.8.so", "libHSrts-ghc9.2.8.so", "libHSrts-1.0.2_p.a"]
        {
            assert!(is_runtime_library(name), "{name}");
        }
        for name in ["libHSrts-fs-1.0.a", "libHSbase-4.20.a", "libHSrts.conf"] {
            assert!(!is_runtime_library(name), "{name}");
        }
    }
}
