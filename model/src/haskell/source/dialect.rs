//! What one GHC understands, and the pragmas that ask it for a mode.

use crate::ghci::Target;
use crate::haskell::program::{Loader, Mode, Program, has_vector};
use crate::haskell::step::Side;

const EXTENSIONS: &str = "GADTs, GHCForeignImportPrim, LinearTypes, MagicHash, UnboxedSums,
             UnboxedTuples, UnliftedDatatypes, UnliftedFFITypes, UnliftedNewtypes";

const BOTH_KINDS_OF_CODE: &str = "-fobject-code -fbyte-code-and-object-code";

/// The options of a GHC that not every version has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dialect {
    /// `-fno-break-points`. Without it, only bytecode made beside object code has none.
    pub breakpoint_switch: bool,
    /// `-fno-unoptimized-core-for-interpreter`. Without it, only such bytecode is optimised.
    pub optimising_interpreter: bool,
    /// `-XExtendedLiterals`, for literals of the sized types.
    pub sized_literals: bool,
    /// Whether it is dynamically linked, and so loads only dynamic objects.
    pub dynamic: bool,
    /// What it compiles for.
    pub target: &'static Target,
}

impl Dialect {
    /// Reads the output of `ghc --show-options`.
    pub fn new(options: &str, dynamic: bool, target: &'static Target) -> Self {
        let has = |option| options.lines().any(|line| line == option);
        Self {
            breakpoint_switch: has("-fno-break-points"),
            optimising_interpreter: has("-fno-unoptimized-core-for-interpreter"),
            sized_literals: has("-XExtendedLiterals"),
            dynamic,
            target,
        }
    }

    /// `program` as this GHC can run it, or the reason why it cannot.
    pub fn adapt(self, program: &Program) -> Result<Program, &'static str> {
        let mut program = program.clone();
        if has_vector(&program.result) && self.makes_object_code(program.mode) {
            if program.mode.loader != Loader::Plain {
                return Err("object code with vectors needs LLVM");
            }
            // Here that is the only way to have bytecode without object code.
            program.mode.loader = Loader::Breakpoints;
        }
        if !self.supports(program.mode) {
            return Err("this GHC optimises bytecode only beside object code, without breakpoints");
        }
        Ok(program)
    }

    /// The mode that compiles fastest: the simplest in which bytecode comes without object code.
    pub fn quickest_mode(self) -> Mode {
        let loader = if self.breakpoint_switch { Loader::Plain } else { Loader::Breakpoints };
        Mode { loader, ..Mode::default() }
    }

    pub(in crate::haskell) fn supports(self, mode: Mode) -> bool {
        !mode.optimised || self.optimising_interpreter || self.makes_object_code(mode)
    }

    /// Whether the bytecode modules go through the native code generator too.
    pub(in crate::haskell) fn makes_object_code(self, mode: Mode) -> bool {
        match mode.loader {
            Loader::Plain => !self.breakpoint_switch,
            Loader::Breakpoints => false,
            Loader::WithObjectCode | Loader::Splice | Loader::Interface => true,
        }
    }

    /// The option that makes object code of the kind that it can load.
    pub(super) fn way(self) -> &'static str {
        if self.dynamic { "-dynamic" } else { "" }
    }

    /// The mode is in the files and not on the command line, so `Support` is compiled only once.
    pub(super) fn pragmas(self, side: Side, mode: Mode) -> String {
        let (code, optimised) = match side {
            Side::Native => ("-fobject-code", mode.native_optimised),
            _ if self.makes_object_code(mode) => (BOTH_KINDS_OF_CODE, mode.optimised),
            _ if mode.loader == Loader::Plain => ("-fno-break-points", mode.optimised),
            _ => ("", mode.optimised),
        };
        let optimisation = match optimised {
            false => "-O0",
            true if code.contains("object-code") => "-O",
            true => "-O -fno-unoptimized-core-for-interpreter",
        };
        let literals = if self.sized_literals { "ExtendedLiterals, " } else { "" };
        format!(
            "{{-# LANGUAGE {literals}{EXTENSIONS} #-}}\n{}",
            options_pragma(format!("{code} {optimisation} {}", mode.option).trim())
        )
    }

    /// `Main` only joins functions up, so it is compiled in the cheapest way that the loader allows.
    pub(super) fn main_pragmas(self, loader: Loader) -> String {
        let options = match loader {
            Loader::Splice | Loader::Interface => options_pragma(BOTH_KINDS_OF_CODE),
            _ if self.breakpoint_switch => options_pragma("-fno-break-points"),
            _ => String::new(),
        };
        format!("{{-# LANGUAGE MagicHash #-}}\n{options}")
    }
}

fn options_pragma(options: &str) -> String {
    format!("{{-# OPTIONS_GHC {options} #-}}\n")
}
