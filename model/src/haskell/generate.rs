//! Random programs.
//!
//! A bug usually needs two or three features together, and other features may hide it. So each
//! batch draws a [`Mix`] that leaves most features out and uses the rest often.

use super::program::{Loader, Mode, Pointers, Program, Source, Weather, has_vector};
use super::source::Dialect;
use super::step::{
    Application, Callee, Declaration, Escape, Fields, Linkage, Shape, Side, Step, Unused,
};
use super::value::Value;
use crate::choices::Choices;
use crate::ghci::{Element, Prim, Target, Type, Vector, Version, emittable_tuples};

const DEEPEST_TYPE: usize = 3;
/// The most stack words of a program that is run across chunk boundaries. A larger frame gets a
/// chunk of its own at any depth, and is slow to fill.
const MOST_WORDS_AT_BOUNDARY: usize = 3 * 4096;

type StepMaker = fn(&Mix, &mut Choices) -> Step;

/// Steps with many settings are listed more than once.
const STEP_MAKERS: [StepMaker; 19] = [
    |_, _| Step::Rebuild {},
    |_, _| Step::Switch {},
    |_, choices| Step::Live { variables: any_size(choices, 200) },
    |_, _| Step::Scrutinee {},
    |_, _| Step::Thunk {},
    |_, choices| Step::Capture { lazy: choices.bool() },
    |_, _| Step::Join {},
    |_, choices| Step::Loop { turns: any_size(choices, 100) },
    |_, choices| Step::Recursion { depth: any_size(choices, 400) },
    |_, choices| Step::Primcall { padding: any_size(choices, 100) - 1 },
    |_, choices| Step::Frame { slabs: any_slabs(choices) },
    |_, choices| Step::Continuation { slabs: any_slabs(choices) },
    |_, choices| Step::Escape { by: choices.pick(&Escape::ALL) },
    |_, _| Step::Escape { by: Escape::Interrupt },
    Mix::arguments,
    Mix::arguments,
    Mix::constructor,
    Mix::constructor,
    Mix::constructor,
];

/// The features that the programs of one batch draw from.
#[derive(Clone, Debug)]
pub struct Mix {
    mode: Mode,
    prims: Vec<Prim>,
    steps: Vec<StepMaker>,
    /// Of a hundred fields, how many are tuples, and how many sums.
    tuples: u8,
    sums: u8,
    /// Of a hundred programs, how many have a vector.
    vectors: u32,
    /// The most fields in a tuple.
    widest: u16,
    /// The most steps, not counting a call that is added as the innermost.
    longest: usize,
    /// Of a hundred programs, how many get such a call.
    last_calls: u32,
}

impl Mix {
    /// A mix that a GHC with this dialect can compile.
    pub fn new(choices: &mut Choices, dialect: Dialect) -> Self {
        use Loader::*;
        let loader = choices.pick(&[
            Plain,
            Plain,
            Breakpoints,
            Breakpoints,
            WithObjectCode,
            Splice,
            Interface,
        ]);
        let mut mode = Mode {
            loader,
            optimised: choices.chance(60),
            native_optimised: choices.bool(),
            option: "",
        };
        mode.optimised &= dialect.supports(mode);
        let mut prims = some_of(choices, &Prim::SCALARS);
        // Pointers have more ways to go wrong than any one kind of number.
        prims.extend(some_of(
            choices,
            &[Prim::Lifted, Prim::Lifted, Prim::Unlifted, Prim::Unlifted],
        ));
        Self {
            mode,
            prims,
            steps: some_of(choices, &STEP_MAKERS),
            tuples: choices.pick(&[0, 10, 25]),
            sums: choices.pick(&[0, 0, 15, 40]),
            vectors: if dialect.makes_object_code(mode) { 0 } else { 6 },
            // Wide types are slow to compile, and a type past the limit on spills makes GHC panic.
            widest: if choices.one_in(16) {
                100
            } else {
                choices.pick(&[3, 3, 8, 8, 8, 20, 20, 68])
            },
            // With few steps, the optimiser can see from the consumer through to the source.
            longest: choices.pick(&[1, 2, 5, 5]),
            last_calls: choices.pick(&[20, 70]),
        }
    }

