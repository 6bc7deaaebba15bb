//! What a case must do: its stops in order, each with the values that must be there.
//!
//! This is the meaning of the language. Of a variant it knows only how many registers carry
//! arguments, which decides the slots in which variables start.

use super::case::{Arguments, Call, Case, End, Function, Step, Via};
use super::value::{FunctionId, Role, Value, Values};

/// One thing that must happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// Control reaches a function.
    Entry(Entry),
    /// The running function shows its frame: after its prologue, after each step that binds or
    /// grows, and at the head of each loop.
    Inspection(Inspection),
    /// The running function returns these values, in this way.
    Return(Values, Operation),
    /// The running function polls. It stops only if it has something to report.
    Poll(Poll),
}

/// What a function does between two stops. A compiler has separate code for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "`name` says what each is")]
pub enum Operation {
    #[default]
    Prologue,
    RestPrologue,
    UnnamedCall,
    NamedCall,
    LocalCall,
    TailCall,
    ValuesCall,
    TailValuesCall,
    ReturnSingle,
    ReturnMultiple,
    ReturnUnknown,
    ReceiveOne,
    ReceiveFew,
    ReceiveMany,
    ReceiveUnknown,
    Grow,
    Loop,
}

impl Operation {
    /// What a report calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Prologue => "a prologue",
            Self::RestPrologue => "a prologue for any number of arguments",
            Self::UnnamedCall => "an unnamed call",
            Self::NamedCall => "a named call",
            Self::LocalCall => "a local call",
            Self::TailCall => "a tail call",
            Self::ValuesCall => "a multiple-value call",
            Self::TailValuesCall => "a multiple-value tail call",
            Self::ReturnSingle => "a return of one value",
            Self::ReturnMultiple => "a return of multiple values",
            Self::ReturnUnknown => "a return of unknown values",
            Self::ReceiveOne => "a receiver of at most one value",
            Self::ReceiveFew => "a receiver of register values",
            Self::ReceiveMany => "a receiver of stack values",
            Self::ReceiveUnknown => "a receiver of unknown values",
            Self::Grow => "the growth of a frame",
            Self::Loop => "a loop",
        }
    }
}

impl Event {
    /// What the running function does to bring this event about. A poll is part of what follows it.
    pub(super) fn operation(&self) -> Option<Operation> {
        Some(match *self {
            Self::Entry(entry) => match (entry.is_tail, entry.is_spread, entry.via) {
                (true, true, _) => Operation::TailValuesCall,
                (true, false, _) => Operation::TailCall,
                (false, true, _) => Operation::ValuesCall,
                (false, false, Via::Unnamed | Via::Closure) => Operation::UnnamedCall,
                (false, false, Via::Named | Via::NamedClosure) => Operation::NamedCall,
                (false, false, Via::Local) => Operation::LocalCall,
            },
            Self::Inspection(Inspection { after, .. }) | Self::Return(_, after) => after,
            Self::Poll(_) => return None,
        })
    }
}

/// A transfer of control to a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The function.
    pub function: FunctionId,
    /// How it is reached.
    pub via: Via,
    /// What it is passed.
    pub arguments: Values,
    /// Whether it takes over its caller's frame.
    pub is_tail: bool,
    /// Whether the caller learnt the number of arguments only at run time.
    pub is_spread: bool,
    /// The words in the caller's dynamic section.
    pub dynamic: u16,
}

/// A function's frame at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Inspection {
    /// The function.
    pub function: FunctionId,
    /// The words in its dynamic section.
    pub dynamic: u16,
    /// What it has just done.
    after: Operation,
    /// The first slot after its variables.
    pub(super) next_slot: u16,
    /// The index of its newest binding. Each binding has the index of the one before.
    newest: Option<u32>,
}

/// The places where the notes require a poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poll {
    /// After the prologue of an external entry point.
    ExternalEntry,
    /// Before a local call, which skips that entry point.
    LocalCall,
    /// Before a backward branch.
    BackwardBranch,
}

/// Variables that were bound together, and lie in consecutive words.
#[derive(Clone, Copy, Debug)]
pub(super) struct Binding {
    pub home: Home,
    pub values: Values,
    /// How many more variables there are than values.
    pub nils: u8,
    older: Option<u32>,
}

/// The section that holds a binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Home {
    /// From this slot on.
    Stationary(u16),
    /// The last words of the fixed frame.
    NonDescriptor,
    /// After this many words of the dynamic section.
    Dynamic(u16),
    /// As `Dynamic`, for values that wait to be returned, which Lisp source has no way to name.
    Held(u16),
}

/// The events of one case. It is meant to be rewritten for each, so that it does not allocate.
#[derive(Clone, Debug, Default)]
pub struct Script {
    events: Vec<Event>,
    bindings: Vec<Binding>,
    next_function: FunctionId,
    most_passed: u8,
    total_count: u8,
    in_registers: u8,
}

