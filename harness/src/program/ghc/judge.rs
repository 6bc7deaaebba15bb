//! Holds an observation against the model, and puts a disagreement into words.

use std::fmt::Write;

use callcheck_model::ghci::{Limit, Target, Version};
use callcheck_model::haskell::{Features, Occupant, Program, Source};
use callcheck_native::host::process::signal_name;

use super::observation::{Observation, Observed, Reading};
use crate::verdict::{Failure, Verdict};

/// This exception is a symptom of its own: no program needs a twentieth of the stack that GHC allows.
const STACK_OVERFLOW: &str = "stack overflow";
pub const PANIC: &str = "compiler-panic";
/// How many wrong words a failure lists.
const MOST_ROWS: usize = 8;

/// What an observation comes to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Judgement {
    Agrees,
    /// GHC refused the program, as the model predicts and with the message that goes with it.
    Limit(Limit),
    NotRun(String),
    Fails(Misbehaviour),
}

/// A way for a program to go wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Misbehaviour {
    Wrong(Reading),
    Crash { signal: Option<i32>, message: String },
    Hang,
    Panic(String),
}

pub fn judge(
    program: &Program,
    observation: Observation,
    target: &'static Target,
    convention: Version,
) -> Judgement {
    match observation {
        Observation::Finished(readings) => {
            let expected = Observed::Saw(program.expected(target));
            let wrong = readings.into_iter().find(|it| it.result != expected);
            wrong.map_or(Judgement::Agrees, |it| Judgement::Fails(Misbehaviour::Wrong(it)))
        }
        Observation::Crashed { signal, message } => {
            Judgement::Fails(Misbehaviour::Crash { signal, message })
        }
        Observation::Hung => Judgement::Fails(Misbehaviour::Hang),
        Observation::Misloaded => {
            Judgement::NotRun("GHC did not load the bytecode side as bytecode".into())
        }
        Observation::Panicked(ref message) | Observation::Rejected(ref message) => {
            match (program.limit(target, convention), &observation) {
                (Some(limit), _) if message.contains(refusal_for(limit)) => Judgement::Limit(limit),
                (_, Observation::Panicked(_)) => {
                    Judgement::Fails(Misbehaviour::Panic(message.clone()))
                }
                _ => Judgement::NotRun(format!(
                    "GHC rejects a program that callcheck wrote, which is callcheck's fault: {}",
                    message.lines().take(3).collect::<Vec<_>>().join(" ")
                )),
            }
        }
    }
}

/// Part of what GHC says when it reaches `limit`.
fn refusal_for(limit: Limit) -> &'static str {
    match limit {
        Limit::Spill { .. } => "tuple too big for the bytecode compiler",
        Limit::LoneVector => ": vector",
        Limit::VectorInRegister => "SIMD vector operations are not available",
    }
}

impl Judgement {
    pub fn verdict(self, program: &Program, target: &'static Target) -> Verdict {
        let misbehaviour = match self {
            Self::Agrees => return Verdict::Agrees,
            Self::Limit(limit) => return Verdict::NotRun(format!("a documented limit: {limit}")),
            Self::NotRun(reason) => return Verdict::NotRun(reason),
            Self::Fails(misbehaviour) => misbehaviour,
        };
        let symptom = misbehaviour.symptom();
        let cause = match misbehaviour {
            Misbehaviour::Panic(_) => symptom.clone(),
            _ => format!("{symptom}: {}", Features::of(program)),
        };
        let (summary, detail) =
            (misbehaviour.summary(program), misbehaviour.detail(program, target));
        Failure {
            kind: misbehaviour.kind(program).into(),
            symptom,
            cause,
            summary,
            detail,
            label: None,
        }
        .into()
    }
}

