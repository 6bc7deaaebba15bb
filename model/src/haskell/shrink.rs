//! Simpler programs, for the minimiser.
//!
//! Each round of the minimiser costs a run of GHC and takes one candidate, so the first ones
//! simplify many things at once.

use std::collections::HashSet;

use super::program::{Loader, Mode, Pointers, Program, Source, Weather, count_nodes};
use super::step::{Application, Callee, Declaration, Fields, Linkage, Shape, Side, Step, Unused};
use super::value::Value;
use crate::ghci::{Prim, Type};
use crate::shrink::{with_one_smaller, without_runs};

const INT: Type = Type::Prim(Prim::Int);
/// With this few variants, a smaller type is tried with each.
const FEW_VARIANTS: usize = 3;

impl Program {
    /// Valid programs that are strictly simpler, boldest first.
    pub fn smaller(&self) -> impl Iterator<Item = Self> + '_ {
        let with_steps = |steps| Self { steps, ..self.clone() };
        let mut offered = HashSet::from([self.clone()]);
        (self.skeletons().into_iter())
            .chain(without_runs(&self.steps).map(with_steps))
            .chain(self.simplest_types().flat_map(|result| self.with_type(result)))
            .chain(self.with_plainer_settings())
            .chain(with_one_smaller(&self.steps, |step| step.smaller().into_iter()).map(with_steps))
            .chain(self.result.smaller().flat_map(|result| self.with_type(result)))
            .filter(move |smaller| smaller.validate().is_ok() && offered.insert(smaller.clone()))
    }

    /// Programs that keep one step, the weather and the mode, and little else.
    fn skeletons(&self) -> Vec<Self> {
        let mut skeletons = Vec::new();
        for result in self.simplest_types().take(1).chain([self.result.clone()]) {
            let variant = if result == self.result { self.variant } else { 0 };
            let bare = Self { variant, weather: self.weather, mode: self.mode, ..Self::of(result) };
            for step in &self.steps {
                let skeleton = Self { steps: vec![step.clone()], ..bare.clone() };
                let unmoved = Self { consumer: self.consumer, ..skeleton.clone() };
                skeletons.extend([skeleton.all_on(Side::Bytecode), unmoved]);
            }
        }
        // A vector's source is simpler than `Cmm` only once the vector is gone.
        skeletons.retain(|it| it.source == Source::Literals || it.source == self.source);
        skeletons
    }

    /// Small types that are made of this one's most common components.
    fn simplest_types(&self) -> impl Iterator<Item = Type> {
        let contains = |part: &Type| self.result.any(&|it| it == part);
        let pointers = [Prim::Lifted, Prim::Unlifted].map(Type::Prim).into_iter().filter(contains);
        let pair = (count_nodes(&self.result) > 3).then(|| Type::Tuple(vec![INT, INT]));
        std::iter::once(INT).chain(pointers).chain(pair)
    }

    /// The program at another type, with the variants most likely to be the same alternative.
    pub(super) fn with_type(&self, result: Type) -> Vec<Self> {
        let (variant, count) = (usize::from(self.variant), Value::variants(&result));
        let lost = Value::variants(&self.result).saturating_sub(count);
        let variants = match count {
            _ if result == self.result => Vec::new(),
            ..=FEW_VARIANTS => (0..count).collect(),
            _ => vec![variant % count, variant.saturating_sub(lost)],
        };
        let retyped =
            |variant| Self { result: result.clone(), variant: variant as u16, ..self.clone() };
        variants.into_iter().map(retyped).collect()
    }

    pub(super) fn with_plainer_settings(&self) -> Vec<Self> {
        let changed = |change: &dyn Fn(&mut Self)| {
            let mut program = self.clone();
            change(&mut program);
            program
        };
        let plain_value =
            |it: &mut Self| (it.rotation, it.extremes, it.pointers) = Default::default();
        let mut plainer = vec![
            changed(&|it| {
                plain_value(it);
                (it.source, it.mode) = Default::default();
            }),
            changed(&|it| it.mode = Mode::default()),
            changed(&|it| (it.mode.loader, it.mode.native_optimised) = Default::default()),
            self.all_on(Side::Bytecode),
            changed(&|it| it.weather = Weather::Calm),
            changed(&plain_value),
            changed(&|it| it.source = Source::Literals),
            changed(&|it| it.mode.optimised = false),
            changed(&|it| it.mode.native_optimised = false),
            changed(&|it| it.consumer = Side::Bytecode),
            changed(&|it| it.pointers = Pointers::Boxes),
            changed(&|it| it.extremes = false),
            changed(&|it| it.rotation = 0),
            changed(&|it| it.rotation %= 4),
            changed(&|it| it.variant = 0),
        ];
        let loaders = Loader::ALL.into_iter().filter(|loader| *loader < self.mode.loader);
        plainer.extend(loaders.map(|loader| changed(&|it| it.mode.loader = loader)));
        if matches!(self.weather, Weather::PendingCollection | Weather::MajorCollection) {
            plainer.push(changed(&|it| it.weather = Weather::MinorCollection));
        }
        if let Source::Bindings(_) | Source::Constant(_) = self.source {
            plainer.push(changed(&|it| it.source = Source::Constant(Side::Bytecode)));
        }
        if let Source::Bindings(_) = self.source {
            plainer.push(changed(&|it| it.source = Source::Bindings(Side::Bytecode)));
        }
        plainer
    }
}

