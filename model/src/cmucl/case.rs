//! The cases: trees of functions, and the conditions under which they run.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::value::{FunctionId, MOST_VALUES, Role};

/// A tree of functions, and what disturbs them while they run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Case {
    /// Where the mutator structure is.
    pub mutator: Placement,
    /// What disturbs the functions. None of it may change what they see.
    pub stress: BTreeSet<Stress>,
    /// The function that the model calls, with no arguments.
    pub root: Function,
}

/// The two homes that the notes consider for a task's mutator structure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Placement {
    /// At a fixed address, swapped at a task switch.
    #[default]
    Static,
    /// At the top of the task's stack, found from CSP.
    Computed,
}

/// A disturbance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stress {
    /// A signal overwrites the stack below CSP at every instruction boundary.
    Signals,
    /// An interrupt is pending at every poll.
    Pending,
    /// As `Pending`, and a moving collector runs at every noted location.
    Collection,
    /// As `Pending`, and each interrupt switches to a second task that runs the same functions.
    TaskSwitches,
    /// The stack overflows at every poll, and its limit then gives way only as far as it must.
    Overflow,
}

/// A function. It takes as many arguments as its one caller passes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Function {
    /// Whether it is compiled without knowing that number, as for `&rest`.
    pub rest: bool,
    /// How many Lisp objects it keeps in the stationary section of its frame.
    pub locals: u8,
    /// How many words it keeps in the non-descriptor section. They look like pointers.
    pub raw: u8,
    /// How it finishes, after its body.
    pub end: End,
    /// What it does first.
    pub body: Vec<Step>,
}

/// One thing that a function does. What a step binds lives to the end of its list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub enum Step {
    /// `multiple-value-bind`.
    Receive {
        /// How many variables it binds.
        values: u8,
        /// What produces their values.
        call: Call,
    },
    /// Grows the dynamic section by this many words, which nothing initialises.
    Grow(u8),
    /// A loop that ends in a backward branch.
    Loop {
        /// How often the body runs.
        times: u8,
        /// The body.
        #[serde(default)]
        body: Vec<Step>,
    },
}

/// How a function finishes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub enum End {
    /// It returns this many values.
    Return(u8),
    /// It makes a tail call.
    Tail(Box<Call>),
    /// `multiple-value-prog1`: it receives values without knowing how many, and returns them.
    Relay {
        /// What produces the values.
        call: Box<Call>,
        /// What it does while it holds them.
        #[serde(default)]
        meanwhile: Vec<Step>,
    },
}

/// A call, with the function that it calls.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Call {
    /// How control reaches the callee.
    pub via: Via,
    /// What it passes.
    pub arguments: Arguments,
    /// What it calls.
    pub callee: Function,
}

/// The ways to reach a function, simplest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Via {
    /// Through a plain function object.
    #[default]
    Unnamed,
    /// Through an fdefn.
    Named,
    /// Through a closure, which has captured one value.
    Closure,
    /// Through an fdefn that is bound to a closure, and so through the closure trampoline.
    NamedClosure,
    /// Straight to its code, past the external entry point.
    Local,
}

/// The arguments of a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Arguments {
    /// This many constants.
    Constants(u8),
    /// `multiple-value-call`: whatever another call returns.
    ValuesOf(Box<Call>),
}

/// Why a case is outside the modelled language.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    /// It is past a limit.
    #[error("the case has more than {most} {what}")]
    TooMany {
        /// What was counted.
        what: &'static str,
        /// The limit.
        most: usize,
    },
    /// A loop tests its counter only at the end.
    #[error("a loop must run at least once")]
    EmptyLoop,
    /// A local call does not pass NARGS.
    #[error("a local call passes no count, so it cannot have `values-of` or a `rest` callee")]
    UncountedLocalCall,
}

impl Default for End {
    fn default() -> Self {
        Self::Return(0)
    }
}

impl Default for Arguments {
    fn default() -> Self {
        Self::Constants(0)
    }
}

impl Via {
    /// Every way.
    pub const ALL: [Self; 5] =
        [Self::Unnamed, Self::Named, Self::Closure, Self::NamedClosure, Self::Local];

    /// Whether the callee is a closure.
    pub fn reaches_closure(self) -> bool {
        matches!(self, Self::Closure | Self::NamedClosure)
    }
}

impl Stress {
    /// Every disturbance.
    pub const ALL: [Self; 5] =
        [Self::Signals, Self::Pending, Self::Collection, Self::TaskSwitches, Self::Overflow];

    /// Whether it keeps an interrupt pending.
    pub fn requests_interrupts(self) -> bool {
        matches!(self, Self::Pending | Self::Collection | Self::TaskSwitches)
    }
}

impl Function {
    /// How many values it returns.
    pub fn value_count(&self) -> u8 {
        match &self.end {
            End::Return(count) => *count,
            End::Tail(call) | End::Relay { call, .. } => call.callee.value_count(),
        }
    }
}

