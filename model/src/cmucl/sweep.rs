//! The finite space: every number of arguments, values and receivers, in every kind of call.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use super::case::{Arguments, Call, Case, End, Function, Placement, Step, Stress, Via};

/// Every number of arguments, values and receivers is covered up to this.
pub const MOST_COUNT: u8 = 32;
/// Larger counts: those near which a fixnum outgrows a byte, and two small ones to pair them with.
pub const LARGE_COUNTS: [u8; 9] = [0, 5, 64, 65, 66, 128, 129, 130, Case::MOST_VALUES];
/// The largest count in a case with signals.
pub const MOST_WITH_SIGNALS: u8 = 10;
/// The largest count in a case that stops at its polls: enough for the second value on the stack.
pub const MOST_WITH_POLLS: u8 = 5;

/// The form of a case. In each, the root receives the values that a leaf returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The root calls the leaf.
    Call(Via),
    /// The root calls a function that tail-calls the leaf.
    Tail(Via),
    /// The root calls a leaf that takes any number of arguments.
    Rest,
    /// The root passes the values of another function to the leaf.
    Spread,
    /// The root calls a function that tail-calls the leaf with the values of another.
    TailSpread,
    /// The root calls a function that holds the leaf's values and returns them.
    Relay,
    /// The root calls the leaf twice from a loop that also grows the stack.
    Loop,
}

impl Shape {
    /// Every shape.
    pub fn all() -> impl Iterator<Item = Self> {
        let others = [Self::Rest, Self::Spread, Self::TailSpread, Self::Relay, Self::Loop];
        Via::ALL.map(Self::Call).into_iter().chain(Via::ALL.map(Self::Tail)).chain(others)
    }

    /// What a report calls the cases of this shape.
    pub fn name(self) -> &'static str {
        match self {
            Self::Call(_) => "the plain call",
            Self::Tail(_) => "the tail call",
            Self::Rest => "the call with rest arguments",
            Self::Spread => "the multiple-value call",
            Self::TailSpread => "the multiple-value tail call",
            Self::Relay => "the return of unknown values",
            Self::Loop => "the call in a loop",
        }
    }

    /// The root of a case of this shape. Each function keeps `kept` locals and raw words.
    fn root(self, arguments: u8, kept: u8) -> Function {
        let function = |end| Function { locals: kept, raw: kept, end, ..Function::default() };
        let to = |callee| Call { callee, ..Call::default() };
        let mut leaf =
            Call { arguments: Arguments::Constants(arguments), ..to(function(End::Return(0))) };
        match self {
            Self::Call(via) | Self::Tail(via) => leaf.via = via,
            Self::Rest => leaf.callee.rest = true,
            Self::Spread | Self::TailSpread => {
                let source = to(function(End::Return(arguments)));
                leaf.arguments = Arguments::ValuesOf(Box::new(source));
            }
            Self::Relay | Self::Loop => {}
        }
        let call = match self {
            Self::Call(_) | Self::Rest | Self::Spread | Self::Loop => leaf,
            Self::Tail(_) | Self::TailSpread => to(function(End::Tail(Box::new(leaf)))),
            Self::Relay => to(function(End::Relay { call: Box::new(leaf), meanwhile: Vec::new() })),
        };
        let mut body = vec![Step::Receive { values: 0, call }];
        if self == Self::Loop {
            body.insert(0, Step::Grow(arguments));
            body = vec![Step::Loop { times: 2, body }];
        }
        Function { body, ..function(End::Return(0)) }
    }
}

/// The cases of one shape and one number of arguments, under the same conditions: every number of
/// values against every number of receivers. A sweep runs each grid as one batch.
#[derive(Clone, Debug)]
pub struct Grid {
    /// Their shape.
    pub shape: Shape,
    /// Their number of arguments.
    pub arguments: u8,
    /// The case with no values and no receivers.
    first: Case,
    /// The numbers of values, and of receivers.
    counts: Vec<u8>,
}

impl Grid {
    /// The grids of `shape` that cover every combination of `counts`.
    pub fn covering(
        shape: Shape,
        counts: &[u8],
        conditions: &Conditions,
    ) -> impl Iterator<Item = Self> {
        counts.iter().map(move |&arguments| {
            let Conditions { mutator, stress, kept } = conditions.clone();
            let first = Case { mutator, stress, root: shape.root(arguments, kept) };
            Self { shape, arguments, first, counts: counts.into() }
        })
    }

    /// Where the mutator structure is in its cases.
    pub fn mutator(&self) -> Placement {
        self.first.mutator
    }

    /// How many cases it has.
    pub fn case_count(&self) -> u64 {
        (self.counts.len() as u64).pow(2)
    }

    /// Visits its cases, always in the same order, until told to stop.
    pub fn visit(&self, visit: impl FnMut(&Case) -> ControlFlow<()>) -> ControlFlow<()> {
        self.visit_with(None, None, visit)
    }

    /// Visits the cases with this number of values and this number of receivers, where one is given.
    pub fn visit_with(
        &self,
        values: Option<u8>,
        receivers: Option<u8>,
        mut visit: impl FnMut(&Case) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let counts = |only: Option<u8>| {
            self.counts.iter().filter(move |&&it| only.is_none_or(|only| it == only))
        };
        let mut case = self.first.clone();
        for &receivers in counts(receivers) {
            for &values in counts(values) {
                let (wanted, call) = receiver(&mut case.root.body);
                (*wanted, *returned(call)) = (receivers, values);
                visit(&case)?;
            }
        }
        ControlFlow::Continue(())
    }
}

