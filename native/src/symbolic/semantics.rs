//! Runs straight-line code on circuits in place of numbers.

use std::ops::Range;

use iced_x86::{ConditionCode, Instruction, Mnemonic, OpKind, Register};

use super::circuit::{Bit, Circuit, Value, as_constant, constant};
use super::memory::{Loads, Memory};

/// Every bit of the machine has a place: the general registers, the xmm registers, then the flags.
pub const PLACES: usize = FLAGS.end;
pub const FLAGS: Range<usize> = CARRY..OVERFLOW + 1;
const CARRY: usize = 16 * 64 + 16 * 128;
const PARITY: usize = CARRY + 1;
const ZERO: usize = CARRY + 2;
const SIGN: usize = CARRY + 3;
const OVERFLOW: usize = CARRY + 4;
const STACK_POINTER: usize = 4;

pub fn gpr(number: usize, bits: usize) -> Range<usize> {
    64 * number..64 * number + bits
}

pub fn xmm(number: usize, bits: usize) -> Range<usize> {
    1024 + 128 * number..1024 + 128 * number + bits
}

fn places(register: Register) -> Option<Range<usize>> {
    let (number, bits) = (register.full_register().number(), 8 * register.size());
    match register {
        Register::AH | Register::CH | Register::DH | Register::BH => {
            Some(64 * number + 8..64 * number + 16)
        }
        _ if register.is_gpr() => Some(gpr(number, bits)),
        _ => (register.is_xmm() && number < 16).then(|| xmm(number, bits)),
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct State {
    pub bits: Value,
    pub memory: Memory,
}

/// A way out of the code that was run.
#[derive(Clone)]
pub struct Departure {
    /// When it is taken, if no earlier one was.
    pub condition: Bit,
    pub target: Value,
    /// The instruction that takes it.
    pub from: u64,
    pub state: State,
}

pub struct Interpreter {
    pub circuit: Circuit,
    pub loads: Loads,
    /// Every address that was read or written.
    pub addresses: Value,
    pub word_bits: usize,
    /// Two bases, such that no store through the second changes a load through the first.
    pub apart: Option<(Value, Value)>,
    state: State,
}

impl Interpreter {
    pub fn new(circuit: Circuit, word_bits: usize) -> Self {
        let state = State { bits: Vec::new(), memory: Memory::default() };
        Self { circuit, loads: Loads::new(), addresses: Vec::new(), word_bits, apart: None, state }
    }

    /// Runs consecutive `instructions`. None if one is not modelled.
    pub fn run(&mut self, start: State, instructions: &[Instruction]) -> Option<Vec<Departure>> {
        self.state = start;
        let mut departures = Vec::new();
        let last = instructions.last()?;
        for instruction in instructions {
            let stack_pointer = self.state.bits[gpr(STACK_POINTER, 64)].to_vec();
            let jump = self.step(instruction)?;
            // What a signal may overwrite depends on the stack pointer.
            if self.state.bits[gpr(STACK_POINTER, 64)] != stack_pointer {
                self.state.memory.fence();
            }
            if let Some((condition, target)) = jump.filter(|jump| jump.0 != Bit::ZERO) {
                let (from, state) = (instruction.ip(), self.state.clone());
                departures.push(Departure { condition, target, from, state });
                if condition == Bit::ONE {
                    return Some(departures);
                }
            }
        }
        let (target, state) = (constant(last.next_ip(), self.word_bits), self.state.clone());
        departures.push(Departure { condition: Bit::ONE, target, from: last.ip(), state });
        Some(departures)
    }

    /// Gives the condition and the target, if the instruction can jump.
    fn step(&mut self, it: &Instruction) -> Option<Option<(Bit, Value)>> {
        use Mnemonic::*;
        if it.has_lock_prefix() || it.is_string_instruction() || it.has_segment_prefix() {
            return None;
        }
        let size = operand_bits(it, 0);
        match it.mnemonic() {
            Nop => {}
            Mov | Movzx | Movups => {
                let mut value = self.read(it, 1, size)?;
                value.resize(size, Bit::ZERO);
                self.write(it, 0, value)?;
            }
            Movss | Movsd | Movd | Movq => self.move_scalar(it)?,
            Lea => {
                let address = self.address(it)?;
                self.write(it, 0, address.get(..size)?.to_vec())?;
            }
            Xchg if it.op_kinds().all(|kind| kind == OpKind::Register) => {
                let (one, other) = (self.read(it, 0, size)?, self.read(it, 1, size)?);
                self.write(it, 0, other).and(self.write(it, 1, one))?;
            }
            Add | Sub | Cmp | And | Or | Xor | Test | Shl | Shr | Neg => {
                let result = self.compute(it, size)?;
                if !matches!(it.mnemonic(), Cmp | Test) {
                    self.write(it, 0, result)?;
                }
            }
            Stc => self.state.bits[CARRY] = Bit::ONE,
            Clc => self.state.bits[CARRY] = Bit::ZERO,
            _ => return self.step_control(it),
        }
        Some(None)
    }

    fn step_control(&mut self, it: &Instruction) -> Option<Option<(Bit, Value)>> {
        let bits = self.word_bits;
        let moves_a_word = it.stack_pointer_increment().unsigned_abs() as usize == bits / 8;
        match it.mnemonic() {
            Mnemonic::Push if moves_a_word => {
                self.read(it, 0, bits).map(|value| self.push(&value))?
            }
            Mnemonic::Pop if moves_a_word => {
                let value = self.pop();
                self.write(it, 0, value)?;
            }
            Mnemonic::Ret if moves_a_word => return Some(Some((Bit::ONE, self.pop()))),
            Mnemonic::Call if moves_a_word => {
                let target = self.read(it, 0, bits)?;
                self.push(&constant(it.next_ip(), bits));
                return Some(Some((Bit::ONE, target)));
            }
            _ if it.is_jmp_short_or_near()
                || it.is_jmp_near_indirect()
                || it.is_jcc_short_or_near() =>
            {
                let target = self.read(it, 0, bits).filter(|target| target.len() == bits)?;
                return Some(Some((self.condition(it.condition_code()), target)));
            }
            // Only a conditional move has a condition and two operands.
            _ if it.condition_code() != ConditionCode::None && it.op_count() == 2 => {
                let (condition, size) = (self.condition(it.condition_code()), operand_bits(it, 0));
                let pairs = self.read(it, 1, size)?.into_iter().zip(self.read(it, 0, size)?);
                let chosen =
                    pairs.map(|(yes, no)| self.circuit.choose(condition, yes, no)).collect();
                self.write(it, 0, chosen)?;
            }
            _ => return None,
        }
        Some(None)
    }

    fn move_scalar(&mut self, it: &Instruction) -> Option<()> {
        let bits = if matches!(it.mnemonic(), Mnemonic::Movss | Mnemonic::Movd) { 32 } else { 64 };
        let mut value = self.read(it, 1, bits)?.get(..bits)?.to_vec();
        let merges = matches!(it.mnemonic(), Mnemonic::Movss | Mnemonic::Movsd)
            && it.op_kinds().all(|kind| kind == OpKind::Register);
        if !merges {
            value.resize(operand_bits(it, 0), Bit::ZERO);
        }
        self.write(it, 0, value)
    }

    /// The result of an arithmetic instruction, whose flags it sets.
    fn compute(&mut self, it: &Instruction, size: usize) -> Option<Value> {
        use Mnemonic::*;
        let first = self.read(it, 0, size)?;
        let (one, other) = match it.mnemonic() {
            Neg => (constant(0, size), first),
            _ => (first, self.read(it, 1, size)?),
        };
        let (circuit, top) = (&mut self.circuit, size - 1);
        let mut bitwise = |gate: fn(&mut Circuit, Bit, Bit) -> Bit| {
            let bits = one.iter().zip(&other).map(|(&one, &other)| gate(circuit, one, other));
            (bits.collect(), Bit::ZERO, Bit::ZERO)
        };
        let (result, carry, overflow): (Value, _, _) = match it.mnemonic() {
            And | Test => bitwise(Circuit::and),
            Or => bitwise(Circuit::or),
            Xor => bitwise(Circuit::xor),
            Shl | Shr => {
                let count = as_constant(&other)? as usize % size.max(32);
                if count == 0 || count >= size {
                    return (count == 0).then_some(one);
                }
                let zeros = constant(0, count);
                let (result, carry) = match it.mnemonic() {
                    Shl => ([&zeros, &one[..size - count]].concat(), one[size - count]),
                    _ => ([&one[count..], &zeros].concat(), one[count - 1]),
                };
                let overflow = match count {
                    1 => circuit.xor(one[top], result[top]),
                    _ => circuit.unknown(),
                };
                (result, carry, overflow)
            }
            operation => {
                let borrow = if operation == Add { Bit::ZERO } else { Bit::ONE };
                let addend = Vec::from_iter(other.iter().map(|&bit| circuit.xor(bit, borrow)));
                let (sum, carries) = circuit.add(&one, &addend, borrow);
                let step = as_constant(&other)
                    .map(|it| if operation == Add { it } else { it.wrapping_neg() });
                let sum = step.map_or(sum, |step| circuit.displace(&one, step));
                (
                    sum,
                    circuit.xor(carries[top], borrow),
                    circuit.xor(carries[top], carries[top - 1]),
                )
            }
        };
        let parity = result[..8].iter().fold(Bit::ONE, |even, &bit| circuit.xor(even, bit));
        let zero = result.iter().fold(Bit::ONE, |zero, &bit| circuit.and(zero, !bit));
        self.state.bits[FLAGS].copy_from_slice(&[carry, parity, zero, result[top], overflow]);
        Some(result)
    }

    fn condition(&mut self, code: ConditionCode) -> Bit {
        use ConditionCode::*;
        let [carry, parity, zero, sign, overflow] =
            [CARRY, PARITY, ZERO, SIGN, OVERFLOW].map(|flag| self.state.bits[flag]);
        let less = self.circuit.xor(sign, overflow);
        let holds = match code {
            None => return Bit::ONE,
            o | no => overflow,
            b | ae => carry,
            e | ne => zero,
            be | a => self.circuit.or(carry, zero),
            s | ns => sign,
            p | np => parity,
            l | ge => less,
            le | g => self.circuit.or(less, zero),
        };
        if matches!(code, no | ae | ne | a | ns | np | ge | g) { !holds } else { holds }
    }

    fn push(&mut self, value: &[Bit]) {
        let top = self.move_stack_pointer(-1);
        self.state.memory.store(&self.circuit, &top, value);
    }

    fn pop(&mut self) -> Value {
        let top = self.move_stack_pointer(0);
        self.move_stack_pointer(1);
        self.state.memory.load(&mut self.circuit, &mut self.loads, &top, self.word_bits)
    }

    fn move_stack_pointer(&mut self, words: i64) -> Value {
        let bits = &mut self.state.bits[gpr(STACK_POINTER, self.word_bits)];
        let moved = self.circuit.displace(bits, (words * self.word_bits as i64 / 8) as u64);
        bits.copy_from_slice(&moved);
        self.addresses.extend(&moved);
        moved
    }

    fn address(&mut self, it: &Instruction) -> Option<Value> {
        let bits = self.word_bits;
        let value = |register| match register {
            Register::None | Register::RIP => Some(constant(0, bits)),
            _ => Some(self.state.bits[places(register).filter(|it| it.len() == bits)?].to_vec()),
        };
        let (mut address, index) = (value(it.memory_base())?, value(it.memory_index())?);
        if it.memory_index() != Register::None {
            let scaled = [constant(0, it.memory_index_scale().ilog2() as usize), index].concat();
            address = self.circuit.add(&address, &scaled, Bit::ZERO).0;
        }
        Some(self.circuit.displace(&address, it.memory_displacement64()))
    }

    fn accessed(&mut self, it: &Instruction) -> Option<Value> {
        self.address(it).inspect(|address| self.addresses.extend(address))
    }

    /// A constant is given `bits` bits; anything else has its own size.
    fn read(&mut self, it: &Instruction, operand: u32, bits: usize) -> Option<Value> {
        Some(match it.op_kind(operand) {
            OpKind::Register => self.state.bits[places(it.op_register(operand))?].to_vec(),
            OpKind::Memory => {
                let (address, bits) = (self.accessed(it)?, operand_bits(it, operand));
                let mut memory = self.state.memory.clone();
                if let Some((loaded, stored)) = &self.apart
                    && self.circuit.split(&address).0 == *loaded
                {
                    memory.0.retain(|stores| stores.base != *stored);
                }
                memory.load(&mut self.circuit, &mut self.loads, &address, bits)
            }
            OpKind::NearBranch32 | OpKind::NearBranch64 => constant(it.near_branch_target(), bits),
            _ => constant(it.try_immediate(operand).ok()?, bits),
        })
    }

    fn write(&mut self, it: &Instruction, operand: u32, mut value: Value) -> Option<()> {
        if it.op_kind(operand) == OpKind::Memory {
            let address = self.accessed(it)?;
            self.state.memory.store(&self.circuit, &address, &value);
            return Some(());
        }
        if it.op_register(operand).is_gpr32() {
            value.resize(64, Bit::ZERO);
        }
        let first = places(it.op_register(operand))?.start;
        self.state.bits[first..first + value.len()].copy_from_slice(&value);
        Some(())
    }
}

fn operand_bits(it: &Instruction, operand: u32) -> usize {
    8 * match it.op_kind(operand) {
        OpKind::Memory => it.memory_size().size(),
        _ => it.op_register(operand).size(),
    }
}
