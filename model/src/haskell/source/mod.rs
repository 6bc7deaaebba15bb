//! From programs to Haskell and Cmm files, and the GHC commands that run them.
//!
//! | Module | Code | Holds |
//! |---|---|---|
//! | `Support` | native | what every program needs to make, disturb and print values |
//! | `Native`, `Library`, `Bytecode` | as its [`Side`] says | the programs' functions and types |
//! | `Main` | bytecode | the applications that join those functions |
//!
//! Native code cannot import bytecode, so it takes such a function as an argument from `Main`.

mod cmm;
mod constructor;
mod definitions;
mod dialect;
mod leaf;
mod steps;
mod support;
mod writer;

pub use self::definitions::unit_of;
use self::definitions::{Definitions, Module};
pub use self::dialect::Dialect;
use self::writer::Writer;
use super::{Loader, Program, Side, Weather};

const SPLICE: &str = "{-# LANGUAGE TemplateHaskell #-}
module Splice where
import Language.Haskell.TH (runIO)
import Main (main)

$(runIO main >> return [])
";

/// Source files, with the way to run them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Project {
    /// Each file's name and text.
    pub files: Vec<(String, String)>,
    /// The arguments of each run of GHC, in order.
    pub commands: Vec<Vec<String>>,
    /// The lines by which the last run proves what kind of code each module is.
    pub proofs: Vec<String>,
}

impl Project {
    /// The modules that a [`batch`](Self::batch) or a [`screening`](Self::screening) expects to
    /// find compiled in its folder.
    pub fn support() -> Self {
        Self {
            files: vec![
                ("Support.hs".into(), support::SUPPORT.into()),
                ("Serve.hs".into(), support::SERVE.into()),
            ],
            commands: vec![words("-fprefer-byte-code Serve.hs -e ()")],
            proofs: Vec::new(),
        }
    }

    /// One program that needs nothing but GHC. It prints its proofs, then its outcome.
    pub fn standalone(program: &Program, dialect: Dialect) -> Self {
        let mut definitions = Definitions::default();
        definitions.begin_unit(program.mode);
        let main = format!("check {}", entry(program, dialect, &mut definitions));
        let mut project = Self::runnable(&definitions, program.mode.loader, dialect, "", &main);
        let support = support::needed_by(project.files.iter().map(|(_, text)| text.as_str()));
        project.files.push(("Support.hs".into(), support));
        project
    }

    /// Programs that [`share_a_run`], compiled together. Neighbours with the same mode share the
    /// functions that they have in common.
    pub fn batch(programs: &[&Program], dialect: Dialect) -> Self {
        let mut definitions = Definitions::default();
        let mut cases = Vec::new();
        for unit in programs.chunk_by(|one, next| one.mode == next.mode) {
            definitions.begin_unit(unit[0].mode);
            let case = |program| format!("Case {}", entry(program, dialect, &mut definitions));
            cases.extend(unit.iter().copied().map(case));
        }
        let main = format!("serve [{}]", cases.join(",\n    "));
        let loader = programs.first().map_or_else(Loader::default, |it| it.mode.loader);
        Self::runnable(&definitions, loader, dialect, "import Serve\n", &main)
    }

    /// Compiles each program in modules of its own, which [`unit_of`] maps to its position, and
    /// runs nothing. GHC goes on after a panic, so one run finds every program that causes one.
    pub fn screening(programs: &[&Program], dialect: Dialect) -> Self {
        let mut definitions = Definitions::default();
        for program in programs {
            definitions.begin_unit(program.mode);
            entry(program, dialect, &mut definitions);
        }
        let files = definitions.haskell_files(dialect);
        let mut command = words("-v1 -fkeep-going -fprefer-byte-code -e ()");
        command.extend(files.iter().map(|(name, _)| name.clone()));
        Self { files, commands: vec![command], proofs: Vec::new() }
    }

    fn runnable(
        definitions: &Definitions,
        loader: Loader,
        dialect: Dialect,
        imports: &str,
        action: &str,
    ) -> Self {
        let each = |line: fn(Module) -> String| definitions.modules().map(line).collect::<String>();
        let main = format!(
            "{}module Main (main) where\nimport GHC.Exts\nimport Support\n{imports}{}\n\
             main :: IO ()\nmain = do\n{}  {action}\n",
            dialect.main_pragmas(loader),
            each(|module| format!("import {module}\n")),
            each(|module| format!("  describe \"{module}\" witness{module}\n")),
        );
        let mut files = definitions.haskell_files(dialect);
        files.push(("Main.hs".into(), main));

        let dynamic = if dialect.dynamic { "-dynamic" } else { "" };
        let mut commands = Vec::new();
        let mut objects = "";
        if let Some(text) = definitions.cmm() {
            files.push(("Prim.cmm".into(), text));
            commands.push(format!("-c {dynamic} -fPIC Prim.cmm -o Prim.o"));
            objects = "Prim.o";
        }
        let make = format!("--make {dynamic} -no-link -fprefer-byte-code {objects}");
        if loader == Loader::Interface {
            commands.push(format!("{make} Main.hs"));
        }
        if loader.is_splice() {
            files.push(("Splice.hs".into(), SPLICE.into()));
            commands.push(format!("{make} Splice.hs"));
        } else {
            commands.push(format!("-fprefer-byte-code {objects} Main.hs -e main"));
        }
        Self {
            files,
            commands: commands.iter().map(|command| words(command)).collect(),
            proofs: definitions.modules().map(proof).collect(),
        }
    }
}

/// Whether the same commands run both programs.
pub fn share_a_run(one: &Program, other: &Program) -> bool {
    let (one, other) = (one.mode.loader, other.mode.loader);
    one == other || !one.is_splice() && !other.is_splice()
}

/// The arguments of `check` for one program.
fn entry(program: &Program, dialect: Dialect, definitions: &mut Definitions) -> String {
    let weather = match program.weather {
        Weather::Calm => "calm",
        Weather::MinorCollection => "minorCollection",
        Weather::PendingCollection => "pendingCollection",
        Weather::MajorCollection => "majorCollection",
        Weather::ChunkBoundary => "chunkBoundary",
    };
    format!("{weather} {}", Writer::new(program, dialect, definitions).consumer())
}

fn proof(module: Module) -> String {
    format!("{module} is {}", if module.side == Side::Native { "native code" } else { "bytecode" })
}

fn words(command: &str) -> Vec<String> {
    command.split_whitespace().map(str::to_owned).collect()
}
