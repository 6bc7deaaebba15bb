//! Runs GHC in temporary folders, so that every program gets an outcome whatever the others do.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use callcheck_model::ghci::Limit;
use callcheck_model::haskell::Program;
use callcheck_model::haskell::source::{Project, Stage, share_a_run};
use tempfile::TempDir;

use super::compiler::Compiler;
use super::outcome::{Outcome, Transcript, is_proof, stage_of};
use crate::program::child::{Child, Event};

/// Keeps GHC quiet, and deaf to the user's own configuration.
pub const COMMON_OPTIONS: [&str; 5] = ["-v0", "-w", "-ignore-dot-ghci", "-package-env", "-"];
/// With a large nursery and no early major collections, a batch compiles a third faster. A stack
/// that grows without end reaches a lower limit before its time is up.
const BATCH_OPTIONS: [&str; 5] = ["+RTS", "-A32m", "-O256m", "-K32m", "-RTS"];

/// CPU time without output.
const COMPILING: Duration = Duration::from_secs(60);
const RUNNING: Duration = Duration::from_secs(15);
const MOST_LINES: usize = 100_000;

/// One job's use of a compiler.
pub struct Session<'a> {
    compiler: &'a Compiler,
    /// Holds the compiled support modules, from the first batch on.
    folder: Option<TempDir>,
    /// The CPU time of the batches that ran to their end.
    pub milliseconds: u64,
}

impl<'a> Session<'a> {
    pub fn new(compiler: &'a Compiler) -> Self {
        Self { compiler, folder: None, milliseconds: 0 }
    }

    /// Runs each program as its reproducer would be run.
    pub fn run_each_alone(&mut self, programs: &[&Program]) -> Result<Vec<Option<Outcome>>> {
        let run_alone = |program: &&Program| {
            let project = Project::standalone(program, self.compiler.dialect);
            let transcript = run(self.compiler, &project, new_folder()?.path(), &[])?;
            Ok(Some(transcript.outcome(&project.proofs)))
        };
        programs.iter().map(run_alone).collect()
    }

    /// Gives an outcome only to the programs that fail on the way to `stage`.
    pub fn screen_each(
        &mut self,
        programs: &[&Program],
        stage: Stage,
    ) -> Result<Vec<Option<Outcome>>> {
        let mut outcomes = vec![None; programs.len()];
        let all = Vec::from_iter(0..programs.len());
        self.screen(&mut Work { programs, outcomes: &mut outcomes }, &all, stage)?;
        Ok(outcomes)
    }

    /// Gives every program an outcome.
    pub fn run_together(&mut self, programs: &[&Program]) -> Result<Vec<Option<Outcome>>> {
        let mut outcomes = vec![None; programs.len()];
        let mut work = Work { programs, outcomes: &mut outcomes };
        let mut order: Vec<_> = (0..programs.len()).collect();
        order.sort_by_key(|&at| programs[at].mode);

        // These are expected not to compile, and would take the others with them.
        let convention = self.compiler.convention();
        let is_doomed = |&at: &usize| {
            programs[at].limit(convention).is_some_and(|limit| limit != Limit::VectorInRegister)
        };
        self.screen(
            &mut work,
            &Vec::from_iter(order.iter().copied().filter(is_doomed)),
            Stage::Compile,
        )?;
        for share in order.chunk_by(|&one, &next| share_a_run(programs[one], programs[next])) {
            self.resolve(&mut work, share, None)?;
        }
        Ok(outcomes)
    }

    /// Gives an outcome to each program of `share` that has none.
    fn resolve(&mut self, work: &mut Work, share: &[usize], screened: Option<Stage>) -> Result<()> {
        let share = work.unresolved(share);
        if share.is_empty() {
            return Ok(());
        }
        let project = Project::batch(&work.select(&share), self.compiler.dialect);
        let transcript = self.run_beside_support(&project)?;
        self.milliseconds += transcript.milliseconds();
        if work.record(&share, transcript.outcomes(&project.proofs)) {
            return self.resolve(work, &share, screened);
        }
        if let [only] = share[..] {
            work.outcomes[only] = Some(transcript.outcome(&project.proofs));
            return Ok(());
        }
        let stage = stage_of(&transcript.lines.concat());
        if Some(stage) > screened && self.screen(work, &share, stage)? {
            return self.resolve(work, &share, Some(stage));
        }
        // GHC died, or fails only when it is asked to run the programs.
        let (first, second) = share.split_at(share.len() / 2);
        self.resolve(work, first, screened.max(Some(stage)))?;
        self.resolve(work, second, screened.max(Some(stage)))
    }

