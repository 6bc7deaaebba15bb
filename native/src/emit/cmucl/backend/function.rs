//! Compiles one function: lays out its frame, and emits its prologue and its steps.
//!
//! | Section | Slots, from the base down |
//! |---|---|
//! | Stationary | OCFP and the return address, one unused, the stack arguments, then the variables in the order of their binding |
//! | Non-descriptor | the held values' base and count, each loop's counter and CSP, then the raw words |
//! | Dynamic | rest arguments, held values and growth, in the order of their coming |

use std::ops::{Deref, DerefMut, Range};

use dynasmrt::DynamicLabel;

use super::{Context, Emitter, Exit};
use crate::emit::cmucl::assembler::{Mem, When};
use crate::emit::cmucl::definition::{Arguments, Call, Continuation, Definition, Op};
use crate::emit::cmucl::layout::Field;
use crate::emit::cmucl::listing::{Listing, Note, Sequence};
use crate::emit::cmucl::registers::{CSP, Reg};
use crate::emit::cmucl::variant::Fault;
use crate::host::cpu::Mode;

/// The non-descriptor words that held values need, and that each loop needs.
const BOOKKEEPING: u16 = 2;

/// The code of `definition`, to be put at the end of `listing`. It starts at its first byte.
pub(in crate::emit::cmucl) fn compile(
    definition: &Definition,
    context: &Context,
    listing: &mut Listing,
) -> Vec<u8> {
    let first_on_stack = context.variant.roles.first_on_stack().into();
    let mut function = FunctionEmitter {
        emitter: Emitter::new(context, listing),
        definition,
        raw: non_descriptor_section(definition, first_on_stack),
        next_slot: first_on_stack,
        loops: Vec::new(),
        failed_polls: Vec::new(),
    };
    function.prologue();
    for &op in &definition.ops {
        function.op(op);
    }
    function.poll_traps();
    function.emitter.finish()
}

/// A function that is being compiled.
pub(super) struct FunctionEmitter<'a> {
    emitter: Emitter<'a>,
    pub definition: &'a Definition,
    raw: Range<u16>,
    /// The first slot that no variable has.
    next_slot: u16,
    /// The head of each open loop, and `next_slot` there.
    loops: Vec<(DynamicLabel, u16)>,
    /// Where each poll branches to if it fails, and its own address.
    pub failed_polls: Vec<(DynamicLabel, u64)>,
}

impl<'a> Deref for FunctionEmitter<'a> {
    type Target = Emitter<'a>;

    fn deref(&self) -> &Emitter<'a> {
        &self.emitter
    }
}

impl DerefMut for FunctionEmitter<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.emitter
    }
}

fn non_descriptor_section(definition: &Definition, first_on_stack: u16) -> Range<u16> {
    let parameters = u16::from(definition.parameters.unwrap_or(0));
    let mut next_slot = first_on_stack
        + parameters
        + u16::from(definition.is_closure)
        + u16::from(definition.locals.count);
    let (mut start, mut loops, mut deepest) = (next_slot, Vec::new(), 0);
    for op in &definition.ops {
        match *op {
            Op::Call(Call { then: Continuation::Bind(count), .. }) => next_slot += u16::from(count),
            // These are passed in this frame's own slots.
            Op::Call(Call {
                then: Continuation::Tail,
                arguments: Arguments::Constants(passed),
                ..
            })
            | Op::Return(passed) => start = start.max(passed.count.into()),
            Op::Loop(_) => loops.push(next_slot),
            Op::EndLoop => next_slot = loops.pop().expect("loops are balanced"),
            Op::Call(_) | Op::Grow(_) | Op::ReturnHeld => {}
        }
        start = start.max(next_slot);
        deepest = deepest.max(loops.len() as u16);
    }
    start..start + BOOKKEEPING * (1 + deepest) + u16::from(definition.raw.count)
}

