//! The receivers, which are the code at a return address.

use dynasmrt::DynamicLabel;

use super::Emitter;
use crate::emit::cmucl::assembler::When;
use crate::emit::cmucl::listing::Sequence;
use crate::emit::cmucl::registers::CSP;
use crate::emit::cmucl::variant::{Fault, Protocol};

impl Emitter<'_> {
    /// Receives `count` values into the slots from `first` on.
    pub(super) fn receive(&mut self, first: u16, count: u8) {
        match count {
            0 | 1 => self.receive_one(),
            _ if count <= self.roles.first_on_stack() => self.receive_few(count),
            _ => self.receive_many(first, count),
        }
        for (register, slot) in self.roles.args.iter().copied().zip(first..).take(count.into()) {
            self.asm.store(self.slot(slot), register);
        }
    }

    /// Leaves the values as a block on top of the stack: its base in VALS, its count in NARGS.
    pub(super) fn receive_unknown(&mut self) {
        self.begin(Sequence::ReceiveUnknown);
        let (multiple, done) = (self.jump_if_multiple(), self.asm.label());
        self.asm.mov(self.roles.vals, CSP);
        self.asm.push(self.roles.args[0]);
        self.asm.set(self.roles.nargs, self.variant.fixnum(1).into());
        self.asm.jump(When::Always, done);
        self.asm.place(multiple);
        if self.variant.protocol != Protocol::Shipped {
            self.trim_to_values();
        }
        // A register that holds no value lands below CSP, where nothing reads it.
        for (register, index) in self.roles.args.iter().copied().zip(0u8..) {
            self.asm.store(self.slot_at(self.roles.vals, index), register);
        }
        self.asm.place(done);
    }

    fn receive_one(&mut self) {
        self.begin(Sequence::ReceiveOne);
        match self.variant.protocol {
            Protocol::Notes | Protocol::Shipped => self.asm.set_sp_in_two_bytes(self.roles.vals),
            Protocol::Carry => self.asm.mov_if_carry(CSP, self.roles.vals),
        }
    }

    fn receive_few(&mut self, count: u8) {
        self.begin(Sequence::ReceiveFew);
        let multiple = self.jump_if_multiple();
        self.widen_single_value(count);
        self.asm.place(multiple);
        self.asm.mov(CSP, self.roles.vals);
    }

    fn receive_many(&mut self, first: u16, count: u8) {
        self.begin(Sequence::ReceiveMany);
        let defaults: Vec<_> =
            (self.roles.first_on_stack()..count).map(|it| (it, self.asm.label())).collect();
        let (multiple, done) = (self.jump_if_multiple(), self.asm.label());
        self.widen_single_value(count);
        self.asm.jump(When::Always, defaults[0].1);

        self.asm.place(multiple);
        let counter =
            if self.variant.has(Fault::ComparesVals) { self.roles.vals } else { self.roles.nargs };
        for &(index, default) in &defaults {
            self.asm.compare(counter, self.variant.fixnum(index));
            self.asm.jump(When::BelowOrEqual, default);
            self.copy(self.slot(first + u16::from(index)), self.slot_at(self.roles.vals, index));
        }
        self.asm.jump(When::Always, done);

        for (index, default) in defaults {
            self.asm.place(default);
            let home = self.slot(first + u16::from(index));
            if let Ok(nil) = self.variant.nil.try_into() {
                self.asm.store_immediate(home, nil);
            } else {
                self.set_nil(self.roles.lexenv);
                self.asm.store(home, self.roles.lexenv);
            }
        }
        self.asm.place(done);
        if !self.variant.has(Fault::ReceiverKeepsFrame) {
            self.asm.mov(CSP, self.roles.vals);
        }
    }

    /// The first instruction of a receiver: a jump that is taken unless exactly one value came back.
    fn jump_if_multiple(&mut self) -> DynamicLabel {
        let multiple = self.asm.label();
        match self.variant.protocol {
            Protocol::Carry => self.asm.jump(When::Carry, multiple),
            _ if self.variant.has(Fault::LongJumpInReceiver) => {
                self.asm.jump(When::Always, multiple)
            }
            Protocol::Notes | Protocol::Shipped => self.asm.jump_short(multiple),
        }
        multiple
    }

    /// Sets the registers as a multiple-value return would have, but for NARGS.
    fn widen_single_value(&mut self, wanted: u8) {
        self.set_nil(self.roles.args[1]);
        for &register in &self.roles.first_args(wanted)[2..] {
            self.asm.mov(register, self.roles.args[1]);
        }
        self.asm.mov(self.roles.vals, CSP);
    }
}
