//! Plays the runtime's part between halts: it serves polls, switches tasks and collects, and has
//! the model judge every stop.

use callcheck_model::cmucl::{
    Arrival, Bounds, Case, Collection, Convention, FunctionId, Heap, LivenessMap, Stack, State,
    Stress, Task, Violation, World,
};
use callcheck_native::emit::cmucl::{Halt, Layout, Note, Routine, View};

use super::{Breach, Executor, SIGNAL_BYTES};

/// One run of a case.
struct Run<'a> {
    executor: &'a mut Executor,
    heap: Heap,
    /// The running task.
    task: u8,
    /// Whether the other task has started and not finished.
    other_is_waiting: bool,
    keeps_pending: bool,
    overflows: bool,
    collects: bool,
    /// The latest halt.
    halt: Halt,
}

/// A broken rule, or `None` for a halt that no correct subject makes.
type Judgement<T = ()> = Result<T, Option<Violation>>;

impl Executor {
    /// Runs the linked functions of `case`.
    pub(in crate::machine::cmucl) fn run(&mut self, case: &Case) -> Result<(), Breach> {
        let stresses: u8 = case.stress.iter().map(|&stress| 1 << stress as u8).sum();
        let has = |stress: Stress| stresses >> stress as u8 & 1 == 1;
        // Signals are left out, so that a case runs the same with them and without.
        let noise = self
            .script
            .total_count()
            .wrapping_add((stresses & !(1 << Stress::Signals as u8)).count_ones() as u8);
        if let Some(signals) = &mut self.signals {
            signals.trace.clear();
        }
        let mut run = Run {
            heap: self.heap,
            executor: self,
            task: 0,
            other_is_waiting: has(Stress::TaskSwitches),
            keeps_pending: case.stress.iter().any(|stress| stress.requests_interrupts()),
            overflows: has(Stress::Overflow),
            collects: has(Stress::Collection),
            halt: Halt::Entered(0),
        };
        let judgement = run.start_tasks(noise).and_then(|()| run.finish());
        let (halt, heap, task) = (run.halt, run.heap, usize::from(run.task));
        if self.signals.is_some() || judgement.is_err() {
            self.memory.deepest = self.memory.deepest.map(|it| it.saturating_sub(SIGNAL_BYTES));
        }
        judgement.map_err(|violation| {
            self.distrust_data();
            let (operation, base) =
                (self.tasks[task].operation(&self.script), self.tasks[task].base());
            Breach { halt, violation, operation, base, heap }
        })
    }
}

