//! One frame that moves the values of a Haskell type.
#![no_main]

use callcheck::machine::ghci::{CaseKind, Frames};

callcheck_fuzz::differential_target!(Frames, callcheck_fuzz::frames(CaseKind::Signature));
