//! Measures what a pass is worth: plants every fault of every operator in a correct subject, and
//! counts how many the sweep catches.
//!
//! Each mutant runs in a new worker, so that nothing it damages can convict the next.

mod score;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, bail};
use callcheck_native::disassembly::Disassembler;
use callcheck_native::host::worker::{Reply, Worker};
use callcheck_native::mutation::{Mutant, mutants};
use callcheck_native::symbolic::{Contract, Prover, Reason};

use crate::engine::{Options, Shard};
use crate::machine::{BareVerdict, Machine};
use crate::stop;
pub use score::Score;
use score::{Fate, MutantRecord};

/// Machine code in which faults can be planted.
pub trait Mutable: Machine {
    /// Puts in place whatever code is to be mutated, and lists it. Every executor must give the
    /// same parts, apart from their addresses.
    fn parts(&self, executor: &mut Self::Executor) -> Result<Vec<Part>>;

    /// The code that the parts lie in.
    fn code<'a>(&self, executor: &'a Self::Executor) -> Disassembler<'a>;

    /// Overwrites some of that code.
    fn patch(&self, executor: &mut Self::Executor, address: u64, bytes: &[u8]) -> Result<()>;

    /// Visits the cases that run the part with this [`key`](Part::key). Those that are most likely to
    /// catch a mutant come first.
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
        let incomplete_parts = Mutex::new(BTreeSet::new());
        let run_job = || {
            let (mut job, mut records) = (Job::new(machine)?, Vec::new());
            let sites = job.sites(options.shard);
            loop {
                stop::check()?;
                let turn = next.fetch_add(1, Ordering::Relaxed);
                let Some(&(part, address)) = sites.get(turn) else { return Ok(records) };
                if let Some(address) = address {
                    for record in job.try_instruction(part, address)? {
                        records.push((turn, part, job.parts[part].name.clone(), record));
                        bar.inc(1);
                    }
                } else if !job.runs_unmutated(part)? {
                    incomplete_parts.lock().unwrap().insert(part);
                }
            }
        };
        let all: Result<Vec<_>> = options.pool()?.broadcast(|_| run_job()).into_iter().collect();
        let mut records = Vec::from_iter(all?.into_iter().flatten());
        records.sort_by_key(|&(turn, ..)| turn);
        let (subject, incomplete_parts) = (machine.name(), incomplete_parts.into_inner()?);
        let mut unjudged = BTreeMap::new();
        for (_, part, name, record) in records {
            // Without a correct original, neither a failure nor a pass says anything of a mutant.
            match record.filter(|_| !incomplete_parts.contains(&part)) {
                Some(record) => self.add(&subject, &name, record),
                None => *unjudged.entry(name).or_insert(0) += 1,
            }
        }
        self.not_run.extend(unjudged.into_iter().map(|(part, count)| {
            format!("{subject}: {count} of the mutants of {part}, as some cases cannot run")
        }));
        Ok(())
    }
}

/// One job's copy of the subject.
struct Job<'a, M: Mutable> {
    machine: &'a M,
    executor: M::Executor,
    parts: Vec<Analysed>,
}

/// A [`Part`], with the prover that has read it.
struct Analysed {
    name: String,
    key: usize,
    mutated: Vec<u64>,
    routine: BTreeSet<u64>,
    prover: Prover,
}

impl<'a, M: Mutable> Job<'a, M> {
    fn new(machine: &'a M) -> Result<Self> {
        let mut executor = machine.executor()?;
        let parts = machine.parts(&mut executor)?.into_iter();
        let analyse = |Part { name, key, mutated, routine, contract }| {
            let prover = Prover::new(machine.code(&executor), &routine, contract);
            Analysed { name, key, mutated, routine, prover }
        };
        Ok(Self { machine, parts: parts.map(analyse).collect(), executor })
    }

