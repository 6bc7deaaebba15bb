//! Random programs.
//!
//! A bug usually needs two or three features together, and other features may hide it. So each
//! batch draws a [`Mix`] that leaves most features out and uses the rest often.

use fastrand::Rng;

use super::program::{Loader, Mode, Pointers, Program, Source, Weather, has_vector};
use super::source::Dialect;
use super::step::{
    Application, Callee, Declaration, Escape, Fields, Linkage, Shape, Side, Step, Unused,
};
use super::value::Value;
use crate::ghci::{Element, Prim, Type, Vector, Version, emittable_tuples};

const DEEPEST_TYPE: usize = 3;
/// A frame of several chunks gets a chunk of its own at any depth, and is slow to fill.
const LARGEST_SWEPT: usize = 3 * 4096;

type StepMaker = fn(&Mix, &mut Rng) -> Step;

/// Steps with many settings are listed more than once.
const STEP_MAKERS: [StepMaker; 19] = [
    |_, _| Step::Rebuild {},
    |_, _| Step::Switch {},
    |_, rng| Step::Live { variables: any_size(rng, 200) },
    |_, _| Step::Scrutinee {},
    |_, _| Step::Thunk {},
    |_, rng| Step::Capture { lazy: rng.bool() },
    |_, _| Step::Join {},
    |_, rng| Step::Loop { turns: any_size(rng, 100) },
    |_, rng| Step::Recursion { depth: any_size(rng, 400) },
    |_, rng| Step::Primcall { padding: any_size(rng, 100) - 1 },
    |_, rng| Step::Frame { slabs: any_slabs(rng) },
    |_, rng| Step::Continuation { slabs: any_slabs(rng) },
    |_, rng| Step::Escape { by: pick(rng, &Escape::ALL) },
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
    vectors: u8,
    widest: u16,
    /// The most steps, apart from a last call.
    longest: usize,
    /// Of a hundred programs, how many end in that call.
    last_calls: u8,
}

impl Mix {
    /// A mix that a GHC with this dialect can compile.
    pub fn new(rng: &mut Rng, dialect: Dialect) -> Self {
        use Loader::*;
        let loader =
            pick(rng, &[Plain, Plain, Breakpoints, Breakpoints, WithObjectCode, Splice, Interface]);
        let mut mode = Mode { loader, optimised: rng.u8(..5) < 3, native_optimised: rng.bool() };
        mode.optimised &= dialect.supports(mode);
        let mut prims = some_of(rng, &Prim::SCALARS);
        // Pointers have more ways to go wrong than any one kind of number.
        prims.extend(some_of(rng, &[Prim::Lifted, Prim::Lifted, Prim::Unlifted, Prim::Unlifted]));
        Self {
            mode,
            prims,
            steps: some_of(rng, &STEP_MAKERS),
            tuples: pick(rng, &[0, 10, 25]),
            sums: pick(rng, &[0, 0, 15, 40]),
            vectors: if dialect.makes_object_code(mode) { 0 } else { 6 },
            // Wide types are slow to compile, and one past the limit on spills costs a run of GHC.
            widest: if rng.u8(..16) == 0 { 100 } else { pick(rng, &[3, 3, 8, 8, 8, 20, 20, 68]) },
            // A short way lets the optimiser see the source from the other end.
            longest: pick(rng, &[1, 2, 5, 5]),
            last_calls: pick(rng, &[20, 70]),
        }
    }

    /// One program under several kinds of weather. They compile to the same functions, and running
    /// costs less than compiling.
    pub fn programs(&self, rng: &mut Rng) -> Vec<Program> {
        let program = self.program(rng);
        if rng.u8(..6) == 0 {
            return vec![program];
        }
        let is_wanted = |weather: &Weather| match weather {
            Weather::MajorCollection => rng.bool(),
            Weather::ChunkBoundary => program.stack_words() <= LARGEST_SWEPT,
            _ => true,
        };
        let weathers = Weather::ROUGH.into_iter().filter(is_wanted);
        weathers.map(|weather| Program { weather, ..program.clone() }).collect()
    }

    fn program(&self, rng: &mut Rng) -> Program {
        let result = self.result(rng);
        let mut program = Program {
            variant: rng.usize(..Value::variants(&result)) as u16,
            rotation: rng.u8(..),
            extremes: rng.u8(..8) == 0,
            pointers: if rng.u8(..4) == 0 {
                Pointers::Constructors
            } else {
                pick(rng, &Pointers::ALL)
            },
            mode: self.mode,
            ..Program::of(result)
        };
        if !has_vector(&program.result) {
            program.source = any_source(rng);
            program.consumer = any_side(rng);
        }
        for _ in 0..rng.usize(1..=self.longest) {
            let is_call = rng.u8(..4) == 0;
            let step = if is_call {
                Step::Call(any_callee(rng))
            } else {
                pick(rng, &self.steps)(self, rng)
            };
            add_if_valid(&mut program, step);
        }
        if rng.u8(..100) < self.last_calls {
            add_if_valid(&mut program, Step::Call(any_callee(rng)));
        }
        program
    }

    fn result(&self, rng: &mut Rng) -> Type {
        if rng.u8(..100) < self.vectors {
            let vector = Prim::Vector(Vector { bytes: 16, element: pick(rng, &Element::ALL) });
            let mut fields = self.some_types(rng, 12, 0);
            fields.insert(rng.usize(..=fields.len()), Type::Prim(vector));
            return Type::Tuple(fields);
        }
        match rng.u8(..16) {
            0 => Type::Tuple(Vec::new()),
            1..=4 => self.any_type(rng, DEEPEST_TYPE),
            _ => Type::tuple_of(self.some_types(
                rng,
                self.widest,
                if self.widest > 20 { 0 } else { 2 },
            )),
        }
    }

