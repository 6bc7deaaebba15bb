//! The return sequences. Each reads all that it needs from its frame before CSP rises past it.

use super::Emitter;
use crate::emit::cmucl::assembler::{Mem, When};
use crate::emit::cmucl::definition::Constants;
use crate::emit::cmucl::listing::Sequence;
use crate::emit::cmucl::registers::CSP;
use crate::emit::cmucl::variant::{Fault, Protocol};

impl Emitter<'_> {
    pub(super) fn return_constants(&mut self, values: Constants) {
        let count = values.count;
        self.begin(if count == 1 { Sequence::ReturnSingle } else { Sequence::ReturnMultiple });
        self.pass(values, Self::slot);
        if count == 1 {
            return self.return_single();
        }
        self.pad_with_nil(count);
        self.asm.set(self.roles.nargs, self.variant.fixnum(count).into());
        self.set_vals();
        match self.variant.protocol {
            Protocol::Notes => self.jump_through_frame(None),
            Protocol::Shipped
                if count == 0 && !self.variant.has(Fault::JumpThroughTrimmedFrame) =>
            {
                self.asm.lea(CSP, self.slot(self.variant.return_slot()));
                self.asm.load(self.roles.cfp, self.slot(self.variant.ocfp_slot()));
                self.asm.ret(self.variant.words(1) as i16);
            }
            Protocol::Shipped => self.jump_through_frame(Some(count)),
            Protocol::Carry if count <= self.roles.first_on_stack() => self.unwind_and_return(true),
            Protocol::Carry => {
                self.asm.set_carry(true);
                self.jump_through_frame(Some(count));
            }
        }
    }

    /// Returns the block of values whose base and count are in these two words.
    pub(super) fn return_unknown(&mut self, base: Mem, count: Mem) {
        self.begin(Sequence::ReturnUnknown);
        let (multiple, loaded, block) = (self.asm.label(), self.asm.label(), self.roles.lexenv);
        self.asm.load(block, base);
        self.asm.load(self.roles.nargs, count);
        self.asm.compare(self.roles.nargs, self.variant.fixnum(1));
        self.asm.jump(When::NotEqual, multiple);
        self.asm.load(self.roles.args[0], self.slot_at(block, 0));
        self.return_single();

        self.asm.place(multiple);
        self.pad_with_nil(0);
        for (register, index) in self.roles.args.iter().copied().zip(0u8..) {
            if index != 1 {
                self.asm.compare(self.roles.nargs, self.variant.fixnum(index));
                self.asm.jump(When::Equal, loaded);
            }
            self.asm.load(register, self.slot_at(block, index));
        }
        self.move_block_into_frame();
        self.asm.place(loaded);
        self.set_vals();
        self.return_counted();
    }

    /// Finishes a return whose count is known only from NARGS.
    fn return_counted(&mut self) {
        match self.variant.protocol {
            Protocol::Notes => self.jump_through_frame(None),
            Protocol::Shipped => {
                self.asm.load(self.roles.lexenv, self.slot(self.variant.return_slot()));
                self.asm.load(self.roles.cfp, self.slot(self.variant.ocfp_slot()));
                self.trim_to_values();
                self.asm.jump_to_register(self.roles.lexenv);
            }
            Protocol::Carry => {
                let on_stack = self.asm.label();
                self.asm
                    .compare(self.roles.nargs, self.variant.fixnum(self.roles.first_on_stack()));
                self.asm.jump(When::Above, on_stack);
                self.unwind_and_return(true);
                self.asm.place(on_stack);
                self.trim_to_values();
                self.asm.set_carry(true);
                self.jump_through_frame(None);
            }
        }
    }

    fn return_single(&mut self) {
        if self.variant.protocol == Protocol::Carry {
            return self.unwind_and_return(false);
        }
        let (ocfp, return_address) = (self.roles.vals, self.roles.nargs);
        let is_early = self.variant.has(Fault::EarlyStackReset);
        if is_early {
            self.asm.mov(CSP, self.roles.cfp);
        }
        self.asm.load(ocfp, self.slot(self.variant.ocfp_slot()));
        self.asm.load(return_address, self.slot(self.variant.return_slot()));
        self.asm.add(return_address, 2);
        if !is_early {
            self.asm.mov(CSP, self.roles.cfp);
        }
        self.asm.mov(self.roles.cfp, ocfp);
        self.asm.jump_to_register(return_address);
    }

    fn pad_with_nil(&mut self, count: u8) {
        if !self.variant.has(Fault::NoNilPadding) {
            self.roles
                .args
                .iter()
                .copied()
                .skip(count.into())
                .for_each(|register| self.set_nil(register));
        }
    }

    fn set_vals(&mut self) {
        match self.variant.protocol {
            Protocol::Notes | Protocol::Shipped => self.asm.mov(self.roles.vals, self.roles.cfp),
            Protocol::Carry => {
                self.asm.lea(self.roles.vals, Mem::Based(self.roles.cfp, self.cfp_depth()))
            }
        }
    }

    /// Restores CFP, trims the stack to `values` words if asked, and returns by way of VALS.
    fn jump_through_frame(&mut self, values: Option<u8>) {
        self.asm.load(self.roles.cfp, self.slot(self.variant.ocfp_slot()));
        if let Some(count) = values {
            self.asm.lea(CSP, Mem::Based(self.roles.vals, -self.variant.words(count)));
        }
        // Where VALS is a copy of CFP, the slots are at the same displacements from both.
        let return_address = match (self.variant.protocol, self.slot(self.variant.return_slot())) {
            (Protocol::Notes, Mem::Based(_, bytes)) => Mem::Based(self.roles.vals, bytes),
            _ => self.slot_at(self.roles.vals, self.variant.return_slot()),
        };
        self.asm.jump_through(return_address);
    }

    fn unwind_and_return(&mut self, is_multiple: bool) {
        self.asm.mov(CSP, self.roles.cfp);
        self.asm.pop(self.roles.cfp);
        self.asm.set_carry(is_multiple);
        self.asm.ret(0);
    }
}
