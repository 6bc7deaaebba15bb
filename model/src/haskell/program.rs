//! The case: a type, the way its value travels, and the conditions on the way.

use serde::{Deserialize, Serialize};

use super::step::{Side, Step};
use super::value::{Style, Value};
use crate::ghci::{Layout, Limit, Prim, Target, Transfer, Type, Version};
use crate::text::is_default;

const MOST_STEPS: usize = 16;
const MOST_PRIMS: usize = 1024;
const LARGEST_STEP: u16 = 1000;
/// GHC takes ten seconds to compile this much, so far more would look like a hang.
const MOST_STACK_WORDS: usize = 80_000;

/// A well-typed program with a known result.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Program {
    /// The type of the value.
    #[serde(rename = "type")]
    pub result: Type,
    /// Which alternatives of its sums the value takes; see [`Value::variants`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub variant: u16,
    /// The value's *leaves*, its parts with no unboxed structure, take their bits in turn from a
    /// fixed sequence of patterns. This is the position of the first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rotation: u8,
    /// Whether its numbers are extremes, such as `minBound` and NaNs, and not all distinct.
    #[serde(default, skip_serializing_if = "is_default")]
    pub extremes: bool,
    /// What its pointers point to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pointers: Pointers,
    /// Where the value comes from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Source,
    /// The side of the function that receives the value in the end, and reports its bits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub consumer: Side,
    /// What happens at each pause.
    #[serde(default, skip_serializing_if = "is_default")]
    pub weather: Weather,
    /// How the modules are compiled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mode: Mode,
    /// The steps, from the consumer inwards to the source.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steps: Vec<Step>,
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// It is written out.
    #[default]
    Literals,
    /// Each leaf is the result of a call that the compiler cannot see through.
    RunTime,
    /// Each leaf is a top-level binding on this side. If the function that uses the binding cannot
    /// import that side, the binding is on the function's own.
    Bindings(Side),
    /// The whole value is the field of one top-level constructor, placed as for `Bindings`.
    Constant(Side),
    /// A Cmm function returns it. Nothing else can make a vector without LLVM.
    Cmm,
    /// There is no value: a Cmm function reports the frame that waits for it.
    Probe,
}

/// What the pointers in a value point to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pointers {
    /// Boxed words and byte arrays.
    #[default]
    Boxes,
    /// Constructors of large lifted and unlifted families, some nullary. Addresses are strings.
    Constructors,
    /// Functions, and arrays of pointers.
    Functions,
}

/// What happens at each *pause*: a point at which a step holds the value or waits for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Weather {
    /// Nothing.
    #[default]
    Calm,
    /// Young objects move, and their old places are overwritten.
    MinorCollection,
    /// A collection falls due, so that it happens at the interpreter's next call or return.
    PendingCollection,
    /// Every object moves, and pointers outside the heap are followed too.
    MajorCollection,
    /// The stack grows. The program runs at hundreds of depths, so that the end of a stack chunk
    /// falls at each position.
    ChunkBoundary,
}

/// How a program's modules are compiled.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub struct Mode {
    /// How the bytecode is made and run.
    #[serde(skip_serializing_if = "is_default")]
    pub loader: Loader,
    /// Whether the bytecode is optimised.
    #[serde(skip_serializing_if = "is_default")]
    pub optimised: bool,
    /// Whether the native code is optimised.
    #[serde(skip_serializing_if = "is_default")]
    pub native_optimised: bool,
    /// Further options for every module, with which to look for a cure. No case file has any.
    #[serde(skip)]
    pub option: &'static str,
}

/// How bytecode is made and run. The simplest come first.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Loader {
    /// In GHCi, without breakpoints.
    #[default]
    Plain,
    /// In GHCi, with breakpoints.
    Breakpoints,
    /// In GHCi, beside object code, which the module's interface then describes.
    WithObjectCode,
    /// By a Template Haskell splice.
    Splice,
    /// By a splice, from the Core that an earlier run left in an interface file.
    Interface,
}

