//! Proves that a mutant cannot change what a routine does, from the instructions alone. It never
//! runs them and never asks the oracle, so a blind spot of the oracle cannot excuse a mutant.
//!
//! The code is cut into blocks that are entered only at the top. Two analyses of the original give,
//! for the start of each block, the bits whose value is known and the bits that are still needed.
//! The mutant's block is then run on unknown bits, with and without the change. It is equivalent if
//! both versions leave for the same places under the same conditions, with the same stores and the
//! same value in every needed bit.
//!
//! An instruction that the prover does not model needs every bit and makes none known. That a changed
//! load cannot fault is not proved; the sweep that the mutant has survived shows it.

mod circuit;
mod memory;
mod semantics;
pub(crate) mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;

use iced_x86::{FlowControl, Instruction, Mnemonic};

use crate::disassembly::{Disassembler, successors};
use crate::mutation::Mutant;
use circuit::{Bit, Circuit, Value, as_constant};
use memory::Memory;
use semantics::{Departure, FLAGS, Interpreter, PLACES, State, gpr, xmm};

/// A *need* says when a bit of state matters. It is a mask over the [`SteeringWord`]: the bit matters
/// if the word has any bit of the mask, as R2 does if `call_info` has bit 1. This need is for a bit
/// that matters whatever the word.
const ALWAYS: u32 = 1 << 31;
const FRAME_POINTER: usize = 5;
/// The circuit's inputs are the bits of the registers and flags, then those of the steering word,
/// then those of the frame's address.
const WORD: Range<usize> = PLACES..PLACES + 64;
const FRAME: Range<usize> = WORD.end..WORD.end + 64;

/// What the code's surroundings give it and need of it.
pub struct Contract {
    /// Where it is entered, each with the distance of rbp from the frame, if that is fixed.
    pub entries: Vec<(u64, Option<i64>)>,
    /// The word in the frame that steers the code, if there is one.
    pub word: Option<SteeringWord>,
    /// What matters when the instruction at this address leaves the code.
    pub live: Box<dyn Fn(u64) -> Vec<Live>>,
    /// Bytes that do not matter when control leaves, counted from rbp.
    pub padding: Range<u64>,
}

/// A word in the frame that decides what the code does.
#[derive(Clone, Copy)]
pub struct SteeringWord {
    /// Its offset in the frame.
    pub offset: u64,
    /// The bits that it may have.
    pub legal: u64,
    /// A register that, on entry, points at memory apart from the frame.
    pub table: usize,
}

/// Bits that matter when control leaves.
pub struct Live(Range<usize>, u32);

impl Live {
    /// The arithmetic flags.
    pub const FLAGS: Self = Self(FLAGS, ALWAYS);

    /// The low `bits` of a general register.
    pub fn gpr(number: u8, bits: usize) -> Self {
        Self(gpr(number.into(), bits), ALWAYS)
    }

    /// The low `bits` of an xmm register.
    pub fn xmm(number: u8, bits: usize) -> Self {
        Self(xmm(number.into(), bits), ALWAYS)
    }

    /// The same bits, but only if the steering word has this bit.
    pub fn if_word_has(self, bit: usize) -> Self {
        Self(self.0, 1 << bit)
    }
}

/// Why a mutant is equivalent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// It computes every bit as the original does.
    SameResult,
    /// What it changes is never read again.
    Dead,
    /// One of those two holds for every legal steering word, in the registers that the word names.
    ForLegalWords,
    /// It leaves the same live words, on each path that any count can take.
    OnEveryPath,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::SameResult => "computes the same bits",
            Self::Dead => "changes only dead bits or padding",
            Self::ForLegalWords => "changes nothing live, for any legal word",
            Self::OnEveryPath => "leaves the same live words on every path, for every count",
        })
    }
}

/// What holds at the start of a block on every path.
#[derive(Clone, PartialEq)]
struct Facts {
    /// The bits that are known to be a constant, or a bit of the steering word.
    bits: Vec<Option<Bit>>,
    /// Each general register's distance from the frame.
    distances: [Option<u64>; 16],
    /// Whether the word, and the register that points at the table, are as on entry.
    is_word_intact: bool,
}

