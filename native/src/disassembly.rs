//! Reads machine code back, for reports and for analysis.

use std::collections::BTreeMap;
use std::ops::Range;

use iced_x86::{
    Decoder, DecoderOptions, Encoder, FlowControl, Formatter, Instruction, InstructionInfoFactory,
    IntelFormatter, Register, SymbolResolver, SymbolResult,
};

use crate::host::cpu::{Gprs, Mode};
use crate::host::memory::Code;

/// Names for addresses.
pub type Symbols = BTreeMap<u64, String>;

/// Code in memory, seen as instructions.
#[derive(Clone, Copy)]
pub struct Disassembler<'a> {
    /// The code.
    pub code: &'a Code,
    /// Its instruction set.
    pub mode: Mode,
    /// The names of its routines, and of what they refer to.
    pub symbols: &'a Symbols,
}

impl<'a> Disassembler<'a> {
    /// The bytes at `addresses`, which must be in the code.
    pub fn bytes(&self, addresses: Range<u64>) -> &'a [u8] {
        let start = self.code.addresses().start;
        &self.code.bytes()[(addresses.start - start) as usize..(addresses.end - start) as usize]
    }

    /// The instruction at `address`, if that is in the code.
    pub fn decode(&self, address: u64) -> Option<Instruction> {
        let addresses = Some(self.code.addresses()).filter(|it| it.contains(&address))?;
        let bytes = self.bytes(address..addresses.end);
        Some(Decoder::with_ip(self.mode.bits(), bytes, address, DecoderOptions::NONE).decode())
    }

    /// `address` as a symbol and an offset, where it can be.
    pub fn locate(&self, address: u64) -> String {
        match self.symbols.range(..=address).next_back() {
            Some((&start, name)) if start == address => name.clone(),
            Some((start, name)) if self.code.addresses().contains(&address) => {
                format!("{name}+{:#x}", address - start)
            }
            _ => format!("{address:#x}"),
        }
    }

    /// `instruction` in Intel syntax.
    pub fn text(&self, instruction: &Instruction) -> String {
        self.format(instruction, |at| self.is_known(at).then(|| self.locate(at)))
    }

    /// As [`text`](Self::text), but the same wherever the code lies and whatever lies around it:
    /// an address that has no name of its own is written `...`.
    pub fn text_without_addresses(&self, instruction: &Instruction) -> String {
        let is_relative = |at| {
            at == instruction.near_branch_target()
                || instruction.is_ip_rel_memory_operand()
                    && at == instruction.ip_rel_memory_address()
        };
        self.format(instruction, |at| {
            let is_address = at != 0 && is_relative(at) || self.is_known(at);
            is_address.then(|| self.symbols.get(&at).map_or("...", String::as_str).to_owned())
        })
    }

    fn is_known(&self, address: u64) -> bool {
        self.code.addresses().contains(&address) || self.symbols.contains_key(&address)
    }

    fn format(&self, instruction: &Instruction, name: impl Fn(u64) -> Option<String>) -> String {
        let mentioned = [
            instruction.near_branch_target(),
            instruction.memory_displacement64(),
            instruction.try_immediate(0).unwrap_or_default(),
            instruction.try_immediate(1).unwrap_or_default(),
        ];
        let names = mentioned.into_iter().filter_map(|at| Some((at, name(at)?)));
        let mut formatter =
            IntelFormatter::with_options(Some(Box::new(Names(names.collect()))), None);
        let options = formatter.options_mut();
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_uppercase_hex(false);
        options.set_show_branch_size(false);
        options.set_branch_leading_zeros(false);
        options.set_space_after_operand_separator(true);
        let mut text = String::new();
        formatter.format(instruction, &mut text);
        text
    }

    /// One line of a listing: where the instruction is, and what it is.
    pub fn line(&self, address: u64) -> String {
        let text = self.decode(address).map(|instruction| self.text(&instruction));
        format!("{:<26} {}", self.locate(address), text.as_deref().unwrap_or("(not code)"))
    }

    /// The instructions that direct jumps, calls and falling through reach from `entries`, by
    /// address. Those in `ends` are not entered.
    pub fn reachable(
        &self,
        entries: impl IntoIterator<Item = u64>,
        ends: &[u64],
    ) -> BTreeMap<u64, Instruction> {
        let mut found = BTreeMap::new();
        let mut pending: Vec<_> = entries.into_iter().collect();
        while let Some(address) = pending.pop() {
            if found.contains_key(&address) || ends.contains(&address) {
                continue;
            }
            if let Some(instruction) = self.decode(address) {
                pending.extend(successors(&instruction));
                found.insert(address, instruction);
            }
        }
        found
    }

    /// Where the indirect jump at `address` goes, given the registers and a way to read memory.
    pub fn jump_target(
        &self,
        address: u64,
        gprs: &Gprs,
        read: impl Fn(u64) -> Option<u64>,
    ) -> Option<u64> {
        let jump =
            self.decode(address).filter(|it| it.flow_control() == FlowControl::IndirectBranch)?;
        let value = |register: Register| {
            Some(if register.is_gpr() { gprs[register.full_register().number()] } else { 0 })
        };
        if jump.op0_register() != Register::None {
            return value(jump.op0_register());
        }
        jump.virtual_address(0, 0, |register, _, _| value(register)).and_then(read)
    }
}

/// Makes iced-x86 build its lazy tables now. A worker that was forked while another thread was
/// building them could never use them.
pub(crate) fn build_tables() {
    let instruction = Decoder::new(64, &[0x90], DecoderOptions::NONE).decode();
    Encoder::new(64).encode(&instruction, 0).ok();
    std::hint::black_box(InstructionInfoFactory::new().info(&instruction));
    IntelFormatter::new().format(&instruction, &mut String::new());
}

/// Where control can go from `instruction`, as far as the instruction itself says.
pub fn successors(instruction: &Instruction) -> impl Iterator<Item = u64> + use<> {
    use FlowControl::*;
    let flow = instruction.flow_control();
    let falls_through = matches!(flow, Next | ConditionalBranch | Call | IndirectCall);
    let target = Some(instruction.near_branch_target()).filter(|&target| target != 0);
    falls_through.then(|| instruction.next_ip()).into_iter().chain(target)
}

struct Names(Symbols);

impl SymbolResolver for Names {
    fn symbol(
        &mut self,
        _: &Instruction,
        _: u32,
        _: Option<u32>,
        address: u64,
        _: u32,
    ) -> Option<SymbolResult<'_>> {
        self.0.get(&address).map(|name| SymbolResult::with_str(address, name))
    }
}
