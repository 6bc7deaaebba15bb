//! What a Lisp's back end declares about its full call, and the convention that follows from it.
//!
//! The declaration is read from the compiler's own tables, never from the code that it emits. That
//! is what tells another convention from a bug: code that disagrees with its compiler's declaration
//! is convicted, and a declaration that the model cannot follow means that nothing is run.

use callcheck_model::cmucl::{self as model, Convention, Register, Registers, WordSize};
use callcheck_native::emit::cmucl::{Protocol, Reg, Roles, Tagging, Variant};
use callcheck_native::host::cpu::Mode;
use serde::Deserialize;

use crate::program::lisp::compiler::Implementation;

const STACK_POINTER: u8 = 4;

/// The answer of `declare.lisp`. Registers are numbers in the instruction encoding.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Declaration {
    /// The bytes in a word.
    word: u8,
    nil: u64,
    fixnum_one: u8,
    function_tag: u8,
    /// The words of a closure that hold the address to call, and the first captured value.
    entry_slot: u8,
    captured_slot: u8,
    /// The frame, as the fields of [`Convention`] with these names have it.
    ocfp_slot: u8,
    return_slot: u8,
    cfp_depth: u8,
    cfp: u8,
    args: Vec<u8>,
    /// The fixed registers of a call that receives unknown values, of a tail call, and of a return
    /// of multiple values.
    wired_by_call: Vec<u8>,
    wired_by_tail_call: Vec<u8>,
    wired_by_return: Vec<u8>,
    /// The registers that compiled code may overwrite.
    scratch: Vec<u8>,
    /// The register that always holds NIL, if there is one.
    nil_registers: Vec<u8>,
}

/// The code to pair with a Lisp's, and the rules that judge both, for an answer of `declare.lisp`.
/// An error says what is unknown about the Lisp's convention.
pub(super) fn interpret(
    implementation: Implementation,
    answer: &str,
) -> Result<(Variant, Convention), String> {
    if !answer.starts_with('{') {
        return Err(answer.into());
    }
    serde_json::from_str::<Declaration>(answer)
        .map_err(|error| format!("its declaration cannot be read ({error})"))?
        .interpret(implementation)
}

impl Declaration {
    fn interpret(&self, implementation: Implementation) -> Result<(Variant, Convention), String> {
        let (protocol, mode, rules, word, register_count) = match (implementation, self.word) {
            (Implementation::Cmucl, 4) => (
                Protocol::Shipped,
                Mode::Compatibility,
                model::Protocol::Shipped,
                WordSize::Four,
                8,
            ),
            (Implementation::Sbcl, 8) => {
                (Protocol::Carry, Mode::Long, model::Protocol::Carry, WordSize::Eight, 16)
            }
            (_, bytes) => return Err(format!("its words have {bytes} bytes")),
        };
        // A call needs all three, a tail call no values, and a return no callee.
        let lexenv = self.wired("the callee", true, false)?;
        let nargs = self.wired("the count", true, true)?;
        let vals = self.wired("the base of the values", false, true)?;
        let is_reserved =
            |it: &u8| ![STACK_POINTER, self.cfp].contains(it) && !self.scratch.contains(it);
        let reserved = Vec::from_iter((0..register_count).filter(is_reserved));
        let nil_register = self.nil_registers.first().copied();

        let roles = Roles {
            lexenv: Reg(lexenv),
            nargs: Reg(nargs),
            vals: Reg(vals),
            cfp: Reg(self.cfp),
            args: self.args.iter().copied().map(Reg).collect(),
            reserved: reserved.iter().copied().map(Reg).collect(),
            nil: nil_register.map(Reg),
        };
        let variant =
            Variant { roles, tagging: self.tagging()?, ..Variant::new(protocol, mode, self.nil) };
        if let Some(obstacle) = variant.obstacle() {
            return Err(obstacle.into());
        }

        let convention = Convention {
            registers: Registers {
                lexenv: Register(lexenv),
                nargs: Register(nargs),
                vals: Register(vals),
                cfp: Register(self.cfp),
                args: self.args.iter().copied().map(Register).collect(),
                reserved: reserved.iter().map(|&it| Register(it).bit()).sum(),
                nil: nil_register.map(Register),
            },
            fixnum_one: self.fixnum_one.into(),
            spreads_exactly: false,
            ..Convention::new(rules, word, self.nil)
        };
        self.check_frame(&convention)?;
        Ok((variant, convention))
    }

    /// The one register, other than an argument's, that a call wires and the other two VOPs do or
    /// do not.
    fn wired(&self, role: &str, by_tail_call: bool, by_return: bool) -> Result<u8, String> {
        let mut fitting = self.wired_by_call.iter().filter(|&it| {
            !self.args.contains(it)
                && self.wired_by_tail_call.contains(it) == by_tail_call
                && self.wired_by_return.contains(it) == by_return
        });
        let first = fitting.next().filter(|&first| fitting.all(|other| other == first));
        first.copied().ok_or_else(|| format!("it declares no one register for {role}"))
    }

