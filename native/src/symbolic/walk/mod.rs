//! Runs code on symbols along one path, loops and all.
//!
//! This suits code whose every branch depends on a count or a stack address, and which otherwise
//! only moves data. With the count given and the stack's address a symbol, one walk stands for
//! every run that has that count. An instruction or a branch that this cannot settle ends the
//! walk, and nothing is proved.

mod snapshot;
mod word;

use iced_x86::{ConditionCode, Instruction, Mnemonic, OpKind, Register};

use snapshot::STACK_POINTER;
pub use snapshot::{Flags, STACK, Snapshot};
use word::{Half, Word};
pub use word::{Sum, Symbol, sum, word};

/// Where control goes from an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// To this address.
    To(Sum),
    /// To the handler of a failed BOUND.
    OutOfBounds,
}

impl Snapshot {
    /// Runs one instruction and then takes a signal. `stack_bytes` is the size of a stack, and its
    /// alignment. None if that is not modelled.
    pub fn step(&mut self, it: &Instruction, stack_bytes: i64) -> Option<Flow> {
        let next = (Symbol::ZERO, it.next_ip() as i64);
        let word_bytes = i64::from(self.bits / 8);
        let moves_a_word = i64::from(it.stack_pointer_increment().abs()) == word_bytes;
        let target = match it.mnemonic() {
            _ if it.has_segment_prefix() || it.has_lock_prefix() => return None,
            Mnemonic::Push if moves_a_word => {
                self.push(self.read(it, 0, self.bits)?).and(Some(next))?
            }
            Mnemonic::Pop if moves_a_word => {
                let value = self.pop(0)?;
                self.write(it, value, self.bits).and(Some(next))?
            }
            Mnemonic::Call if moves_a_word => {
                let target = sum(self.read(it, 0, self.bits)?, self.bits)?;
                self.push(word(next, self.bits)).and(Some(target))?
            }
            Mnemonic::Ret => {
                let released = it.try_immediate(0).unwrap_or(0) as i64;
                let is_whole = i64::from(it.stack_pointer_increment()) == word_bytes + released;
                sum(self.pop(released).filter(|_| is_whole)?, self.bits)?
            }
            Mnemonic::Bound if operand_bits(it) == Some(32) => {
                let ((symbol, offset), value) = (self.address(it)?, self.read(it, 0, 32)?);
                let [lower, upper] = [0, 4].map(|at| self.load((symbol, offset + at), 32));
                let is_below = self.compare(value, lower, 32).holds(ConditionCode::l)?;
                if is_below || self.compare(value, upper, 32).holds(ConditionCode::g)? {
                    return Some(Flow::OutOfBounds);
                }
                next
            }
            _ if it.is_jmp_short_or_near()
                || it.is_jmp_near_indirect()
                || it.is_jcc_short_or_near() =>
            {
                let target = sum(self.read(it, 0, self.bits)?, self.bits)?;
                if self.flags.holds(it.condition_code())? { target } else { next }
            }
            _ => self.compute(it, stack_bytes).and(Some(next))?,
        };
        self.take_signal().and(Some(Flow::To(target)))
    }

    fn compute(&mut self, it: &Instruction, stack_bytes: i64) -> Option<()> {
        use Mnemonic::*;
        if matches!(it.mnemonic(), Nop | Stc | Clc) {
            self.flags.carry =
                if it.mnemonic() == Nop { self.flags.carry } else { Some(it.mnemonic() == Stc) };
            return Some(());
        }
        if it.mnemonic() == Cmp && it.op0_register().size() == 1 {
            return self.compare_low_bytes(it);
        }
        let bits = operand_bits(it)?;
        let operand = |number| self.read(it, number, bits);
        let constant =
            |number| sum(operand(number)?, bits).filter(|it| it.0 == Symbol::ZERO).map(|it| it.1);
        let result = match it.mnemonic() {
            Mov => return self.write(it, operand(1)?, bits),
            Lea => return self.write(it, word(self.address(it)?, bits), bits),
            Cmp => {
                self.flags = self.compare(operand(0)?, operand(1)?, bits);
                return Some(());
            }
            Add | Dec => {
                let (symbol, offset) = sum(operand(0)?, bits)?;
                (symbol, offset.checked_add(if it.mnemonic() == Add { constant(1)? } else { -1 })?)
            }
            Neg => (Symbol::ZERO, constant(0)?.checked_neg()?),
            Or if constant(1)? == stack_bytes - 1 => {
                (Symbol::stack_end(sum(operand(0)?, bits)?.0.stack()?), -1)
            }
            // Only a conditional move has a condition and two operands.
            _ if it.condition_code() != ConditionCode::None && it.op_count() == 2 => {
                let chosen = operand(self.flags.holds(it.condition_code())?.into())?;
                return self.write(it, chosen, bits);
            }
            _ => return None,
        };
        // An addition of constants sets the flags as the matching subtraction does, but for carry.
        let subtraction = match it.mnemonic() {
            Add => constant(0).zip(constant(1).filter(|&it| it != i32::MIN.into()).map(|it| -it)),
            Dec => constant(0).zip(Some(1)),
            Neg => Some(0).zip(constant(0)),
            _ => None,
        };
        let flags = subtraction.map(|(left, right)| {
            self.compare(word((Symbol::ZERO, left), bits), word((Symbol::ZERO, right), bits), bits)
        });
        self.flags = flags.unwrap_or_default();
        self.flags.carry.take_if(|_| it.mnemonic() != Neg);
        self.write(it, word(result, bits), bits)
    }

