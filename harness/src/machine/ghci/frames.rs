//! Machine code that claims to be GHCi's helper frames.

use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use callcheck_model::choices::Choices;
use callcheck_model::ghci::{Batch, Case, CaseKind, Frame, Routine, Single, Version};
use callcheck_native::elf;
use callcheck_native::emit::ghci::INTERPRETER;
use callcheck_native::host::binary::Binary;

use super::executor::Executor;
use super::inventory::Inventory;
use super::{describe, diagnosis, features, plan};
use crate::engine::{Campaign, Options};
use crate::machine::{BareVerdict, Isolated, Machine};
use crate::report::Report;
use crate::subject::{Selection, SweepPlan};
use crate::verdict::Verdict;

const LARGEST_FILE: u64 = 512 << 20;
/// Only a runtime from before the lifted and unlifted return paths were merged has this frame.
const OLD_POINTER_FRAME: &str = "stg_ctoi_R1unpt_info";
/// Only a profiling runtime mentions these.
const COST_CENTRES: [&str; 2] = ["CCS_SYSTEM", "CCS_MAIN"];

/// An implementation of some or all of the frames, found by GHC's symbol names.
#[derive(Clone)]
pub struct Frames {
    name: String,
    selection: Selection,
    binary: Binary,
    pub(super) inventory: Inventory,
    profiling: bool,
    /// Whether straight-line code is assembled for each word, in place of the binary's own.
    pub(super) is_specialised: bool,
    pub(super) batches: Vec<Batch>,
    kind: Option<CaseKind>,
}

impl Frames {
    /// The frames in an ELF `.o`, `.a` or `.so`.
    pub fn from_object(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let load = || {
            let metadata = path.metadata()?;
            ensure!(metadata.is_file(), "not a file");
            ensure!(metadata.len() <= LARGEST_FILE, "larger than {} MiB", LARGEST_FILE >> 20);
            Self::from_elf(&name, &std::fs::read(path)?)
        };
        let frames = load().with_context(|| path.display().to_string())?;
        Ok(Self { selection: Selection::Object(path.into()), ..frames })
    }

    /// As [`from_object`](Self::from_object), given the file's contents.
    #[cfg_attr(feature = "internals", visibility::make(pub))]
    pub(crate) fn from_elf(name: &str, file: &[u8]) -> Result<Self> {
        let generic = Routine::GENERIC.symbol();
        let roots =
            Vec::from_iter(Routine::all(Version::Ghc9).map(Routine::symbol).chain([generic]));
        let sought = [&COST_CENTRES[..], &[OLD_POINTER_FRAME]].concat();
        let elf::Loaded { binary, mentioned, is_library } =
            elf::load(file, &roots, INTERPRETER, &sought)?;
        let mentions = |symbol: &str| mentioned.iter().any(|it| it == symbol);
        let mut unchecked = vec![(
            Routine::GENERIC,
            "it reads a field of the thread, whose offset the library does not record",
        )];
        if mentions(OLD_POINTER_FRAME) {
            let older = Routine::of(Frame::Ctoi(Single::Pointer), 0, Version::Ghc9);
            unchecked.extend(older.zip(Some("this is the older frame, which enters its value")));
        }
        let profiling = COST_CENTRES.into_iter().any(mentions);
        Ok(Self { profiling, ..Self::new(name, binary, is_library, unchecked)? })
    }

    /// Frames in position-independent x86_64 `code`, with the offset of each symbol.
    ///
    /// Code that receives values must also name `stg_yield_to_interpreter`, at any offset that it
    /// jumps to and does not otherwise use, such as its end. Any name but that and those of the
    /// frames, which end in `_info`, is an error.
    pub fn from_code<'a>(
        name: &str,
        code: impl Into<Vec<u8>>,
        symbols: impl IntoIterator<Item = (&'a str, usize)>,
    ) -> Result<Self> {
        let (code, symbols) = (code.into(), Vec::from_iter(symbols));
        let routines = Routine::all(Version::Ghc9).chain([Routine::GENERIC]);
        let known = Vec::from_iter(routines.map(Routine::symbol).chain([INTERPRETER.into()]));
        for (position, &(symbol, offset)) in symbols.iter().enumerate() {
            ensure!(
                known.iter().any(|it| it == symbol),
                "{symbol} is neither a frame, such as stg_ret_t_info, nor {INTERPRETER}"
            );
            ensure!(symbols[..position].iter().all(|it| it.0 != symbol), "{symbol} is named twice");
            ensure!(offset <= code.len(), "{symbol} lies past the end of the code");
        }
        Self::from_binary(name, Binary::from_code(code, symbols))
    }

