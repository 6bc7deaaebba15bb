//! Swarm testing: each form is drawn from a small random part of the language.
//!
//! A bug needs a few features nested closely, and other features often mask it. A form that has
//! only a few features is far likelier to hold such a nest than one that may have them all.

use fastrand::Rng;

use super::Generator;
use super::shape::Shape;
use crate::lisp::datum::Datum;

/// Makes a form of a given shape and size, or declines if it cannot in this context.
pub(super) type Production = fn(&mut Generator, &Shape, usize) -> Option<Datum>;

/// Each with its weight.
const PRODUCTIONS: [(u32, Production); 24] = [
    (4, Generator::values),
    (3, Generator::values_list),
    (4, Generator::multiple_value_bind),
    (3, Generator::multiple_value_prog1),
    (2, Generator::multiple_value_setq),
    (2, Generator::nth_value),
    (2, Generator::list_operation),
    (1, Generator::arithmetic),
    (9, Generator::call_of_lambda),
    (5, Generator::call_of_builtin),
    (6, Generator::call_in_scope),
    (4, Generator::local_functions),
    (2, Generator::recursive_functions),
    (3, Generator::let_form),
    (1, Generator::setq),
    (3, Generator::conditional),
    (2, Generator::or),
    (2, Generator::progn),
    (3, Generator::block),
    (3, Generator::catch),
    (5, Generator::exit),
    (2, Generator::unwind_protect),
    (1, Generator::the),
    (1, Generator::locally),
];

/// The choices that hold for one form. Rates are probabilities, and often zero.
#[derive(Clone)]
pub(super) struct Swarm {
    /// Each production in use, as many times as its weight.
    pub productions: Vec<Production>,
    /// Whether the form is mostly the outer lambda's own lambda list.
    pub is_about_entry: bool,
    /// The most parameters, arguments or values that are added at one place.
    pub width: usize,
    /// Weights of a plain call, `funcall`, `apply` and `multiple-value-call`.
    pub call_styles: [usize; 4],
    pub requireds: f32,
    pub optionals: f32,
    pub rests: f32,
    pub keys: f32,
    pub auxiliaries: f32,
    pub defaults: f32,
    pub specials: f32,
    pub type_declarations: f32,
    pub inline_declarations: f32,
    /// Of variables that hold integers, lists or functions, where most hold anything.
    pub typed_variables: f32,
    /// Of variables that a body is kept from using.
    pub ignored_variables: f32,
    /// Of bodies that note all their variables.
    pub noted_bindings: f32,
    /// Of lambdas that pass through `id`, and so get a full call.
    pub opaque_functions: f32,
    /// Of leaves that pass through `id` or `note`.
    pub opaque_leaves: f32,
    /// Of leaves that are arguments of the outer lambda, where the rest are constants.
    pub late_leaves: f32,
    pub large_integers: f32,
}

impl Swarm {
    pub fn new(rng: &mut Rng) -> Self {
        let density = [0.15, 0.25, 0.4, 0.7][rng.usize(..4)];
        let mut productions = Vec::new();
        for (weight, production) in PRODUCTIONS {
            if rng.f32() < density * (1.0 + weight as f32 / 4.0) {
                productions.extend(std::iter::repeat_n(production, rng.u32(1..=weight) as usize));
            }
        }
        let is_about_entry = rng.u32(..7) == 0;
        let width = match rng.u32(..1000) {
            0 => rng.usize(71..=300),
            1..=15 => rng.usize(13..=70),
            _ if is_about_entry => rng.usize(2..=20),
            16..=150 => rng.usize(8..=12),
            151..=500 => rng.usize(4..=7),
            _ => rng.usize(1..=3),
        };
        let call_styles = [rng.usize(..3), rng.usize(..3), rng.usize(..3), rng.usize(1..6)];
        let mut rate =
            |in_use: f32, most: f32| if rng.f32() < in_use { most * rng.f32() } else { 0.0 };
        Self {
            productions,
            is_about_entry,
            width,
            call_styles,
            requireds: rate(0.8, 1.6),
            optionals: rate(0.8, 2.0),
            rests: rate(0.7, 1.6),
            keys: rate(0.35, 1.4),
            auxiliaries: rate(0.1, 0.8),
            defaults: rate(0.4, 1.0),
            specials: rate(0.25, 0.5),
            type_declarations: rate(0.25, 1.5),
            inline_declarations: rate(0.25, 1.0),
            typed_variables: rate(0.5, 0.8),
            ignored_variables: rate(0.7, 1.1),
            noted_bindings: rate(0.8, 1.2),
            opaque_functions: rate(0.4, 1.0),
            opaque_leaves: rate(0.8, 0.6),
            late_leaves: rate(0.85, 1.0),
            large_integers: rate(0.1, 0.6),
        }
    }
}
