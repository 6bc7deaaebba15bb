//! GHC's switches: its own options, and leaving one feature out of the program.

use callcheck_model::haskell::{Feature, Features, Mode, Program, Side};

use crate::subject::NO_SWITCH;

/// Each turns off one part of `-O`, in the order in which the parts run.
const OPTIMISATIONS: [&str; 14] = [
    "-fno-unbox-small-strict-fields",
    "-fno-enable-rewrite-rules",
    "-fno-do-lambda-eta-expansion",
    "-fno-case-merge",
    "-fno-full-laziness",
    "-fno-float-in",
    "-fno-cse",
    "-fno-cpr-anal",
    "-fno-worker-wrapper",
    "-fno-strictness",
    "-fno-stg-cse",
    "-fno-cmm-sink",
    "-fomit-interface-pragmas",
    "-fignore-interface-pragmas",
];
/// Larger stack chunks and a larger nursery. Each costs a run of GHC to itself, and so is tried only on
/// a program with one of these features.
const RUNTIME_OPTIONS: [(&str, &[Feature]); 2] = [
    ("-kc256k", &[Feature::ChunkBoundary, Feature::DeepStackUse, Feature::Recursion]),
    ("-A256m", &[Feature::Collection]),
];
const RUNTIME: &str = "+RTS ";
pub(super) const OBJECT_CODE: &str = "object code for bytecode";
const WITHOUT: &str = "without ";

/// Those that bear on `program`, from the narrowest to the broadest.
pub(super) fn bearing_on(program: &Program) -> Vec<String> {
    let features = Features::of(program);
    let switches = (OPTIMISATIONS.into_iter().map(String::from))
        .chain(RUNTIME_OPTIONS.map(|(option, _)| format!("{RUNTIME}{option}")))
        .chain(features.iter().map(|feature| format!("{WITHOUT}{feature}")))
        .chain([OBJECT_CODE.into()]);
    switches.filter(|switch| apply(switch, program).is_some()).collect()
}

/// The program to run, and any option for the runtime, unless `switch` has no bearing on `program`.
pub(super) fn apply(switch: &str, program: &Program) -> Option<(Program, Option<&'static str>)> {
    let Mode { optimised, native_optimised, .. } = program.mode;
    let switched = if let Some(option) = switch.strip_prefix(RUNTIME) {
        let (option, features) = RUNTIME_OPTIONS.into_iter().find(|it| it.0 == option)?;
        let is_relevant = Features::of(program).iter().any(|it| features.contains(&it));
        return is_relevant.then(|| (program.clone(), Some(option)));
    } else if let Some(name) = switch.strip_prefix(WITHOUT) {
        program.without(Features::of(program).iter().find(|it| it.to_string() == name)?)?
    } else if switch == NO_SWITCH {
        program.clone()
    } else if switch == OBJECT_CODE && program.has_bytecode() {
        let mode = Mode { native_optimised: optimised || native_optimised, ..Mode::default() };
        Program { mode, ..program.all_on(Side::Native) }
    } else {
        let option = OPTIMISATIONS.into_iter().find(|it| *it == switch)?;
        (optimised || native_optimised)
            .then(|| Program { mode: Mode { option, ..program.mode }, ..program.clone() })?
    };
    switched.validate().is_ok().then_some((switched, None))
}
