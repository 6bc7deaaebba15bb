//! The convention's sequences as parts to mutate.
//!
//! Code is made for each definition, so each sequence is mutated in a few *specimens*: functions
//! of the sweep that between them have every form of it. A specimen's cases are those of the sweep
//! in which only the other functions vary.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;
use std::ops::{ControlFlow, Range};

use anyhow::Result;
use callcheck_model::cmucl::sweep::Shape;
use callcheck_model::cmucl::{Case, Placement, Via};
use callcheck_native::disassembly::Disassembler;
use callcheck_native::emit::cmucl::Sequence::{self, *};
use callcheck_native::mutation::Mutant;
use callcheck_native::symbolic::{Contract, Live, Reason};

use super::calls::Calls;
use super::executor::Executor;
use crate::machine::mutate::{Mutable, Part};

/// One function in the cases of one shape, or else the runtime that those cases use.
struct Specimen {
    shape: Shape,
    mutator: Placement,
    /// The arguments, values and receivers of the cases. `None` is any number.
    counts: [Option<u8>; 3],
    function: Option<usize>,
    /// Those of its sequences that are mutated.
    sequences: &'static [Sequence],
}

const PLAIN: Shape = Shape::Call(Via::Unnamed);
const ANY: Option<u8> = None;
const ROUTINES: &[Sequence] = &[RequestInterrupt, ServePoll, ExtendStack, SwitchTask];

/// Five is enough for two arguments or values on the stack, and is swept under every disturbance.
#[rustfmt::skip]
const SPECIMENS: &[Specimen] = &[
    function(0, PLAIN, [Some(5), ANY, Some(5)], &[Poll, UnnamedCall, ReceiveMany]),
    function(0, PLAIN, [Some(0), ANY, Some(1)], &[UnnamedCall, ReceiveOne]),
    function(0, Shape::Call(Via::Named), [Some(2), ANY, Some(3)], &[NamedCall, ReceiveFew]),
    function(0, Shape::Call(Via::Local), [Some(4), ANY, Some(2)], &[LocalCall, Poll, ReceiveFew]),
    function(1, Shape::Call(Via::Closure), [Some(5), Some(1), ANY], &[Prologue, ReturnSingle]),
    function(1, PLAIN, [Some(0), Some(0), ANY], &[ReturnMultiple]),
    function(1, PLAIN, [Some(0), Some(2), ANY], &[ReturnMultiple]),
    function(1, PLAIN, [Some(0), Some(5), ANY], &[ReturnMultiple]),
    function(1, Shape::Tail(Via::Named), [Some(5), ANY, Some(5)], &[TailCall]),
    function(1, Shape::Tail(Via::Local), [Some(1), ANY, Some(5)], &[TailCall]),
    function(2, Shape::Tail(Via::Unnamed), [Some(0), Some(5), ANY], &[Prologue]),
    function(1, Shape::Rest, [ANY, Some(0), Some(0)], &[RestPrologue]),
    function(0, Shape::Spread, [ANY, Some(0), Some(0)], &[ValuesCall]),
    function(1, Shape::TailSpread, [ANY, Some(0), Some(0)], &[TailValuesCall]),
    function(1, Shape::Relay, [Some(0), ANY, ANY], &[ReceiveUnknown, ReturnUnknown]),
    function(0, Shape::Loop, [Some(2), Some(0), Some(0)], &[Grow, Poll]),
    Specimen { mutator: Placement::Static, ..function(0, PLAIN, [Some(0), Some(0), Some(0)], &[Poll]) },
    runtime(Shape::Call(Via::NamedClosure), Placement::Computed, &[ClosureTrampoline]),
    runtime(Shape::Loop, Placement::Static, ROUTINES),
    runtime(Shape::Loop, Placement::Computed, ROUTINES),
];

const fn function(
    number: usize,
    shape: Shape,
    counts: [Option<u8>; 3],
    sequences: &'static [Sequence],
) -> Specimen {
    Specimen { shape, mutator: Placement::Computed, counts, function: Some(number), sequences }
}

