//! What GHC printed, as what happened to each program.
//!
//! `Support` is the Haskell module that every program imports, and `Serve` the one that runs a batch.
//!
//! | Line | From | Means |
//! |---|---|---|
//! | `M is bytecode`, `M is native code` | `Support` | a *load report*: how M was loaded |
//! | `saw WORDS` | `Support` | the bits that arrived |
//! | `lost WORDS to WORDS` | `Support` | live variables changed |
//! | `raised TEXT` | `Support` | an exception ended the program |
//! | any of those three, then `at depth N` | `Support` | it differed at that stack depth |
//! | `case N`, `done` | `Serve` | program N of a batch begins, or ends |
//! | `signal N`, `stalled` | `Serve` | its process died, or used up its time |

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use callcheck_model::haskell::source::{Stage, unit_of};

pub const STALLED: &str = "stalled";
const LINKER: &str = "GHC.ByteCode.Linker";
/// How GHC introduces a failure of its own.
const PANICS: [&str; 3] =
    ["panic! (the 'impossible' happened)", "sorry! (unimplemented feature", LINKER];
/// In lines. A wild program can print without end.
const LONGEST_MESSAGE: usize = 40;

/// What happened to one program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Observation {
    /// It ran to its end, with these results.
    Finished(Vec<Reading>),
    /// Its process died, or GHC did while compiling it.
    Crashed { signal: Option<i32>, message: String },
    /// It used up its time, or GHC did.
    Hung,
    /// GHC reported a failure of its own.
    Panicked(String),
    /// GHC reported an error in the program.
    Rejected(String),
    /// A module was not loaded as the kind of code that was asked for.
    Misloaded,
}

/// The result of a program at one stack depth.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    pub result: Observed,
    /// The depth, if the result was different at a smaller one.
    pub depth: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Observed {
    Saw(Vec<u64>),
    Lost { expected: Vec<u64>, actual: Vec<u64> },
    Raised(String),
}

/// All that the last run of GHC printed, and how it ended.
#[derive(Debug, Default)]
pub struct Transcript {
    pub lines: Vec<String>,
    /// `None` if it stalled.
    pub status: Option<ExitStatus>,
    /// Whether callcheck stopped listening, so that the last program begun has no observation.
    pub is_cut_short: bool,
}

impl Reading {
    fn parse(line: &str) -> Option<Self> {
        let with_depth = line.rsplit_once(" at depth ");
        let (line, depth) = with_depth.map_or((line, None), |(line, it)| (line, it.parse().ok()));
        let words = |text: &str| -> Option<Vec<u64>> {
            text.split_whitespace().map(|word| u64::from_str_radix(word, 16).ok()).collect()
        };
        let result = match line.split_once(' ').unwrap_or((line, "")) {
            ("saw", rest) => Observed::Saw(words(rest)?),
            ("raised", rest) => Observed::Raised(rest.to_owned()),
            ("lost", rest) => {
                let (expected, actual) = rest.split_once(" to")?;
                Observed::Lost { expected: words(expected)?, actual: words(actual)? }
            }
            _ => return None,
        };
        Some(Self { result, depth })
    }
}

impl Transcript {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    /// Whether GHC got as far as running anything.
    pub fn has_started(&self) -> bool {
        self.lines.iter().any(|line| is_load_report(line))
    }

    fn has_all(&self, load_reports: &[String]) -> bool {
        load_reports.iter().all(|report| self.lines.contains(report))
    }

    /// The observation of a run that held one program, or that never got as far as running any.
    pub fn observation(&self, load_reports: &[String]) -> Observation {
        let Some(status) = self.status else { return Observation::Hung };
        // A script that starts GHC passes a signal on as a status above 128.
        let signal = status
            .signal()
            .or(status.code().map(|code| code - 128).filter(|it| (1..32).contains(it)));
        if !self.has_started() && signal.is_none() {
            return refusal(&self.lines);
        }
        if status.success() && !self.has_all(load_reports) {
            return Observation::Misloaded;
        }
        of_started_program(&self.lines, status.success(), signal)
    }