impl Facts {
    fn none() -> Self {
        Self { bits: vec![None; PLACES], distances: [None; 16], is_word_intact: false }
    }

    fn shared_with(&self, other: &Self) -> Self {
        let bits =
            self.bits.iter().zip(&other.bits).map(|(one, other)| one.filter(|_| one == other));
        Self {
            bits: bits.collect(),
            distances: std::array::from_fn(|it| {
                self.distances[it].filter(|_| self.distances[it] == other.distances[it])
            }),
            is_word_intact: self.is_word_intact && other.is_word_intact,
        }
    }
}

/// The analyses of one routine.
pub struct Prover {
    contract: Contract,
    word_bits: usize,
    blocks: BTreeMap<u64, Vec<Instruction>>,
    facts: BTreeMap<u64, Facts>,
    needs: BTreeMap<u64, Vec<u32>>,
}

impl Prover {
    /// Analyses the instructions at `addresses`. Any other address is outside the code.
    pub fn new(code: Disassembler, addresses: &BTreeSet<u64>, contract: Contract) -> Self {
        let (word_bits, none) = (code.mode.bits() as usize, BTreeMap::new);
        let mut prover = Self {
            contract,
            word_bits,
            blocks: BTreeMap::new(),
            facts: none(),
            needs: BTreeMap::new(),
        };
        prover.cut(addresses.iter().filter_map(|&address| code.decode(address)).collect());
        prover.find_facts();
        prover.find_needs();
        prover
    }

    /// Whether anything but the instruction before it leads to `address`.
    pub fn is_joined(&self, address: u64, from: &Instruction) -> bool {
        let is_target = |it: &Instruction| it.near_branch_target() == address;
        !matches!(from.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch)
            || self.contract.entries.iter().any(|entry| entry.0 == address)
            || self.blocks.values().flatten().any(is_target)
    }

    /// Why `mutant` is equivalent to the original `code`, if that can be proved.
    pub fn excuse(&self, code: Disassembler, mutant: &Mutant) -> Option<Reason> {
        let (start, original) = self.blocks.range(..=mutant.address).next_back()?;
        if original.last()?.next_ip() < mutant.end() {
            return None;
        }
        let before = original.iter().filter(|it| it.ip() < mutant.address).copied();
        let after = original.iter().filter(|it| it.ip() >= mutant.end()).copied();
        // Without its jump, a block may slide over alignment to where the jump went.
        let onwards =
            std::iter::successors(original.last().copied(), |it| code.decode(it.next_ip()));
        let is_padding = |it: &Instruction| {
            it.mnemonic() == Mnemonic::Nop && !self.blocks.contains_key(&it.ip())
        };
        let padding = onwards.skip(1).take_while(is_padding);
        let changed =
            before.chain(mutant.instructions(self.word_bits as u32)).chain(after).chain(padding);
        let changed = Vec::from_iter(changed);
        [Reason::SameResult, Reason::Dead, Reason::ForLegalWords].into_iter().find(|&reason| {
            let facts = self.facts.get(start).filter(|_| reason == Reason::ForLegalWords);
            let (mut interpreter, state) = self.start(facts.unwrap_or(&Facts::none()));
            let runs =
                interpreter.run(state.clone(), original).zip(interpreter.run(state, &changed));
            runs.is_some_and(|(ours, theirs)| {
                let is_alike =
                    |(one, other)| self.is_alike(&interpreter.circuit, one, other, reason);
                ours.len() == theirs.len() && ours.iter().zip(&theirs).all(is_alike)
            })
        })
    }

