//! The `callcheck` command: arguments in, a report and an exit status out.

mod arguments;
mod commands;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{CommandFactory, Parser};
use serde::Serialize;

use crate::engine::Campaign;
use crate::machine::ghci::explain::explain;
use crate::report::Status;
use crate::stop;
use crate::subject::Selection;
use arguments::{Arguments, Command, Run};

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    let status = execute(command, json).unwrap_or_else(|error| {
        complain(format_args!("{error:#}"));
        Status::Unchecked
    });
    ExitCode::from(status as u8)
}

fn execute(command: Command, json: bool) -> Result<Status> {
    match command {
        Command::Sweep(run) => campaign(&run, json, commands::sweep),
        Command::Hunt { seconds, run } => {
            campaign(&run, json, |it, on| commands::hunt(it, on, seconds))
        }
        Command::Check { case, run } => {
            campaign(&run, json, |it, on| commands::check(it, on, &case))
        }
        Command::Explain(asked) => {
            print(&explain(&asked.text, asked.options())?, json).map(|()| Status::Agreed)
        }
        Command::Replay { paths, run } => {
            campaign(&run, json, |it, on| commands::replay(it, on, &paths))
        }
        Command::Expect { paths, run } => {
            campaign(&run, json, |it, on| commands::expect(it, on, &paths))
        }
        Command::Minimize { path, run } => {
            campaign(&run, json, |it, on| commands::minimise(it, on, &path))
        }
        Command::Mutate(run) => {
            ensure!(run.junit.is_none(), "mutate writes no JUnit report; use --json");
            stop::catch_requests()?;
            let score = commands::mutate(&run.subjects.selections(), &run.options())?;
            print(&score, json).map(|()| score.status(run.require_all))
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "callcheck", &mut script);
            print(&String::from_utf8(script)?, false).map(|()| Status::Agreed)
        }
    }
}

fn campaign(
    run: &Run,
    json: bool,
    work: impl FnOnce(&Campaign, &[Selection]) -> Result<()>,
) -> Result<Status> {
    stop::catch_requests()?;
    // Opened first, so that a wrong path does not cost the user a long run.
    let junit = run.junit.as_ref().map(|path| {
        let create = || {
            std::fs::create_dir_all(path.parent().unwrap_or(path))?;
            std::fs::File::create(path)
        };
        create().with_context(|| format!("cannot write {}", path.display()))
    });
    let junit = junit.transpose()?;
    let mut report =
        Campaign::run(run.options(), |campaign| work(campaign, &run.subjects.selections()));
    // A report that cannot be written is one more error, and so hides no finding from the status.
    let written = junit.map(|mut file| {
        file.write_all(report.junit()?.as_bytes()).context("cannot write the JUnit report")
    });
    report.add_errors(written.and_then(Result::err).map(|error| format!("{error:#}")));
    let printed = print(&report, json).context("cannot print the report");
    report.add_errors(printed.err().map(|error| format!("{error:#}")));
    report.errors.iter().for_each(complain);
    if run.require_all && !report.not_run.is_empty() {
        complain("--require-all was given, and something was not run");
    }
    Ok(report.status(run.require_all))
}

fn print(document: &(impl Display + Serialize), json: bool) -> Result<()> {
    let text =
        if json { serde_json::to_string_pretty(document)? + "\n" } else { document.to_string() };
    match io::stdout().write_all(text.as_bytes()) {
        // A reader such as `head` has seen enough; the status still stands.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

fn complain(error: impl Display) {
    writeln!(io::stderr(), "callcheck: {error}").ok();
}