impl Step {
    /// Simpler steps, and perhaps this one.
    pub(super) fn smaller(&self) -> Vec<Self> {
        let mut smaller = Vec::from_iter(self.callee().map(Self::Call));
        match self.clone() {
            Self::Arguments { callee, application, strict, unused } => {
                let with = |application, strict, unused| Self::Arguments {
                    callee,
                    application,
                    strict,
                    unused,
                };
                smaller.push(with(Application::Saturated, strict, unused.clone()));
                smaller.push(with(application, false, unused.clone()));
                smaller.extend(unused.smaller().map(|unused| with(application, strict, unused)));
            }
            Self::Constructor { reader, shape, unused } => {
                let with = |shape, unused| Self::Constructor { reader, shape, unused };
                smaller.push(with(Shape::default(), Unused::default()));
                smaller.extend(shape.smaller().map(|shape| with(shape, unused.clone())));
                smaller.extend(unused.smaller().map(|unused| with(shape, unused)));
            }
            Self::Capture { .. } => smaller.push(Self::Capture { lazy: false }),
            _ => {}
        }
        let mut changed = self.clone();
        for callee in self.callee().into_iter().flat_map(Callee::smaller) {
            changed.callee_mut().into_iter().for_each(|it| *it = callee);
            smaller.push(changed.clone());
        }
        // The exact threshold is not worth the rounds that it would take.
        let size = changed.size_mut().map_or(0, |size| *size);
        for less in [0, 1, size / 8, size / 4, size / 2].into_iter().filter(|less| *less < size) {
            changed.size_mut().into_iter().for_each(|it| *it = less);
            smaller.push(changed.clone());
        }
        smaller
    }
}

impl Callee {
    fn smaller(self) -> [Self; 4] {
        let less_known =
            if self.linkage == Linkage::Inline { Linkage::Known } else { self.linkage };
        [
            Self::default(),
            Self { side: Side::Bytecode, ..self },
            Self { linkage: Linkage::Unknown, ..self },
            Self { linkage: less_known, ..self },
        ]
    }
}

impl Shape {
    fn smaller(self) -> impl Iterator<Item = Self> {
        let strict = if self.fields == Fields::Bare { Fields::Bare } else { Fields::Strict };
        [
            Self::default(),
            Self { fields: self.fields, ..Self::default() },
            Self { declaration: Declaration::Data, ..self },
            Self { fields: Fields::Bare, ..self },
            Self { fields: strict, ..self },
            Self { siblings: 0, ..self },
            Self { siblings: self.siblings.min(1), ..self },
            Self { indexed: false, ..self },
            Self { unrestricted: false, ..self },
            Self { indirect: false, ..self },
        ]
        .into_iter()
    }
}

impl Unused {
    fn smaller(&self) -> impl Iterator<Item = Self> {
        let single = self.types.iter().map(|only| vec![only.clone()]);
        let types = [Vec::new()].into_iter().chain(single).chain(without_runs(&self.types));
        let types = types.chain(with_one_smaller(&self.types, Type::smaller));
        let fewer = types.map(|types| Self { types, forwarded: self.forwarded });
        std::iter::once(Self { forwarded: false, ..self.clone() }).chain(fewer)
    }
}