impl Script {
    /// Becomes the script of `case`, which must be valid, where `in_registers` arguments travel
    /// in registers.
    pub fn rewrite(&mut self, case: &Case, in_registers: u8) {
        self.in_registers = in_registers;
        self.events.clear();
        self.bindings.clear();
        (self.next_function, self.most_passed, self.total_count) = (FunctionId(0), 0, 0);
        let entry = Entry {
            function: self.next_function.take(),
            via: Via::Unnamed,
            arguments: Values::default(),
            is_tail: false,
            is_spread: false,
            dynamic: 0,
        };
        self.function(&case.root, entry);
    }

    /// The events, in order.
    #[inline]
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// How many functions the case has.
    #[inline]
    pub fn function_count(&self) -> u8 {
        self.next_function.0
    }

    /// The most arguments or values that the case passes at once.
    #[inline]
    pub fn most_passed(&self) -> u8 {
        self.most_passed
    }

    /// The wrapping sum of the case's numbers of arguments, values and receivers. It differs
    /// between neighbours in a sweep, so it can seed what the convention leaves free.
    #[inline]
    pub fn total_count(&self) -> u8 {
        self.total_count
    }

    /// The bindings in scope at `inspection`, newest first.
    pub(super) fn bindings(&self, inspection: &Inspection) -> impl Iterator<Item = &Binding> {
        let at = |index: Option<u32>| index.map(|index| &self.bindings[index as usize]);
        std::iter::successors(at(inspection.newest), move |binding| at(binding.older))
    }

    /// The variables in scope at `inspection`, oldest first. `None` is NIL.
    pub(super) fn variables(&self, inspection: &Inspection) -> Vec<Option<Value>> {
        let mut variables = Vec::new();
        for binding in self.bindings(inspection).filter(|it| !matches!(it.home, Home::Held(_))) {
            let nils = std::iter::repeat_n(None, binding.nils.into());
            variables.splice(..0, binding.values.iter().map(Some).chain(nils));
        }
        variables
    }

    /// Runs `function`, and gives the values that come back to its caller.
    #[inline(always)]
    fn function(&mut self, function: &Function, entry: Entry) -> Values {
        self.events.push(Event::Entry(entry));
        if entry.via != Via::Local {
            self.events.push(Event::Poll(Poll::ExternalEntry));
        }
        let mut frame = self.prologue(function, entry);
        self.events.push(Event::Inspection(frame));
        if !function.body.is_empty() {
            frame = self.steps(&function.body, frame);
        }
        let (values, operation) = match &function.end {
            End::Return(1) => {
                (self.constants(entry.function, Role::Result, 1), Operation::ReturnSingle)
            }
            End::Return(count) => {
                (self.constants(entry.function, Role::Result, *count), Operation::ReturnMultiple)
            }
            End::Tail(call) => return self.call(call, frame.dynamic, true),
            End::Relay { call, meanwhile } => {
                let values = self.call(call, frame.dynamic, false);
                self.hold(&mut frame, Home::Held, values);
                frame.after = Operation::ReceiveUnknown;
                self.events.push(Event::Inspection(frame));
                self.steps(meanwhile, frame);
                (values, Operation::ReturnUnknown)
            }
        };
        self.events.push(Event::Return(values, operation));
        values
    }

    #[inline(always)]
    fn prologue(&mut self, function: &Function, entry: Entry) -> Inspection {
        let Entry { function: id, arguments, .. } = entry;
        let next_slot = self.in_registers.into();
        let mut frame = Inspection { function: id, next_slot, ..Inspection::default() };
        let fixed = if function.rest { Values::default() } else { arguments };
        self.keep(&mut frame, fixed.skip(self.in_registers), 0);
        self.keep(&mut frame, id.values(Role::Captured, entry.via.reaches_closure().into()), 0);
        self.keep(&mut frame, fixed.take(self.in_registers), 0);
        self.keep(&mut frame, id.values(Role::Local, function.locals), 0);
        self.bind(&mut frame, Home::NonDescriptor, id.values(Role::Raw, function.raw), 0);
        if function.rest {
            frame.after = Operation::RestPrologue;
            self.hold(&mut frame, Home::Dynamic, arguments);
        }
        frame
    }

    fn steps(&mut self, steps: &[Step], mut frame: Inspection) -> Inspection {
        for step in steps {
            match step {
                Step::Receive { values: wanted, call } => {
                    let values = self.call(call, frame.dynamic, false).take(*wanted);
                    self.total_count = self.total_count.wrapping_add(*wanted);
                    self.keep(&mut frame, values, wanted - values.count);
                    frame.after = match *wanted {
                        0 | 1 => Operation::ReceiveOne,
                        few if few <= self.in_registers => Operation::ReceiveFew,
                        _ => Operation::ReceiveMany,
                    };
                }
                Step::Grow(words) => {
                    frame.dynamic += u16::from(*words);
                    frame.after = Operation::Grow;
                }
                Step::Loop { times, body } => {
                    self.repeat(*times, body, Inspection { after: Operation::Loop, ..frame });
                    continue;
                }
            }
            self.events.push(Event::Inspection(frame));
        }
        frame
    }

