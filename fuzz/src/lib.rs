//! The settings of the differential targets. libFuzzer ignores arguments that start with two
//! dashes, and passes them on to the processes that it starts.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use callcheck::Options;
use callcheck::ghci::Frames;
use callcheck::internals::{Calls, CaseKind, Machine, Selection};
use callcheck::machine::fuzz::Fuzzer;
use clap::Parser;

/// Give these after `--`, each as one word: `cargo fuzz run frame -s none -- --object=frames.o`
#[derive(Parser)]
struct Settings {
    /// The subject is this ELF .o, .a or .so
    #[arg(long, value_name = "FILE", require_equals = true, conflicts_with = "builtin")]
    object: Option<PathBuf>,
    /// The subject is this built-in one
    #[arg(long, value_name = "NAME", require_equals = true)]
    builtin: Option<String>,
    /// Where findings are archived, and seeds and expected failures read
    #[arg(long, value_name = "DIR", require_equals = true, default_value = Options::DEFAULT_CORPUS)]
    corpus: PathBuf,
    /// Hide the features of each case from libFuzzer
    #[arg(long)]
    no_semantic_coverage: bool,
}

impl Settings {
    fn builtin(&self, default: &str) -> String {
        self.builtin.as_deref().unwrap_or(default).to_lowercase()
    }
}

/// The fuzzer for GHCi's frames, with cases of one kind.
pub fn frames(kind: CaseKind) -> Fuzzer<Frames> {
    start(|settings| {
        let name = settings.builtin("ghci-generic");
        let selection =
            settings.object.clone().map_or(Selection::Builtin(name.clone()), Selection::Object);
        let frames = Frames::selected(&selection)?.pop();
        Ok(frames
            .with_context(|| format!("no built-in frames are called {name}"))?
            .generating(kind))
    })
}

/// The fuzzer for CMUCL's calls.
pub fn calls() -> Fuzzer<Calls> {
    start(|settings| {
        ensure!(settings.object.is_none(), "an object holds GHCi's frames, not CMUCL's calls");
        Calls::builtin(&settings.builtin("cmucl-x86_64"))
    })
}

fn start<M: Machine>(subject: impl FnOnce(&Settings) -> Result<M>) -> Fuzzer<M> {
    let ours = std::env::args_os().filter(|it| it.as_encoded_bytes().starts_with(b"--"));
    let settings = Settings::parse_from(["fuzz".into()].into_iter().chain(ours));
    let start = || {
        Fuzzer::<M>::seed_from(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../corpus"))?;
        let machine = subject(&settings)?;
        eprintln!("callcheck: fuzzing {}", machine.name());
        let options = Options { corpus: settings.corpus.clone(), ..Options::default() };
        let fuzzer = Fuzzer::new(machine, options)?;
        anyhow::Ok(if settings.no_semantic_coverage {
            fuzzer.without_semantic_coverage()
        } else {
            fuzzer
        })
    };
    start().unwrap_or_else(|error| {
        eprintln!("callcheck: {error:#}");
        std::process::exit(2)
    })
}

/// Defines a target around a fuzzer. That is made before libFuzzer reads its corpus, to seed it.
#[macro_export]
macro_rules! differential_target {
    ($machine:ty, $fuzzer:expr) => {
        thread_local! {
            static FUZZER: std::cell::RefCell<callcheck::machine::fuzz::Fuzzer<$machine>> =
                $fuzzer.into();
        }
        libfuzzer_sys::fuzz_target!(init: FUZZER.with(|_| ()), |input: &[u8]| {
            FUZZER.with_borrow_mut(|fuzzer| fuzzer.check(input));
        });
        libfuzzer_sys::fuzz_mutator!(|input: &mut [u8], length: usize, most: usize, seed: u32| {
            $crate::start_afresh(&mut input[..most], seed)
                .unwrap_or_else(|| libfuzzer_sys::fuzzer_mutate(input, length, most))
        });
    };
}

/// One time in four, replaces `input` with random bytes and gives their number. libFuzzer changes a
/// few bytes at a time, and so is slow to reach a case that no feature leads it to.
pub fn start_afresh(input: &mut [u8], seed: u32) -> Option<usize> {
    let mut random = fastrand::Rng::with_seed(seed.into());
    (random.u8(..4) == 0).then(|| {
        let length = input.len().min(8 << random.u8(..4));
        random.fill(&mut input[..length]);
        length
    })
}
