//! Runs a failed step again, an instruction at a time, to find the one that is most to blame.

use callcheck_model::ghci::{Case, Gpr, Place, Requirement};
use callcheck_native::host::cpu::Ending;
use callcheck_native::host::cpu::interrupt::Boundary;

use super::diagnosis::Diagnosis;
use super::executor::{Executor, FailedStep, Tracing};

const LINES_BEFORE: usize = 9;
const LINES_AFTER: usize = 4;

pub(super) struct Blame {
    /// The instruction, without addresses. There is none if nothing changed the wrong place.
    pub instruction: Option<String>,
    /// The instructions that ran around it.
    pub listing: String,
}

pub(super) fn blame(
    executor: &mut Executor,
    case: &Case,
    failed: FailedStep,
    diagnosis: Diagnosis,
) -> Blame {
    let broken = match diagnosis {
        Diagnosis::Broke { requirement, .. } if requirement.place != Place::Control => {
            Some(requirement)
        }
        _ => None,
    };
    let watch = match broken.map(|it| it.place) {
        Some(Place::Stack(index)) => Some(executor.scene.setup().address_of(index)),
        Some(Place::Cell(cell)) => Some(executor.memory.address_of(cell)),
        _ => None,
    };
    let tracing = Tracing { step: Some(failed.step), interrupt_at: 0..0, watch };
    let window = failed.was_interrupted.then(|| first_window(executor, case, &tracing)).flatten();
    executor.run_traced(case, &tracing);

    let (code, trace) = (executor.code(), executor.cpu.trace());
    let is_own = |it: &&Boundary| {
        !executor.mapped.landings.contains(&it.address) && code.decode(it.address).is_some()
    };
    let ran = trace.iter().take_while(is_own).count();
    let last = ran.saturating_sub(1);
    let last_change = broken.map(|it| trace.windows(2).rposition(|pair| changes(it, pair)));
    let (marked, note) = match (window, last_change) {
        (Some(boundary), _) => (boundary, "a signal just before this destroys live data"),
        (None, Some(Some(change))) => (change, "the last to change it"),
        (None, Some(None)) => (last, "nothing has changed it"),
        // Where the timer stops a loop varies. Its last instruction in memory does not.
        (None, None) if matches!(failed.ending, Some(Ending::Hang { .. })) => {
            let end = (ran / 2..ran).max_by_key(|&number| trace[number].address);
            (end.unwrap_or(last), "the end of the loop")
        }
        (None, None) => (last, "the last to run"),
    };

    let shown = marked.saturating_sub(LINES_BEFORE)..ran.min(marked + LINES_AFTER + 1);
    let mut listing =
        format!("Instructions {} to {} of the {ran} that ran:", shown.start + 1, shown.end);
    for number in shown {
        let line = code.line(trace[number].address);
        listing += &if number == marked {
            format!("\n> {line}    <- {note}")
        } else {
            format!("\n  {line}")
        };
    }
    let is_blamed = window.is_some() || last_change != Some(None);
    let instruction =
        trace.get(marked).filter(|_| is_blamed).and_then(|it| code.decode(it.address));
    Blame { instruction: instruction.map(|it| code.text_without_addresses(&it)), listing }
}

/// Whether the instruction between a pair of boundaries changes the bits that `broken` is about.
fn changes(broken: Requirement, pair: &[Boundary]) -> bool {
    let value = |boundary: &Boundary| match broken.place {
        Place::Gpr(Gpr(number)) => boundary.gprs[usize::from(number)],
        Place::Xmm(number) => boundary.xmms[usize::from(number)],
        Place::Stack(_) | Place::Cell(_) => boundary.watched,
        Place::Control => boundary.address,
        Place::Flags => boundary.flags,
        Place::Mxcsr => boundary.float_control.mxcsr.into(),
        Place::X87Control => boundary.float_control.x87.into(),
        Place::X87Stack => boundary.x87_in_use.into(),
    };
    (value(&pair[0]) ^ value(&pair[1])) & broken.mask != 0
}

/// The first boundary at which signals, arriving up to there, make the step fail.
fn first_window(executor: &mut Executor, case: &Case, tracing: &Tracing) -> Option<usize> {
    executor.run_traced(case, tracing);
    let boundaries = Vec::from_iter(0..executor.cpu.trace().len());
    let first = boundaries.partition_point(|&last| {
        executor
            .run_traced(case, &Tracing { interrupt_at: 0..last + 1, ..tracing.clone() })
            .is_none()
    });
    boundaries.get(first).copied()
}
