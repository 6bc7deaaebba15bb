//! The cases that are one step simpler than another.

use super::case::{Arguments, Call, Case, End, Function, Placement, Step, Stress, Via};
use crate::shrink::{lower, with_one_smaller, without_runs};

impl Case {
    /// Valid cases that are strictly simpler than this one, boldest first.
    pub fn smaller(&self) -> impl Iterator<Item = Self> + '_ {
        let calmer = self.stress.iter().flat_map(move |&stress| {
            let is_more_than_pending = stress.requests_interrupts() && stress != Stress::Pending;
            let milder = is_more_than_pending.then_some(Some(Stress::Pending));
            [None].into_iter().chain(milder).map(move |replacement| {
                let others = self.stress.iter().copied().filter(|&other| other != stress);
                Self { stress: others.chain(replacement).collect(), ..self.clone() }
            })
        });
        let mutator = Placement::Static;
        let placed = (self.mutator != mutator).then(|| Self { mutator, ..self.clone() });
        let pruned = function(&self.root).into_iter().map(|root| Self { root, ..self.clone() });
        calmer.chain(placed).chain(pruned).filter(|case| case.validate().is_ok())
    }
}

fn function(original: &Function) -> Vec<Function> {
    let with = |change: &dyn Fn(&mut Function)| {
        let mut changed = original.clone();
        change(&mut changed);
        changed
    };
    let mut calls = calls_in(&original.body);
    if let End::Tail(call) | End::Relay { call, .. } = &original.end {
        calls.push(call);
    }
    let mut smaller: Vec<_> = calls.into_iter().map(|call| call.callee.clone()).collect();
    smaller.extend(steps(&original.body).iter().map(|body| with(&|it| it.body = body.clone())));
    smaller.extend(end(&original.end).iter().map(|end| with(&|it| it.end = end.clone())));
    smaller.extend(original.rest.then(|| with(&|it| it.rest = false)));
    smaller.extend(counts(original.locals).map(|locals| with(&|it| it.locals = locals)));
    smaller.extend(counts(original.raw).map(|raw| with(&|it| it.raw = raw)));
    smaller
}

fn calls_in(steps: &[Step]) -> Vec<&Call> {
    let calls = steps.iter().filter_map(|step| match step {
        Step::Receive { call, .. } => Some(call),
        Step::Grow(_) | Step::Loop { .. } => None,
    });
    calls.collect()
}

fn steps(original: &[Step]) -> Vec<Vec<Step>> {
    let unrolled = original.iter().enumerate().filter_map(|(at, step)| match step {
        Step::Loop { body, .. } => Some([&original[..at], body, &original[at + 1..]].concat()),
        Step::Receive { .. } | Step::Grow(_) => None,
    });
    let simplified = with_one_smaller(original, |it| step(it).into_iter());
    without_runs(original).chain(unrolled).chain(simplified).collect()
}

fn step(original: &Step) -> Vec<Step> {
    match original {
        Step::Receive { values, call: source } => {
            let simpler = call(source).into_iter().map(|call| (*values, call));
            let fewer = counts(*values).map(|values| (values, source.clone()));
            simpler.chain(fewer).map(|(values, call)| Step::Receive { values, call }).collect()
        }
        Step::Grow(words) => counts(*words).map(Step::Grow).collect(),
        Step::Loop { times, body } => {
            let simpler = steps(body).into_iter().map(|body| (*times, body));
            let fewer = counts(*times).map(|times| (times, body.clone()));
            simpler.chain(fewer).map(|(times, body)| Step::Loop { times, body }).collect()
        }
    }
}

fn end(original: &End) -> Vec<End> {
    match original {
        End::Return(count) => counts(*count).map(End::Return).collect(),
        End::Tail(last) => {
            let simpler = call(last).into_iter().map(|call| End::Tail(Box::new(call)));
            [End::Return(last.callee.value_count())].into_iter().chain(simpler).collect()
        }
        End::Relay { call: source, meanwhile } => {
            let shorter = steps(meanwhile).into_iter().map(|steps| (source.clone(), steps));
            let simpler = call(source).into_iter().map(|call| (Box::new(call), meanwhile.clone()));
            let relays =
                shorter.chain(simpler).map(|(call, meanwhile)| End::Relay { call, meanwhile });
            let plainer = [End::Return(source.callee.value_count()), End::Tail(source.clone())];
            plainer.into_iter().chain(relays).collect()
        }
    }
}

fn call(original: &Call) -> Vec<Call> {
    let mut smaller = Vec::new();
    let arguments: Vec<_> = match &original.arguments {
        Arguments::Constants(count) => counts(*count).map(Arguments::Constants).collect(),
        Arguments::ValuesOf(source) => {
            smaller.push(Call::clone(source));
            let simpler = call(source).into_iter().map(|call| Arguments::ValuesOf(Box::new(call)));
            [Arguments::Constants(original.argument_count())].into_iter().chain(simpler).collect()
        }
    };
    let plainer = Via::ALL.into_iter().filter(|&via| via < original.via);
    let callees = function(&original.callee).into_iter();
    smaller.extend(callees.map(|callee| Call { callee, ..original.clone() }));
    smaller.extend(arguments.into_iter().map(|arguments| Call { arguments, ..original.clone() }));
    smaller.extend(plainer.map(|via| Call { via, ..original.clone() }));
    smaller
}

fn counts(count: u8) -> impl Iterator<Item = u8> {
    lower(count.into()).map(|lower| lower as u8)
}