/// Why a program is outside the language.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Invalid {
    #[error("a program has at most {MOST_STEPS} steps")]
    TooManySteps,
    #[error("the types of a program have at most {MOST_PRIMS} components in all")]
    TooWide,
    #[error("the size of a step is at most {LARGEST_STEP}")]
    StepTooLarge,
    #[error("the frames of a program have at most {MOST_STACK_WORDS} words in all")]
    TooDeep,
    #[error("the type has only {0} variants, which count from 0")]
    NoSuchVariant(usize),
    #[error("a program has at most one escape, since one would catch the other")]
    TwoEscapes,
    #[error("an unused field or argument cannot hold a vector")]
    UnusedVector,
    #[error("only 16-byte vectors can be made without LLVM")]
    WideVector,
    #[error("a vector needs the source `cmm`, and only bytecode that returns it")]
    StrandedVector,
    #[error("a probe needs a bytecode consumer, no steps, and two or more scalar values")]
    UselessProbe,
}

impl Pointers {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Boxes, Self::Constructors, Self::Functions];
}

impl Weather {
    /// Every kind but calm.
    pub const ROUGH: [Self; 4] = [
        Self::MinorCollection,
        Self::PendingCollection,
        Self::MajorCollection,
        Self::ChunkBoundary,
    ];
}

impl Loader {
    /// Every loader.
    pub const ALL: [Self; 5] =
        [Self::Plain, Self::Breakpoints, Self::WithObjectCode, Self::Splice, Self::Interface];

    /// Whether the program runs while another module is compiled.
    pub fn is_splice(self) -> bool {
        matches!(self, Self::Splice | Self::Interface)
    }
}

impl Program {
    /// The simplest program of this type: bytecode that writes the value out and reports it.
    pub fn of(result: Type) -> Self {
        Self {
            source: if has_vector(&result) { Source::Cmm } else { Source::Literals },
            result,
            variant: 0,
            rotation: 0,
            extremes: false,
            pointers: Pointers::default(),
            consumer: Side::default(),
            weather: Weather::default(),
            mode: Mode::default(),
            steps: Vec::new(),
        }
    }

    /// One call, from a consumer on one side to a producer on another.
    pub fn pairing(result: Type, producer: Side, consumer: Side) -> Self {
        Self { consumer, steps: vec![Step::call(producer)], ..Self::of(result) }
    }

    /// Refuses a program that is outside the language.
    pub fn validate(&self) -> Result<(), Invalid> {
        let require = |holds: bool, otherwise| if holds { Ok(()) } else { Err(otherwise) };
        require(self.steps.len() <= MOST_STEPS, Invalid::TooManySteps)?;
        require(self.types().map(count_nodes).sum::<usize>() <= MOST_PRIMS, Invalid::TooWide)?;
        let is_small = |step: &Step| step.clone().size_mut().is_none_or(|it| *it <= LARGEST_STEP);
        require(self.steps.iter().all(is_small), Invalid::StepTooLarge)?;
        require(self.stack_words() <= MOST_STACK_WORDS, Invalid::TooDeep)?;
        let variants = Value::variants(&self.result);
        require(usize::from(self.variant) < variants, Invalid::NoSuchVariant(variants))?;
        let escapes = self.steps.iter().filter(|step| matches!(step, Step::Escape { .. }));
        require(escapes.count() <= 1, Invalid::TwoEscapes)?;
        require(!self.types().skip(1).any(has_vector), Invalid::UnusedVector)?;
        if has_vector(&self.result) {
            let is_wide = |it: &Type| matches!(it, Type::Prim(Prim::Vector(it)) if it.bytes > 16);
            require(!self.result.any(&is_wide), Invalid::WideVector)?;
            let carried =
                self.consumer != Side::Native && self.steps.iter().all(Step::carries_vectors);
            require(self.source == Source::Cmm && carried, Invalid::StrandedVector)?;
        }
        if self.source == Source::Probe {
            let has_frame = self.consumer != Side::Native && self.result.flatten().len() >= 2;
            require(has_frame && self.steps.is_empty(), Invalid::UselessProbe)?;
        }
        Ok(())
    }

