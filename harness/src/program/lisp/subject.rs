//! A Lisp as a subject.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::bench::Bench;
use super::case::FormCase;
use super::compiler::Compiler;
use super::hunt::Hunt;
use super::session::Driver;
use crate::engine::minimise::Failing;
use crate::subject::{Batch, Runner, Selection, Subject, Tally};
use crate::verdict::Verdict;

pub(super) struct Lisp {
    /// As the user gave it.
    program: PathBuf,
    driver: Driver,
}

impl Lisp {
    pub fn new(program: &Path) -> Result<Self> {
        let driver = Driver::build(Compiler::identify(program)?)?;
        Ok(Self { program: program.to_owned(), driver })
    }
}

impl Subject<FormCase> for Lisp {
    fn name(&self) -> String {
        self.driver.compiler.name()
    }

    fn selection(&self) -> Selection {
        Selection::Lisp(self.program.clone())
    }

    fn start(&self) -> Result<Box<dyn Runner<FormCase> + '_>> {
        let bench = Bench::new(&self.driver);
        Ok(Box::new(LispRunner { bench, hunt: Hunt::default() }))
    }
}

struct LispRunner<'a> {
    bench: Bench<'a>,
    hunt: Hunt,
}

impl Runner<FormCase> for LispRunner<'_> {
    fn check(&mut self, cases: &[FormCase]) -> Result<Vec<Verdict>> {
        self.bench.verdicts(cases)
    }

    fn explore(&mut self, batch: &Batch<FormCase>) -> Result<Tally<FormCase>> {
        self.hunt.explore(&mut self.bench, batch)
    }

    fn cases_per_check(&self) -> usize {
        1
    }

    fn shrink(
        &mut self,
        failing: &Failing<FormCase>,
        candidates: Vec<FormCase>,
    ) -> Result<Option<Failing<FormCase>>> {
        self.bench.shrink(failing, candidates)
    }
}
