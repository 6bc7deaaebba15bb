//! Talks to the driver that runs inside a Lisp.
//!
//! A request is a property list on one line: `:parts`, the outer lambda and its arguments;
//! `:signals`, how often to interrupt the call; and `:stages`, whether to report progress. A reply
//! is a line that starts with [`MARK`], then a word and fields, separated by tabs. Any other line
//! is the Lisp's own, and is kept only to explain its death.

use std::fmt::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use callcheck_model::lisp::{Outcome, vocabulary};
use callcheck_native::process::signal_name;
use tempfile::TempDir;

use super::case::FormCase;
use super::compiler::{Compiler, Process};
use crate::child::Event;

pub(super) const ENVIRONMENT: &str = include_str!("environment.lisp");
pub(super) const INTERRUPTS: &str = include_str!("interrupts.lisp");
const DRIVER: &str = include_str!("driver.lisp");
const PACKAGE: &str = "(defpackage :callcheck (:use :common-lisp))\n(in-package :callcheck)\n";

const MARK: &str = "=callcheck ";
const STARTING_TIME: Duration = Duration::from_secs(20);
/// A Lisp that prints this many lines of its own is looping in its error handler.
const MOST_STRAY_LINES: usize = 2_000;

/// The driver, compiled once so that a Lisp restarts in milliseconds.
pub(super) struct Driver {
    pub compiler: Compiler,
    folder: TempDir,
}

/// A Lisp that is running the driver.
pub(super) struct Session {
    process: Process,
}

/// One run of a case.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub case: &'a FormCase,
    /// How many signals an interrupted case gets.
    pub signals: u32,
    pub reports_stages: bool,
}

/// How far a request got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Compiling,
    Running,
    Printing,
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
        message: String,
        /// The compiler's functions on the stack, innermost first.
        functions: Vec<String>,
    },
    Died {
        stage: Stage,
        how: String,
    },
    Hung(Stage),
}

impl Driver {
    pub fn build(compiler: Compiler) -> Result<Self> {
        let folder =
            TempDir::with_prefix("callcheck-").context("cannot make a temporary folder")?;
        let source = [PACKAGE, ENVIRONMENT, INTERRUPTS, DRIVER].concat();
        std::fs::write(folder.path().join("driver.lisp"), source)?;
        let driver = Self { compiler, folder };
        driver.session(&format!("(compile-file {})", driver.source_pathname()))?;
        Ok(driver)
    }

    pub fn start(&self) -> Result<Session> {
        self.session(&format!("(compile-file-pathname {})", self.source_pathname()))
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
        match session.next_reply(Stage::Compiling, STARTING_TIME)? {
            Ok(reply) if reply == "ready" => Ok(session),
            Err(Observation::Died { how, .. }) => {
                bail!("{name} cannot load callcheck's driver: {how}")
            }
            _ => bail!("{name} does not answer after loading callcheck's driver"),
        }
    }

    /// A form for the source's pathname. Its parts are given one by one, since a namestring gives
    /// `*` and `[` a meaning.
    fn source_pathname(&self) -> String {
        let quoted = self.folder.path().iter().skip(1).map(|part| {
            format!(" \"{}\"", part.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""))
        });
        let directory: String = quoted.collect();
        format!(
            "(make-pathname :directory '(:absolute{directory}) :name \"driver\" :type \"lisp\")"
        )
    }
}

impl Session {
    /// Queues requests, so that the Lisp need not wait between them.
    pub fn send<'a>(&self, requests: impl IntoIterator<Item = Request<'a>>) {
        let mut text = String::new();
        for request in requests {
            request.write(&mut text).expect("strings take any text");
        }
        self.process.send(text);
    }

    /// Waits for what comes of `request`, which must be the oldest that is unanswered.
    pub fn receive(&mut self, request: Request) -> Result<Observation> {
        let mut stage = Stage::Compiling;
        loop {
            let reply = match self.next_reply(stage, request.patience())? {
                Ok(reply) => reply,
                Err(ending) => return Ok(ending),
            };
            match reply.split('\t').collect::<Vec<_>>()[..] {
                ["compiled"] => stage = Stage::Running,
                ["returned"] => stage = Stage::Printing,
                ["outcome", values, notes] => {
                    let [values, notes] = [values, notes].map(str::to_ascii_lowercase);
                    return Ok(Observation::Returned(Outcome { values, notes }));
                }
                ["error", condition] => {
                    return Ok(Observation::Signalled(condition.to_ascii_lowercase()));
                }
                ["compiler-error", message, functions] => {
                    return Ok(Observation::CompilerError {
                        message: message.split_whitespace().collect::<Vec<_>>().join(" "),
                        functions: functions
                            .split_whitespace()
                            .map(str::to_ascii_lowercase)
                            .collect(),
                    });
                }
                _ => return Ok(Observation::Unprintable),
            }
        }
    }

    /// The next marked line, or how the Lisp ended without one.
    fn next_reply(
        &mut self,
        stage: Stage,
        patience: Duration,
    ) -> Result<Result<String, Observation>> {
        let mut complaint = None;
        for _ in 0..MOST_STRAY_LINES {
            match self.process.next_event(patience)? {
                Event::Line(line) => match line.split_once(MARK) {
                    Some((_, reply)) => return Ok(Ok(reply.to_owned())),
                    None => complaint = complaint.or_else(|| as_complaint(&line)),
                },
                Event::Ended(status) => {
                    let how = complaint.unwrap_or_else(|| describe(status));
                    return Ok(Err(Observation::Died { stage, how }));
                }
                Event::Stalled => return Ok(Err(Observation::Hung(stage))),
            }
        }
        let how = complaint.unwrap_or_else(|| "it printed without end".to_owned());
        Ok(Err(Observation::Died { stage, how }))
    }
}

impl Request<'_> {
    fn write(self, text: &mut String) -> std::fmt::Result {
        text.push_str("(:parts (");
        self.case
            .form
            .parts_under(self.case.policy)
            .try_for_each(|part| write!(text, " {part}"))?;
        text.push(')');
        if self.case.interrupted {
            write!(text, " :signals {}", self.signals)?;
        }
        writeln!(text, "{})", if self.reports_stages { " :stages t" } else { "" })
    }

    /// The CPU time after which the Lisp has hung: hundreds of times what it should need.
    fn patience(self) -> Duration {
        let parts = self.case.form.datum().parts().count() as u32;
        let signals = if self.case.interrupted { self.signals } else { 0 };
        Duration::from_secs(1)
            + Duration::from_millis(5) * parts
            + Duration::from_millis(1) * signals
    }
}

impl Observation {
    /// Whether the Lisp that gave this can take no more requests.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Died { .. } | Self::Hung(_))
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
