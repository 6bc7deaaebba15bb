//! Generates, loads and runs machine code. All of callcheck's `unsafe` is here, behind safe types.
//!
//! This crate does not depend on the model and shares no register table or decoder with it,
//! because a mistake made in both would go unseen.

pub mod cmucl;
pub mod ghci;
pub mod process;
