//! Makes a valid case from any stream of choices.

use super::case::{Arguments, Call, Case, End, Function, Placement, Step, Stress, Via};
use super::sweep::MOST_COUNT;
use super::value::Role;
use crate::choices::Choices;

/// Well inside the limits of a case, since several small cases find more than one large one.
const CALLS: u8 = 12;
const STEPS: u8 = 16;
const REPEATS: u8 = 6;
/// Counts up to this cross every boundary between sequences, and are chosen most often.
const SMALL_COUNT: u8 = 5;

impl Case {
    /// The case that `choices` describe.
    pub fn generate(choices: &mut Choices) -> Self {
        let mut generator = Generator { choices, calls: CALLS, steps: STEPS };
        let mutator = generator.choices.pick(&[Placement::Static, Placement::Computed]);
        let stress = Stress::ALL.into_iter().filter(|_| generator.choices.one_in(5)).collect();
        let rest = generator.choices.one_in(8);
        Self { mutator, stress, root: generator.function(rest, REPEATS) }
    }
}

/// The choices, and how much of the case may still be made.
struct Generator<'a, 'b> {
    choices: &'a mut Choices<'b>,
    calls: u8,
    steps: u8,
}

impl Generator<'_, '_> {
    /// `repeats` is how often the loops in it may still multiply a step.
    fn function(&mut self, rest: bool, repeats: u8) -> Function {
        let locals = self.count(Role::Local.capacity());
        let raw = self.count(Role::Raw.capacity());
        let body = self.steps(repeats);
        let end = match self.choices.u8(..=3) {
            2 if self.calls > 0 => End::Tail(Box::new(self.call(repeats))),
            3 if self.calls > 0 => {
                End::Relay { call: Box::new(self.call(repeats)), meanwhile: self.steps(repeats) }
            }
            _ => End::Return(self.count(Case::MOST_VALUES)),
        };
        Function { rest, locals, raw, end, body }
    }

    fn steps(&mut self, repeats: u8) -> Vec<Step> {
        let length = self.choices.u8(..=self.steps.min(2));
        self.steps -= length;
        (0..length).map(|_| self.step(repeats)).collect()
    }

    fn step(&mut self, repeats: u8) -> Step {
        match self.choices.u8(..=4) {
            0..=2 if self.calls > 0 => {
                Step::Receive { values: self.count(Case::MOST_VALUES), call: self.call(repeats) }
            }
            3 => {
                let times = 1 + self.choices.u8(..repeats.min(3));
                Step::Loop { times, body: self.steps(repeats / times) }
            }
            _ => Step::Grow(self.count(Case::MOST_VALUES)),
        }
    }

    fn call(&mut self, repeats: u8) -> Call {
        self.calls -= 1;
        let via = self.choices.pick(&Via::ALL);
        let passes_count = via != Via::Local;
        let arguments = if passes_count && self.calls > 0 && self.choices.one_in(4) {
            Arguments::ValuesOf(Box::new(self.call(repeats)))
        } else {
            Arguments::Constants(self.count(Case::MOST_VALUES))
        };
        let rest = passes_count && self.choices.one_in(4);
        Call { via, arguments, callee: self.function(rest, repeats) }
    }

    fn count(&mut self, most: u8) -> u8 {
        let usual = if self.choices.one_in(4) { MOST_COUNT } else { SMALL_COUNT };
        let is_large = usual == MOST_COUNT && self.choices.one_in(16);
        self.choices.u8(..=if is_large { most } else { most.min(usual) })
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn no_bytes_give_the_simplest_case() {
        assert_eq!(Case::generate(&mut Choices::replay(&[])), Case::default());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_bytes_give_a_valid_case(bytes in vec(any::<u8>(), 0..600)) {
            prop_assert_eq!(Case::generate(&mut Choices::replay(&bytes)).validate(), Ok(()));
        }

        #[test]
        fn shrinking_stays_valid_and_ends_at_the_simplest_case(bytes in vec(any::<u8>(), 0..100)) {
            let mut case = Case::generate(&mut Choices::replay(&bytes));
            for _ in 0..10_000 {
                let Some(timidest) = case.smaller().last() else { break };
                prop_assert_eq!(timidest.validate(), Ok(()));
                case = timidest;
            }
            prop_assert_eq!(case, Case::default());
        }
    }
}
