//! Drives a compiler as a child process, under limits on time and memory.
//!
//! Time is the CPU time of the child's whole process group, so a busy machine cannot make a slow
//! child look hung. The group is killed when the [`Child`] is dropped.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use callcheck_native::host::process;

use crate::stop;

const ADDRESS_SPACE: u64 = 16 << 30;
/// Longer lines are split, so that a child printing a wild pointer cannot exhaust our memory.
const LONGEST_LINE: u64 = 1 << 20;
const LONGEST_OUTPUT: usize = 64 << 20;
const LINES_AHEAD: usize = 256;
const POLL: Duration = Duration::from_millis(200);
/// A child that neither prints nor uses the CPU for this long is deadlocked.
const LONGEST_IDLE: Duration = Duration::from_secs(10);

/// The absolute path of a program that the user named, so that it starts from any folder.
pub fn locate(program: &Path) -> Result<PathBuf> {
    let found = which::which(program)
        .ok()
        .with_context(|| format!("cannot start {}: no such executable file", program.display()))?;
    Ok(std::path::absolute(found)?)
}

/// A running child. Its standard output and error arrive as one stream of lines.
pub struct Child {
    process: std::process::Child,
    input: Option<Sender<String>>,
    lines: Receiver<String>,
    status: Option<ExitStatus>,
}

/// What a child did next.
#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    /// It printed this line.
    Line(String),
    /// It ended, and all that it printed has been read.
    Ended(ExitStatus),
    /// It used up its time, or sat idle, without printing.
    Stalled,
}

/// All that a child printed, and how it ended.
#[derive(Debug)]
pub struct Output {
    /// Standard output and error, interleaved.
    pub text: String,
    /// `None` if it stalled or printed without end, and was killed.
    pub status: Option<ExitStatus>,
}

impl Child {
    /// Starts `command`. The child dies with the calling thread.
    pub fn spawn(mut command: Command) -> Result<Self> {
        let (output, writer) = io::pipe()?;
        command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        process::confine(&mut command, ADDRESS_SPACE);
        let mut process = command
            .spawn()
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;

        let mut stdin = process.stdin.take().context("the child has no input")?;
        let (input, pending) = mpsc::channel::<String>();
        thread::spawn(move || pending.iter().try_for_each(|text| stdin.write_all(text.as_bytes())));
        let (sender, lines) = mpsc::sync_channel(LINES_AHEAD);
        thread::spawn(move || {
            let mut output = BufReader::new(output);
            let mut line = Vec::new();
            while let Ok(1..) = output.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line) {
                let text = String::from_utf8_lossy(&line).trim_end_matches('\n').to_owned();
                if sender.send(text).is_err() {
                    break;
                }
                line.clear();
            }
        });
        Ok(Self { process, input: Some(input), lines, status: None })
    }

    /// Runs `command` with no input to its end. `patience` applies to each line.
    pub fn run(command: Command, patience: Duration) -> Result<Output> {
        let mut child = Self::spawn(command)?;
        child.input = None;
        let mut text = String::new();
        while text.len() < LONGEST_OUTPUT {
            match child.next_event(patience)? {
                Event::Line(line) => text.extend([&line, "\n"]),
                Event::Ended(status) => return Ok(Output { text, status: Some(status) }),
                Event::Stalled => break,
            }
        }
        Ok(Output { text, status: None })
    }

    /// Queues `text` for the child's input. If the child has died, the next event says so.
    pub fn send(&self, text: String) {
        if let Some(input) = &self.input {
            input.send(text).ok();
        }
    }

    /// Waits for the next line, for as long as it takes the child to use `patience` of CPU time.
    pub fn next_event(&mut self, patience: Duration) -> Result<Event> {
        let mut first_sample = None;
        let mut last_change = (Duration::ZERO, Instant::now());
        loop {
            stop::check()?;
            match self.lines.recv_timeout((patience / 4).clamp(POLL / 10, POLL)) {
                Ok(line) => return Ok(Event::Line(line)),
                Err(RecvTimeoutError::Disconnected) => return Ok(Event::Ended(self.end()?)),
                Err(RecvTimeoutError::Timeout) => {}
            }
            let used = self.cpu_time()?;
            if used != last_change.0 {
                last_change = (used, Instant::now());
            }
            let since_silence = used.saturating_sub(*first_sample.get_or_insert(used));
            if since_silence >= patience || last_change.1.elapsed() >= LONGEST_IDLE {
                return Ok(Event::Stalled);
            }
        }
    }

    /// The CPU time that the child and its descendants have used.
    pub fn cpu_time(&self) -> Result<Duration> {
        let ticks: u64 = procfs::process::all_processes()?
            .filter_map(|process| process.ok()?.stat().ok())
            .filter(|stat| stat.pgrp as u32 == self.process.id())
            .map(|stat| stat.utime + stat.stime + (stat.cutime + stat.cstime) as u64)
            .sum();
        Ok(Duration::from_millis(ticks * 1000 / procfs::ticks_per_second()))
    }

    fn end(&mut self) -> io::Result<ExitStatus> {
        if let Some(status) = self.status {
            return Ok(status);
        }
        // A program may close its output just before it exits; killing it then would hide the
        // status that it was about to give.
        let closed = Instant::now();
        while closed.elapsed() < LONGEST_IDLE && !self.has_exited() {
            thread::sleep(Duration::from_millis(1));
        }
        process::kill_group(&self.process);
        Ok(*self.status.insert(self.process.wait()?))
    }

    fn has_exited(&self) -> bool {
        let stat = procfs::process::Process::new(self.process.id() as i32).and_then(|it| it.stat());
        stat.ok().is_none_or(|stat| stat.state == 'Z')
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.status.is_none() {
            process::kill_group(&self.process);
            self.process.wait().ok();
        }
    }
}
