//! The step that stores the value in a constructor.

use super::leaf::boxed;
use super::steps::Operand;
use super::writer::{Header, Writer, applied, case};
use crate::ghci::{Prim, Type};
use crate::haskell::step::{Callee, Declaration, Fields, Shape, Unused};

/// A field as declared, with the constructors that go round its operand.
struct Field {
    declared: String,
    wrappers: Vec<String>,
}

impl Field {
    /// The field's expression or pattern.
    fn around(&self, operand: &str) -> String {
        let wrap = |inner, wrapper: &String| applied(wrapper.clone(), [inner]);
        self.wrappers.iter().fold(operand.to_owned(), wrap)
    }
}

impl Writer<'_> {
    pub fn constructor(
        &mut self,
        reader: Callee,
        shape: Shape,
        unused: &Unused,
        rest: &str,
    ) -> String {
        let home = reader.side.min(self.side());
        if shape.declaration == Declaration::Newtype {
            let name =
                self.definitions.haskell(home, "C", format!("newtype @ = @ {}", self.result));
            let read = self.reader(reader, &name, &format!("{name} held"), false, "held");
            let value = self.fresh("r");
            return case(rest, &format!("!{value}"), &format!("{read} ({name} {value}) e"));
        }
        let parts = self.parts(&unused.types);
        let fields: Vec<_> = parts.operands.iter().map(|it| self.field(it, shape.fields)).collect();
        let name = self.definitions.haskell(home, "C", declaration(shape, &fields));
        let each = || fields.iter().zip(&parts.operands);

        let patterns = each().map(|(field, operand)| match operand.is_used {
            true => field.around(&operand.parameter),
            false => "_".to_owned(),
        });
        let of_type = applied(name.clone(), shape.indexed.then(|| "()".to_owned()));
        let pattern = applied(name.clone(), patterns);
        let value = match shape.fields {
            Fields::Bare => parts.rebuilt.clone(),
            _ => self.after_matching(&parts, parts.rebuilt.clone()),
        };
        let read = self.reader(reader, &of_type, &pattern, unused.forwarded, &value);

        let function =
            if shape.indirect && !fields.is_empty() { format!("opaque {name}") } else { name };
        let built =
            applied(function, each().map(|(field, operand)| field.around(&operand.expression)));
        let stored = self.fresh("c");
        case(
            rest,
            &parts.pattern,
            &case(&built, &format!("!{stored}"), &format!("{read} {stored} e")),
        )
    }

    /// A function that matches its argument against `pattern`, and returns `value`.
    fn reader(
        &mut self,
        reader: Callee,
        of_type: &str,
        pattern: &str,
        forwarded: bool,
        value: &str,
    ) -> String {
        let signature = format!("{of_type} -> Env -> {}", self.result);
        let header = Header { stem: "open", signature, parameters: "!c e".into() };
        self.function(reader, header, |this| {
            let value = match forwarded {
                true => this.after_forwarding(vec![(of_type.to_owned(), "c".to_owned())], value),
                false => this.pause(value),
            };
            this.pause(&case("c", pattern, &value))
        })
    }

    fn field(&self, operand: &Operand, style: Fields) -> Field {
        let bare = self.spelling.of_type(&operand.of_type);
        let lifted = match operand.of_type {
            Type::Prim(Prim::Lifted) => Some((bare.clone(), Vec::new())),
            Type::Prim(number) => boxed(number).map(|(name, wrapper)| (name, vec![wrapper])),
            _ => None,
        };
        let (declared, wrappers) = match (lifted, style) {
            (None, _) | (_, Fields::Bare) => (bare, Vec::new()),
            (Some((name, wrappers)), Fields::Strict) => (format!("!{name}"), wrappers),
            (Some((name, wrappers)), Fields::StrictPointers) => {
                (format!("{{-# NOUNPACK #-}} !{name}"), wrappers)
            }
            (Some((name, wrappers)), Fields::UnpackedSums) => (
                format!("{{-# UNPACK #-}} !(Maybe {name})"),
                [wrappers, vec!["Just".into()]].concat(),
            ),
        };
        Field { declared, wrappers }
    }
}

fn declaration(shape: Shape, fields: &[Field]) -> String {
    let (parameter, index) = if shape.indexed { (" index", " ()") } else { ("", "") };
    let kind = if shape.declaration == Declaration::Unlifted { " :: UnliftedType" } else { "" };
    let siblings: String =
        (0..shape.siblings).map(|number| format!("  @_{number} :: @{parameter}\n")).collect();
    let arrow = if shape.unrestricted { "->" } else { "%1 ->" };
    let fields: String =
        fields.iter().map(|field| format!("{} {arrow} ", field.declared)).collect();
    format!("data @{parameter}{kind} where\n{siblings}  @ :: {fields}@{index}")
}
