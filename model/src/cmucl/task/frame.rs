//! The frame of a running function.

use super::{Task, Transfer, World};
use crate::cmucl::convention::LINK_SLOTS;
use crate::cmucl::registers::Register;
use crate::cmucl::script::{Event, Home, Inspection};
use crate::cmucl::state::{Series, State};
use crate::cmucl::value::Heap;
use crate::cmucl::violation::{Place, Rule, Stop, Violation};

impl Task {
    /// Judges a frame of built-in code by reading its slots. The function has put its task's identity in LEXENV.
    pub fn inspected(&mut self, world: &World, state: &mut State) -> Result<(), Violation> {
        let (convention, csp) = (world.convention, state.get(Register::CSP));
        let inspection = self.expect_inspection(world, state)?;
        let base = self.frame().base;
        world.expect_cfp(state, convention.cfp(base))?;
        let floor = self.expect_frame(world, state, &inspection, csp)?;
        state.expect_covered(convention.below(base, inspection.next_slot + inspection.dynamic))?;
        for binding in world.script.bindings(&inspection) {
            let (values, mut heap) = (binding.values, world.heap);
            let first = match binding.home {
                Home::Stationary(slot) => convention.slot(base, slot),
                Home::Dynamic(offset) | Home::Held(offset) => convention.slot(floor, offset),
                Home::NonDescriptor => {
                    heap = Heap::objects(convention.word);
                    floor.wrapping_add(convention.word.bytes(values.count - 1))
                }
            };
            let series = Series::of(heap, values.first);
            state.stack.expect_run(Rule::Variable, first, values.count, series)?;
            let first_nil = convention.below(first, values.count);
            let nils = Series::repeating(convention.nil);
            state.stack.expect_run(Rule::Variable, first_nil, binding.nils, nils)?;
        }
        self.expect_within_limit(csp)?;
        state.expect(Rule::Mutator, convention.registers.lexenv, self.identity())?;

        world.poison_unused_slots(state, base, LINK_SLOTS)?;
        self.free_the_rest(world, state, 0, 0, None);
        self.transfer = Transfer::None;
        Ok(())
    }

    /// Judges a frame whose layout is a real compiler's secret. The function shows its variables
    /// by passing them, oldest first, in a full call. This plays the callee, which returns NIL,
    /// and gives the address at which to go on.
    pub fn shown(&mut self, world: &World, state: &mut State) -> Result<u64, Violation> {
        let convention = world.convention;
        let inspection = self.expect_inspection(world, state)?;
        let base = convention.base(state.get(convention.registers.cfp));
        let cfp = convention.cfp(self.frame().base);
        let ocfp_slot = convention.slot(base, convention.ocfp_slot);
        state.stack.expect(Rule::SavedFramePointer, ocfp_slot, cfp)?;
        self.expect_frame(world, state, &inspection, base)?;

        let variables = world.script.variables(&inspection);
        let count = variables.len() as u64 * convention.fixnum_one;
        state.expect(Rule::Count, convention.registers.nargs, count)?;
        for (index, variable) in variables.into_iter().enumerate() {
            let expected = variable.map_or(convention.nil, |value| world.heap.word(value));
            let slot = convention.slot(base, index as u64);
            let (place, found) = match convention.registers.args.get(index) {
                Some(&register) => (Place::Register(register), state.get(register)),
                None => (Place::Stack(slot), state.stack.read(slot)?),
            };
            Rule::Variable.require(place, expected, found)?;
        }

        let returns_to = state.stack.read(state.get(Register::CSP))?;
        self.free_the_rest(world, state, 0, 0, convention.signals_with_carry.then_some(false));
        state.set(convention.registers.args[0], convention.nil);
        state.set(Register::CSP, base);
        state.set(convention.registers.cfp, cfp);
        self.transfer = Transfer::None;
        Ok(returns_to.wrapping_add(convention.single_value_skip()))
    }

    #[inline(always)]
    fn expect_inspection(
        &mut self,
        world: &World,
        state: &mut State,
    ) -> Result<Inspection, Violation> {
        match self.advance(world, state)? {
            Some(Event::Inspection(inspection)) => Ok(inspection),
            expected => Err(Violation::WrongStop { expected, found: Stop::Inspection }),
        }
    }

    /// Requires the frame's links, and that it ends at `end`. Gives the end of its fixed part.
    #[inline(always)]
    fn expect_frame(
        &mut self,
        world: &World,
        state: &mut State,
        inspection: &Inspection,
        end: u64,
    ) -> Result<u64, Violation> {
        let landing = world.landing(self.frames.len() - 1);
        let (convention, frame) = (world.convention, self.frame());
        let slot = |index: u8| convention.slot(frame.base, index);
        state.stack.expect(Rule::SavedFramePointer, slot(convention.ocfp_slot), frame.ocfp)?;
        state.stack.expect(Rule::ReturnAddress, slot(convention.return_slot), landing)?;
        let dynamic = convention.word.bytes(inspection.dynamic);
        let floor = *frame.floor.get_or_insert(end.wrapping_add(dynamic));
        let csp = Place::Register(Register::CSP);
        Rule::StackPointer.require(csp, floor.wrapping_sub(dynamic), end)?;
        Ok(floor)
    }
}
