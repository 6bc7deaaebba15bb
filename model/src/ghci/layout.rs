//! From values to registers and stack words: `layoutNativeCall` and `assignArgumentsPos`.
//!
//! 1. In source order, each value takes the next register of its bank. Where floats overlap,
//!    F, D and vector registers share one counter.
//! 2. The first value that finds no register is spilled, and so is everything after it, even if
//!    other banks have room. The first spilled value lies nearest Sp.
//! 3. The interpreter keeps the register values on top of the spill, lowest bit nearest Sp.
//!
//! A result of one value or none uses a single-value frame and no `call_info`.

use std::fmt;

use super::call_info::{CallInfo, Version};
use super::flatten::Rep;
use super::target::{Bank, StgRegister, Target};
use super::types::{Prim, Type};

/// Where native code expects a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Location {
    /// In this register.
    Register(StgRegister),
    /// This many words above Sp.
    Spill(usize),
}

/// One value with its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placed {
    /// Its representation.
    pub rep: Rep,
    /// Its place in native code.
    pub location: Location,
}

/// Which way values travel under a `call_info`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// As the fields of a returned tuple.
    Return,
    /// As the arguments of a `foreign import prim`.
    Primcall,
}

/// Where every value of a type goes on one target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    target: &'static Target,
    /// The values, in source order.
    pub values: Vec<Placed>,
    /// The words that native code passes on the stack.
    pub spill_words: usize,
}

/// Why the bytecode compiler cannot handle a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    /// The compiler panics.
    #[error("the tuple spills {words} words, and bytecode can receive at most {largest}")]
    Spill {
        /// The spill.
        words: usize,
        /// The limit.
        largest: u64,
    },
    /// The compiler refuses.
    #[error("bytecode cannot take a vector as a lone result")]
    LoneVector,
    /// The compiler accepts it, and the program goes wrong.
    #[error("a vector in a register gets stack words but no bit in call_info")]
    VectorInRegister,
}

impl Layout {
    /// Lays out the values of `signature`.
    pub fn of(signature: &Type, target: &'static Target) -> Self {
        let mut used = [0; Bank::Xmm as usize + 1];
        let mut spill_words = 0;
        let place = |rep: Rep| {
            let bank = bank_for(rep, target);
            let used = &mut used[target.backing(bank) as usize];
            let location = if spill_words == 0 && usize::from(*used) < target.registers_in(bank) {
                *used += 1;
                Location::Register(StgRegister { bank, number: *used })
            } else {
                let offset = spill_words;
                spill_words += target.words(rep.bytes(target.word_bytes));
                Location::Spill(offset)
            };
            Placed { rep, location }
        };
        let values = signature.flatten().into_iter().map(place).collect();
        Self { target, values, spill_words }
    }

    /// `mkNativeCallInfoSig`. A primcall's spill field is zero, whatever is spilled.
    pub fn call_info(&self, transfer: Transfer) -> CallInfo {
        let bitmap = self.values.iter().filter_map(|value| self.bit(value)).map(|bit| 1 << bit);
        let spill = if transfer == Transfer::Return { self.spill_words } else { 0 };
        CallInfo::new(bitmap.sum(), spill as u64)
    }

