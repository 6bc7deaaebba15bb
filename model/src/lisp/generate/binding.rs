//! Productions that bind variables.

use super::shape::{Kind, MANY, Shape, Signature};
use super::{Entry, Function, Generator, Variable};
use crate::lisp::datum::{Datum, list};
use crate::lisp::vocabulary::SPECIALS;

/// The variables of the binding form that is being made.
#[derive(Default)]
pub(super) struct Bound {
    /// Each with its index in the scope, or `None` if the body may not use it.
    lexical: Vec<(Datum, Option<usize>)>,
    /// Each with a form that reads it.
    special: Vec<(Datum, Datum)>,
}

impl Bound {
    fn is_empty(&self) -> bool {
        self.lexical.is_empty() && self.special.is_empty()
    }
}

impl Generator<'_, '_> {
    pub(super) fn let_form(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let [early, late] = self.split(size);
        let count = 1 + self.count(3);
        let kinds = self.kinds(count);
        let values = self.primaries(&kinds, early);
        Some(self.within([], |this| {
            let mut bound = Bound::default();
            let bindings = kinds
                .iter()
                .zip(values)
                .map(|(kind, value)| list![this.bind(kind, &mut bound), value]);
            let bindings: Vec<_> = bindings.collect();
            list![this.pick(&["let", "let", "let*"]), bindings].with(this.body(bound, wanted, late))
        }))
    }

    pub(super) fn multiple_value_bind(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let [early, late] = self.split(size);
        let count = self.count(MANY);
        let kinds = self.kinds(count);
        let values = self.form(&Shape::received_as(&kinds), early);
        Some(self.within([], |this| {
            let mut bound = Bound::default();
            let names: Vec<_> = kinds.iter().map(|kind| this.bind(kind, &mut bound)).collect();
            list!["multiple-value-bind", names, values].with(this.body(bound, wanted, late))
        }))
    }

    pub(super) fn lambda(&mut self, signature: &Signature, size: usize) -> Datum {
        list!["lambda"].with(self.definition(None, signature, size))
    }

    /// A lambda list and a body. The body of a function with a `name` is a block.
    pub(super) fn definition(
        &mut self,
        name: Option<Datum>,
        signature: &Signature,
        size: usize,
    ) -> Vec<Datum> {
        self.within([], |this| {
            let [early, late] = if this.chance(20) { this.split(size) } else { [0, size] };
            let (lambda_list, bound) = this.lambda_list(signature, early);
            this.scope
                .extend(name.map(|name| Entry::Block { name, results: signature.results.clone() }));
            std::iter::once(lambda_list.into())
                .chain(this.body(bound, &signature.results, late))
                .collect()
        })
    }

    /// Brings the parameters into scope. `size` is for their defaults.
    pub(super) fn lambda_list(
        &mut self,
        signature: &Signature,
        size: usize,
    ) -> (Vec<Datum>, Bound) {
        let mut bound = Bound::default();
        let mut items: Vec<_> =
            signature.required.iter().map(|kind| self.bind(kind, &mut bound)).collect();
        let mut sizes =
            self.share(size, signature.optional.len() + signature.keys.unwrap_or(0)).into_iter();
        if !items.is_empty() && self.chance(8) {
            // Parameters that may be left out, though no call does so.
            items.insert(self.choices.usize(..items.len()), "&optional".into());
        } else if !signature.optional.is_empty() {
            items.push("&optional".into());
        }
        for (kind, size) in signature.optional.iter().zip(&mut sizes) {
            items.push(self.defaulted(None, kind, size, &mut bound));
        }
        if signature.has_rest {
            // Programs often take a rest list only to drop it, and compilers look out for that.
            let list = Kind::list_of(Shape::OPEN);
            let rest = match self.chance(40) {
                true => self.bind_lexical(None, &mut bound),
                false if self.choices.bool() => self.bind_lexical(Some(&list), &mut bound),
                false => self.bind(&list, &mut bound),
            };
            items.extend(["&rest".into(), rest]);
        }
        items.extend(signature.keys.map(|_| "&key".into()));
        for (index, size) in sizes.enumerate() {
            items.push(self.defaulted(Some(keyword(index)), &Kind::Any, size, &mut bound));
        }
        items.extend(signature.allows_other_keys.then(|| "&allow-other-keys".into()));
        if self.chance(self.swarm.auxiliaries) {
            let value = self.primary(&Kind::Any, 0);
            items.extend(["&aux".into(), list![self.bind(&Kind::Any, &mut bound), value]]);
        }
        (items, bound)
    }

    fn defaulted(
        &mut self,
        keyword: Option<Datum>,
        kind: &Kind,
        size: usize,
        bound: &mut Bound,
    ) -> Datum {
        let has_default = *kind != Kind::Any || size > 0 || self.chance(self.swarm.defaults);
        let default = has_default.then(|| self.primary(kind, size));
        let name = self.bind(kind, bound);
        let supplied = (has_default && self.chance(40)).then(|| self.bind_supplied_p(bound));
        match keyword {
            Some(keyword) => list![list![keyword, name]].with(default).with(supplied),
            None if has_default => list![name].with(default).with(supplied),
            None => name,
        }
    }

    /// The kinds of `count` new variables.
    pub(super) fn kinds(&mut self, count: usize) -> Vec<Kind> {
        (0..count).map(|_| self.kind()).collect()
    }

