//! The oracle: follows one task through its script, and judges each stop.

mod call;
mod frame;
mod values;

use super::convention::{Convention, Register};
use super::script::{Event, Poll, Script};
use super::state::{Poison, Series, State};
use super::value::{Heap, Values};
use super::violation::{Place, Rule, Stop, Violation};

pub use call::Arrival;

/// How many addresses stand in for return addresses.
const LANDINGS: usize = 4;
/// How many words above the root's frame are watched.
const CALLERS_WORDS: u8 = 4;
const CALLERS_SERIES: Series = Series { first: 0xca11_0007, step: 0x110 };
const ROOTS_OCFP: u64 = 0x0cf0_0000;
const THREAD: u64 = 0x7423_ad00;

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
    /// take them in turn, so that one frame's does not do for its neighbour's.
    pub landings: [u64; LANDINGS],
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
    pub(super) frames: Vec<Frame>,
    /// The base of a frame that is being judged, and is not yet among them.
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
    pub fn identified(&self, identity: u64) -> Result<(), Violation> {
        Rule::Mutator.require(Place::Register(Register::LEXENV), self.identity(), identity)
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
                state.expect(Rule::FramePointer, Register::CFP, world.convention.cfp(self.base()))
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
        state.expect(Rule::Reserved, Register::NIL, convention.nil)?;
        state.expect(Rule::Reserved, Register::THREAD, THREAD)?;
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

    /// Judges the silence of a poll that was passed with the stack pointer at `csp`.
    #[inline]
    fn expect_within_limit(&self, csp: u64) -> Result<(), Violation> {
        match self.passed {
            Some(poll) if csp < self.limit => Err(Violation::MissedOverflow(poll)),
            _ => Ok(()),
        }
    }

    /// Poisons the registers that are not `live`, and the flags unless the carry is given.
    #[inline(always)]
    fn free_the_rest(&mut self, state: &mut State, live: u16, stir: u8, carry: Option<bool>) {
        self.noise = self.noise.wrapping_add(stir).wrapping_add(1);
        state.poison_registers(live, Poison::Scratch);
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

    /// Requires `values` as calls and returns pass them: in registers, then in their own slots.
    #[inline(always)]
    fn expect_passed(
        &self,
        state: &mut State,
        rule: Rule,
        base: u64,
        values: Values,
    ) -> Result<(), Violation> {
        for (register, value) in Register::ARGS.into_iter().zip(values.iter()) {
            state.expect(rule, register, self.heap.word(value))?;
        }
        let in_registers = Register::ARGS.len() as u8;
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

/// The set of the registers that carry the first of `count` arguments or values.
pub(super) fn carriers(count: u8) -> u16 {
    Register::ARGS.iter().take(count.into()).map(|register| register.bit()).sum()
}
