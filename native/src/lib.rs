//! Generates, loads and runs machine code. All of callcheck's `unsafe` is here, behind safe types.
//! Foreign code runs only in a forked worker; [`host::cpu`] says why that is sound.
//!
//! This crate does not depend on the model and shares no register table or decoder with it,
//! because a mistake made in both would go unseen. On any host but x86_64 Linux it is empty.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]
#![allow(clippy::useless_conversion, reason = "dynasm! converts every register number")]

pub mod disassembly;
pub mod elf;
pub mod emit;
pub mod host;
pub mod mutation;
pub mod symbolic;
