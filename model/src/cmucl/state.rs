//! A halted subject's registers and stack, and the words that overwrite what is free in them.

use super::convention::WordSize;
use super::registers::Register;
use super::value::{Heap, Value};
use super::violation::{Place, Rule, Violation};

const CARRY_FLAG: u64 = 1;
const DIRECTION_FLAG: u64 = 1 << 10;
/// Carry, parity, adjust, zero, sign and overflow.
const ARITHMETIC_FLAGS: u64 = 0x8d5;

/// A word that no correct code reads. It looks like a pointer, and faults if it is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poison {
    /// What this register held while it was free.
    Scratch(Register),
    /// What a slot held while it was free.
    DeadSlot,
    /// What the stack held before the root was called.
    Stale,
    /// What the collector left where a liveness map had no entry.
    Collected,
}

impl Poison {
    /// The word, to be truncated on i386.
    pub const fn word(self) -> u64 {
        let mark = match self {
            Self::Scratch(register) => register.0 as u64,
            Self::DeadSlot => 0x10,
            Self::Stale => 0x11,
            Self::Collected => 0x12,
        };
        0xdead_dead_dead_0007 | mark << 8
    }

    /// The poison that `word` is.
    pub fn recognise(word: u64, size: WordSize) -> Option<Self> {
        let scratch = (0..16).map(|number| Self::Scratch(Register(number)));
        scratch
            .chain([Self::DeadSlot, Self::Stale, Self::Collected])
            .find(|poison| size.truncate(poison.word()) == word)
    }
}

/// The memory of one task's stack.
pub struct Stack<'a> {
    /// The address of the first byte.
    pub start: u64,
    /// The contents.
    pub bytes: &'a mut [u8],
    /// The size of a word.
    pub word: WordSize,
}

impl Stack<'_> {
    /// The `count` words from the one at `highest` downwards.
    #[inline(always)]
    fn run(&mut self, highest: u64, count: u64) -> Result<&mut [u8], Violation> {
        if count == 0 {
            return Ok(&mut []);
        }
        let end = highest.wrapping_sub(self.start).wrapping_add(self.word.bytes(1u8)) as usize;
        let start = end.wrapping_sub(self.word.bytes(count) as usize);
        self.bytes.get_mut(start..end).ok_or(Violation::OutsideStack { address: highest })
    }

    /// The `N` bytes at `address`.
    #[inline(always)]
    fn at<const N: usize>(&mut self, address: u64) -> Result<&mut [u8; N], Violation> {
        let rest = self.bytes.get_mut(address.wrapping_sub(self.start) as usize..);
        rest.and_then(<[u8]>::first_chunk_mut).ok_or(Violation::OutsideStack { address })
    }

    #[inline(always)]
    pub(super) fn read(&mut self, address: u64) -> Result<u64, Violation> {
        Ok(match self.word {
            WordSize::Four => u32::from_le_bytes(*self.at(address)?).into(),
            WordSize::Eight => u64::from_le_bytes(*self.at(address)?),
        })
    }

    #[inline(always)]
    pub(super) fn write(&mut self, address: u64, word: u64) -> Result<(), Violation> {
        match self.word {
            WordSize::Four => *self.at(address)? = (word as u32).to_le_bytes(),
            WordSize::Eight => *self.at(address)? = word.to_le_bytes(),
        }
        Ok(())
    }

    /// Stores `word` in `count` words from the one at `highest` downwards.
    #[inline(always)]
    pub fn fill(&mut self, highest: u64, count: u64, word: u64) -> Result<(), Violation> {
        let size = self.word;
        let run = self.run(highest, count)?;
        match size {
            WordSize::Four => run.as_chunks_mut().0.fill((word as u32).to_le_bytes()),
            WordSize::Eight => run.as_chunks_mut().0.fill(word.to_le_bytes()),
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn expect(&mut self, rule: Rule, address: u64, word: u64) -> Result<(), Violation> {
        rule.require(Place::Stack(address), word, self.read(address)?)
    }

    /// Requires `count` words of `series`, from the one at `highest` downwards.
    #[inline(always)]
    pub(super) fn expect_run(
        &mut self,
        rule: Rule,
        highest: u64,
        count: u8,
        series: Series,
    ) -> Result<(), Violation> {
        match count {
            0 => Ok(()),
            1 => self.expect(rule, highest, series.first),
            _ if self.holds(highest, count, series) => Ok(()),
            _ => self.first_difference(rule, highest, count, series),
        }
    }

    #[inline(always)]
    fn holds(&mut self, highest: u64, count: u8, series: Series) -> bool {
        let size = self.word;
        self.run(highest, count.into()).is_ok_and(|run| match size {
            WordSize::Four => series.differences(run, |word| u32::from_le_bytes(word).into()) == 0,
            WordSize::Eight => series.differences(run, u64::from_le_bytes) == 0,
        })
    }

    #[cold]
    fn first_difference(
        &mut self,
        rule: Rule,
        highest: u64,
        count: u8,
        series: Series,
    ) -> Result<(), Violation> {
        (0..count.into()).try_for_each(|index| {
            self.expect(rule, highest.wrapping_sub(self.word.bytes(index)), series.nth(index))
        })
    }
}

/// Words in arithmetic progression.
#[derive(Clone, Copy)]
pub(super) struct Series {
    pub first: u64,
    pub step: u64,
}

impl Series {
    pub fn repeating(word: u64) -> Self {
        Self { first: word, step: 0 }
    }

    /// The words of consecutive values.
    #[inline]
    pub fn of(heap: Heap, first: Value) -> Self {
        Self { first: heap.word(first), step: heap.stride }
    }

    pub fn nth(self, index: u64) -> u64 {
        self.first + index * self.step
    }

    /// Zero if `run`, read downwards, is this series. It does not branch, so that it vectorises.
    #[inline(always)]
    fn differences<const N: usize>(self, run: &[u8], read: impl Fn([u8; N]) -> u64) -> u64 {
        let words = run.as_chunks().0;
        let mut expected = self.nth(words.len() as u64);
        words.iter().fold(0, |differences, &word| {
            expected -= self.step;
            differences | (read(word) ^ expected)
        })
    }
}

/// A halted subject.
pub struct State<'a> {
    /// The general registers, by number.
    pub registers: &'a mut [u64; 16],
    /// EFLAGS.
    pub flags: &'a mut u64,
    /// The task's stack.
    pub stack: Stack<'a>,
}

