//! The ways to change one instruction.
//!
//! A mutant takes the place of the original and is padded with no-ops, so nothing else moves:
//! info pointers and return addresses keep their meaning. A change whose encoding is longer than
//! the original is therefore not made.

use iced_x86::{
    ConditionCode, Decoder, DecoderOptions, Encoder, Instruction, Mnemonic, OpKind, Register,
};

use crate::disassembly::Disassembler;

const NO_OP: u8 = 0x90;
/// The bytes that hold an instruction's prefixes and opcode.
const OPCODE_BYTES: usize = 3;

/// A kind of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operator {
    /// Leaves the instruction out.
    Drop,
    /// Exchanges it with the next.
    Swap,
    /// Replaces a register with its neighbour on either side.
    Register,
    /// Moves an address by a word or a byte, or a branch target by an instruction.
    Displacement,
    /// Makes a constant one more, one less, double or zero.
    Immediate,
    /// Changes the operand size.
    Width,
    /// Flips one bit of a condition code, which includes negating it.
    Condition,
}

/// Bytes to put at an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mutant {
    /// What made it.
    pub operator: Operator,
    /// Where it goes.
    pub address: u64,
    /// The replacement for one instruction, or for two in a swap.
    pub bytes: Vec<u8>,
}

impl Mutant {
    /// Its instructions, padding included.
    pub fn instructions(&self, bits: u32) -> Vec<Instruction> {
        Decoder::with_ip(bits, &self.bytes, self.address, DecoderOptions::NONE).iter().collect()
    }

    /// The first address after it.
    pub fn end(&self) -> u64 {
        self.address + self.bytes.len() as u64
    }
}

/// The distinct mutants of `instruction`. `next` is the one after it, if only it leads there.
pub fn mutants(
    code: Disassembler,
    instruction: &Instruction,
    next: Option<&Instruction>,
) -> Vec<Mutant> {
    let site = Site { code, original: *instruction };
    let (widths, conditions) = site.opcode_changes();
    let alone = |changed: Vec<Instruction>| changed.into_iter().map(|it| vec![it]).collect();
    let candidates: [(Operator, Vec<Vec<Instruction>>); 7] = [
        (Operator::Drop, vec![Vec::new()]),
        (Operator::Swap, Vec::from_iter(next.map(|&next| vec![next, *instruction]))),
        (Operator::Register, alone(site.register_changes())),
        (Operator::Displacement, alone(site.displacement_changes())),
        (Operator::Immediate, alone(site.immediate_changes())),
        (Operator::Width, alone(widths)),
        (Operator::Condition, alone(conditions)),
    ];
    let mut found: Vec<Mutant> = Vec::new();
    for (operator, replacements) in candidates {
        let end = next.filter(|_| operator == Operator::Swap).unwrap_or(instruction).next_ip();
        let original = code.bytes(instruction.ip()..end);
        for bytes in replacements.iter().filter_map(|it| site.encode(it, original.len())) {
            if bytes != original && found.iter().all(|other| other.bytes != bytes) {
                found.push(Mutant { operator, address: instruction.ip(), bytes });
            }
        }
    }
    found
}

struct Site<'a> {
    code: Disassembler<'a>,
    original: Instruction,
}

