//! Many frames on one stack.
#![no_main]

use callcheck::ghci::{Frames, Shape};

callcheck_fuzz::differential_target!(Frames, callcheck_fuzz::frames(Shape::Sequence));