impl Run<'_> {
    /// Leaves each task at the root's first instruction, and task 0 running.
    fn start_tasks(&mut self, noise: u8) -> Judgement {
        self.executor.set_constants(self.heap);
        // Neighbouring cases start three words apart, so that frames meet every alignment.
        let shift = self.executor.convention.word.bytes(noise.wrapping_mul(3) % 32);
        for task in (0..=u8::from(self.other_is_waiting)).rev() {
            let layout = self.executor.image.layout();
            let (top, root) = (layout.stack_top(task) - shift, arrival(layout, 0));
            let limit = if self.overflows { top } else { layout.stack(task).start };
            self.task = task;
            self.executor.wipe_stack(task);
            self.oracle().restart(top, limit, noise);
            let (identity, placement) =
                (self.oracle().identity(), self.executor.translation.mutator());
            self.executor.image.start_task(task, identity, limit, placement);
            self.judge(|task, world, state| task.call_root(world, state, &root))?;
            self.enter(0)?;
            if task > 0 {
                self.executor.image.swap(&mut self.executor.waiting);
            }
        }
        self.provoke_poll()
    }

    fn finish(&mut self) -> Judgement {
        loop {
            let Executor { image, signals, memory, .. } = &mut *self.executor;
            self.halt = image.resume(signals.as_mut());
            let deepest = &mut memory.deepest[usize::from(self.task)];
            *deepest = image.csp().min(*deepest);
            match self.halt {
                Halt::Entered(function) => {
                    self.enter(function)?;
                    self.collect()?;
                }
                Halt::Inspection => self.judge(Task::inspected)?,
                Halt::Shown => {
                    let address = self.judge(Task::shown)?;
                    self.executor.image.go_on_at(address);
                }
                Halt::Returned(arrival) => {
                    let (address, has_finished) = self.judge(|task, world, state| {
                        Ok((task.returned(world, state, arrival)?, task.has_finished(world)))
                    })?;
                    if has_finished {
                        if !std::mem::take(&mut self.other_is_waiting) {
                            return Ok(());
                        }
                        self.switch_task()?;
                        continue;
                    }
                    self.executor.image.go_on_at(address);
                    self.collect()?;
                }
                Halt::PollFailed(address) => {
                    self.serve_poll(address)?;
                    continue;
                }
                Halt::Interrupt(_)
                | Halt::Overflow(_)
                | Halt::Done
                | Halt::Foreign
                | Halt::Died(_) => {
                    return Err(None);
                }
            }
            self.provoke_poll()?;
        }
    }

    #[inline(always)]
    fn enter(&mut self, function: u8) -> Judgement {
        let arrival = arrival(self.executor.image.layout(), function);
        self.judge(|task, world, state| task.entered(world, state, &arrival))?;
        self.executor.image.go_on_at(self.executor.code[usize::from(function)].address);
        Ok(())
    }

    /// Sees to it that the next poll has something to report, if the case asks for that.
    #[inline(always)]
    fn provoke_poll(&mut self) -> Judgement {
        let is_wanted = (self.overflows || self.keeps_pending) && !self.oracle().is_pending();
        if is_wanted { self.change_limit() } else { Ok(()) }
    }

    fn change_limit(&mut self) -> Judgement {
        if self.overflows {
            let top = self.oracle().top();
            self.set_limit(top);
        }
        if self.keeps_pending {
            self.oracle().request_interrupt();
            self.perform(Routine::RequestInterrupt)?;
            self.check_bounds()?;
        }
        Ok(())
    }

    fn set_limit(&mut self, limit: u64) {
        self.oracle().set_limit(limit);
        self.executor.image.set_limit(self.task, self.executor.translation.mutator(), limit);
    }

    fn check_bounds(&mut self) -> Judgement {
        let Executor { image, translation, convention, tasks, .. } = &mut *self.executor;
        let [lower, upper, saved_lower] = image.bounds(self.task, translation.mutator());
        Ok(tasks[usize::from(self.task)]
            .expect_bounds(convention, Bounds { lower, upper, saved_lower })?)
    }

    fn serve_poll(&mut self, address: u64) -> Judgement {
        let csp = self.executor.image.csp();
        match self.serve(Routine::ServePoll) {
            Halt::Interrupt(identity) => {
                self.judge(|task, world, _| task.identified(world.convention, identity))?;
                self.judge(|task, world, state| task.interrupted(world, state, address))?;
                self.check_bounds()?;
                self.collect()?;
                if self.other_is_waiting { self.switch_task() } else { Ok(()) }
            }
            Halt::Overflow(identity) => {
                self.judge(|task, world, _| task.identified(world.convention, identity))?;
                // The poll is repeated one word past the limit, and then exactly at it.
                let word = self.executor.convention.word.bytes(1u8);
                if self.oracle().overflowed(csp)? > word {
                    self.set_limit(csp + word);
                    return Ok(());
                }
                // The old limit is first made unlike the new one, so that a partial store shows.
                self.set_limit(self.executor.image.layout().stack(self.task).end - word);
                self.oracle().set_limit(csp);
                self.perform(Routine::ExtendStack)?;
                self.check_bounds()
            }
            halt => self.refuse(halt),
        }
    }

    fn switch_task(&mut self) -> Judgement {
        self.perform(Routine::SwitchTask)?;
        self.swap_registers();
        Ok(())
    }

    fn swap_registers(&mut self) {
        self.executor.image.swap(&mut self.executor.waiting);
        self.task ^= 1;
    }

    #[inline]
    fn collect(&mut self) -> Judgement {
        if self.collects { self.move_every_object() } else { Ok(()) }
    }

    fn move_every_object(&mut self) -> Judgement {
        self.scavenge()?;
        if self.other_is_waiting {
            self.swap_registers();
            self.scavenge()?;
            self.swap_registers();
        }
        self.heap = self.heap.moved(self.executor.convention.word);
        self.executor.set_constants(self.heap);
        Ok(())
    }

    fn scavenge(&mut self) -> Result<(), Violation> {
        let Executor { image, convention, tasks, .. } = &mut *self.executor;
        let view = image.view(self.task);
        let listing = view.listing;
        Collection { convention, from: self.heap, to: self.heap.moved(convention.word) }.scavenge(
            &tasks[usize::from(self.task)],
            &mut state(view, convention),
            |address| listing.note_at(address).map(liveness_map),
        )
    }

    fn perform(&mut self, routine: Routine) -> Judgement {
        match self.serve(routine) {
            Halt::Done => Ok(()),
            halt => self.refuse(halt),
        }
    }

    fn serve(&mut self, routine: Routine) -> Halt {
        self.executor.image.serve(routine, self.executor.translation.mutator())
    }

    fn refuse(&mut self, halt: Halt) -> Judgement {
        self.halt = halt;
        Err(None)
    }

    /// Shows the running task to the oracle.
    #[inline]
    fn judge<T>(
        &mut self,
        judge: impl FnOnce(&mut Task, &World, &mut State) -> Result<T, Violation>,
    ) -> Judgement<T> {
        let Executor { image, convention, script, tasks, .. } = &mut *self.executor;
        let world = World { convention, script, heap: self.heap, landings: image.landings() };
        let mut state = state(image.view(self.task), convention);
        Ok(judge(&mut tasks[usize::from(self.task)], &world, &mut state)?)
    }

    fn oracle(&mut self) -> &mut Task {
        &mut self.executor.tasks[usize::from(self.task)]
    }
}

#[inline]
fn state<'a>(view: View<'a>, convention: &Convention) -> State<'a> {
    let stack = Stack { start: view.stack_start, bytes: view.stack, word: convention.word };
    State { registers: view.gprs, flags: view.flags, stack }
}

#[inline]
fn arrival(layout: &Layout, function: u8) -> Arrival {
    let objects = layout.objects(function);
    let (object, closure, fdefn) = (objects.function, objects.closure, objects.fdefn);
    Arrival { function: FunctionId(function), object, closure, fdefn }
}

fn liveness_map(note: &Note) -> LivenessMap {
    let Note { live, raw, live_registers, raw_registers, outgoing, .. } = note.clone();
    LivenessMap { live, raw, live_registers, raw_registers, outgoing }
}
