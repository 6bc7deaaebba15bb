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
use callcheck_native::mutation::proof::{Contract, Prover};
use callcheck_native::mutation::{Mutant, mutants};
use callcheck_native::worker::{Reply, Worker};

use crate::campaign::Options;
use crate::interrupt;
use crate::machine::{Machine, Outcome};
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
        let next = AtomicUsize::new(0);
        let bar = options.progress_bar(machine.name(), None, "mutants")?;
        let job = || {
            let mut executor = machine.executor()?;
            let (mut sites, mut mine) = (options.shard.select(0..).enumerate().peekable(), None);
            let (mut site, mut examples) = (0, Vec::new());
            for Part { name, key, mutated, routine, contract } in machine.parts(&mut executor)? {
                let prover = Prover::new(machine.code(&executor), &routine, contract);
                // The first site is the code as it stands, which must pass.
                for address in [None].into_iter().chain(mutated.into_iter().map(Some)) {
                    ensure!(!interrupt::requested(), "interrupted");
                    let turn = sites.next_if(|&(_, wanted)| wanted == site).map(|(turn, _)| turn);
                    site += 1;
                    if turn
                        != Some(*mine.get_or_insert_with(|| next.fetch_add(1, Ordering::Relaxed)))
                    {
                        continue;
                    }
                    mine = None;
                    let Some(address) = address else {
                        let subject = machine.name();
                        let passes = attack(machine, &mut executor, key)?.is_none();
                        ensure!(
                            passes,
                            "{name} of {subject} fails unmutated; `callcheck sweep` says how"
                        );
                        continue;
                    };
                    for mutant in mutants_at(machine.code(&executor), &prover, &routine, address) {
                        let fate = match with_mutant(machine, &mut executor, &mutant, key)? {
                            None => prover.excuse(&mutant).map_or(Fate::Survived, Fate::Equivalent),
                            Some(fate) => fate,
                        };
                        let example = Example::new(machine.code(&executor), &mutant, fate);
                        examples.push((site, name.clone(), example));
                        bar.inc(1);
                    }
                }
            }
            Ok(examples)
        };
        let pool = options.pool()?;
        let all: Result<Vec<_>> = pool.broadcast(|_| job()).into_iter().collect();
        let mut examples = Vec::from_iter(all?.into_iter().flatten());
        examples.sort_by_key(|&(site, ..)| site);
        examples
            .into_iter()
            .for_each(|(_, part, example)| self.add(&machine.name(), &part, example));
        Ok(())
    }
}

/// The mutants of the instruction at `address` in `routine`.
fn mutants_at(
    code: Disassembler,
    prover: &Prover,
    routine: &BTreeSet<u64>,
    address: u64,
) -> Vec<Mutant> {
    let Some(instruction) = code.decode(address) else { return Vec::new() };
    let follows = |next: &u64| routine.contains(next) && !prover.is_joined(*next, &instruction);
    let next = Some(instruction.next_ip()).filter(follows).and_then(|next| code.decode(next));
    mutants(code, &instruction, next.as_ref())
}

fn with_mutant<M: Mutable>(
    machine: &M,
    executor: &mut M::Executor,
    mutant: &Mutant,
    key: usize,
) -> Result<Option<Fate>> {
    let original = machine.code(executor).bytes(mutant.address..mutant.end()).to_vec();
    machine.patch(executor, mutant.address, &mutant.bytes)?;
    let fate = attack(machine, executor, key);
    machine.patch(executor, mutant.address, &original)?;
    fate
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
