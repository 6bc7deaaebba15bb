//! What a program uses, without how much or in what order.
//!
//! The features of a minimal failing program are those that its bug needs.

use std::collections::BTreeSet;
use std::fmt;

use super::program::{Loader, Pointers, Program, Source, Weather};
use super::step::{Application, Declaration, Escape, Fields, Linkage, Shape, Side, Step, Unused};
use crate::ghci::{Prim, Rep, Target, Type};

/// Amounts of stack, in words.
const DEEP: usize = 1000;
const CHUNK: usize = 4096;
const HUGE: usize = 8000;

/// One way in which a program differs from the simplest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs, reason = "each is named after the step or setting that it stands for")]
pub enum Feature {
    // Steps.
    Rebuild,
    Switch,
    LiveVariables,
    NestedScrutinee,
    Thunk,
    Capture,
    JoinPoint,
    Loop,
    Recursion,
    Arguments,
    Constructor,
    Primcall,
    Frame,
    Continuation,
    Exception,
    Retry,
    Interrupt,
    Control,
    // Their settings.
    /// The steps need about 1024 words of stack or more, which is what a resumed thunk is given.
    DeepStackUse,
    /// They need more bytes than 16 bits can count.
    HugeStackUse,
    /// One of them, or all together, would fill more than half of a stack chunk and no more.
    MostOfAChunk,
    PartialApplication,
    OverApplication,
    StrictArguments,
    UnusedOperands,
    Forwarding,
    UnliftedData,
    Newtype,
    StrictFields,
    UnpackedSums,
    Siblings,
    TypeIndex,
    UnrestrictedFields,
    IndirectConstructor,
    KnownCall,
    NativeCode,
    ImportedBytecode,
    // The value and its source.
    Sum,
    NestedSum,
    Spill,
    Vector,
    SubWord,
    LiftedPointer,
    UnliftedPointer,
    ConstructorPointers,
    FunctionPointers,
    Extremes,
    RunTimeValues,
    TopLevelBindings,
    FrameProbe,
    // Conditions.
    Collection,
    MajorCollection,
    PendingCollection,
    ChunkBoundary,
    Breakpoints,
    WithObjectCode,
    Splice,
    Interface,
    OptimisedBytecode,
    OptimisedNativeCode,
}

/// A set of features.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Features(BTreeSet<Feature>);

impl Features {
    /// Those of `program`.
    pub fn of(program: &Program) -> Self {
        let mut features = Self::default();
        program.steps.iter().for_each(|step| features.add_step(step));
        program.types().for_each(|it| features.add_type(it, false));
        features.add_if(program.layout(Target::HOST).spill_words > 0, Feature::Spill);
        features.add_if(program.sides().any(|side| side == Side::Native), Feature::NativeCode);
        features
            .add_if(program.sides().any(|side| side == Side::Library), Feature::ImportedBytecode);
        features.add_if(program.stack_words() >= DEEP, Feature::DeepStackUse);
        let mut amounts =
            program.steps.iter().map(Step::stack_words).chain([program.stack_words()]);
        features.add_if(amounts.any(|it| (CHUNK / 2..CHUNK).contains(&it)), Feature::MostOfAChunk);
        features.add_if(program.stack_words() >= HUGE, Feature::HugeStackUse);
        features.add_value(program);
        features.add_conditions(program);
        features
    }

    /// Whether `feature` is among them.
    pub fn has(&self, feature: Feature) -> bool {
        self.0.contains(&feature)
    }

