//! CMUCL's x86 call and multiple-value protocol, from "Notes on porting CMUCL to the 386 and 486".
//!
//! # The idea
//!
//! A [`Case`] is a tree of functions that call each other. Every value in it is unique, so a
//! [`Script`] can say, without running anything, which values must be where at each *stop*: when
//! control reaches a function, when it comes back from one, and at inspections in between. The
//! subject is halted at each stop. A [`Task`] compares its registers and stack with the script,
//! then overwrites all that the convention leaves free, so that code which leans on any of it
//! fails at the next stop. Caller and callee are thus each held to the model, never to each other.
//!
//! # The rules
//!
//! A frame's *base* is the caller's stack pointer. Slot `i` is the word `i + 1` words below it.
//! [`Convention`] has the numbers in which the variants differ, and [`Registers`] says which
//! register has each role. The table assumes the notes' three argument registers; with more, the
//! first slot that carries an argument or value moves down to match.
//!
//! | Term | Meaning |
//! |---|---|
//! | CSP, CFP, OCFP | The stack pointer, the frame pointer, and the caller's frame pointer as a frame saves it. |
//! | Fdefn | The cell through which a function is called by name. |
//! | Inspection | A stop inside a function, at which its variables are compared with the script. |
//! | Stationary, non-descriptor and dynamic sections | The parts of a frame, from its base down: Lisp objects, other words, and what is pushed at run time. The first two make the *fixed* frame. |
//! | Mutator structure | A task's own runtime state, such as its stack limit. |
//! | Poll | A comparison of CSP with that limit, which finds both an overflow and a pending interrupt. |
//! | Noted location | An address for which the compiler has recorded what is live. |

//!
//! | Passage of the notes | Rule |
//! |---|---|
//! | Values needed for call | LEXENV holds the fdefn or function, NARGS the count as a fixnum, and ARG0 to ARG2 the first arguments. A local call needs only the arguments. |
//! | Stack during call transfer | CFP marks the new frame. Its OCFP slot holds the caller's CFP, slot `i` holds argument `i` from 3 up, and the return address is on top. A tail call keeps the frame, its OCFP and its return address. |
//! | Closure tramp | A name that is bound to a closure reaches the closure's code with the closure in LEXENV. |
//! | After prologue | The return address is in its slot, the stack arguments are where they were, and the variables follow them. |
//! | Unify the C and Lisp stacks | The non-descriptor section ends the fixed frame. CSP is below it by exactly the dynamic section. |
//! | Return single value | Control goes to the return address plus 2 with the value in ARG0, and CSP and CFP as they were before the call. |
//! | Return multiple values | Control goes to the return address with the base in VALS and the count in NARGS. The first values are in ARG0 to ARG2, padded with NIL, and value `i` is in slot `i` from 3 up. |
//! | Receive | The receiver holds the values, then NILs, and has restored CSP. Its other variables are unchanged. |
//! | Mutator | Code finds the running task's mutator structure. |
//! | Polling interrupt support | An interrupt is requested by raising the limit to the upper bound. It is served at each external entry, local call and backward branch. A poll reports overflow exactly when CSP is below the limit. |
//! | Note this location | Wherever a task can be stopped or suspended, there is a [`LivenessMap`], and the functions survive a collector that trusts it. |
//!
//! At every stop the caller's stack is intact, nothing live is below CSP, CSP is at a word, the
//! direction flag is clear, and registers that the runtime reserves are unchanged.
//!
//! # What is left free
//!
//! | Free | Why |
//! |---|---|
//! | Every register not named above, and the arithmetic flags | A full call preserves only CFP. |
//! | Slot 2, and the return address's slot during the transfer | The diagrams mark them unused. |
//! | Slots 0 to 2 after a return | Their values travel in registers. |
//! | VALS and NARGS after a single value | That return sets neither. |
//! | The size of a frame | It is the compiler's choice, and fixed once it has been seen. |
//! | How far CSP is below the arguments of a tail call, or of a real compiler's `multiple-value-call` | The prologue sets it from CFP. |
//! | The stack below CSP | A signal may overwrite it at any time. |
//!
//! # What this cannot prove
//!
//! It says nothing of non-local exits, optional and keyword arguments, argument-count errors,
//! unboxed values, or the private convention of a local call whose values are known. The heap is
//! simulated: objects have addresses and no contents, and function objects do not move. Tasks
//! switch only at polls, and never run in parallel.

mod case;
mod collector;
mod convention;
mod features;
mod generate;
mod registers;
mod script;
mod shrink;
mod state;
pub mod sweep;
mod task;
mod value;
mod violation;

pub use case::{Arguments, Call, Case, End, Function, Invalid, Placement, Step, Stress, Via};
pub use collector::{Collection, LivenessMap};
pub use convention::{Convention, Protocol, Trim, WordSize};
pub use registers::{Register, Registers};
pub use script::{Event, Operation, Poll, Script};
pub use state::{Poison, Stack, State};
pub use task::{Arrival, Bounds, Task, World};
pub use value::{FunctionId, Heap, Role, Value, Values};
pub use violation::{Place, Rule, Stop, Violation};
