//! The Haskell expression for each step. `rest` is the expression of the steps inside it.

use super::writer::{Header, Writer, applied, case, indent};
use crate::ghci::{Prim, Type};
use crate::haskell::step::{Application, Callee, Escape, Step, Unused};
use crate::haskell::value::{Leaf, spell_tuple};

/// The types of live variables, in turn. Neighbours differ in width, bank or pointerhood.
const LIVE: [Prim; 8] = {
    use Prim::*;
    [Int, Lifted, Double, Word8, Unlifted, Float, Int16, Word32]
};

/// Shifts of the bit patterns, so that no other value equals the one that the program carries. A
/// decoy is an unused argument or field, and a bystander is a live variable.
const DECOY: usize = 64;
const BYSTANDER: usize = 128;

/// The first two fields of `Support.ballast`, which are checked after the pause.
const BALLAST_MARKS: [u64; 2] = [0x5a, 0xba1_1a57];

/// An argument or field.
#[derive(Clone)]
pub struct Operand {
    pub of_type: Type,
    /// What the caller passes.
    pub expression: String,
    /// What the callee calls it.
    pub parameter: String,
    pub is_used: bool,
    /// Its value, if it is one leaf of the one that the program carries.
    pub leaf: Option<Leaf>,
}

/// The value, taken apart one level.
pub struct Parts {
    pub operands: Vec<Operand>,
    /// Matches the value, and binds the used operands' expressions.
    pub pattern: String,
    /// Builds the value from the used operands' parameters.
    pub rebuilt: String,
}

impl Parts {
    fn expressions(&self) -> Vec<String> {
        self.operands.iter().map(|operand| operand.expression.clone()).collect()
    }

    fn parameters(&self) -> Vec<String> {
        self.operands.iter().map(|operand| operand.parameter.clone()).collect()
    }
}

