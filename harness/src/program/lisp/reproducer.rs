//! A Lisp file that shows a failure without callcheck. Running it is what confirms a failure.

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::case::FormCase;
use super::compiler::{Compiler, Dialect};
use super::session::{ENVIRONMENT, Effort, INTERRUPTS, MOST_STRAY_LINES, SHOW, pathname};
use crate::program::child::Event;
use crate::verdict::ReproducerFile;

const NAME: &str = "reproducer";
const REPORT: &str = include_str!("report.lisp");
/// What the file prints when it is about to compile the case, and when the Lisp has got it right.
const STARTED: &str = "expected: ";
const PASSED: &str = "The Lisp is right.";

pub(super) fn write(compiler: &Compiler, case: &FormCase) -> ReproducerFile {
    let command = match compiler.dialect() {
        Dialect::Cmucl => "cmucl -noinit -quiet -batch -load",
        Dialect::Sbcl => "sbcl --script",
    };
    let parts = case.form.parts_under(case.policy);
    let parts: Vec<_> = parts
        .map(|part| match part.operands_of("lambda") {
            Some(_) => format!("(compile nil '{})", part.pretty("  (compile nil '".len())),
            None => part.to_string(),
        })
        .collect();
    let (interrupts, observer) = match case.interrupted {
        true => (INTERRUPTS, format!("observe-under-signals {}", Effort::CONFIRM.signals)),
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
         (report\n ({observer}\n  {parts}))\n",
        name = compiler.name(),
        functions = Vec::from_iter(functions).join(" "),
        values = expected.values,
        notes = expected.notes,
        parts = parts.join("\n  "),
    );
    ReproducerFile { name: format!("{NAME}.lisp"), text }
}

/// How a reproducer ends.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Passed,
    Failed,
    Hung,
    /// The Lisp did not get as far as the case.
    Unstarted,
}

/// Has a fresh Lisp load `file`.
pub(super) fn run(compiler: &Compiler, case: &FormCase, file: &ReproducerFile) -> Result<Ending> {
    let folder = TempDir::with_prefix("callcheck-").context("cannot make a temporary folder")?;
    std::fs::write(folder.path().join(&file.name), &file.text)?;
    let mut lisp = compiler.start()?;
    lisp.send(format!("(load {})\n", pathname(folder.path(), NAME)));
    let mut ending = Ending::Unstarted;
    for _ in 0..MOST_STRAY_LINES {
        match lisp.next_event(Effort::CONFIRM.time_for(case))? {
            Event::Line(line) if line == PASSED => return Ok(Ending::Passed),
            Event::Line(line) if line.starts_with(STARTED) => ending = Ending::Failed,
            Event::Line(_) => {}
            Event::Stalled if ending == Ending::Failed => return Ok(Ending::Hung),
            Event::Stalled | Event::Ended(_) => break,
        }
    }
    Ok(ending)
}
