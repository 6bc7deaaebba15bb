//! Finds the switches that make a failing case pass. They point at the faulty part of a compiler,
//! and so tell two bugs apart where their failures look alike.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::archive::Evidence;
use crate::subject::{Case, Runner};

/// How many cures a bug is recognised by. Each costs a compilation for every failure that it explains.
const MOST_AS_EVIDENCE: usize = 6;

/// The cures of one case, each list from the narrowest to the broadest.
#[derive(Clone, Default)]
pub(super) struct Cures {
    /// Those under which ordinary cases still pass.
    pub harmless: Vec<String>,
    /// Those that break the compiler, so that this case may pass by luck.
    pub harmful: Vec<String>,
}

impl Cures {
    /// Tries every switch that bears on `case`.
    pub fn of<C: Case>(runner: &mut dyn Runner<C>, case: &C) -> Result<Self> {
        let switches = runner.switches(case)?;
        let trials = Vec::from_iter(switches.iter().map(|switch| (case, switch.as_str())));
        let passes = runner.passes_under(&trials)?;
        let mut cures = Self::default();
        for (cure, _) in switches.into_iter().zip(passes).filter(|&(_, passes)| passes) {
            if runner.is_harmless(&cure)? { &mut cures.harmless } else { &mut cures.harmful }
                .push(cure);
        }
        Ok(cures)
    }

    /// All of them, the most telling first.
    pub fn all(&self) -> Vec<String> {
        [&self.harmless[..], &self.harmful].concat()
    }

    /// From 0 to 1, how far the cures of two cases overlap, unless neither has any. Broad cures and
    /// harmful ones count for less, since some of those cure almost anything.
    pub fn likeness(&self, other: &Self) -> Option<f32> {
        let weight = |cures: &Self, cure: &String| {
            let in_list = |list: &[String]| {
                Some((1.0 + list.iter().position(|it| it == cure)? as f32).powf(-0.5))
            };
            in_list(&cures.harmless).or(in_list(&cures.harmful).map(|it| it / 2.0)).unwrap_or(0.0)
        };
        let (mut shared, mut all) = (0.0, 0.0);
        for cure in &BTreeSet::from_iter([self.all(), other.all()].concat()) {
            let (one, other) = (weight(self, cure), weight(other, cure));
            (shared, all) = (shared + one.min(other), all + one.max(other));
        }
        (all > 0.0).then(|| shared / all)
    }

    /// What other failures must share with the minimal `case` to be the same bug.
    pub fn evidence<C: Case>(&self, case: &C) -> Evidence {
        let cures = self.harmless.iter().take(MOST_AS_EVIDENCE).cloned().collect();
        Evidence { features: case.features(), cures, ..Evidence::default() }
    }
}
