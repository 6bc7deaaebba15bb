//! The bit patterns that cases are filled with.

/// The tag of the place with this number. No two places share a tag, or either half of one, so a
/// stray value tells where it came from.
///
/// Archived cases leave most values to this function, so it must never change.
#[inline]
pub const fn tag(place: usize) -> u64 {
    (place as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Patterns that an exact copy keeps, but that a conversion, a sign extension or a narrow move would
/// change. All are different.
#[rustfmt::skip]
pub const AWKWARD: [u64; 48] = [
    // Sign and width boundaries. The first is also +0.0, and the second the least denormal.
    0, 1, u64::MAX, 0x7f, 0x80, 0xff, 0x100, 0x7fff, 0x8000, 0xffff, 0x1_0000, 0x7fff_ffff,
    0xffff_ffff, 0x1_0000_0000, 0x7fff_ffff_ffff_ffff, 0xffff_ffff_0000_0000,
    // Doubles: -0.0, infinities, quiet and signalling NaNs, denormals, and 1.0.
    0x8000_0000_0000_0000, 0x7ff0_0000_0000_0000, 0xfff0_0000_0000_0000, 0x7ff8_0000_0000_0000,
    0xfff8_0000_dead_beef, 0x7ff0_0000_0000_0001, 0xfff4_1234_5678_9abc, 0x000f_ffff_ffff_ffff,
    0x8000_0000_0000_0001, 0x3ff0_0000_0000_0000,
    // The same kinds of float, with clean padding.
    0x8000_0000, 0x7f80_0000, 0x7fc0_0000, 0x7f80_0001, 0x007f_ffff, 0x3f80_0000,
    // Floats and narrow integers under dirty padding.
    0xdead_beef_0000_0000, 0xdead_beef_8000_0000, 0xdead_beef_ffc0_1234, 0xdead_beef_ffa0_0001,
    0xdead_beef_0000_0001, 0xffff_ffff_7fff_ffff, 0xa5a5_a5a5_a5a5_a500, 0x5a5a_5a5a_5a5a_8000,
    0xffff_ffff_ffff_ff80, 0xffff_ffff_8000_0000,
    // Heap pointers with no tag, the least and the greatest, and an address that is not canonical.
    0x42_0010_0000, 0x42_0010_0009, 0x42_0010_0017, 0x0000_8000_0000_0000,
    // Every bit unlike its neighbours.
    0x5555_5555_5555_5555, 0xaaaa_aaaa_aaaa_aaaa,
];
