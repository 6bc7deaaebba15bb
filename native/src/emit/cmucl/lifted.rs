//! Takes a function out of a running Lisp, with the assembly routines to which it jumps.
//!
//! Only what control can reach is examined. An instruction that needs anything else from that
//! Lisp, such as its heap or its thread, is replaced by one that halts, so that a run which gets
//! there is not mistaken for a failure.

use std::collections::BTreeSet;
use std::ops::Range;

use iced_x86::{
    ConstantOffsets, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory,
    Mnemonic, OpAccess, OpKind, Register,
};

use super::definition::Via;
use super::layout::Layout;
use super::registers::Reg;
use super::variant::{Protocol, Variant};
use crate::disassembly::successors;

/// How much of a routine is read. Those that move arguments and values are well within it.
const ROUTINE_BYTES: usize = 512;
const MOST_ROUTINES: usize = 3;
const JUMP: u8 = 0xe9;
const JUMP_BYTES: usize = 5;
/// HLT, which faults in user mode.
pub(super) const FOREIGN: u8 = 0xf4;

/// Bytes of a Lisp's memory.
#[derive(Clone, Debug)]
pub struct Excerpt {
    /// Where the first was when they were read.
    pub address: u64,
    /// The bytes.
    pub bytes: Vec<u8>,
}

/// A function that a real compiler made, as code that can be put anywhere.
#[derive(Clone, Debug, Default)]
pub struct Lifted {
    bytes: Vec<u8>,
    /// The offset of its external entry point.
    pub(super) entry: u64,
    /// The offsets of the words that hold an address counted from [`Self::REFERENCES`].
    references: Vec<usize>,
}

impl Lifted {
    /// A placeholder for the address of an image's table of function objects. The Lisp source of a
    /// lifted function reads its callees from this address plus [`Layout::reference_offset`], and
    /// loading puts the table's true address in its place.
    pub const REFERENCES: u64 = 0x3eed_0000;

    /// Lifts the function that starts at `entry` in `code`. `read` gives more of the Lisp's
    /// memory, by address and length.
    pub fn new<E>(
        variant: &Variant,
        code: Excerpt,
        entry: u64,
        mut read: impl FnMut(u64, usize) -> Result<Vec<u8>, E>,
    ) -> Result<Self, E> {
        let entry = entry.wrapping_sub(code.address);
        let pieces = vec![(code.address, 0..code.bytes.len())];
        let lifted = Self { bytes: code.bytes, entry, references: Vec::new() };
        let mut linker = Linker { variant, lifted, pieces };
        let (mut pending, mut seen) = (vec![entry as usize], BTreeSet::new());
        while let Some(offset) = pending.pop() {
            if seen.insert(offset) {
                pending.extend(linker.adopt(offset, &mut read)?);
            }
        }
        Ok(linker.lifted)
    }

    /// Its code for an image with this layout.
    pub(super) fn relocated(&self, layout: &Layout) -> Vec<u8> {
        let shift = layout.reference(0, Via::Function).wrapping_sub(Self::REFERENCES) as u32;
        let mut bytes = self.bytes.clone();
        for &at in &self.references {
            let word = bytes[at..].first_chunk_mut().expect("a reference is inside the code");
            *word = u32::from_le_bytes(*word).wrapping_add(shift).to_le_bytes();
        }
        bytes
    }
}

struct Linker<'a> {
    variant: &'a Variant,
    lifted: Lifted,
    /// The function and then each routine: where it was, and which bytes it has now.
    pieces: Vec<(u64, Range<usize>)>,
}