impl Writer<'_> {
    pub fn steps(&mut self, steps: &[Step]) -> String {
        let Some((step, inner)) = steps.split_first() else { return self.source() };
        match *step {
            Step::Call(callee) => self.call(callee, inner),
            Step::Escape { by: Escape::Control } => self.control(inner),
            // A lifted expression cannot take the token, so the state thread ends here.
            Step::Scrutinee {} | Step::Thunk {} if self.is_threaded => {
                let whole = self.pure(|this| this.steps(steps));
                self.pause(&whole)
            }
            _ => {
                let rest = self.steps(inner);
                // The other steps do all their work after the rest has returned.
                let surrounds_rest = matches!(
                    step,
                    Step::Live { .. }
                        | Step::Recursion { .. }
                        | Step::Frame { .. }
                        | Step::Continuation { .. }
                );
                if self.is_threaded && !surrounds_rest {
                    self.holding(&rest, |this, value| this.pure(|this| this.around(step, value)))
                } else {
                    self.around(step, &rest)
                }
            }
        }
    }

    fn around(&mut self, step: &Step, rest: &str) -> String {
        match *step {
            Step::Call(_) => unreachable!("a call writes the rest in a function of its own"),
            Step::Rebuild {} => self.rebuild(rest),
            Step::Switch {} => self.switch(rest),
            Step::Live { variables } => self.live(variables, rest),
            Step::Scrutinee {} => self.inside(rest, |boxed| format!("lazy ({boxed})")),
            Step::Thunk {} => self.inside(rest, |boxed| format!("opaque ({boxed})")),
            Step::Escape { by } => self.escape(by, rest),
            Step::Capture { lazy } => self.capture(lazy, rest),
            Step::Join {} => self.join(rest),
            Step::Loop { turns } => self.tail_loop(turns, rest),
            Step::Recursion { depth } => self.recursion(depth, rest),
            Step::Arguments { callee, application, strict, ref unused } => {
                self.arguments(callee, application, strict, unused, rest)
            }
            Step::Constructor { reader, shape, ref unused } => {
                self.constructor(reader, shape, unused, rest)
            }
            Step::Primcall { padding } => {
                let (pattern, names) = self.leaf_pattern();
                case(rest, &pattern, &self.primcall(padding, |leaf| names[leaf.index].clone()))
            }
            Step::Frame { slabs } => self.on_ballast(slabs, |this, check| {
                this.holding(rest, |this, value| check(&this.returned(value)))
            }),
            Step::Continuation { slabs } => self.holding(rest, |this, value| {
                this.on_ballast(slabs, |this, check| this.pause(&check(&this.returned(value))))
            }),
        }
    }

    /// Takes the value apart. Unused operands alternate with its parts.
    pub fn parts(&mut self, unused: &[Type]) -> Parts {
        let result = &self.program.result;
        let is_tuple = matches!(result, Type::Tuple(_));
        let types = if is_tuple { result.parts() } else { std::slice::from_ref(result) };
        let mut operands = Vec::new();
        for at in 0..types.len().max(unused.len()) {
            for (of_type, is_used) in [(unused.get(at), false), (types.get(at), true)] {
                let Some(of_type) = of_type.cloned() else { continue };
                let expression = if is_used { self.fresh("x") } else { self.written(&of_type, at) };
                let parameter = format!("p{}", operands.len());
                let leaf = self.value.part_as_leaf(at).filter(|_| is_used);
                operands.push(Operand { of_type, expression, parameter, is_used, leaf });
            }
        }
        let whole = |name: fn(&Operand) -> &String, bang: &str| {
            let mut names = operands.iter().filter(|it| it.is_used).map(name).cloned();
            if is_tuple {
                spell_tuple(names)
            } else {
                format!("{bang}{}", names.next().unwrap_or_default())
            }
        };
        let (pattern, rebuilt) = (whole(|it| &it.expression, "!"), whole(|it| &it.parameter, ""));
        Parts { operands, pattern, rebuilt }
    }

    /// Some value of a type, written out.
    fn written(&self, of_type: &Type, number: usize) -> String {
        self.program
            .value_of(of_type, DECOY + number, self.target())
            .spell(&mut |it| self.spelling.literal(it, "e"))
    }

    /// The type of a function from `operands` and `e` to `result`.
    fn signature(&self, operands: &[Operand], result: &str) -> String {
        let arrow = |operand: &Operand| self.spelling.of_type(&operand.of_type) + " -> ";
        format!("{}Env -> {result}", operands.iter().map(arrow).collect::<String>())
    }

    /// Evaluates `rest`, pauses, and goes on with a variable that holds the value.
    fn holding(&mut self, rest: &str, next: impl FnOnce(&mut Self, &str) -> String) -> String {
        let value = self.fresh("r");
        let next = next(self, &value);
        case(rest, &self.returned(&format!("!{value}")), &self.pause(&next))
    }

    /// `next` after a call that the optimiser must keep, so that it cannot merge two `case`s.
    fn after_barrier(&mut self, next: &str) -> String {
        case(&format!("mkInt e {}##", self.fresh_number()), "_", next)
    }

    fn call(&mut self, callee: Callee, inner: &[Step]) -> String {
        let (token, result) = self.token_and_result();
        let signature = self.signature(&[], &result);
        let header = Header { stem: "produce", signature, parameters: format!("e{token}") };
        self.function(callee, header, |this| this.steps(inner)) + " e" + token
    }

    fn rebuild(&mut self, rest: &str) -> String {
        let (pattern, names) = self.leaf_pattern();
        let rebuilt = self.pause(&self.assemble(|leaf| names[leaf.index].clone()));
        case(rest, &pattern, &self.after_barrier(&rebuilt))
    }

    /// Matches each leaf against two wrong literals and the right one. A wrong match, or none,
    /// raises an exception.
    fn switch(&mut self, rest: &str) -> String {
        let (pattern, names) = self.leaf_pattern();
        let decoys = [1, 2]
            .map(|by| self.program.value_of(&self.program.result, by, self.target()).leaves());
        let rebuilt = self.assemble(|leaf| names[leaf.index].clone());
        let branch = |next: String, leaf: &Leaf| {
            let Some(literal) = self.spelling.pattern(leaf) else { return next };
            let wrong: String = (decoys.iter().map(|leaves| &leaves[leaf.index]))
                .filter_map(|decoy| self.spelling.pattern(decoy))
                .map(|decoy| format!("{decoy} -> errorWithoutStackTrace \"wrong branch\"; "))
                .collect();
            case(&names[leaf.index], &(wrong + &literal), &next)
        };
        case(rest, &pattern, &self.value.leaves().iter().rev().fold(rebuilt, branch))
    }

    fn live(&mut self, count: u16, rest: &str) -> String {
        let types = LIVE.into_iter().cycle().take(count.into()).map(Type::Prim).collect();
        let leaves = self.program.value_of(&Type::Tuple(types), BYSTANDER, self.target()).leaves();
        let names: Vec<_> = leaves.iter().map(|_| self.fresh("v")).collect();
        let bind =
            |(leaf, name)| format!("!{name} = {};\n      ", self.spelling.computed(leaf, "e"));
        let bindings: String = leaves.iter().zip(&names).map(bind).collect();
        let seen = self.spelling.seen(leaves.iter().map(|leaf| leaf.prim).zip(names));
        let expected = leaves.iter().map(|leaf| leaf.bits);
        let body = self
            .holding(rest, |this, value| after_checking(expected, &seen, &this.returned(value)));
        format!("let {{ {bindings}}} in\n{body}")
    }

    /// Boxes the value, has `wrap` do something with that lifted expression, and unboxes it.
    fn inside(&mut self, rest: &str, wrap: impl FnOnce(String) -> String) -> String {
        let holder = self.box_of(self.side(), &self.result.clone());
        let boxed = self.holding(rest, |this, value| this.returned(&format!("{holder} {value}")));
        let value = self.fresh("r");
        case(&wrap(boxed), &format!("{holder} {value}"), &value)
    }

    fn escape(&mut self, by: Escape, rest: &str) -> String {
        self.inside(rest, |boxed| format!("by{by:?} e (\\e -> {boxed})"))
    }

    fn control(&mut self, inner: &[Step]) -> String {
        self.is_threaded = true;
        let rest = self.steps(inner);
        let whole = self.inside(&rest, |boxed| format!("byControl e (\\capture s -> {boxed})"));
        self.is_threaded = false;
        whole
    }

    fn capture(&mut self, lazy: bool, rest: &str) -> String {
        let (pattern, names) = self.leaf_pattern();
        let value = self.assemble(|leaf| names[leaf.index].clone());
        let closure = self.fresh("c");
        let (made, used) = if lazy {
            let holder = self.box_of(self.side(), &self.result.clone());
            let delayed = self.after_barrier(&format!("{holder} {value}"));
            (delayed, case(&format!("opaque {closure}"), &format!("{holder} held"), "held"))
        } else {
            (format!("\\() -> {value}"), format!("opaque {closure} ()"))
        };
        // The second use keeps the closure from being allocated after the pause.
        let used = self.pause(&used);
        let kept = case(&format!("opaque (Just {closure})"), "!_", &used);
        case(rest, &pattern, &format!("let {{ {closure} = {} }} in\n{kept}", indent(&made)))
    }

    fn join(&mut self, rest: &str) -> String {
        let (name, parts) = (self.fresh("join"), self.parts(&[]));
        let body = self.pause(&parts.rebuilt);
        let decoys = parts.operands.iter().map(|operand| self.written(&operand.of_type, 0));
        let jump = |arguments: Vec<String>| applied(name.clone(), arguments) + " e";
        format!(
            "let {{ {{-# NOINLINE {name} #-}}; {name} :: {};\n      {name} {} e = {} }} in\n{}",
            self.signature(&parts.operands, &self.result),
            parts.parameters().join(" "),
            indent(&body),
            case(
                "mkInt e 0##",
                &format!("1# -> {}; _", jump(decoys.collect())),
                &case(rest, &parts.pattern, &jump(parts.expressions()))
            ),
        )
    }

    fn tail_loop(&mut self, turns: u16, rest: &str) -> String {
        let (name, parts) = (self.fresh("loop"), self.parts(&[]));
        let parameters = parts.parameters().join(" ");
        let finish = indent(&self.pause(&parts.rebuilt));
        let start = format!("{name} (mkInt e {turns}##) {} e", parts.expressions().join(" "));
        format!(
            "let {{ {name} :: Int# -> {};\n      {name} 0# {parameters} e = {finish};\n      \
             {name} n {parameters} e = {name} (n -# 1#) {parameters} e }} in\n{}",
            self.signature(&parts.operands, &self.result),
            case(rest, &parts.pattern, &start),
        )
    }

    fn recursion(&mut self, depth: u16, rest: &str) -> String {
        let name = self.fresh("descend");
        let (token, result) = self.token_and_result();
        let onwards = self.after_barrier(&self.returned("r"));
        let ascend = case(&format!("{name} (n -# 1#){token}"), &self.returned("!r"), &onwards);
        format!(
            "let {{ {name} :: Int# -> {result};\n      {name} 0#{token} = {};\n      \
             {name} n{token} = {} }} in\n{name} (mkInt e {depth}##){token}",
            indent(rest),
            indent(&ascend),
        )
    }

    fn arguments(
        &mut self,
        callee: Callee,
        application: Application,
        strict: bool,
        unused: &Unused,
        rest: &str,
    ) -> String {
        let parts = self.parts(&unused.types);
        let split = |names: Vec<String>, count: u8| {
            let (first, later) = names.split_at(names.len().min(count.into()));
            (first.join(" "), later.join(" "))
        };
        let (taken, deferred) = match application {
            Application::Over(count) => split(parts.parameters(), count),
            _ => (parts.parameters().join(" ") + " e", String::new()),
        };
        let signature = self.signature(&parts.operands, &self.result);
        let header = Header { stem: "receive", signature, parameters: taken };
        let function = self.function(callee, header, |this| {
            let mut body = this.pause(&parts.rebuilt);
            if strict {
                body = this.after_matching(&parts, body);
            }
            if unused.forwarded {
                let ignored = parts.operands.iter().filter(|operand| !operand.is_used);
                let ignored =
                    ignored.map(|it| (this.spelling.of_type(&it.of_type), it.parameter.clone()));
                body = this.after_forwarding(ignored.collect(), &body);
            }
            match application {
                Application::Over(_) => format!("opaque (\\{deferred} e ->\n{body})"),
                _ => body,
            }
        });
        let call = if let Application::Partial(count) = application {
            let (first, later) = split(parts.expressions(), count);
            let partial = self.fresh("f");
            let finish = self.pause(&format!("{partial} {later} e"));
            case(&format!("opaque ({function} {first})"), &format!("!{partial}"), &finish)
        } else {
            applied(function, parts.expressions()) + " e"
        };
        case(rest, &parts.pattern, &call)
    }

    /// `next` after matching the parameters that are leaves against their values.
    pub fn after_matching(&self, parts: &Parts, next: String) -> String {
        parts.operands.iter().rfold(next, |next, operand| {
            match operand.leaf.and_then(|leaf| self.spelling.pattern(&leaf)) {
                Some(pattern) => case(&operand.parameter, &pattern, &next),
                None => next,
            }
        })
    }

    /// `next` after a call that pauses and ignores `arguments`, each a type and a variable.
    pub fn after_forwarding(&mut self, arguments: Vec<(String, String)>, next: &str) -> String {
        let (types, names): (Vec<_>, Vec<_>) = arguments.into_iter().unzip();
        let text = format!(
            "{{-# OPAQUE @ #-}}\n@ :: {}Env -> Int#\n@ {}e = case pause e 0# of {{ n -> n +# 1# }}",
            types.iter().map(|it| format!("{it} -> ")).collect::<String>(),
            "_ ".repeat(types.len()),
        );
        let ignore = self.definitions.haskell(self.side(), "ignore", text);
        case(&(applied(ignore, names) + " e"), "_", next)
    }

    /// Makes the frame large, by matching `slabs` links of `Support.ballast`. `next` gets a function
    /// that puts, before an expression, a check that the first link's fields are intact.
    fn on_ballast(
        &mut self,
        slabs: u16,
        next: impl FnOnce(&mut Self, &dyn Fn(&str) -> String) -> String,
    ) -> String {
        let (byte, pointer) = (self.fresh("m"), self.fresh("m"));
        let further = usize::from(slabs.saturating_sub(1));
        let (opened, closed) = ("(Ballast _ _ _ ".repeat(further), ")".repeat(further));
        let seen = format!("(SeeWord8 {byte} (SeeLifted peekBox {pointer} End))");
        let next = next(self, &|value| after_checking(BALLAST_MARKS, &seen, value));
        case("ballast e", &format!("Ballast {byte} {pointer} _ {opened}_{closed}"), &next)
    }
}

/// `next` after checking that the variables in `seen` still have their bits.
fn after_checking(expected: impl IntoIterator<Item = u64>, seen: &str, next: &str) -> String {
    let expected: String = expected.into_iter().map(|bits| format!(" {bits:x}")).collect();
    case(&format!("kept \"{expected}\"# {seen}"), "_", next)
}
