//! The frame and registers during a call transfer.

use super::{CALLERS_SERIES, CALLERS_WORDS, ROOTS_OCFP, THREAD};
use super::{Frame, Task, Transfer, World, carriers};
use crate::cmucl::case::Via;
use crate::cmucl::convention::{IN_REGISTERS, Register};
use crate::cmucl::script::{Entry, Event};
use crate::cmucl::state::State;
use crate::cmucl::value::FunctionId;
use crate::cmucl::violation::{Rule, Stop, Violation};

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
    fn lexenv(&self, via: Via) -> Option<u64> {
        match via {
            Via::Unnamed => Some(self.object),
            Via::Named => Some(self.fdefn),
            Via::Closure | Via::NamedClosure => Some(self.closure),
            Via::Local => None,
        }
    }
}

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
        state.set(Register::LEXENV, root.object);
        state.set(Register::NARGS, convention.fixnum(0));
        state.set(Register::CSP, csp);
        state.set(Register::CFP, convention.cfp(self.top));
        state.set(Register::NIL, convention.nil);
        state.set(Register::THREAD, THREAD);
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
        let mut live = carriers(count);
        if let Some(lexenv) = arrival.lexenv(entry.via) {
            state.expect(Rule::Callee, Register::LEXENV, lexenv)?;
            state.expect(Rule::Count, Register::NARGS, convention.fixnum(count))?;
            live |= Register::LEXENV.bit() | Register::NARGS.bit();
        }
        let csp = state.get(Register::CSP);
        let before_transfer = csp.wrapping_add(convention.word.bytes(1u8));
        self.expect_within_limit(before_transfer)?;

        let slot = |index: u8| convention.slot(frame.base, index);
        state.poison_slot(slot(convention.return_slot))?;
        state.poison_slot(slot(IN_REGISTERS - 1))?;
        state.poison_slots(slot(count.max(IN_REGISTERS)), before_transfer)?;
        state.stack.write(csp, world.landing(self.frames.len()))?;
        self.free_the_rest(state, live, count, None);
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
        state.expect(Rule::FramePointer, Register::CFP, convention.cfp(base))?;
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
