//! What each frame is given and must leave, for the prover of equivalent mutants. This is written
//! apart from the oracle, from GHC's register map.

use crate::symbolic::{Contract, Live, SteeringWord};

/// rsp, Sp, Hp, BaseReg and SpLim.
const PINNED: [u8; 5] = [4, 5, 12, 13, 15];
const R1_TO_R6: [u8; 6] = [3, 14, 6, 7, 8, 9];
const BASE_REG: usize = 13;
const WORD_OFFSET: u64 = 16;

/// The contract of the frame with GHC's name `frame`. `entries` are its entry points, each with
/// the spill that lies between Sp and the frame, if that is fixed.
pub fn contract(frame: &'static str, entries: Vec<(u64, Option<u64>)>, is_ghc10: bool) -> Contract {
    let spill_bits: u64 = match frame {
        _ if is_ghc10 => 40,
        "stg_ctoi_t" => 6,
        _ => 8,
    };
    let has_word = matches!(frame, "stg_ret_t" | "stg_ctoi_t" | "stg_primcall");
    let results = move || match frame {
        "stg_ret_t" | "stg_primcall" => {
            let registers = R1_TO_R6.map(|number| Live::gpr(number, 64)).into_iter();
            let registers = registers.chain((1..=6).map(|number| Live::xmm(number, 64)));
            registers.enumerate().map(|(bit, register)| register.if_word_has(bit)).collect()
        }
        "stg_ret_p" | "stg_ret_n" => vec![Live::gpr(R1_TO_R6[0], 64)],
        "stg_ret_f" => vec![Live::xmm(1, 32)],
        "stg_ret_d" => vec![Live::xmm(1, 64)],
        _ => Vec::new(),
    };
    let distance = |(address, spill): (u64, Option<u64>)| (address, spill.map(|it| -8 * it as i64));
    Contract {
        entries: entries.into_iter().map(distance).collect(),
        word: has_word.then_some(SteeringWord {
            offset: WORD_OFFSET,
            legal: 0xfff | ((1 << spill_bits) - 1) << 24,
            table: BASE_REG,
        }),
        live: Box::new(move |_| {
            PINNED.map(|it| Live::gpr(it, 64)).into_iter().chain(results()).collect()
        }),
        padding: if frame == "stg_ctoi_F1" { 12..16 } else { 0..0 },
    }
}
