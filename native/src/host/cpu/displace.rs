//! Steps without traps, as a debugger does past a breakpoint: each instruction is copied out of
//! line and followed by a jump to an exit, and the CPU runs the copy.
//!
//! A copy cannot transfer control, so the CPU only decides or fetches the target, and the host
//! moves the instruction pointer. At the first instruction that faults or is out of the ordinary,
//! the trap flag takes over from the state before it.

use super::copies::{Action, Plan, Target};
use super::run::Cpu;
use super::state::{Ending, Entry, Mode, RAX, RCX, RSP, Registers};
use crate::host::memory::Code;

/// The exit to which a copy goes on when it falls through.
const NEXT: usize = 0;
/// The exit to which a copy goes on when it takes its branch.
const TAKEN: usize = 1;

impl Cpu {
    /// Runs from `entry`, where the registers are `state`. The stepper has already visited `entry`.
    pub(super) fn displace_to_the_end(
        &mut self,
        &Entry { mut address, mode, .. }: &Entry,
        mut state: Registers,
        code: &Code,
        landings: &[u64],
    ) -> Ending {
        let glue = self.glue.addresses.clone();
        let is_way_out = |address| glue.contains(&address) || landings.contains(&address);
        while !is_way_out(address) {
            let next = (!self.stepper.is_out_of_steps())
                .then(|| self.displace(address, mode, &mut state, code, is_way_out));
            let Some(next) = next.flatten() else {
                return self.trap_to_the_end(&state.entry(address, mode), state.flags);
            };
            address = next;
            self.stepper.visit(address, &state);
        }
        self.resume(&state.entry(address, mode), state.flags)
    }

    /// Runs one instruction and gives the address of the next, or else leaves `state` as it was.
    fn displace(
        &mut self,
        at: u64,
        mode: Mode,
        state: &mut Registers,
        code: &Code,
        is_way_out: impl Fn(u64) -> bool,
    ) -> Option<u64> {
        let offset = at.checked_sub(code.addresses().start)? as usize;
        let bytes = *code.bytes().get(offset..)?.first_chunk()?;
        let exits = [NEXT, TAKEN].map(|number| self.exit_address(mode, number));
        let Plan { length, action, may_write_memory, rip_stand_in } =
            self.copies.plan(bytes, mode, exits)?;
        if may_write_memory {
            self.stepper.poisoned_below = None;
        }
        let end = at + u64::from(length);
        let rip = rip_stand_in.map(|register| (usize::from(register), end));
        let beyond = |distance: u64| end.wrapping_add(distance) & mode.mask();
        match action {
            Action::Run { copy, distance } => {
                let exit = self.run_copy(copy, mode, state, rip)?;
                state.clone_from(self.registers());
                Some(if exit == TAKEN { beyond(distance) } else { end })
            }
            Action::Repeat { copy } => {
                let Some(left) = (state.gprs[RCX] & mode.mask()).checked_sub(1) else {
                    return Some(end);
                };
                self.run_copy(copy, mode, state, rip)?;
                state.clone_from(self.registers());
                state.gprs[RCX] = left;
                Some(if left == 0 { end } else { at })
            }
            Action::Transfer { target, push } => {
                let (target, mut rsp) = match target {
                    Target::Distance(distance) => (beyond(distance), state.gprs[RSP]),
                    Target::Fetched { copy, released } => {
                        self.run_copy(copy, mode, state, rip)?;
                        let gprs = &self.registers().gprs;
                        (gprs[RAX] & mode.mask(), gprs[RSP].wrapping_add(released.into()))
                    }
                };
                // How a wild jump faults is for the CPU to say.
                if !code.addresses().contains(&target) && !is_way_out(target) {
                    return None;
                }
                if let Some(push) = push {
                    self.run_copy(push, mode, state, Some((RAX, end)))?;
                    rsp = self.registers().gprs[RSP];
                }
                state.gprs[RSP] = rsp;
                Some(target)
            }
        }
    }

    /// Gives the exit that the copy took. `lent` is a register, and a value that it holds only while
    /// the copy runs.
    fn run_copy(
        &mut self,
        copy: u64,
        mode: Mode,
        state: &mut Registers,
        lent: Option<(usize, u64)>,
    ) -> Option<usize> {
        let saved = lent.map(|(it, value)| (it, std::mem::replace(&mut state.gprs[it], value)));
        let ending = self.resume(&state.entry(copy, mode), state.flags);
        if let Some((register, value)) = saved {
            (state.gprs[register], self.registers_mut().gprs[register]) = (value, value);
        }
        if let Ending::Exit(number) = ending { Some(number) } else { None }
    }
}
