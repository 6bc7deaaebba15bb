//! Tells which Lisp a program starts, and starts it quietly.

use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::program::child::{self, Child, Event};

const CMUCL_OPTIONS: &[&str] = &["-noinit", "-nositeinit", "-quiet", "-batch"];
const SBCL_OPTIONS: &[&str] = &[
    "--noinform",
    "--disable-ldb",
    "--lose-on-corruption",
    "--end-runtime-options",
    "--no-sysinit",
    "--no-userinit",
    "--disable-debugger",
    "--noprint",
];
/// `--version` would not do: from 21e on, CMUCL answers it with a bare version and exits.
const INTRODUCE_YOURSELF: &str = "(progn (format t \"~%callcheck: ~a ~a~%\" (lisp-implementation-type) \
    (lisp-implementation-version)) (finish-output))\n";
const LONGEST_INTRODUCTION: usize = 50;
const PATIENCE: Duration = Duration::from_secs(5);

/// Which Lisp a program is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Implementation {
    /// CMU Common Lisp.
    Cmucl,
    /// Steel Bank Common Lisp.
    Sbcl,
}

/// A CMUCL or SBCL, or a script that starts one.
#[derive(Clone, Debug)]
pub struct Compiler {
    program: PathBuf,
    implementation: Implementation,
    version: String,
}

/// A started Lisp, which evaluates the forms that it is sent.
///
/// An unhandled error ends it. CMUCL also prints a prompt and each form's values, so begin every
/// line that matters with a newline and a fixed prefix, and follow it with `(finish-output)`.
pub struct Process {
    // Declared first, so that the Lisp is dead before its folder goes.
    child: Child,
    _folder: TempDir,
}

impl Compiler {
    /// Asks `program` which Lisp it is.
    pub fn identify(program: &Path) -> Result<Self> {
        let located = child::locate(program)?;
        // SBCL leaves the options after its own to the user's code. CMUCL warns of SBCL's.
        let mut lisp = Process::start(&located, &[SBCL_OPTIONS, CMUCL_OPTIONS].concat())?;
        lisp.send(INTRODUCE_YOURSELF.to_owned());
        let mut first_line = None;
        for _ in 0..LONGEST_INTRODUCTION {
            let Event::Line(line) = lisp.next_event(PATIENCE)? else { break };
            if let Some((implementation, version)) = introduction(&line) {
                return Ok(Self { program: located, implementation, version });
            }
            if !line.trim().is_empty() {
                first_line.get_or_insert(line);
            }
        }
        let answer = first_line.map_or("nothing".to_owned(), |line| format!("`{line:.120}`"));
        anyhow::bail!(
            "{} is neither CMUCL nor SBCL: asked for its version, it printed {answer}",
            program.display()
        )
    }

    /// Which Lisp it is.
    pub fn implementation(&self) -> Implementation {
        self.implementation
    }

    /// The subject's name, such as `sbcl-2.2.9` or `cmucl-21d`.
    pub fn name(&self) -> String {
        match self.implementation {
            Implementation::Cmucl => format!("cmucl-{}", self.version),
            Implementation::Sbcl => format!("sbcl-{}", self.version),
        }
    }

    /// Starts it in a temporary folder, without init files or a debugger.
    pub fn start(&self) -> Result<Process> {
        let options = match self.implementation {
            Implementation::Cmucl => CMUCL_OPTIONS,
            Implementation::Sbcl => SBCL_OPTIONS,
        };
        Process::start(&self.program, options)
    }
}

impl Process {
    fn start(program: &Path, options: &[&str]) -> Result<Self> {
        let folder =
            TempDir::with_prefix("callcheck-").context("cannot make a temporary folder")?;
        let mut command = Command::new(program);
        command.args(options).current_dir(folder.path());
        Ok(Self { child: Child::spawn(command)?, _folder: folder })
    }
}

impl Deref for Process {
    type Target = Child;

    fn deref(&self) -> &Child {
        &self.child
    }
}

impl DerefMut for Process {
    fn deref_mut(&mut self) -> &mut Child {
        &mut self.child
    }
}

/// Reads the answer to [`INTRODUCE_YOURSELF`]. Whoever builds a Lisp can give it any version, so
/// one that names no release is kept whole, as far as it can be part of a file name.
fn introduction(line: &str) -> Option<(Implementation, String)> {
    let answer = line.strip_prefix("callcheck: ")?;
    let (implementation, version, release) = if let Some(version) = answer.strip_prefix("SBCL ") {
        // `2.2.9.debian`, or from git `2.4.5.12-9f1e2c3-WIP` or `2.4.5.topic.3-9f1e2c3`.
        let digits = version.split(|c: char| !c.is_ascii_digit() && c != '.').next();
        (
            Implementation::Sbcl,
            version,
            digits.map(|it| it.trim_matches('.')).filter(|it| it.contains('.')),
        )
    } else {
        // `snapshot-2023-08 (21E Unicode)`. The parentheses hold the version of the fasl format,
        // which is the release's.
        let version = answer.strip_prefix("CMU Common Lisp ")?;
        let fasl = version.rsplit_once('(').and_then(|(_, it)| it.split([' ', ')']).next());
        (Implementation::Cmucl, version, fasl)
    };
    let words = release.unwrap_or(version).split(|c: char| !c.is_ascii_alphanumeric() && c != '.');
    let name = Vec::from_iter(words.filter(|it| !it.is_empty())).join("-").to_ascii_lowercase();
    Some((implementation, if name.is_empty() { "unknown".into() } else { name }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_lose_the_packagers_additions() {
        for (line, implementation, version) in [
            ("SBCL 2.2.9.debian", Implementation::Sbcl, "2.2.9"),
            ("SBCL 2.4.5.12-9f1e2c3", Implementation::Sbcl, "2.4.5.12"),
            ("SBCL 2.4.5.topic.3-9f1e2c3-WIP", Implementation::Sbcl, "2.4.5"),
            ("SBCL 9f1e2c3", Implementation::Sbcl, "9f1e2c3"),
            ("SBCL git/My Build", Implementation::Sbcl, "git-my-build"),
            ("SBCL ", Implementation::Sbcl, "unknown"),
            ("CMU Common Lisp 21e (21E Unicode)", Implementation::Cmucl, "21e"),
            ("CMU Common Lisp Debian build  (21D Unicode)", Implementation::Cmucl, "21d"),
            ("CMU Common Lisp snapshot-2023-08 (21E)", Implementation::Cmucl, "21e"),
        ] {
            assert_eq!(
                introduction(&format!("callcheck: {line}")),
                Some((implementation, version.to_owned()))
            );
        }
        assert_eq!(introduction("SBCL is free software"), None);
    }

    #[test]
    fn another_program_is_refused_with_its_answer() {
        let error = Compiler::identify(Path::new("cat")).unwrap_err().to_string();
        assert!(error.starts_with("cat is neither CMUCL nor SBCL"), "{error}");
    }
}
