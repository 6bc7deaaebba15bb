//! Puts a failure into words, with the instructions that led to it.

mod outline;
mod violation;

use std::fmt::Write;
use std::ops::Range;

use callcheck_model::cmucl::Case;
use callcheck_native::disassembly::{Disassembler, Symbols};
use callcheck_native::emit::cmucl::{Fault, Sequence};
use callcheck_native::host::cpu::interrupt::Method;

use super::builtin::erratum;
use super::executor::Executor;
use super::symptom::{identify, instruction_at};
use super::window::FailedRun;
use crate::verdict::Failure;
use violation::Wording;

/// How many of the instructions before a failure are listed.
const LAST_INSTRUCTIONS: usize = 24;
/// How many are listed on each side of a *window*: the instructions before which a signal does harm.
const MARGIN: usize = 3;

/// Describes a failure of the functions that `executor` has linked. `fault` is the deliberate
/// mistake of a built-in subject.
pub(super) fn failure(
    fault: Option<Fault>,
    executor: &mut Executor,
    case: &Case,
    failed: &FailedRun,
    method: Method,
) -> Failure {
    let (kind, symptom) = identify(executor, case, failed, method);
    let window = failed.exposed_at.map(|first| executor.window(case, first, method));
    let trace = executor.undisturbed_trace(case, method);
    let symbols = symbols(executor);
    let code = Disassembler { symbols: &symbols, ..executor.image.disassembler() };
    let wording = Wording { executor, code, breach: failed.breach };
    let (sentence, table) = (wording.sentence(), wording.table());
    let (summary, detail) = match window {
        None => (sentence, table + &last_instructions(&code, &trace)),
        Some(window) => {
            let [opening, closing] = [window.start, window.end]
                .map(|at| instruction_at(&code, trace.get(at.saturating_sub(1))));
            (
                format!(
                    "a live word is below the stack pointer between `{opening}` and `{closing}`"
                ),
                format!("With signals, {sentence}.\n{table}{}", exposure(&code, &trace, window)),
            )
        }
    };
    Failure {
        kind: kind.into(),
        // Only a deliberate mistake is known to be the one cause of several symptoms.
        cause: fault.map_or_else(|| symptom.clone(), |fault| format!("{kind} with {fault:?}")),
        symptom,
        summary,
        detail: outline::outline(executor) + &detail,
        label: fault.and_then(erratum).map(|name| format!("erratum {name} of the notes")),
    }
}

/// Lifted code is one sequence for each function, and is named after it.
fn symbols(executor: &Executor) -> Symbols {
    let mut symbols = executor.image.disassembler().symbols.clone();
    let functions = executor.code.iter().take(executor.translation.functions().len());
    for (number, code) in functions.enumerate().filter(|(_, code)| code.is_lifted) {
        symbols.insert(code.address, format!("lifted-function-{number}"));
    }
    symbols
}

fn last_instructions(code: &Disassembler, trace: &[u64]) -> String {
    let is_shown = |&&at: &&u64| {
        code.decode(at).is_some() && !code.locate(at).starts_with(Sequence::Scaffolding.name())
    };
    let shown = Vec::from_iter(trace.iter().rev().filter(is_shown).take(LAST_INSTRUCTIONS));
    let lines: String = shown.iter().rev().map(|&&at| format!("    {}\n", code.line(at))).collect();
    if lines.is_empty() { lines } else { format!("\nThe convention's last instructions:\n{lines}") }
}

fn exposure(code: &Disassembler, trace: &[u64], window: Range<usize>) -> String {
    let mut listing = "\nOne signal just before any marked instruction is enough:\n".to_owned();
    let shown = window.start.saturating_sub(1 + MARGIN)..window.end + MARGIN;
    for (index, &at) in trace.iter().enumerate().filter(|(index, _)| shown.contains(index)) {
        if code.decode(at).is_some() {
            let mark = if window.contains(&index) { '!' } else { ' ' };
            writeln!(listing, "  {mark} {}", code.line(at)).expect("a string takes any text");
        }
    }
    listing
}
