//! What is live where a leg ends.

use super::{Departure, End, Walker};
use crate::emit::cmucl::backend::Exit;
use crate::emit::cmucl::registers::{CSP, Reg};
use crate::emit::cmucl::variant::Protocol;
use crate::symbolic::walk::{STACK, Snapshot, Sum, Symbol, sum};

impl Walker<'_> {
    /// Whether `mutant` leaves all that is live as `original` does.
    pub(super) fn agrees(&self, original: &End, mutant: &End) -> bool {
        let (ours, theirs) = (&original.machine, &mutant.machine);
        let live = self.live_registers(original);
        let registers = ours.registers.iter().zip(&theirs.registers).enumerate();
        let mut halves = registers
            .filter(|(number, _)| live >> number & 1 == 1)
            .flat_map(|(_, (ours, theirs))| ours.iter().zip(theirs));
        let reads_carry = self.context.variant.protocol == Protocol::Carry
            && matches!(original.how, Departure::Return(_));
        original.how == mutant.how
            && halves.all(|(ours, &theirs)| ours.is_matched_by(theirs))
            && (!reads_carry || ours.flags.carry == theirs.flags.carry)
            && ours.memory_is_matched_by(theirs, |at| !self.is_dead(original, at))
    }

    /// A bit for each. An argument register that carries nothing holds junk, which anything matches.
    fn live_registers(&self, end: &End) -> u16 {
        let set = Reg::set;
        let frame = set(&[CSP, self.roles().cfp]);
        match end.how {
            Departure::Halt(Exit::Inspection) => frame | set(&[self.roles().lexenv]),
            Departure::Halt(Exit::Interrupt | Exit::Overflow) => set(&[self.roles().lexenv]),
            Departure::Halt(Exit::Done) => 0,
            Departure::Halt(_) => u16::MAX,
            Departure::Poll(poll) => self
                .listing
                .note_at(poll)
                .map_or(u16::MAX, |it| frame | it.live_registers | it.raw_registers),
            Departure::Call((Symbol::ZERO, _), _) => frame | set(&self.roles().args),
            Departure::Call(..) => {
                let passed = self
                    .count(&end.machine)
                    .map_or(self.roles().args.len(), |it| self.roles().args.len().min(it as usize));
                frame
                    | set(&[self.roles().lexenv, self.roles().nargs])
                    | set(&self.roles().args[..passed])
            }
            Departure::Return(_) if self.is_single(end) => frame | set(&self.roles().args[..1]),
            Departure::Return(_) => {
                frame | set(&self.roles().args) | set(&[self.roles().vals, self.roles().nargs])
            }
        }
    }

    /// Whether `at` is in a slot that the transfer at the end of a leg does not use.
    fn is_dead(&self, end: &End, (symbol, offset): Sum) -> bool {
        let (machine, first) = (&end.machine, i64::from(self.roles().first_on_stack()));
        let is_unused = |base: i64, links: &[i64]| {
            let slot = (base - 1 - offset).div_euclid(self.words(1));
            let count = self.count(machine).unwrap_or(i64::MAX);
            symbol == STACK
                && slot >= 0
                && !links.contains(&slot)
                && !(first..count).contains(&slot)
        };
        match end.how {
            Departure::Return(_) => is_unused(0, &[]),
            Departure::Call((to, _), _) if to != Symbol::ZERO => self
                .base(machine)
                .zip(machine.stack_offset(CSP.index()))
                .is_some_and(|(base, top)| {
                    let return_address = (base - 1 - top) / self.words(1);
                    is_unused(base, &[self.context.variant.ocfp_slot().into(), return_address])
                }),
            Departure::Call(..) | Departure::Halt(_) | Departure::Poll(_) => false,
        }
    }

    fn is_single(&self, end: &End) -> bool {
        match self.context.variant.protocol {
            Protocol::Carry => end.machine.flags.carry == Some(false),
            Protocol::Notes | Protocol::Shipped => end.how != Departure::Return(0),
        }
    }

    /// The base of the frame that CFP marks.
    pub(super) fn base(&self, machine: &Snapshot) -> Option<i64> {
        Some(
            machine.stack_offset(self.roles().cfp.index())?
                + self.words(self.context.variant.cfp_depth()),
        )
    }

    fn count(&self, machine: &Snapshot) -> Option<i64> {
        let (symbol, fixnum) = sum(machine.registers[self.roles().nargs.index()], machine.bits)?;
        (symbol == Symbol::ZERO).then(|| fixnum / i64::from(self.context.variant.fixnum(1)))
    }
}
