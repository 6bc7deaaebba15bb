//! Confirms a failure and works out its cause.

use std::collections::BTreeSet;

use anyhow::Result;
use callcheck_model::lisp::vocabulary;

use super::case::FormCase;
use super::hunt::SIGNALS_TO_CONFIRM;
use super::session::{Driver, Observation, Request, Stage};
use crate::verdict::{Failure, Verdict};

pub(super) fn agrees(case: &FormCase, seen: &Observation) -> bool {
    matches!(seen, Observation::Returned(outcome) if outcome == case.form.outcome())
}

/// Runs a case that has failed once, alone in a fresh Lisp.
pub(super) fn examine(driver: &Driver, case: &FormCase) -> Result<Verdict> {
    let request = Request { case, signals: SIGNALS_TO_CONFIRM, reports_stages: true };
    let mut session = driver.start()?;
    session.send([request]);
    let seen = session.receive(request)?;
    if agrees(case, &seen) {
        return Ok(Verdict::NotRun("it failed once, but not again in a fresh Lisp".to_owned()));
    }
    let kind = match &seen {
        Observation::Returned(_)
        | Observation::Unprintable
        | Observation::Died { stage: Stage::Printing, .. } => "wrong-value",
        Observation::CompilerError { .. } | Observation::Died { stage: Stage::Compiling, .. } => {
            "compiler-error"
        }
        Observation::Hung(_) => "hang",
        _ => "crash",
    };
    let (symptom, cause) = match &seen {
        Observation::CompilerError { functions, .. } => {
            let place = functions[..functions.len().min(2)].join(" < ");
            (place.clone(), place)
        }
        _ => {
            let symbols = case.form.datum().parts().filter_map(|part| part.symbol());
            let words: BTreeSet<_> =
                symbols.filter(|name| vocabulary().any(|it| it == *name)).collect();
            ("miscompiled".to_owned(), Vec::from_iter(words).join(" "))
        }
    };
    let summary = format!("{seen:.200?}");
    Ok(Failure { kind: kind.to_owned(), symptom, cause, summary, ..Failure::default() }.into())
}