const fn runtime(shape: Shape, mutator: Placement, sequences: &'static [Sequence]) -> Specimen {
    Specimen { shape, mutator, counts: [ANY, Some(0), Some(0)], function: None, sequences }
}

impl Calls {
    /// Loads every function of a specimen's cases, and leaves one of those cases linked.
    fn load(&self, executor: &mut Executor, key: usize) {
        let _ = self.cases_for(key, |case| {
            executor.translate(case);
            executor.link(None);
            ControlFlow::Continue(())
        });
    }
}

impl Mutable for Calls {
    fn parts(&self, executor: &mut Executor) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        for (key, specimen) in SPECIMENS.iter().enumerate() {
            self.load(executor, key);
            let image = &executor.image;
            let extents: Vec<Range<u64>> = match specimen.function {
                Some(number) => vec![image.extent(executor.code[number].address)],
                None => image.runtime_extents(executor.translation.mutator()),
            };
            let (code, listing) = (image.disassembler(), image.listing());
            let (mut sequences, mut targets) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
            for extent in extents {
                let onwards = successors(code.decode(extent.start), |it| code.decode(it.next_ip()));
                for instruction in onwards.take_while(|it| it.ip() < extent.end) {
                    let sequence = listing.sequence_at(instruction.ip()).unwrap_or(Scaffolding);
                    sequences.entry(sequence).or_default().push(instruction.ip());
                    targets.insert(instruction.near_branch_target());
                }
            }
            // Any two instructions of the convention that follow one another can be swapped.
            sequences.remove(&Scaffolding);
            let convention = BTreeSet::from_iter(sequences.values().flatten().copied());
            sequences.retain(|sequence, _| specimen.sequences.contains(sequence));
            for (sequence, mutated) in sequences {
                let following = mutated.iter().filter_map(|&at| Some(code.decode(at)?.next_ip()));
                let routine = following.filter(|at| convention.contains(at)).chain(mutated.clone());
                let routine = BTreeSet::from_iter(routine);
                let is_entered = |&at: &u64| listing.note_at(at).is_some() || targets.contains(&at);
                let entries = routine.iter().copied().filter(is_entered).map(|it| (it, None));
                // The general prover is told that every register is live. `excuse` below proves more,
                // as it knows what each transfer needs.
                let live = Box::new(|_| {
                    Vec::from_iter((0..16).map(|it| Live::gpr(it, 64)).chain([Live::FLAGS]))
                });
                let contract =
                    Contract { entries: entries.collect(), word: None, live, padding: 0..0 };
                parts.push(Part { name: sequence.name().into(), key, mutated, routine, contract });
            }
        }
        Ok(parts)
    }

    fn code<'a>(&self, executor: &'a Executor) -> Disassembler<'a> {
        executor.image.disassembler()
    }

    fn patch(&self, executor: &mut Executor, address: u64, bytes: &[u8]) -> Result<()> {
        Ok(executor.image.patch(address, bytes)?)
    }

    fn cases_for(
        &self,
        key: usize,
        mut visit: impl FnMut(&Case) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let Specimen { shape, mutator, counts: [arguments, values, receivers], .. } =
            SPECIMENS[key];
        let grids = self.space.grids.iter().filter(|grid| {
            grid.shape == shape
                && grid.mutator() == mutator
                && arguments.is_none_or(|it| it == grid.arguments)
        });
        // Later grids are the quicker.
        grids.rev().try_for_each(|grid| grid.visit_with(values, receivers, &mut visit))
    }

    fn excuse(&self, executor: &mut Executor, key: usize, mutant: &Mutant) -> Option<Reason> {
        let paths =
            executor.paths.take().filter(|(known, _)| *known == key).map(|(_, paths)| paths);
        let paths = paths.unwrap_or_else(|| {
            self.load(executor, key);
            let function =
                SPECIMENS[key].function.map(|it| &executor.translation.functions()[it].definition);
            executor.image.paths(function, Case::MOST_VALUES)
        });
        let is_equivalent = executor.image.is_equivalent(&paths, mutant);
        executor.paths = Some((key, paths));
        is_equivalent.then_some(Reason::OnEveryPath)
    }
}
