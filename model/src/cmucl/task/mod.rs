//! The oracle: follows one task through its script, and judges each stop.

mod call;
mod frame;
mod values;

use super::case::Via;
use super::convention::Convention;
use super::registers::Register;
use super::script::{Event, Operation, Poll, Script};
use super::state::{Poison, Series, State};
use super::value::{FunctionId, Heap, Values};
use super::violation::{Place, Rule, Stop, Violation};

/// A *landing* is an address at which the subject halts. At each entry the model swaps the return
/// address for a landing, so that it gets to judge the return. There are this many.
const LANDINGS: usize = 4;
/// How many words above the root's frame are watched.
const CALLERS_WORDS: u8 = 4;
const CALLERS_SERIES: Series = Series { first: 0xca11_0007, step: 0x110 };
const ROOTS_OCFP: u64 = 0x0cf0_0000;

/// What the tasks of one run share.
#[derive(Clone, Copy)]
pub struct World<'a> {
    /// The rules.
    pub convention: &'a Convention,
    /// What must happen.
    pub script: &'a Script,
    /// The words for values, which change at each collection.
    pub heap: Heap,
    /// The addresses that stand in for return addresses, so that returns can be judged. Frames
    /// take them in turn, so that a return to a neighbouring frame's address is noticed.
    pub landings: [u64; LANDINGS],
}

/// A function that control has reached, with the objects that the runtime has made for it.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    /// The function.
    pub function: FunctionId,
    /// Its plain function object.
    pub object: u64,
    /// Its closure.
    pub closure: u64,
    /// The fdefn that is bound to its plain function object.
    pub fdefn: u64,
}

impl Arrival {
    /// What LEXENV must hold after a call by way of `via`.
    fn lexenv(&self, via: Via) -> Option<u64> {
        match via {
            Via::Unnamed => Some(self.object),
            Via::Named => Some(self.fdefn),
            Via::Closure | Via::NamedClosure => Some(self.closure),
            Via::Local => None,
        }
    }
}

/// The stack's bounds, in a mutator structure.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// What polls compare CSP with.
    pub lower: u64,
    /// Above any stack.
    pub upper: u64,
    /// What `lower` is while no interrupt is pending.
    pub saved_lower: u64,
}

/// An active call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Frame {
    pub base: u64,
    /// Where its fixed part ends, once that has been seen.
    floor: Option<u64>,
    ocfp: u64,
    /// The return address that the caller gave.
    pub returns_to: u64,
}

/// What a halted task holds outside its frames.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Transfer {
    #[default]
    None,
    /// This many arguments, for the newest frame.
    Call(u8),
    /// This many values, in the frame at `base`, for the code at `to`.
    Return { base: u64, count: u8, to: u64 },
    /// Whatever the liveness map of the poll at this address lists.
    Poll(u64),
}

/// One thread of control. It is meant to be restarted for each case, so that it does not allocate.
#[derive(Clone, Debug, Default)]
pub struct Task {
    /// Where its stack starts.
    top: u64,
    next_event: usize,
    /// What `next_event` was when the last stop had passed every check.
    resumed_at: usize,
    pub(super) frames: Vec<Frame>,
    /// The base of a frame that is being judged, and is not yet in `frames`.
    arriving: Option<u64>,
    pub(super) transfer: Transfer,
    /// A poll that has been passed since the last stop.
    passed: Option<Poll>,
    is_pending: bool,
    limit: u64,
    /// Varies from stop to stop and from case to case, to choose the free flags.
    noise: u8,
}

impl Task {
    /// Becomes the task whose stack starts at `top` and may grow as far as `limit`. `noise`
    /// chooses the flags that are free.
    #[inline]
    pub fn restart(&mut self, top: u64, limit: u64, noise: u8) {
        let mut frames = std::mem::take(&mut self.frames);
        frames.clear();
        *self = Self { top, frames, limit, noise, ..Self::default() };
    }

    /// What its mutator structure holds to tell it from other tasks: a word that nothing else is.
    #[inline]
    pub fn identity(&self) -> u64 {
        self.top + 1
    }

    /// Whether the root has returned.
    #[inline]
    pub fn has_finished(&self, world: &World) -> bool {
        self.next_event == world.script.events().len()
    }

    /// The base of the newest frame, even if the call that makes it has been refused.
    pub fn base(&self) -> u64 {
        self.arriving.or(self.frames.last().map(|frame| frame.base)).unwrap_or(self.top)
    }

    /// What the task set out to do after the last stop that passed every check.
    pub fn operation(&self, script: &Script) -> Option<Operation> {
        script.events().iter().skip(self.resumed_at).find_map(Event::operation)
    }

    /// Whether an interrupt has been requested and not yet served.
    #[inline]
    pub fn is_pending(&self) -> bool {
        self.is_pending
    }

    /// Notes that the runtime has been asked to interrupt this task.
    pub fn request_interrupt(&mut self) {
        self.is_pending = true;
    }

    /// Notes that the limit has moved.
    pub fn set_limit(&mut self, limit: u64) {
        self.limit = limit;
    }

    /// Where its stack starts.
    pub fn top(&self) -> u64 {
        self.top
    }

