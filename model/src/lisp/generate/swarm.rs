//! Swarm testing: each form is drawn from a small random part of the language.
//!
//! A bug needs a few features nested closely, and other features often mask it. A form that has
//! only a few features is far likelier to hold such a nest than one that may have them all.

use crate::choices::Choices;

/// The settings that hold for one form. From `requireds` on, each is a percentage, and is often zero.
#[derive(Clone)]
pub(super) struct Swarm<Production> {
    /// Each production in use, as many times as its weight.
    pub productions: Vec<Production>,
    /// Whether the form tests the outer lambda's own lambda list, and has only a small body.
    pub is_about_entry: bool,
    /// The most parameters, arguments or values that are added at one place.
    pub width: usize,
    /// Weights of a plain call, `funcall`, `apply` and `multiple-value-call`.
    pub call_styles: [usize; 4],
    /// How often a function has required parameters; and so on for the next four.
    pub requireds: u32,
    pub optionals: u32,
    pub rests: u32,
    pub keys: u32,
    pub auxiliaries: u32,
    /// How often an optional or keyword parameter has a default form.
    pub defaults: u32,
    /// How often a binding is of a special variable.
    pub specials: u32,
    pub type_declarations: u32,
    pub inline_declarations: u32,
    /// How often a variable must hold an integer, a list or a function, and not just anything.
    pub typed_variables: u32,
    /// How often a body is kept from using a variable.
    pub ignored_variables: u32,
    /// How often a body passes all its variables to `note`.
    pub noted_bindings: u32,
    /// How often a lambda passes through `id`, and so gets a full call.
    pub opaque_functions: u32,
    /// How often a leaf passes through `id` or `note`.
    pub opaque_leaves: u32,
    /// How often a leaf is an argument of the outer lambda, and not a constant.
    pub late_leaves: u32,
    pub large_integers: u32,
}

impl<Production: Copy> Swarm<Production> {
    /// Draws a swarm that has some of the `weighted` productions.
    pub fn new(choices: &mut Choices, weighted: &[(u32, Production)]) -> Self {
        let density = choices.pick(&[15, 25, 40, 70]);
        let mut productions = Vec::new();
        for &(weight, production) in weighted {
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
