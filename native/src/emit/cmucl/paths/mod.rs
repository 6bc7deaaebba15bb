//! Proves a mutant of generated code equivalent, path by path. It runs nothing, and knows the
//! convention only from this crate, so a blind spot of the oracle cannot excuse a mutant.
//!
//! A function is cut into *legs*, each from one halt or poll to the next. The original is walked on symbols
//! from its entry, with every count that a caller or a callee can hand it, and with the stack's
//! limit on each side of every poll. A mutant is equivalent if on each leg that passes through it,
//! it ends at the same halt with the same live words, while signals destroy all that is below CSP.
//!
//! Where the convention lets CSP be any distance lower, it is walked as high as it may be and far lower.

mod end;
mod start;

use iced_x86::Instruction;
use rustc_hash::{FxHashMap, FxHashSet};

use super::backend::{Context, Exit};
use super::definition::Definition;
use super::layout::STACK_BYTES;
use super::listing::Listing;
use super::registers::Roles;
use super::runtime::Runtime;
use crate::disassembly::Disassembler;
use crate::mutation::Mutant;
use crate::symbolic::walk::{Flow, Snapshot, Sum, Symbol};

/// A walk that is longer than this proves nothing.
const MOST_STEPS: usize = 1 << 13;

/// The code to walk. A function's frame has its base at offset 0 of the stack.
pub(super) enum Origin<'a> {
    Function(&'a Definition, u64),
    Runtime(&'a Runtime),
}

/// Every leg of one function, or of the runtime.
pub struct Paths {
    legs: Vec<Leg>,
    /// The instructions that they reach.
    code: Decoded,
    /// Whether every leg of the original could be walked. If not, nothing can be proved.
    is_complete: bool,
}

/// By address, each with whether a poll starts there.
type Decoded = FxHashMap<u64, (Instruction, bool)>;

struct Leg {
    start: Snapshot,
    visited: FxHashSet<u64>,
    end: End,
}

/// How a leg ends.
struct End {
    how: Departure,
    machine: Snapshot,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Departure {
    Halt(Exit),
    /// It reached the poll at this address, or that poll failed.
    Poll(u64),
    /// A call or a tail call, with the address that a call returns to.
    Call(Sum, Option<u64>),
    /// A return to this many bytes past the return address.
    Return(i64),
}

/// The code, and what its compiler knows about it.
pub(super) struct Walker<'a> {
    pub code: Disassembler<'a>,
    pub context: &'a Context,
    pub listing: &'a Listing,
}

impl Walker<'_> {
    /// Walks the original, with every count up to `most`.
    pub fn paths(&self, origin: Origin, most: u8) -> Paths {
        let (mut pending, mut seen) = (self.first_starts(&origin, most), FxHashSet::default());
        let mut paths = Paths { legs: Vec::new(), code: Decoded::default(), is_complete: true };
        while let Some(start) = pending.pop() {
            if !seen.insert(start.clone()) {
                continue;
            }
            let mut visited = FxHashSet::default();
            let end = self.walk(start.clone(), |at| {
                visited.insert(at);
                let decoded = paths.code.get(&at).copied().or_else(|| self.decode(at))?;
                Some(*paths.code.entry(at).or_insert(decoded))
            });
            let later = end.as_ref().and_then(|end| self.later_starts(&origin, end, most));
            paths.is_complete &= later.is_some();
            pending.extend(later.into_iter().flatten());
            paths.legs.extend(end.map(|end| Leg { start, visited, end }));
        }
        paths
    }

    /// Whether `mutant` does what the original does. One that no leg reaches is not excused.
    pub fn is_equivalent(&self, paths: &Paths, mutant: &Mutant) -> bool {
        let (addresses, mut code) = (mutant.address..mutant.end(), paths.code.clone());
        code.retain(|at, _| !addresses.contains(at));
        let changed = mutant.instructions(self.code.mode.bits()).into_iter();
        code.extend(changed.map(|it| (it.ip(), (it, self.is_poll(it.ip())))));
        let fetch = |at| {
            code.get(&at).copied().or_else(|| self.decode(at).filter(|_| !addresses.contains(&at)))
        };
        let is_affected = |leg: &&Leg| addresses.clone().any(|at| leg.visited.contains(&at));
        let mut affected = paths.legs.iter().filter(is_affected).peekable();
        paths.is_complete
            && affected.peek().is_some()
            && affected.all(|leg| {
                self.walk(leg.start.clone(), fetch).is_some_and(|end| self.agrees(&leg.end, &end))
            })
    }

    fn decode(&self, at: u64) -> Option<(Instruction, bool)> {
        self.code.decode(at).map(|instruction| (instruction, self.is_poll(at)))
    }

    fn is_poll(&self, at: u64) -> bool {
        self.listing.poll_at(at) == Some(at)
    }

    fn walk(
        &self,
        mut machine: Snapshot,
        mut fetch: impl FnMut(u64) -> Option<(Instruction, bool)>,
    ) -> Option<End> {
        for step in 0..MOST_STEPS {
            let (at, (instruction, is_poll)) = (machine.at, fetch(machine.at)?);
            if is_poll && step > 0 {
                return Some(End { how: Departure::Poll(at), machine });
            }
            let is_call = instruction.is_call_near() || instruction.is_call_near_indirect();
            let how = match machine.step(&instruction, STACK_BYTES as i64)? {
                Flow::OutOfBounds => Departure::Poll(self.listing.poll_at(at)?),
                Flow::To((Symbol::RETURN_ADDRESS, skip)) => Departure::Return(skip),
                Flow::To((Symbol::ZERO, to)) if !self.context.entries.contains(&(to as u64)) => {
                    machine.at = to as u64;
                    match self.context.exits.iter().position(|&exit| exit == machine.at) {
                        Some(number) => self.halt(*Exit::ALL.get(number)?, &machine)?,
                        None => continue,
                    }
                }
                Flow::To(to) => Departure::Call(to, is_call.then(|| instruction.next_ip())),
            };
            return Some(End { how, machine });
        }
        None
    }

    fn halt(&self, exit: Exit, machine: &Snapshot) -> Option<Departure> {
        Some(match exit {
            Exit::PollFailed => Departure::Poll(self.mailbox(machine)?),
            _ => Departure::Halt(exit),
        })
    }

    fn mailbox(&self, machine: &Snapshot) -> Option<u64> {
        let message = machine.constant_at((Symbol::ZERO, self.context.layout.mailbox as i64))?;
        Some(message as u64)
    }

    fn roles(&self) -> &Roles {
        &self.context.variant.roles
    }

    fn words(&self, count: impl Into<i32>) -> i64 {
        self.context.variant.words(count).into()
    }
}