/// What the cases of a grid have in common besides their shape.
#[derive(Clone, Debug, Default)]
pub struct Conditions {
    /// Where the mutator structure is.
    pub mutator: Placement,
    /// What disturbs them.
    pub stress: BTreeSet<Stress>,
    /// How many locals, and how many raw words, each function keeps.
    pub kept: u8,
}

/// What a sweep covers.
#[derive(Clone, Debug, Default)]
pub struct Space {
    /// Its cases.
    pub grids: Vec<Grid>,
    /// What they are, a sentence each.
    pub covers: Vec<String>,
}

impl Space {
    /// For a subject that has every part of the convention.
    pub fn whole() -> Self {
        use Placement::{Computed, Static};
        use Stress::{Collection, Overflow, Signals, TaskSwitches};
        let regimes: [(Vec<u8>, Placement, &[Stress]); 7] = [
            (up_to(MOST_COUNT), Static, &[]),
            (up_to(MOST_WITH_SIGNALS), Computed, &[Signals]),
            (up_to(MOST_WITH_POLLS), Static, &[Collection, TaskSwitches]),
            (up_to(MOST_WITH_POLLS), Computed, &[Overflow]),
            (up_to(MOST_WITH_POLLS), Static, &[TaskSwitches, Overflow]),
            (up_to(MOST_WITH_POLLS), Computed, &[Collection, TaskSwitches]),
            (LARGE_COUNTS.into(), Computed, &[]),
        ];
        let mut grids = Vec::new();
        for (counts, mutator, stress) in regimes {
            let conditions =
                Conditions { mutator, stress: stress.iter().copied().collect(), kept: 1 };
            grids
                .extend(Shape::all().flat_map(|shape| Grid::covering(shape, &counts, &conditions)));
        }
        let mut covers = describe_counts(Shape::all().count(), Shape::all().count());
        covers.push(format!(
            "0 to {MOST_WITH_POLLS} of each with overflows, pending interrupts, collections and task switches"
        ));
        covers.push(format!("a few larger counts, up to {}", Case::MOST_VALUES));
        Self { grids, covers }
    }

    /// For a real compiler, whose code has no polls, and whose loops and local calls are its own
    /// affair. Closures would double the functions to compile, so they get only the small counts.
    pub fn full_calls() -> Self {
        let via = |shape| match shape {
            Shape::Call(via) | Shape::Tail(via) => via,
            _ => Via::Unnamed,
        };
        let full =
            Vec::from_iter(Shape::all().filter(|&it| it != Shape::Loop && via(it) != Via::Local));
        let plain = Vec::from_iter(full.iter().copied().filter(|&it| !via(it).reaches_closure()));
        let signalled = Conditions { stress: [Stress::Signals].into(), ..Conditions::default() };
        let mut grids = Vec::new();
        for (kinds, counts, conditions) in [
            (&full, up_to(MOST_WITH_SIGNALS), signalled),
            (&plain, up_to(MOST_COUNT), Conditions::default()),
        ] {
            grids.extend(
                kinds.iter().flat_map(|&shape| Grid::covering(shape, &counts, &conditions)),
            );
        }
        Self { grids, covers: describe_counts(plain.len(), full.len()) }
    }
}

fn up_to(most: u8) -> Vec<u8> {
    (0..=most).collect()
}

fn describe_counts(plain_kinds: usize, signalled_kinds: usize) -> Vec<String> {
    vec![
        format!(
            "0 to {MOST_COUNT} arguments, values and receivers, in {plain_kinds} kinds of call"
        ),
        format!(
            "0 to {MOST_WITH_SIGNALS} of each with a signal at every instruction, in {signalled_kinds} kinds"
        ),
    ]
}

fn receiver(steps: &mut [Step]) -> (&mut u8, &mut Call) {
    match steps.last_mut() {
        Some(Step::Receive { values, call }) => (values, call),
        Some(Step::Loop { body, .. }) => receiver(body),
        _ => unreachable!("the body of every shape ends in a receiver"),
    }
}

fn returned(call: &mut Call) -> &mut u8 {
    match &mut call.callee.end {
        End::Return(count) => count,
        End::Tail(call) | End::Relay { call, .. } => returned(call),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::cmucl::script::{Event, Script};

    #[test]
    fn each_shape_has_every_combination_once() {
        for shape in Shape::all() {
            let (mut seen, mut script) = (HashSet::new(), Script::default());
            for grid in Grid::covering(shape, &up_to(4), &Conditions::default()) {
                let _ = grid.visit(|case| {
                    assert_eq!(case.validate(), Ok(()));
                    script.rewrite(case, 3);
                    let arguments = script.events().iter().rev().find_map(|event| match event {
                        Event::Entry(entry) => Some(entry.arguments.count),
                        _ => None,
                    });
                    let mut body = case.root.body.clone();
                    let (wanted, call) = receiver(&mut body);
                    assert!(seen.insert((arguments, call.callee.value_count(), *wanted)));
                    ControlFlow::Continue(())
                });
            }
            assert_eq!(seen.len(), 125, "{shape:?}");
        }
    }
}
