//! Polls: one check of CSP finds both an overflow and a pending interrupt.

use super::Exit;
use super::function::FunctionEmitter;
use crate::emit::cmucl::assembler::When;
use crate::emit::cmucl::layout::Field;
use crate::emit::cmucl::listing::{Note, Sequence};
use crate::emit::cmucl::registers::Reg;
use crate::host::cpu::Mode;

impl FunctionEmitter<'_> {
    /// A poll that fails is run again from its start, so `scratch` need not survive it.
    pub fn poll(&mut self, scratch: Reg, map: Note) {
        let (start, placement) = (self.begin(Sequence::Poll), self.definition.mutator);
        self.listing.note(map);
        let mutator = self.mutator(placement, scratch);
        self.asm.check_stack_pointer(mutator(Field::Limit));
        if self.variant.mode == Mode::Long {
            let failed = self.asm.label();
            self.asm.jump(When::Less, failed);
            self.failed_polls.push((failed, start));
        }
    }

    /// What stands in for BOUND's trap on x86_64, out of line.
    pub fn poll_traps(&mut self) {
        for (failed, poll) in std::mem::take(&mut self.failed_polls) {
            self.asm.place(failed);
            self.halt(Exit::PollFailed, poll);
        }
    }
}
