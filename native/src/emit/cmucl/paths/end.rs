//! What is live where a leg ends.

use super::{Departure, End, Walker};
use crate::emit::cmucl::assembler::Reg;
use crate::emit::cmucl::emit::{ARGS, CFP, CSP, Exit, FIRST_ON_STACK, LEXENV, NARGS, VALS};
use crate::emit::cmucl::variant::Protocol;
use crate::symbolic::walk::{Machine, STACK, Sum, Symbol, sum};

impl Walker<'_> {
    /// Whether `mutant` leaves all that is live as `original` does.
    pub(super) fn agrees(&self, original: &End, mutant: &End) -> bool {
        let (ours, theirs) = (&original.machine, &mutant.machine);
        let live = self.live_registers(original);
        let registers = ours.registers.iter().zip(&theirs.registers).enumerate();
        let mut halves = registers
            .filter(|(number, _)| live >> number & 1 == 1)
            .flat_map(|(_, (ours, theirs))| ours.iter().zip(theirs));
        let reads_carry = self.target.variant.protocol == Protocol::Carry
            && matches!(original.how, Departure::Return(_));
        original.how == mutant.how
            && halves.all(|(ours, &theirs)| ours.is_matched_by(theirs))
            && (!reads_carry || ours.flags.carry == theirs.flags.carry)
            && ours.memory_is_matched_by(theirs, |at| !self.is_dead(original, at))
    }

    /// A bit for each. An argument register that carries nothing holds junk, which anything matches.
    fn live_registers(&self, end: &End) -> u16 {
        let set = |registers: &[Reg]| registers.iter().map(|&it| 1 << it as u16).sum::<u16>();
        let frame = set(&[CSP, CFP]);
        match end.how {
            Departure::Halt(Exit::Inspection) => frame | set(&[LEXENV]),
            Departure::Halt(Exit::Interrupt | Exit::Overflow) => set(&[LEXENV]),
            Departure::Halt(Exit::Done) => 0,
            Departure::Halt(_) => u16::MAX,
            Departure::Poll(poll) => self
                .listing
                .note_at(poll)
                .map_or(u16::MAX, |it| frame | it.live_registers | it.raw_registers),
            Departure::Call((Symbol::ZERO, _), _) => frame | set(&ARGS),
            Departure::Call(..) => {
                let passed =
                    self.count(&end.machine).map_or(ARGS.len(), |it| ARGS.len().min(it as usize));
                frame | set(&[LEXENV, NARGS]) | set(&ARGS[..passed])
            }
            Departure::Return(_) if self.is_single(end) => frame | set(&ARGS[..1]),
            Departure::Return(_) => frame | set(&ARGS) | set(&[VALS, NARGS]),
        }
    }

    /// Whether `at` is in a slot that the transfer at the end of a leg does not use.
    fn is_dead(&self, end: &End, (symbol, offset): Sum) -> bool {
        let (machine, first) = (&end.machine, i64::from(FIRST_ON_STACK));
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
                .zip(machine.stack_offset(CSP as usize))
                .is_some_and(|(base, top)| {
                    let return_address = (base - 1 - top) / self.words(1);
                    is_unused(base, &[self.target.variant.ocfp_slot().into(), return_address])
                }),
            Departure::Call(..) | Departure::Halt(_) | Departure::Poll(_) => false,
        }
    }

    fn is_single(&self, end: &End) -> bool {
        match self.target.variant.protocol {
            Protocol::Carry => end.machine.flags.carry == Some(false),
            Protocol::Notes | Protocol::Shipped => end.how != Departure::Return(0),
        }
    }

    /// The base of the frame that CFP marks.
    pub(super) fn base(&self, machine: &Machine) -> Option<i64> {
        Some(machine.stack_offset(CFP as usize)? + self.words(self.target.variant.cfp_depth()))
    }

    fn count(&self, machine: &Machine) -> Option<i64> {
        let (symbol, fixnum) = sum(machine.registers[NARGS as usize], machine.bits)?;
        (symbol == Symbol::ZERO).then(|| fixnum / i64::from(self.target.variant.fixnum(1)))
    }
}