    fn any_type(&self, rng: &mut Rng, depth: usize) -> Type {
        let roll = if depth == 0 { u8::MAX } else { rng.u8(..100) };
        let mut parts =
            |range| (0..rng.usize(range)).map(|_| self.any_type(rng, depth - 1)).collect();
        if roll < self.sums {
            Type::Sum(parts(2..4))
        } else if roll < self.sums + self.tuples {
            Type::Tuple(parts(0..4))
        } else {
            Type::Prim(pick(rng, &self.prims))
        }
    }

    fn some_types(&self, rng: &mut Rng, most: u16, depth: usize) -> Vec<Type> {
        (0..rng.u16(1..=most)).map(|_| self.any_type(rng, depth)).collect()
    }

    fn unused(&self, rng: &mut Rng) -> Unused {
        let types = if rng.u8(..3) == 0 { Vec::new() } else { self.some_types(rng, 4, 1) };
        Unused { types, forwarded: rng.bool() }
    }

    fn arguments(&self, rng: &mut Rng) -> Step {
        let count = any_size(rng, 12) as u8;
        let application = pick(
            rng,
            &[Application::Saturated, Application::Partial(count), Application::Over(count)],
        );
        Step::Arguments {
            callee: any_callee(rng),
            application,
            strict: rng.bool(),
            unused: self.unused(rng),
        }
    }

    fn constructor(&self, rng: &mut Rng) -> Step {
        use Declaration::*;
        let shape = Shape {
            declaration: pick(rng, &[Data, Data, Data, Data, Unlifted, Unlifted, Newtype]),
            fields: pick(rng, &Fields::ALL),
            siblings: pick(rng, &[0, 0, 0, 1, 5, 6, 9]),
            indexed: rng.u8(..4) == 0,
            unrestricted: rng.bool(),
            indirect: rng.u8(..3) == 0,
        };
        Step::Constructor { reader: any_callee(rng), shape, unused: self.unused(rng) }
    }
}

fn add_if_valid(program: &mut Program, step: Step) {
    program.steps.push(step);
    if program.validate().is_err() {
        program.steps.pop();
    }
}

fn any_source(rng: &mut Rng) -> Source {
    let side = pick(rng, &[Side::Native, Side::Library, Side::Library, Side::Bytecode]);
    match rng.u8(..10) {
        0..2 => Source::Literals,
        2..4 => Source::RunTime,
        4..8 => Source::Bindings(side),
        8 => Source::Constant(side),
        _ => Source::Cmm,
    }
}

fn any_side(rng: &mut Rng) -> Side {
    pick(
        rng,
        &[
            Side::Native,
            Side::Native,
            Side::Library,
            Side::Bytecode,
            Side::Bytecode,
            Side::Bytecode,
        ],
    )
}

fn any_callee(rng: &mut Rng) -> Callee {
    let linkage = pick(
        rng,
        &[Linkage::Unknown, Linkage::Unknown, Linkage::Known, Linkage::Known, Linkage::Inline],
    );
    Callee { side: any_side(rng), linkage }
}

/// Up to a few stack chunks, and often about one. Each slab takes GHC milliseconds to compile.
fn any_slabs(rng: &mut Rng) -> u16 {
    if rng.u8(..3) == 0 { rng.u16(8..=16) } else { any_size(rng, 48) }
}

/// From 1 to `most`, with each order of magnitude as likely as the next.
fn any_size(rng: &mut Rng, most: u16) -> u16 {
    f64::from(most + 1).powf(rng.f64()) as u16
}

fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

/// About half of `options`, and at least one.
fn some_of<T: Copy>(rng: &mut Rng, options: &[T]) -> Vec<T> {
    let certain = pick(rng, options);
    options.iter().copied().filter(|_| rng.bool()).chain([certain]).collect()
}

/// `count` flat tuples of about ten values, each returned in all four pairings of native code and
/// bytecode.
pub fn plain_signatures(rng: &mut Rng, count: usize, mode: Mode) -> Vec<Program> {
    use Side::{Bytecode, Native};
    let mut programs = Vec::new();
    for _ in 0..count {
        let fields = (0..rng.usize(5..=16)).map(|_| Type::Prim(pick(rng, &Prim::SCALARS)));
        let result = Type::Tuple(fields.collect());
        for (producer, consumer) in
            [(Native, Native), (Native, Bytecode), (Bytecode, Native), (Bytecode, Bytecode)]
        {
            programs.push(Program { mode, ..Program::pairing(result.clone(), producer, consumer) });
        }
    }
    programs
}

/// A probe for each of the 852 `call_info` words that GHC 9 can emit. Each value has a random type
/// of its register's bank, so that the GC bitmaps vary too.
pub fn frame_probes(rng: &mut Rng, mode: Mode) -> Vec<Program> {
    fn vary(rng: &mut Rng, of: &Type) -> Type {
        use Prim::*;
        match of {
            Type::Prim(Double) => Type::Prim(pick(rng, &[Double, Float])),
            Type::Prim(_) => Type::Prim(pick(rng, &[Int, Word8, Lifted, Unlifted])),
            _ => Type::Tuple(of.parts().iter().map(|field| vary(rng, field)).collect()),
        }
    }
    let probe = |tuple| Program { source: Source::Probe, mode, ..Program::of(vary(rng, &tuple)) };
    emittable_tuples(Version::Ghc9.last_numbered_frame() as usize).map(probe).collect()
}