    /// A register's low byte against memory: equal if the halves are, unequal if their parities are.
    fn compare_low_bytes(&mut self, it: &Instruction) -> Option<()> {
        let register = it.op0_register();
        let is_high = (Register::AH..=Register::BH).contains(&register);
        let left = *self.registers.get(register.full_register().number()).filter(|_| !is_high)?;
        let right = self.load(self.address(it).filter(|_| it.op1_kind() == OpKind::Memory)?, 32);
        let (left, right) = (sum(left, 32)?, sum(right, 32)?);
        let zero =
            (left == right).then_some(true).or(differ_in_parity(left, right).then_some(false));
        self.flags = Flags { zero, ..Flags::default() };
        Some(())
    }

    fn compare(&self, left: Word, right: Word, bits: u32) -> Flags {
        let Some((left, right)) = sum(left, bits).zip(sum(right, bits)) else {
            return Flags::default();
        };
        let ordered = |left: i64, right: i64| {
            let (difference, overflow) =
                (left << (64 - bits)).overflowing_sub(right << (64 - bits));
            (difference, overflow, (left as u64) < right as u64)
        };
        // No stack is in the last 65,536th of the positive words.
        let above_stacks = 0x7fff_8000 << (self.bits - 32);
        let (difference, overflow, carry) = match (left.0, right.0) {
            (Symbol::ZERO, Symbol::ZERO) => ordered(left.1, right.1),
            // A stack is positive, and being aligned it does not straddle a power of two.
            (STACK, STACK) => (left.1 - right.1, false, left.1 < right.1),
            (STACK, Symbol::ZERO) if right.1 >= above_stacks => (-1, false, true),
            _ if differ_in_parity(left, right) => {
                return Flags { zero: Some(false), ..Flags::default() };
            }
            _ => return Flags::default(),
        };
        let [carry, zero, sign, overflow] =
            [carry, difference == 0, difference < 0, overflow].map(Some);
        Flags { carry, zero, sign, overflow }
    }

    fn push(&mut self, value: Word) -> Option<()> {
        let top = (STACK, self.stack_offset(STACK_POINTER)? - i64::from(self.bits / 8));
        self.registers[STACK_POINTER] = word(top, self.bits);
        self.store(top, value, self.bits)
    }

    /// Pops a word, and then `released` more bytes.
    fn pop(&mut self, released: i64) -> Option<Word> {
        let top = self.stack_offset(STACK_POINTER)?;
        self.registers[STACK_POINTER] =
            word((STACK, top + i64::from(self.bits / 8) + released), self.bits);
        Some(self.load((STACK, top), self.bits))
    }

    fn address(&self, it: &Instruction) -> Option<Sum> {
        let value = |register: Register| match register {
            Register::None => Some((Symbol::ZERO, 0)),
            _ => sum(*self.registers.get(number(register, self.bits)?)?, self.bits),
        };
        let (base, index) = (value(it.memory_base())?, value(it.memory_index())?);
        let scale = i64::from(it.memory_index_scale());
        let symbol = match (base.0, index.0) {
            (symbol, Symbol::ZERO) => symbol,
            (Symbol::ZERO, symbol) if scale == 1 => symbol,
            _ => return None,
        };
        let displacement = i64::from(it.memory_displacement64() as i32);
        Some((symbol, base.1.checked_add(index.1.checked_mul(scale)?)?.checked_add(displacement)?))
    }

    fn read(&self, it: &Instruction, operand: u32, bits: u32) -> Option<Word> {
        let constant = |number: u64| word((Symbol::ZERO, number as i64), bits);
        Some(match it.op_kind(operand) {
            OpKind::Register => *self.registers.get(number(it.op_register(operand), bits)?)?,
            OpKind::Memory if it.memory_size().size() * 8 != bits as usize => return None,
            OpKind::Memory => self.load(self.address(it)?, bits),
            OpKind::NearBranch32 | OpKind::NearBranch64 => constant(it.near_branch_target()),
            _ => constant(it.try_immediate(operand).ok()?),
        })
    }

    /// Writes the first operand.
    fn write(&mut self, it: &Instruction, [low, high]: Word, bits: u32) -> Option<()> {
        if it.op0_kind() == OpKind::Memory {
            return self.store(self.address(it)?, [low, high], bits);
        }
        let register = self.registers.get_mut(number(it.op0_register(), bits)?)?;
        *register = [low, if bits == 64 { high } else { Half::Known(0) }];
        Some(())
    }
}

impl Flags {
    fn holds(self, code: ConditionCode) -> Option<bool> {
        use ConditionCode::*;
        let less = self.sign.zip(self.overflow).map(|(sign, overflow)| sign != overflow);
        let holds = match code {
            None => return Some(true),
            o | no => self.overflow?,
            b | ae => self.carry?,
            e | ne => self.zero?,
            be | a => self.carry? || self.zero?,
            s | ns => self.sign?,
            l | ge => less?,
            le | g => less? || self.zero?,
            p | np => return Option::None,
        };
        Some(holds != matches!(code, no | ae | ne | a | ns | ge | g))
    }
}

fn differ_in_parity(left: Sum, right: Sum) -> bool {
    let is_even = |symbol| matches!(symbol, STACK | Symbol::ZERO);
    is_even(left.0) && is_even(right.0) && (left.1 ^ right.1) & 1 == 1
}

fn number(register: Register, bits: u32) -> Option<usize> {
    (register.is_gpr() && register.size() * 8 == bits as usize).then(|| register.number())
}

/// The width of the first operand, if it is a word or half of one.
fn operand_bits(it: &Instruction) -> Option<u32> {
    let bytes = if it.op0_kind() == OpKind::Memory {
        it.memory_size().size()
    } else {
        it.op0_register().size()
    };
    matches!(bytes, 4 | 8).then_some(8 * bytes as u32)
}
