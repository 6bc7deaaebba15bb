//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use callcheck_model::ghci::{Target, Transfer, Version};
use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, Subcommand};

use crate::conventions;
use crate::engine::{Options, Shard};
use crate::machine::ghci::explain::ExplainOptions;
use crate::subject::Selection;

const MOST_JOBS: usize = 1024;
const LONGEST_HUNT: Duration = Duration::from_secs(366 * 24 * 3600);

const EXAMPLES: &str = "\
Examples:
  callcheck sweep                          Every combination, on the built-in trampolines
  callcheck sweep --ghc ghc                The same on each runtime library of a GHC
  callcheck sweep --object StgMiscClosures.o
  callcheck hunt --ghc ghc --seconds 300   Bytecode against native code, end to end
  callcheck hunt --lisp sbcl
  callcheck check --ghc ghc '(# Int#, Double# #)'
  callcheck explain 0x0200003f
  callcheck replay callcheck-corpus --lisp sbcl

Exit status: 0 if everything agreed, 1 for a finding, 2 if callcheck could not check.";

/// Finds calling-convention bugs in GHC, CMUCL and SBCL.
#[derive(Parser)]
#[command(name = "callcheck", version, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON document
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Check every legal combination, at machine level
    #[command(
        after_help = "Examples:\n  callcheck sweep\n  callcheck sweep --ghc ghc --shard 1/4 --junit report.xml\n  callcheck sweep --lisp sbcl"
    )]
    Sweep(Run),
    /// Check random cases: whole programs with --ghc or --lisp, otherwise machine code
    #[command(
        after_help = "Examples:\n  callcheck hunt --seconds 10\n  callcheck hunt --lisp sbcl --seed 7"
    )]
    Hunt {
        /// How long to search. Explaining the last failures may take a tenth or 5 s more
        #[arg(long, value_name = "N", default_value = "60", value_parser = seconds)]
        seconds: Duration,
        #[command(flatten)]
        run: Run,
    },
    /// Put one Haskell result type, or one Lisp form, through every context
    #[command(
        after_help = "Examples:\n  callcheck check --ghc ghc '(# Int#, (# Word8# | Float# #) #)'\n  callcheck check --lisp sbcl '((lambda (x y) (floor x y)) 7 3)'"
    )]
    Check {
        /// The type or the form
        case: String,
        #[command(flatten)]
        run: Run,
    },
    /// Draw the registers and the stack for a call_info word or a Haskell type
    #[command(
        after_help = "Examples:\n  callcheck explain 0x0200003f\n  callcheck explain '(# Int#, Double#, (# Word8# | Float# #) #)' --target aarch64"
    )]
    Explain(Explain),
    /// Run archived cases again
    #[command(
        after_help = "Example:\n  callcheck replay callcheck-corpus --object StgMiscClosures.o"
    )]
    Replay {
        /// Case files, or folders of them
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        run: Run,
    },
    /// Mark, in the corpus, each case that fails now: those there, those in PATH, and the known bugs
    #[command(after_help = "Example:\n  callcheck expect --lisp sbcl --corpus known")]
    Expect {
        /// Further case files, or folders of them
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        run: Run,
    },
    /// Shrink a case file or a libFuzzer artifact, and archive the result
    #[command(
        alias = "minimise",
        after_help = "Example:\n  callcheck minimize fuzz/artifacts/frame/crash-1a2b --object frames.o"
    )]
    Minimize {
        /// The case file or artifact
        path: PathBuf,
        #[command(flatten)]
        run: Run,
    },
    /// Plant faults in a subject's machine code, and score how many the sweep catches
    #[command(
        after_help = "Examples:\n  callcheck mutate\n  callcheck mutate --object StgMiscClosures.o --json"
    )]
    Mutate(Run),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(callcheck completions bash)")]
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct Explain {
    /// A word such as 0x0200003f, or a result type
    #[arg(value_name = "WORD-OR-TYPE")]
    pub text: String,
    /// The platform that GHC compiles for
    #[arg(long, value_name = "NAME", default_value = Target::HOST.name, ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(Target::ALL.iter().map(|it| it.name)))]
    target: String,
    /// Use GHC 10's wide spill field
    #[arg(long)]
    ghc10: bool,
    /// Take the values as the arguments of a foreign import prim
    #[arg(long)]
    primcall: bool,
}

impl Explain {
    pub fn options(&self) -> ExplainOptions {
        let target = Target::ALL.iter().find(|it| it.name.eq_ignore_ascii_case(&self.target));
        ExplainOptions {
            target: target.expect("clap has checked the name"),
            version: if self.ghc10 { Version::Ghc10 } else { Version::Ghc9 },
            transfer: if self.primcall { Transfer::Primcall } else { Transfer::Return },
        }
    }
}

/// The subjects. With none, the correct built-in trampolines.
#[derive(Args)]
#[command(next_help_heading = "Subjects (the built-in trampolines, if none is given)")]
pub struct Subjects {
    /// An ELF .o, .a or .so with GHC's symbol names
    #[arg(long, value_name = "FILE")]
    object: Vec<PathBuf>,
    /// A GHC, or a script that starts one
    #[arg(long, value_name = "PROGRAM")]
    ghc: Vec<PathBuf>,
    /// An SBCL or CMUCL, or a script that starts one
    #[arg(long, value_name = "PROGRAM")]
    lisp: Vec<PathBuf>,
    /// One built-in subject, which may be a deliberately faulty one
    #[arg(long, value_name = "NAME", ignore_case = true, hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(conventions::builtin_names()))]
    builtin: Vec<String>,
}

/// The options of every command that runs cases.
#[derive(Args)]
pub struct Run {
    /// Where findings are archived, and expected failures read
    #[arg(long, value_name = "DIR", default_value = Options::DEFAULT_CORPUS)]
    corpus: PathBuf,
    /// How many cases run at once [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
    /// Fixes the random cases [default: a new one, which is printed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Do only the K-th of N shares of the work
    #[arg(long, value_name = "K/N", default_value = "1/1")]
    shard: Shard,
    /// Exit with status 2 if anything was not run
    #[arg(long)]
    pub require_all: bool,
    /// Also write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    #[command(flatten)]
    pub subjects: Subjects,
}

impl Subjects {
    pub fn selections(&self) -> Vec<Selection> {
        let given: Vec<_> = (self.object.iter().cloned().map(Selection::Object))
            .chain(self.ghc.iter().cloned().map(Selection::Ghc))
            .chain(self.lisp.iter().cloned().map(Selection::Lisp))
            .chain(self.builtin.iter().map(|name| Selection::Builtin(name.to_lowercase())))
            .collect();
        if given.is_empty() { vec![Selection::Default] } else { given }
    }
}

impl Run {
    pub fn options(&self) -> Options {
        Options {
            corpus: self.corpus.clone(),
            jobs: self.jobs.unwrap_or_else(|| Options::default().jobs),
            seed: self.seed.unwrap_or_else(|| fastrand::u32(..).into()),
            shard: self.shard,
            progress: true,
        }
    }
}

fn seconds(text: &str) -> Result<Duration> {
    let time = text.trim().parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    time.filter(|time| !time.is_zero() && *time <= LONGEST_HUNT)
        .context("expected a number of seconds, above zero and up to a year")
}

fn jobs(text: &str) -> Result<NonZeroUsize> {
    let jobs: NonZeroUsize = text.trim().parse()?;
    ensure!(jobs.get() <= MOST_JOBS, "at most {MOST_JOBS} jobs can run");
    Ok(jobs)
}
