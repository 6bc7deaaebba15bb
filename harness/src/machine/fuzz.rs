//! The libFuzzer driver. The subject runs in the fuzzer's own process, without the sandbox.
//!
//! An input is either bytes for a generator or, after a fixed prefix, an encoded case, which is how
//! archived cases seed the fuzzer. A failure is minimised and archived before the target panics.

use std::path::{Path, PathBuf};

use anyhow::Result;
use callcheck_model::choices::Choices;
use callcheck_native::host::coverage;

use super::code::{BareVerdict, Machine};
use super::isolated::{Isolated, SEED_PREFIX, seeded_case};
use crate::archive::{CaseFiles, Stored};
use crate::engine::{Campaign, Options};
use crate::verdict::Failing;

/// The state of one fuzz target.
pub struct Fuzzer<M: Machine> {
    subject: Isolated<M>,
    executor: M::Executor,
    options: Options,
    /// The classes of failure that the user expects of this subject.
    expected: Vec<u32>,
    semantic_coverage: bool,
}

impl<M: Machine> Fuzzer<M> {
    /// Readies `machine`, and seeds libFuzzer with the cases in the corpus of `options`.
    pub fn new(machine: M, options: Options) -> Result<Self> {
        Self::seed_from(&options.corpus)?;
        let executor = machine.executor()?;
        Ok(Self {
            subject: Isolated::new(machine),
            executor,
            options,
            expected: Vec::new(),
            semantic_coverage: true,
        })
    }

    /// Copies the cases in `corpus` to libFuzzer's own, the first folder on the command line.
    #[cfg_attr(feature = "internals", visibility::make(pub))]
    pub(crate) fn seed_from(corpus: &Path) -> Result<()> {
        let mut arguments = std::env::args_os().skip(1).map(PathBuf::from);
        let Some(seeds) = arguments.find(|path| path.is_dir()) else { return Ok(()) };
        let files = CaseFiles::of_corpus(corpus);
        let (cases, errors) = files.cases::<M::Case>();
        files.errors.iter().chain(&errors).for_each(|error| eprintln!("callcheck: {error}"));
        for Stored { path, file } in cases {
            let seed = seeds.join(path.file_stem().unwrap_or_default());
            std::fs::write(seed, postcard::to_extend(&file.case, SEED_PREFIX.to_vec())?)?;
        }
        Ok(())
    }

    /// Hides [`Machine::coverage`] from libFuzzer, to measure what it adds.
    #[cfg(feature = "internals")]
    pub fn without_semantic_coverage(self) -> Self {
        Self { semantic_coverage: false, ..self }
    }

    /// Checks one input.
    ///
    /// # Panics
    /// With the report, if the subject fails. libFuzzer then saves the input.
    pub fn check(&mut self, input: &[u8]) {
        let machine = self.subject.machine();
        let case =
            seeded_case(input).unwrap_or_else(|| machine.generate(&mut Choices::replay(input)));
        if self.semantic_coverage {
            machine.coverage(&case, coverage::reach);
        }
        if let BareVerdict::Fails { class, .. } = machine.run(&mut self.executor, &case)
            && !self.expected.contains(&class)
            && let Some(failure) = machine.verdict(&mut self.executor, &case).failure()
        {
            let report = Campaign::run(self.options.clone(), |campaign| {
                campaign.investigate(&self.subject, Failing { case, failure })
            });
            // A failure that does not repeat was the host's doing, and counts as not run.
            if report.cases > 0 || !report.findings.is_empty() || report.accounting.not_run == 0 {
                report.assert_clean();
                self.expected.push(class);
            }
        }
    }
}
