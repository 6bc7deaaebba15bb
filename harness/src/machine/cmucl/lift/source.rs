//! The Lisp source of a definition, in the terms of `lift.lisp`.
//!
//! A real compiler keeps its frames as it likes, so wherever the model would inspect one, the
//! function passes its variables to the observer.

use callcheck_model::cmucl::{Convention, Heap, Value};
use callcheck_native::emit::cmucl::{
    Arguments, Call, Constants, Continuation, Definition, Layout, Lifted, Op, Via,
};

const REST: &str = "(rest-values)";

/// The form that makes a Lisp print the code of `definition`, if that code can run here.
pub(super) fn request(definition: &Definition, convention: &Convention) -> Option<String> {
    if definition.is_local || definition.raw.count > 0 {
        return None;
    }
    let parameters =
        Vec::from_iter((0..definition.parameters.unwrap_or(0)).map(|n| format!("a{n}")));
    // The model lists the stack arguments first, as they come first in the frame.
    let (in_registers, on_stack) =
        parameters.split_at(parameters.len().min(convention.in_registers().into()));
    let mut writer = Writer { fixnum_one: convention.fixnum_one, variables: on_stack.to_vec() };
    writer.variables.extend(definition.is_closure.then(|| "captured".into()));
    writer.variables.extend_from_slice(in_registers);
    writer.variables.extend(writer.constants(definition.locals));
    writer.variables.extend(definition.parameters.is_none().then(|| REST.into()));
    let body = writer.body(&definition.ops)?;
    let function = match definition.parameters {
        Some(_) => format!("(plain-lambda ({}) {body})", parameters.join(" ")),
        None => format!("(rest-lambda {body})"),
    };
    Some(match definition.is_closure {
        true => format!("(lift '(plain-lambda (captured) {function}) t)\n"),
        false => format!("(lift '{function} nil)\n"),
    })
}

struct Writer {
    fixnum_one: u64,
    /// A form for each variable in scope, oldest first.
    variables: Vec<String>,
}

impl Writer {
    /// Shows the variables, and then does `ops`.
    fn body(&mut self, ops: &[Op]) -> Option<String> {
        let observer = callee(Layout::OBSERVER, Via::Function)?;
        let operator = if self.variables.iter().any(|it| it == REST) {
            "multiple-value-call"
        } else {
            "funcall"
        };
        let shown = format!("({operator} {observer} {})", self.variables.join(" "));
        Some(format!("{shown} {}", self.steps(ops, "")?))
    }

    /// `spread` is the form whose values the first of `ops` passes on, if it passes any.
    fn steps(&mut self, ops: &[Op], spread: &str) -> Option<String> {
        let (call, later) = match ops.split_first()? {
            (Op::Call(call), later) => (call, later),
            (Op::Return(values), _) => {
                return Some(format!("(values {})", self.constants(*values).join(" ")));
            }
            (Op::ReturnHeld, _) => return Some(String::new()),
            (Op::Grow(_) | Op::Loop(_) | Op::EndLoop, _) => return None,
        };
        let form = self.call(call, spread)?;
        Some(match call.then {
            Continuation::Tail => form,
            Continuation::Spread => self.steps(later, &form)?,
            Continuation::Hold => format!("(multiple-value-prog1 {form} {})", self.body(later)?),
            Continuation::Bind(count) => {
                let first = self.variables.len();
                self.variables.extend((first..).take(count.into()).map(|n| format!("v{n}")));
                let names = self.variables[first..].join(" ");
                format!("(multiple-value-bind ({names}) {form} {})", self.body(later)?)
            }
        })
    }

    fn call(&self, call: &Call, spread: &str) -> Option<String> {
        let callee = callee(call.callee, call.via)?;
        Some(match call.arguments {
            Arguments::Constants(passed) => {
                format!("(funcall {callee} {})", self.constants(passed).join(" "))
            }
            Arguments::Spread => format!("(multiple-value-call {callee} {spread})"),
        })
    }

    fn constants(&self, constants: Constants) -> Vec<String> {
        let fixnum = |index| Heap::FIXNUMS.word(Value(index)) / self.fixnum_one;
        (constants.first..).take(constants.count.into()).map(|it| fixnum(it).to_string()).collect()
    }
}

/// Each Lisp reaches a name through its own heap or linkage table, which cannot be lifted.
fn callee(function: u8, via: Via) -> Option<String> {
    matches!(via, Via::Function | Via::Closure).then(|| {
        format!("(callee {})", Lifted::REFERENCES + Layout::reference_offset(function, via))
    })
}
