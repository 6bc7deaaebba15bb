//! Puts a failure into words, with the instructions that led to it.

mod outline;
mod violation;

use std::fmt::Write;
use std::ops::Range;

use callcheck_model::cmucl::Case;
use callcheck_native::disassembly::{Disassembler, Symbols};
use callcheck_native::emit::cmucl::{Halt, Sequence};
use callcheck_native::host::cpu::Ending;
use callcheck_native::host::cpu::interrupt::Method;

use super::Calls;
use super::builtin::erratum;
use super::executor::Executor;
use super::machine::Failing;
use crate::verdict::Failure;
use violation::Wording;

/// How many of the instructions before a failure are listed.
const LAST_INSTRUCTIONS: usize = 24;
/// How many are listed on each side of a window.
const MARGIN: usize = 3;

/// What every case that shows one fault has in common.
#[derive(Hash)]
pub(super) enum Symptom {
    /// A kind of failure, and the kind of halt at which it shows.
    Plain(&'static str, &'static str),
    /// The instruction after which a signal does harm, less its numbers, which vary with the frame.
    Exposure(String),
}

impl Symptom {
    pub fn of(executor: &mut Executor, case: &Case, failing: &Failing, method: Method) -> Self {
        let Some(first) = failing.exposed_at else {
            let breach = &failing.breach;
            let kind = match (breach.violation, breach.halt) {
                (Some(violation), _) => violation.kind(),
                (None, Halt::Died(Ending::Fault { .. })) => "crash",
                (None, Halt::Died(Ending::Hang { .. })) => "hang",
                (None, Halt::Died(Ending::SystemCall { .. })) => "system-call",
                (None, _) => "wrong-control",
            };
            return Self::Plain(kind, occasion(breach.halt));
        };
        let trace = undisturbed_trace(executor, case, method);
        let symbols = Symbols::new();
        let code = Disassembler { symbols: &symbols, ..executor.image.disassembler() };
        let opening = text(&code, trace.get(first.saturating_sub(1)));
        let words = opening.split(|c: char| !c.is_ascii_alphanumeric());
        Self::Exposure(
            Vec::from_iter(words.filter(|it| it.starts_with(char::is_alphabetic))).join(" "),
        )
    }
}

/// Describes a failure of the program that `executor` has linked.
pub(super) fn failure(
    subject: &Calls,
    executor: &mut Executor,
    case: &Case,
    failing: &Failing,
    method: Method,
) -> Failure {
    let symptom = Symptom::of(executor, case, failing, method);
    let window = failing.exposed_at.map(|first| executor.window(case, first, method));
    let trace = undisturbed_trace(executor, case, method);
    let symbols = symbols(executor);
    let code = Disassembler { symbols: &symbols, ..executor.image.disassembler() };
    let wording = Wording { executor, code, breach: failing.breach };
    let mut failure = match symptom {
        Symptom::Plain(kind, occasion) => {
            let mut sequences =
                trace.iter().filter_map(|&at| executor.image.listing().sequence_at(at));
            let last = sequences.rfind(|&sequence| sequence != Sequence::Scaffolding);
            let symptom = format!("{kind} {occasion}");
            Failure {
                kind: kind.into(),
                cause: format!("{symptom} after {}", last.map_or("nothing", Sequence::name)),
                symptom,
                summary: wording.sentence(),
                detail: wording.table() + &last_instructions(&code, &trace),
                ..Failure::default()
            }
        }
        Symptom::Exposure(form) => {
            let window = window.unwrap_or_default();
            let [opening, closing] =
                [window.start, window.end].map(|at| text(&code, trace.get(at.saturating_sub(1))));
            let symptom = format!("exposed after {form}");
            Failure {
                kind: "live-below-stack-pointer".into(),
                cause: symptom.clone(),
                symptom,
                summary: format!(
                    "a live word is below the stack pointer between `{opening}` and `{closing}`"
                ),
                detail: format!(
                    "With signals, {}.\n{}{}",
                    wording.sentence(),
                    wording.table(),
                    exposure(&code, &trace, window)
                ),
                ..Failure::default()
            }
        }
    };
    failure.detail.insert_str(0, &outline::outline(executor));
    // Faulty subjects can fail alike, and are still different findings.
    if let Some(fault) = subject.variant.fault {
        write!(failure.cause, " with {fault:?}").expect("a string takes any text");
        failure.label = erratum(fault).map(|name| format!("erratum {name} of the notes"));
    }
    failure
}

fn occasion(halt: Halt) -> &'static str {
    match halt {
        Halt::Entered(_) => "at a call",
        Halt::Inspection => "in a frame",
        Halt::Shown => "where a function passes its variables on",
        Halt::Returned(_) => "at a return",
        Halt::PollFailed(_) | Halt::Interrupt(_) | Halt::Overflow(_) | Halt::Done => "at a poll",
        Halt::Foreign | Halt::Died(_) => "between stops",
    }
}

fn undisturbed_trace(executor: &mut Executor, case: &Case, method: Method) -> Vec<u64> {
    executor.run_with_signals(case, 0..0, method).ok();
    executor.trace().to_vec()
}

/// Lifted code is one sequence for each function, and is named after it.
fn symbols(executor: &Executor) -> Symbols {
    let mut symbols = executor.image.disassembler().symbols.clone();
    let functions = executor.code.iter().take(executor.program.functions().len());
    for (number, code) in functions.enumerate().filter(|(_, code)| code.is_lifted) {
        symbols.insert(code.address, format!("lifted-function-{number}"));
    }
    symbols
}

fn text(code: &Disassembler, address: Option<&u64>) -> String {
    let instruction = address.and_then(|&address| code.decode(address));
    instruction.map_or_else(|| "a stop".into(), |instruction| code.text(&instruction))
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
