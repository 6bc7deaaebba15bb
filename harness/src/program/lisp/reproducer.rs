//! A Lisp file that shows a failure without callcheck. Running it is what confirms a failure.

use anyhow::Result;

use super::case::FormCase;
use super::compiler::{Compiler, Implementation};
use super::server::{ENVIRONMENT, Effort, MOST_STRAY_LINES, SHOW, SIGNALS, pathname};
use crate::program::child::Event;
use crate::program::scratch::{scratch_folder, write_file};
use crate::verdict::ReproducerFile;

const NAME: &str = "reproducer";
const COMPILE: &str = "(cl:compile cl:nil '";
const REPORT: &str = include_str!("report.lisp");
/// How the file's lines start: before it compiles the case, with what it saw, and if that is right.
const STARTED: &str = "expected: ";
const OBSERVED: &str = "observed: ";
const PASSED: &str = "The Lisp is right.";

pub(super) fn write(compiler: &Compiler, case: &FormCase) -> ReproducerFile {
    let command = match compiler.implementation() {
        Implementation::Cmucl => "cmucl -noinit -quiet -batch -load",
        Implementation::Sbcl => "sbcl --script",
    };
    let parts = case.form.parts_under(case.policy);
    let parts: Vec<_> = parts
        .map(|part| match part.operands_of("lambda") {
            Some(_) => format!("{COMPILE}{})", part.pretty(2 + COMPILE.len())),
            None => part.to_string(),
        })
        .collect();
    let (interrupts, observer) = match case.interrupted {
        true => (SIGNALS, format!("observe-under-signals {}", Effort::CONFIRM.signals)),
        false => ("", "observe-on-soiled-stack".to_owned()),
    };
    let support = [ENVIRONMENT, SHOW, interrupts, REPORT].join("\n");
    let functions =
        support.lines().filter_map(|line| line.strip_prefix("(defun ")?.split(' ').next());
    let expected = case.form.outcome();
    let text = format!(
        ";;; Found on {name}. The case is at the end; exit status 0 means that the Lisp is right.\n\
         ;;; Run: {command} {NAME}.lisp\n\n\
         (defpackage :reproducer (:use :common-lisp))\n(in-package :reproducer)\n\n\
         {support}\n\
         #+cmu (mapc #'compile '({functions}))\n\n\
         (expect \"({values} {notes})\")\n\n\
         ;; The case is read in a package with only these names, so it can reach nothing else.\n\
         (defpackage :case (:use) (:import-from :reproducer{imports}))\n(in-package :case)\n\n\
         (reproducer::report\n (reproducer::{observer}\n  {parts}))\n",
        imports =
            String::from_iter(case.form.imports(case.policy).iter().map(|it| format!(" :{it}"))),
        name = compiler.name(),
        functions = Vec::from_iter(functions).join(" "),
        values = expected.values,
        notes = expected.notes,
        parts = parts.join("\n  "),
    );
    ReproducerFile { name: format!("{NAME}.lisp"), text }
}

/// How a reproducer ends.
#[derive(PartialEq)]
pub(super) enum ReproducerResult {
    Passed,
    /// With what it said of the failure.
    Failed(String),
    Hung,
    /// The Lisp did not get as far as the case.
    Unstarted,
}

/// Has a fresh Lisp load the reproducer of `case`.
pub(super) fn run(compiler: &Compiler, case: &FormCase) -> Result<ReproducerResult> {
    let (folder, file) = (scratch_folder()?, write(compiler, case));
    write_file(folder.path(), &file.name, &file.text)?;
    let mut lisp = compiler.start()?;
    lisp.send(format!("(load {})\n", pathname(folder.path(), NAME)));
    let mut result = ReproducerResult::Unstarted;
    for _ in 0..MOST_STRAY_LINES {
        match lisp.next_event(Effort::CONFIRM.time_for(case))? {
            Event::Line(line) if line == PASSED => return Ok(ReproducerResult::Passed),
            Event::Line(line) if line.starts_with(STARTED) => {
                result = ReproducerResult::Failed("kills the Lisp that runs its reproducer".into());
            }
            Event::Line(line) => {
                if let Some(observed) = line.strip_prefix(OBSERVED) {
                    result =
                        ReproducerResult::Failed(format!("gives {observed:.80} in its reproducer"));
                }
            }
            Event::Stalled if result != ReproducerResult::Unstarted => {
                return Ok(ReproducerResult::Hung);
            }
            Event::Stalled | Event::Ended(_) => break,
        }
    }
    Ok(result)
}
