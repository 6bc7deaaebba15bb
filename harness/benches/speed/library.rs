//! The library, in this process.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;

use callcheck::Options;
use callcheck::ghci::Frames;
use callcheck::internals::{BareVerdict, Calls, FrameCase, Machine, Selection};
use callcheck_model::cmucl::Stress;
use callcheck_model::ghci::{CallInfo, Frame, Prim, Step, Type};
use callcheck_native::host::cpu::interrupt::Method;
use callcheck_native::host::cpu::{Cpu, Entry, FloatControl, Mode};

use crate::measure::{Figures, seconds};

pub fn one_job() -> Options {
    Options { jobs: NonZeroUsize::MIN, ..Options::default() }
}

pub fn generic_frames() -> Frames {
    Frames::selected(&Selection::Builtin("ghci-generic".into())).unwrap().remove(0)
}

/// The seconds that it takes to load every register, jump to an exit and save them all.
pub fn bare_entry() -> f64 {
    let mut cpu = Cpu::new().unwrap();
    let (address, float_control) = (cpu.exit_address(Mode::Long, 0), FloatControl::DEFAULT);
    let entry =
        Entry { address, mode: Mode::Long, gprs: &[0; 16], xmms: &[[0; 2]; 16], float_control };
    seconds(|| _ = cpu.run(&entry))
}

pub fn sequence(steps: usize) -> FrameCase {
    let mut random = fastrand::Rng::with_seed(7);
    let step = |number| {
        Step::raw(Frame::ALL[number % 3], CallInfo::new(random.u32(..4096), random.u64(..62)))
    };
    FrameCase { steps: (0..steps).map(step).collect(), ..FrameCase::default() }
}

/// The seconds that each of `cases` takes.
fn each<M: Machine>(machine: &M, cases: &[M::Case]) -> f64 {
    let mut executor = machine.executor().unwrap();
    let mut run = |case| assert_eq!(machine.run(&mut executor, case), BareVerdict::Agrees);
    seconds(|| cases.iter().for_each(&mut run)) / cases.len() as f64
}

pub fn ghci(figures: &mut Figures) {
    let frames = generic_frames();
    let nanoseconds = |case: FrameCase| {
        1e9 * each(&frames, std::slice::from_ref(&case)) / case.steps.len() as f64
    };
    let typed = |words| {
        FrameCase::of(Step::typed(Frame::RetT, Type::tuple_of(vec![Type::Prim(Prim::Int); words])))
    };
    figures.add(
        "ns",
        ("one frame", nanoseconds(sequence(1))),
        ("entering empty code", 1e9 * bare_entry()),
    );
    figures.add(
        "ns",
        ("a 68-word signature", nanoseconds(typed(68))),
        ("7 words", nanoseconds(typed(7))),
    );
    figures.add(
        "ns",
        ("a frame among 10,000", nanoseconds(sequence(10_000))),
        ("among 1,000", nanoseconds(sequence(1000))),
    );
    let proptest =
        |inputs| 1e3 * seconds(|| frames.clone().proptest(one_job(), inputs).assert_clean());
    figures.add("ms", ("proptest, 10,000 inputs", proptest(10_000)), ("1,000", proptest(1000)));
}

pub fn cmucl(figures: &mut Figures) {
    for name in ["cmucl-x86_64", "cmucl-i386"] {
        let (machine, mut cases) = (Calls::builtin(name).unwrap(), Vec::new());
        for batch in 0..machine.sweep_plan().batches.len() {
            let _ = machine.sweep(batch, |case| {
                cases.push(case.clone());
                ControlFlow::Continue(())
            });
        }
        if cases.is_empty() {
            figures.not_run(name);
            continue;
        }
        let (interrupted, mut calm): (Vec<_>, Vec<_>) =
            cases.into_iter().partition(|case| case.stress.contains(&Stress::Signals));
        calm.retain(|case| case.stress.is_empty());
        let interrupted = Vec::from_iter(interrupted.into_iter().step_by(17));
        figures.add(
            "µs",
            (&format!("{name}, a case"), 1e6 * each(&machine, &calm)),
            ("entering empty code", 1e6 * bare_entry()),
        );
        let displaced = 1e6 * each(&machine, &interrupted);
        let trapped = 1e6 * each(&machine.stepping_by(Method::Trap), &interrupted);
        figures.add(
            "µs",
            ("  interrupted everywhere", displaced),
            ("a trap for each step", trapped),
        );
    }
}