    fn repeat(&mut self, times: u8, body: &[Step], frame: Inspection) {
        let first_callee = self.next_function;
        for round in 0..times {
            if round > 0 {
                self.events.push(Event::Poll(Poll::BackwardBranch));
            }
            self.next_function = first_callee;
            self.events.push(Event::Inspection(frame));
            self.steps(body, frame);
        }
    }

    /// `dynamic` is the size of the caller's dynamic section.
    fn call(&mut self, call: &Call, dynamic: u16, is_tail: bool) -> Values {
        let arguments = match &call.arguments {
            Arguments::Constants(count) => {
                self.constants(self.next_function, Role::Argument, *count)
            }
            Arguments::ValuesOf(source) => self.call(source, dynamic, false),
        };
        if call.via == Via::Local {
            self.events.push(Event::Poll(Poll::LocalCall));
        }
        let is_spread = matches!(call.arguments, Arguments::ValuesOf(_));
        let (function, via) = (self.next_function.take(), call.via);
        self.function(&call.callee, Entry { function, via, arguments, is_tail, is_spread, dynamic })
    }

    #[inline]
    fn constants(&mut self, function: FunctionId, role: Role, count: u8) -> Values {
        self.most_passed = self.most_passed.max(count);
        self.total_count = self.total_count.wrapping_add(count);
        function.values(role, count)
    }

    /// Binds variables in the stationary section.
    #[inline(always)]
    fn keep(&mut self, frame: &mut Inspection, values: Values, nils: u8) {
        self.bind(frame, Home::Stationary(frame.next_slot), values, nils);
        frame.next_slot += u16::from(values.count + nils);
    }

    /// Binds values whose number the function does not know in the dynamic section.
    fn hold(&mut self, frame: &mut Inspection, home: fn(u16) -> Home, values: Values) {
        self.bind(frame, home(frame.dynamic), values, 0);
        frame.dynamic += u16::from(values.count);
    }

    #[inline(always)]
    fn bind(&mut self, frame: &mut Inspection, home: Home, values: Values, nils: u8) {
        if values.count + nils > 0 {
            let older = frame.newest.replace(self.bindings.len() as u32);
            self.bindings.push(Binding { home, values, nils, older });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn returning(count: u8) -> Call {
        let callee = Function { end: End::Return(count), ..Function::default() };
        Call { callee, ..Call::default() }
    }

    fn script(root: Function) -> Script {
        let mut script = Script::default();
        script.rewrite(&Case { root, ..Case::default() }, 3);
        script
    }

    #[test]
    fn a_receiver_pads_with_nil() {
        let body = vec![Step::Receive { values: 5, call: returning(2) }];
        let script = script(Function { body, ..Function::default() });
        let [.., Event::Inspection(last), Event::Return(..)] = script.events() else { panic!() };
        let [binding] = script.bindings(last).collect::<Vec<_>>()[..] else { panic!() };
        assert_eq!((binding.values, binding.nils), (FunctionId(1).values(Role::Result, 2), 3));
    }

    #[test]
    fn spread_values_become_arguments_and_a_tail_call_returns_once() {
        let arguments = Arguments::ValuesOf(Box::new(returning(4)));
        let end = End::Tail(Box::new(Call { arguments, ..returning(1) }));
        let script = script(Function { end, ..Function::default() });
        let transfers: Vec<_> = (script.events().iter())
            .filter_map(|event| match event {
                Event::Entry(entry) => Some(entry.arguments),
                Event::Return(values, _) => Some(*values),
                Event::Inspection(_) | Event::Poll(_) => None,
            })
            .filter(|values| values.count > 0)
            .collect();
        let spread = FunctionId(1).values(Role::Result, 4);
        assert_eq!(transfers, [spread, spread, FunctionId(2).values(Role::Result, 1)]);
    }

    /// Returns aside, nothing can run for long without polling: each function and each round of
    /// a loop is reached through a poll.
    #[test]
    fn no_loop_or_call_chain_escapes_the_polls() {
        let mut choices = crate::choices::Choices::random(1);
        for _ in 0..500 {
            let script = script(Case::generate(&mut choices).root);
            let mut since_poll = Vec::new();
            for event in script.events() {
                match event {
                    Event::Poll(_) => since_poll.clear(),
                    Event::Entry(_) => {
                        let entries = since_poll.iter().filter(|it| matches!(it, Event::Entry(_)));
                        assert!(entries.count() <= 1, "{since_poll:?}");
                        since_poll.push(*event);
                    }
                    Event::Inspection(_) | Event::Return(..) => {}
                }
            }
        }
    }
}
