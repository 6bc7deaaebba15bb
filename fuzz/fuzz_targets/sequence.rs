//! Many frames on one stack.
#![no_main]

use callcheck::machine::ghci::{Frames, Shape};

callcheck_fuzz::differential_target!(Frames, callcheck_fuzz::frames(Shape::Sequence));
