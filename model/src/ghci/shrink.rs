//! Simpler cases, for the minimiser.

use std::collections::BTreeMap;

use super::call_info::CallInfo;
use super::case::{Case, Step};
use super::slot::Slot;
use crate::shrink::{lower, with_one_smaller, without_runs};
use crate::word::Word;

impl Case {
    /// Valid cases that are strictly simpler, boldest first.
    pub fn smaller(&self) -> impl Iterator<Item = Case> {
        let calm = self.interrupted.then(|| Case { interrupted: false, ..self.clone() });
        let usual =
            self.unusual_float_modes.then(|| Case { unusual_float_modes: false, ..self.clone() });
        let shorter = without_runs(&self.steps).filter(|steps| !steps.is_empty());
        let simpler =
            with_one_smaller(&self.steps, |step| step.smaller().filter(|it| it.validate().is_ok()));
        let others = shorter.chain(simpler).map(|steps| Case { steps, ..*self });
        let shallower = lower(self.depth.into()).map(|it| Case { depth: it as u8, ..self.clone() });
        calm.into_iter().chain(usual).chain(others).chain(shallower)
    }
}

impl Step {
    fn smaller(&self) -> impl Iterator<Item = Step> {
        let word = self.usage().call_info;
        let untyped =
            self.signature.iter().map(move |_| self.keeping_values(Step::raw(self.frame, word)));
        let retyped = self.signature.iter().flat_map(|signature| signature.smaller());
        let retyped =
            retyped.map(|signature| self.keeping_values(Step::typed(self.frame, signature)));
        let reworded = self.call_info.filter(|_| self.signature.is_none()).into_iter();
        let reworded = reworded.flat_map(|word| self.with_smaller_word(word));
        let revalued = self.smaller_values().map(|values| Step { values, ..self.clone() });
        untyped.chain(retyped).chain(reworded).chain(revalued)
    }

    fn with_smaller_word(&self, word: CallInfo) -> impl Iterator<Item = Step> {
        let (bitmap, spill) = (word.bitmap(), word.spill());
        let with = |bitmap, spill| {
            self.keeping_values(Step::raw(self.frame, CallInfo::new(bitmap, spill)))
        };
        let alone = word.active_bits().map(|bit| 1 << bit);
        let without = word.active_bits().map(move |bit| bitmap & !(1 << bit));
        let fewer =
            [0].into_iter().chain(alone).chain(without).filter(move |&fewer| fewer != bitmap);
        let moves = word.active_bits().flat_map(|from| (0..from).map(move |to| (from, to)));
        let moved = moves.filter(move |(_, to)| bitmap & 1 << to == 0).map(move |(from, to)| {
            let mut step = with(bitmap ^ 1 << from ^ 1 << to, spill);
            step.values.extend(
                self.values.get(&Slot::Register(from)).map(|&value| (Slot::Register(to), value)),
            );
            step
        });
        let less_spill = lower(spill).map(move |spill| with(bitmap, spill));
        less_spill.chain(fewer.map(move |bitmap| with(bitmap, spill))).chain(moved)
    }

    fn smaller_values(&self) -> impl Iterator<Item = BTreeMap<Slot, Word>> {
        let none = (self.values.len() > 1).then(BTreeMap::new);
        let changed = |slot, value: Option<u64>| {
            let mut values = self.values.clone();
            values.remove(&slot);
            values.extend(value.map(|bits| (slot, Word(bits))));
            values
        };
        let fewer = self.values.keys().map(move |&slot| changed(slot, None));
        let cleared = self.values.iter().flat_map(move |(&slot, &Word(bits))| {
            let runs = [32, 8, 1]
                .into_iter()
                .flat_map(|width| (0..64).step_by(width).map(move |at| ((1 << width) - 1) << at));
            let is_new = move |bits: &u64| !self.values.values().any(|other| other.0 == *bits);
            runs.map(move |run: u64| bits & !run)
                .filter(is_new)
                .map(move |bits| changed(slot, Some(bits)))
        });
        none.into_iter().chain(fewer).chain(cleared)
    }

    /// `other`, with those of our values for which it has a place.
    fn keeping_values(&self, mut other: Step) -> Step {
        let usage = other.usage();
        other.values.extend(self.values.iter().filter(|(slot, _)| usage.uses(**slot)));
        other
    }
}
