//! How GHCi moves values between bytecode, which has only a stack, and native code.

mod call_info;
mod flatten;
mod layout;
mod parse;
mod target;
mod types;

pub use call_info::{CallInfo, Illegal, Version};
pub use flatten::{Rep, payload_slots, slots_used};
pub use layout::{Layout, Limit, Location, Placed, Transfer, emittable_tuples};
pub use parse::TypeError;
pub use target::{Bank, StgRegister, Target};
pub use types::{Element, Prim, Type, Vector};
