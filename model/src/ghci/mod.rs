//! How GHCi moves values between bytecode, which has only a stack, and native code, which also
//! has registers. This follows GHC's *Note \[GHCi and native call registers\]*, and the code where
//! the two differ; `docs/ghci.md` lists those places.
//!
//! One value travels through a frame made for its register. Two or more travel through a generic
//! frame, which reads a [`CallInfo`] word to learn which registers are in use and how much was
//! spilled to the stack.
//!
//! Read in this order:
//!
//! | File | Says |
//! |---|---|
//! | `target` | Each target's word, and its registers in the order of `allArgRegsCover` |
//! | `call_info` | How the word is encoded, and which words are legal |
//! | `types`, `flatten`, `layout` | How a Haskell type becomes registers, a spill and a word |
//! | `slot`, `frame` | What each frame has on the stack before and after |
//! | `state`, `scene`, `stack` | The host's CPU and memory as a frame finds them |
//! | `oracle` | What must hold afterwards, and what is left free |
//! | `case`, `sweep`, `generate`, `shrink` | The cases that are put to a subject |

mod call_info;
mod case;
mod flatten;
mod frame;
mod generate;
mod layout;
mod oracle;
mod parse;
mod scene;
mod shrink;
mod slot;
mod stack;
mod state;
mod sweep;
mod target;
mod types;
mod values;

pub use call_info::{CallInfo, Illegal, Version};
pub use case::{Case, Invalid, Step, Usage};
pub use flatten::{Rep, payload_slots, slots_used};
pub use frame::{Exit, Frame, Role, Routine, Single};
pub use generate::{CaseKind, signature};
pub use layout::{Layout, Limit, Location, Placed, Transfer, emittable_tuples};
pub use oracle::{Requirement, Rule};
pub use parse::{FunctionType, TypeError};
pub use scene::{Geometry, Scene};
pub use slot::{REGISTERS, Slot};
pub use state::{ARGUMENT_REGISTERS, Cell, Gpr, Place, Setup, State};
pub use sweep::{BITMAPS, Batch, BatchKind, Repertoire};
pub use target::{Bank, ByteOrder, StgRegister, Target};
pub use types::{Element, Prim, Type, Vector};
pub use values::{AWKWARD, tag};
