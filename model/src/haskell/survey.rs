//! One type in every context, for `callcheck check`.

use super::program::{Invalid, Loader, Mode, Pointers, Program, Source, Weather, has_vector};
use super::step::{
    Application, Callee, Declaration, Escape, Fields, Linkage, Shape, Side, Step, Unused,
};
use super::value::Value;
use crate::ghci::{FunctionType, Prim, Type};

/// The sides of the consumer and of what it calls.
const PAIRINGS: [(Side, Side); 4] = [
    (Side::Bytecode, Side::Native),
    (Side::Native, Side::Bytecode),
    (Side::Bytecode, Side::Library),
    (Side::Native, Side::Native),
];

/// The programs that check the result of `function` in every context, and then its arguments
/// wherever they are passed as arguments.
pub fn survey(function: &FunctionType) -> Result<Vec<Program>, Invalid> {
    Program::of(function.result.clone()).validate()?;
    let mut programs = survey_value(&function.result);
    if function.arguments.is_empty() {
        return Ok(programs);
    }
    // Steps pass the fields of a tuple as separate arguments.
    let arguments = Type::tuple_of(function.arguments.clone());
    for variant in 0..Value::variants(&arguments) {
        for (consumer, side) in PAIRINGS {
            let steps = vec![Step::Arguments {
                callee: Callee { side, linkage: Linkage::Unknown },
                application: Application::Saturated,
                strict: false,
                unused: Unused::default(),
            }];
            let variant = variant as u16;
            let call = Program { variant, consumer, steps, ..Program::of(arguments.clone()) };
            call.validate()?;
            programs.extend([
                call.clone(),
                Program { source: Source::RunTime, extremes: true, ..call },
            ]);
        }
    }
    let passes_arguments = |step: &Step| {
        matches!(
            step,
            Step::Arguments { .. } | Step::Join {} | Step::Loop { .. } | Step::Primcall { .. }
        )
    };
    let in_context = survey_value(&arguments).into_iter();
    programs.extend(in_context.filter(|program| program.steps.iter().any(passes_arguments)));
    Ok(programs)
}

/// The valid programs that put each variant of `result` through each step, and each step through
/// each mode and each kind of weather.
///
/// The full product would take many minutes, so the other settings take turns. The simplest
/// programs come first.
fn survey_value(result: &Type) -> Vec<Program> {
    let (modes, variants) = (modes(), Value::variants(result));
    let mut programs = Vec::new();
    for round in 0..variants.max(modes.len()) {
        let base = Program {
            variant: (round % variants) as u16,
            rotation: round as u8,
            pointers: Pointers::ALL[round % Pointers::ALL.len()],
            mode: modes[round % modes.len()],
            ..Program::of(result.clone())
        };
        programs.push(Program { source: Source::Probe, ..base.clone() });
        programs.extend(calls(&base));
        programs.extend(in_contexts(&base, round));
    }
    programs.retain(|program| program.validate().is_ok());
    programs
}

fn modes() -> Vec<Mode> {
    let mode =
        |loader, optimised| Mode { loader, optimised, native_optimised: optimised, option: "" };
    let both_ways =
        [Loader::Plain, Loader::Breakpoints].map(|it| [mode(it, false), mode(it, true)]);
    let others =
        [(Loader::WithObjectCode, true), (Loader::Splice, false), (Loader::Interface, true)];
    [both_ways.concat(), others.map(|(loader, optimised)| mode(loader, optimised)).to_vec()]
        .concat()
}

/// One call in each pairing, of literals and of extremes made at run time.
fn calls(base: &Program) -> impl Iterator<Item = Program> {
    PAIRINGS.into_iter().flat_map(|(consumer, producer)| {
        let call = Program { consumer, steps: vec![Step::call(producer)], ..base.clone() };
        [call.clone(), Program { source: Source::RunTime, extremes: true, ..call }]
    })
}

fn in_contexts(base: &Program, round: usize) -> Vec<Program> {
    let sources = [
        Source::Literals,
        Source::Bindings(Side::Library),
        Source::RunTime,
        Source::Constant(Side::Native),
        Source::Cmm,
    ];
    let mut programs = Vec::new();
    for (number, steps) in contexts().into_iter().enumerate() {
        let turn = round + number;
        let mut program = Program { steps, ..base.clone() };
        let (mut consumer, mut other) = PAIRINGS[turn % 3];
        if has_vector(&base.result) {
            (consumer, other) = (Side::Bytecode, Side::Library);
        } else {
            program.source = sources[turn % sources.len()];
        }
        program.steps.push(Step::call(other));
        program = Program { consumer, ..program.all_on(other) };
        let collection = Weather::ROUGH[(round / 3 + turn) % 3];
        programs.push(Program { weather: collection, ..program.clone() });
        programs.push(Program { weather: Weather::ChunkBoundary, ..program });
    }
    programs
}

/// Each step, with each of its settings.
fn contexts() -> Vec<Vec<Step>> {
    let known = Callee { linkage: Linkage::Known, ..Callee::default() };
    let types = [Prim::Word8, Prim::Lifted, Prim::Unlifted].map(Type::Prim).to_vec();
    let unused = Unused { types, forwarded: true };
    let arguments = |application, strict, unused| Step::Arguments {
        callee: known,
        application,
        strict,
        unused,
    };
    let constructor = |shape, unused| Step::Constructor { reader: known, shape, unused };
    let plain = Shape::default();

    let mut steps = vec![
        Step::Call(Callee { linkage: Linkage::Inline, ..known }),
        Step::Rebuild {},
        Step::Switch {},
        Step::Live { variables: 24 },
        Step::Scrutinee {},
        Step::Thunk {},
        Step::Capture { lazy: false },
        Step::Capture { lazy: true },
        Step::Join {},
        Step::Loop { turns: 10 },
        Step::Recursion { depth: 50 },
        Step::Primcall { padding: 3 },
        Step::Frame { slabs: 5 },
        Step::Continuation { slabs: 5 },
        arguments(Application::Saturated, true, unused.clone()),
        arguments(Application::Partial(1), false, Unused::default()),
        arguments(Application::Over(1), false, Unused::default()),
        constructor(Shape { declaration: Declaration::Newtype, ..plain }, Unused::default()),
        constructor(
            Shape { declaration: Declaration::Unlifted, indexed: true, ..plain },
            Unused::default(),
        ),
        constructor(
            Shape { siblings: 7, unrestricted: true, indirect: true, ..plain },
            Unused::default(),
        ),
    ];
    steps.extend(Fields::ALL.map(|fields| constructor(Shape { fields, ..plain }, unused.clone())));
    // An escape needs frames to leave, so it goes round a step that makes one.
    // A small continuation has no stack check of its own, so it tests that `control0#` puts frames
    // back with the room that their function reserved.
    let escapes = Escape::ALL.map(|by| {
        let slabs = if by == Escape::Control { 1 } else { 5 };
        vec![Step::Escape { by }, Step::Continuation { slabs }]
    });
    steps.into_iter().map(|step| vec![step]).chain(escapes).collect()
}
