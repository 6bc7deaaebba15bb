//! Swarm testing: each form is drawn from a small random part of the language.
//!
//! A bug needs a few features nested closely, and other features often mask it. A form that has
//! only a few features is far likelier to hold such a nest than one that may have them all.

use super::Generator;
use super::shape::Shape;
use crate::choices::Choices;
use crate::lisp::datum::Datum;

/// Makes a form of a given shape and size, or declines if it cannot in this context.
pub(super) type Production = fn(&mut Generator, &Shape, usize) -> Option<Datum>;

/// Each with its weight.
const PRODUCTIONS: [(u32, Production); 24] = [
    (4, |it, wanted, size| it.values(wanted, size)),
    (3, |it, wanted, size| it.values_list(wanted, size)),
    (4, |it, wanted, size| it.multiple_value_bind(wanted, size)),
    (3, |it, wanted, size| it.multiple_value_prog1(wanted, size)),
    (2, |it, wanted, size| it.multiple_value_setq(wanted, size)),
    (2, |it, wanted, size| it.nth_value(wanted, size)),
    (2, |it, wanted, size| it.list_operation(wanted, size)),
    (1, |it, wanted, size| it.arithmetic(wanted, size)),
    (9, |it, wanted, size| it.call_of_lambda(wanted, size)),
    (5, |it, wanted, size| it.call_of_builtin(wanted, size)),
    (6, |it, wanted, size| it.call_in_scope(wanted, size)),
    (4, |it, wanted, size| it.local_functions(wanted, size)),
    (2, |it, wanted, size| it.recursive_functions(wanted, size)),
    (3, |it, wanted, size| it.let_form(wanted, size)),
    (1, |it, wanted, size| it.setq(wanted, size)),
    (3, |it, wanted, size| it.conditional(wanted, size)),
    (2, |it, wanted, size| it.or(wanted, size)),
    (2, |it, wanted, size| it.progn(wanted, size)),
    (3, |it, wanted, size| it.block(wanted, size)),
    (3, |it, wanted, size| it.catch(wanted, size)),
    (5, |it, wanted, size| it.exit(wanted, size)),
    (2, |it, wanted, size| it.unwind_protect(wanted, size)),
    (1, |it, wanted, size| it.the(wanted, size)),
    (1, |it, wanted, size| it.locally(wanted, size)),
];

/// The choices that hold for one form. Rates are percentages, and often zero.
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
    pub requireds: u32,
    pub optionals: u32,
    pub rests: u32,
    pub keys: u32,
    pub auxiliaries: u32,
    pub defaults: u32,
    pub specials: u32,
    pub type_declarations: u32,
    pub inline_declarations: u32,
    /// Of variables that hold integers, lists or functions, where most hold anything.
    pub typed_variables: u32,
    /// Of variables that a body is kept from using.
    pub ignored_variables: u32,
    /// Of bodies that note all their variables.
    pub noted_bindings: u32,
    /// Of lambdas that pass through `id`, and so get a full call.
    pub opaque_functions: u32,
    /// Of leaves that pass through `id` or `note`.
    pub opaque_leaves: u32,
    /// Of leaves that are arguments of the outer lambda, where the rest are constants.
    pub late_leaves: u32,
    pub large_integers: u32,
}

impl Swarm {
    pub fn new(choices: &mut Choices) -> Self {
        let density = choices.pick(&[15, 25, 40, 70]);
        let mut productions = Vec::new();
        for (weight, production) in PRODUCTIONS {
            if choices.chance(density * (4 + weight) / 4) {
                productions
                    .extend(std::iter::repeat_n(production, choices.u32(1..=weight) as usize));
            }
        }
        let is_about_entry = choices.one_in(7);
        let width = match choices.u32(..1000) {
            999 => choices.usize(71..=300),
            984.. => choices.usize(13..=70),
            _ if is_about_entry => choices.usize(2..=20),
            849.. => choices.usize(8..=12),
            499.. => choices.usize(4..=7),
            _ => choices.usize(1..=3),
        };
        let call_styles =
            [choices.usize(..3), choices.usize(..3), choices.usize(..3), choices.usize(1..6)];
        let mut rate =
            |in_use: u32, most: u32| if choices.chance(in_use) { choices.u32(1..=most) } else { 0 };
        Self {
            productions,
            is_about_entry,
            width,
            call_styles,
            requireds: rate(80, 160),
            optionals: rate(80, 200),
            rests: rate(70, 160),
            keys: rate(35, 140),
            auxiliaries: rate(10, 80),
            defaults: rate(40, 100),
            specials: rate(25, 50),
            type_declarations: rate(25, 150),
            inline_declarations: rate(25, 100),
            typed_variables: rate(50, 80),
            ignored_variables: rate(70, 110),
            noted_bindings: rate(80, 120),
            opaque_functions: rate(40, 100),
            opaque_leaves: rate(80, 60),
            late_leaves: rate(85, 100),
            large_integers: rate(10, 60),
        }
    }
}
