//! Writes one program: its consumer, the calls between its functions, and its source.
//!
//! Every function's last parameter is `e`, the environment that carries the weather.
//!
//! Expressions are pure, but for those inside an escape by `control0#`, which GHC allows only within
//! one state thread (`primops.txt.pp`, "Continuations", "Safety and invariants"). Such an expression
//! is *threaded*: it uses the token `s`, and gives `(# s, value #)`.

use super::definitions::Definitions;
use super::dialect::Dialect;
use super::leaf::Spelling;
use crate::ghci::{Prim, Target, Type};
use crate::haskell::program::{Mode, Program, Source, Weather};
use crate::haskell::step::{Callee, Linkage, Side, Step};
use crate::haskell::value::{Leaf, Value};

/// An environment for top-level bindings, which have no `e`.
const NO_ENV: &str = "undefined";

pub struct Writer<'a> {
    pub program: &'a Program,
    pub definitions: &'a mut Definitions,
    pub spelling: Spelling,
    pub value: Value,
    /// The synonym of the value's type.
    pub result: String,
    /// Whether the expression being written is threaded.
    pub is_threaded: bool,
    /// The function being written.
    scope: Scope,
}

struct Scope {
    side: Side,
    links: Vec<Link>,
    names_used: usize,
}

/// A function that its caller must not know or cannot import, and so takes as a parameter. `Main`,
/// which imports every module, supplies it.
struct Link {
    signature: String,
    /// The expression that `Main` passes.
    argument: String,
}

/// A function's type and parameters, apart from its links and `e`.
pub struct Header<'a> {
    pub stem: &'a str,
    pub signature: String,
    pub parameters: String,
}

impl Scope {
    fn new(side: Side) -> Self {
        Self { side, links: Vec::new(), names_used: 0 }
    }

    /// Adds a parameter for `link`, and gives its name.
    fn take(&mut self, link: Link) -> String {
        self.links.push(link);
        format!("k{}", self.links.len())
    }
}

impl<'a> Writer<'a> {
    pub fn new(program: &'a Program, dialect: Dialect, definitions: &'a mut Definitions) -> Self {
        let spelling = Spelling { pointers: program.pointers, dialect };
        let first_side = program.sides().min().unwrap_or(program.consumer);
        let result = definitions.synonym(first_side, &spelling.of_type(&program.result));
        let scope = Scope::new(program.consumer);
        Self {
            program,
            definitions,
            spelling,
            value: program.value(dialect.target),
            result,
            is_threaded: false,
            scope,
        }
    }

    /// Defines all that the program needs, and gives its expression of type `Env -> Seen`.
    pub fn consumer(mut self) -> String {
        let header =
            Header { stem: "consume", signature: "Env -> Seen".into(), parameters: "e".into() };
        let callee = Callee { side: self.program.consumer, linkage: Linkage::Unknown };
        let (name, links) = self.define(callee, header, |this| {
            let rest = this.steps(&this.program.steps);
            if this.program.source == Source::Probe {
                return case(&rest, "!_", "End");
            }
            let (pattern, names) = this.leaf_pattern();
            let leaves = this.value.visible_leaves();
            let seen =
                this.spelling.seen(leaves.map(|leaf| (leaf.prim, names[leaf.index].clone())));
            case(&rest, &pattern, &seen)
        });
        self.linked(name, links)
    }

    /// The expression by which `Main` gives a function its links. `Main` is bytecode, so it must
    /// not inline what the optimiser has exposed of a native function.
    fn linked(&self, name: String, links: Vec<Link>) -> String {
        let Mode { optimised, native_optimised, .. } = self.program.mode;
        let could_inline = (optimised || native_optimised) && !links.is_empty();
        let function = if could_inline { format!("opaque {name}") } else { name };
        applied(function, links.into_iter().map(|link| link.argument))
    }

    /// Defines a function, and gives the expression by which the current one calls it.
    pub fn function(
        &mut self,
        callee: Callee,
        header: Header,
        body: impl FnOnce(&mut Self) -> String,
    ) -> String {
        let signature = header.signature.clone();
        let (name, links) = self.define(callee, header, body);
        if callee.linkage == Linkage::Unknown || callee.side > self.scope.side {
            let argument = self.linked(name, links);
            self.scope.take(Link { signature, argument })
        } else {
            applied(name, links.into_iter().map(|link| self.scope.take(link)))
        }
    }

    fn define(
        &mut self,
        callee: Callee,
        Header { stem, signature, parameters }: Header,
        body: impl FnOnce(&mut Self) -> String,
    ) -> (String, Vec<Link>) {
        let caller = std::mem::replace(&mut self.scope, Scope::new(callee.side));
        let body = indent(&body(self));
        let links = std::mem::replace(&mut self.scope, caller).links;
        let link_types: String = links.iter().map(|it| format!("({}) -> ", it.signature)).collect();
        let link_names: String = (1..=links.len()).map(|number| format!("k{number} ")).collect();
        let pragma = match callee.linkage {
            Linkage::Unknown => "",
            Linkage::Known => "{-# NOINLINE @ #-}\n",
            Linkage::Inline => "{-# INLINE @ #-}\n",
        };
        let text =
            format!("{pragma}@ :: {link_types}{signature}\n@ {link_names}{parameters} =\n  {body}");
        (self.definitions.haskell(callee.side, stem, text), links)
    }

