//! The stream of choices that every generator reads.
//!
//! A generator makes no random numbers of its own. It asks [`Choices`] for each decision, so a case
//! is a function of a string of bytes: the *recording*. A hunt draws the bytes at random, and a
//! fuzzer supplies its own.
//!
//! A choice among `n` options takes the fewest bytes that can hold `n - 1`, least significant
//! first. Any bytes are a recording, since the number that they spell is taken modulo `n`. Bytes
//! past the end read as zero, which means the first option, the lowest number or `false`.
//! Generators put the simplest option there, and so they end when the bytes do.
//!
//! All arithmetic is on integers of fixed width, so a seed gives the same cases on any machine.

use std::ops::{Bound, RangeBounds};

/// A source of decisions: either random and recorded, or read from a recording.
#[derive(Clone, Debug)]
pub struct Choices<'a>(Source<'a>);

#[derive(Clone, Debug)]
enum Source<'a> {
    Random { generator: fastrand::Rng, recording: Vec<u8> },
    Replay { recording: &'a [u8], unread: &'a [u8] },
}

macro_rules! integer_choices {
    ($($integer:ident)*) => {$(
        /// A number in `range`. The simplest is the lowest.
        ///
        /// # Panics
        /// If the range is empty.
        #[inline]
        pub fn $integer(&mut self, range: impl RangeBounds<$integer>) -> $integer {
            let lowest = match range.start_bound() {
                Bound::Included(&start) => Some(start),
                Bound::Excluded(start) => start.checked_add(1),
                Bound::Unbounded => Some(0),
            };
            let highest = match range.end_bound() {
                Bound::Included(&end) => Some(end),
                Bound::Excluded(end) => end.checked_sub(1),
                Bound::Unbounded => Some($integer::MAX),
            };
            let bounds = lowest.zip(highest).filter(|(lowest, highest)| lowest <= highest);
            let (lowest, highest) = bounds.expect("a choice needs at least one option");
            lowest + self.up_to((highest - lowest) as u64) as $integer
        }
    )*};
}

impl<'a> Choices<'a> {
    /// Draws each choice at random, with all options equally likely, and records it.
    pub fn random(seed: u64) -> Self {
        Self(Source::Random { generator: fastrand::Rng::with_seed(seed), recording: Vec::new() })
    }

    /// Reads each choice from `recording`, which may be any bytes. This never allocates.
    #[inline]
    pub fn replay(recording: &'a [u8]) -> Self {
        Self(Source::Replay { recording, unread: recording })
    }

    /// The bytes that [`Choices::replay`] needs to repeat the choices made so far.
    pub fn recorded(&self) -> &[u8] {
        match &self.0 {
            Source::Random { recording, .. } => recording,
            Source::Replay { recording, unread } => &recording[..recording.len() - unread.len()],
        }
    }

    integer_choices!(u8 u16 u32 u64 usize);

    /// True or false. The simplest is false.
    #[inline]
    pub fn bool(&mut self) -> bool {
        self.one_in(2)
    }

    /// True one time in `odds`. The simplest is false.
    #[inline]
    pub fn one_in(&mut self, odds: u32) -> bool {
        self.u32(..odds) == odds - 1
    }

    /// True `percent` times in a hundred, and so always from 100 up. Otherwise the simplest is false.
    #[inline]
    pub fn chance(&mut self, percent: u32) -> bool {
        self.u32(..100) + percent >= 100
    }

    /// One of `options`, unless there are none. The simplest is the first.
    #[inline]
    pub fn choice<'o, T>(&mut self, options: &'o [T]) -> Option<&'o T> {
        (!options.is_empty()).then(|| &options[self.usize(..options.len())])
    }

    /// One of `options`. The simplest is the first.
    ///
    /// # Panics
    /// If there are none.
    #[inline]
    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.usize(..options.len())]
    }

    /// Whether a sequence gets another item. Random choices give it `mean` more on average. In a
    /// recording only a zero ends it, so a fuzzer lengthens the sequence by adding almost any bytes.
    #[inline]
    pub fn another(&mut self, mean: u32) -> bool {
        match &mut self.0 {
            Source::Random { generator, recording } => {
                let goes_on = generator.u32(..=mean) > 0;
                recording.push(goes_on.into());
                goes_on
            }
            Source::Replay { .. } => self.u8(..) > 0,
        }
    }

    #[inline(always)]
    fn up_to(&mut self, highest: u64) -> u64 {
        let width = (u64::BITS - highest.leading_zeros()).div_ceil(8) as usize;
        match &mut self.0 {
            Source::Random { generator, recording } => draw(generator, recording, highest, width),
            Source::Replay { unread, .. } => {
                let (bytes, rest) = unread.split_at_checked(width).unwrap_or((unread, &[]));
                *unread = rest;
                let number = bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte));
                if number <= highest { number } else { number % (highest + 1) }
            }
        }
    }
}

/// A number up to `highest`, which is recorded in `width` bytes.
fn draw(generator: &mut fastrand::Rng, recording: &mut Vec<u8>, highest: u64, width: usize) -> u64 {
    let number = generator.u64(..=highest);
    recording.extend_from_slice(&number.to_le_bytes()[..width]);
    number
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_takes_the_fewest_bytes_and_is_simplest_past_the_end() {
        let mut choices = Choices::replay(&[13, 0x34, 0x12, 7]);
        assert_eq!(choices.u8(5..=5), 5);
        assert_eq!(choices.usize(100..110), 103);
        assert_eq!(choices.u32(..=0xffff), 0x1234);
        assert_eq!(choices.recorded(), [13, 0x34, 0x12]);
        assert_eq!(choices.u64(..), 7);
        assert_eq!((choices.u16(3..9), choices.pick(&['a', 'b'])), (3, 'a'));
        assert!(!(choices.bool() || choices.one_in(3) || choices.chance(99) || choices.another(9)));
    }

    #[test]
    fn random_choices_have_the_stated_odds() {
        let mut choices = Choices::random(1);
        let mut percent_true = |draw: fn(&mut Choices) -> bool| {
            ((0..100_000).filter(|_| draw(&mut choices)).count() + 500) / 1000
        };
        assert_eq!(percent_true(|it| it.chance(0)), 0);
        assert_eq!(percent_true(|it| it.chance(30)), 30);
        assert_eq!(percent_true(|it| it.chance(160)), 100);
        assert_eq!(percent_true(|it| it.one_in(5)), 20);
        assert_eq!(percent_true(|it| it.another(3)), 75);
        assert_eq!(percent_true(|it| it.u8(..200) < 56), 28);
    }
}
