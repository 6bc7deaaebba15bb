//! Makes a [`Machine`] a [`Subject`], by running it in worker processes.
//!
//! Cases are made, run and judged inside the worker; only counts come back, and the first of the
//! failures that have one cause. A [`Death`] is slow, so each batch, and each part of the subject,
//! has a *ration* of time to spend on them. A subject that dies on every case thus ends in seconds.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Mutex;

use anyhow::{Result, bail};
use callcheck_model::choices::Choices;
use callcheck_native::host::process::signal_name;
use callcheck_native::host::worker::{Progress, Reply, Worker};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::code::{BareVerdict, Death, Machine};
use crate::subject::{Batch, Case, Draw, Runner, Selection, Subject, SweepPlan, Tally};
use crate::verdict::{Failure, Verdict};

const RANDOM_CASES_PER_BATCH: usize = 2048;
const MOST_RANDOM_BYTES: usize = 1024;

/// The unit of rations and costs is one death by a signal, which takes a few microseconds.
const PART_RATION: u64 = 100_000;
const BATCH_RATION: u64 = 20_000;
const HANG_COST: u64 = 5_000;
const LOST_WORKER_COST: u64 = 10_000;

/// A [`Machine`] that cannot harm the process that checks it.
pub struct Isolated<M> {
    machine: M,
    plan: SweepPlan,
    spent: Mutex<HashMap<&'static str, u64>>,
}

impl<M: Machine> Isolated<M> {
    /// Wraps `machine`.
    pub fn new(machine: M) -> Self {
        Self { plan: machine.sweep_plan(), machine, spent: Mutex::default() }
    }

    /// The machine inside.
    pub fn machine(&self) -> &M {
        &self.machine
    }

    /// Adds `cost` to what deaths in `part` have cost, and returns the sum.
    fn spend(&self, part: &'static str, cost: u64) -> u64 {
        *self.spent.lock().unwrap().entry(part).and_modify(|spent| *spent += cost).or_insert(cost)
    }
}

impl<M: Machine> Subject<M::Case> for Isolated<M> {
    fn name(&self) -> String {
        self.machine.name()
    }

    fn selection(&self) -> Selection {
        self.machine.selection()
    }

    fn sweep_plan(&self) -> SweepPlan {
        self.plan.clone()
    }

    fn generate<'a>(&'a self, _number: u64, choices: Choices<'a>) -> Draw<'a, M::Case> {
        let cases = Box::new(random_cases(&self.machine, choices));
        Draw { counted_as: None, wanted: RANDOM_CASES_PER_BATCH, cases }
    }

    fn decode(&self, bytes: &[u8]) -> Vec<M::Case> {
        seeded_case(bytes)
            .map_or_else(|| self.machine.generate_for_each_target(bytes), |case| vec![case])
    }

    fn start(&self) -> Result<Box<dyn Runner<M::Case> + '_>> {
        Ok(Box::new(WorkerRunner {
            subject: self,
            executor: self.machine.executor()?,
            worker: None,
        }))
    }
}

#[derive(Serialize, Deserialize)]
enum Request<Cases> {
    Check(Cases),
    Explore(Exploration),
}

/// A request to make and run the cases of a batch, until deaths have used up the ration.
#[derive(Clone, Serialize, Deserialize)]
struct Exploration {
    batch: Batch,
    ration: u64,
    /// The cases that have killed a worker, by position in the batch.
    skip: Vec<u64>,
}

/// One job's end of a worker. Its executor never runs, so each new worker starts from a clean one.
struct WorkerRunner<'a, M: Machine> {
    subject: &'a Isolated<M>,
    executor: M::Executor,
    worker: Option<Worker>,
}

struct LostWorker {
    at_case: u64,
    failure: Failure,
}

