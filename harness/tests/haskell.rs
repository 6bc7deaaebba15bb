//! The generator, shrinker and survey of Haskell programs. No GHC runs here.

use std::collections::HashSet;

use callcheck::internals::{Case, case_text, cases_for_type};
use callcheck_model::choices::Choices;
use callcheck_model::ghci::Target;
use callcheck_model::haskell::source::{Dialect, Project};
use callcheck_model::haskell::{
    Escape, Feature, Features, Loader, Mix, Mode, Pointers, Program, Side, Source, Step, Weather,
    frame_probes,
};

const NEWER: Dialect = Dialect {
    breakpoint_switch: true,
    optimising_interpreter: true,
    sized_literals: true,
    dynamic: true,
    target: Target::HOST,
};

/// The programs of `batches` small batches.
fn generated(dialect: Dialect, batches: u64) -> Vec<Program> {
    let batch = |seed| {
        let choices = &mut Choices::random(seed);
        let mix = Mix::new(choices, dialect);
        (0..8).flat_map(|_| mix.programs(choices)).collect::<Vec<_>>()
    };
    (0..batches).flat_map(batch).collect()
}

fn parse(case: &str) -> Result<Program, String> {
    let program: Program = toml::from_str(case).map_err(|error| error.to_string())?;
    Case::validate(&program).map(|()| program).map_err(|error| error.to_string())
}

#[test]
fn generated_programs_are_valid_and_survive_a_case_file() {
    for dialect in [NEWER, Dialect::default()] {
        for program in generated(dialect, 40) {
            assert_eq!(dialect.adapt(&program).as_ref(), Ok(&program));
            let table: toml::Table = case_text(&program).unwrap().parse().unwrap();
            assert_eq!(parse(&toml::to_string(&table["case"]).unwrap()), Ok(program));
        }
    }
}

#[test]
fn a_few_hundred_batches_use_every_feature() {
    let lists: Vec<_> =
        generated(NEWER, 300).iter().map(|it| Features::of(it).to_string()).collect();
    let mut used: HashSet<_> = lists.iter().flat_map(|list| list.split(", ")).collect();
    used.remove("a plain call");
    // Probes have batches of their own.
    used.insert("frame probe");
    assert_eq!(used.len(), Feature::OptimisedNativeCode as usize + 1, "{used:?}");
}

#[test]
fn shrinking_ends_whichever_candidate_it_takes() {
    let choices = &mut Choices::random(0);
    for mut program in generated(NEWER, 12).into_iter().step_by(8) {
        let mut visited = HashSet::new();
        while visited.insert(program.clone()) {
            let smaller: Vec<_> = program.smaller().take(64).collect();
            let (Some(one), Some(other)) = (choices.choice(&smaller), choices.choice(&smaller))
            else {
                break;
            };
            program = program.merged(one, other).unwrap_or_else(|| one.clone());
        }
        assert_eq!(program.smaller().next(), None, "it came back to {program:?}");
    }
}

#[test]
fn a_merge_keeps_both_simplifications() {
    let program = |fields: &str, steps: &str, rest: &str| {
        let steps: String =
            steps.split_whitespace().map(|it| format!("{{ step = '{it}' }},")).collect();
        parse(&format!("type = '(# {fields} #)'\nsteps = [{steps}]\n{rest}")).unwrap()
    };
    let base = program("Int#, Float#, Any", "thunk join switch", "extremes = true");
    let one = program("Float#, Any", "thunk switch", "extremes = true");
    let other = program("Int#, Float#", "join switch", "");
    assert_eq!(base.merged(&one, &other), Some(program("Float#", "switch", "")));
}

#[test]
fn the_probes_expect_852_different_words() {
    let probes = frame_probes(&mut Choices::random(0), Mode::default(), Target::HOST);
    let words: HashSet<_> = probes.iter().map(|probe| probe.expected(Target::HOST)[0]).collect();
    assert_eq!((probes.len(), words.len()), (852, 852));
}

