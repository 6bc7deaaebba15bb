//! Signals delivered by displaced stepping, against the trap flag.

use callcheck::internals::{Calls, Machine, default_names};
use callcheck_model::choices::Choices;
use callcheck_model::cmucl::{Arguments, Call, Case, End, Function, Step, Stress};
use callcheck_native::host::cpu::interrupt::Method;
use libtest_mimic::Trial;

use crate::trial::on_each;

pub fn trials() -> Vec<Trial> {
    let stepped =
        ["cmucl-i386", "cmucl-carry-x86_64", "cmucl-e10", "cmucl-e11", "cmucl-trimmed-return"];
    [
        on_each(
            "signals::the_short_cut_gives_the_verdicts_of_stepping_every_instruction",
            stepped,
            the_short_cut_gives_the_verdicts_of_stepping_every_instruction,
        ),
        on_each(
            "signals::a_window_is_named_by_its_two_instructions",
            ["cmucl-early-stack-reset"],
            a_window_is_named_by_its_two_instructions,
        ),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn signalled_call(arguments: u8, values: u8, rest: bool) -> Case {
    let callee = Function { rest, end: End::Return(values), ..Function::default() };
    let call = Call { arguments: Arguments::Constants(arguments), callee, ..Call::default() };
    let root = Function { body: vec![Step::Receive { values: 4, call }], ..Function::default() };
    Case { stress: [Stress::Signals].into(), root, ..Case::default() }
}

fn the_short_cut_gives_the_verdicts_of_stepping_every_instruction(quick: Calls) {
    let mut random = fastrand::Rng::with_seed(4);
    let mut failures = 0;
    let slow = quick.clone().stepping_by(Method::Trap);
    let mut cases =
        vec![signalled_call(9, 1, true), signalled_call(0, 5, false), signalled_call(0, 0, false)];
    cases.extend((0..6).map(|_| {
        let bytes = Vec::from_iter((0..48).map(|_| random.u8(..)));
        let mut case = quick.generate(&mut Choices::replay(&bytes));
        case.stress.insert(Stress::Signals);
        case
    }));
    let mut executor = quick.executor().unwrap();
    for case in cases {
        // A verdict holds the window and its listing, so this compares those too.
        let verdict = quick.check(&mut executor, &case);
        assert_eq!(verdict, slow.check(&mut executor, &case), "{case:?}");
        failures += usize::from(verdict.failure().is_some());
    }
    assert_eq!(failures > 0, !default_names().contains(&quick.name()));
}

fn a_window_is_named_by_its_two_instructions(calls: Calls) {
    let (mut executor, mut case) = (calls.executor().unwrap(), signalled_call(0, 1, false));
    let failure = calls.check(&mut executor, &case).failure().unwrap();
    assert!(
        failure.summary.ends_with("between `mov rsp, rbp` and `mov rcx, [rbp-0x10]`"),
        "{failure:?}"
    );
    assert_eq!(failure.detail.lines().filter(|line| line.starts_with("  ! ")).count(), 2);
    case.stress.clear();
    assert_eq!(calls.check(&mut executor, &case).failure(), None);
}
