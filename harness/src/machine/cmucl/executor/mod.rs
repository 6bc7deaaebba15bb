//! Readies an image for a case: its code, its constants and its stacks.

mod run;

use std::sync::Arc;

use anyhow::Result;
use callcheck_model::cmucl::{
    Case, Convention, FunctionId, Heap, Operation, Poison, Role, Script, Stack, Task, Value,
    Values, Violation,
};
use callcheck_native::emit::cmucl::{
    Definition, Halt, Image, Layout, Lifted, Paths, SavedTask, Signals, Variant,
};
use rustc_hash::FxHashMap;

use super::translation::Translation;

const TASKS: usize = Layout::TASKS as usize;
/// How far below its stack pointer at a halt a task may have written.
const SCRATCH_BYTES: u64 = 128;
/// How much further a signal, or faulty code, is taken to have written.
const SIGNAL_BYTES: u64 = 4096;

/// The code that a real compiler has made.
pub(super) type Library = FxHashMap<Definition, Arc<Lifted>>;

/// The image and the oracle of one thread.
pub struct Executor {
    pub(super) image: Image,
    pub(super) convention: Convention,
    /// The words for values before any collection.
    pub(super) heap: Heap,
    script: Script,
    pub(super) translation: Translation,
    /// The code of each function of the case.
    pub(super) code: [Loaded; FunctionId::COUNT],
    memory: Memory,
    tasks: [Task; TASKS],
    /// The registers of the task that is not running.
    waiting: SavedTask,
    /// The signals of the next run, which leaves its trace here.
    pub(super) signals: Option<Signals>,
    /// The paths of the specimen that was last mutated, with its key.
    pub(super) paths: Option<(usize, Paths)>,
}

/// The code of one function. Consecutive cases share most of their functions, so the definition
/// is kept: comparing it is cheaper than looking it up in the image.
#[derive(Default)]
pub(super) struct Loaded {
    definition: Definition,
    pub is_lifted: bool,
    pub address: u64,
}

/// What earlier runs have left behind.
#[derive(Default)]
struct Memory {
    /// For each function, the heap that its constants in the pool point into, and how many of its
    /// arguments and values have been written. `None` if faulty code may have overwritten them.
    constants: [Option<(Heap, u8)>; FunctionId::COUNT],
    /// The lowest stack pointer of each task since its stack was last wiped.
    deepest: [u64; TASKS],
}

/// Which functions run a real compiler's code, where there is some.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pairing {
    /// The root, its callees' callees, and so on.
    Callers,
    /// The root's callees, their callees' callees, and so on.
    Callees,
    Both,
}

/// What ended a run early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Breach {
    /// The halt at which it showed.
    pub halt: Halt,
    /// The rule broken, unless the halt is itself what is wrong.
    pub violation: Option<Violation>,
    /// What the task was doing.
    pub operation: Option<Operation>,
    /// The base of the task's newest frame.
    pub base: u64,
    /// The words for values at that moment.
    pub heap: Heap,
}

impl Pairing {
    fn lifts(self, depth: u8) -> bool {
        self == Self::Both || depth.is_multiple_of(2) == (self == Self::Callers)
    }
}

impl Executor {
    pub(super) fn new(variant: Variant, convention: Convention, heap: Heap) -> Result<Self> {
        let mut executor = Self {
            image: Image::new(variant)?,
            convention,
            heap,
            script: Script::default(),
            translation: Translation::default(),
            code: Default::default(),
            memory: Memory::default(),
            tasks: Default::default(),
            waiting: Default::default(),
            signals: None,
            paths: None,
        };
        (0..Layout::TASKS).for_each(|task| executor.wipe_stack(task));
        Ok(executor)
    }

    /// Takes `case` as the one to run.
    pub(super) fn translate(&mut self, case: &Case) {
        self.script.rewrite(case, self.convention.in_registers());
        self.translation.rewrite(case);
    }

    /// Gives each function its code. Returns a bit for each whose code is from `library`.
    pub(super) fn link(&mut self, library: Option<(&Library, Pairing)>) -> u32 {
        if self.image.make_room() {
            self.code = Default::default();
        }
        let mut lifted_set = 0;
        for (number, (unit, loaded)) in
            self.translation.functions().iter().zip(&mut self.code).enumerate()
        {
            let library = library.filter(|(_, pairing)| pairing.lifts(unit.depth));
            let lifted = library.and_then(|(library, _)| library.get(&unit.definition));
            if loaded.definition != unit.definition || loaded.is_lifted != lifted.is_some() {
                loaded.definition.clone_from(&unit.definition);
                loaded.is_lifted = lifted.is_some();
                loaded.address = self.image.load(&unit.definition, lifted.map(Arc::as_ref));
            }
            lifted_set |= u32::from(loaded.is_lifted) << number;
        }
        lifted_set
    }

    /// Makes the case's constants refer to `heap`. Raw words never change.
    #[inline]
    fn set_constants(&mut self, heap: Heap) {
        for function in (0..self.script.function_count()).map(FunctionId) {
            let (set, needed) =
                (self.memory.constants[usize::from(function.0)], self.script.most_passed());
            if !set.is_some_and(|set| set.0 == heap && set.1 >= needed) {
                self.set_constants_of(function, heap, needed.max(Role::Local.capacity()));
            }
        }
    }

    #[inline(never)]
    fn set_constants_of(&mut self, function: FunctionId, heap: Heap, count: u8) {
        for role in Role::ALL {
            let heap = if role == Role::Raw { Heap::objects(self.convention.word) } else { heap };
            let Values { first, count } = function.values(role, role.capacity().min(count));
            self.image.set_constants(first.0, count, |index| heap.word(Value(index)));
        }
        self.image.set_captured(function.0, heap.word(function.values(Role::Captured, 1).first));
        self.memory.constants[usize::from(function.0)] = Some((heap, count));
    }

    /// Overwrites what earlier runs left on a stack, so that no case passes on another's values.
    fn wipe_stack(&mut self, task: u8) {
        let (layout, word) = (self.image.layout(), self.convention.word);
        let (start, top) = (layout.stack(task).start, layout.stack_top(task));
        let deepest = std::mem::replace(&mut self.memory.deepest[usize::from(task)], top);
        let lowest = deepest.saturating_sub(SCRATCH_BYTES).clamp(start, top);
        let count = (top - lowest) >> word.bytes(1u8).trailing_zeros();
        Stack { start, bytes: self.image.view(task).stack, word }
            .fill(top - word.bytes(1u8), count, Poison::Stale.word())
            .expect("the words are between the stack's start and its top");
    }

    /// Faulty code may have overwritten a constant or an object.
    fn distrust_data(&mut self) {
        self.memory.constants = Default::default();
        self.image.repair();
    }
}
