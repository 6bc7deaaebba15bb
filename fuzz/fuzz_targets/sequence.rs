//! Many frames on one stack.
#![no_main]

use callcheck::machine::ghci::{CaseKind, Frames};

callcheck_fuzz::differential_target!(Frames, callcheck_fuzz::frames(CaseKind::Sequence));
