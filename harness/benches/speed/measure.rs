//! Clocks, and the table of figures.

use std::fmt::{self, Display, Formatter};
use std::io::{Read, Seek};
use std::process::Command;
use std::time::{Duration, Instant};

use callcheck::internals::{grouped, table};
use serde_json::Value;
use wait4::Wait4;

use crate::common::Folder;

const REPEATS: usize = 3;

/// What a command used, its waited-for descendants included.
pub struct Usage {
    pub cpu: f64,
    pub wall: f64,
    /// The largest resident size of any one process.
    pub megabytes: f64,
    pub succeeded: bool,
    /// Standard output and standard error.
    pub output: String,
}

impl Usage {
    pub fn of(command: &mut Command) -> Self {
        let (mut file, start) = (tempfile::tempfile().unwrap(), Instant::now());
        command.stdout(file.try_clone().unwrap()).stderr(file.try_clone().unwrap());
        #[allow(clippy::zombie_processes, reason = "wait4 reaps it")]
        let ended = command.spawn().unwrap().wait4().unwrap();
        let (wall, mut output) = (start.elapsed().as_secs_f64(), Vec::new());
        file.rewind().and_then(|()| file.read_to_end(&mut output)).unwrap();
        Self {
            cpu: (ended.rusage.utime + ended.rusage.stime).as_secs_f64(),
            wall,
            megabytes: ended.rusage.maxrss as f64 / 1e6,
            succeeded: ended.status.success(),
            output: String::from_utf8_lossy(&output).into_owned(),
        }
    }

    /// One run of callcheck, with a corpus of its own.
    pub fn once(folder: &Folder, arguments: &[&str]) -> Self {
        std::fs::remove_dir_all(folder.join("callcheck-corpus")).ok();
        Self::of(&mut folder.command(&[arguments, &["--json"]].concat()))
    }

    /// The cheapest of a few runs.
    pub fn best(folder: &Folder, arguments: &[&str]) -> Self {
        let runs = (0..REPEATS).map(|_| Self::once(folder, arguments));
        runs.min_by(|one, other| one.wall.total_cmp(&other.wall)).unwrap()
    }

    /// A number in the JSON report.
    pub fn number(&self, pointer: &str) -> f64 {
        let report: Value = serde_json::from_str(&self.output).expect(&self.output);
        report.pointer(pointer).and_then(Value::as_f64).expect(pointer)
    }
}

/// The seconds that one call of `work` takes, in the best of a few rounds.
pub fn seconds(mut work: impl FnMut()) -> f64 {
    let round = |_| {
        let (start, mut calls) = (Instant::now(), 0);
        while calls == 0 || start.elapsed() < Duration::from_millis(100) {
            (0..=calls).for_each(|_| work());
            calls = 2 * calls + 1;
        }
        start.elapsed().as_secs_f64() / f64::from(calls)
    };
    (0..REPEATS).map(round).fold(f64::INFINITY, f64::min)
}

#[derive(Default)]
pub struct Figures(Vec<Vec<String>>);

impl Figures {
    pub fn add(
        &mut self,
        unit: &str,
        (what, figure): (&str, f64),
        (against, baseline): (&str, f64),
    ) {
        let shown = |number: f64| match number {
            100.0.. => format!("{} {unit}", grouped(number.round() as u64)),
            _ => format!("{number:.2} {unit}"),
        };
        let ratio = format!("{:.2}x", figure / baseline);
        self.0.push(vec![what.into(), shown(figure), against.into(), shown(baseline), ratio]);
    }

    pub fn not_run(&mut self, why: &str) {
        self.0.push(vec![format!("not run: {why}")]);
    }
}

impl Display for Figures {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&table(self.0.clone()))
    }
}
