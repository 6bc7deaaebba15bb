//! Reads an image's code back, for reports and for mutation.

use std::io;
use std::ops::Range;

use super::Image;
use crate::disassembly::Disassembler;
use crate::emit::cmucl::definition::{Definition, Placement};
use crate::emit::cmucl::paths::{Origin, Paths, Walker};
use crate::emit::cmucl::runtime::Routine;
use crate::mutation::Mutant;

impl Image {
    /// Its code, in which each sequence is known by its name.
    pub fn disassembler(&self) -> Disassembler<'_> {
        let symbols = self.symbols.get_or_init(|| {
            let sequences = self.listing.sequences();
            sequences
                .map(|(sequence, addresses)| (addresses.start, sequence.name().into()))
                .collect()
        });
        Disassembler { code: &self.code, mode: self.context.variant.mode, symbols }
    }

    /// The addresses of the function that starts at `start`.
    pub fn extent(&self, start: u64) -> Range<u64> {
        let later = self.loaded.iter().flat_map(|loaded| loaded.values()).filter(|&&it| it > start);
        start..later.copied().min().unwrap_or(self.listing.end())
    }

    /// The addresses of the closure trampoline, and of the routines for one placement.
    pub fn runtime_extents(&self, placement: Placement) -> Vec<Range<u64>> {
        let routines = Routine::ALL.map(|routine| self.runtime.routine(routine, placement));
        let starts = [&routines[..], &[self.runtime.closure_trampoline]].concat();
        let sequences = self.listing.sequences().map(|(_, addresses)| addresses);
        sequences.filter(|addresses| starts.contains(&addresses.start)).collect()
    }

    /// Overwrites some of its code.
    pub fn patch(&mut self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.code.write(address, bytes)
    }

    /// Walks a function that has been compiled here, or else the runtime, with every count up to
    /// `most`.
    pub fn paths(&self, function: Option<&Definition>, most: u8) -> Paths {
        let origin = function.map(|it| Origin::Function(it, self.loaded[0][it]));
        self.walker().paths(origin.unwrap_or(Origin::Runtime(&self.runtime)), most)
    }

    /// Whether `mutant` provably does on each of `paths` what the original does.
    pub fn is_equivalent(&self, paths: &Paths, mutant: &Mutant) -> bool {
        self.walker().is_equivalent(paths, mutant)
    }

    fn walker(&self) -> Walker<'_> {
        Walker { code: self.disassembler(), context: &self.context, listing: &self.listing }
    }
}