impl Linker<'_> {
    /// Makes the instruction at `offset` fit to run here, and gives the offsets that follow it.
    fn adopt<E>(
        &mut self,
        offset: usize,
        read: &mut impl FnMut(u64, usize) -> Result<Vec<u8>, E>,
    ) -> Result<Vec<usize>, E> {
        let Some((origin, piece)) = self.pieces.iter().find(|it| it.1.contains(&offset)).cloned()
        else {
            return Ok(Vec::new());
        };
        let (bits, address) = (self.variant.mode.bits(), origin + (offset - piece.start) as u64);
        let bytes = &self.lifted.bytes[offset..piece.end];
        let mut decoder = Decoder::with_ip(bits, bytes, address, DecoderOptions::NONE);
        let instruction = decoder.decode();
        let constants = decoder.get_constant_offsets(&instruction);
        let inside = |address: u64| {
            let distance = address.wrapping_sub(origin) as usize;
            (distance < piece.len()).then(|| piece.start + distance)
        };
        let is_reference = self.note_references(offset, &constants);
        let cell = self.fixed_address(&instruction).filter(|_| !is_reference);
        let routine = match (instruction.flow_control(), cell) {
            (FlowControl::IndirectBranch, Some(cell)) => {
                let bytes = read(cell, bits as usize / 8)?;
                Some(bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)))
            }
            (FlowControl::UnconditionalBranch, _) => {
                Some(instruction.near_branch_target()).filter(|&it| inside(it).is_none())
            }
            _ => None,
        };
        let has_room = instruction.len() >= JUMP_BYTES && self.pieces.len() <= MOST_ROUTINES;
        if let Some(routine) = routine.filter(|_| has_room) {
            return Ok(vec![self.attach(offset, routine, read(routine, ROUTINE_BYTES)?)]);
        }
        let next: Option<Vec<_>> = successors(&instruction).map(inside).collect();
        match next.filter(|_| cell.is_none() && !self.needs_runtime(&instruction)) {
            Some(mut next) => {
                if instruction.is_call_near_indirect() && self.variant.protocol != Protocol::Carry {
                    next.extend(inside(instruction.next_ip() + 2));
                }
                Ok(next)
            }
            None => {
                self.lifted.bytes[offset] = FOREIGN;
                Ok(Vec::new())
            }
        }
    }

    /// Appends a routine, and makes the instruction at `jump` go there.
    fn attach(&mut self, jump: usize, address: u64, routine: Vec<u8>) -> usize {
        let (bytes, start) = (&mut self.lifted.bytes, self.pieces[self.pieces.len() - 1].1.end);
        self.pieces.push((address, start..start + routine.len()));
        bytes.extend(routine);
        bytes[jump] = JUMP;
        let distance = (start - jump - JUMP_BYTES) as u32;
        bytes[jump + 1..jump + JUMP_BYTES].copy_from_slice(&distance.to_le_bytes());
        start
    }

    /// Records each constant of an instruction that points into [`Lifted::REFERENCES`], to be
    /// relocated. Returns whether the displacement is such a constant.
    fn note_references(&mut self, offset: usize, constants: &ConstantOffsets) -> bool {
        let last = Lifted::REFERENCES + Layout::reference_offset(Layout::OBSERVER, Via::Closure);
        let mut note = |at: usize, size: usize| {
            let word = self.lifted.bytes[offset + at..].first_chunk().filter(|_| size >= 4);
            let word = word.map_or(0, |&word| u32::from_le_bytes(word).into());
            let is_reference = (Lifted::REFERENCES..=last).contains(&word);
            self.lifted.references.extend(is_reference.then_some(offset + at));
            is_reference
        };
        note(constants.immediate_offset(), constants.immediate_size());
        note(constants.displacement_offset(), constants.displacement_size())
    }

    /// The address in the Lisp's memory that an instruction names outright, or relative to NIL.
    fn fixed_address(&self, instruction: &Instruction) -> Option<u64> {
        let displacement = instruction.memory_displacement64();
        match instruction.memory_base() {
            _ if !accesses_memory(instruction) => None,
            Register::None | Register::RIP => Some(displacement),
            base if number(base).is_some_and(|base| Some(base) == self.variant.roles.nil) => {
                Some(self.variant.nil.wrapping_add(displacement))
            }
            _ => None,
        }
    }

    /// Whether an instruction could not be read whole, or needs the running thread: it goes through
    /// a segment, or reads a reserved register other than NIL's. One that also writes that register
    /// is left to run, since no function may do so.
    fn needs_runtime(&self, instruction: &Instruction) -> bool {
        let (roles, mut factory) = (&self.variant.roles, InstructionInfoFactory::new());
        let is_runtimes = |it: Reg| roles.reserved.contains(&it) && roles.nil != Some(it);
        let used = factory.info(instruction).used_registers().iter();
        let mut accesses =
            used.filter(|it| number(it.register()).is_some_and(is_runtimes)).peekable();
        let only_reads = accesses.peek().is_some()
            && accesses.all(|it| matches!(it.access(), OpAccess::Read | OpAccess::CondRead));
        let has_segment = matches!(instruction.segment_prefix(), Register::FS | Register::GS);
        instruction.is_invalid() || only_reads || (has_segment && accesses_memory(instruction))
    }
}

fn accesses_memory(instruction: &Instruction) -> bool {
    instruction.op_kinds().any(|kind| kind == OpKind::Memory)
        && !matches!(instruction.mnemonic(), Mnemonic::Lea | Mnemonic::Nop)
}

/// The general register of which `register` is all or part.
fn number(register: Register) -> Option<Reg> {
    register.is_gpr().then(|| Reg(register.full_register().number() as u8))
}