impl Site<'_> {
    fn encode(&self, instructions: &[Instruction], room: usize) -> Option<Vec<u8>> {
        let (mut encoder, mut address) = (Encoder::new(self.code.mode.bits()), self.original.ip());
        for instruction in instructions {
            address += encoder.encode(instruction, address).ok()? as u64;
        }
        let mut bytes = Some(encoder.take_buffer()).filter(|bytes| bytes.len() <= room)?;
        bytes.resize(room, NO_OP);
        Some(bytes)
    }

    fn changed(&self, change: impl FnOnce(&mut Instruction)) -> Instruction {
        let mut instruction = self.original;
        change(&mut instruction);
        instruction
    }

    fn register_changes(&self) -> Vec<Instruction> {
        let mut changes = Vec::new();
        let mut replace = |register: Register, set: &dyn Fn(&mut Instruction, Register)| {
            let is_alike = |it: &Register| it.base() == register.base() && *it != register;
            let (lower, higher): (Vec<_>, Vec<_>) =
                Register::values().filter(is_alike).partition(|&other| other < register);
            let ring = higher.into_iter().chain(lower);
            let options = ring.map(|other| self.changed(|instruction| set(instruction, other)));
            let fitting = options.filter(|it| self.encode(&[*it], self.original.len()).is_some());
            changes.extend(fitting.clone().next().into_iter().chain(fitting.clone().next_back()));
        };
        for (operand, kind) in (0..).zip(self.original.op_kinds()) {
            let (base, index) = (self.original.memory_base(), self.original.memory_index());
            if kind == OpKind::Register {
                replace(self.original.op_register(operand), &|it, to| {
                    it.set_op_register(operand, to)
                });
            }
            if kind == OpKind::Memory && base.is_gpr() {
                replace(base, &Instruction::set_memory_base);
            }
            if kind == OpKind::Memory && index.is_gpr() {
                replace(index, &Instruction::set_memory_index);
            }
        }
        changes
    }

    fn displacement_changes(&self) -> Vec<Instruction> {
        if let Some(target) = self.code.decode(self.original.near_branch_target()) {
            return vec![self.changed(|branch| branch.set_near_branch64(target.next_ip()))];
        }
        let (bits, displacement) = (self.code.mode.bits(), self.original.memory_displacement64());
        let word = i64::from(bits / 8);
        let steps =
            self.original.op_kinds().any(|it| it == OpKind::Memory).then_some([word, -word, 1]);
        let moved = |step| {
            self.changed(|it| {
                it.set_memory_displacement64(
                    displacement.wrapping_add_signed(step) & u64::MAX >> (64 - bits),
                );
                it.set_memory_displ_size(it.memory_displ_size().max(1));
            })
        };
        steps.into_iter().flatten().map(moved).collect()
    }

    fn immediate_changes(&self) -> Vec<Instruction> {
        let operands = 0..self.original.op_count();
        let immediates =
            operands.filter_map(|it| Some((it, self.original.try_immediate(it).ok()?)));
        let changes = immediates.flat_map(|(operand, value)| {
            [value.wrapping_add(1), value.wrapping_sub(1), value << 1, 0]
                .map(|value| self.changed(|it| it.set_immediate_u64(operand, value)))
        });
        changes.collect()
    }

    /// x86 keeps the operand size and the condition in bits of the prefixes and the opcode, so each
    /// such bit is flipped, and the result kept if nothing else has changed.
    fn opcode_changes(&self) -> (Vec<Instruction>, Vec<Instruction>) {
        let original = &self.original;
        let bytes = self.code.bytes(original.ip()..original.next_ip());
        let flipped = (0..8 * OPCODE_BYTES.min(bytes.len())).map(|bit| {
            let mut bytes = bytes.to_vec();
            bytes[bit / 8] ^= 1 << (bit % 8);
            Decoder::with_ip(self.code.mode.bits(), &bytes, original.ip(), DecoderOptions::NONE)
                .decode()
        });
        let operands = |it: &Instruction| {
            let registers =
                (0..it.op_count()).map(|operand| it.op_register(operand).full_register());
            let address = (it.memory_base(), it.memory_index(), it.memory_displacement64());
            (Vec::from_iter(registers), address, it.near_branch_target())
        };
        let operation = |it: &Instruction| match it.mnemonic() {
            Mnemonic::Movss => Mnemonic::Movsd,
            Mnemonic::Movd => Mnemonic::Movq,
            mnemonic => mnemonic,
        };
        let size = |it: &Instruction| (it.op0_register().size(), it.memory_size().size());
        let (mut widths, mut conditions) = (Vec::new(), Vec::new());
        for other in flipped.filter(|it| !it.is_invalid() && operands(it) == operands(original)) {
            let codes = [original.condition_code(), other.condition_code()];
            if operation(&other) == operation(original) && size(&other) != size(original) {
                widths.push(other);
            } else if codes[0] != codes[1] && !codes.contains(&ConditionCode::None) {
                conditions.push(other);
            }
        }
        (widths, conditions)
    }
}
