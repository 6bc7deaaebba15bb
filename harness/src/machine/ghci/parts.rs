//! The frames as parts to mutate.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use anyhow::{Result, bail, ensure};
use callcheck_model::ghci::{BatchKind, Case, Frame, Routine, Version};
use callcheck_native::disassembly::Disassembler;
use callcheck_native::emit::ghci::{INTERPRETER, contract};

use super::executor::Executor;
use super::frames::Frames;
use crate::machine::Machine;
use crate::machine::mutate::{Mutable, Part};
use crate::subject::Selection;

impl Frames {
    /// Those of the selected frames that are worth mutating. A GHC's runtime libraries differ in a
    /// few instructions, so the plain one, which has the shortest name, stands for them all.
    pub(crate) fn mutable(selection: &Selection) -> Result<Vec<Self>> {
        let all = Self::selected(selection)?.into_iter();
        Ok(match selection {
            Selection::Default => all.filter(|frames| !frames.is_specialised).collect(),
            Selection::Ghc(_) => Vec::from_iter(all.min_by_key(|frames| frames.name().len())),
            _ => all.collect(),
        })
    }
}

impl Mutable for Frames {
    fn parts(&self, executor: &mut Executor) -> Result<Vec<Part>> {
        ensure!(
            !self.is_specialised,
            "{} has new code for each word, so it cannot be mutated",
            self.name()
        );
        if let Some(gap) = self.inventory.gaps.first() {
            bail!("{} fails unmutated: it does not define {gap}", self.name());
        }
        let (mapped, version) = (&executor.mapped, self.inventory.repertoire.version);
        let info = &executor.scene.setup().info;
        let ends = Vec::from_iter(mapped.address_of(INTERPRETER));
        let reached = |routine: &Routine| {
            let code = mapped.disassembler().reachable([info[routine.index()]], &ends);
            BTreeSet::from_iter(code.into_keys())
        };
        let (mut parts, mut taken) = (Vec::new(), BTreeSet::new());
        for frame in self.inventory.repertoire.frames() {
            let is_ours = |&routine: &Routine| {
                routine.frame() == frame && self.inventory.repertoire.has(routine)
            };
            let routines = Vec::from_iter(Routine::all(version).filter(is_ours));
            let each = Vec::from_iter(routines.iter().map(reached));
            let routine = BTreeSet::from_iter(each.iter().flatten().copied());
            // A stub is code that only one numbered frame reaches, before the body that all share.
            let is_stub = |address: &u64| {
                let mut users =
                    routines.iter().zip(&each).filter(|(_, code)| code.contains(address));
                users.next().is_some_and(|(it, _)| it.number().is_some()) && users.next().is_none()
            };
            let fresh = routine.iter().copied().filter(|&address| taken.insert(address));
            let (stubs, body): (Vec<_>, _) = fresh.partition(is_stub);
            for (name, mutated) in [(frame.name(), body), ("entries of stg_ctoi_tN", stubs)] {
                let spill = |it: Routine| it.number().or((it != Routine::GENERIC).then_some(0));
                let entries = routines.iter().map(|&it| (info[it.index()], spill(it))).collect();
                let contract = contract(frame.name(), entries, version == Version::Ghc10);
                let (name, key, routine) = (name.into(), frame.index(), routine.clone());
                parts.push(Part { name, key, mutated, routine, contract });
            }
        }
        parts.retain(|part| !part.mutated.is_empty());
        Ok(parts)
    }

    fn code<'a>(&self, executor: &'a Executor) -> Disassembler<'a> {
        executor.mapped.disassembler()
    }

    fn patch(&self, executor: &mut Executor, address: u64, bytes: &[u8]) -> Result<()> {
        Ok(executor.mapped.code.write(address, bytes)?)
    }

    fn cases_for(
        &self,
        key: usize,
        mut visit: impl FnMut(&Case) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut batches =
            Vec::from_iter(self.batches.iter().filter(|it| it.frame == Frame::ALL[key]));
        batches.sort_by_key(|batch| match batch.kind {
            BatchKind::Values => 0,
            BatchKind::Depths | BatchKind::WideSpills | BatchKind::Interrupts => 1,
            BatchKind::Words(_) => 2,
        });
        batches.into_iter().try_for_each(|batch| self.inventory.repertoire.visit(batch, &mut visit))
    }
}
