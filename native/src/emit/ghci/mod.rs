//! GHCi's helper frames for x86_64, written twice: [`generic`] frames decode `call_info` as they
//! run, and [`specialised`] ones are straight-line code for one word. The two share no table and
//! no emitter.

mod contract;
pub mod generic;
pub mod specialised;

pub use contract::contract;

/// The routine to which a receiving frame hands over.
pub const INTERPRETER: &str = "stg_yield_to_interpreter";

/// Where our GHC 10 frames keep `ctoi_tuple_spill_words` in the thread object. A real runtime's
/// offset depends on its build, and its library does not record it.
pub const TSO_SPILL_WORDS_OFFSET: i32 = 0x78;