    fn is_alike(
        &self,
        circuit: &Circuit,
        one: &Departure,
        other: &Departure,
        reason: Reason,
    ) -> bool {
        if one.condition != other.condition || one.target != other.target {
            return false;
        }
        if reason == Reason::SameResult {
            return one.state == other.state;
        }
        let is_ruled_out = |need: u32| {
            need.is_power_of_two()
                && need != ALWAYS
                && one.condition == !Bit::input(WORD.start + need.ilog2() as usize)
        };
        let bits = one.state.bits.iter().zip(&other.state.bits).zip(self.needs_after(one));
        let stores = |departure: &Departure| {
            let mut memory = departure.state.memory.clone();
            let (base, offset) = circuit.split(&one.state.bits[gpr(FRAME_POINTER, self.word_bits)]);
            if let Some(last) = memory.0.last_mut().filter(|last| last.base == base)
                && self.block_at(&one.target).is_none()
            {
                last.bytes
                    .retain(|at, _| !self.contract.padding.contains(&at.wrapping_sub(offset)));
            }
            memory
        };
        stores(one) == stores(other)
            && bits
                .into_iter()
                .all(|((one, other), need)| one == other || need == 0 || is_ruled_out(need))
    }

    fn cut(&mut self, instructions: Vec<Instruction>) {
        let targets = instructions.iter().map(Instruction::near_branch_target);
        let starts =
            BTreeSet::from_iter(targets.chain(self.contract.entries.iter().map(|it| it.0)));
        let has_meaning = |it: &Instruction| self.summarise(&Facts::none(), &[*it]).is_some();
        let known =
            BTreeSet::from_iter(instructions.iter().filter(|it| has_meaning(it)).map(|it| it.ip()));
        let blocks = instructions.chunk_by(|one, next| {
            matches!(one.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch)
                && one.next_ip() == next.ip()
                && !starts.contains(&next.ip())
                && [one, next].iter().all(|it| known.contains(&it.ip()))
        });
        self.blocks = blocks.map(|block| (block[0].ip(), block.to_vec())).collect();
    }

    fn start(&self, facts: &Facts) -> (Interpreter, State) {
        let mut interpreter = Interpreter::new(Circuit::new(FRAME.end), self.word_bits);
        let known =
            facts.bits.iter().enumerate().map(|(place, bit)| bit.unwrap_or(Bit::input(place)));
        let (mut bits, frame) = (Value::from_iter(known), self.frame());
        for (number, distance) in facts.distances.iter().enumerate() {
            if let Some(distance) = *distance {
                let address = interpreter.circuit.displace(&frame, distance);
                bits[gpr(number, self.word_bits)].copy_from_slice(&address);
            }
        }
        if let Some(word) = self.contract.word.filter(|_| facts.is_word_intact) {
            let SteeringWord { offset, legal, table } = word;
            interpreter.apart = Some((frame.clone(), bits[gpr(table, self.word_bits)].to_vec()));
            let bit = |it: usize| {
                if legal >> it & 1 == 1 { Bit::input(WORD.start + it) } else { Bit::ZERO }
            };
            for (byte, offset) in memory::offsets(offset, self.word_bits).take(8).enumerate() {
                let bits = std::array::from_fn(|it| bit(8 * byte + it));
                interpreter.loads.insert((frame.clone(), offset, Vec::new()), bits);
            }
        }
        (interpreter, State { bits, memory: Memory::default() })
    }

    fn frame(&self) -> Value {
        FRAME.take(self.word_bits).map(Bit::input).collect()
    }

    fn summarise(
        &self,
        facts: &Facts,
        block: &[Instruction],
    ) -> Option<(Interpreter, Vec<Departure>)> {
        let (mut interpreter, state) = self.start(facts);
        let departures = interpreter.run(state, block)?;
        Some((interpreter, departures))
    }

    fn block_at(&self, target: &[Bit]) -> Option<u64> {
        as_constant(target).filter(|address| self.blocks.contains_key(address))
    }