#[test]
fn a_program_follows_the_word_and_registers_of_its_target() {
    let named = |name| Target::ALL.iter().find(|target| target.name == name).unwrap();
    let result = "(# Addr#, Word8#, Double# #)".parse().unwrap();
    let program =
        Program { pointers: Pointers::Constructors, source: Source::Cmm, ..Program::of(result) };
    for (name, address, spill_words, text) in [
        ("x86_64", 0x9e37_79b9_7f4a_7c15, 0, r##""\21\124\74\127\185\121\55\158"#"##),
        ("s390x", 0x9e37_79b9_7f4a_7c15, 0, r##""\158\55\121\185\127\74\124\21"#"##),
        ("i386", 0x7f4a_7c15, 3, r##""\21\124\74\127"#"##),
    ] {
        let target = named(name);
        assert_eq!(program.expected(target)[0], address);
        assert_eq!(program.layout(target).spill_words, spill_words);
        let files = Project::standalone(&program, Dialect { target, ..NEWER }).files;
        let all: String = files.into_iter().map(|(_, text)| text).collect();
        assert!(
            all.contains(text) && all.contains(&format!("bits{} a0", target.word_bits())),
            "{name}"
        );
    }
}

#[test]
fn a_survey_has_every_alternative_in_every_step_weather_and_loader() {
    let survey = cases_for_type("(# (# Int# | Float# #) | Any #)").unwrap();
    for variant in 0..3 {
        let programs = || survey.iter().filter(|it| it.variant == variant);
        let steps: HashSet<_> =
            programs().flat_map(|it| &it.steps).map(std::mem::discriminant).collect();
        assert_eq!(steps.len(), 16);
        assert!(Weather::ROUGH.iter().all(|weather| programs().any(|it| it.weather == *weather)));
    }
    assert!(Loader::ALL.iter().all(|loader| survey.iter().any(|it| it.mode.loader == *loader)));
    assert!(survey.iter().any(|it| it.source == Source::Probe));
}

#[test]
fn a_function_is_surveyed_in_its_result_and_its_arguments() {
    let result = cases_for_type("(# Int#, Double# #)").unwrap();
    let survey = cases_for_type("Word8# -> (Float# -> (# Int#, Double# #))").unwrap();
    let (of_result, of_arguments) = survey.split_at(result.len());
    assert_eq!(of_result, result);
    assert!(of_arguments.iter().all(|it| it.result.to_string() == "(# Word8#, Float# #)"));
    for (caller, callee) in [(Side::Bytecode, Side::Native), (Side::Native, Side::Bytecode)] {
        let passes = |it: &Program| matches!(it.steps[..], [Step::Arguments { .. }]);
        assert!(of_arguments.iter().any(|it| passes(it) && it.sides().eq([caller, callee])));
    }
    let refusal = |text| cases_for_type(text).unwrap_err().to_string();
    assert!(refusal("DoubleX2# -> Int#").contains("a vector"));
    assert!(refusal("(Int#, Double#)").contains("boxed tuple"));
}

#[test]
fn control_captures_only_in_the_state_thread_of_its_prompt() {
    let text = |inner: &[Step]| {
        let steps = [&[Step::Escape { by: Escape::Control }], inner].concat();
        let program = Program { steps, ..Program::of("Int#".parse().unwrap()) };
        let files = Project::standalone(&program, NEWER).files;
        files.into_iter().map(|(_, text)| text).collect::<String>()
    };
    let captures = |inner: &[Step]| text(inner).matches("case capture s of").count();
    let live = Step::Live { variables: 1 };
    assert!(captures(&[Step::call(Side::Native), live.clone()]) > captures(&[]));
    assert_eq!(captures(&[Step::Thunk {}, live]), captures(&[]));

    // Pure pauses run `atPause` under `runRW#`, so the capture must never be stored there.
    let text = text(&[]);
    let definition =
        text.split("\n\n").find(|paragraph| paragraph.contains("control0# tag")).unwrap();
    assert!(
        ["atPause =", "atDepth", "perform ", "runRW#"].iter().all(|it| !definition.contains(it))
    );
}

#[test]
fn a_reproducer_holds_only_the_support_that_it_uses() {
    let program = Program::pairing("Int#".parse().unwrap(), Side::Native, Side::Bytecode);
    let thunk =
        Program { steps: vec![Step::Thunk {}], weather: Weather::ChunkBoundary, ..program.clone() };
    let support = |program| Project::standalone(program, NEWER).files.pop().unwrap().1;
    assert!(!support(&program).contains("chunkBoundary"));
    assert!(support(&thunk).contains("chunkBoundary"));
}

#[test]
fn a_case_outside_the_language_is_refused_with_the_cause() {
    let escape = "{ step = 'escape', by = 'retry' }";
    for (case, cause) in [
        ("type = '(# Int# | Any #)'\nvariant = 2", "only 2 variants"),
        ("type = '(# Int#, DoubleX2# #)'", "a vector needs the source `cmm`"),
        ("type = 'Int#'\nsource = 'probe'", "two or more scalar values"),
        ("type = 'Int#'\nsteps = [{ step = 'frame', slabs = 5000 }]", "at most 1000"),
        ("type = 'Int#'\nsteps = [{ step = 'frame', slabs = 500 }]", "80000 words in all"),
        (&format!("type = 'Int#'\nsteps = [{escape}, {escape}]"), "at most one escape"),
        ("type = 'Int#'\nsteps = [{ step = 'thunk', size = 1 }]", "unknown field `size`"),
    ] {
        let refusal = parse(case).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
