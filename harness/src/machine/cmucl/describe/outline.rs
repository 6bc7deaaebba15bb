//! A case as one line for each function, under the numbers that the other messages use.

use callcheck_native::emit::cmucl::{Arguments, Call, Continuation, Definition, Op, Via};

use crate::machine::cmucl::executor::Executor;

pub(super) fn outline(executor: &Executor) -> String {
    let functions = executor.translation.functions().iter().zip(&executor.code).enumerate();
    let lines = functions.map(|(number, (unit, code))| {
        let origin = if code.is_lifted { " (lifted)" } else { "" };
        format!("Function {number}{origin} {}.\n", function(&unit.definition))
    });
    lines.chain(["\n".into()]).collect()
}

fn function(definition: &Definition) -> String {
    let rest = definition.parameters.is_none().then(|| "takes any number of arguments".into());
    let steps = definition.ops.iter().map(|op| match *op {
        Op::Call(made) => call(made),
        Op::Grow(words) => format!("grows its frame by {}", counted(words, "word")),
        Op::Loop(times) => format!("starts a loop of {}", counted(times, "round")),
        Op::EndLoop => "ends the loop".into(),
        Op::Return(values) => format!("returns {}", counted(values.count, "value")),
        Op::ReturnHeld => "returns those values".into(),
    });
    Vec::from_iter(rest.into_iter().chain(steps)).join(", then ")
}

fn call(call: Call) -> String {
    let via = match call.via {
        Via::Function => "",
        Via::Closure => " as a closure",
        Via::Fdefn => " by name",
        Via::ClosureFdefn => " as a named closure",
        Via::Direct => " locally",
    };
    let arguments = match call.arguments {
        Arguments::Constants(passed) => counted(passed.count, "argument"),
        Arguments::Spread => "those values".into(),
    };
    let made = format!("calls function {}{via} with {arguments}", call.callee);
    match call.then {
        Continuation::Bind(count) => format!("{made} and receives {}", counted(count, "value")),
        Continuation::Spread | Continuation::Hold => format!("{made} and keeps all its values"),
        Continuation::Tail => format!("tail-{made}"),
    }
}

fn counted(count: u8, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
