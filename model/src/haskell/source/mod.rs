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
use crate::haskell::program::{Loader, Program, Weather};
use crate::haskell::step::Side;

const SPLICE: &str = "{-# LANGUAGE TemplateHaskell #-}
module Splice where
import Language.Haskell.TH (runIO)
import Main (main)

$(runIO main >> return [])
";

/// How far [`Project::compile_only`] takes its programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// To bytecode and object code.
    Compile,
    /// On through the bytecode linker.
    Link,
}

/// Source files, with the way to run them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Project {
    /// Each file's name and text.
    pub files: Vec<(String, String)>,
    /// The arguments of each run of GHC, in order.
    pub commands: Vec<Vec<String>>,
    /// Lines that the last run must print, such as `Library is bytecode`. They show that GHC loaded
    /// each module as the kind of code that was asked for.
    pub load_reports: Vec<String>,
}

impl Project {
    /// The modules that a [`batch`](Self::batch) or a [`compile_only`](Self::compile_only) project
    /// expects to find compiled in its folder.
    pub fn support() -> Self {
        Self {
            files: vec![
                ("Support.hs".into(), support::SUPPORT.into()),
                ("Serve.hs".into(), support::SERVE.into()),
            ],
            commands: vec![words("-fprefer-byte-code Serve.hs -e ()")],
            load_reports: Vec::new(),
        }
    }

    /// One program that needs nothing but GHC. It prints its load reports, then its outcome.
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

    /// Compiles the programs as far as `stage`, and runs none. Each gets modules of its own, whose
    /// names [`unit_of`] maps to its position. GHC goes on after a panic, so one run finds every program that causes one.
    pub fn compile_only(programs: &[&Program], dialect: Dialect, stage: Stage) -> Self {
        let mut definitions = Definitions::default();
        for program in programs {
            definitions.begin_unit(program.mode);
            entry(program, dialect, &mut definitions);
        }
        let mut project = Self { files: definitions.haskell_files(dialect), ..Self::default() };
        let names: Vec<_> = project.files.iter().map(|(name, _)| name.as_str()).collect();
        let (mut script, mut objects) = (format!(":load {}\n", names.join(" ")), "");
        if stage == Stage::Link {
            objects = project.add_cmm(&definitions, dialect);
            script += &linking_script(&definitions);
        }
        project.files.push(("screen.ghci".into(), script));
        project.commands.push(words(&format!(
            "-v1 -fkeep-going -fprefer-byte-code -ghci-script screen.ghci {objects} -e ()"
        )));
        project
    }

    /// Adds the Cmm file, if there is one, and gives the name of its object file.
    fn add_cmm(&mut self, definitions: &Definitions, dialect: Dialect) -> &'static str {
        let Some(text) = definitions.cmm() else { return "" };
        self.files.push(("Prim.cmm".into(), text));
        self.commands.push(words(&format!("-c {} -fPIC Prim.cmm -o Prim.o", dialect.way())));
        "Prim.o"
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
        let mut project = Self {
            files: definitions.haskell_files(dialect),
            commands: Vec::new(),
            load_reports: definitions.modules().map(load_report).collect(),
        };
        project.files.push(("Main.hs".into(), main));
        let objects = project.add_cmm(definitions, dialect);
        let make = format!("--make {} -no-link -fprefer-byte-code {objects}", dialect.way());
        if loader == Loader::Interface {
            project.commands.push(words(&format!("{make} Main.hs")));
        }
        if loader.is_splice() {
            project.files.push(("Splice.hs".into(), SPLICE.into()));
            project.commands.push(words(&format!("{make} Splice.hs")));
        } else {
            project.commands.push(words(&format!("-fprefer-byte-code {objects} Main.hs -e main")));
        }
        project
    }
}

/// GHCi commands that link each bytecode module under a heading. Object code goes first and all
/// at once, since each time takes a run of the system's linker.
fn linking_script(definitions: &Definitions) -> String {
    let witness = |module| format!("{module}.witness{module}");
    let (native, bytecode): (Vec<_>, Vec<_>) =
        definitions.modules().partition(|module| module.side == Side::Native);
    let objects: Vec<_> = native.into_iter().map(witness).collect();
    let link =
        |module| format!("Prelude.putStrLn \"[] Linking {module}\"\n{} ()\n", witness(module));
    let links: String = bytecode.into_iter().map(link).collect();
    format!(
        "Prelude.putStrLn \"[] Linking objects\"\nPrelude.length [{}]\n{links}",
        objects.join(", ")
    )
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

fn load_report(module: Module) -> String {
    format!("{module} is {}", if module.side == Side::Native { "native code" } else { "bytecode" })
}

fn words(command: &str) -> Vec<String> {
    command.split_whitespace().map(str::to_owned).collect()
}