impl<M: Machine> WorkerRunner<'_, M> {
    fn ask<T: DeserializeOwned>(
        &mut self,
        request: Request<&[M::Case]>,
    ) -> Result<Result<T, LostWorker>> {
        let (machine, executor) = (&self.subject.machine, &mut self.executor);
        let mut worker = match self.worker.take() {
            Some(worker) => worker,
            None => Worker::spawn(|request, progress| {
                serve(machine, executor, request, progress)
                    .expect("requests and answers are encodable")
            })?,
        };
        match worker.ask(&postcard::to_stdvec(&request)?) {
            Reply::Answer(answer) => {
                self.worker = Some(worker);
                Ok(Ok(postcard::from_bytes(&answer)?))
            }
            Reply::Died { progress, status } => {
                Ok(Err(LostWorker { at_case: progress, failure: killed(status) }))
            }
            Reply::Panicked(why) => bail!("internal error in a worker: {why}"),
        }
    }

    /// Explores within `ration`, and returns what the deaths cost.
    fn explore_within(&mut self, batch: Batch, ration: u64) -> Result<(Tally<M::Case>, u64)> {
        let mut exploration = Exploration { batch, ration, skip: Vec::new() };
        let mut killers = Vec::new();
        let (mut tally, cost) = loop {
            if exploration.ration == 0 {
                break (Tally::default(), 0);
            }
            match self.ask(Request::Explore(exploration.clone()))? {
                Ok(answer) => break answer,
                Err(LostWorker { at_case, failure }) => {
                    killers
                        .extend(nth_case(&self.subject.machine, batch, at_case).zip(Some(failure)));
                    exploration.skip.push(at_case);
                    exploration.ration = exploration.ration.saturating_sub(LOST_WORKER_COST);
                }
            }
        };
        for (case, failure) in killers {
            tally.add(&case, failure.into());
        }
        Ok((tally, cost + ration - exploration.ration))
    }
}

impl<M: Machine> Runner<M::Case> for WorkerRunner<'_, M> {
    fn check(&mut self, mut cases: &[M::Case]) -> Result<Vec<Verdict>> {
        let mut verdicts = Vec::with_capacity(cases.len());
        while !cases.is_empty() {
            match self.ask::<Vec<Verdict>>(Request::Check(cases))? {
                Ok(rest) => return Ok([verdicts, rest].concat()),
                Err(LostWorker { at_case, failure }) => {
                    let (before, from_killer) =
                        cases.split_at((at_case as usize).min(cases.len() - 1));
                    verdicts.extend(self.check(before)?);
                    verdicts.push(failure.into());
                    cases = &from_killer[1..];
                }
            }
        }
        Ok(verdicts)
    }

    fn check_in_place(&mut self, batch: Batch) -> Result<Option<Tally<M::Case>>> {
        let Batch::Sweep(index) = batch else {
            return Ok(Some(self.explore_within(batch, BATCH_RATION)?.0));
        };
        let subject = self.subject;
        let planned = &subject.plan.batches[index];
        let ration = BATCH_RATION.min(PART_RATION.saturating_sub(subject.spend(planned.part, 0)));
        let (mut tally, cost) = self.explore_within(batch, ration)?;
        subject.spend(planned.part, cost);
        if let unrun @ 1.. = planned.cases.saturating_sub(tally.total()) {
            tally.not_run.insert(format!("given up, as {} kept dying", planned.part), unrun);
        }
        Ok(Some(tally))
    }

    /// Wrong registers or memory can only be the subject's doing. A hang or a lost worker may have
    /// been the host's.
    fn is_conclusive(&self, failure: &Failure) -> bool {
        failure.kind != "hang" && failure.cause != Failure::KILLS_ITS_WORKER
    }
}

fn killed(status: ExitStatus) -> Failure {
    let how = status.signal().map_or_else(|| status.to_string(), signal_name);
    Failure {
        kind: "crash".into(),
        symptom: Failure::KILLS_ITS_WORKER.into(),
        cause: Failure::KILLS_ITS_WORKER.into(),
        summary: format!("the subject took its worker process down ({how})"),
        ..Failure::default()
    }
}