    /// One program under several kinds of weather. They compile to the same functions, and running
    /// costs less than compiling.
    pub fn programs(&self, choices: &mut Choices) -> Vec<Program> {
        let program = self.program(choices);
        if choices.usize(..6) == 0 {
            return vec![program];
        }
        let is_wanted = |weather: &Weather| match weather {
            Weather::MajorCollection => choices.bool(),
            Weather::ChunkBoundary => program.stack_words() <= MOST_WORDS_AT_BOUNDARY,
            _ => true,
        };
        let weathers = Weather::ROUGH.into_iter().filter(is_wanted);
        weathers.map(|weather| Program { weather, ..program.clone() }).collect()
    }

    fn program(&self, choices: &mut Choices) -> Program {
        let result = self.result(choices);
        let mut program = Program {
            variant: choices.usize(..Value::variants(&result)) as u16,
            rotation: choices.u8(..),
            extremes: choices.one_in(8),
            pointers: if choices.one_in(4) {
                Pointers::Constructors
            } else {
                choices.pick(&Pointers::ALL)
            },
            mode: self.mode,
            ..Program::of(result)
        };
        if !has_vector(&program.result) {
            program.source = any_source(choices);
            program.consumer = any_side(choices);
        }
        for _ in 0..choices.usize(1..=self.longest) {
            let is_call = choices.one_in(4);
            let step = if is_call {
                Step::Call(any_callee(choices))
            } else {
                choices.pick(&self.steps)(self, choices)
            };
            add_if_valid(&mut program, step);
        }
        if choices.chance(self.last_calls) {
            add_if_valid(&mut program, Step::Call(any_callee(choices)));
        }
        program
    }

    fn result(&self, choices: &mut Choices) -> Type {
        if choices.chance(self.vectors) {
            let vector = Prim::Vector(Vector { bytes: 16, element: choices.pick(&Element::ALL) });
            let mut fields = self.some_types(choices, 12, 0);
            fields.insert(choices.usize(..=fields.len()), Type::Prim(vector));
            return Type::Tuple(fields);
        }
        match choices.u8(..16) {
            0 => Type::Tuple(Vec::new()),
            1..=4 => self.any_type(choices, DEEPEST_TYPE),
            _ => Type::tuple_of(self.some_types(
                choices,
                self.widest,
                if self.widest > 20 { 0 } else { 2 },
            )),
        }
    }

    fn any_type(&self, choices: &mut Choices, depth: usize) -> Type {
        let roll = if depth == 0 { u8::MAX } else { 99 - choices.u8(..100) };
        let mut parts =
            |range| (0..choices.usize(range)).map(|_| self.any_type(choices, depth - 1)).collect();
        if roll < self.sums {
            Type::Sum(parts(2..4))
        } else if roll < self.sums + self.tuples {
            Type::Tuple(parts(0..4))
        } else {
            Type::Prim(choices.pick(&self.prims))
        }
    }

    fn some_types(&self, choices: &mut Choices, most: u16, depth: usize) -> Vec<Type> {
        (0..choices.u16(1..=most)).map(|_| self.any_type(choices, depth)).collect()
    }

    fn unused(&self, choices: &mut Choices) -> Unused {
        let types =
            if choices.usize(..3) == 0 { Vec::new() } else { self.some_types(choices, 4, 1) };
        Unused { types, forwarded: choices.bool() }
    }

    fn arguments(&self, choices: &mut Choices) -> Step {
        let count = any_size(choices, 12) as u8;
        let application = choices.pick(&[
            Application::Saturated,
            Application::Partial(count),
            Application::Over(count),
        ]);
        Step::Arguments {
            callee: any_callee(choices),
            application,
            strict: choices.bool(),
            unused: self.unused(choices),
        }
    }

    fn constructor(&self, choices: &mut Choices) -> Step {
        use Declaration::*;
        let shape = Shape {
            declaration: choices.pick(&[Data, Data, Data, Data, Unlifted, Unlifted, Newtype]),
            fields: choices.pick(&Fields::ALL),
            siblings: choices.pick(&[0, 0, 0, 1, 5, 6, 9]),
            indexed: choices.one_in(4),
            unrestricted: choices.bool(),
            indirect: choices.one_in(3),
        };
        Step::Constructor { reader: any_callee(choices), shape, unused: self.unused(choices) }
    }
}

