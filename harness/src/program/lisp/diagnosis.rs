//! Holds an observation against the model, and puts a disagreement into words.

use callcheck_model::lisp::Outcome;

use super::case::FormCase;
use super::server::{Effort, Observation};
use crate::subject::Case;
use crate::verdict::{Failure, Verdict};

const COMPILER_ERROR: &str = "compiler-error";

pub(super) fn verdict(case: &FormCase, seen: &Observation) -> Verdict {
    const MISCOMPILED: &str = Failure::MISCOMPILED;
    let expected = case.form.outcome();
    let (kind, symptom, what) = match seen {
        Observation::Returned(outcome) if outcome == expected => return Verdict::Agrees,
        Observation::Returned(outcome) => ("wrong-value", MISCOMPILED, contrast(expected, outcome)),
        Observation::Garbled(how) => ("wrong-value", MISCOMPILED, how.clone()),
        Observation::Signalled(condition) => ("crash", MISCOMPILED, format!("signals {condition}")),
        Observation::Died(how) => ("crash", MISCOMPILED, format!("kills the Lisp ({how})")),
        Observation::Hung => (
            "hang",
            "hang",
            format!("takes over {} s to compile and run", Effort::CONFIRM.time_for(case).as_secs()),
        ),
        Observation::CompilerError { place, .. } => {
            (COMPILER_ERROR, place.as_str(), format!("breaks the compiler in {place}"))
        }
    };
    let features = Vec::from_iter(case.features()).join(", ");
    let features = if features.is_empty() { "only plain calls" } else { &features };
    let (cause, summary) = match kind {
        COMPILER_ERROR => (symptom.to_owned(), format!("a conforming form {what}")),
        _ => (format!("{symptom}: {features}"), format!("a form with {features} {what}")),
    };
    let observed = match seen {
        Observation::Returned(outcome) => describe(outcome),
        Observation::CompilerError { message, .. } => format!("{message:.400}"),
        _ => format!("it {what}"),
    };
    let detail = format!(
        "policy:   {}\nexpected: {}\nobserved: {observed}",
        case.policy,
        describe(expected)
    );
    let (kind, symptom) = (kind.to_owned(), symptom.to_owned());
    Failure { kind, symptom, cause, summary, detail, label: None }.into()
}

fn contrast(expected: &Outcome, seen: &Outcome) -> String {
    let (verb, seen, expected) = match seen.values == expected.values {
        true => ("notes", &seen.notes, &expected.notes),
        false => ("returns", &seen.values, &expected.values),
    };
    format!("{verb} {} instead of {}", brief(seen), brief(expected))
}

fn describe(outcome: &Outcome) -> String {
    match outcome.notes.as_str() {
        "nil" => format!("values {}", listed(&outcome.values)),
        notes => format!("values {}, notes {notes}", listed(&outcome.values)),
    }
}

/// An empty list of values must not be taken for the one value `nil`.
fn listed(list: &str) -> &str {
    if list == "nil" { "()" } else { list }
}

fn brief(list: &str) -> String {
    const LONGEST: usize = 40;
    format!("{:.LONGEST$}{}", listed(list), if list.len() > LONGEST { "..." } else { "" })
}
