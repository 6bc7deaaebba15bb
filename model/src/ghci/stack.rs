//! The model's copy of the STG stack, kept equal to the real one that a subject runs on.
//!
//! Every word holds its tag, but for the few that a case puts there. Going from one case to the
//! next undoes those few, and copies only what the subject was free to overwrite.

use std::ops::Range;

use super::state::Setup;
use super::values::tag;

const TOP: usize = Setup::STACK_WORDS;
/// Lower numbers are the tags of registers and cells.
const FIRST_TAG: usize = 64;

pub(super) struct Stack {
    words: Vec<u64>,
    /// Words below this have no tags yet. Most cases need few.
    tagged: usize,
    /// From this index up, the subject's stack is known to equal `words`.
    trusted: usize,
    /// The indices at which the current case has put something other than a tag.
    changed: Vec<usize>,
}

#[inline]
fn tag_of(index: usize) -> u64 {
    tag(FIRST_TAG + TOP - index)
}

impl Stack {
    pub fn new() -> Self {
        Self { words: vec![0; TOP], tagged: TOP, trusted: TOP, changed: Vec::new() }
    }

    #[inline]
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// Gives every word from `lowest` upwards its tag.
    #[inline(always)]
    pub fn reset(&mut self, lowest: usize, real: &mut [u64]) {
        while self.tagged > lowest {
            self.tagged -= 1;
            self.words[self.tagged] = tag_of(self.tagged);
        }
        let doubtful = lowest..std::mem::replace(&mut self.trusted, TOP).max(lowest);
        real[doubtful.clone()].copy_from_slice(&self.words[doubtful]);
        for index in self.changed.drain(..) {
            self.words[index] = tag_of(index);
            real[index] = tag_of(index);
        }
    }

    pub fn retag(&mut self, words: Range<usize>, real: &mut [u64]) {
        for index in words {
            self.words[index] = tag_of(index);
            real[index] = tag_of(index);
        }
    }

    #[inline(always)]
    pub fn put(&mut self, index: usize, word: u64, real: &mut [u64]) {
        self.words[index] = word;
        real[index] = word;
        self.changed.push(index);
    }

    /// Notes that the real stack has been compared from `index` upwards.
    #[inline]
    pub fn trust(&mut self, index: usize) {
        self.trusted = index;
    }
}