    fn tagging(&self) -> Result<Tagging, String> {
        if !self.fixnum_one.is_power_of_two() {
            return Err("its fixnums have a tag other than zero".into());
        }
        let displacement =
            |slot| i32::from(slot) * i32::from(self.word) - i32::from(self.function_tag);
        Ok(Tagging {
            fixnum_shift: self.fixnum_one.ilog2() as u8,
            function_tag: self.function_tag,
            entry: displacement(self.entry_slot),
            captured: displacement(self.captured_slot),
        })
    }

    /// Another frame would need other call and return sequences, which nothing declares.
    fn check_frame(&self, known: &Convention) -> Result<(), String> {
        let Self { ocfp_slot, return_slot, cfp_depth, .. } = *self;
        if (ocfp_slot, return_slot, cfp_depth)
            == (known.ocfp_slot, known.return_slot, known.cfp_depth)
        {
            return Ok(());
        }
        Err(format!(
            "its frames have the old frame pointer in slot {ocfp_slot} and the return address in \
             slot {return_slot}, and its frame pointer is {cfp_depth} words below their base"
        ))
    }
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;

    use super::*;
    use crate::machine::Machine;
    use crate::machine::cmucl::calls::Calls;
    use crate::subject::Selection;
    use crate::verdict::Verdict;

    /// What SBCL 2.6.4 declares, with these registers for the callee, the count and the values.
    fn sbcl([lexenv, nargs, vals]: [u8; 3], args: &[u8]) -> Declaration {
        Declaration {
            word: 8,
            nil: 0x5000_0117,
            fixnum_one: 2,
            function_tag: 11,
            entry_slot: 1,
            captured_slot: 2,
            ocfp_slot: 1,
            return_slot: 0,
            cfp_depth: 2,
            cfp: 5,
            args: args.into(),
            wired_by_call: vec![nargs, lexenv, nargs, vals],
            wired_by_tail_call: vec![nargs, lexenv],
            wired_by_return: [args, &[nargs, vals]].concat(),
            scratch: vec![0, 1, 2, 3, 6, 7, 8, 9, 10, 11, 14, 15],
            nil_registers: vec![12],
        }
    }

    fn usual() -> Declaration {
        sbcl([0, 1, 3], &[2, 7, 6])
    }

    /// Each of these differs from the usual declaration in something that the model follows.
    fn unusual() -> [Declaration; 7] {
        [
            sbcl([0, 1, 3], &[7, 6, 2]),
            sbcl([0, 1, 3], &[7, 6, 2, 8, 9]),
            sbcl([10, 1, 3], &[2, 7, 6]),
            sbcl([0, 14, 3], &[2, 7, 6]),
            sbcl([0, 1, 9], &[2, 7, 6]),
            Declaration { cfp: 13, scratch: (0..12).collect(), ..usual() },
            Declaration { fixnum_one: 8, function_tag: 3, captured_slot: 3, ..usual() },
        ]
    }

    /// The kind of the first failure, in a sample of the sweep, of the code for one declaration
    /// under the rules for another.
    fn first_failure(code: &Declaration, rules: &Declaration) -> Option<String> {
        let (variant, _) = code.interpret(Implementation::Sbcl).unwrap();
        let (_, convention) = rules.interpret(Implementation::Sbcl).unwrap();
        let calls = Calls::new("test".into(), Selection::Code, variant, convention).unwrap();
        let (mut executor, mut kind) = (calls.executor().unwrap(), None);
        let _ = calls.space.grids.iter().step_by(13).try_for_each(|grid| {
            grid.visit(|case| match calls.check(&mut executor, case) {
                Verdict::Agrees => ControlFlow::Continue(()),
                verdict => {
                    kind = Some(verdict.failure().expect("the case ran").kind);
                    ControlFlow::Break(())
                }
            })
        });
        kind
    }

    #[test]
    fn code_agrees_with_its_own_declaration_and_with_no_other() {
        for declaration in unusual() {
            assert_eq!(first_failure(&declaration, &declaration), None, "{declaration:?}");
            assert!(first_failure(&usual(), &declaration).is_some(), "{declaration:?}");
        }
    }

    #[test]
    fn a_convention_that_the_model_cannot_follow_is_named() {
        for (declaration, reason) in [
            (Declaration { word: 4, ..usual() }, "4 bytes"),
            (
                Declaration { ocfp_slot: 0, return_slot: 1, ..usual() },
                "old frame pointer in slot 0",
            ),
            (Declaration { cfp_depth: 0, ..usual() }, "0 words below"),
            (Declaration { fixnum_one: 3, ..usual() }, "a tag other than zero"),
            (Declaration { fixnum_one: 16, ..usual() }, "cannot index words"),
            (Declaration { captured_slot: 9, ..usual() }, "closures"),
            (Declaration { wired_by_return: vec![1], ..usual() }, "the base of the values"),
            (Declaration { nil_registers: vec![11], ..usual() }, "not reserved"),
            (sbcl([0, 1, 3], &[2, 7]), "fewer than three"),
            (sbcl([0, 1, 3], &[2, 7, 13]), "two roles"),
            (sbcl([0, 1, 3], &[2, 7, 16]), "lacks"),
        ] {
            let error = declaration.interpret(Implementation::Sbcl).unwrap_err();
            assert!(error.contains(reason), "{error}");
        }
        assert!(
            interpret(Implementation::Sbcl, r#"{"word":8}"#)
                .unwrap_err()
                .contains("cannot be read")
        );
    }
}
