//! Numbers what is special about a case, for libFuzzer to use as coverage.

use callcheck_model::ghci::{Case, Frame, REGISTERS, Slot};
use callcheck_model::word::Word;

/// Each frame has a block of feature numbers. A step reaches one for each of these:
///
/// - how many registers are active;
/// - how many hexadecimal digits its spill has;
/// - for each bank of registers and each kind of awkward value, such as NaN, how many it holds;
/// - which frame comes next.
///
/// The sweep has every exact word, and a feature for each would only dilute libFuzzer's corpus.
pub(super) fn features(case: &Case, mut reached: impl FnMut(usize)) {
    const SPILLS: usize = REGISTERS + 1;
    const COUNTS: usize = SPILLS + 6;
    const BANK: usize = REGISTERS / 2;
    const KINDS: usize = 7;
    const SUCCESSORS: usize = COUNTS + REGISTERS * KINDS;
    const PER_FRAME: usize = SUCCESSORS + Frame::ALL.len();
    for (number, step) in case.steps.iter().enumerate() {
        // The single-value frames have few features, and share one block.
        let mut reach = |feature| reached(step.frame.index().min(3) * PER_FRAME + feature);
        let word = step.call_info.unwrap_or_default();
        reach(word.bitmap().count_ones() as usize);
        reach(
            SPILLS + word.spill().checked_ilog(16).map_or(0, |digits| 1 + digits.min(4) as usize),
        );
        // Counting values by kind leads the fuzzer on to cases that have several at once.
        let mut counts = [[0; KINDS]; 2];
        for (&slot, &Word(bits)) in &step.values {
            let Slot::Register(bit) = slot else { break };
            let (double, float) = (f64::from_bits(bits), f32::from_bits(bits as u32));
            let kinds: [bool; KINDS] = [
                true,
                bits as u32 == 0,
                double.is_nan(),
                double.is_subnormal(),
                float.is_nan(),
                float.is_subnormal(),
                double.is_infinite() || float.is_infinite(),
            ];
            for kind in (0..KINDS).filter(|&kind| kinds[kind]) {
                let count = &mut counts[bit / BANK][kind];
                reach(COUNTS + (bit / BANK * KINDS + kind) * BANK + *count);
                *count += 1;
            }
        }
        if let Some(next) = case.steps.get(number + 1) {
            reach(SUCCESSORS + next.frame.index());
        }
    }
}
