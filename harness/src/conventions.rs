//! The conventions, and the subjects of each.

use anyhow::Result;
use callcheck_model::haskell::Program;

use crate::engine::Options;
use crate::machine::cmucl::{self, LiftedLisp};
use crate::machine::ghci::{self, FrameCase, Frames};
use crate::machine::mutate::Score;
use crate::machine::{Isolated, Machine};
use crate::program::ghc::GhcSubject;
use crate::program::lisp::{FormCase, LispSubject};
use crate::subject::{Case, Selection, Subjects};

/// A kind of case, with the subjects that run it.
pub trait Convention: Case {
    /// Those that `selection` stands for; none if it is for another convention.
    fn subjects(selection: &Selection) -> Result<Subjects<Self>>;
}

impl Convention for FrameCase {
    fn subjects(selection: &Selection) -> Result<Subjects<Self>> {
        Ok(isolated(Frames::selected(selection)?))
    }
}

impl Convention for cmucl::Case {
    fn subjects(selection: &Selection) -> Result<Subjects<Self>> {
        match selection {
            Selection::Lisp(program) => Ok(vec![Box::new(LiftedLisp::new(program)?)]),
            _ => Ok(isolated(cmucl::selected(selection)?)),
        }
    }
}

impl Convention for Program {
    fn subjects(selection: &Selection) -> Result<Subjects<Self>> {
        let Selection::Ghc(program) = selection else { return Ok(Vec::new()) };
        Ok(vec![Box::new(GhcSubject::new(program)?)])
    }
}

impl Convention for FormCase {
    fn subjects(selection: &Selection) -> Result<Subjects<Self>> {
        let Selection::Lisp(program) = selection else { return Ok(Vec::new()) };
        Ok(vec![Box::new(LispSubject::new(program)?)])
    }
}

fn isolated<M: Machine + 'static>(machines: Vec<M>) -> Subjects<M::Case> {
    machines.into_iter().map(|machine| Box::new(Isolated::new(machine)) as _).collect()
}

/// Work that is done once for each convention.
pub trait Visitor {
    /// Does it for the convention whose cases are `C`.
    fn visit<C: Convention>(&mut self) -> Result<()>;
}

/// Visits the conventions whose subjects are machine code.
pub fn machine_level(visitor: &mut impl Visitor) -> Result<()> {
    visitor.visit::<FrameCase>()?;
    visitor.visit::<cmucl::Case>()
}

/// Visits the conventions whose subjects are compilers.
pub fn program_level(visitor: &mut impl Visitor) -> Result<()> {
    visitor.visit::<Program>()?;
    visitor.visit::<FormCase>()
}

/// Visits every convention.
pub fn all(visitor: &mut impl Visitor) -> Result<()> {
    machine_level(visitor)?;
    program_level(visitor)
}

/// Mutates the machine code that `selection` stands for.
pub fn mutate(selection: &Selection, options: &Options, score: &mut Score) -> Result<()> {
    Frames::mutable(selection)?.iter().try_for_each(|it| score.mutate(it, options))?;
    cmucl::selected(selection)?.iter().try_for_each(|it| score.mutate(it, options))
}

/// The names of the built-in subjects, correct and faulty.
pub fn builtin_names() -> Vec<String> {
    ghci::builtin_names().map(String::from).chain(cmucl::builtin_names()).collect()
}
