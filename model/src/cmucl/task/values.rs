//! The registers and stack when a function has returned.

use super::{Task, Transfer, World};
use crate::cmucl::convention::Trim;
use crate::cmucl::registers::Register;
use crate::cmucl::script::Event;
use crate::cmucl::state::State;
use crate::cmucl::violation::{Place, Rule, Stop, Violation};

impl Task {
    /// Judges the arrival of control at or just after a landing. Readies `state` for the
    /// receiver, and gives the address at which it goes on.
    pub fn returned(
        &mut self,
        world: &World,
        state: &mut State,
        arrival: u64,
    ) -> Result<u64, Violation> {
        let values = match self.advance(world, state)? {
            Some(Event::Return(values, _)) => values,
            expected => return Err(Violation::WrongStop { expected, found: Stop::Return }),
        };
        let (convention, count, frame) = (world.convention, values.count, *self.frame());
        let landing = world.landing(self.frames.len() - 1);
        let skip = arrival.wrapping_sub(landing);
        if skip > 2 {
            Rule::ReturnAddress.require(Place::InstructionPointer, landing, arrival)?;
        }
        let carry = convention.signals_with_carry.then_some(count != 1);
        let due_skip = if count == 1 { convention.single_value_skip() } else { 0 };
        if skip != due_skip || carry.is_some_and(|carry| carry != state.carry()) {
            return Err(Violation::WrongSignal { count });
        }
        world.expect_cfp(state, frame.ocfp)?;
        world.expect_passed(state, Rule::Value, frame.base, values)?;
        let live = if count == 1 {
            state.expect(Rule::StackPointer, Register::CSP, frame.base)?;
            convention.registers.carriers(1)
        } else {
            expect_multiple(world, state, frame.base, count)?
        };

        world.poison_unused_slots(state, frame.base, 0)?;
        let after_values = convention.slot(frame.base, count.max(convention.in_registers()));
        state.poison_slots(after_values, state.get(Register::CSP))?;
        self.free_the_rest(world, state, live, count, carry);
        self.frames.pop();
        let to = frame.returns_to.wrapping_add(skip);
        self.transfer = Transfer::Return { base: frame.base, count, to };
        Ok(to)
    }
}

/// Requires what only a return of other than one value sets. Gives the registers that are live.
#[inline(always)]
fn expect_multiple(world: &World, state: &State, base: u64, count: u8) -> Result<u16, Violation> {
    let convention = world.convention;
    state.expect(Rule::ValuesPointer, convention.registers.vals, base)?;
    state.expect(Rule::Count, convention.registers.nargs, convention.fixnum(count))?;
    let filled = if convention.pads_with_nil { convention.in_registers() } else { count };
    for &register in convention.registers.args.iter().take(filled.into()).skip(count.into()) {
        state.expect(Rule::Value, register, convention.nil)?;
    }
    let last_value = convention.below(base, count);
    let last_on_stack = if count > convention.in_registers() { last_value } else { base };
    match convention.trim {
        Trim::Untrimmed => state.expect_covered(last_on_stack),
        Trim::ToValues => state.expect(Rule::StackPointer, Register::CSP, last_value),
        Trim::ToStackValues => state.expect(Rule::StackPointer, Register::CSP, last_on_stack),
    }?;
    Ok(convention.registers.carriers(filled)
        | convention.registers.vals.bit()
        | convention.registers.nargs.bit())
}
