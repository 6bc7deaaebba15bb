//! Puts a fault into words: one line, the picture, and the instructions that led to it.

use callcheck_model::ghci::{Case, Gpr, Place, Rule};
use callcheck_native::disassembly::Disassembler;
use callcheck_native::host::cpu::Ending;
use callcheck_native::host::cpu::interrupt::Boundary;
use callcheck_native::host::process::signal_name;

use super::executor::{Executor, Scrutiny, Stop};
use super::fault::{Cause, Fault};
use super::picture::Picture;
use crate::verdict::{Failure, Verdict};

const LINES_BEFORE: usize = 9;
const LINES_AFTER: usize = 4;

impl Executor {
    /// The code in which the last step was entered.
    pub(super) fn code(&self) -> Disassembler<'_> {
        let own = self.image.disassembler();
        let specialised = self.specialiser.as_ref().map(|it| it.code());
        let entered = specialised.filter(|code| code.addresses().contains(&self.entry));
        Disassembler { code: entered.unwrap_or(own.code), ..own }
    }
}

/// Describes the run of `case` that `executor` has just made.
pub(super) fn verdict(executor: &mut Executor, case: &Case) -> Verdict {
    let Some(stop) = executor.stop else { return Verdict::Agrees };
    let fault = Fault::of(executor, stop);
    let Some(ending) = stop.ending else {
        return Verdict::NotRun("the subject has no frame for a step of the case".into());
    };
    let (at, code) = (*executor.scene.geometry(), executor.code());
    let picture = Picture::new(executor, executor.after(ending));
    let what = match fault {
        Fault::NoFrame => unreachable!("the step ran"),
        Fault::CallsOut(symbol) => {
            let (frame, symbol) = (at.frame, code.locate(symbol));
            return Verdict::NotRun(format!(
                "{frame} calls {symbol}, which the file does not define"
            ));
        }
        Fault::Broke { requirement, observed } => picture.sentence(requirement, observed),
        Fault::Wrote { memory, .. } => format!("writes to {memory}"),
        Fault::Crash { signal, accessed } => {
            let access = accessed.map(|address| format!(", on an access to {address:#x}"));
            format!("dies of {}{}", signal_name(signal), access.unwrap_or_default())
        }
        Fault::SystemCall(number) => format!("makes system call {number}"),
        Fault::Hang => "does not end".into(),
    };
    let word = at.frame.single().is_none().then(|| format!(" with {}", at.cargo.call_info));
    let position = (case.steps.len() > 1).then(|| format!(", as step {}", stop.step + 1));
    let signal = stop.was_interrupted.then(|| ", if a signal arrives".to_owned());
    let setting: String = [word, position, signal].into_iter().flatten().collect();

    let mut parts = Vec::new();
    if let Fault::Broke { requirement, observed } = fault {
        parts.push(format!("Rule: {}", requirement.rule.promise()));
        parts.push(picture.table(requirement, observed));
    } else if let Fault::Wrote { rule, .. } = fault {
        parts.push(format!("Rule: {}", rule.promise()));
    }
    let Cause { kind, values, frames } = fault.cause(executor, stop);
    parts.push(listing(executor, case, stop, fault));
    let cause = format!("{kind} in {values}{frames}");
    Verdict::from(Failure {
        kind: kind.into(),
        symptom: cause.clone(),
        cause,
        summary: format!("{}{setting}: {what}", at.routine),
        detail: parts.join("\n\n"),
        ..Failure::default()
    })
}

/// Runs the step again, an instruction at a time, to show the one that is most to blame.
fn listing(executor: &mut Executor, case: &Case, stop: Stop, fault: Fault) -> String {
    if let Some(Ending::Hang { at }) = stop.ending {
        let code = executor.code();
        let reached = code.reachable([at], &[]).into_keys().take(LINES_BEFORE + LINES_AFTER);
        let lines = Vec::from_iter(reached.map(|address| code.line(address)));
        return format!("It was stopped in:\n  {}", lines.join("\n  "));
    }
    let place = match fault {
        Fault::Broke { requirement, .. } if requirement.rule != Rule::Control => {
            Some(requirement.place)
        }
        _ => None,
    };
    let watch = match place {
        Some(Place::Stack(index)) => Some(executor.scene.environment().address_of(index)),
        Some(Place::Cell(cell)) => Some(executor.memory.address_of(cell)),
        _ => None,
    };
    let traced = Scrutiny { step: Some(stop.step), interrupt_at: 0..0, watch };
    let window = stop.was_interrupted.then(|| first_window(executor, case, &traced)).flatten();
    executor.scrutinise(case, &traced);
    let (code, trace) = (executor.code(), executor.cpu.trace());
    let is_own = |it: &&Boundary| !executor.image.landings.contains(&it.address);
    let ran = trace.iter().take_while(|it| is_own(it) && code.decode(it.address).is_some()).count();
    let value = |boundary: &Boundary| match place? {
        Place::Gpr(Gpr(number)) => Some(boundary.gprs[usize::from(number)]),
        Place::Xmm(number) => Some(boundary.xmms[usize::from(number)]),
        _ => watch.map(|_| boundary.watched),
    };
    let last_write = trace.windows(2).rposition(|pair| value(&pair[0]) != value(&pair[1]));
    let (marked, note) = match (window, last_write) {
        (Some(boundary), _) => (boundary, "a signal just before this destroys live data"),
        (None, Some(write)) => (write, "the last to change it"),
        (None, None) if value(&trace[0]).is_some() => (ran.max(1) - 1, "nothing has changed it"),
        (None, None) => (ran.max(1) - 1, "the last to run"),
    };
    let shown = marked.saturating_sub(LINES_BEFORE)..ran.min(marked + LINES_AFTER + 1);
    let mut text =
        format!("Instructions {} to {} of the {ran} that ran:", shown.start + 1, shown.end);
    for number in shown {
        let line = code.line(trace[number].address);
        text += &if number == marked {
            format!("\n> {line}    <- {note}")
        } else {
            format!("\n  {line}")
        };
    }
    text
}

/// The first boundary at which signals, arriving up to there, make the step fail.
fn first_window(executor: &mut Executor, case: &Case, traced: &Scrutiny) -> Option<usize> {
    executor.scrutinise(case, traced);
    let boundaries = Vec::from_iter(0..executor.cpu.trace().len());
    let first = boundaries.partition_point(|&last| {
        executor
            .scrutinise(case, &Scrutiny { interrupt_at: 0..last + 1, ..traced.clone() })
            .is_none()
    });
    boundaries.get(first).copied()
}
