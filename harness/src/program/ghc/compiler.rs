//! A GHC, with what it can do.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use callcheck_model::ghci::Version;
use callcheck_model::haskell::Program;
use callcheck_model::haskell::source::Dialect;

use super::causes::Causes;
use super::runner::ProgramRunner;
use crate::machine::ghci::compiler::Ghc;
use crate::program::child::Child;
use crate::subject::{Runner, Selection, Subject};

/// The first with `-fprefer-byte-code` and `control0#`.
const OLDEST: [u32; 2] = [9, 6];
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Compiler {
    pub ghc: Ghc,
    pub dialect: Dialect,
    pub causes: Causes,
}

impl Compiler {
    pub fn probe(program: &Path) -> Result<Self> {
        let ghc = Ghc::probe(program)?;
        let name = ghc.name();
        ensure!(ghc.version[..] >= OLDEST[..], "{name} is too old: programs need GHC 9.6 or later");
        ensure!(ghc.info("Have interpreter") != Some("NO"), "{name} has no interpreter");
        if let Some(target) = ghc.info("Target platform") {
            ensure!(target.starts_with("x86_64"), "{name} is for {target}: programs need x86_64");
        }
        let mut command = ghc.command();
        command.arg("--show-options");
        let options = Child::run(command, PATIENCE)?.text;
        let dialect = Dialect::new(&options, ghc.info("GHC Dynamic") == Some("YES"));
        Ok(Self { causes: Causes::new(ghc.version.clone()), ghc, dialect })
    }

    /// The generation of its convention, which decides its limits.
    pub fn convention(&self) -> Version {
        if self.ghc.version[0] < 10 { Version::Ghc9 } else { Version::Ghc10 }
    }
}

impl Subject<Program> for Compiler {
    fn name(&self) -> String {
        self.ghc.name()
    }

    fn selection(&self) -> Selection {
        Selection::Ghc(self.ghc.given.clone())
    }

    fn start(&self) -> Result<Box<dyn Runner<Program> + '_>> {
        Ok(Box::new(ProgramRunner::new(self)))
    }
}
