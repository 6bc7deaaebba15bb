//! The return sequences. Each reads all that it needs from its frame before CSP rises past it.

use super::{ARGS, CFP, CSP, Emitter, FIRST_ON_STACK, LEXENV, NARGS, VALS};
use crate::emit::cmucl::assembler::{Mem, Reg, When};
use crate::emit::cmucl::definition::Constants;
use crate::emit::cmucl::listing::Sequence;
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
        self.asm.set(NARGS, self.variant.fixnum(count).into());
        self.set_vals();
        match self.variant.protocol {
            Protocol::Notes => self.jump_through_frame(None),
            Protocol::Shipped
                if count == 0 && !self.variant.has(Fault::JumpThroughTrimmedFrame) =>
            {
                self.asm.lea(CSP, self.slot(self.variant.return_slot()));
                self.asm.load(CFP, self.slot(self.variant.ocfp_slot()));
                self.asm.ret(self.variant.words(1) as i16);
            }
            Protocol::Shipped => self.jump_through_frame(Some(count)),
            Protocol::Carry if count <= FIRST_ON_STACK => self.unwind_and_return(true),
            Protocol::Carry => {
                self.asm.set_carry(true);
                self.jump_through_frame(Some(count));
            }
        }
    }

    /// Returns the block of values whose base and count are in these two words.
    pub(super) fn return_unknown(&mut self, base: Mem, count: Mem) {
        self.begin(Sequence::ReturnUnknown);
        let (multiple, loaded, block) = (self.asm.label(), self.asm.label(), LEXENV);
        self.asm.load(block, base);
        self.asm.load(NARGS, count);
        self.asm.compare(NARGS, self.variant.fixnum(1));
        self.asm.jump(When::NotEqual, multiple);
        self.asm.load(ARGS[0], self.slot_at(block, 0));
        self.return_single();

        self.asm.place(multiple);
        self.pad_with_nil(0);
        for (register, index) in ARGS.into_iter().zip(0u8..) {
            if index != 1 {
                self.asm.compare(NARGS, self.variant.fixnum(index));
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
                self.asm.load(LEXENV, self.slot(self.variant.return_slot()));
                self.asm.load(CFP, self.slot(self.variant.ocfp_slot()));
                self.trim_to_values();
                self.asm.jump_to_register(LEXENV);
            }
            Protocol::Carry => {
                let on_stack = self.asm.label();
                self.asm.compare(NARGS, self.variant.fixnum(FIRST_ON_STACK));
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
        let (ocfp, return_address) = (Reg::Bx, Reg::Cx);
        let is_early = self.variant.has(Fault::EarlyStackReset);
        if is_early {
            self.asm.mov(CSP, CFP);
        }
        self.asm.load(ocfp, self.slot(self.variant.ocfp_slot()));
        self.asm.load(return_address, self.slot(self.variant.return_slot()));
        self.asm.add(return_address, 2);
        if !is_early {
            self.asm.mov(CSP, CFP);
        }
        self.asm.mov(CFP, ocfp);
        self.asm.jump_to_register(return_address);
    }

    fn pad_with_nil(&mut self, count: u8) {
        if !self.variant.has(Fault::NoNilPadding) {
            ARGS.into_iter().skip(count.into()).for_each(|register| self.set_nil(register));
        }
    }

    fn set_vals(&mut self) {
        match self.variant.protocol {
            Protocol::Notes | Protocol::Shipped => self.asm.mov(VALS, CFP),
            Protocol::Carry => self.asm.lea(VALS, Mem::Based(CFP, self.cfp_depth())),
        }
    }

    /// Restores CFP, trims the stack to `values` words if asked, and returns by way of VALS.
    fn jump_through_frame(&mut self, values: Option<u8>) {
        self.asm.load(CFP, self.slot(self.variant.ocfp_slot()));
        if let Some(count) = values {
            self.asm.lea(CSP, Mem::Based(VALS, -self.variant.words(count)));
        }
        // Where VALS is a copy of CFP, the slots are at the same displacements from both.
        let return_address = match (self.variant.protocol, self.slot(self.variant.return_slot())) {
            (Protocol::Notes, Mem::Based(_, bytes)) => Mem::Based(VALS, bytes),
            _ => self.slot_at(VALS, self.variant.return_slot()),
        };
        self.asm.jump_through(return_address);
    }

    fn unwind_and_return(&mut self, is_multiple: bool) {
        self.asm.mov(CSP, CFP);
        self.asm.pop(CFP);
        self.asm.set_carry(is_multiple);
        self.asm.ret(0);
    }
}
