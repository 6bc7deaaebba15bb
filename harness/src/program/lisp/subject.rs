//! A Lisp as a subject.

use std::path::{Path, PathBuf};

use anyhow::Result;
use callcheck_model::choices::Choices;
use callcheck_model::lisp::{Policy, cross_calls};

use super::case::FormCase;
use super::compiler::Compiler;
use super::reproducer;
use super::runner::FormRunner;
use super::server::CompiledServer;
use super::switches::Sample;
use crate::subject::{Draw, Runner, Selection, Subject};
use crate::verdict::ReproducerFile;

const FORMS_PER_BATCH: usize = 120;
/// One batch in so many pairs a few callers with a few callees, and runs each pair under signals.
const BATCHES_PER_CROSSING: u32 = 8;
const CALLERS_PER_CROSSING: usize = 4;

/// A CMUCL or SBCL, ready to compile forms.
pub struct LispSubject {
    /// As the user gave it.
    program: PathBuf,
    server: CompiledServer,
    sample: Sample,
}

impl LispSubject {
    /// Asks `program` which Lisp it is, and has it compile the server.
    pub fn new(program: &Path) -> Result<Self> {
        let server = CompiledServer::new(Compiler::identify(program)?)?;
        Ok(Self { program: program.to_owned(), server, sample: Sample::default() })
    }
}

impl Subject<FormCase> for LispSubject {
    fn name(&self) -> String {
        self.server.compiler.name()
    }

    fn selection(&self) -> Selection {
        Selection::Lisp(self.program.clone())
    }

    fn generate<'a>(&'a self, _number: u64, mut choices: Choices<'a>) -> Draw<'a, FormCase> {
        if !choices.one_in(BATCHES_PER_CROSSING) {
            let cases = (0..FORMS_PER_BATCH).map(move |_| FormCase::random(&mut choices));
            return Draw { counted_as: None, wanted: FORMS_PER_BATCH, cases: Box::new(cases) };
        }
        let policy = Policy::random(&mut choices);
        let forms = cross_calls(&mut choices, CALLERS_PER_CROSSING);
        Draw {
            counted_as: Some("cases under signals"),
            wanted: forms.len(),
            cases: Box::new(forms.into_iter().map(move |form| FormCase {
                form,
                interrupted: true,
                policy,
            })),
        }
    }

    fn reproducer(&self, case: &FormCase) -> Vec<ReproducerFile> {
        vec![reproducer::write(&self.server.compiler, case)]
    }

    fn start(&self) -> Result<Box<dyn Runner<FormCase> + '_>> {
        Ok(Box::new(FormRunner::new(&self.server, &self.sample)))
    }
}