impl Misbehaviour {
    fn kind(&self, program: &Program) -> &'static str {
        match self {
            Self::Panic(_) => PANIC,
            _ if !program.has_bytecode() => "native-wrong",
            Self::Wrong(_) if program.source == Source::Probe => "wrong-frame",
            Self::Wrong(_) => "wrong-value",
            Self::Crash { .. } => "crash",
            Self::Hang => "hang",
        }
    }

    /// What a simpler program must still show. For a panic, that is the start of its message.
    fn symptom(&self) -> String {
        let message = match self {
            Self::Panic(message) => message,
            Self::Wrong(Reading { result: Observed::Raised(text), .. })
                if text == STACK_OVERFLOW =>
            {
                return STACK_OVERFLOW.to_owned();
            }
            _ => return Failure::MISCOMPILED.to_owned(),
        };
        let mut lines = message.lines();
        let headline =
            lines.clone().position(|line| line.starts_with("GHC version")).map_or(0, |at| at + 1);
        // Numbers and generated names change as the program shrinks.
        let is_stable = |word: &&str| !word.contains(|it: char| it.is_ascii_digit() || it == '_');
        let words = lines.nth(headline).unwrap_or_default().split_whitespace();
        let stable = words.enumerate().take_while(|(at, word)| *at == 0 || is_stable(word));
        stable.map(|(_, word)| word).collect::<Vec<_>>().join(" ")
    }

    fn summary(&self, program: &Program) -> String {
        let what = match self {
            Self::Panic(_) => format!("GHC panics ({})", self.symptom()),
            Self::Hang => "the program hangs".to_owned(),
            Self::Crash { signal: Some(signal), .. } => {
                format!("the program dies of {}", signal_name(*signal))
            }
            Self::Crash { signal: None, .. } => "the program exits early".to_owned(),
            Self::Wrong(reading) => match reading.result {
                Observed::Saw(_) if program.source == Source::Probe => {
                    "the frame is not the model's"
                }
                Observed::Saw(_) => "the wrong bits arrive",
                Observed::Lost { .. } => "a live variable changes",
                Observed::Raised(_) => "the program raises an exception",
            }
            .to_owned(),
        };
        format!("{what}, given {}", Features::of(program))
    }

    fn detail(&self, program: &Program, target: &'static Target) -> String {
        let mut text = format!("type: {}\n", program.result);
        match self {
            Self::Panic(message) | Self::Crash { message, .. } => text += message,
            Self::Hang => {}
            Self::Wrong(Reading { result, depth }) => {
                if let Some(depth) = depth {
                    writeln!(text, "It goes wrong with {depth} more words on the stack.").ok();
                }
                text += &match result {
                    Observed::Saw(actual) => {
                        differences(&names(program, target), &program.expected(target), actual)
                    }
                    Observed::Lost { expected, actual } => {
                        let names: Vec<_> =
                            (0..expected.len()).map(|at| format!("variable {at}")).collect();
                        differences(&names, expected, actual)
                    }
                    Observed::Raised(exception) => exception.clone(),
                };
            }
        }
        text.trim_end().to_owned()
    }
}

/// What each expected word is, and where it is returned.
fn names(program: &Program, target: &'static Target) -> Vec<String> {
    if program.source == Source::Probe {
        let bitmap =
            (0..program.expected(target).len() - 2).map(|at| format!("GC bitmap word {at}"));
        return ["call_info", "GC bitmap length"]
            .map(String::from)
            .into_iter()
            .chain(bitmap)
            .collect();
    }
    let (value, layout) = (program.value(target), program.layout(target));
    let slots = value.slots();
    let name = |leaf| {
        let place =
            slots.iter().position(|slot| *slot == Occupant::Leaf(leaf)).map(|at| layout.values[at]);
        let place = place.map_or_else(String::new, |it| format!(" in {}", it.location));
        format!("component {} ({}{place})", leaf.index, leaf.prim)
    };
    value.visible_leaves().map(name).collect()
}

/// A row for each wrong word. It says so if the word is one that was expected elsewhere.
fn differences(names: &[String], expected: &[u64], actual: &[u64]) -> String {
    let mut rows: Vec<_> = (names.iter().zip(expected).zip(actual))
        .filter(|((_, wanted), got)| wanted != got)
        .map(|((name, wanted), got)| {
            let source = expected.iter().position(|word| word == got);
            let origin =
                source.map_or_else(String::new, |at| format!(", the bits of {}", names[at]));
            format!("{name}: expected {wanted:#018x}, got {got:#018x}{origin}")
        })
        .collect();
    if let Some(more @ 1..) = rows.len().checked_sub(MOST_ROWS) {
        rows.splice(MOST_ROWS.., [format!("and {more} more")]);
    }
    if expected.len() != actual.len() {
        rows.push(format!("expected {} words, got {}", expected.len(), actual.len()));
    }
    rows.join("\n")
}