impl State<'_> {
    #[inline(always)]
    pub(super) fn get(&self, register: Register) -> u64 {
        self.stack.word.truncate(self.registers[usize::from(register.0 % 16)])
    }

    #[inline(always)]
    pub(super) fn set(&mut self, register: Register, word: u64) {
        self.registers[usize::from(register.0 % 16)] = word;
    }

    #[inline(always)]
    pub(super) fn expect(
        &self,
        rule: Rule,
        register: Register,
        word: u64,
    ) -> Result<(), Violation> {
        rule.require(Place::Register(register), word, self.get(register))
    }

    /// Requires that the stack has grown at least as far as `address`.
    #[inline(always)]
    pub(super) fn expect_covered(&self, address: u64) -> Result<(), Violation> {
        let csp = self.get(Register::CSP);
        if csp <= address { Ok(()) } else { Err(Violation::Exposed { address, csp }) }
    }

    pub(super) fn carry(&self) -> bool {
        *self.flags & CARRY_FLAG != 0
    }

    pub(super) fn direction(&self) -> bool {
        *self.flags & DIRECTION_FLAG != 0
    }

    /// Sets or clears every arithmetic flag but the carry, which gets a value of its own.
    pub(super) fn set_flags(&mut self, others: bool, carry: bool) {
        *self.flags = (u64::from(others) * (ARITHMETIC_FLAGS & !CARRY_FLAG)) | u64::from(carry);
    }

    /// Poisons every register that is not in the set `live`.
    #[inline(always)]
    pub(super) fn poison_registers(&mut self, live: u16, poison: impl Fn(Register) -> Poison) {
        for (word, register) in self.registers.iter_mut().zip((0..16).map(Register)) {
            if live & register.bit() == 0 {
                *word = poison(register).word();
            }
        }
    }

    #[inline(always)]
    pub(super) fn poison_slot(&mut self, address: u64) -> Result<(), Violation> {
        self.stack.write(address, Poison::DeadSlot.word())
    }

    /// Poisons the slots from the one at `highest` down to the one at `lowest`, if there are any.
    #[inline(always)]
    pub(super) fn poison_slots(&mut self, highest: u64, lowest: u64) -> Result<(), Violation> {
        let Some(bytes) = highest.checked_sub(lowest) else { return Ok(()) };
        let count = (bytes >> self.stack.word.bytes(1u8).trailing_zeros()) + 1;
        self.stack.fill(highest, count, Poison::DeadSlot.word())
    }
}
