//! The list of conventions. A new one is added here and nowhere else.

use anyhow::Result;

use crate::engine::Options;
use crate::machine::mutate::Score;
use crate::subject::{Case, Selection};

/// Work that is done once for each convention.
pub trait Visitor {
    /// Does it for the convention whose cases are `C`.
    fn visit<C: Case>(&mut self) -> Result<()>;
}

/// Visits the conventions whose subjects are machine code.
pub fn machine_level(visitor: &mut impl Visitor) -> Result<()> {
    visitor.visit::<crate::machine::ghci::FrameCase>()?;
    visitor.visit::<crate::machine::cmucl::Case>()
}

/// Visits the conventions whose subjects are compilers.
pub fn program_level(visitor: &mut impl Visitor) -> Result<()> {
    visitor.visit::<callcheck_model::haskell::Program>()?;
    visitor.visit::<crate::program::lisp::FormCase>()
}

/// Visits every convention.
pub fn all(visitor: &mut impl Visitor) -> Result<()> {
    machine_level(visitor)?;
    program_level(visitor)
}

/// Mutates the machine code that `selection` stands for.
pub fn mutate(selection: &Selection, options: &Options, score: &mut Score) -> Result<()> {
    crate::machine::ghci::Frames::mutable(selection)?
        .iter()
        .try_for_each(|it| score.mutate(it, options))?;
    crate::machine::cmucl::selected(selection)?.iter().try_for_each(|it| score.mutate(it, options))
}

/// The names of the built-in subjects, correct and faulty.
pub fn builtin_names() -> Vec<String> {
    crate::machine::ghci::builtin_names()
        .map(String::from)
        .chain(crate::machine::cmucl::builtin_names())
        .collect()
}

/// Every convention's name.
pub fn names() -> Vec<&'static str> {
    struct Names(Vec<&'static str>);
    impl Visitor for Names {
        fn visit<C: Case>(&mut self) -> Result<()> {
            self.0.push(C::CONVENTION);
            Ok(())
        }
    }
    let mut names = Names(Vec::new());
    all(&mut names).map_or_else(|_| Vec::new(), |()| names.0)
}
