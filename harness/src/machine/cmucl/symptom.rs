//! Reduces a failure to its *symptom*: what the cases that show one fault have in common.
//!
//! A mark covers only failures with its own symptom, so a symptom must tell faults apart. It names
//! the broken rule, the operation that broke it and the word that is wrong. One fault should also
//! have few symptoms, so a symptom has no count, slot number or address.

use callcheck_model::cmucl::{Case, Convention, Heap, Place, Poison, Role, Rule, Violation};
use callcheck_native::disassembly::{Disassembler, Symbols};
use callcheck_native::emit::cmucl::Halt;
use callcheck_native::host::cpu::Ending;
use callcheck_native::host::cpu::interrupt::Method;
use callcheck_native::host::process::signal_name;

use super::executor::{Breach, Executor};
use super::window::FailedRun;

/// The kind of a failure, and its symptom, such as "wrong-value at a return in ARG1 after a return
/// of multiple values".
pub(super) fn identify(
    executor: &mut Executor,
    case: &Case,
    failed: &FailedRun,
    method: Method,
) -> (&'static str, String) {
    let (kind, harm) = (kind(&failed.breach), harm(&executor.convention, &failed.breach));
    let Some(first) = failed.exposed_at else { return (kind, harm) };
    let trace = executor.undisturbed_trace(case, method);
    let symbols = Symbols::new();
    let code = Disassembler { symbols: &symbols, ..executor.image.disassembler() };
    // The instruction that exposes the word, less its numbers, which vary with the frame.
    let opening = instruction_at(&code, trace.get(first.saturating_sub(1)));
    let words = opening.split(|c: char| !c.is_ascii_alphanumeric());
    let form = Vec::from_iter(words.filter(|it| it.starts_with(char::is_alphabetic))).join(" ");
    ("live-below-stack-pointer", format!("exposed by `{form}`: {harm}"))
}

/// Where in the protocol a halt is.
pub(super) fn occasion(halt: Halt) -> &'static str {
    match halt {
        Halt::Entered(_) => "at a call",
        Halt::Inspection => "in a frame",
        Halt::Shown => "where a function passes its variables on",
        Halt::Returned(_) => "at a return",
        Halt::PollFailed(_) | Halt::Interrupt(_) | Halt::Overflow(_) | Halt::Done => "at a poll",
        Halt::Foreign | Halt::Died(_) => "between stops",
    }
}

/// The text of the instruction at an address of a trace.
pub(super) fn instruction_at(code: &Disassembler, address: Option<&u64>) -> String {
    let instruction = address.and_then(|&address| code.decode(address));
    instruction.map_or_else(|| "a stop".into(), |instruction| code.text(&instruction))
}

fn kind(breach: &Breach) -> &'static str {
    match (breach.violation, breach.halt) {
        (Some(violation), _) => violation.kind(),
        (None, Halt::Died(Ending::Fault { .. })) => "crash",
        (None, Halt::Died(Ending::Hang { .. })) => "hang",
        (None, Halt::Died(Ending::SystemCall { .. })) => "system-call",
        (None, _) => "wrong-control",
    }
}

/// What went wrong at the stop where the run ended.
fn harm(convention: &Convention, breach: &Breach) -> String {
    let (kind, occasion) = (kind(breach), occasion(breach.halt));
    let detail = match (breach.violation, breach.halt) {
        // The runtime's routines and the collector run between operations, whichever those are.
        (Some(Violation::EscapedPoll(poll) | Violation::MissedOverflow(poll)), _) => {
            return format!("{kind} at the poll {poll:?}");
        }
        (
            Some(
                Violation::WrongWord { rule: Rule::Limit | Rule::Mutator, place, .. }
                | Violation::Garbage { place, .. },
            ),
            _,
        ) => {
            return format!("{kind} {occasion} in {}", place_name(convention, place));
        }
        (
            Some(Violation::FalseOverflow | Violation::FalseInterrupt | Violation::NotNoted { .. }),
            _,
        ) => {
            return format!("{kind} {occasion}");
        }
        // Where a variable lives depends on the others, so it is known by what it should hold.
        (Some(Violation::WrongWord { rule: Rule::Variable, expected, found, .. }), _) => {
            format!(" for {}", variable(convention, expected, found))
        }
        (Some(Violation::WrongWord { place, .. }), _) => {
            format!(" in {}", place_name(convention, place))
        }
        (None, Halt::Died(Ending::Fault { signal, .. })) => format!(" by {}", signal_name(signal)),
        _ => String::new(),
    };
    let operation = breach.operation.map_or("the root's return", |it| it.name());
    format!("{kind} {occasion}{detail} after {operation}")
}

/// A register goes by its role, so that a symptom outlasts a Lisp's change of registers.
fn place_name(convention: &Convention, place: Place) -> String {
    match place {
        Place::Register(register) => {
            convention.registers.role(register).unwrap_or_else(|| convention.name(register))
        }
        Place::Stack(_) => "the stack".into(),
        Place::InstructionPointer => "the instruction pointer".into(),
        Place::Limit => "the limit".into(),
        Place::SavedLimit => "the saved limit".into(),
    }
}

/// Names a variable by how the word that it should hold came to its function. All NILs are alike,
/// so a missing one goes by the register whose junk is there instead.
fn variable(convention: &Convention, expected: u64, found: u64) -> String {
    let value =
        Heap::value_at_any_time(expected, convention.word).or(Heap::FIXNUMS.value(expected));
    match value.and_then(|value| value.origin()) {
        Some((Role::Argument | Role::Result, index)) if index < convention.in_registers() => {
            format!("what came in ARG{index}")
        }
        Some((Role::Argument | Role::Result, _)) => "what came on the stack".into(),
        Some((Role::Local, _)) => "a local".into(),
        Some((Role::Captured, _)) => "a captured value".into(),
        Some((Role::Raw, _)) => "a raw word".into(),
        None => match Poison::recognise(found, convention.word) {
            Some(Poison::Scratch(register)) => {
                format!("the NIL of {}", place_name(convention, Place::Register(register)))
            }
            _ => "a NIL".into(),
        },
    }
}
