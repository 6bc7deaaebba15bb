//! The frame and registers during a call transfer.

use super::{Arrival, Frame, Task, Transfer, World};
use super::{CALLERS_SERIES, CALLERS_WORDS, ROOTS_OCFP};
use crate::cmucl::convention::LINK_SLOTS;
use crate::cmucl::registers::Register;
use crate::cmucl::script::{Entry, Event};
use crate::cmucl::state::State;
use crate::cmucl::violation::{Rule, Stop, Violation};

impl Task {
    /// Plays the root's caller, which leaves `state` ready to be judged by [`Self::entered`].
    pub fn call_root(
        &self,
        world: &World,
        state: &mut State,
        root: &Arrival,
    ) -> Result<(), Violation> {
        let convention = world.convention;
        for index in 0..CALLERS_WORDS {
            let address = self.top + convention.word.bytes(CALLERS_WORDS - 1 - index);
            state.stack.write(address, CALLERS_SERIES.nth(index.into()))?;
        }
        let csp = convention.slot(self.top, convention.reserved(0));
        state.stack.write(convention.slot(self.top, convention.ocfp_slot), ROOTS_OCFP)?;
        state.stack.write(csp, world.landing(0))?;
        *state.flags = 0;
        state.set(convention.registers.lexenv, root.object);
        state.set(convention.registers.nargs, convention.fixnum(0));
        state.set(Register::CSP, csp);
        state.set(convention.registers.cfp, convention.cfp(self.top));
        for register in Register::each_in(convention.registers.reserved) {
            state.set(register, convention.reserved_word(register));
        }
        Ok(())
    }

    /// Judges the arrival of control at a function, and readies `state` for that function's code.
    pub fn entered(
        &mut self,
        world: &World,
        state: &mut State,
        arrival: &Arrival,
    ) -> Result<(), Violation> {
        let entry = match self.advance(world, state)? {
            Some(Event::Entry(entry)) if entry.function == arrival.function => entry,
            expected => {
                return Err(Violation::WrongStop {
                    expected,
                    found: Stop::Entry(arrival.function),
                });
            }
        };
        let (convention, count) = (world.convention, entry.arguments.count);
        let frame = self.expect_new_frame(world, state, &entry)?;
        world.expect_passed(state, Rule::Argument, frame.base, entry.arguments)?;
        let mut live = convention.registers.carriers(count);
        if let Some(lexenv) = arrival.lexenv(entry.via) {
            state.expect(Rule::Callee, convention.registers.lexenv, lexenv)?;
            state.expect(Rule::Count, convention.registers.nargs, convention.fixnum(count))?;
            live |= convention.registers.lexenv.bit() | convention.registers.nargs.bit();
        }
        let csp = state.get(Register::CSP);
        let before_transfer = csp.wrapping_add(convention.word.bytes(1u8));
        self.expect_within_limit(before_transfer)?;

        let slot = |index: u8| convention.slot(frame.base, index);
        state.poison_slot(slot(convention.return_slot))?;
        world.poison_unused_slots(state, frame.base, LINK_SLOTS)?;
        state.poison_slots(slot(count.max(convention.in_registers())), before_transfer)?;
        state.stack.write(csp, world.landing(self.frames.len()))?;
        self.free_the_rest(world, state, live, count, None);
        self.frames.push(frame);
        self.arriving = None;
        self.transfer = Transfer::Call(count);
        Ok(())
    }

    #[inline]
    fn expect_new_frame(
        &mut self,
        world: &World,
        state: &mut State,
        entry: &Entry,
    ) -> Result<Frame, Violation> {
        let convention = world.convention;
        let (base, ocfp) = match self.frames.last_mut() {
            None => (self.top, ROOTS_OCFP),
            Some(caller) if entry.is_tail => (caller.base, caller.ocfp),
            Some(caller) => {
                let floor = caller.floor.expect("a script inspects a frame before it calls");
                (convention.below(floor, entry.dynamic), convention.cfp(caller.base))
            }
        };
        self.arriving = Some(base);
        world.expect_cfp(state, convention.cfp(base))?;
        let ocfp_slot = convention.slot(base, convention.ocfp_slot);
        state.stack.expect(Rule::SavedFramePointer, ocfp_slot, ocfp)?;

        let reserved = convention.reserved(entry.arguments.count);
        if entry.is_tail || (entry.is_spread && !convention.spreads_exactly) {
            state.expect_covered(convention.slot(base, reserved))?;
        } else {
            state.expect(Rule::StackPointer, Register::CSP, convention.slot(base, reserved))?;
        }
        let csp = state.get(Register::CSP);
        let returns_to = match self.frames.pop_if(|_| entry.is_tail) {
            Some(replaced) => {
                state.stack.expect(Rule::ReturnAddress, csp, world.landing(self.frames.len()))?;
                replaced.returns_to
            }
            None => state.stack.read(csp)?,
        };
        Ok(Frame { base, floor: None, ocfp, returns_to })
    }
}
