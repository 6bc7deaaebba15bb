//! Code and data that are laid out but not yet placed. Each executor maps a copy of its own,
//! with one symbol redirected to an exit of that executor. The copy lies above 4 GiB, unless the code
//! holds 32-bit absolute addresses.

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use crate::disassembly::{Disassembler, Symbols};
use crate::host::cpu::Mode;
use crate::host::memory::{Code, Data, Region};

/// Each undefined symbol gets this much zeroed memory, which cannot be executed.
const UNDEFINED_BYTES: usize = 1024;
const JUMP_BYTES: u64 = 5;
const JUMP: u8 = 0xe9;
const HALT: u8 = 0xf4;
/// Room for a jump that reaches any address.
const PAD_BYTES: usize = 16;

/// Machine code with named entry points.
#[derive(Clone, Default)]
pub struct Binary {
    pub(crate) bytes: Vec<u8>,
    /// The bytes from here on are writable.
    pub(crate) writable_from: usize,
    pub(crate) fixups: Vec<Fixup>,
    pub(crate) defined: HashMap<String, usize>,
    pub(crate) undefined: Vec<String>,
}

/// A field that depends on where things are placed.
#[derive(Clone, Copy)]
pub(crate) struct Fixup {
    pub at: usize,
    pub field: Field,
    pub target: Target,
    pub addend: i64,
}

#[derive(Clone, Copy)]
pub(crate) enum Field {
    Absolute64,
    Absolute32,
    Relative64,
    Relative32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Target {
    Offset(usize),
    Undefined(usize),
    Absolute(u64),
}

impl Field {
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::Absolute64 | Self::Relative64 => 8,
            Self::Absolute32 | Self::Relative32 => 4,
        }
    }
}

impl Binary {
    /// Position-independent `code`, with the offset of each symbol in it.
    pub fn from_code(
        code: impl Into<Vec<u8>>,
        symbols: impl IntoIterator<Item = (impl Into<String>, usize)>,
    ) -> Self {
        let bytes: Vec<u8> = code.into();
        let defined = symbols.into_iter().map(|(name, offset)| (name.into(), offset)).collect();
        Self { writable_from: usize::MAX, bytes, defined, ..Self::default() }
    }

    /// The offset of a symbol that the binary defines.
    pub fn offset_of(&self, symbol: &str) -> Option<usize> {
        self.defined.get(symbol).copied().filter(|&offset| offset <= self.bytes.len())
    }

    /// Maps the binary, with a landing pad for each of `exits`. Every jump to `intercepted` goes
    /// to the last of them. `entries` are the symbols that will be run, whose code must stay whole.
    pub fn map(&self, intercepted: &str, exits: &[u64], entries: &[String]) -> io::Result<Mapped> {
        let is_absolute = self.fixups.iter().any(|it| matches!(it.field, Field::Absolute32));
        let region = if is_absolute { Region::Low } else { Region::High };
        let code = Code::within(region, self.bytes.len() + JUMP_BYTES as usize)?;
        let undefined = Data::within(region, self.undefined.len() * UNDEFINED_BYTES)?;
        let (near, far) = exits.split_last().expect("there is an exit to intercept with");
        let pads = [Pads::new(Region::High, far)?, Pads::new(region, &[*near])?];
        let (base, exit) = (code.addresses().start, pads[1].address(0));
        let resolve = |target| match target {
            Target::Offset(offset) => base + offset as u64,
            Target::Undefined(index) if self.undefined[index] == intercepted => exit,
            Target::Undefined(index) => {
                undefined.addresses().start + (index * UNDEFINED_BYTES) as u64
            }
            Target::Absolute(address) => address,
        };
        let mut bytes = self.bytes.clone();
        for &Fixup { at, field, target, addend } in &self.fixups {
            let mut value = resolve(target).wrapping_add_signed(addend);
            if let Field::Relative32 | Field::Relative64 = field {
                value = value.wrapping_sub(base + at as u64);
            }
            bytes[at..at + field.bytes()].copy_from_slice(&value.to_le_bytes()[..field.bytes()]);
        }
        let defined = self
            .defined
            .keys()
            .filter_map(|name| Some((name, Target::Offset(self.offset_of(name)?))));
        let all = defined.chain(self.undefined.iter().zip((0..).map(Target::Undefined)));
        let addresses: HashMap<_, _> =
            all.map(|(name, target)| (name.clone(), resolve(target))).collect();

        let mut mapped = Mapped {
            symbols: name_addresses(&addresses, entries),
            addresses,
            code,
            undefined,
            landings: (0..far.len()).map(|it| pads[0].address(it)).chain([exit]).collect(),
            _pads: pads,
            halt: None,
        };
        mapped.code.write(base, &bytes)?;
        if let Some(offset) = self.offset_of(intercepted) {
            mapped.intercept(base + offset as u64, exit, entries)?;
        }
        let read_only = self.writable_from.min((mapped.code.addresses().end - base) as usize);
        mapped.code.seal(read_only)?;
        Ok(mapped)
    }
}

