//! Puts a failure into words: one line, the picture, the instructions that led to it, and the
//! symptom.
//!
//! The *cause* is coarse, so that one mistake is one finding. The *symptom* is what a mark covers,
//! so it is as fine as it can be while one faulty instruction gives the same for every word and
//! value. It is the cause, the frame, and the instruction to blame; or, if no instruction changed
//! the wrong place, that place.

use callcheck_model::ghci::Case;
use callcheck_native::host::process::signal_name;

use super::blame::{Blame, blame};
use super::diagnosis::{Cause, Diagnosis};
use super::executor::Executor;
use super::picture::Picture;
use crate::verdict::{Failure, Verdict};

/// Describes the run of `case` that `executor` has just made.
pub(super) fn verdict(executor: &mut Executor, case: &Case) -> Verdict {
    let Some(failed) = executor.failed else { return Verdict::Agrees };
    let diagnosis = Diagnosis::of(executor, failed);
    if let Diagnosis::NoFrame = diagnosis {
        return Verdict::NotRun("the subject has no frame for a step of the case".into());
    }
    let at = *executor.scene.geometry();
    let Cause { kind, values, frames } = diagnosis.cause(executor, failed);
    let cause = format!("{kind} in {values}{frames}");
    let failure = |evidence: String, summary, detail| {
        let (kind, symptom, cause) = (kind.into(), format!("{cause}: {evidence}"), cause.clone());
        Verdict::from(Failure { kind, symptom, cause, summary, detail, ..Failure::default() })
    };
    let Some(ending) = failed.ending else {
        let summary = format!("{} is not defined, although others of its family are", at.routine);
        let detail = format!("Rule: a runtime defines {}.", at.routine.symbol());
        return failure(at.routine.to_string(), summary, detail);
    };

    let picture = Picture::new(executor, executor.after(ending));
    let (mut paragraphs, mut wrong_place, mut others) = (Vec::new(), String::new(), Vec::new());
    let what = match diagnosis {
        Diagnosis::NoFrame | Diagnosis::Gap => unreachable!("the step ran"),
        Diagnosis::CallsOut(symbol) => {
            let (frame, symbol) = (at.frame, executor.code().locate(symbol));
            return Verdict::NotRun(format!(
                "{frame} calls {symbol}, which the file does not define"
            ));
        }
        Diagnosis::Broke { requirement, observed } => {
            paragraphs.push(format!("Rule: {}", requirement.rule.promise()));
            paragraphs.push(picture.table(requirement, observed));
            wrong_place = picture.name_for_any_word(requirement.place);
            others = picture.others_disturbed(requirement);
            picture.sentence(requirement, observed)
        }
        Diagnosis::Wrote { rule, memory } => {
            paragraphs.push(format!("Rule: {}", rule.promise()));
            format!("writes to {memory}")
        }
        Diagnosis::Crash { signal, accessed } => {
            let access = accessed.map(|address| format!(", on an access to {address:#x}"));
            format!("dies of {}{}", signal_name(signal), access.unwrap_or_default())
        }
        Diagnosis::SystemCall(number) => format!("makes system call {number}"),
        Diagnosis::Hang => "does not end".into(),
    };
    let word = at.frame.single().is_none().then(|| format!(" with {}", at.usage.call_info));
    let position = (case.steps.len() > 1).then(|| format!(", as step {}", failed.step + 1));
    let signal = failed.was_interrupted.then(|| ", if a signal arrives".to_owned());
    let setting: String = [word, position, signal].into_iter().flatten().collect();

    let Blame { instruction, listing } = blame(executor, case, failed, diagnosis);
    paragraphs.push(listing);
    let mut evidence = match instruction {
        Some(text) => format!("`{text}`"),
        None => format!("nothing changes {wrong_place}"),
    };
    if frames != at.frame.name() {
        evidence += &format!(" in {}", at.frame);
    }
    // A second fault that shows in every case of the first would otherwise hide behind its mark.
    evidence.extend(others.iter().map(|place| format!("; also {place}")));
    failure(evidence, format!("{}{setting}: {what}", at.routine), paragraphs.join("\n\n"))
}