/// The worker's side.
fn serve<M: Machine>(
    machine: &M,
    executor: &mut M::Executor,
    request: &[u8],
    progress: &Progress,
) -> postcard::Result<Vec<u8>> {
    match postcard::from_bytes::<Request<Vec<M::Case>>>(request)? {
        Request::Check(cases) => {
            let check = |(position, case)| {
                progress.set(position);
                machine.check(executor, case)
            };
            postcard::to_stdvec(&(0..).zip(&cases).map(check).collect::<Vec<_>>())
        }
        Request::Explore(exploration) => {
            postcard::to_stdvec(&explore(machine, executor, &exploration, progress))
        }
    }
}

fn explore<M: Machine>(
    machine: &M,
    executor: &mut M::Executor,
    exploration: &Exploration,
    progress: &Progress,
) -> (Tally<M::Case>, u64) {
    // The class of each of the tally's failures.
    let (mut tally, mut classes, mut cost) = (Tally::default(), Vec::new(), 0);
    visit_cases(machine, exploration.batch, |position, case| {
        if exploration.skip.contains(&position) {
            return ControlFlow::Continue(());
        }
        progress.set(position);
        match machine.run(executor, case) {
            BareVerdict::Agrees => tally.agreed += 1,
            BareVerdict::NotRun => tally.add(case, machine.verdict(executor, case)),
            BareVerdict::Fails { class, death } => {
                match classes.iter().position(|&known| known == class) {
                    Some(at) => tally.failures[at].1 += 1,
                    None => {
                        tally.add(case, machine.verdict(executor, case));
                        classes.resize(tally.failures.len(), class);
                    }
                }
                cost += death.map_or(0, |death| if death == Death::Hang { HANG_COST } else { 1 });
            }
        }
        if cost < exploration.ration { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    (tally, cost)
}

fn nth_case<M: Machine>(machine: &M, batch: Batch, wanted: u64) -> Option<M::Case> {
    let mut found = None;
    visit_cases(machine, batch, |position, case| {
        found = (position == wanted).then(|| case.clone());
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found
}

fn visit_cases<M: Machine>(
    machine: &M,
    batch: Batch,
    mut visit: impl FnMut(u64, &M::Case) -> ControlFlow<()>,
) {
    let mut visited = 0;
    let mut numbered = |case: &M::Case| {
        visited += 1;
        visit(visited - 1, case)
    };
    let _ = match batch {
        Batch::Sweep(index) => machine.sweep(index, numbered),
        Batch::Random(seed) => {
            let cases = random_cases(machine, Choices::random(seed));
            cases.take(RANDOM_CASES_PER_BATCH).try_for_each(|case| numbered(&case))
        }
    };
}

/// Cases of all sizes: a generator stops adding to a case when its choices run out.
fn random_cases<M: Machine>(machine: &M, mut choices: Choices) -> impl Iterator<Item = M::Case> {
    let (mut random, mut bytes) =
        (fastrand::Rng::with_seed(choices.u64(..)), [0; MOST_RANDOM_BYTES]);
    std::iter::repeat_with(move || {
        let bytes = &mut bytes[..MOST_RANDOM_BYTES >> random.u32(0..6)];
        random.fill(bytes);
        machine.generate(&mut Choices::replay(bytes))
    })
}

/// A fuzzer's input that starts with this spells out a case. That is how a corpus seeds the fuzzer.
pub(super) const SEED_PREFIX: &[u8] = b"case";

/// The case that `input` spells out, if it spells out a valid one.
pub(super) fn seeded_case<C: Case>(input: &[u8]) -> Option<C> {
    let case: C = postcard::from_bytes(input.strip_prefix(SEED_PREFIX)?).ok()?;
    case.validate().is_ok().then_some(case)
}