    /// The observation of each program of a batch that was begun, by position.
    pub fn observations(&self, load_reports: &[String]) -> BTreeMap<usize, Observation> {
        let sections = sections(&self.lines, |line| line.strip_prefix("case ")?.parse().ok());
        let last = sections.len().saturating_sub(1);
        let observation = |at: usize, lines: &[String]| {
            let has = |marker: &str| lines.iter().any(|line| line == marker);
            let signal = lines.iter().find_map(|line| line.strip_prefix("signal ")?.parse().ok());
            match () {
                _ if !self.has_all(load_reports) => Observation::Misloaded,
                _ if has(STALLED) || at == last && self.status.is_none() => Observation::Hung,
                _ => of_started_program(lines, has("done"), signal),
            }
        };
        // A program that shared a process with one that died is run again, and the last run counts.
        sections
            .iter()
            .enumerate()
            .filter(|&(at, (_, lines))| {
                !self.is_cut_short || at < last || lines.iter().any(|it| it == STALLED)
            })
            .map(|(at, (number, lines))| (*number, observation(at, lines)))
            .collect()
    }

    /// The programs that a compile-only run could not compile or link, by position.
    pub fn refusals(&self) -> BTreeMap<usize, Observation> {
        let unit = |line: &str| {
            let (_, rest) = line.split_once("] Compiling ").or(line.split_once("] Linking "))?;
            Some(rest.split(' ').next().and_then(unit_of))
        };
        let has_failed = |line: &String| line.contains("error:") || line.contains(LINKER);
        let failed =
            sections(&self.lines, unit).into_iter().filter(|it| it.1.iter().any(has_failed));
        // A module that does not compile cannot be linked either, so the first failure counts.
        failed.rev().filter_map(|(unit, lines)| Some((unit?, refusal(lines)))).collect()
    }
}

/// The stage at which GHC printed this message.
pub fn stage_of(message: &str) -> Stage {
    if message.contains(LINKER) { Stage::Link } else { Stage::Compile }
}

pub fn is_load_report(line: &str) -> bool {
    line.ends_with(" is bytecode") || line.ends_with(" is native code")
}

/// The lines after each heading, with what the heading says.
fn sections<T>(lines: &[String], heading: impl Fn(&str) -> Option<T>) -> Vec<(T, &[String])> {
    let chunks = lines.chunk_by(|_, next| heading(next).is_none());
    chunks.filter_map(|chunk| Some((heading(&chunk[0])?, &chunk[1..]))).collect()
}

fn refusal(lines: &[String]) -> Observation {
    match lines.iter().position(|line| PANICS.iter().any(|panic| line.contains(panic))) {
        Some(start) => Observation::Panicked(message(lines[start..].iter())),
        None => Observation::Rejected(message(lines.iter())),
    }
}

fn of_started_program(lines: &[String], is_complete: bool, signal: Option<i32>) -> Observation {
    let readings: Vec<_> = lines.iter().filter_map(|line| Reading::parse(line)).collect();
    if is_complete && !readings.is_empty() {
        return Observation::Finished(readings);
    }
    let is_ours = |line: &str| {
        is_load_report(line) || Reading::parse(line).is_some() || line.starts_with("signal ")
    };
    Observation::Crashed { signal, message: message(lines.iter().filter(|line| !is_ours(line))) }
}

fn message<'a>(lines: impl Iterator<Item = &'a String>) -> String {
    let said = lines.map(|line| line.trim()).filter(|line| !line.is_empty());
    let is_boilerplate =
        |line: &str| line.starts_with("Please report this") || line.starts_with("Call stack:");
    said.take_while(|line| !is_boilerplate(line))
        .take(LONGEST_MESSAGE)
        .collect::<Vec<_>>()
        .join("\n")
}