    /// The result type, then those of the unused arguments and fields.
    pub(super) fn types(&self) -> impl Iterator<Item = &Type> {
        let unused = self.steps.iter().filter_map(Step::unused).flat_map(|unused| &unused.types);
        std::iter::once(&self.result).chain(unused)
    }

    /// The sides of the consumer and of every function that a step calls.
    pub fn sides(&self) -> impl Iterator<Item = Side> {
        let callees = self.steps.iter().filter_map(Step::callee).map(|callee| callee.side);
        std::iter::once(self.consumer).chain(callees)
    }

    /// The same program with every function on `side`.
    pub fn all_on(&self, side: Side) -> Self {
        let mut moved = Self { consumer: side, ..self.clone() };
        moved.steps.iter_mut().filter_map(Step::callee_mut).for_each(|callee| callee.side = side);
        moved
    }

    /// Whether both programs are written as the same functions, and differ at most in how they are run.
    pub fn compiles_like(&self, other: &Self) -> bool {
        (self.weather == Weather::Calm) == (other.weather == Weather::Calm)
            && *self == Self { weather: self.weather, ..other.clone() }
    }

    /// Roughly how much stack the bytecode compiler reserves for the steps.
    pub(super) fn stack_words(&self) -> usize {
        self.steps.iter().map(Step::stack_words).sum()
    }

    /// Where the value travels when it is returned.
    pub fn layout(&self, target: &'static Target) -> Layout {
        Layout::of(&self.result, target)
    }

    /// The documented limit of the bytecode compiler, if any, that this program may run into.
    pub fn limit(&self, target: &'static Target, version: Version) -> Option<Limit> {
        self.layout(target).limit(Transfer::Return, version).filter(|_| self.has_bytecode())
    }

    /// Whether any of its functions is bytecode.
    pub fn has_bytecode(&self) -> bool {
        self.sides().any(|side| side != Side::Native)
    }

    /// The value that travels.
    pub fn value(&self, target: &Target) -> Value {
        self.value_of(&self.result, 0, target)
    }

    /// A value of any type, in this program's style. Different `shift`s give different bits.
    pub(super) fn value_of(&self, of_type: &Type, shift: usize, target: &Target) -> Value {
        let style = Style {
            variant: self.variant.into(),
            rotation: usize::from(self.rotation) + shift,
            extremes: self.extremes,
            points_to_constructors: self.pointers == Pointers::Constructors,
            word_bytes: target.word_bytes,
        };
        Value::of(of_type, style)
    }

    /// The words that the program must report: the bits of each visible leaf, or for a probe the
    /// `call_info`, the length of the GC bitmap and its words.
    pub fn expected(&self, target: &'static Target) -> Vec<u64> {
        if self.source != Source::Probe {
            return self.value(target).visible_leaves().map(|leaf| leaf.bits).collect();
        }
        let layout = self.layout(target);
        let bitmap = layout.gc_bitmap(Transfer::Return);
        let pack = |bits: &[bool]| bits.iter().rfold(0, |word, &bit| word << 1 | u64::from(bit));
        let header = [layout.call_info(Transfer::Return).0, bitmap.len() as u64];
        header.into_iter().chain(bitmap.chunks(target.word_bits()).map(pack)).collect()
    }
}

pub(super) fn has_vector(within: &Type) -> bool {
    within.any(&|it| matches!(it, Type::Prim(Prim::Vector(_))))
}

pub(super) fn count_nodes(within: &Type) -> usize {
    1 + within.parts().iter().map(count_nodes).sum::<usize>()
}
