//! Talks to the server that runs inside a Lisp.
//!
//! A request is a list on one line: a keyword and its operands, how often to interrupt the call, then
//! the outer lambda and its arguments. A reply is a line that starts with [`PREFIX`], then fields
//! that are separated by tabs. Any other line is the Lisp's own, and is kept only to explain its death.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Result, bail};
use callcheck_model::lisp::{Outcome, vocabulary};
use callcheck_native::host::process::signal_name;
use tempfile::TempDir;

use super::case::FormCase;
use super::compiler::{Compiler, Process};
use crate::program::child::Event;
use crate::program::scratch::{scratch_folder, write_file};

pub(super) const ENVIRONMENT: &str = include_str!("environment.lisp");
pub(super) const SIGNALS: &str = include_str!("signals.lisp");
pub(super) const SHOW: &str = include_str!("show.lisp");
const SERVER: &str = include_str!("server.lisp");
const SWITCHES: &str = include_str!("switches.lisp");
const PACKAGE: &str = "(defpackage :callcheck (:use :common-lisp))\n(in-package :callcheck)\n";

const PREFIX: &str = "=callcheck ";
const STARTING_TIME: Duration = Duration::from_secs(20);
/// A Lisp that prints this many lines of its own is looping in its error handler.
pub(super) const MOST_STRAY_LINES: usize = 2_000;

/// The server, compiled once so that a Lisp restarts in milliseconds.
pub(super) struct CompiledServer {
    pub compiler: Compiler,
    folder: TempDir,
    /// Whether the code for switches has been compiled too. Most runs never need it.
    has_switches: Mutex<bool>,
}

/// A Lisp that is running the server.
pub(super) struct Server {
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
    /// The call went wrong in the way described, and left no outcome that can be compared.
    Garbled(String),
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

impl CompiledServer {
    pub fn new(compiler: Compiler) -> Result<Self> {
        let folder = scratch_folder()?;
        let server = [PACKAGE, ENVIRONMENT, SHOW, SIGNALS, SERVER].concat();
        for (name, text) in [("server", server), ("switches", [PACKAGE, SWITCHES].concat())] {
            write_file(folder.path(), &format!("{name}.lisp"), &text)?;
        }
        let compiled = Self { compiler, folder, has_switches: Mutex::default() };
        compiled.load(&[("compile-file", "server")])?;
        Ok(compiled)
    }

    pub fn start(&self) -> Result<Server> {
        self.load(&[("compile-file-pathname", "server")])
    }

    pub fn start_with_switches(&self) -> Result<Server> {
        let mut has_switches = self.has_switches.lock().unwrap();
        let find = if *has_switches { "compile-file-pathname" } else { "compile-file" };
        let server = self.load(&[("compile-file-pathname", "server"), (find, "switches")])?;
        *has_switches = true;
        Ok(server)
    }

    /// Starts a Lisp, which loads `files` and then serves. Each is a Lisp function that gives a
    /// compiled file, such as `compile-file`, and the name of the source file to call it on.
    fn load(&self, files: &[(&str, &str)]) -> Result<Server> {
        let mut server = Server { process: self.compiler.start()? };
        let load = |(function, name): &(&str, &str)| {
            format!("(load ({function} {})) ", pathname(self.folder.path(), name))
        };
        let names = vocabulary().map(|name| lisp_string(&name.to_ascii_uppercase()));
        server.send(format!(
            "(progn {}(funcall (find-symbol \"SERVE\" \"CALLCHECK\") '({})))\n",
            String::from_iter(files.iter().map(load)),
            Vec::from_iter(names).join(" ")
        ));
        let name = self.compiler.name();
        match server.next_reply(STARTING_TIME)? {
            Ok(reply) if reply == "ready" => Ok(server),
            Err(Observation::Died(how)) => bail!("{name} cannot load callcheck's server: {how}"),
            _ => bail!("{name} does not answer after loading callcheck's server"),
        }
    }
}

/// `text` as a Lisp reads it back.
pub(super) fn lisp_string(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// A form for the pathname of a Lisp file. Its parts are given one by one, since a namestring gives
/// `*` and `[` a meaning.
pub(super) fn pathname(folder: &Path, name: &str) -> String {
    let quoted =
        folder.iter().skip(1).map(|part| format!(" {}", lisp_string(&part.to_string_lossy())));
    let directory: String = quoted.collect();
    format!("(make-pathname :directory '(:absolute{directory}) :name \"{name}\" :type \"lisp\")")
}

impl Server {
    pub fn send(&self, requests: String) {
        self.process.send(requests);
    }

    /// Sends all the cases at once, so that the Lisp need not wait between them.
    pub fn queue(&self, cases: &[FormCase], effort: Effort) {
        self.send(
            cases.iter().map(|case| format!("(:run {})\n", effort.arguments(case))).collect(),
        );
    }

    /// Waits for what comes of `case`, which must be the oldest that is unanswered.
    pub fn observation(&mut self, case: &FormCase, effort: Effort) -> Result<Observation> {
        Ok(self
            .next_reply(effort.time_for(case))?
            .map_or_else(|unanswered| unanswered, |it| parse(&it)))
    }

    /// The next reply, or how the Lisp ended without one.
    pub fn next_reply(&mut self, patience: Duration) -> Result<Result<String, Observation>> {
        let mut complaint = None;
        for _ in 0..MOST_STRAY_LINES {
            match self.process.next_event(patience)? {
                Event::Line(line) => match line.split_once(PREFIX) {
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
    /// For the many candidates of a minimisation.
    pub const SHRINK: Self = Self { signals: 250, patience: Duration::from_millis(100) };
    /// For a case that the user has given.
    pub const CHECK: Self = Self { signals: 8_000, patience: Duration::from_millis(100) };
    /// For a case under a switch. Many switches make the compiler loop.
    pub const SWITCHED: Self = Self { signals: 1_500, patience: Duration::from_millis(40) };
    /// For a reproducer.
    pub const CONFIRM: Self = Self { signals: 20_000, patience: Duration::from_secs(4) };

    /// This effort with more time, for a case that has run out of it once.
    pub fn patient(self) -> Self {
        Self { patience: Duration::from_millis(700), ..self }
    }

    /// What every request for `case` ends with: the number of signals, the lambda and its arguments.
    pub fn arguments(self, case: &FormCase) -> String {
        let signals = if case.interrupted { self.signals } else { 0 };
        let parts = case.form.parts_under(case.policy).map(|part| format!(" {part}"));
        format!("{signals}{}", String::from_iter(parts))
    }

    /// The CPU time after which a Lisp has hung on `case`.
    pub fn time_for(self, case: &FormCase) -> Duration {
        let parts = case.form.datum().parts().count() as u32;
        let signals = if case.interrupted { self.signals } else { 0 };
        self.patience * (100 + parts) / 100 + Duration::from_millis(1) * signals
    }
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
        _ => Observation::Garbled("returns a wild pointer".into()),
    }
}

impl Observation {
    /// Whether the Lisp that gave this is unfit for more cases. A stray word that has reached the
    /// heap can crash the next collection, during an innocent case.
    pub fn is_final(&self) -> bool {
        match self {
            Self::Returned(outcome) => outcome.values.contains('#') || outcome.notes.contains('#'),
            Self::Signalled(_) | Self::CompilerError { .. } => false,
            Self::Garbled(_) | Self::Died(_) | Self::Hung => true,
        }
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
