//! Measures what a pass is worth: plants every fault of every operator in a correct subject, and
//! counts how many the sweep catches.
//!
//! Each mutant runs in a new worker, so that nothing it damages can convict the next.

mod score;

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, bail, ensure};
use callcheck_native::disassembly::Disassembler;
use callcheck_native::host::worker::{Reply, Worker};
use callcheck_native::mutation::{Mutant, mutants};
use callcheck_native::symbolic::{Contract, Prover, Reason};

use crate::engine::{Options, Shard};
use crate::machine::{Machine, Outcome};
use crate::stop;
pub use score::{Counts, Example, Fate, PartScore, Score};

/// Machine code in which faults can be planted.
pub trait Mutable: Machine {
    /// Puts in place whatever code is to be mutated, and lists it. Every executor must give the
    /// same parts, apart from their addresses.
    fn parts(&self, executor: &mut Self::Executor) -> Result<Vec<Part>>;

    /// The code that the parts lie in.
    fn code<'a>(&self, executor: &'a Self::Executor) -> Disassembler<'a>;

    /// Overwrites some of that code.
    fn patch(&self, executor: &mut Self::Executor, address: u64, bytes: &[u8]) -> Result<()>;

    /// Visits the cases that run the part with this [`key`](Part::key), likeliest killers first.
    fn cases_for(
        &self,
        key: usize,
        visit: impl FnMut(&Self::Case) -> ControlFlow<()>,
    ) -> ControlFlow<()>;

    /// Why `mutant` is equivalent, if that needs more than a [`Contract`] can say. The code is as
    /// it was before the mutant.
    fn excuse(
        &self,
        _executor: &mut Self::Executor,
        _key: usize,
        _mutant: &Mutant,
    ) -> Option<Reason> {
        None
    }
}

/// Instructions that are scored together.
pub struct Part {
    /// Parts with one name share a row of the score.
    pub name: String,
    /// What [`Mutable::cases_for`] knows it by.
    pub key: usize,
    /// The instructions to mutate.
    pub mutated: Vec<u64>,
    /// Those, and the others that the prover should read with them.
    pub routine: BTreeSet<u64>,
    /// What the routine is given and must leave.
    pub contract: Contract,
}

impl Score {
    /// Mutates `machine`, and adds the outcome.
    pub fn mutate<M: Mutable>(&mut self, machine: &M, options: &Options) -> Result<()> {
        let plan = machine.sweep_plan();
        self.not_run.extend(plan.not_run.iter().map(|gap| format!("{}: {gap}", machine.name())));
        if plan.batches.is_empty() {
            return Ok(());
        }
        let next = AtomicUsize::new(0);
        let bar = options.progress_bar(machine.name(), None, "mutants")?;
        let job = || {
            let (mut bench, mut examples) = (Bench::new(machine)?, Vec::new());
            let sites = bench.sites(options.shard);
            loop {
                stop::check()?;
                let turn = next.fetch_add(1, Ordering::Relaxed);
                let Some(&(part, address)) = sites.get(turn) else { return Ok(examples) };
                for example in bench.try_site(part, address)? {
                    examples.push((turn, bench.parts[part].name.clone(), example));
                    bar.inc(1);
                }
            }
        };
        let all: Result<Vec<_>> = options.pool()?.broadcast(|_| job()).into_iter().collect();
        let mut examples = Vec::from_iter(all?.into_iter().flatten());
        examples.sort_by_key(|&(turn, ..)| turn);
        for (_, part, example) in examples {
            self.add(&machine.name(), &part, example);
        }
        Ok(())
    }
}

/// One job's copy of the subject.
struct Bench<'a, M: Mutable> {
    machine: &'a M,
    executor: M::Executor,
    parts: Vec<Analysed>,
}

struct Analysed {
    name: String,
    key: usize,
    mutated: Vec<u64>,
    routine: BTreeSet<u64>,
    prover: Prover,
}

impl<'a, M: Mutable> Bench<'a, M> {
    fn new(machine: &'a M) -> Result<Self> {
        let mut executor = machine.executor()?;
        let parts = machine.parts(&mut executor)?.into_iter();
        let analyse = |Part { name, key, mutated, routine, contract }| {
            let prover = Prover::new(machine.code(&executor), &routine, contract);
            Analysed { name, key, mutated, routine, prover }
        };
        Ok(Self { machine, parts: parts.map(analyse).collect(), executor })
    }

    /// First each part as it stands, which must pass, and then the shard's instructions.
    fn sites(&self, shard: Shard) -> Vec<(usize, Option<u64>)> {
        let parts = self.parts.iter().enumerate();
        let instructions =
            parts.flat_map(|(at, part)| part.mutated.iter().map(move |&it| (at, Some(it))));
        (0..self.parts.len()).map(|at| (at, None)).chain(shard.select(instructions)).collect()
    }

    fn try_site(&mut self, part: usize, address: Option<u64>) -> Result<Vec<Example>> {
        let (machine, executor) = (self.machine, &mut self.executor);
        let Analysed { name, key, routine, prover, .. } = &self.parts[part];
        let code = machine.code(executor);
        let Some(instruction) = address.and_then(|address| code.decode(address)) else {
            let (passes, subject) = (attack(machine, executor, *key)?.is_none(), machine.name());
            ensure!(passes, "{name} of {subject} fails unmutated; `callcheck sweep` says how");
            return Ok(Vec::new());
        };
        let follows = |next: &u64| routine.contains(next) && !prover.is_joined(*next, &instruction);
        let next = Some(instruction.next_ip()).filter(follows).and_then(|next| code.decode(next));
        let mutants = mutants(code, &instruction, next.as_ref());
        let try_mutant = |mutant: &Mutant| {
            let original = machine.code(executor).bytes(mutant.address..mutant.end()).to_vec();
            machine.patch(executor, mutant.address, &mutant.bytes)?;
            let fate = attack(machine, executor, *key)?;
            machine.patch(executor, mutant.address, &original)?;
            let fate = fate.unwrap_or_else(|| {
                let reason = machine
                    .excuse(executor, *key, mutant)
                    .or_else(|| prover.excuse(machine.code(executor), mutant));
                reason.map_or(Fate::Survived, Fate::Equivalent)
            });
            Ok(Example::new(machine.code(executor), mutant, fate))
        };
        mutants.iter().map(try_mutant).collect()
    }
}

/// Runs a part's cases up to the first that fails.
fn attack<M: Mutable>(machine: &M, executor: &mut M::Executor, key: usize) -> Result<Option<Fate>> {
    let mut worker = Worker::spawn(|_, progress| {
        let (mut position, mut died) = (0, None);
        let _ = machine.cases_for(key, |case| {
            position += 1;
            progress.set(position);
            let Outcome::Fails { death, .. } = machine.run(executor, case) else {
                return ControlFlow::Continue(());
            };
            died = Some(u8::from(death.is_some()));
            ControlFlow::Break(())
        });
        Vec::from_iter(died)
    })?;
    Ok(match worker.ask(&[]) {
        Reply::Answer(died) => {
            died.first().map(|&it| if it == 0 { Fate::Killed } else { Fate::Crashed })
        }
        Reply::Died { .. } => Some(Fate::Crashed),
        Reply::Panicked(why) => bail!("internal error in a worker: {why}"),
    })
}