    pub fn target(&self) -> &'static Target {
        self.spelling.dialect.target
    }

    pub fn side(&self) -> Side {
        self.scope.side
    }

    /// A number that the current function has not used yet.
    pub fn fresh_number(&mut self) -> usize {
        self.scope.names_used += 1;
        self.scope.names_used
    }

    pub fn fresh(&mut self, stem: &str) -> String {
        format!("{stem}{}", self.fresh_number())
    }

    /// `rest` after a pause. A program in which nothing happens at a pause has none.
    pub fn pause(&mut self, rest: &str) -> String {
        if self.is_threaded {
            return case("capture s", "s", rest);
        }
        let escapes = self.program.steps.iter().any(|step| matches!(step, Step::Escape { .. }));
        if self.program.weather == Weather::Calm && !escapes {
            return rest.to_owned();
        }
        case(&format!("pause e {}#", self.fresh_number()), "_", rest)
    }

    /// `value`, or a pattern for it, as the result of the expression being written.
    pub fn returned(&self, value: &str) -> String {
        if self.is_threaded { format!("(# s, {} #)", indent(value)) } else { value.to_owned() }
    }

    /// What follows a function's other parameters, and its type from there on.
    pub fn token_and_result(&self) -> (&'static str, String) {
        let result = &self.result;
        match self.is_threaded {
            true => (
                " capture s",
                format!("Capture -> State# RealWorld -> (# State# RealWorld, {result} #)"),
            ),
            false => ("", result.clone()),
        }
    }

    /// The result of `write`, which makes a pure expression even inside a threaded one.
    pub fn pure(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let was_threaded = std::mem::replace(&mut self.is_threaded, false);
        let expression = write(self);
        self.is_threaded = was_threaded;
        self.returned(&expression)
    }

    /// A pattern that binds every leaf, and the variable of each.
    pub fn leaf_pattern(&mut self) -> (String, Vec<String>) {
        let names: Vec<_> = self.value.leaves().iter().map(|_| self.fresh("x")).collect();
        let pattern = self.value.spell(&mut |leaf| names[leaf.index].clone());
        (if let Value::Leaf(_) = self.value { format!("!{pattern}") } else { pattern }, names)
    }

    /// The value from expressions for its leaves.
    pub fn assemble(&self, mut leaf: impl FnMut(&Leaf) -> String) -> String {
        let expression = self.value.spell(&mut leaf);
        // One alternative does not tell GHC what the others are.
        if self.program.result.any(&|it| matches!(it, Type::Sum(_))) {
            return format!("({expression} :: {})", self.result);
        }
        expression
    }

    /// A lifted type on `side` whose constructor of the same name holds one `field`.
    pub fn box_of(&mut self, side: Side, field: &str) -> String {
        self.definitions.haskell(side, "Box", format!("data @ = @ {field}"))
    }

    pub fn source(&mut self) -> String {
        let spelling = self.spelling;
        let value = match self.program.source {
            Source::Literals => self.assemble(|leaf| spelling.literal(leaf, "e")),
            Source::RunTime => self.assemble(|leaf| spelling.computed(leaf, "e")),
            Source::Bindings(side) => {
                let leaves = self.value.leaves();
                let uses: Vec<_> = leaves.iter().map(|leaf| self.bound_leaf(side, leaf)).collect();
                self.assemble(|leaf| uses[leaf.index].clone())
            }
            Source::Constant(side) => {
                let value = self.value.spell(&mut |leaf| spelling.literal(leaf, NO_ENV));
                self.constant(side, &spelling.of_type(&self.program.result), &value)
            }
            Source::Cmm => self.primcall(0, |leaf| spelling.literal(leaf, "e")),
            Source::Probe => {
                let signature = format!("Env -> {}", self.result);
                let argument = format!("(unsafeCoerce# {})", self.probe());
                return format!("{} e", self.scope.take(Link { signature, argument }));
            }
        };
        self.pause(&self.returned(&value))
    }

    fn bound_leaf(&mut self, side: Side, leaf: &Leaf) -> String {
        let (of_type, literal) =
            (self.spelling.of_prim(leaf.prim), self.spelling.literal(leaf, NO_ENV));
        if leaf.prim != Prim::Lifted {
            return self.constant(side, &of_type, &literal);
        }
        let text = format!("@ :: {of_type}\n@ = {literal}");
        self.definitions.haskell(side.min(self.side()), "constant", text)
    }

    /// Haskell has no unlifted top-level bindings, so this one is boxed. The optimiser may unbox it.
    fn constant(&mut self, side: Side, of_type: &str, value: &str) -> String {
        let side = side.min(self.side());
        let holder = self.box_of(side, of_type);
        let text = format!("@ :: {holder}\n@ = {holder} {value}");
        let name = self.definitions.haskell(side, "constant", text);
        format!("({})", case(&name, &format!("{holder} held"), "held").replace('\n', " "))
    }
}

/// A `case` with one alternative. A chain of them reads from top to bottom, like statements.
pub fn case(scrutinee: &str, pattern: &str, rest: &str) -> String {
    format!("case {} of {{ {pattern} ->\n{rest} }}", indent(scrutinee))
}

/// Indents every line but the first.
pub fn indent(text: &str) -> String {
    text.replace('\n', "\n  ")
}

/// An application that can itself be an argument.
pub fn applied(function: String, arguments: impl IntoIterator<Item = String>) -> String {
    let arguments: String = arguments.into_iter().map(|argument| format!(" {argument}")).collect();
    if arguments.is_empty() { function } else { format!("({function}{arguments})") }
}
