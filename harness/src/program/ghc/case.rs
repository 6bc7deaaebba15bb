//! A Haskell program as a case.

use anyhow::Result;
use callcheck_model::haskell::{self, Program, survey};

use crate::subject::{Case, Features};

impl Case for Program {
    const CONVENTION: &'static str = "haskell-program";
    const IS_MACHINE_LEVEL: bool = false;

    fn validate(&self) -> Result<()> {
        Ok(Program::validate(self)?)
    }

    fn smaller(&self) -> Box<dyn Iterator<Item = Self> + '_> {
        Box::new(Program::smaller(self))
    }

    fn merged(&self, one: &Self, other: &Self) -> Option<Self> {
        Program::merged(self, one, other)
    }

    fn features(&self) -> Features {
        haskell::Features::of(self).iter().map(|feature| feature.to_string()).collect()
    }
}

/// The programs that put a type, or a function's result and arguments, through every context.
pub fn cases_for_type(text: &str) -> Result<Vec<Program>> {
    Ok(survey(&text.parse()?)?)
}