fn add_if_valid(program: &mut Program, step: Step) {
    program.steps.push(step);
    if program.validate().is_err() {
        program.steps.pop();
    }
}

fn any_source(choices: &mut Choices) -> Source {
    let side = choices.pick(&[Side::Native, Side::Library, Side::Library, Side::Bytecode]);
    match choices.u8(..10) {
        0..2 => Source::Literals,
        2..4 => Source::RunTime,
        4..8 => Source::Bindings(side),
        8 => Source::Constant(side),
        _ => Source::Cmm,
    }
}

fn any_side(choices: &mut Choices) -> Side {
    choices.pick(&[
        Side::Native,
        Side::Native,
        Side::Library,
        Side::Bytecode,
        Side::Bytecode,
        Side::Bytecode,
    ])
}

fn any_callee(choices: &mut Choices) -> Callee {
    let linkage = choices.pick(&[
        Linkage::Unknown,
        Linkage::Unknown,
        Linkage::Known,
        Linkage::Known,
        Linkage::Inline,
    ]);
    Callee { side: any_side(choices), linkage }
}

/// Up to a few stack chunks, and often about one. Each slab takes GHC milliseconds to compile.
fn any_slabs(choices: &mut Choices) -> u16 {
    if choices.one_in(3) { choices.u16(8..=16) } else { any_size(choices, 48) }
}

/// From 1 to `most`, with each order of magnitude as likely as the next.
fn any_size(choices: &mut Choices, most: u16) -> u16 {
    // The share of a size is ln((size + 1) / size), which is close to 2 / (2 * size + 1).
    let weight = |size: u16| (1 << 16) / (2 * u32::from(size) + 1);
    let mut left = choices.u32(..(1..=most).map(weight).sum::<u32>());
    let mut size = 1;
    while left >= weight(size) {
        left -= weight(size);
        size += 1;
    }
    size
}

/// About half of `options`, and at least one.
fn some_of<T: Copy>(choices: &mut Choices, options: &[T]) -> Vec<T> {
    let certain = choices.pick(options);
    options.iter().copied().filter(|_| choices.bool()).chain([certain]).collect()
}

/// `count` flat tuples of about ten values, each returned in all four pairings of native code and
/// bytecode.
pub fn plain_signatures(choices: &mut Choices, count: usize, mode: Mode) -> Vec<Program> {
    use Side::{Bytecode, Native};
    let mut programs = Vec::new();
    for _ in 0..count {
        let fields = (0..choices.usize(5..=16)).map(|_| Type::Prim(choices.pick(&Prim::SCALARS)));
        let result = Type::Tuple(fields.collect());
        for (producer, consumer) in
            [(Native, Native), (Native, Bytecode), (Bytecode, Native), (Bytecode, Bytecode)]
        {
            programs.push(Program { mode, ..Program::pairing(result.clone(), producer, consumer) });
        }
    }
    programs
}

/// A probe for each `call_info` word that GHC 9 can emit on `target`. Each value has a random type
/// of its register's bank, so that the GC bitmaps vary too.
pub fn frame_probes(choices: &mut Choices, mode: Mode, target: &Target) -> Vec<Program> {
    fn vary(choices: &mut Choices, of: &Type, target: &Target) -> Type {
        use Prim::*;
        match of {
            Type::Prim(Double) if target.floats_overlap => {
                Type::Prim(choices.pick(&[Double, Float]))
            }
            Type::Prim(Int) => Type::Prim(choices.pick(&[Int, Word8, Lifted, Unlifted])),
            Type::Prim(_) => of.clone(),
            _ => Type::Tuple(of.parts().iter().map(|field| vary(choices, field, target)).collect()),
        }
    }
    let probe = |tuple| Program {
        source: Source::Probe,
        mode,
        ..Program::of(vary(choices, &tuple, target))
    };
    emittable_tuples(target, Version::Ghc9.last_numbered_frame() as usize).map(probe).collect()
}
