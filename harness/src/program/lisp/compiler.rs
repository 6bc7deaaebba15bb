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
/// Makes CMUCL answer as SBCL answers `--version`.
const INTRODUCE_YOURSELF: &str = "(progn (format t \"~%~a ~a~%\" (lisp-implementation-type) \
    (lisp-implementation-version)) (finish-output))\n";
const LONGEST_INTRODUCTION: usize = 50;
const PATIENCE: Duration = Duration::from_secs(5);

/// The two descendants of the Python compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// CMU Common Lisp.
    Cmucl,
    /// Steel Bank Common Lisp.
    Sbcl,
}

/// A CMUCL or SBCL, or a script that starts one.
#[derive(Clone, Debug)]
pub struct Compiler {
    program: PathBuf,
    dialect: Dialect,
    version: String,
}

/// A started Lisp, which evaluates the forms that it is sent.
///
/// An unhandled error ends it. CMUCL also prints a prompt and each form's values, so begin every
/// line that matters with a newline and a mark, and follow it with `(finish-output)`.
pub struct Process {
    // Declared first, so that the Lisp is dead before its folder goes.
    child: Child,
    _folder: TempDir,
}

impl Compiler {
    /// Asks `program` which Lisp it is.
    pub fn identify(program: &Path) -> Result<Self> {
        let located = child::locate(program)?;
        // SBCL answers the first option and exits. CMUCL warns of it and reads its input.
        let mut lisp = Process::start(&located, &[&["--version"], CMUCL_OPTIONS].concat())?;
        lisp.send(INTRODUCE_YOURSELF.to_owned());
        let mut first_line = None;
        for _ in 0..LONGEST_INTRODUCTION {
            let Event::Line(line) = lisp.next_event(PATIENCE)? else { break };
            if let Some((dialect, version)) = introduction(&line) {
                return Ok(Self { program: located, dialect, version });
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

    /// The absolute path of the program.
    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Which Lisp it is.
    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// The release without the packager's additions, such as `2.2.9` or `21d`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The subject's name, such as `sbcl-2.2.9` or `cmucl-21d`.
    pub fn name(&self) -> String {
        match self.dialect {
            Dialect::Cmucl => format!("cmucl-{}", self.version),
            Dialect::Sbcl => format!("sbcl-{}", self.version),
        }
    }

    /// Starts it in a temporary folder, without init files or a debugger.
    pub fn start(&self) -> Result<Process> {
        let options = match self.dialect {
            Dialect::Cmucl => CMUCL_OPTIONS,
            Dialect::Sbcl => SBCL_OPTIONS,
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

/// Reads `SBCL 2.2.9.debian` or `CMU Common Lisp Debian build (21D Unicode)`.
fn introduction(line: &str) -> Option<(Dialect, String)> {
    let (dialect, version) = if let Some(rest) = line.strip_prefix("SBCL ") {
        let release = rest.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        (Dialect::Sbcl, release.trim_end_matches('.'))
    } else {
        let (_, release) = line.strip_prefix("CMU Common Lisp ")?.rsplit_once('(')?;
        (Dialect::Cmucl, release.split(|c: char| !c.is_ascii_alphanumeric()).next()?)
    };
    (!version.is_empty()).then(|| (dialect, version.to_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_lose_the_packagers_additions() {
        for (line, dialect, version) in [
            ("SBCL 2.2.9.debian", Dialect::Sbcl, "2.2.9"),
            ("SBCL 2.4.5.12-9f1e2c3", Dialect::Sbcl, "2.4.5.12"),
            ("CMU Common Lisp Debian build  (21D Unicode)", Dialect::Cmucl, "21d"),
            ("CMU Common Lisp snapshot-2023-08 (21E)", Dialect::Cmucl, "21e"),
        ] {
            assert_eq!(introduction(line), Some((dialect, version.to_owned())));
        }
        assert_eq!(introduction("SBCL is free software"), None);
    }

    #[test]
    fn another_program_is_refused_with_its_answer() {
        let error = Compiler::identify(Path::new("cat")).unwrap_err().to_string();
        assert!(error.starts_with("cat is neither CMUCL nor SBCL"), "{error}");
    }
}