    /// Each of them.
    pub fn iter(&self) -> impl Iterator<Item = Feature> {
        self.0.iter().copied()
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    fn add_if(&mut self, holds: bool, feature: Feature) {
        self.0.extend(holds.then_some(feature));
    }

    fn add_step(&mut self, step: &Step) {
        use Feature::*;
        self.add_if(step.callee().is_some_and(|it| it.linkage != Linkage::Unknown), KnownCall);
        if let Some(Unused { types, forwarded }) = step.unused() {
            self.add_if(!types.is_empty(), UnusedOperands);
            self.add_if(*forwarded, Forwarding);
        }
        let feature = match *step {
            Step::Call(_) => return,
            Step::Rebuild {} => Rebuild,
            Step::Switch {} => Switch,
            Step::Live { .. } => LiveVariables,
            Step::Scrutinee {} => NestedScrutinee,
            Step::Thunk {} => Thunk,
            Step::Capture { .. } => Capture,
            Step::Join {} => JoinPoint,
            Step::Loop { .. } => Loop,
            Step::Recursion { .. } => Recursion,
            Step::Arguments { application, strict, .. } => {
                self.add_if(strict, StrictArguments);
                self.add_if(matches!(application, Application::Partial(_)), PartialApplication);
                self.add_if(matches!(application, Application::Over(_)), OverApplication);
                Arguments
            }
            Step::Constructor { shape, .. } => {
                self.add_shape(shape);
                Constructor
            }
            Step::Primcall { .. } => Primcall,
            Step::Frame { .. } => Frame,
            Step::Continuation { .. } => Continuation,
            Step::Escape { by: Escape::Exception } => Exception,
            Step::Escape { by: Escape::Retry } => Retry,
            Step::Escape { by: Escape::Interrupt } => Interrupt,
            Step::Escape { by: Escape::Control } => Control,
        };
        self.0.insert(feature);
    }

    fn add_shape(&mut self, shape: Shape) {
        self.add_if(shape.declaration == Declaration::Unlifted, Feature::UnliftedData);
        self.add_if(shape.declaration == Declaration::Newtype, Feature::Newtype);
        self.add_if(shape.fields != Fields::Bare, Feature::StrictFields);
        self.add_if(shape.fields == Fields::UnpackedSums, Feature::UnpackedSums);
        self.add_if(shape.siblings > 0, Feature::Siblings);
        self.add_if(shape.indexed, Feature::TypeIndex);
        self.add_if(shape.unrestricted, Feature::UnrestrictedFields);
        self.add_if(shape.indirect, Feature::IndirectConstructor);
    }

    fn add_type(&mut self, of: &Type, in_sum: bool) {
        let is_sum = matches!(of, Type::Sum(_));
        self.add_if(is_sum, Feature::Sum);
        self.add_if(is_sum && in_sum, Feature::NestedSum);
        of.parts().iter().for_each(|part| self.add_type(part, in_sum || is_sum));
        if let Type::Prim(prim) = of {
            self.0.extend(Feature::of_prim(*prim));
        }
    }

    fn add_value(&mut self, program: &Program) {
        let imports = matches!(
            program.source,
            Source::Bindings(Side::Library) | Source::Constant(Side::Library)
        );
        self.add_if(imports, Feature::ImportedBytecode);
        self.add_if(program.extremes, Feature::Extremes);
        self.add_if(program.pointers == Pointers::Constructors, Feature::ConstructorPointers);
        self.add_if(program.pointers == Pointers::Functions, Feature::FunctionPointers);
        self.0.extend(match program.source {
            Source::Literals => None,
            Source::RunTime => Some(Feature::RunTimeValues),
            Source::Bindings(_) | Source::Constant(_) => Some(Feature::TopLevelBindings),
            Source::Cmm => Some(Feature::Primcall),
            Source::Probe => Some(Feature::FrameProbe),
        });
    }

    fn add_conditions(&mut self, program: &Program) {
        use Feature::*;
        self.0.extend(match program.weather {
            Weather::Calm => &[][..],
            Weather::MinorCollection => &[Collection],
            Weather::PendingCollection => &[Collection, PendingCollection],
            Weather::MajorCollection => &[Collection, MajorCollection],
            Weather::ChunkBoundary => &[ChunkBoundary],
        });
        self.0.extend(match program.mode.loader {
            Loader::Plain => &[][..],
            Loader::Breakpoints => &[Breakpoints],
            Loader::WithObjectCode => &[WithObjectCode],
            Loader::Splice => &[WithObjectCode, Splice],
            Loader::Interface => &[WithObjectCode, Splice, Interface],
        });
        self.add_if(program.mode.optimised, OptimisedBytecode);
        self.add_if(program.mode.native_optimised, OptimisedNativeCode);
    }
}

impl Feature {
    /// The feature of having a value of this type, unless it is a plain word.
    pub(super) fn of_prim(prim: Prim) -> Option<Self> {
        match prim.rep()? {
            Rep::Lifted => Some(Self::LiftedPointer),
            Rep::Unlifted => Some(Self::UnliftedPointer),
            Rep::Narrow(_) | Rep::Float => Some(Self::SubWord),
            Rep::Vector(_) => Some(Self::Vector),
            Rep::Word | Rep::Word64 | Rep::Double => None,
        }
    }
}

/// The name in lower-case words: `nested scrutinee`.
impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        format!("{self:?}").char_indices().try_for_each(|(at, letter)| {
            let space = if at > 0 && letter.is_uppercase() { " " } else { "" };
            write!(f, "{space}{}", letter.to_ascii_lowercase())
        })
    }
}

impl fmt::Display for Features {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let names: Vec<_> = self.0.iter().map(Feature::to_string).collect();
        if names.is_empty() { f.write_str("a plain call") } else { f.write_str(&names.join(", ")) }
    }
}