    /// Judges what the mutator structure holds once the runtime has changed the limit.
    pub fn expect_bounds(&self, convention: &Convention, bounds: Bounds) -> Result<(), Violation> {
        let forcing = if convention.forces_polls_with_zero { 0 } else { bounds.upper };
        let lower = if self.is_pending { forcing } else { self.limit };
        Rule::Limit.require(Place::Limit, lower, bounds.lower)?;
        Rule::Limit.require(Place::SavedLimit, self.limit, bounds.saved_lower)
    }

    /// Judges the identity that a failed poll's handler read from the mutator structure.
    pub fn identified(&self, convention: &Convention, identity: u64) -> Result<(), Violation> {
        Rule::Mutator.require(
            Place::Register(convention.registers.lexenv),
            self.identity(),
            identity,
        )
    }

    /// Judges the report of the poll at `address` that an interrupt is pending.
    pub fn interrupted(
        &mut self,
        world: &World,
        state: &State,
        address: u64,
    ) -> Result<(), Violation> {
        if !std::mem::take(&mut self.is_pending) {
            return Err(Violation::FalseInterrupt);
        }
        match world.script.events().get(self.next_event).copied() {
            Some(Event::Poll(_)) => {
                self.transfer = Transfer::Poll(address);
                world.expect_cfp(state, world.convention.cfp(self.base()))
            }
            expected => Err(Violation::WrongStop { expected, found: Stop::Poll }),
        }
    }

    /// Judges a poll's report of an overflow. Gives the bytes by which `csp` is past the limit.
    pub fn overflowed(&self, csp: u64) -> Result<u64, Violation> {
        if csp < self.limit { Ok(self.limit - csp) } else { Err(Violation::FalseOverflow) }
    }

    /// Applies the rules that hold at every stop, and gives the event that is due.
    #[inline(always)]
    fn advance(&mut self, world: &World, state: &mut State) -> Result<Option<Event>, Violation> {
        let convention = world.convention;
        let callers_top = self.top + convention.word.bytes(CALLERS_WORDS - 1);
        state.stack.expect_run(Rule::CallersStack, callers_top, CALLERS_WORDS, CALLERS_SERIES)?;
        for register in Register::each_in(convention.registers.reserved) {
            state.expect(Rule::Reserved, register, convention.reserved_word(register))?;
        }
        if state.get(Register::CSP) & (convention.word.bytes(1u8) - 1) != 0 {
            return Err(Violation::Misaligned);
        }
        if state.direction() {
            return Err(Violation::DirectionFlag);
        }
        let events = world.script.events();
        self.passed = None;
        if let Some(&Event::Poll(poll)) = events.get(self.next_event) {
            if self.is_pending {
                return Err(Violation::EscapedPoll(poll));
            }
            self.passed = Some(poll);
            self.next_event += 1;
        }
        self.next_event += 1;
        Ok(events.get(self.next_event - 1).copied())
    }

    /// If a poll reported nothing since the last stop, requires that `csp` is within the limit.
    #[inline]
    fn expect_within_limit(&self, csp: u64) -> Result<(), Violation> {
        match self.passed {
            Some(poll) if csp < self.limit => Err(Violation::MissedOverflow(poll)),
            _ => Ok(()),
        }
    }

    /// Ends a stop that has passed every check. Poisons the registers that are not in the set `live`,
    /// and sets the flags arbitrarily, but for `carry` if that is given. `count`, the number of
    /// arguments or values at this stop, only varies the choice of flags.
    #[inline(always)]
    fn free_the_rest(
        &mut self,
        world: &World,
        state: &mut State,
        live: u16,
        count: u8,
        carry: Option<bool>,
    ) {
        self.resumed_at = self.next_event;
        self.noise = self.noise.wrapping_add(count).wrapping_add(1);
        state.poison_registers(live | world.convention.registers.always_live(), Poison::Scratch);
        state.set_flags(self.noise & 2 != 0, carry.unwrap_or(self.noise & 1 != 0));
    }

    #[inline]
    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a script enters a function before it uses a frame")
    }
}

impl World<'_> {
    /// The return address of a frame that has this many older ones.
    #[inline]
    fn landing(&self, older_frames: usize) -> u64 {
        self.landings[older_frames % LANDINGS]
    }

    #[inline(always)]
    fn expect_cfp(&self, state: &State, cfp: u64) -> Result<(), Violation> {
        state.expect(Rule::FramePointer, self.convention.registers.cfp, cfp)
    }

    /// Poisons the slots from `first` up to the first that can carry an argument or value.
    #[inline(always)]
    fn poison_unused_slots(
        &self,
        state: &mut State,
        base: u64,
        first: u8,
    ) -> Result<(), Violation> {
        for index in first..self.convention.in_registers() {
            state.poison_slot(self.convention.slot(base, index))?;
        }
        Ok(())
    }

    /// Requires `values` as calls and returns pass them: in registers, then in their own slots.
    #[inline(always)]
    fn expect_passed(
        &self,
        state: &mut State,
        rule: Rule,
        base: u64,
        values: Values,
    ) -> Result<(), Violation> {
        for (&register, value) in self.convention.registers.args.iter().zip(values.iter()) {
            state.expect(rule, register, self.heap.word(value))?;
        }
        let in_registers = self.convention.in_registers();
        let on_stack = values.skip(in_registers);
        let series = Series::of(self.heap, on_stack.first);
        state.stack.expect_run(
            rule,
            self.convention.slot(base, in_registers),
            on_stack.count,
            series,
        )
    }
}
