//! Talks to the driver that runs inside a Lisp.
//!
//! A request is a list on one line: how often to interrupt the call, then the outer lambda and its
//! arguments. A reply is a line that starts with [`MARK`], then a word and fields, separated by
//! tabs. Any other line is the Lisp's own, and is kept only to explain its death.

use std::fmt::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use callcheck_model::lisp::{Outcome, vocabulary};
use callcheck_native::host::process::signal_name;
use tempfile::TempDir;

use super::case::FormCase;
use super::compiler::{Compiler, Process};
use crate::program::child::Event;

pub(super) const ENVIRONMENT: &str = include_str!("environment.lisp");
pub(super) const INTERRUPTS: &str = include_str!("interrupts.lisp");
pub(super) const SHOW: &str = include_str!("show.lisp");
const DRIVER: &str = include_str!("driver.lisp");
const PACKAGE: &str = "(defpackage :callcheck (:use :common-lisp))\n(in-package :callcheck)\n";

const MARK: &str = "=callcheck ";
const STARTING_TIME: Duration = Duration::from_secs(20);
/// A Lisp that prints this many lines of its own is looping in its error handler.
pub(super) const MOST_STRAY_LINES: usize = 2_000;

/// The driver, compiled once so that a Lisp restarts in milliseconds.
pub(super) struct Driver {
    pub compiler: Compiler,
    folder: TempDir,
}

/// A Lisp that is running the driver.
pub(super) struct Session {
    process: Process,
}

/// How hard a case is tried.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    /// How many signals an interrupted case gets.
    pub signals: u32,
    /// The CPU time after which a Lisp has hung on a small form. A larger one gets more.
    patience: Duration,
}

/// What came of a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Observation {
    Returned(Outcome),
    /// The call returned something that faults when it is looked at.
    Unprintable,
    /// The call signalled a condition of this type.
    Signalled(String),
    CompilerError {
        /// The innermost of the compiler's functions, or else the type of the condition.
        place: String,
        message: String,
    },
    /// The Lisp ended, with this complaint or status.
    Died(String),
    Hung,
}

impl Driver {
    pub fn build(compiler: Compiler) -> Result<Self> {
        let folder =
            TempDir::with_prefix("callcheck-").context("cannot make a temporary folder")?;
        let source = [PACKAGE, ENVIRONMENT, SHOW, INTERRUPTS, DRIVER].concat();
        std::fs::write(folder.path().join("driver.lisp"), source)?;
        let driver = Self { compiler, folder };
        driver.session(&format!("(compile-file {})", driver.source()))?;
        Ok(driver)
    }

    pub fn start(&self) -> Result<Session> {
        self.session(&format!("(compile-file-pathname {})", self.source()))
    }

    /// Starts a Lisp, and has it load the file that `compiled` evaluates to.
    fn session(&self, compiled: &str) -> Result<Session> {
        let mut session = Session { process: self.compiler.start()? };
        let names: Vec<_> = vocabulary().map(str::to_ascii_uppercase).collect();
        let serve = format!(
            "(funcall (find-symbol \"SERVE\" \"CALLCHECK\") '(\"{}\"))",
            names.join("\" \"")
        );
        session.process.send(format!("(progn (load {compiled}) {serve})\n"));
        let name = self.compiler.name();
        match session.next_reply(STARTING_TIME)? {
            Ok(reply) if reply == "ready" => Ok(session),
            Err(Observation::Died(how)) => {
                bail!("{name} cannot load callcheck's driver: {how}")
            }
            _ => bail!("{name} does not answer after loading callcheck's driver"),
        }
    }

    fn source(&self) -> String {
        pathname(self.folder.path(), "driver")
    }
}

/// A form for the pathname of a Lisp file. Its parts are given one by one, since a namestring gives
/// `*` and `[` a meaning.
pub(super) fn pathname(folder: &Path, name: &str) -> String {
    let quoted = folder.iter().skip(1).map(|part| {
        format!(" \"{}\"", part.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""))
    });
    let directory: String = quoted.collect();
    format!("(make-pathname :directory '(:absolute{directory}) :name \"{name}\" :type \"lisp\")")
}

impl Session {
    /// Queues cases, so that the Lisp need not wait between them.
    pub fn send(&self, cases: &[FormCase], effort: Effort) {
        let mut text = String::new();
        for case in cases {
            write_request(case, effort, &mut text).expect("strings take any text");
        }
        self.process.send(text);
    }

