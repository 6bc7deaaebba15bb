//! What a stretch of code stores. Addresses with one base are told apart by their offsets; those
//! with different bases may be the same, so their order is kept.

use std::collections::{BTreeMap, HashMap};

use super::circuit::{Bit, Circuit, Value};

type Byte = [Bit; 8];

/// Stores that follow one another and have one base.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stores {
    pub base: Value,
    pub bytes: BTreeMap<u64, Byte>,
}

/// The unknown bytes that have been loaded, by address and by the stores that came before.
pub type Loads = HashMap<(Value, u64, Vec<Stores>), Byte>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Memory(pub Vec<Stores>);

impl Memory {
    pub fn store(&mut self, circuit: &Circuit, address: &[Bit], value: &[Bit]) {
        let (base, offset) = circuit.split(address);
        let bytes = offsets(offset, address.len()).zip(value.as_chunks().0.iter().copied());
        match self.0.last_mut() {
            Some(last) if last.base == base => last.bytes.extend(bytes),
            _ => self.0.push(Stores { base, bytes: bytes.collect() }),
        }
    }

    /// Stops any access from being moved past this point.
    pub fn fence(&mut self) {
        self.0.push(Stores { base: Vec::new(), bytes: BTreeMap::new() });
    }

    pub fn load(
        &self,
        circuit: &mut Circuit,
        loads: &mut Loads,
        address: &[Bit],
        bits: usize,
    ) -> Value {
        let (base, offset) = circuit.split(address);
        let (own, earlier) = match self.0.split_last() {
            Some((last, earlier)) if last.base == base => (Some(&last.bytes), earlier),
            _ => (None, self.0.as_slice()),
        };
        let load_byte = |offset| {
            own.and_then(|bytes| bytes.get(&offset).copied()).unwrap_or_else(|| {
                let known = loads.entry((base.clone(), offset, earlier.to_vec()));
                *known.or_insert_with(|| std::array::from_fn(|_| circuit.unknown()))
            })
        };
        offsets(offset, address.len()).take(bits / 8).flat_map(load_byte).collect()
    }
}

pub fn offsets(first: u64, address_bits: usize) -> impl Iterator<Item = u64> {
    (0..).map(move |byte| first.wrapping_add(byte) & u64::MAX >> (64 - address_bits))
}
