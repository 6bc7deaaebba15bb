//! Numbers what is special about a case, for a fuzzer that cannot see inside generated code.

use super::case::{Arguments, Call, Case, End, Function, Step, Stress, Via};

/// Counts from here up take the same path through every sequence.
const MANY: u8 = 5;
const COUNTS: usize = MANY as usize + 1;
/// What can become of a call's values: a receiver of each count, or one of the three below.
const USES: usize = COUNTS + 3;
const SPREAD: usize = COUNTS;
const HELD: usize = COUNTS + 1;
const PASSED_ON: usize = COUNTS + 2;

impl Case {
    /// Gives `reached` small numbers: for each call, one for how its arguments go, one for how
    /// its values come back, and one for each disturbance that it meets.
    pub fn features(&self, reached: impl FnMut(usize)) {
        Features { case: self, reached }.function(&self.root, false);
    }
}

struct Features<'a, F> {
    case: &'a Case,
    reached: F,
}

impl<F: FnMut(usize)> Features<'_, F> {
    fn function(&mut self, function: &Function, in_loop: bool) {
        self.steps(&function.body, in_loop);
        match &function.end {
            End::Return(_) => {}
            End::Tail(call) => self.call(call, PASSED_ON, in_loop),
            End::Relay { call, meanwhile } => {
                self.call(call, HELD, in_loop);
                self.steps(meanwhile, in_loop);
            }
        }
    }

    fn steps(&mut self, steps: &[Step], in_loop: bool) {
        for step in steps {
            match step {
                Step::Receive { values, call } => self.call(call, capped(*values), in_loop),
                Step::Grow(_) => {}
                Step::Loop { body, .. } => self.steps(body, true),
            }
        }
    }

    fn call(&mut self, call: &Call, usage: usize, in_loop: bool) {
        let (case, callee) = (self.case, &call.callee);
        let flag = |is_set: bool| (usize::from(is_set), 2);
        let (via, usage) = ((call.via as usize, Via::ALL.len()), (usage, USES));
        let is_tail = flag(usage.0 == PASSED_ON);
        let is_spread = flag(matches!(call.arguments, Arguments::ValuesOf(_)));
        let arguments = (capped(call.argument_count()), COUNTS);
        self.report(0, &[via, arguments, is_spread, is_tail, flag(callee.rest)]);
        let is_relayed = flag(matches!(callee.end, End::Relay { .. }));
        let has_grown = flag(callee.body.iter().any(|step| matches!(step, Step::Grow(1..))));
        self.report(1, &[usage, (capped(callee.value_count()), COUNTS), is_relayed, has_grown]);
        for &stress in &case.stress {
            let stress = (stress as usize, Stress::ALL.len());
            self.report(2, &[stress, via, usage, flag(in_loop), (case.mutator as usize, 2)]);
        }
        if let Arguments::ValuesOf(source) = &call.arguments {
            self.call(source, SPREAD, in_loop);
        }
        self.function(callee, in_loop);
    }

    /// Packs `digits`, each a value with the number of values that it can have, into one number.
    /// `family`, from 0 to 2, keeps the three sorts of number apart.
    fn report(&mut self, family: usize, digits: &[(usize, usize)]) {
        let number = digits.iter().fold(0, |number, (digit, radix)| number * radix + digit);
        (self.reached)(number * 3 + family);
    }
}

fn capped(count: u8) -> usize {
    count.min(MANY).into()
}
