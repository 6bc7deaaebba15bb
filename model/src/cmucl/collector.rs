//! A precise moving collector, which believes the subject's liveness maps.
//!
//! It relocates what a map calls live, and poisons every other place that could hold a pointer.
//! A map that leaves a variable out loses it. One that lists a stale or raw word is caught here,
//! or at the next inspection.

use std::ops::Range;

use super::convention::{Convention, LINK_SLOTS};
use super::registers::Register;
use super::state::{Poison, State};
use super::task::{Task, Transfer};
use super::value::Heap;
use super::violation::{Place, Violation};

/// What a compiler says about one frame at a noted location.
///
/// The frame's dynamic section needs no map: it is flushed as it grows, so all of it is live.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LivenessMap {
    /// The slots of the stationary section that hold Lisp objects.
    pub live: Range<u16>,
    /// The slots of the non-descriptor section, which ends the fixed frame.
    pub raw: Range<u16>,
    /// At a poll, the set of the registers that hold Lisp objects.
    pub live_registers: u16,
    /// At a poll, the set of the registers that hold other words that are needed.
    pub raw_registers: u16,
    /// At a poll, the number of arguments in a frame that is built and not yet current.
    pub outgoing: Option<u8>,
}

/// One collection, in which every object moves.
#[derive(Clone, Copy)]
pub struct Collection<'a> {
    /// The rules.
    pub convention: &'a Convention,
    /// The heap before it.
    pub from: Heap,
    /// The heap after it.
    pub to: Heap,
}

impl Collection<'_> {
    /// Updates a halted task. `map_at` finds the map of a noted location.
    pub fn scavenge(
        &self,
        task: &Task,
        state: &mut State,
        map_at: impl Fn(u64) -> Option<LivenessMap>,
    ) -> Result<(), Violation> {
        let map_at = |address| map_at(address).ok_or(Violation::NotNoted { address });
        let mut frames = task.frames.iter().rev();
        // Where the newest frame that has a map is halted, and where it ends.
        let (mut location, mut end) = match task.transfer {
            Transfer::None => unreachable!("an inspection is not a noted location"),
            Transfer::Call(count) => {
                let callee = frames.next().expect("a call has made a frame");
                self.relocate_passed(state, callee.base, count)?;
                (callee.returns_to, callee.base)
            }
            Transfer::Return { base, count, to } => {
                self.relocate_passed(state, base, count)?;
                (to, base)
            }
            Transfer::Poll(address) => (address, self.scavenge_poll(state, &map_at(address)?)?),
        };
        for frame in frames {
            self.scavenge_frame(state, frame.base, end, &map_at(location)?)?;
            (location, end) = (frame.returns_to, frame.base);
        }
        Ok(())
    }

    /// Handles what is outside the polling function's frame, and gives the end of that frame.
    fn scavenge_poll(&self, state: &mut State, map: &LivenessMap) -> Result<u64, Violation> {
        let live = map.live_registers | map.raw_registers | self.convention.registers.always_live();
        state.poison_registers(live, |_| Poison::Collected);
        self.relocate_registers(state, map.live_registers)?;
        let csp = state.get(Register::CSP);
        let Some(count) = map.outgoing else { return Ok(csp) };
        let base = csp.wrapping_add(self.convention.word.bytes(self.convention.reserved(count)));
        self.relocate_slots(state, base, self.convention.in_registers().into()..count.into())?;
        Ok(base)
    }

    fn scavenge_frame(
        &self,
        state: &mut State,
        base: u64,
        end: u64,
        map: &LivenessMap,
    ) -> Result<(), Violation> {
        for slot in (LINK_SLOTS.into()..map.raw.start).filter(|slot| !map.live.contains(slot)) {
            state.stack.write(self.convention.slot(base, slot), Poison::Collected.word())?;
        }
        self.relocate_slots(state, base, map.live.start.into()..map.live.end.into())?;
        let words = base.saturating_sub(end) / self.convention.word.bytes(1u8);
        self.relocate_slots(state, base, map.raw.end.into()..words)
    }

    /// Arguments and values in transit are described by the convention itself.
    fn relocate_passed(&self, state: &mut State, base: u64, count: u8) -> Result<(), Violation> {
        self.relocate_registers(state, self.convention.registers.carriers(count))?;
        self.relocate_slots(state, base, self.convention.in_registers().into()..count.into())
    }

    fn relocate_registers(&self, state: &mut State, set: u16) -> Result<(), Violation> {
        for register in Register::each_in(set) {
            state.set(register, self.relocated(Place::Register(register), state.get(register))?);
        }
        Ok(())
    }

    fn relocate_slots(
        &self,
        state: &mut State,
        base: u64,
        slots: Range<u64>,
    ) -> Result<(), Violation> {
        for address in slots.map(|slot| self.convention.slot(base, slot)) {
            let word = state.stack.read(address)?;
            state.stack.write(address, self.relocated(Place::Stack(address), word)?)?;
        }
        Ok(())
    }

    fn relocated(&self, place: Place, word: u64) -> Result<u64, Violation> {
        match self.from.value(word) {
            Some(value) => Ok(self.to.word(value)),
            // Zero is the fixnum with which the stack is flushed.
            None if word == 0 || word == self.convention.nil => Ok(word),
            None => Err(Violation::Garbage { place, found: word }),
        }
    }
}
