//! Runs GHC on the files of a project.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use callcheck_model::ghci::{Prim, Type, Version};
use callcheck_model::haskell::source::{Dialect, Project};
use callcheck_model::haskell::{Program, Side};
use tempfile::TempDir;

use super::compiler::Ghc;
use super::observation::{STALLED, Transcript, is_load_report};
use crate::program::child::{Child, Event};
use crate::program::scratch::{scratch_folder, write_file};
use crate::stop;

/// Keeps GHC quiet, and deaf to the user's own configuration.
pub const COMMON_OPTIONS: [&str; 5] = ["-v0", "-w", "-ignore-dot-ghci", "-package-env", "-"];
/// With a large nursery and no early major collections, a batch compiles a third faster. With a
/// small limit on the stack, endless recursion overflows before it can be taken for a hang.
const BATCH_OPTIONS: [&str; 3] = ["-A32m", "-O256m", "-K32m"];
/// How GHC, and the tools that it starts, say that the machine has denied them something.
const SHORTAGES: [&str; 7] = [
    "No space left",
    "quota exceeded",
    "out of memory",
    "Cannot allocate memory",
    "failed to map segment",
    "Resource temporarily unavailable",
    "failed to create OS thread",
];

/// How much CPU time GHC may use without printing: before any program has started, and after.
const COMPILING: Duration = Duration::from_secs(60);
const RUNNING: Duration = Duration::from_secs(15);
const MOST_LINES: usize = 100_000;

/// A GHC, with the options that it understands.
pub struct Toolchain {
    pub ghc: Ghc,
    pub dialect: Dialect,
}

impl Toolchain {
    /// Which layout of `call_info` it uses, and so how many words a tuple may spill.
    pub fn version(&self) -> Version {
        if self.ghc.version[0] < 10 { Version::Ghc9 } else { Version::Ghc10 }
    }

    /// A new folder that holds `support`, compiled.
    pub fn compile_support(&self, support: &Project) -> Result<TempDir> {
        let folder = scratch_folder()?;
        let transcript = self.run(support, folder.path(), Some(BatchConditions::default()))?;
        stop::check()?;
        ensure!(
            transcript.succeeded(),
            "{} cannot compile callcheck's support modules: {}",
            self.ghc.name(),
            transcript.lines.join(" ").split_whitespace().take(60).collect::<Vec<_>>().join(" ")
        );
        Ok(folder)
    }

    /// Writes the project's files, and runs its commands until one fails. `batch` is `None` for a
    /// reproducer, which gets no options for the runtime.
    pub fn run(
        &self,
        project: &Project,
        folder: &Path,
        batch: Option<BatchConditions>,
    ) -> Result<Transcript> {
        let transcript = self.run_commands(project, folder, batch)?;
        // A miscompiled program can ask for any amount of memory. The machine is to blame only if the
        // simplest program of all meets a shortage too.
        if shortage(&transcript).is_some() {
            let simplest = Program::pairing(Type::Prim(Prim::Int), Side::Native, Side::Bytecode);
            let simplest = Project::standalone(&simplest, self.dialect);
            let again = self.run_commands(&simplest, scratch_folder()?.path(), batch)?;
            if let Some(line) = shortage(&again) {
                bail!(
                    "{} cannot work on this machine, in {}: {line}",
                    self.ghc.name(),
                    std::env::temp_dir().display()
                );
            }
        }
        Ok(transcript)
    }

    fn run_commands(
        &self,
        project: &Project,
        folder: &Path,
        batch: Option<BatchConditions>,
    ) -> Result<Transcript> {
        project.files.iter().try_for_each(|(name, text)| write_file(folder, name, text))?;
        let mut transcript = Transcript::default();
        for arguments in &project.commands {
            let mut command = self.ghc.command();
            command.args(COMMON_OPTIONS);
            if let Some(BatchConditions { runtime_option, .. }) = batch {
                command.arg("+RTS").args(BATCH_OPTIONS).args(runtime_option).arg("-RTS");
            }
            // A GHC that crashes leaves its temporary files behind.
            command.args(arguments).current_dir(folder).env("TMPDIR", folder).env_remove("GHCRTS");
            let slowdown = self.dialect.target.slowdown.unwrap_or(1);
            transcript =
                listen(Child::spawn(command)?, slowdown, batch.and_then(|it| it.most_hangs))?;
            if !transcript.succeeded() {
                break;
            }
        }
        Ok(transcript)
    }
}

/// How programs are run together.
#[derive(Clone, Copy, Default)]
pub struct BatchConditions {
    /// One more option for GHC's runtime.
    pub runtime_option: Option<&'static str>,
    /// After this many programs have hung, the others get no observation.
    pub most_hangs: Option<usize>,
}

fn shortage(transcript: &Transcript) -> Option<&str> {
    transcript
        .lines
        .iter()
        .map(|it| it.trim())
        .find(|line| SHORTAGES.iter().any(|it| line.contains(it)))
}

fn listen(mut ghc: Child, slowdown: u32, most_hangs: Option<usize>) -> Result<Transcript> {
    let (mut transcript, mut patience, mut hangs) = (Transcript::default(), COMPILING, 0);
    while transcript.lines.len() < MOST_LINES {
        let event = if Some(hangs) == most_hangs {
            None
        } else {
            stop::by(None, || ghc.next_event(patience * slowdown))?
        };
        match event {
            Some(Event::Line(line)) => {
                if is_load_report(&line) {
                    patience = RUNNING;
                }
                hangs += usize::from(line == STALLED);
                transcript.lines.push(line);
            }
            Some(Event::Ended(status)) => {
                return Ok(Transcript { status: Some(status), ..transcript });
            }
            Some(Event::Stalled) => break,
            None => return Ok(Transcript { is_cut_short: true, ..transcript }),
        }
    }
    Ok(transcript)
}