impl Call {
    /// How many arguments it passes.
    #[inline]
    pub fn argument_count(&self) -> u8 {
        match &self.arguments {
            Arguments::Constants(count) => *count,
            Arguments::ValuesOf(source) => source.callee.value_count(),
        }
    }
}

impl Case {
    /// The most arguments, values, receivers or words of growth at one place. As a fixnum it
    /// overflows a byte on both architectures.
    pub const MOST_VALUES: u8 = MOST_VALUES;
    /// The most steps in all of its functions.
    pub const MOST_STEPS: usize = 64;
    /// The most times that loops may repeat any one step.
    pub const MOST_REPEATS: usize = 32;

    /// Refuses a case that is outside the language or past a limit.
    pub fn validate(&self) -> Result<(), Invalid> {
        Census::default().function(&self.root, 1)
    }
}

/// Counts as it descends, so that a case that nests too deeply is refused before it is walked.
#[derive(Default)]
struct Census {
    functions: usize,
    steps: usize,
}

impl Census {
    fn function(&mut self, function: &Function, repeats: usize) -> Result<(), Invalid> {
        self.functions += 1;
        at_most(self.functions, FunctionId::COUNT, "functions")?;
        at_most(function.locals, Role::Local.capacity(), "locals in one function")?;
        at_most(function.raw, Role::Raw.capacity(), "raw words in one function")?;
        self.steps(&function.body, repeats)?;
        match &function.end {
            End::Return(count) => at_most(*count, Case::MOST_VALUES, "values in one return"),
            End::Tail(call) => self.call(call, repeats),
            End::Relay { call, meanwhile } => {
                self.call(call, repeats)?;
                self.steps(meanwhile, repeats)
            }
        }
    }

    fn steps(&mut self, steps: &[Step], repeats: usize) -> Result<(), Invalid> {
        self.steps += steps.len();
        at_most(self.steps, Case::MOST_STEPS, "steps")?;
        steps.iter().try_for_each(|step| match step {
            Step::Receive { values, call } => {
                at_most(*values, Case::MOST_VALUES, "values in one receiver")?;
                self.call(call, repeats)
            }
            Step::Grow(words) => at_most(*words, Case::MOST_VALUES, "words in one `grow`"),
            Step::Loop { times: 0, .. } => Err(Invalid::EmptyLoop),
            Step::Loop { times, body } => {
                let repeats = repeats * usize::from(*times);
                at_most(repeats, Case::MOST_REPEATS, "repeats of one step")?;
                self.steps(body, repeats)
            }
        })
    }

    fn call(&mut self, call: &Call, repeats: usize) -> Result<(), Invalid> {
        let is_counted = call.callee.rest || matches!(call.arguments, Arguments::ValuesOf(_));
        if call.via == Via::Local && is_counted {
            return Err(Invalid::UncountedLocalCall);
        }
        self.function(&call.callee, repeats)?;
        match &call.arguments {
            Arguments::Constants(count) => {
                at_most(*count, Case::MOST_VALUES, "arguments in one call")
            }
            Arguments::ValuesOf(source) => self.call(source, repeats),
        }
    }
}

fn at_most<N: Into<usize>>(count: N, most: N, what: &'static str) -> Result<(), Invalid> {
    let most = most.into();
    if count.into() <= most { Ok(()) } else { Err(Invalid::TooMany { what, most }) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rooted(root: Function) -> Result<(), Invalid> {
        Case { root, ..Case::default() }.validate()
    }

    fn tail_calling(call: Call) -> Function {
        Function { end: End::Tail(Box::new(call)), ..Function::default() }
    }

    #[test]
    fn a_chain_of_calls_is_refused_one_past_the_limit() {
        let chain = |length| {
            (1..length).fold(Function::default(), |callee, _| {
                tail_calling(Call { callee, ..Call::default() })
            })
        };
        assert_eq!(rooted(chain(FunctionId::COUNT)), Ok(()));
        let error = rooted(chain(FunctionId::COUNT + 1)).unwrap_err();
        assert_eq!(error.to_string(), "the case has more than 32 functions");
    }

    #[test]
    fn nested_loops_multiply() {
        let nested = |outer, inner| {
            let body = vec![Step::Loop { times: inner, body: Vec::new() }];
            rooted(Function {
                body: vec![Step::Loop { times: outer, body }],
                ..Function::default()
            })
        };
        assert_eq!(nested(4, 8), Ok(()));
        assert!(matches!(nested(3, 11), Err(Invalid::TooMany { most: 32, .. })));
        assert_eq!(nested(2, 0), Err(Invalid::EmptyLoop));
    }

    #[test]
    fn a_local_call_cannot_need_a_count() {
        let callee = Function { rest: true, ..Function::default() };
        let call = Call { via: Via::Local, callee, ..Call::default() };
        assert_eq!(rooted(tail_calling(call)), Err(Invalid::UncountedLocalCall));
    }
}
