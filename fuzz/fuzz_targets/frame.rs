//! One of GHCi's frames, with any legal word.
#![no_main]

use callcheck::ghci::Frames;
use callcheck::internals::CaseKind;

callcheck_fuzz::differential_target!(Frames, callcheck_fuzz::frames(CaseKind::Frame));