    fn find_facts(&mut self) {
        let entered = self.contract.entries.iter().map(|&(address, distance)| {
            let mut facts = Facts { is_word_intact: true, ..Facts::none() };
            facts.distances[FRAME_POINTER] = distance.map(|distance| distance as u64);
            (address, facts)
        });
        // Taking the lowest address first settles most blocks before they are visited.
        let (mut arrivals, mut pending) = (Vec::from_iter(entered), BTreeSet::new());
        loop {
            for (address, facts) in arrivals.drain(..).filter(|it| self.blocks.contains_key(&it.0))
            {
                let shared =
                    self.facts.get(&address).map_or(facts.clone(), |old| old.shared_with(&facts));
                if self.facts.insert(address, shared.clone()) != Some(shared) {
                    pending.insert(address);
                }
            }
            let Some(address) = pending.pop_first() else { break };
            arrivals = self.facts_after(&self.facts[&address], &self.blocks[&address]);
        }
    }

    fn facts_after(&self, facts: &Facts, block: &[Instruction]) -> Vec<(u64, Facts)> {
        let last = &block[block.len() - 1];
        let Some((interpreter, departures)) = self.summarise(facts, block) else {
            return successors(last).map(|address| (address, Facts::none())).collect();
        };
        let is_fact = |bit: &Bit| bit.node() == 0 || WORD.contains(&(bit.node() - 1));
        let arrival = |Departure { target, state, .. }: &Departure| {
            let distance = |number| {
                let (base, offset) =
                    interpreter.circuit.split(&state.bits[gpr(number, self.word_bits)]);
                (base == self.frame()).then_some(offset)
            };
            let facts = Facts {
                bits: state.bits.iter().map(|&bit| Some(bit).filter(is_fact)).collect(),
                distances: std::array::from_fn(distance),
                is_word_intact: interpreter.apart.as_ref().zip(self.contract.word).is_some_and(
                    |((_, table), word)| {
                        state.bits[gpr(word.table, self.word_bits)] == *table
                            && state.memory.0.iter().all(|stores| stores.base == *table)
                    },
                ),
            };
            Some((self.block_at(target)?, facts))
        };
        let is_call = matches!(last.flow_control(), FlowControl::Call | FlowControl::IndirectCall);
        let returns = is_call.then(|| (last.next_ip(), Facts::none()));
        departures.iter().filter_map(arrival).chain(returns).collect()
    }

    /// No facts are used here: a bit that is known is still needed, since a mutant may change it.
    fn find_needs(&mut self) {
        let summarise =
            |(&address, block): (_, &Vec<_>)| (address, self.summarise(&Facts::none(), block));
        let summaries = Vec::from_iter(self.blocks.iter().rev().map(summarise));
        let mut is_settled = false;
        while !std::mem::replace(&mut is_settled, true) {
            for (address, summary) in &summaries {
                let needs = match summary {
                    Some((interpreter, departures)) => self.needs_before(interpreter, departures),
                    None => vec![ALWAYS; PLACES],
                };
                is_settled &= self.needs.insert(*address, needs.clone()) == Some(needs);
            }
        }
    }

    fn needs_before(&self, interpreter: &Interpreter, departures: &[Departure]) -> Vec<u32> {
        let mut marked = Vec::from_iter(interpreter.addresses.iter().map(|&bit| (bit, ALWAYS)));
        for departure @ Departure { condition, target, state, .. } in departures {
            let stored = state.memory.0.iter().flat_map(|stores| stores.bytes.values().flatten());
            marked.extend(stored.chain(target).chain([condition]).map(|&bit| (bit, ALWAYS)));
            marked.extend(state.bits.iter().copied().zip(self.needs_after(departure)));
        }
        interpreter.circuit.spread(marked)[1..=PLACES].to_vec()
    }

    fn needs_after(&self, departure: &Departure) -> Vec<u32> {
        let mut needs = vec![0; PLACES];
        match self.block_at(&departure.target) {
            Some(address) => return self.needs.get(&address).cloned().unwrap_or(needs),
            None => (self.contract.live)(departure.from)
                .into_iter()
                .for_each(|Live(places, need)| needs[places].iter_mut().for_each(|it| *it |= need)),
        }
        needs
    }
}
