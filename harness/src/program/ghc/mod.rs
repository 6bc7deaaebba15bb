//! A real GHC as the subject of Haskell programs.
//!
//! Many programs are compiled together and run in forked processes. A program that is checked
//! alone runs as its own reproducer, so what is archived is exactly what was seen to fail.

mod causes;
mod compiler;
mod hunt;
mod judge;
mod outcome;
mod reproducer;
mod runner;
mod session;
mod traced;

use anyhow::Result;
use callcheck_model::haskell::{Program, survey};

use self::compiler::Compiler;
use crate::subject::{Case, Selection, Subjects};

impl Case for Program {
    const CONVENTION: &'static str = "haskell-program";

    fn validate(&self) -> Result<()> {
        Ok(Program::validate(self)?)
    }

    fn smaller(&self) -> Box<dyn Iterator<Item = Self> + '_> {
        Box::new(Program::smaller(self))
    }

    fn subjects(selection: &Selection) -> Result<Subjects<Self>> {
        let Selection::Ghc(program) = selection else { return Ok(Vec::new()) };
        Ok(vec![Box::new(Compiler::probe(program)?)])
    }
}

/// The programs that put a type, or a function's result and arguments, through every context.
pub fn cases_for_type(text: &str) -> Result<Vec<Program>> {
    Ok(survey(&text.parse()?)?)
}
