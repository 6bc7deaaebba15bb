//! What every generator owes its stream of choices: a recording replays to the same cases, and any
//! bytes give valid ones.

use std::fmt::Debug;

use callcheck_model::choices::Choices;
use callcheck_model::ghci::{CaseKind, Repertoire, Target, Version};
use callcheck_model::haskell::source::Dialect;
use callcheck_model::haskell::{Mix, Mode, frame_probes, plain_signatures};
use callcheck_model::lisp::{Form, Policy, cross_calls, random_form};
use callcheck_model::{cmucl, ghci};

/// Checks `generate` on `rounds` seeds, and on as many strings of bytes that no seed recorded.
fn check<C: PartialEq + Debug>(
    rounds: u64,
    generate: impl Fn(&mut Choices) -> Vec<C>,
    is_valid: impl Fn(&C) -> bool,
) {
    let mut inputs = vec![Vec::new(), vec![0; 2000], vec![1; 2000], vec![0xff; 2000]];
    let mut previous = Vec::new();
    let mut repeats = 0;
    for seed in 0..rounds {
        let mut random = Choices::random(seed);
        let cases = generate(&mut random);
        let recording = random.recorded().to_vec();
        let mut replay = Choices::replay(&recording);
        assert_eq!(generate(&mut replay), cases, "seed {seed}");
        assert_eq!(replay.recorded(), recording);
        repeats += u64::from(cases == previous);
        previous = cases;

        inputs.push(recording[..random.usize(..=recording.len())].to_vec());
        inputs.push((0..random.usize(..1000)).map(|_| random.u8(..)).collect());
    }
    assert!(repeats <= rounds / 10, "different seeds give the same cases");
    for bytes in inputs {
        let cases = generate(&mut Choices::replay(&bytes));
        assert!(!cases.is_empty(), "{bytes:?}");
        cases.iter().for_each(|case| assert!(is_valid(case), "{case:?} from {bytes:?}"));
    }
}

#[test]
fn ghci_cases_follow_their_choices() {
    let repertoire = Repertoire::new(Version::Ghc10, |_| true);
    let generate = |choices: &mut Choices| {
        let kinds = CaseKind::ALL.map(Some).into_iter().chain([None]);
        kinds.map(|kind| repertoire.generate(kind, choices)).collect()
    };
    check(200, generate, |case: &ghci::Case| case.validate().is_ok());
}

#[test]
fn cmucl_cases_follow_their_choices() {
    check(200, |choices| vec![cmucl::Case::generate(choices)], |case| case.validate().is_ok());
}

#[test]
fn haskell_programs_follow_their_choices() {
    let generate = |choices: &mut Choices| {
        let mut programs = Mix::new(choices, Dialect::default()).programs(choices);
        programs.extend(plain_signatures(choices, 1, Mode::default()));
        programs
    };
    check(200, generate, |program| program.validate().is_ok());
    check(
        2,
        |choices| frame_probes(choices, Mode::default(), Target::HOST),
        |it| it.validate().is_ok(),
    );
}

#[test]
fn lisp_forms_follow_their_choices() {
    let generate = |choices: &mut Choices| {
        let mut forms = vec![random_form(choices)];
        forms.extend(cross_calls(choices, 2));
        forms.into_iter().map(|form| (form, Policy::random(choices))).collect()
    };
    check(200, generate, |(form, _)| form.to_string().parse::<Form>().as_ref() == Ok(form));
}