    /// Indices into [`values`](Self::values), in the interpreter's order from Sp upwards.
    pub fn stack_order(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.values.len()).collect();
        order.sort_by_key(|&index| {
            let value = &self.values[index];
            (matches!(value.location, Location::Spill(_)), self.bit(value).unwrap_or(usize::MAX))
        });
        order
    }

    /// The stack words that `value` takes.
    pub fn words(&self, value: &Placed) -> usize {
        self.target.words(value.rep.bytes(self.target.word_bytes))
    }

    /// The collector's bitmap in the tuple or primcall BCO. Bit *i* describes slot 2 + *i* of the
    /// frame, and `true` means *not* a pointer.
    pub fn gc_bitmap(&self, transfer: Transfer) -> Vec<bool> {
        let header_words = if transfer == Transfer::Return { 1 } else { 2 };
        let mut bitmap = vec![true; header_words];
        for value in self.stack_order().into_iter().map(|index| &self.values[index]) {
            bitmap.resize(bitmap.len() + self.words(value), !value.rep.is_pointer());
        }
        bitmap
    }

    /// What stops bytecode from handling these values, if anything.
    pub fn limit(&self, transfer: Transfer, version: Version) -> Option<Limit> {
        let is_vector = |value: &Placed| matches!(value.rep, Rep::Vector(_));
        let in_register = |value: &&Placed| matches!(value.location, Location::Register(_));
        let largest = version.largest_received(self.target);
        match (transfer, self.values.as_slice()) {
            (Transfer::Return, [only]) if is_vector(only) => Some(Limit::LoneVector),
            (Transfer::Return, _) if self.spill_words as u64 > largest => {
                Some(Limit::Spill { words: self.spill_words, largest })
            }
            (_, all) => {
                all.iter().filter(in_register).any(is_vector).then_some(Limit::VectorInRegister)
            }
        }
    }

    /// The bit of `call_info` that `value` sets.
    pub fn bit(&self, value: &Placed) -> Option<usize> {
        match value.location {
            Location::Register(register) => self.target.bit(register),
            Location::Spill(_) => None,
        }
    }
}

fn bank_for(rep: Rep, target: &Target) -> Bank {
    match rep {
        Rep::Float => Bank::F,
        Rep::Double => Bank::D,
        Rep::Vector(_) => Bank::Xmm,
        Rep::Word64 if target.word_bytes < 8 => Bank::L,
        Rep::Lifted | Rep::Unlifted | Rep::Narrow(_) | Rep::Word | Rep::Word64 => Bank::R,
    }
}

/// One tuple for each word that the compiler can emit on `target` with a spill of at most `largest`.
///
/// Each bank fills from its first register, a spill starts with a value whose bank is full, and a
/// tuple has two or more values.
pub fn emittable_tuples(target: &Target, largest: usize) -> impl Iterator<Item = Type> + use<> {
    // A type for each bank that has registers of its own, or none at all. The narrowest come first.
    let banks = [
        (Prim::Int, Bank::R),
        (Prim::Float, Bank::F),
        (Prim::Double, Bank::D),
        (Prim::Int64, Bank::L),
    ];
    let is_used = |bank| target.backing(bank) == bank && (bank != Bank::L || target.word_bytes < 8);
    // Each way to fill the registers, with a type that would then be spilled.
    let mut fillings = vec![(Vec::new(), None)];
    for (prim, bank) in banks.into_iter().filter(|&(_, bank)| is_used(bank)) {
        let most = target.registers_in(bank);
        let extended = |(prims, spilled): &(Vec<Prim>, Option<Prim>), count| {
            (
                [prims.clone(), vec![prim; count]].concat(),
                spilled.or((count == most).then_some(prim)),
            )
        };
        fillings = fillings
            .iter()
            .flat_map(|it| (0..=most).map(move |count| extended(it, count)))
            .collect();
    }
    let mut tuples = Vec::new();
    for (prims, spilled) in fillings {
        tuples.push(prims.clone());
        let Some((first, rep)) = spilled.zip(spilled.and_then(Prim::rep)) else { continue };
        let width = target.words(rep.bytes(target.word_bytes));
        // All that follows a spilled value is spilled too, so one-word values make up the rest.
        let filler = if width == 1 { first } else { Prim::Int };
        let with_spill = |words| [prims.clone(), vec![first], vec![filler; words - width]].concat();
        tuples.extend((width..=largest).map(with_spill));
    }
    let tuple = |prims: Vec<Prim>| Type::tuple_of(prims.into_iter().map(Type::Prim).collect());
    tuples.into_iter().filter(|prims| prims.len() >= 2).map(tuple)
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Register(register) => register.fmt(f),
            Self::Spill(offset) => write!(f, "spill{offset}"),
        }
    }
}
