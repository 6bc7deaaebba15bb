//! Copies of single instructions, each followed by a jump to an exit, for the CPU to run alone.

use std::io;

use iced_x86::{
    Code as Opcode, CpuidFeature, Decoder, DecoderOptions, Encoder, FlowControl, IcedError,
    Instruction, InstructionInfoFactory, MemoryOperand, Mnemonic, OpAccess, OpKind, Register,
};
use rustc_hash::FxHashMap;

use super::state::Mode;
use crate::host::memory::Code;

/// Room for the longest instruction and two jumps.
const COPY_BYTES: u64 = 32;
const ALL_COPIES_BYTES: usize = 2 << 20;
const JUMP_BYTES: u64 = 5;

/// The bytes at an instruction's address. No instruction is longer.
type Bytes = [u8; 16];

/// How to run one instruction. Nothing in it depends on where the instruction is.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub length: u8,
    pub action: Action,
    pub may_write_memory: bool,
    /// If the instruction addresses memory relative to RIP, the register that the copy uses
    /// instead. It must hold the address of the instruction's end.
    pub rip_stand_in: Option<u8>,
}

/// The addresses are those of copies, and distances are from the instruction's end.
#[derive(Clone, Copy)]
pub(super) enum Action {
    /// The copy falls through, or takes a branch of this distance.
    Run { copy: u64, distance: u64 },
    /// The copy is one round of a string instruction.
    Repeat { copy: u64 },
    /// `push` puts RAX on the stack, for a call.
    Transfer { target: Target, push: Option<u64> },
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    Distance(u64),
    /// The copy loads or pops it into RAX. Then `released` more bytes leave the stack.
    Fetched {
        copy: u64,
        released: u16,
    },
}

/// The copies made so far. They are found by content, so a change to the code makes none stale.
pub(super) struct Copies {
    code: Code,
    next: u64,
    plans: FxHashMap<(Bytes, Mode), Option<Plan>>,
}

impl Copies {
    pub fn new() -> io::Result<Self> {
        let code = Code::new(ALL_COPIES_BYTES)?;
        Ok(Self { next: code.addresses().start, code, plans: FxHashMap::default() })
    }

    /// How to run the instruction that `bytes` start with, if a copy can. The copy goes on to the
    /// first of `exits`, or to the second if it takes a branch.
    pub fn plan(&mut self, bytes: Bytes, mode: Mode, exits: [u64; 2]) -> Option<Plan> {
        if let Some(&plan) = self.plans.get(&(bytes, mode)) {
            return plan;
        }
        if self.code.addresses().end - self.next < 2 * COPY_BYTES {
            self.next = self.code.addresses().start;
            self.plans.clear();
        }
        let mut instruction = Decoder::new(mode.bits(), &bytes, DecoderOptions::NONE).decode();
        let (length, rip_stand_in) = (instruction.len() as u8, replace_rip(&mut instruction));
        let may_write_memory = may_write_memory(&instruction);
        let action = Copier { copies: self, mode, exits }.action(instruction);
        let plan = action.map(|action| Plan { length, action, may_write_memory, rip_stand_in });
        self.plans.insert((bytes, mode), plan);
        plan
    }
}

struct Copier<'a> {
    copies: &'a mut Copies,
    mode: Mode,
    exits: [u64; 2],
}

