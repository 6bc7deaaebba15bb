//! Drives a compiler as a child process, under limits on time and memory.
//!
//! Time is the CPU time of the child and all its descendants, so a busy machine cannot make a slow
//! child look hung. They are all killed when the [`Child`] is dropped, or callcheck dies.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use callcheck_native::host::supervisor::Supervised;

use crate::stop;

const ADDRESS_SPACE: u64 = 16 << 30;
/// Longer lines are split, so that a child printing a wild pointer cannot exhaust our memory.
const LONGEST_LINE: u64 = 1 << 20;
const LONGEST_OUTPUT: usize = 64 << 20;
const LINES_AHEAD: usize = 256;
const SHORTEST_POLL: Duration = Duration::from_millis(2);
const LONGEST_POLL: Duration = Duration::from_millis(200);
/// A child that neither prints nor uses the CPU for this long is deadlocked.
const LONGEST_IDLE: Duration = Duration::from_secs(10);
/// Using less CPU time than this is still idle, since the timer of a runtime goes on ticking.
const LEAST_WORK: Duration = Duration::from_millis(10);

/// The absolute path of a program that the user named, so that it starts from any folder.
pub fn locate(program: &Path) -> Result<PathBuf> {
    let found = which::which(program)
        .ok()
        .with_context(|| format!("cannot start {}: no such executable file", program.display()))?;
    Ok(std::path::absolute(found)?)
}

/// A running child. Its standard output and error arrive as one stream of lines.
pub struct Child {
    process: Supervised,
    input: Option<Sender<String>>,
    lines: Receiver<String>,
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

impl Child {
    /// Starts `command`.
    pub fn spawn(mut command: Command) -> Result<Self> {
        let (output, writer) = io::pipe()?;
        command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        let cannot_start = format!("cannot start {}", command.get_program().display());
        let mut process = Supervised::spawn(command, ADDRESS_SPACE).context(cannot_start)?;

        let mut stdin = process.take_stdin().context("the child has no input")?;
        let (input, pending) = mpsc::channel::<String>();
        in_background(move || {
            _ = pending.iter().try_for_each(|it| stdin.write_all(it.as_bytes()))
        })?;
        let (sender, lines) = mpsc::sync_channel(LINES_AHEAD);
        in_background(move || {
            let mut output = BufReader::new(output);
            let mut line = Vec::new();
            while let Ok(1..) = output.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line) {
                let text = String::from_utf8_lossy(&line).trim_end_matches('\n').to_owned();
                if sender.send(text).is_err() {
                    break;
                }
                line.clear();
            }
        })?;
        Ok(Self { process, input: Some(input), lines })
    }

    /// Runs `command` with no input to its end, and gives all that it printed. It is given up once
    /// it uses `patience` of CPU time without printing a line.
    pub fn run(command: Command, patience: Duration) -> Result<String> {
        let mut child = Self::spawn(command)?;
        child.input = None;
        let mut text = String::new();
        while text.len() < LONGEST_OUTPUT {
            match child.next_event(patience)? {
                Event::Line(line) => text.extend([&line, "\n"]),
                Event::Ended(_) | Event::Stalled => break,
            }
        }
        Ok(text)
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
            match self.lines.recv_timeout((patience / 4).clamp(SHORTEST_POLL, LONGEST_POLL)) {
                Ok(line) => return Ok(Event::Line(line)),
                Err(RecvTimeoutError::Disconnected) => return Ok(Event::Ended(self.end()?)),
                Err(RecvTimeoutError::Timeout) => {}
            }
            let used = self.cpu_time()?;
            if used.abs_diff(last_change.0) >= LEAST_WORK {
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
        Ok(self.process.cpu_time())
    }

    fn end(&mut self) -> Result<ExitStatus> {
        // A program may close its output just before it exits; killing it then would hide the
        // status that it was about to give.
        let closed = Instant::now();
        loop {
            let status = self.process.wait(LONGEST_POLL)?;
            if status.is_some() || closed.elapsed() >= LONGEST_IDLE {
                self.process.kill();
            }
            match status {
                Some(status) => return Ok(status),
                None => stop::check()?,
            }
        }
    }
}

fn in_background(work: impl FnOnce() + Send + 'static) -> Result<()> {
    thread::Builder::new().spawn(work).map(drop).context("cannot start a thread")
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    const SPIN: &str = "sh -c 'echo $$; while :; do :; done'";

    fn shell(script: &str) -> Child {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        Child::spawn(command).unwrap()
    }

    #[test]
    fn a_descendant_is_timed_and_killed_however_it_was_started() {
        let limit = Duration::from_millis(30);
        for wrapper in ["exec SPIN", "SPIN; :", "timeout 60 SPIN; :", "setsid SPIN &"] {
            let mut child = shell(&wrapper.replace("SPIN", SPIN));
            let Event::Line(pid) = child.next_event(LONGEST_IDLE).unwrap() else { panic!() };
            let before = child.cpu_time().unwrap();
            assert_eq!(child.next_event(limit).unwrap(), Event::Stalled);
            let used = child.cpu_time().unwrap() - before;
            assert!((limit..limit * 20).contains(&used), "{wrapper}: {used:?}");
            drop(child);
            assert!(!Path::new("/proc").join(pid).exists(), "{wrapper}");
        }
    }

    #[test]
    fn the_status_is_the_programs_own_while_a_daemon_lives_on() {
        for (last, code, signal) in [("exit 7", Some(7), None), ("kill -40 $$", None, Some(40))] {
            let mut child = shell(&format!("sleep 60 >/dev/null 2>&1 & {last}"));
            let Event::Ended(status) = child.next_event(LONGEST_IDLE).unwrap() else { panic!() };
            assert_eq!((status.code(), status.signal()), (code, signal));
        }
        let error = Child::spawn(Command::new("/no/such/compiler")).err().unwrap();
        assert!(format!("{error:#}").contains("No such file"), "{error:#}");
    }

    #[test]
    fn a_deadline_stops_a_child_that_prints_for_ever_or_has_closed_its_output() {
        for script in ["yes", "yes | tr -d '\\n'", "exec sleep 60 >&- 2>&-"] {
            let (mut child, started) = (shell(script), Instant::now());
            let listen = || {
                while let Event::Line(_) = child.next_event(LONGEST_IDLE)? {}
                Ok(())
            };
            assert_eq!(stop::by(Some(started + LONGEST_POLL), listen).unwrap(), None, "{script}");
            assert!(started.elapsed() < LONGEST_IDLE / 2, "{script}");
        }
    }
}