impl FunctionEmitter<'_> {
    fn prologue(&mut self) {
        let definition = self.definition;
        match definition.parameters {
            Some(_) => self.emitter.fixed_prologue(self.raw.end),
            None => self.emitter.rest_prologue(self.raw.end),
        }
        let parameters = definition.parameters.unwrap_or(0);
        self.next_slot = self.next_slot.max(parameters.into());
        if definition.is_closure {
            let captured = Mem::Based(self.roles.lexenv, self.variant.tagging.captured);
            let home = self.new_variable();
            self.copy(home, captured);
        }
        if !definition.is_local {
            self.poll(
                self.roles.vals,
                Note { live_registers: Reg::set(self.roles.first_args(parameters)), ..self.map() },
            );
        }

        self.begin(Sequence::Scaffolding);
        for register in self.roles.args.iter().copied().take(parameters.into()) {
            let home = self.new_variable();
            self.asm.store(home, register);
        }
        for index in 0..definition.locals.count {
            let (home, constant) = (self.new_variable(), self.constant(definition.locals, index));
            self.copy(home, constant);
        }
        for index in 0..definition.raw.count {
            let home = self.slot(self.raw.end - u16::from(definition.raw.count - index));
            let constant = self.constant(definition.raw, index);
            self.copy(home, constant);
        }
        self.inspection();
    }

    fn op(&mut self, op: Op) {
        match op {
            Op::Call(call) => self.call_and_receive(call),
            Op::Grow(words) => {
                self.grow(words);
                self.inspection();
            }
            Op::Loop(times) => self.begin_loop(times),
            Op::EndLoop => self.end_loop(),
            Op::Return(values) => self.return_constants(values),
            Op::ReturnHeld => {
                let [base, count] = self.bookkeeping(0);
                self.return_unknown(base, count);
            }
        }
    }

    fn call_and_receive(&mut self, call: Call) {
        self.call(call);
        match call.then {
            Continuation::Tail => {}
            Continuation::Spread => self.receive_unknown(),
            Continuation::Bind(count) => {
                self.emitter.receive(self.next_slot, count);
                self.next_slot += u16::from(count);
                self.inspection();
            }
            Continuation::Hold => {
                self.receive_unknown();
                let [base, count] = self.bookkeeping(0);
                self.emitter.asm.store(base, self.emitter.roles.vals);
                self.emitter.asm.store(count, self.emitter.roles.nargs);
                self.inspection();
            }
        }
    }

    fn grow(&mut self, words: u8) {
        self.begin(Sequence::Grow);
        if self.variant.has(Fault::UnflushedGrowth) {
            let bytes = self.variant.words(words);
            self.asm.add(CSP, -bytes);
        } else {
            (0..words).for_each(|_| self.asm.push_zero());
        }
    }

    fn begin_loop(&mut self, times: u8) {
        self.begin(Sequence::Scaffolding);
        let head = self.asm.label();
        self.loops.push((head, self.next_slot));
        let [counter, csp] = self.bookkeeping(self.loops.len());
        self.asm.store_immediate(counter, times.into());
        self.asm.store(csp, CSP);
        self.asm.place(head);
        self.inspection();
    }

    fn end_loop(&mut self) {
        self.begin(Sequence::Scaffolding);
        let ([counter, csp], done) = (self.bookkeeping(self.loops.len()), self.asm.label());
        let head;
        (head, self.next_slot) = self.loops.pop().expect("loops are balanced");
        self.asm.load(CSP, csp);
        self.asm.decrement(counter);
        self.asm.jump(When::Equal, done);
        if !self.variant.has(Fault::LoopNeverPolls) {
            self.poll(self.roles.vals, self.map());
        }
        self.begin(Sequence::Scaffolding);
        self.asm.jump(When::Always, head);
        self.asm.place(done);
    }

    /// Halts with the task's identity in LEXENV, and with no register live but CSP and CFP.
    fn inspection(&mut self) {
        self.begin(Sequence::Scaffolding);
        let mutator = self.emitter.mutator(self.definition.mutator, self.roles.lexenv);
        self.emitter.asm.load(self.emitter.roles.lexenv, mutator(Field::Task));
        let halt_bytes = if self.variant.mode == Mode::Long { 17 } else { 15 };
        let after = self.asm.here() + halt_bytes;
        self.halt(Exit::Inspection, after);
        assert_eq!(self.asm.here(), after);
    }

    /// The liveness map of the next instruction, if nothing is live outside the frame.
    pub fn map(&self) -> Note {
        let mut live = self.roles.first_on_stack().into()..self.next_slot;
        match self.variant.fault {
            Some(Fault::MissingMapEntry) => live.end -= 1,
            Some(Fault::RawWordsInMap) => live.end = self.raw.end,
            _ => {}
        }
        let (address, raw) = (self.asm.here(), self.raw.clone());
        Note { address, live, raw, live_registers: 0, raw_registers: 0, outgoing: None }
    }

    fn new_variable(&mut self) -> Mem {
        self.next_slot += 1;
        self.slot(self.next_slot - 1)
    }

    /// The two words of the held values (0), or of the loop at this depth.
    fn bookkeeping(&self, index: usize) -> [Mem; BOOKKEEPING as usize] {
        [0, 1].map(|word| self.slot(self.raw.start + BOOKKEEPING * index as u16 + word))
    }
}

impl Emitter<'_> {
    fn fixed_prologue(&mut self, frame_words: u16) {
        self.begin(Sequence::Prologue);
        self.asm.pop_to(self.slot(self.variant.return_slot()));
        self.allocate(frame_words);
    }

    /// The arguments lie where the variables belong, and there may be more of them than the frame
    /// has slots. They move to the dynamic section, last first.
    fn rest_prologue(&mut self, frame_words: u16) {
        self.begin(Sequence::RestPrologue);
        self.asm.pop_to(self.slot(self.variant.return_slot()));
        if self.variant.has(Fault::PrologueExposesArguments) {
            self.allocate(frame_words);
        }
        let (next, done, floor) = (self.asm.label(), self.asm.label(), self.offset(frame_words));
        self.asm.negate(self.roles.nargs);
        self.asm.lea(CSP, Mem::Indexed(self.roles.cfp, floor, self.roles.nargs));
        self.asm.compare(self.roles.nargs, -self.variant.fixnum(self.roles.first_on_stack()));
        self.asm.jump(When::GreaterOrEqual, done);
        self.asm.place(next);
        self.asm.push_from(Mem::Indexed(self.roles.cfp, self.offset(0), self.roles.nargs));
        self.asm.pop_to(Mem::Indexed(self.roles.cfp, floor, self.roles.nargs));
        self.asm.add(self.roles.nargs, self.variant.fixnum(1));
        self.asm.compare(self.roles.nargs, -self.variant.fixnum(self.roles.first_on_stack()));
        self.asm.jump(When::NotEqual, next);
        self.asm.place(done);
        // A register that holds no argument lands below CSP, where nothing reads it.
        for (register, index) in self.roles.args.iter().copied().zip(frame_words..) {
            self.asm.store(self.slot(index), register);
        }
    }

    fn allocate(&mut self, frame_words: u16) {
        let end = if self.variant.has(Fault::PositiveOffsets) {
            self.variant.words(frame_words)
        } else {
            self.offset(frame_words)
        };
        self.asm.lea(CSP, Mem::Based(self.roles.cfp, end));
    }
}
