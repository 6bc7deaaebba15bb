//! One frame that moves the values of a Haskell type.
#![no_main]

use callcheck::ghci::Frames;
use callcheck::internals::CaseKind;

callcheck_fuzz::differential_target!(Frames, callcheck_fuzz::frames(CaseKind::Signature));
