//! The call sequences.

use super::Emitter;
use super::function::FunctionEmitter;
use crate::emit::cmucl::assembler::{Mem, When};
use crate::emit::cmucl::definition::{Arguments, Call, Constants, Continuation, Via};
use crate::emit::cmucl::layout::Fdefn;
use crate::emit::cmucl::listing::{Note, Sequence};
use crate::emit::cmucl::registers::{CSP, Reg};
use crate::emit::cmucl::variant::{Fault, Protocol};

impl FunctionEmitter<'_> {
    pub fn call(&mut self, call: Call) {
        match (call.arguments, call.then) {
            (Arguments::Constants(arguments), Continuation::Tail) => {
                if call.via == Via::Direct {
                    self.poll_local_call(self.map());
                }
                self.tail_call(call, arguments);
            }
            (Arguments::Spread, Continuation::Tail) => self.tail_values_call(call),
            (Arguments::Constants(arguments), _) => self.plain_call(call, arguments),
            (Arguments::Spread, _) => self.values_call(call),
        }
        if call.then != Continuation::Tail {
            self.note_return_points();
        }
    }

    fn plain_call(&mut self, call: Call, arguments: Constants) {
        let sequence = match call.via {
            Via::Function | Via::Closure => Sequence::UnnamedCall,
            Via::Fdefn | Via::ClosureFdefn => Sequence::NamedCall,
            Via::Direct => Sequence::LocalCall,
        };
        self.begin(sequence);
        self.allocate_frame(arguments.count);
        self.save_cfp(call.via);
        self.pass(arguments, |emitter, index| emitter.slot_at(emitter.roles.vals, index));
        if call.via == Via::Direct {
            self.poll_local_call(Note {
                live_registers: Reg::set(self.roles.first_args(arguments.count)),
                raw_registers: Reg::set(&[self.roles.vals]),
                outgoing: Some(arguments.count),
                ..self.map()
            });
            self.begin(sequence);
        }
        self.set_count(call.via, arguments.count);
        self.switch_frame_and_call(call);
    }

    fn poll_local_call(&mut self, map: Note) {
        if !self.variant.has(Fault::LocalCallNeverPolls) {
            self.poll(self.roles.lexenv, map);
        }
    }

    fn note_return_points(&mut self) {
        let multiple = self.map();
        let single = Note { address: multiple.address + 2, ..self.map() };
        self.listing.note(multiple);
        if self.variant.protocol != Protocol::Carry
            && !self.variant.has(Fault::SingleReturnNotNoted)
        {
            self.listing.note(single);
        }
    }
}

impl Emitter<'_> {
    fn tail_call(&mut self, call: Call, arguments: Constants) {
        self.begin(Sequence::TailCall);
        self.pass(arguments, Self::slot);
        self.set_count(call.via, arguments.count);
        self.jump_to_callee(call);
    }

    /// Takes a block of NARGS values at VALS, on top of the stack. The first are still in their
    /// registers.
    fn values_call(&mut self, call: Call) {
        self.begin(Sequence::ValuesCall);
        let is_reserved = self.asm.label();
        self.asm.compare(self.roles.nargs, self.variant.fixnum(self.roles.first_on_stack()));
        self.asm.jump(When::Above, is_reserved);
        self.asm.lea(CSP, self.slot_at(self.roles.vals, i32::from(self.variant.reserved(0)) - 1));
        self.asm.place(is_reserved);
        self.save_cfp(call.via);
        self.switch_frame_and_call(call);
    }

    fn tail_values_call(&mut self, call: Call) {
        self.begin(Sequence::TailValuesCall);
        self.asm.mov(self.roles.lexenv, self.roles.vals);
        self.move_block_into_frame();
        self.jump_to_callee(call);
    }

    fn allocate_frame(&mut self, arguments: u8) {
        let words = self.variant.reserved(arguments);
        self.asm.mov(self.roles.vals, CSP);
        self.asm.add(CSP, -self.variant.words(words));
    }

    fn save_cfp(&mut self, via: Via) {
        let is_unnamed = matches!(via, Via::Function | Via::Closure);
        if !(is_unnamed && self.variant.has(Fault::UnnamedCallLosesCfp)) {
            self.asm.store(self.slot_at(self.roles.vals, self.variant.ocfp_slot()), self.roles.cfp);
        }
    }

    fn set_count(&mut self, via: Via, count: u8) {
        if via != Via::Direct {
            self.asm.set(self.roles.nargs, self.variant.fixnum(count).into());
        }
    }

    fn switch_frame_and_call(&mut self, call: Call) {
        match self.cfp_depth() {
            _ if self.variant.has(Fault::FrameNotSwitched) => {}
            0 => self.asm.mov(self.roles.cfp, self.roles.vals),
            depth => self.asm.lea(self.roles.cfp, Mem::Based(self.roles.vals, -depth)),
        }
        match self.load_callee(call) {
            Some(raw_function) => self.asm.call_through(raw_function),
            None => self.asm.call_address(self.context.entries[usize::from(call.callee)]),
        }
    }

    /// The callee's prologue expects the return address on top of the stack.
    fn jump_to_callee(&mut self, call: Call) {
        self.asm.push_from(self.slot(self.variant.return_slot()));
        match self.load_callee(call) {
            Some(raw_function) => self.asm.jump_through(raw_function),
            None => self.asm.jump_to_address(self.context.entries[usize::from(call.callee)]),
        }
    }

    /// Loads LEXENV, and gives the word that says where to go. A direct call has neither.
    fn load_callee(&mut self, call: Call) -> Option<Mem> {
        let displacement = match call.via {
            Via::Function | Via::Closure => self.variant.tagging.entry,
            Via::Fdefn | Via::ClosureFdefn => Fdefn::of(self.variant.mode).raw_function,
            Via::Direct => return None,
        };
        self.asm.load(
            self.roles.lexenv,
            Mem::Absolute(self.context.layout.reference(call.callee, call.via)),
        );
        Some(Mem::Based(self.roles.lexenv, displacement))
    }
}