    /// Waits for what comes of `case`, which must be the oldest that is unanswered.
    pub fn receive(&mut self, case: &FormCase, effort: Effort) -> Result<Observation> {
        Ok(self.next_reply(effort.time_for(case))?.map_or_else(|ending| ending, |it| parse(&it)))
    }

    /// The next marked line, or how the Lisp ended without one.
    fn next_reply(&mut self, patience: Duration) -> Result<Result<String, Observation>> {
        let mut complaint = None;
        for _ in 0..MOST_STRAY_LINES {
            match self.process.next_event(patience)? {
                Event::Line(line) => match line.split_once(MARK) {
                    Some((_, reply)) => return Ok(Ok(reply.to_owned())),
                    None => complaint = complaint.or_else(|| as_complaint(&line)),
                },
                Event::Ended(status) => {
                    let how = complaint.unwrap_or_else(|| describe(status));
                    return Ok(Err(Observation::Died(how)));
                }
                Event::Stalled => return Ok(Err(Observation::Hung)),
            }
        }
        let how = complaint.unwrap_or_else(|| "it printed without end".to_owned());
        Ok(Err(Observation::Died(how)))
    }
}

impl Effort {
    /// For new cases, where a miss or a false suspicion costs little.
    pub const SCREEN: Self = Self { signals: 160, patience: Duration::from_millis(100) };
    /// For a new case that has run out of time.
    pub const SECOND_LOOK: Self = Self { patience: Duration::from_millis(700), ..Self::SCREEN };
    /// For the many candidates of a minimisation.
    pub const SHRINK: Self = Self { signals: 250, patience: Duration::from_millis(100) };
    /// For a case that needs a verdict. Only its reproducer can convict it.
    pub const SUSPECT: Self = Self { signals: 8_000, patience: Duration::from_millis(100) };
    /// For a reproducer.
    pub const CONFIRM: Self = Self { signals: 20_000, patience: Duration::from_secs(4) };

    /// The CPU time after which a Lisp has hung on `case`.
    pub fn time_for(self, case: &FormCase) -> Duration {
        let parts = case.form.datum().parts().count() as u32;
        let signals = if case.interrupted { self.signals } else { 0 };
        self.patience * (100 + parts) / 100 + Duration::from_millis(1) * signals
    }
}

fn write_request(case: &FormCase, effort: Effort, text: &mut String) -> std::fmt::Result {
    write!(text, "({}", if case.interrupted { effort.signals } else { 0 })?;
    case.form.parts_under(case.policy).try_for_each(|part| write!(text, " {part}"))?;
    writeln!(text, ")")
}

fn parse(reply: &str) -> Observation {
    let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    match reply.split('\t').collect::<Vec<_>>()[..] {
        ["outcome", values, notes] => {
            let [values, notes] = [values, notes].map(str::to_ascii_lowercase);
            Observation::Returned(Outcome { values, notes })
        }
        ["error", condition] => Observation::Signalled(condition.to_ascii_lowercase()),
        ["compiler-error", place, message] => Observation::CompilerError {
            place: place.to_ascii_lowercase(),
            message: one_line(message),
        },
        _ => Observation::Unprintable,
    }
}

impl Observation {
    /// Whether the Lisp that gave this is unfit for more cases. A stray word that has reached the
    /// heap can crash the next collection, during an innocent case.
    pub fn is_final(&self) -> bool {
        match self {
            Self::Returned(outcome) => outcome.values.contains('#') || outcome.notes.contains('#'),
            Self::Signalled(_) | Self::CompilerError { .. } => false,
            Self::Unprintable | Self::Died(_) | Self::Hung => true,
        }
    }

    /// Whether the Lisp never answered.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::Died(_) | Self::Hung)
    }
}

/// The line, if it is one with which a Lisp's runtime says what went wrong.
fn as_complaint(line: &str) -> Option<String> {
    const SIGNS: [&str; 6] = ["fault", "exhausted", "error", "signal", "halt", "overflow"];
    let lower = line.to_ascii_lowercase();
    let is_heading =
        lower.starts_with("fatal error encountered") || lower.contains("error in batch");
    (!is_heading && SIGNS.iter().any(|sign| lower.contains(sign)))
        .then(|| format!("{:.200}", line.trim()))
}

fn describe(status: ExitStatus) -> String {
    status.signal().map_or_else(|| status.to_string(), signal_name)
}
