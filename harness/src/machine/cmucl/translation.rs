//! Translates a case into the definitions that a compiler is given, one for each function.

use callcheck_model::cmucl::{
    Arguments, Call, Case, End, Function, FunctionId, Placement, Role, Step, Via,
};
use callcheck_native::emit::cmucl::{self as native, Constants, Continuation, Definition, Op};

/// The definitions of one case. It is meant to be rewritten for each case, so that it does not allocate.
#[derive(Default)]
pub(super) struct Translation {
    functions: [Unit; FunctionId::COUNT],
    next_function: FunctionId,
    mutator: native::Placement,
}

/// One function of a case.
#[derive(Default)]
pub(super) struct Unit {
    pub definition: Definition,
    /// How many calls lead to it from the root.
    pub depth: u8,
}

impl Translation {
    /// Becomes the translation of `case`, which must be valid.
    pub fn rewrite(&mut self, case: &Case) {
        self.next_function = FunctionId(0);
        self.mutator = match case.mutator {
            Placement::Static => native::Placement::Static,
            Placement::Computed => native::Placement::Computed,
        };
        self.function(&case.root, Via::Unnamed, 0, 0);
    }

    /// The functions, by number.
    pub fn functions(&self) -> &[Unit] {
        &self.functions[..self.next_function.0.into()]
    }

    pub fn mutator(&self) -> native::Placement {
        self.mutator
    }

    fn function(&mut self, function: &Function, via: Via, arguments: u8, depth: u8) {
        let id = self.next_function.take();
        let mut ops = std::mem::take(&mut self.functions[usize::from(id.0)].definition.ops);
        ops.clear();
        self.steps(&function.body, &mut ops, depth);
        match &function.end {
            End::Return(count) => ops.push(Op::Return(constants(id, Role::Result, *count))),
            End::Tail(call) => self.call(call, Continuation::Tail, &mut ops, depth),
            End::Relay { call, meanwhile } => {
                self.call(call, Continuation::Hold, &mut ops, depth);
                self.steps(meanwhile, &mut ops, depth);
                ops.push(Op::ReturnHeld);
            }
        }
        let definition = Definition {
            mutator: self.mutator,
            is_local: via == Via::Local,
            is_closure: via.reaches_closure(),
            parameters: (!function.rest).then_some(arguments),
            locals: constants(id, Role::Local, function.locals),
            raw: constants(id, Role::Raw, function.raw),
            ops,
        };
        self.functions[usize::from(id.0)] = Unit { definition, depth };
    }

    fn steps(&mut self, steps: &[Step], ops: &mut Vec<Op>, depth: u8) {
        for step in steps {
            match step {
                Step::Receive { values, call } => {
                    self.call(call, Continuation::Bind(*values), ops, depth);
                }
                Step::Grow(words) => ops.push(Op::Grow(*words)),
                Step::Loop { times, body } => {
                    ops.push(Op::Loop(*times));
                    self.steps(body, ops, depth);
                    ops.push(Op::EndLoop);
                }
            }
        }
    }

    fn call(&mut self, call: &Call, then: Continuation, ops: &mut Vec<Op>, depth: u8) {
        let arguments = match &call.arguments {
            Arguments::Constants(count) => {
                native::Arguments::Constants(constants(self.next_function, Role::Argument, *count))
            }
            Arguments::ValuesOf(source) => {
                self.call(source, Continuation::Spread, ops, depth);
                native::Arguments::Spread
            }
        };
        let via = match call.via {
            Via::Unnamed => native::Via::Function,
            Via::Named => native::Via::Fdefn,
            Via::Closure => native::Via::Closure,
            Via::NamedClosure => native::Via::ClosureFdefn,
            Via::Local => native::Via::Direct,
        };
        ops.push(Op::Call(native::Call { callee: self.next_function.0, via, arguments, then }));
        self.function(&call.callee, call.via, call.argument_count(), depth + 1);
    }
}

/// An empty run of constants always starts at 0. Otherwise two functions that differ only in
/// their numbers would not have equal definitions, and each would be compiled.
fn constants(function: FunctionId, role: Role, count: u8) -> Constants {
    let first = if count == 0 { 0 } else { function.values(role, count).first.0 };
    Constants { first, count }
}