    fn kind(&mut self) -> Kind {
        if !self.chance(self.swarm.typed_variables) {
            return Kind::Any;
        }
        match self.choices.u32(..6) {
            0 => Kind::list_of(Shape::OPEN),
            1 => {
                // Its own parameters are plain, so that kinds do not nest without end.
                let usual = std::mem::take(&mut self.swarm.typed_variables);
                let signature = self.signature(Shape::OPEN);
                self.swarm.typed_variables = usual;
                Kind::Function(signature.into())
            }
            _ => Kind::Integer,
        }
    }

    fn bind(&mut self, kind: &Kind, bound: &mut Bound) -> Datum {
        if self.chance(self.swarm.specials) {
            let name = self.pick(&SPECIALS);
            if bound.special.iter().all(|(other, _)| *other != name) {
                bound.special.push((name.clone(), name.clone()));
                return name;
            }
        }
        let is_usable = !self.chance(self.swarm.ignored_variables);
        self.bind_lexical(is_usable.then_some(kind), bound)
    }

    /// A supplied-p variable may hold any true value, so it is only ever read as `(not name)`.
    fn bind_supplied_p(&mut self, bound: &mut Bound) -> Datum {
        let name = self.bind(&Kind::Any, bound);
        let reading = match (self.scope.last_mut(), bound.special.last_mut()) {
            (Some(Entry::Variable(lexical)), _) if lexical.name == name => &mut lexical.reading,
            (_, Some((special, reading))) if *special == name => reading,
            _ => return name,
        };
        *reading = list!["not", &name];
        name
    }

    /// A variable that holds a `kind`, or that the body is kept from using.
    fn bind_lexical(&mut self, kind: Option<&Kind>, bound: &mut Bound) -> Datum {
        let name = self.fresh("v");
        let place = kind.map(|kind| {
            let (name, reading) = (name.clone(), name.clone());
            let variable = Variable { name, kind: kind.clone(), is_used: false, reading };
            self.scope.push(Entry::Variable(variable));
            self.scope.len() - 1
        });
        bound.lexical.push((name.clone(), place));
        name
    }

    fn body(&mut self, bound: Bound, wanted: &Shape, size: usize) -> Vec<Datum> {
        self.body_with(bound, wanted, |this| this.form(wanted, size), size == 0)
    }

    /// Declarations and forms. A wrong binding is seen only if its value gets out, so the body
    /// often notes its variables or, if it `is_trivial`, returns them.
    pub(super) fn body_with(
        &mut self,
        bound: Bound,
        wanted: &Shape,
        last: impl FnOnce(&mut Self) -> Datum,
        is_trivial: bool,
    ) -> Vec<Datum> {
        let can_return = is_trivial && wanted.as_single() == Some(&Kind::Any);
        let forms = if can_return && self.chance(75) {
            let operator =
                if *wanted == Shape::OPEN { self.pick(&["list", "values"]) } else { "list".into() };
            vec![list![operator].with(self.use_all(&bound))]
        } else if !bound.is_empty() && self.chance(self.swarm.noted_bindings) {
            vec![list!["note", list!["list"].with(self.use_all(&bound))], last(self)]
        } else {
            vec![last(self)]
        };
        self.declaration(bound).into_iter().chain(forms).collect()
    }

    fn use_all(&mut self, bound: &Bound) -> Vec<Datum> {
        let places = bound.lexical.iter().filter_map(|(_, place)| *place);
        let lexical = places.filter_map(|at| Some(self.use_variable(at)?.0));
        lexical.chain(bound.special.iter().map(|(_, reading)| reading.clone())).collect()
    }

    fn declaration(&mut self, bound: Bound) -> Option<Datum> {
        let (mut unused, mut specifiers) = (Vec::new(), Vec::new());
        for (name, place) in bound.lexical {
            match place.map(|at| self.scope[at].clone()) {
                Some(Entry::Variable(Variable { is_used: true, kind, .. })) => {
                    if kind != Kind::Any && self.chance(self.swarm.type_declarations) {
                        specifiers.push(list!["type", self.type_of(&kind), name]);
                    }
                }
                _ => unused.push(name),
            }
        }
        if !unused.is_empty() && self.chance(80) {
            specifiers.push(list![self.pick(&["ignore", "ignore", "ignorable"])].with(unused));
        }
        (!specifiers.is_empty()).then(|| list!["declare"].with(specifiers))
    }

    pub(super) fn type_of(&mut self, kind: &Kind) -> Datum {
        match kind {
            Kind::Integer if self.swarm.large_integers > 0 => "integer".into(),
            Kind::Integer => match self.choices.u32(..4) {
                0 => "integer".into(),
                1 => "fixnum".into(),
                word => list!["signed-byte", 8i128 << word],
            },
            Kind::List(_) => "list".into(),
            Kind::Function(_) => "function".into(),
            Kind::Any | Kind::Constant(_) => "t".into(),
        }
    }

    /// A function that is in scope, by name or in a variable, and whose results fit.
    pub(super) fn function_in_scope(&mut self, wanted: &Shape) -> Option<Function> {
        let at = self.recent(|entry| match entry {
            Entry::Function(Function { signature, .. })
            | Entry::Variable(Variable { kind: Kind::Function(signature), .. }) => {
                signature.results.fits(wanted)
            }
            _ => false,
        })?;
        match (self.use_variable(at), &self.scope[at]) {
            (Some((form, Kind::Function(signature))), _) => {
                Some(Function { form, signature, countdown: None })
            }
            (_, Entry::Function(function)) => Some(function.clone()),
            _ => None,
        }
    }
}

pub(super) fn keyword(index: usize) -> Datum {
    format!(":k{index}").into()
}