    /// The work to share out, as a part's index and the address of an instruction to mutate. Each
    /// part comes first with no address, to be run unmutated.
    fn sites(&self, shard: Shard) -> Vec<(usize, Option<u64>)> {
        let parts = self.parts.iter().enumerate();
        let instructions =
            parts.flat_map(|(at, part)| part.mutated.iter().map(move |&it| (at, Some(it))));
        (0..self.parts.len()).map(|at| (at, None)).chain(shard.select(instructions)).collect()
    }

    /// Whether every case of `part` can run. It is an error if one fails.
    fn runs_unmutated(&mut self, part: usize) -> Result<bool> {
        let (Analysed { name, key, .. }, subject) = (&self.parts[part], self.machine.name());
        match run_cases(self.machine, &mut self.executor, *key)? {
            Trial::Passed => Ok(true),
            Trial::Incomplete => Ok(false),
            Trial::Failed(_) => {
                bail!("{name} of {subject} fails unmutated; `callcheck sweep` says how")
            }
        }
    }

    /// Runs every mutant of one instruction. One that fails no case, but for which some cannot run,
    /// has no record.
    fn try_instruction(&mut self, part: usize, address: u64) -> Result<Vec<Option<MutantRecord>>> {
        let (machine, executor) = (self.machine, &mut self.executor);
        let Analysed { key, routine, prover, .. } = &self.parts[part];
        let code = machine.code(executor);
        let instruction = code.decode(address).context("a part lies outside the code")?;
        let follows = |next: &u64| routine.contains(next) && !prover.is_joined(*next, &instruction);
        let next = Some(instruction.next_ip()).filter(follows).and_then(|next| code.decode(next));
        let mutants = mutants(code, &instruction, next.as_ref());
        let try_mutant = |mutant: &Mutant| {
            let original = machine.code(executor).bytes(mutant.address..mutant.end()).to_vec();
            machine.patch(executor, mutant.address, &mutant.bytes)?;
            let trial = run_cases(machine, executor, *key)?;
            machine.patch(executor, mutant.address, &original)?;
            let fate = match trial {
                Trial::Failed(fate) => fate,
                Trial::Incomplete => return Ok(None),
                Trial::Passed => machine
                    .excuse(executor, *key, mutant)
                    .or_else(|| prover.excuse(machine.code(executor), mutant))
                    .map_or(Fate::Survived, Fate::Equivalent),
            };
            Ok(Some(MutantRecord::new(machine.code(executor), mutant, fate)))
        };
        mutants.iter().map(try_mutant).collect()
    }
}

/// What came of running a part's cases.
enum Trial {
    Passed,
    /// None failed, but some could not run.
    Incomplete,
    Failed(Fate),
}

/// Runs a part's cases in a new worker, up to the first that fails.
fn run_cases<M: Mutable>(machine: &M, executor: &mut M::Executor, key: usize) -> Result<Trial> {
    const PASSED: u8 = 0;
    const INCOMPLETE: u8 = 1;
    const KILLED: u8 = 2;
    const CRASHED: u8 = 3;
    let mut worker = Worker::spawn(|_, progress| {
        let (mut position, mut worst) = (0, PASSED);
        let _ = machine.cases_for(key, |case| {
            position += 1;
            progress.set(position);
            worst = match machine.run(executor, case) {
                BareVerdict::Agrees => worst,
                BareVerdict::NotRun => INCOMPLETE,
                BareVerdict::Fails { death: None, .. } => KILLED,
                BareVerdict::Fails { .. } => CRASHED,
            };
            if worst < KILLED { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        vec![worst]
    })?;
    Ok(match worker.ask(&[]) {
        Reply::Answer(answer) if answer == [PASSED] => Trial::Passed,
        Reply::Answer(answer) if answer == [INCOMPLETE] => Trial::Incomplete,
        Reply::Answer(answer) if answer == [KILLED] => Trial::Failed(Fate::Killed),
        Reply::Answer(_) | Reply::Died { .. } => Trial::Failed(Fate::Crashed),
        Reply::Panicked(why) => bail!("internal error in a worker: {why}"),
    })
}