/// One name for each address. Among aliases an entry wins, and then the first in order.
fn name_addresses(addresses: &HashMap<String, u64>, entries: &[String]) -> Symbols {
    let mut names: Vec<_> = addresses.iter().collect();
    names.sort_unstable_by(|one, other| other.cmp(one));
    let entries = entries.iter().rev().filter_map(|name| addresses.get_key_value(name));
    names.into_iter().chain(entries).map(|(name, &address)| (address, name.clone())).collect()
}

/// A [`Binary`] in memory.
pub struct Mapped {
    /// Its code and data.
    pub code: Code,
    /// A name for each address that has one.
    pub symbols: Symbols,
    addresses: HashMap<String, u64>,
    undefined: Data,
    /// The address at which the binary takes each exit.
    pub landings: Vec<u64>,
    _pads: [Pads; 2],
    halt: Option<u64>,
}

/// Landing pads: jumps to the exits, which are too far away for a 32-bit displacement. They change
/// no register and no flag.
struct Pads(Code);

impl Pads {
    fn new(region: Region, targets: &[u64]) -> io::Result<Self> {
        const JUMP_THROUGH_NEXT_WORD: [u8; 8] = [0xff, 0x25, 2, 0, 0, 0, HALT, HALT];
        let mut pads = Self(Code::within(region, targets.len() * PAD_BYTES)?);
        for (number, target) in targets.iter().enumerate() {
            let pad = [JUMP_THROUGH_NEXT_WORD, target.to_le_bytes()];
            pads.0.write(pads.address(number), pad.as_flattened())?;
        }
        pads.0.seal(1)?;
        Ok(pads)
    }

    fn address(&self, number: usize) -> u64 {
        self.0.addresses().start + (number * PAD_BYTES) as u64
    }
}

impl Mapped {
    /// The address of a symbol that the binary defines or refers to.
    pub fn address_of(&self, symbol: &str) -> Option<u64> {
        self.addresses.get(symbol).copied()
    }

    /// Where the undefined symbols are.
    pub fn undefined_addresses(&self) -> Range<u64> {
        self.undefined.addresses()
    }

    /// If the intercepted symbol had no room for a jump, its address, where HLT now stands. A fault
    /// there means that the code took the last exit.
    pub fn halt(&self) -> Option<u64> {
        self.halt
    }

    /// The code as instructions.
    pub fn disassembler(&self) -> Disassembler<'_> {
        Disassembler { code: &self.code, mode: Mode::Long, symbols: &self.symbols }
    }

    /// A shared library jumps straight to its own symbols, so only a patch intercepts one.
    fn intercept(&mut self, at: u64, exit: u64, entries: &[String]) -> io::Result<()> {
        let rest = at + 1..at + JUMP_BYTES;
        let live = self
            .disassembler()
            .reachable(entries.iter().filter_map(|it| self.address_of(it)), &[at]);
        if live.range(rest.clone()).next().is_some() || self.symbols.range(rest).next().is_some() {
            self.halt = Some(at);
            return self.code.write(at, &[HALT]);
        }
        let distance = exit.wrapping_sub(at + JUMP_BYTES) as u32;
        self.code.write(at, &[&[JUMP][..], &distance.to_le_bytes()].concat())
    }
}