    /// Finds the programs of `share` that fail on the way to `stage`, and says whether any do.
    fn screen(&mut self, work: &mut Work, share: &[usize], stage: Stage) -> Result<bool> {
        if share.is_empty() {
            return Ok(false);
        }
        let programs = work.programs;
        let alike: Vec<_> =
            share.chunk_by(|&one, &next| programs[one].compiles_like(programs[next])).collect();
        let firsts: Vec<_> = alike.iter().map(|run| programs[run[0]]).collect();
        let project = Project::screening(&firsts, self.compiler.dialect, stage);
        let mut refusals = self.run_beside_support(&project)?.refusals();
        refusals.retain(|position, _| *position < alike.len());
        for (position, outcome) in &refusals {
            alike[*position].iter().for_each(|&at| work.outcomes[at] = Some(outcome.clone()));
        }
        Ok(!refusals.is_empty())
    }

    fn run_beside_support(&mut self, project: &Project) -> Result<Transcript> {
        let support = Project::support();
        let folder = match &mut self.folder {
            Some(folder) => folder.path(),
            empty => empty.insert(compile_support(self.compiler, &support)?).path(),
        };
        let is_support = |path: &Path| {
            support.files.iter().any(|(name, _)| Path::new(name).file_stem() == path.file_stem())
        };
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.is_dir() {
                fs::remove_dir_all(path)?;
            } else if !is_support(&path) {
                fs::remove_file(path)?;
            }
        }
        run(self.compiler, project, folder, &BATCH_OPTIONS)
    }
}

/// Programs, and the outcomes so far. A *share* is a list of positions in both.
struct Work<'a> {
    programs: &'a [&'a Program],
    outcomes: &'a mut [Option<Outcome>],
}

impl Work<'_> {
    fn unresolved(&self, share: &[usize]) -> Vec<usize> {
        share.iter().copied().filter(|&at| self.outcomes[at].is_none()).collect()
    }

    fn select(&self, share: &[usize]) -> Vec<&Program> {
        share.iter().map(|&at| self.programs[at]).collect()
    }

    /// Takes outcomes by position in `share`, and says whether there were any.
    fn record(
        &mut self,
        share: &[usize],
        found: impl IntoIterator<Item = (usize, Outcome)>,
    ) -> bool {
        let mut any = false;
        for (position, outcome) in found {
            if let Some(&at) = share.get(position) {
                (self.outcomes[at], any) = (Some(outcome), true);
            }
        }
        any
    }
}

fn new_folder() -> Result<TempDir> {
    Ok(TempDir::with_prefix("callcheck-")?)
}

fn compile_support(compiler: &Compiler, support: &Project) -> Result<TempDir> {
    let folder = new_folder()?;
    let transcript = run(compiler, support, folder.path(), &BATCH_OPTIONS)?;
    ensure!(
        transcript.succeeded(),
        "{} cannot compile callcheck's support modules: {}",
        compiler.ghc.name(),
        transcript.lines.join(" ").split_whitespace().take(60).collect::<Vec<_>>().join(" ")
    );
    Ok(folder)
}

/// Writes the project's files, and runs its commands until one fails.
fn run(
    compiler: &Compiler,
    project: &Project,
    folder: &Path,
    options: &[&str],
) -> Result<Transcript> {
    for (name, text) in &project.files {
        fs::write(folder.join(name), text)?;
    }
    let mut transcript = Transcript::default();
    for arguments in &project.commands {
        let mut command = compiler.ghc.command();
        command.args(COMMON_OPTIONS).args(options).args(arguments);
        // A GHC that crashes leaves its temporary files behind.
        command.current_dir(folder).env("TMPDIR", folder).env_remove("GHCRTS");
        transcript = listen(Child::spawn(command)?)?;
        if !transcript.succeeded() {
            break;
        }
    }
    Ok(transcript)
}

fn listen(mut ghc: Child) -> Result<Transcript> {
    let (mut transcript, mut patience) = (Transcript::default(), COMPILING);
    while transcript.lines.len() < MOST_LINES {
        match ghc.next_event(patience)? {
            Event::Line(line) => {
                if is_proof(&line) {
                    patience = RUNNING;
                }
                transcript.lines.push(line);
            }
            Event::Ended(status) => return Ok(Transcript { status: Some(status), ..transcript }),
            Event::Stalled => break,
        }
    }
    Ok(transcript)
}
