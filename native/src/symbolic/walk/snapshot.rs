//! Registers and memory that hold symbols, with a signal between every two instructions.

use std::collections::BTreeMap;

use super::word::{Half, JUNK, Sum, Symbol, Word, sum, word};

/// The number of the stack into which the stack pointer points.
pub const STACK: Symbol = Symbol::in_stack(0);
pub(super) const STACK_POINTER: usize = 4;
const HALF_BYTES: i64 = 4;

/// The flags that are known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    pub carry: Option<bool>,
    pub zero: Option<bool>,
    pub sign: Option<bool>,
    pub overflow: Option<bool>,
}

/// The state before one instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Snapshot {
    /// The width of a word.
    pub bits: u32,
    /// The instruction's address.
    pub at: u64,
    /// The eight registers that both i386 and x86_64 have. Code that uses another is not modelled.
    pub registers: [Word; 8],
    /// The flags.
    pub flags: Flags,
    /// Each half of [`STACK`] that is not what it was at the start.
    stack: BTreeMap<i64, Half>,
    /// The same for the rest of memory. Different symbols never overlap.
    cells: BTreeMap<Sum, Half>,
    /// The stack below this offset has been exposed to a signal.
    exposed_below: i64,
}

impl Snapshot {
    /// A snapshot with nothing in its registers but the stack pointer, at this offset in [`STACK`].
    pub fn new(bits: u32, at: u64, stack_pointer: i64) -> Self {
        let mut registers = [JUNK; 8];
        registers[STACK_POINTER] = word((STACK, stack_pointer), bits);
        let (flags, stack, cells) = Default::default();
        Self { bits, at, registers, flags, stack, cells, exposed_below: stack_pointer }
    }

    /// Copies the addresses of code and of stacks that `other` has on its stack, from this offset up.
    pub fn remember(&mut self, other: &Self, lowest: i64) {
        self.stack.extend(other.stack.range(lowest..).filter(|(_, half)| half.is_structure()));
    }

    /// The offset in [`STACK`] to which a register points.
    pub fn stack_offset(&self, register: usize) -> Option<i64> {
        sum(self.registers[register], self.bits).filter(|it| it.0 == STACK).map(|it| it.1)
    }

    /// The 32 bits at an address, if they are known.
    pub fn constant_at(&self, at: Sum) -> Option<u32> {
        if let Half::Known(bits) = self.cell(at) { Some(bits) } else { None }
    }

    /// Whether all of its memory that `is_live` accepts is matched by that of `other`.
    pub fn memory_is_matched_by(&self, other: &Self, is_live: impl Fn(Sum) -> bool) -> bool {
        let only_theirs = (self.exposed_below..other.exposed_below).step_by(HALF_BYTES as usize);
        let stack = self.stack.keys().chain(other.stack.keys()).copied().chain(only_theirs);
        let elsewhere = self.cells.keys().chain(other.cells.keys()).copied();
        (stack.map(|offset| (STACK, offset)).chain(elsewhere))
            .all(|at| !is_live(at) || self.cell(at).is_matched_by(other.cell(at)))
    }

    /// Stores the low `bits` of `value`, if code may write to the address.
    pub fn store(&mut self, (symbol, offset): Sum, value: Word, bits: u32) -> Option<()> {
        if !symbol.is_writable() || offset % HALF_BYTES != 0 {
            return None;
        }
        for (offset, half) in
            [offset, offset + HALF_BYTES].into_iter().zip(value).take(bits as usize / 32)
        {
            match symbol {
                STACK => self.stack.insert(offset, half),
                _ => self.cells.insert((symbol, offset), half),
            };
        }
        Some(())
    }

    pub(super) fn load(&self, (symbol, offset): Sum, bits: u32) -> Word {
        if !symbol.is_writable() {
            return symbol.loaded(offset).map_or(JUNK, |loaded| word((loaded, 0), bits));
        }
        let high =
            if bits == 64 { self.cell((symbol, offset + HALF_BYTES)) } else { Half::Known(0) };
        if offset % HALF_BYTES == 0 { [self.cell((symbol, offset)), high] } else { JUNK }
    }

    fn cell(&self, at @ (symbol, offset): Sum) -> Half {
        let written = if symbol == STACK { self.stack.get(&offset) } else { self.cells.get(&at) };
        if let Some(&half) = written {
            return half;
        }
        let within = offset.rem_euclid(i64::from(self.bits / 8));
        let original = symbol
            .loaded(offset - within)
            .filter(|_| symbol != STACK || offset >= self.exposed_below);
        let original = original.map_or(JUNK, |loaded| word((loaded, 0), self.bits));
        original[usize::from(within != 0)]
    }

    /// Destroys the stack below the stack pointer, if that is still in the stack.
    pub(super) fn take_signal(&mut self) -> Option<()> {
        let top = self.stack_offset(STACK_POINTER).filter(|top| top % HALF_BYTES == 0)?;
        while let Some(lowest) = self.stack.first_entry().filter(|it| *it.key() < top) {
            lowest.remove();
        }
        self.exposed_below = self.exposed_below.max(top);
        Some(())
    }
}
