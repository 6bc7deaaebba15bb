//! Takes one feature out of a program, and changes as little else as it can.
//!
//! If a failing program then passes, its bug needs that feature.

use super::feature::{Feature, Features};
use super::program::Program;
use super::step::Step;
use super::value::Value;
use crate::ghci::{Prim, Type};

impl Program {
    /// The valid program nearest to this one that lacks `feature`, if there is one.
    pub fn without(&self, feature: Feature) -> Option<Self> {
        let stripped = self.with_steps_without(feature).with_types_without(feature);
        let mut candidates = stripped.with_plainer_settings();
        candidates.extend(stripped.result.smaller().take(8).flat_map(|it| stripped.with_type(it)));
        candidates.push(stripped);
        candidates.retain(|it| it.validate().is_ok() && !Features::of(it).has(feature));
        candidates.into_iter().max_by_key(|it| Features::of(it).count())
    }

    fn with_steps_without(&self, feature: Feature) -> Self {
        // These depend on the stack that all the steps use together, so no step may keep any.
        let is_of_size = matches!(
            feature,
            Feature::DeepStackUse | Feature::HugeStackUse | Feature::MostOfAChunk
        );
        let features = |step: &Step| {
            let bare = Self::of(Type::Prim(Prim::Int));
            Features::of(&Self { steps: vec![step.clone()], ..bare })
        };
        let lacks_it = |step: &Step| match is_of_size {
            true => step.stack_words() == 0,
            false => !features(step).has(feature),
        };
        let nearest = |step: &Step| {
            let choices = step.smaller().into_iter().chain([step.clone()]);
            choices.filter(lacks_it).max_by_key(|it| features(it).count())
        };
        Self { steps: self.steps.iter().filter_map(nearest).collect(), ..self.clone() }
    }

    fn with_types_without(&self, feature: Feature) -> Self {
        let result = type_without(&self.result, feature, false);
        let variant = (usize::from(self.variant) % Value::variants(&result)) as u16;
        Self { result, variant, ..self.clone() }
    }
}

/// Replaces each part of `original` that shows `feature`: a sum by the tuple of its alternatives, and
/// a primitive type by `Int#`.
fn type_without(original: &Type, feature: Feature, is_in_sum: bool) -> Type {
    let parts = |is_in_sum| {
        original.parts().iter().map(|it| type_without(it, feature, is_in_sum)).collect()
    };
    match original {
        Type::Sum(_) if feature == Feature::Sum => Type::Tuple(parts(false)),
        Type::Sum(_) if feature == Feature::NestedSum && is_in_sum => Type::Tuple(parts(true)),
        Type::Sum(_) => Type::Sum(parts(true)),
        Type::Tuple(_) => Type::Tuple(parts(is_in_sum)),
        Type::Prim(prim) if Feature::of_prim(*prim) == Some(feature) => Type::Prim(Prim::Int),
        Type::Prim(_) => original.clone(),
    }
}
