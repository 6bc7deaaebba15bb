//! Many frames on one stack.
#![no_main]

use callcheck::ghci::Frames;
use callcheck::internals::CaseKind;

callcheck_fuzz::differential_target!(Frames, callcheck_fuzz::frames(CaseKind::Sequence));
