//! The states in which a leg can start: what callers, callees and the runtime may hand to code.

use super::{Departure, End, Origin, Walker};
use crate::emit::cmucl::backend::Exit;
use crate::emit::cmucl::definition::{Definition, Placement};
use crate::emit::cmucl::layout::{Field, Layout, MUTATOR_BYTES};
use crate::emit::cmucl::registers::{CSP, Reg};
use crate::emit::cmucl::runtime::{Routine, Runtime};
use crate::emit::cmucl::variant::Protocol;
use crate::symbolic::walk::{STACK, Snapshot, Sum, Symbol, word};

/// How many words lower than it need be CSP is put, where that is free.
const SLACK: [i32; 2] = [0, 256];
/// An offset in the stack that no frame reaches.
const FAR_BELOW: i64 = -(1 << 16);

impl Walker<'_> {
    pub(super) fn first_starts(&self, origin: &Origin, most: u8) -> Vec<Snapshot> {
        let (definition, address) = match *origin {
            Origin::Function(definition, address) => (definition, address),
            Origin::Runtime(runtime) => return self.runtime_starts(runtime),
        };
        let counts = definition.parameters.map_or(0..=most, |count| count..=count);
        let entered = |(count, slack)| {
            let top = -self.words(i32::from(self.context.variant.reserved(count)) + slack + 1);
            let mut machine = self.fresh(address, top, definition.mutator);
            self.put(&mut machine, (STACK, top), (Symbol::RETURN_ADDRESS, 0));
            self.set(
                &mut machine,
                self.roles().cfp,
                (STACK, -self.words(self.context.variant.cfp_depth())),
            );
            self.give(&mut machine, self.roles().first_args(count));
            if !definition.is_local {
                self.give(&mut machine, &[self.roles().lexenv]);
                self.set(&mut machine, self.roles().nargs, self.fixnum(count));
            }
            machine
        };
        counts.flat_map(|count| SLACK.map(|slack| (count, slack))).map(entered).collect()
    }

    /// The starts of the legs that follow one.
    pub(super) fn later_starts(
        &self,
        origin: &Origin,
        end: &End,
        most: u8,
    ) -> Option<Vec<Snapshot>> {
        let Origin::Function(&Definition { mutator, .. }, _) = *origin else {
            return Some(Vec::new());
        };
        let (before, mut starts) = (&end.machine, Vec::new());
        // Data is forgotten at a halt, so that legs which differ only in it are walked once.
        let resumed = |at, csp, lowest_kept| {
            let mut machine = self.fresh(at, csp, mutator);
            machine.remember(before, lowest_kept);
            self.set(
                &mut machine,
                self.roles().cfp,
                (STACK, -self.words(self.context.variant.cfp_depth())),
            );
            machine
        };
        let csp = before.stack_offset(CSP.index())?;
        match end.how {
            Departure::Halt(Exit::Inspection) => {
                starts.push(resumed(self.mailbox(before)?, csp, csp))
            }
            Departure::Poll(poll) => {
                let (note, mut machine) = (self.listing.note_at(poll)?, resumed(poll, csp, csp));
                for number in
                    (0..16).filter(|it| (note.live_registers | note.raw_registers) >> it & 1 == 1)
                {
                    machine.registers[number] = before.registers[number];
                }
                for limit in
                    [(STACK, FAR_BELOW), (STACK, csp), (STACK, csp + self.words(1)), self.ceiling()]
                {
                    self.put(&mut machine, self.field(mutator, 0, Field::Limit), limit);
                    starts.push(machine.clone());
                }
            }
            Departure::Call(_, Some(returns_to)) => {
                let base = self.base(before)?;
                starts
                    .extend(self.returns(returns_to, base, most, |at, csp| resumed(at, csp, base)));
            }
            Departure::Halt(_) | Departure::Call(_, None) | Departure::Return(_) => {}
        }
        Some(starts)
    }

    /// Every way to come back from a frame at `base`. `resumed` takes an address and CSP.
    fn returns(
        &self,
        to: u64,
        base: i64,
        most: u8,
        resumed: impl Fn(u64, i64) -> Snapshot,
    ) -> Vec<Snapshot> {
        let protocol = self.context.variant.protocol;
        let has_carry = protocol == Protocol::Carry;
        let mut single = resumed(if has_carry { to } else { to + 2 }, base);
        single.flags.carry = has_carry.then_some(false);
        self.give(&mut single, &self.roles().args[..1]);
        let mut starts = vec![single];
        for count in (0..=most).filter(|&count| count != 1) {
            let is_covered = count > self.roles().first_on_stack() || protocol == Protocol::Shipped;
            let covered = if is_covered { i32::from(count) } else { 0 };
            for slack in if protocol == Protocol::Notes { &SLACK[..] } else { &[0] } {
                let mut machine = resumed(to, base - self.words(covered + slack));
                machine.flags.carry = has_carry.then_some(true);
                self.give(&mut machine, &self.roles().args);
                self.set(&mut machine, self.roles().vals, (STACK, base));
                self.set(&mut machine, self.roles().nargs, self.fixnum(count));
                starts.push(machine);
            }
        }
        starts
    }

    fn runtime_starts(&self, runtime: &Runtime) -> Vec<Snapshot> {
        let mut trampoline = Snapshot::new(self.code.mode.bits(), runtime.closure_trampoline, 0);
        self.give(
            &mut trampoline,
            &[&[self.roles().lexenv, self.roles().nargs, self.roles().cfp], &self.roles().args[..]]
                .concat(),
        );
        let mut starts = vec![trampoline];
        for placement in [Placement::Static, Placement::Computed] {
            // A bit for each task that has an interrupt pending.
            for (routine, pending) in
                Routine::ALL.into_iter().flat_map(|it| (0..4).map(move |set| (it, set)))
            {
                // An overflow is reported only once no interrupt is pending.
                let pending = if routine == Routine::ExtendStack { pending & !1 } else { pending };
                let mut machine =
                    Snapshot::new(self.code.mode.bits(), runtime.routine(routine, placement), 0);
                self.set(&mut machine, self.roles().args[0], (Symbol::in_stack(1), 0));
                for task in 0..Layout::TASKS {
                    self.put_mutator(&mut machine, placement, task, pending >> task & 1 == 1);
                }
                starts.push(machine);
            }
        }
        starts
    }

    fn fresh(&self, at: u64, csp: i64, placement: Placement) -> Snapshot {
        let mut machine = Snapshot::new(self.code.mode.bits(), at, csp);
        self.put_mutator(&mut machine, placement, 0, false);
        machine
    }

    fn put_mutator(
        &self,
        machine: &mut Snapshot,
        placement: Placement,
        task: u8,
        is_pending: bool,
    ) {
        for field in Field::ALL {
            let value = match field {
                Field::Ceiling => self.ceiling(),
                Field::Limit if is_pending => self.ceiling(),
                Field::Limit | Field::TrueLimit => (Symbol::in_stack(task), FAR_BELOW),
                Field::Task => (Symbol::in_stack(task), 1 - FAR_BELOW),
            };
            self.put(machine, self.field(placement, task, field), value);
        }
    }

    /// Task 0 is the one that runs.
    fn field(&self, placement: Placement, task: u8, field: Field) -> Sum {
        let (symbol, offset) = match (placement, task) {
            (Placement::Static, 0) => (Symbol::ZERO, self.context.layout.static_mutator as i64),
            _ => (Symbol::stack_end(task), -(MUTATOR_BYTES as i64)),
        };
        (symbol, offset + self.words(field as i32))
    }

    fn ceiling(&self) -> Sum {
        (Symbol::ZERO, self.context.layout.ceiling() as i64)
    }

    fn fixnum(&self, count: u8) -> Sum {
        (Symbol::ZERO, self.context.variant.fixnum(count).into())
    }

    /// Puts unknown data in `registers`.
    fn give(&self, machine: &mut Snapshot, registers: &[Reg]) {
        registers.iter().for_each(|&it| self.set(machine, it, (Symbol::register(it.0), 0)));
    }

    fn set(&self, machine: &mut Snapshot, register: Reg, value: Sum) {
        machine.registers[register.index()] = word(value, machine.bits);
    }

    fn put(&self, machine: &mut Snapshot, at: Sum, value: Sum) {
        let bits = machine.bits;
        machine.store(at, word(value, bits), bits).expect("stacks and statics are writable");
    }
}
