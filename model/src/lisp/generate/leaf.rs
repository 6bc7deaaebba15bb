//! The smallest forms of each shape.

use super::shape::{Kind, Shape, Signature};
use super::{Entry, Generator};
use crate::lisp::datum::{Datum, NIL, list};

impl Generator<'_, '_> {
    pub(super) fn leaf(&mut self, wanted: &Shape) -> Datum {
        let favourite = self.favourite.clone().filter(|it| it.signature.results.fits(wanted));
        if let Some(function) = favourite.filter(|_| self.has_room() && self.chance(70)) {
            // Taken away meanwhile, so that its arguments do not call it without end.
            self.favourite = None;
            let call = self.call(&function, 0);
            self.favourite = Some(function).filter(|_| self.chance(70));
            return call;
        }
        match wanted.as_single() {
            Some(kind) if self.chance(40) => self.atom(kind),
            _ => {
                let kinds = self.instance(wanted);
                let is_opaque = self.chance(self.swarm.opaque_leaves);
                list![if is_opaque { "spread" } else { "values" }].with(self.atoms(&kinds))
            }
        }
    }

    /// One of the sequences that `shape` allows.
    pub(super) fn instance(&mut self, shape: &Shape) -> Vec<Kind> {
        let extra = self.count(shape.spare);
        shape.kinds.iter().cloned().chain(std::iter::repeat_n(Kind::Any, extra)).collect()
    }

    /// A simple form with exactly one value.
    pub(super) fn atom(&mut self, kind: &Kind) -> Datum {
        let variable = if self.chance(70) { self.variable(kind) } else { None };
        let atom = variable.unwrap_or_else(|| self.new_value(kind));
        if self.chance(self.swarm.opaque_leaves) {
            list![self.pick(&["id", "id", "note"]), atom]
        } else {
            atom
        }
    }

    fn atoms(&mut self, kinds: &[Kind]) -> Vec<Datum> {
        kinds.iter().map(|kind| self.atom(kind)).collect()
    }

    fn variable(&mut self, wanted: &Kind) -> Option<Datum> {
        if *wanted == Kind::Any && self.chance(self.swarm.specials / 2) {
            return Some(self.pick(&crate::lisp::vocabulary::SPECIALS));
        }
        let at =
            self.recent(|entry| matches!(entry, Entry::Variable(it) if it.kind.fits(wanted)))?;
        Some(self.use_variable(at)?.0)
    }

    /// Marks the variable at this place in the scope as used, and gives a form that reads it and
    /// its kind.
    pub(super) fn use_variable(&mut self, at: usize) -> Option<(Datum, Kind)> {
        let Entry::Variable(variable) = &mut self.scope[at] else { return None };
        variable.is_used = true;
        Some((variable.reading.clone(), variable.kind.clone()))
    }

    fn new_value(&mut self, kind: &Kind) -> Datum {
        let is_late = self.outer.is_some() && self.chance(self.swarm.late_leaves);
        let constant = match kind {
            Kind::Any => match self.choices.u32(..16) {
                0 | 1 => NIL,
                2 => self.fresh(":s"),
                3 => list!["function", self.pick(&["list", "values"])],
                _ => self.integer(),
            },
            Kind::Integer => self.integer(),
            Kind::Constant(constant) => constant.clone(),
            Kind::List(elements) => match self.quoted_list(elements) {
                Some(constant) if is_late || self.chance(20) => constant,
                _ => {
                    let kinds = self.instance(elements);
                    return list!["list"].with(self.atoms(&kinds));
                }
            },
            Kind::Function(signature) => match self.builtin_with(signature) {
                Some(name) if self.chance(50) => list!["function", name],
                _ if is_late => self.closed_lambda(signature, 1),
                _ => return self.lambda(signature, 1),
            },
        };
        if is_late { self.outer_parameter(constant) } else { constant }
    }

    /// A value that can stand among the arguments of a case.
    pub(super) fn argument(&mut self, kind: &Kind) -> Datum {
        match kind {
            Kind::Any | Kind::Integer => self.integer(),
            Kind::Constant(constant) => constant.clone(),
            Kind::List(elements) => self.quoted_list(elements).unwrap_or(NIL),
            Kind::Function(signature) => self.closed_lambda(signature, 0),
        }
    }

    fn outer_parameter(&mut self, argument: Datum) -> Datum {
        const ENOUGH: usize = 4;
        let fresh = self.fresh("x");
        let Some(outer) = &mut self.outer else { return argument };
        let is_full = outer.len() >= self.swarm.width.max(ENOUGH);
        match outer.iter().find(|(_, earlier)| *earlier == argument) {
            Some((name, _)) => name.clone(),
            None if is_full => argument,
            None => {
                outer.push((fresh.clone(), argument));
                fresh
            }
        }
    }

    /// A lambda that is compiled on its own. Of its context, it can reach only the catches.
    pub(super) fn closed_lambda(&mut self, signature: &Signature, size: usize) -> Datum {
        let catches = self.scope.iter().filter(|it| matches!(it, Entry::Catch { .. })).cloned();
        let catches = catches.collect();
        let context =
            (std::mem::replace(&mut self.scope, catches), self.outer.take(), self.favourite.take());
        let lambda = self.lambda(signature, size);
        (self.scope, self.outer, self.favourite) = context;
        lambda
    }

    fn integer(&mut self) -> Datum {
        // Around the edges of fixnums and machine words, where representations change.
        const EDGES: [u32; 6] = [29, 31, 32, 62, 63, 64];
        if !self.chance(self.swarm.large_integers) {
            return self.next_serial().into();
        }
        let edge = 1i128 << self.choices.pick(&EDGES);
        (if self.choices.bool() { edge } else { -edge } + self.choices.pick(&[0, 1, -1])).into()
    }

    fn quoted_list(&mut self, elements: &Shape) -> Option<Datum> {
        let items = self.instance(elements).into_iter().map(|kind| match kind {
            Kind::Any | Kind::Integer => Some(self.integer()),
            Kind::Constant(constant) if constant.list().is_none() => Some(constant),
            _ => None,
        });
        Some(list!["quote", items.collect::<Option<Vec<_>>>()?])
    }

    /// A predefined function that can stand in for any function with this signature.
    fn builtin_with(&mut self, signature: &Signature) -> Option<&'static str> {
        let arguments = Shape { kinds: signature.required.clone(), ..Shape::OPEN };
        let as_list = Shape::exactly([Kind::list_of(arguments.clone())]);
        let candidates = [("values", &arguments), ("list", &as_list)];
        let (name, results) = self.choices.pick(&candidates);
        results.fits(&signature.results).then_some(name)
    }
}