    /// Checks every combination.
    pub fn sweep(self, options: Options) -> Report {
        Campaign::run(options, |campaign| campaign.sweep(&Isolated::new(self)))
    }

    /// Checks the frames, signatures and sequences that proptest draws from `inputs` byte strings.
    pub fn proptest(self, options: Options, inputs: usize) -> Report {
        Campaign::run(options, |campaign| campaign.proptest(&Isolated::new(self), inputs))
    }

    /// Runs the cases that are archived in the corpus of `options`.
    pub fn replay(self, options: Options) -> Report {
        Campaign::run(options, |campaign| campaign.replay_corpus(&Isolated::new(self)))
    }

    /// Limits random cases to one kind.
    #[cfg(feature = "internals")]
    pub fn generating(self, kind: CaseKind) -> Self {
        Self { kind: Some(kind), ..self }
    }

    pub(super) fn from_binary(name: &str, binary: Binary) -> Result<Self> {
        Self::new(name, binary, false, Vec::new())
    }

    fn new(
        name: &str,
        binary: Binary,
        is_library: bool,
        unchecked: Vec<(Routine, &'static str)>,
    ) -> Result<Self> {
        let defines = |routine: Routine| binary.offset_of(&routine.symbol()).is_some();
        let inventory = Inventory::new(defines, is_library, unchecked);
        let repertoire = &inventory.repertoire;
        ensure!(
            repertoire.frames().next().is_some(),
            "it defines no frame that callcheck can check, such as stg_ret_t_info"
        );
        Ok(Self {
            name: name.into(),
            selection: Selection::Code,
            batches: repertoire.batches(),
            binary,
            inventory,
            profiling: false,
            is_specialised: false,
            kind: None,
        })
    }

    pub(super) fn known_as(self, name: String, selection: Selection) -> Self {
        Self { name, selection, ..self }
    }

    pub(super) fn specialised(self) -> Self {
        Self { is_specialised: true, ..self }
    }
}

impl Machine for Frames {
    type Case = Case;
    type Executor = Executor;

    fn name(&self) -> String {
        self.name.clone()
    }

    fn selection(&self) -> Selection {
        self.selection.clone()
    }

    fn sweep_plan(&self) -> SweepPlan {
        plan::plan(&self.inventory, &self.batches)
    }

    #[inline]
    fn sweep(&self, batch: usize, visit: impl FnMut(&Case) -> ControlFlow<()>) -> ControlFlow<()> {
        self.inventory.repertoire.visit(&self.batches[batch], visit)
    }

    fn generate(&self, choices: &mut Choices) -> Case {
        self.inventory.repertoire.generate(self.kind, choices)
    }

    fn generate_for_each_target(&self, bytes: &[u8]) -> Vec<Case> {
        let generate =
            |kind| self.inventory.repertoire.generate(Some(kind), &mut Choices::replay(bytes));
        CaseKind::ALL.map(generate).into()
    }

    fn coverage(&self, case: &Case, reached: impl FnMut(usize)) {
        features::features(case, reached);
    }

    fn executor(&self) -> Result<Executor> {
        Executor::new(&self.binary, &self.inventory, self.profiling, self.is_specialised)
            .context("cannot map the subject")
    }

    #[inline]
    fn run(&self, executor: &mut Executor, case: &Case) -> BareVerdict {
        executor
            .run(case)
            .map_or(BareVerdict::Agrees, |failed| diagnosis::bare_verdict(executor, failed))
    }

    fn verdict(&self, executor: &mut Executor, case: &Case) -> Verdict {
        describe::verdict(executor, case)
    }
}
