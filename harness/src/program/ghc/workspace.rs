//! Runs programs in batches, so that each gets an observation whatever the others do.

use std::fs;
use std::path::Path;

use anyhow::Result;
use callcheck_model::ghci::Limit;
use callcheck_model::haskell::Program;
use callcheck_model::haskell::source::{Project, Stage, share_a_run};
use tempfile::TempDir;

use super::observation::{Observation, Transcript, stage_of};
use super::toolchain::{BatchConditions, Toolchain};
use crate::program::scratch::scratch_folder;
use crate::stop;

/// One job's use of a GHC. A deadline leaves the observations so far standing.
pub struct Workspace<'a> {
    toolchain: &'a Toolchain,
    /// Holds the compiled support modules, from the first batch on.
    folder: Option<TempDir>,
}

impl<'a> Workspace<'a> {
    pub fn new(toolchain: &'a Toolchain) -> Self {
        Self { toolchain, folder: None }
    }

    /// Runs each program as its reproducer would be run.
    pub fn run_each_alone(&mut self, programs: &[&Program]) -> Result<Vec<Option<Observation>>> {
        let run_alone = |program: &&Program| {
            let project = Project::standalone(program, self.toolchain.dialect);
            let transcript = self.toolchain.run(&project, scratch_folder()?.path(), None)?;
            stop::check().map(|()| Some(transcript.observation(&project.load_reports)))
        };
        programs.iter().map(run_alone).collect()
    }

    /// The heading of the first complaint of a lint that the program's mode turns on.
    pub fn lint(&mut self, program: &Program) -> Result<Option<String>> {
        let project = Project::compile_only(&[program], self.toolchain.dialect, Stage::Compile);
        let lines = self.run_beside_support(&project, BatchConditions::default())?.lines;
        let is_heading = |line: &&String| line.to_lowercase().contains("lint error");
        Ok(lines.iter().find(is_heading).map(|line| line.trim_matches(['*', ' ']).to_owned()))
    }

    /// Runs nothing, and gives an observation only to the programs that fail on the way to `stage`.
    pub fn compile_each(
        &mut self,
        programs: &[&Program],
        stage: Stage,
    ) -> Result<Vec<Option<Observation>>> {
        let mut work = Work::new(programs, BatchConditions::default());
        self.weed_out(&mut work, &Vec::from_iter(0..programs.len()), stage)?;
        Ok(work.observations)
    }

    /// Gives every program an observation, as far as time and `conditions` allow.
    pub fn run_together(
        &mut self,
        programs: &[&Program],
        conditions: BatchConditions,
    ) -> Result<Vec<Option<Observation>>> {
        let mut work = Work::new(programs, conditions);
        let mut order: Vec<_> = (0..programs.len()).collect();
        order.sort_by_key(|&at| programs[at].mode);

        // These are expected not to compile, and would take the others with them.
        let version = self.toolchain.version();
        let is_doomed = |&at: &usize| {
            programs[at]
                .limit(self.toolchain.dialect.target, version)
                .is_some_and(|limit| limit != Limit::VectorInRegister)
        };
        stop::by(None, || {
            let doomed = Vec::from_iter(order.iter().copied().filter(is_doomed));
            self.weed_out(&mut work, &doomed, Stage::Compile)?;
            let mut groups =
                order.chunk_by(|&one, &next| share_a_run(programs[one], programs[next]));
            groups.try_for_each(|group| self.resolve(&mut work, group, None))
        })?;
        Ok(work.observations)
    }

    /// Gives an observation to each program of `group` that has none. [`weed_out`](Self::weed_out) has
    /// already dealt with those that fail on the way to the stage `weeded`.
    fn resolve(&mut self, work: &mut Work, group: &[usize], weeded: Option<Stage>) -> Result<()> {
        let group = work.unresolved(group);
        if group.is_empty() {
            return Ok(());
        }
        let project = Project::batch(&work.select(&group), self.toolchain.dialect);
        let transcript = self.run_beside_support(&project, work.conditions)?;
        let has_progressed = work.record(&group, transcript.observations(&project.load_reports));
        if transcript.is_cut_short {
            return stop::check();
        }
        if has_progressed {
            return self.resolve(work, &group, weeded);
        }
        if let [only] = group[..] {
            work.observations[only] = Some(transcript.observation(&project.load_reports));
            return Ok(());
        }
        let stage = stage_of(&transcript.lines.concat());
        if Some(stage) > weeded && self.weed_out(work, &group, stage)? {
            return self.resolve(work, &group, Some(stage));
        }
        // GHC died, or fails only when it is asked to run the programs.
        let (first, second) = group.split_at(group.len() / 2);
        self.resolve(work, first, weeded.max(Some(stage)))?;
        self.resolve(work, second, weeded.max(Some(stage)))
    }

    /// Gives an observation to each program of `group` that fails on the way to `stage`, and says
    /// whether any does.
    fn weed_out(&mut self, work: &mut Work, group: &[usize], stage: Stage) -> Result<bool> {
        if group.is_empty() {
            return Ok(false);
        }
        let programs = work.programs;
        let alike: Vec<_> =
            group.chunk_by(|&one, &next| programs[one].compiles_like(programs[next])).collect();
        let firsts: Vec<_> = alike.iter().map(|run| programs[run[0]]).collect();
        let project = Project::compile_only(&firsts, self.toolchain.dialect, stage);
        let mut refusals =
            self.run_beside_support(&project, BatchConditions::default())?.refusals();
        stop::check()?;
        refusals.retain(|position, _| *position < alike.len());
        for (position, observation) in &refusals {
            alike[*position]
                .iter()
                .for_each(|&at| work.observations[at] = Some(observation.clone()));
        }
        Ok(!refusals.is_empty())
    }

    fn run_beside_support(
        &mut self,
        project: &Project,
        conditions: BatchConditions,
    ) -> Result<Transcript> {
        let support = Project::support();
        let folder = match &mut self.folder {
            Some(folder) => folder.path(),
            empty => empty.insert(self.toolchain.compile_support(&support)?).path(),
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
        self.toolchain.run(project, folder, Some(conditions))
    }
}

/// Programs, and the observations so far. A *group* is a list of positions in both.
struct Work<'a> {
    programs: &'a [&'a Program],
    observations: Vec<Option<Observation>>,
    conditions: BatchConditions,
}

impl<'a> Work<'a> {
    fn new(programs: &'a [&'a Program], conditions: BatchConditions) -> Self {
        Self { programs, observations: vec![None; programs.len()], conditions }
    }

    fn unresolved(&self, group: &[usize]) -> Vec<usize> {
        group.iter().copied().filter(|&at| self.observations[at].is_none()).collect()
    }

    fn select(&self, group: &[usize]) -> Vec<&Program> {
        group.iter().map(|&at| self.programs[at]).collect()
    }

    /// Takes observations by position in `group`, and says whether there were any.
    fn record(
        &mut self,
        group: &[usize],
        found: impl IntoIterator<Item = (usize, Observation)>,
    ) -> bool {
        let mut any = false;
        for (position, observation) in found {
            if let Some(&at) = group.get(position) {
                (self.observations[at], any) = (Some(observation), true);
            }
        }
        any
    }
}