impl Copier<'_> {
    fn action(&mut self, mut instruction: Instruction) -> Option<Action> {
        if !is_ordinary(&instruction) {
            return None;
        }
        let distance = instruction.near_branch_target().wrapping_sub(instruction.next_ip());
        let (rax, load, push, pop) = match self.mode {
            Mode::Long => (Register::RAX, Opcode::Mov_r64_rm64, Opcode::Push_r64, Opcode::Pop_r64),
            Mode::Compatibility => {
                (Register::EAX, Opcode::Mov_r32_rm32, Opcode::Push_r32, Opcode::Pop_r32)
            }
        };
        let target = match instruction.code() {
            _ if instruction.is_string_instruction() && has_repeat_prefix(&instruction) => {
                let counts_in_rcx = has_whole_addresses(&instruction, self.mode);
                let is_conditional = instruction.rflags_modified() != 0;
                instruction.set_has_rep_prefix(false);
                instruction.set_has_repne_prefix(false);
                let copy = self.copy(Ok(instruction)).filter(|_| counts_in_rcx && !is_conditional);
                return Some(Action::Repeat { copy: copy? });
            }
            _ if instruction.flow_control() == FlowControl::Next => {
                return Some(Action::Run { copy: self.copy(Ok(instruction))?, distance: 0 });
            }
            _ if instruction.flow_control() == FlowControl::ConditionalBranch => {
                // The branch goes to the jump that ends the copy.
                let taken = self.copies.next + COPY_BYTES - JUMP_BYTES;
                instruction.set_near_branch64(taken);
                return Some(Action::Run { copy: self.copy(Ok(instruction))?, distance });
            }
            Opcode::Jmp_rel8_32 | Opcode::Jmp_rel32_32 | Opcode::Call_rel32_32 => {
                Target::Distance(distance)
            }
            Opcode::Jmp_rel8_64 | Opcode::Jmp_rel32_64 | Opcode::Call_rel32_64 => {
                Target::Distance(distance)
            }
            Opcode::Jmp_rm32 | Opcode::Jmp_rm64 | Opcode::Call_rm32 | Opcode::Call_rm64 => {
                let fetch = match instruction.op0_register() {
                    Register::None => Instruction::with2(load, rax, memory_operand(&instruction)),
                    register => Instruction::with2(load, rax, register),
                };
                Target::Fetched { copy: self.copy(fetch)?, released: 0 }
            }
            Opcode::Retnd | Opcode::Retnq | Opcode::Retnd_imm16 | Opcode::Retnq_imm16 => {
                let released = instruction.try_immediate(0).unwrap_or(0) as u16;
                Target::Fetched { copy: self.copy(Instruction::with1(pop, rax))?, released }
            }
            _ => return None,
        };
        let push = match instruction.mnemonic() {
            Mnemonic::Call => Some(self.copy(Instruction::with1(push, rax))?),
            _ => None,
        };
        Some(Action::Transfer { target, push })
    }

    /// Writes `instruction` and a jump to one exit, and ends the copy with a jump to the other.
    fn copy(&mut self, instruction: Result<Instruction, IcedError>) -> Option<u64> {
        let (start, mut encoder) = (self.copies.next, Encoder::new(self.mode.bits()));
        encoder.encode(&instruction.ok()?, start).ok()?;
        let mut bytes = encoder.take_buffer();
        for (exit, offset) in
            self.exits.into_iter().zip([bytes.len() as u64, COPY_BYTES - JUMP_BYTES])
        {
            bytes.resize(offset as usize, 0xcc);
            bytes.push(0xe9);
            bytes.extend((exit.wrapping_sub(start + offset + JUMP_BYTES) as u32).to_le_bytes());
        }
        self.copies.code.write(start, &bytes).ok()?;
        self.copies.next += COPY_BYTES;
        Some(start)
    }
}

fn may_write_memory(instruction: &Instruction) -> bool {
    let mut factory = InstructionInfoFactory::new();
    factory.info(instruction).used_memory().iter().any(|it| it.access() != OpAccess::Read)
}

/// Makes a RIP-relative operand relative to a register that `instruction` does not otherwise use,
/// and gives that register's number.
fn replace_rip(instruction: &mut Instruction) -> Option<u8> {
    if instruction.memory_base() != Register::RIP {
        return None;
    }
    let mut factory = InstructionInfoFactory::new();
    let used = factory.info(instruction).used_registers();
    let is_free = |it: &Register| used.iter().all(|used| used.register().full_register() != *it);
    let free = [Register::RSI, Register::RDI, Register::RBX].into_iter().find(is_free)?;
    let distance = instruction.memory_displacement64().wrapping_sub(instruction.next_ip());
    instruction.set_memory_base(free);
    instruction.set_memory_displacement64(distance);
    Some(free.number() as u8)
}

/// Whether `instruction` does the same at any address, and uses only state that an exit captures.
fn is_ordinary(instruction: &Instruction) -> bool {
    use CpuidFeature::*;
    use Mnemonic::{Lds, Les, Lfs, Lgs, Lss, Popf, Popfd, Popfq, Pushf, Pushfd, Pushfq};
    let is_basic = |feature: &CpuidFeature| {
        matches!(
            feature,
            INTEL8086 | INTEL186 | INTEL386 | INTEL486 | X64 | CMOV | SSE | SSE2 | MULTIBYTENOP
        )
    };
    let is_plain = |operand| match instruction.op_kind(operand) {
        OpKind::Register => {
            let register = instruction.op_register(operand);
            register.is_gpr() || register.is_xmm()
        }
        kind => kind != OpKind::NearBranch16,
    };
    !instruction.is_invalid()
        && !instruction.is_ip_rel_memory_operand()
        && !matches!(instruction.mnemonic(), Lds | Les | Lfs | Lgs | Lss)
        && !matches!(instruction.mnemonic(), Popf | Popfd | Popfq | Pushf | Pushfd | Pushfq)
        && instruction.cpuid_features().iter().all(is_basic)
        && (0..instruction.op_count()).all(is_plain)
}

fn has_repeat_prefix(instruction: &Instruction) -> bool {
    instruction.has_rep_prefix() || instruction.has_repne_prefix()
}

/// Whether a string instruction has no prefix that narrows its pointers and its count.
fn has_whole_addresses(instruction: &Instruction, mode: Mode) -> bool {
    let whole = match mode {
        Mode::Long => [OpKind::MemoryESRDI, OpKind::MemorySegRSI],
        Mode::Compatibility => [OpKind::MemoryESEDI, OpKind::MemorySegESI],
    };
    instruction.op_kinds().any(|kind| whole.contains(&kind))
}

fn memory_operand(instruction: &Instruction) -> MemoryOperand {
    MemoryOperand::new(
        instruction.memory_base(),
        instruction.memory_index(),
        instruction.memory_index_scale(),
        instruction.memory_displacement64() as i64,
        instruction.memory_displ_size(),
        false,
        instruction.segment_prefix(),
    )
}
