//! A GHC as a subject, and what each batch of a hunt gives it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use callcheck_model::choices::Choices;
use callcheck_model::ghci::Target;
use callcheck_model::haskell::source::Dialect;
use callcheck_model::haskell::{Mix, Program, frame_probes, plain_signatures};

use super::compiler::Ghc;
use super::reproducer;
use super::runner::ProgramRunner;
use super::toolchain::Toolchain;
use crate::program::child::Child;
use crate::subject::{Draw, Runner, Selection, Subject};
use crate::verdict::ReproducerFile;

/// The first GHC with `-fprefer-byte-code` and `control0#`.
const OLDEST: [u32; 2] = [9, 6];
const PATIENCE: Duration = Duration::from_secs(20);

const PROGRAMS_IN_CONTEXT: usize = 100;
const SIGNATURES: usize = 500;
/// One batch in this many is of plain signatures: flat tuples that are only returned.
const PLAIN_EVERY: u64 = 24;
/// The batches between which the *frame probes* are divided: programs that read `call_info` and the
/// GC bitmap from a live frame. They come early, but not so early that a short hunt runs nothing else.
const PROBE_BATCHES: [u64; 2] = [2, 5];

/// A GHC that can run programs.
pub struct GhcSubject(Toolchain);

impl GhcSubject {
    /// Asks `program` what it is and what it can do.
    pub fn new(program: &Path) -> Result<Self> {
        let ghc = Ghc::probe(program)?;
        let name = ghc.name();
        ensure!(ghc.version[..] >= OLDEST[..], "{name} is too old: programs need GHC 9.6 or later");
        ensure!(ghc.info("Have interpreter") != Some("NO"), "{name} has no interpreter");
        if let Some(target) = ghc.info("Target platform") {
            let host = Target::HOST.name;
            ensure!(target.starts_with(host), "{name} is for {target}: programs need {host}");
        }
        let mut command = ghc.command();
        command.arg("--show-options");
        let options = Child::run(command, PATIENCE)?;
        let dialect = Dialect::new(&options, ghc.info("GHC Dynamic") == Some("YES"), Target::HOST);
        Ok(Self(Toolchain { ghc, dialect }))
    }
}

impl Subject<Program> for GhcSubject {
    fn name(&self) -> String {
        self.0.ghc.name()
    }

    fn selection(&self) -> Selection {
        Selection::Ghc(self.0.ghc.given.clone())
    }

    fn generate<'a>(&'a self, number: u64, mut choices: Choices<'a>) -> Draw<'a, Program> {
        let dialect = self.0.dialect;
        let all_of = |name, programs: Vec<Program>| Draw {
            counted_as: Some(name),
            wanted: programs.len(),
            cases: Box::new(programs.into_iter()),
        };
        if let Some(turn) = PROBE_BATCHES.iter().position(|it| *it == number) {
            let probes =
                frame_probes(&mut choices, dialect.quickest_mode(), dialect.target).into_iter();
            let probes = probes.skip(turn).step_by(PROBE_BATCHES.len()).collect();
            return all_of("call_info words and GC bitmaps read from live frames", probes);
        }
        if number % PLAIN_EVERY == PLAIN_EVERY / 2 {
            let programs = plain_signatures(&mut choices, SIGNATURES, dialect.quickest_mode());
            return all_of("plain signature checks", programs);
        }
        let mix = Mix::new(&mut choices, dialect);
        let programs = (0..PROGRAMS_IN_CONTEXT).flat_map(move |_| mix.programs(&mut choices));
        Draw {
            counted_as: Some("programs in context"),
            wanted: PROGRAMS_IN_CONTEXT,
            cases: Box::new(programs),
        }
    }

    fn reproducer(&self, program: &Program) -> Vec<ReproducerFile> {
        let dialect = self.0.dialect;
        dialect.adapt(program).map_or(Vec::new(), |it| reproducer::files(&it, dialect))
    }

    fn start(&self) -> Result<Box<dyn Runner<Program> + '_>> {
        Ok(Box::new(ProgramRunner::new(&self.0)))
    }
}
