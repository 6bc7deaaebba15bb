//! A real Lisp's compiler as a subject at machine level.
//!
//! Functions are compiled when a case first needs them. Cases run in a sandboxed worker process,
//! which cannot talk to the Lisp. So each batch is compiled first, and then run in a new worker
//! that inherits its code.

mod declaration;
mod extractor;
mod source;

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use callcheck_model::choices::Choices;
use callcheck_model::cmucl::Case;
use callcheck_model::cmucl::sweep::Space;
use callcheck_native::emit::cmucl::{Definition, Lifted, Protocol, Variant};
use callcheck_native::host::cpu::Mode;
use rustc_hash::FxHashSet;

use super::builtin;
use super::calls::Calls;
use super::executor::Library;
use super::translation::Translation;
use crate::machine::{Isolated, Machine};
use crate::program::lisp::compiler::Compiler;
use crate::subject::{Batch, Draw, Runner, Selection, Subject, SweepPlan, Tally};
use crate::verdict::{Failure, Verdict};
use extractor::Extractor;

const RANDOM_CASES_PER_BATCH: usize = 64;

/// The code that one Lisp compiles, run against itself and against the model's.
pub struct LiftedLisp {
    compiler: Compiler,
    /// The built-in code for the same protocol, with an empty library.
    counterpart: Isolated<Calls>,
    /// Every definition so far, with its code if it can be lifted.
    known: Mutex<HashMap<Definition, Option<Arc<Lifted>>>>,
}

impl LiftedLisp {
    /// Asks `program` which Lisp it is, and for its convention. If the model cannot follow that
    /// convention, every case is reported as not run.
    pub fn new(program: &Path) -> Result<Self> {
        let compiler = Compiler::identify(program)?;
        let name = format!("{}/lifted", compiler.name());
        let mut calls = match declaration::interpret(
            compiler.implementation(),
            &Extractor::declaration(&compiler)?,
        ) {
            Ok((variant, convention)) => {
                Calls::new(name, Selection::Lisp(program.into()), variant, convention)?
            }
            Err(unknown) => {
                // Nothing will run, so any variant will do.
                let variant = Variant::new(Protocol::Carry, Mode::Long, 0);
                let convention = builtin::rules(&variant);
                Calls::new(name, Selection::Lisp(program.into()), variant, convention)?.not_run(
                    format!(
                        "the Lisp follows a convention that callcheck does not know: {unknown}"
                    ),
                )
            }
        };
        (calls.space, calls.library) = (Arc::new(Space::full_calls()), Some(Library::default()));
        Ok(Self { compiler, counterpart: Isolated::new(calls), known: Mutex::default() })
    }
}

impl Subject<Case> for LiftedLisp {
    fn name(&self) -> String {
        self.counterpart.name()
    }

    fn selection(&self) -> Selection {
        self.counterpart.selection()
    }

    fn sweep_plan(&self) -> SweepPlan {
        self.counterpart.sweep_plan()
    }

    fn generate<'a>(&'a self, number: u64, choices: Choices<'a>) -> Draw<'a, Case> {
        Draw { wanted: RANDOM_CASES_PER_BATCH, ..self.counterpart.generate(number, choices) }
    }

    fn decode(&self, bytes: &[u8]) -> Vec<Case> {
        self.counterpart.decode(bytes)
    }

    fn start(&self) -> Result<Box<dyn Runner<Case> + '_>> {
        Ok(Box::new(Lifter { subject: self, extractor: None }))
    }
}

/// One job, with a Lisp of its own.
struct Lifter<'a> {
    subject: &'a LiftedLisp,
    extractor: Option<Extractor>,
}

/// The definitions of some cases.
#[derive(Default)]
struct Needs {
    translation: Translation,
    definitions: FxHashSet<Definition>,
}

impl Needs {
    fn add(&mut self, case: &Case) {
        self.translation.rewrite(case);
        for unit in self.translation.functions() {
            if !self.definitions.contains(&unit.definition) {
                self.definitions.insert(unit.definition.clone());
            }
        }
    }
}

impl Lifter<'_> {
    /// The subject with all of `needs` that can be lifted, and how many functions were new.
    fn equipped_for(&mut self, needs: Needs) -> Result<(Isolated<Calls>, u64)> {
        let (known, mut calls) = (&self.subject.known, self.subject.counterpart.machine().clone());
        if calls.obstacle().is_some() {
            return Ok((Isolated::new(calls), 0));
        }
        let (mut wanted, mut requests) = (Vec::new(), Vec::new());
        for definition in &needs.definitions {
            if !known.lock().unwrap().contains_key(definition) {
                match source::request(definition, &calls.convention) {
                    Some(request) => {
                        wanted.push(definition.clone());
                        requests.push(request);
                    }
                    None => drop(known.lock().unwrap().insert(definition.clone(), None)),
                }
            }
        }
        let mut new = 0;
        if !requests.is_empty() {
            let mut extractor = self
                .extractor
                .take()
                .map_or_else(|| Extractor::start(&self.subject.compiler), Ok)?;
            let lifted = extractor.lift(&calls.variant, &requests)?;
            self.extractor = Some(extractor);
            let mut known = known.lock().unwrap();
            for (definition, code) in wanted.into_iter().zip(lifted) {
                new += u64::from(known.insert(definition, Some(Arc::new(code))).is_none());
            }
        }
        let known = known.lock().unwrap();
        let code = |definition| known[&definition].clone().map(|code| (definition, code));
        calls.library = Some(needs.definitions.into_iter().filter_map(code).collect());
        Ok((Isolated::new(calls), new))
    }
}

impl Runner<Case> for Lifter<'_> {
    fn check(&mut self, cases: &[Case]) -> Result<Vec<Verdict>> {
        let mut needs = Needs::default();
        cases.iter().for_each(|case| needs.add(case));
        self.equipped_for(needs)?.0.start()?.check(cases)
    }

    fn check_in_place(&mut self, batch: Batch) -> Result<Option<Tally<Case>>> {
        let Batch::Sweep(index) = batch else { return Ok(None) };
        let mut needs = Needs::default();
        let _ = self.subject.counterpart.machine().sweep(index, |case| {
            needs.add(case);
            ControlFlow::Continue(())
        });
        let (subject, new) = self.equipped_for(needs)?;
        let mut tally = subject.start()?.check_in_place(batch)?;
        tally.iter_mut().for_each(|it| it.counts.extend([("functions lifted".into(), new)]));
        Ok(tally)
    }

    fn cases_per_check(&self) -> usize {
        8
    }

    fn is_conclusive(&self, failure: &Failure) -> bool {
        !matches!(failure.kind.as_str(), "hang" | "crash")
    }
}
