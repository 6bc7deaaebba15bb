//! The real memory that a frame runs on.
//!
//! Memory that no frame may write is read-only and costs nothing to check: the heap, the stacks
//! beyond their live parts, and the register table past `CurrentNursery`.

use std::io;

use callcheck_model::ghci::{Cell, Rule, Setup};
use callcheck_native::host::memory::{Data, PAGE, Region};

/// How many of the model's cells are in the register table.
const TABLE_CELLS: usize = 4;
const C_STACK_BYTES: usize = 64 << 10;

pub(super) struct Memory {
    /// The STG stack.
    pub stack: Data,
    pub c_stack: Data,
    /// The register table, to which BaseReg points.
    pub table: Data,
    /// The thread object, to which CurrentTSO points.
    pub thread: Data,
    pub heap: Data,
}

impl Memory {
    pub fn new() -> io::Result<Self> {
        let data = |bytes| Data::within(Region::High, bytes);
        Ok(Self {
            stack: data(8 * Setup::STACK_WORDS)?,
            c_stack: data(C_STACK_BYTES)?,
            table: data(PAGE)?,
            thread: data(PAGE)?,
            heap: data(0)?,
        })
    }

    /// Each cell is among the last writable words of its memory.
    pub fn address_of(&self, cell: Cell) -> u64 {
        match cell {
            Cell::TupleSpillWords => self.thread.addresses().end - 8,
            Cell::AboveSpillArea => self.c_stack.addresses().end - 8,
            _ => self.table.addresses().end - 8 * (TABLE_CELLS - cell as usize) as u64,
        }
    }

    #[inline]
    pub fn cells(&self) -> [u64; Cell::ALL.len()] {
        let [a, b, c, d] = *self.table.words().last_chunk().unwrap();
        [a, b, c, d, self.thread.words()[PAGE / 8 - 1], self.c_stack.words()[C_STACK_BYTES / 8 - 1]]
    }

    #[inline]
    pub fn set_cells(&mut self, [a, b, c, d, spill_words, saved]: [u64; Cell::ALL.len()]) {
        *self.table.words_mut().last_chunk_mut().unwrap() = [a, b, c, d];
        self.thread.words_mut()[PAGE / 8 - 1] = spill_words;
        self.c_stack.words_mut()[C_STACK_BYTES / 8 - 1] = saved;
    }

    /// The rule that a write to `address` breaks, with the name of the memory.
    pub fn guarding(&self, address: u64) -> Option<(Rule, &'static str)> {
        let guarded = [
            (&self.stack, Rule::LiveStack, "the STG stack, far above its frame"),
            (&self.c_stack, Rule::CStack, "the C stack, above the spill area"),
            (&self.table, Rule::PinnedRegister, "the register table, past CurrentNursery"),
            (&self.thread, Rule::PinnedRegister, "the thread object"),
            (&self.heap, Rule::Heap, "the heap"),
        ];
        let found = guarded.into_iter().find(|it| it.0.read_only_addresses().contains(&address));
        found.map(|(_, rule, name)| (rule, name))
    }

    /// The word at `address`, if that is on a stack.
    pub fn read(&self, address: u64) -> Option<u64> {
        [&self.stack, &self.c_stack].into_iter().find_map(|data| {
            let offset = address.checked_sub(data.addresses().start)?;
            Some(u64::from_le_bytes(*data.bytes().get(offset as usize..)?.first_chunk()?))
        })
    }
}
