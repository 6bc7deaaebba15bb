//! Productions that branch, sequence and exit.

use super::shape::{Kind, Shape};
use super::{Entry, Generator};
use crate::lisp::datum::{Datum, NIL, list};
use crate::lisp::policy::Policy;

impl Generator<'_, '_> {
    pub(super) fn conditional(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let [test, then, otherwise] = self.split(size);
        let (test, then) = (self.test(test), self.form(wanted, then));
        Some(if wanted.as_single() == Some(&Kind::Any) && self.chance(20) {
            list![self.pick(&["when", "unless", "and"]), test, then]
        } else if self.chance(10) {
            list!["cond", list![test, then], list!["t", self.form(wanted, otherwise)]]
        } else {
            list!["if", test, then, self.form(wanted, otherwise)]
        })
    }

    /// A form that is about as often false as true.
    fn test(&mut self, size: usize) -> Datum {
        match self.choices.u32(..6) {
            0 => list![self.pick(&["<", ">"])]
                .with(self.primaries(&[Kind::Integer, Kind::Integer], size)),
            1 => list!["evenp", self.primary(&Kind::Integer, size)],
            2 => list!["not", self.primary(&Kind::Any, size)],
            3 => self.primary(&Kind::Constant(NIL), size),
            _ => self.primary(&Kind::Any, size),
        }
    }

    pub(super) fn or(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let [first, last] = self.split(size);
        let kind = wanted.as_single().filter(|_| self.choices.bool());
        let first = self.primary(kind.unwrap_or(&Kind::Constant(NIL)), first);
        let last = self.form(wanted, last);
        Some(match self.chance(15) {
            true => list!["cond", list![first], list!["t", last]],
            false => list!["or", first, last],
        })
    }

    pub(super) fn progn(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let [first, last] = self.split(size);
        Some(list!["progn", self.statement(first), self.form(wanted, last)])
    }

    pub(super) fn statements(&mut self, size: usize) -> Vec<Datum> {
        let count = self.choices.pick(&[0, 1, 1, 1, 1, 2]);
        self.share(size, count).into_iter().map(|size| self.statement(size)).collect()
    }

    pub(super) fn block(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let name = self.fresh("b");
        let entry = Entry::Block { name: name.clone(), results: wanted.clone() };
        Some(list!["block", name, self.exiting_body(entry, wanted, size)])
    }

    pub(super) fn catch(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let tag = self.fresh(":c");
        let entry = Entry::Catch { tag: tag.clone(), results: wanted.clone() };
        Some(list!["catch", self.tag(tag), self.exiting_body(entry, wanted, size)])
    }

    fn tag(&mut self, tag: Datum) -> Datum {
        let size = usize::from(self.chance(10));
        if self.chance(70) { tag } else { self.primary(&Kind::Constant(tag), size) }
    }

    /// The body of a block or catch, in which exits are likely whether or not the swarm has them.
    fn exiting_body(&mut self, entry: Entry, wanted: &Shape, size: usize) -> Datum {
        let usual = self.swarm.productions.len();
        let exits = if self.chance(80) { 1 + usual / 3 } else { 0 };
        self.swarm.productions.resize(usual + exits, |it, wanted, size| it.exit(wanted, size));
        let body = self.within([entry], |this| this.form(wanted, size + usize::from(exits > 0)));
        self.swarm.productions.truncate(usual);
        body
    }

    pub(super) fn exit(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let at = self.recent(|it| matches!(it, Entry::Block { .. } | Entry::Catch { .. }))?;
        let [test, result, otherwise] =
            if self.choices.bool() { [0, size, 0] } else { self.split(size) };
        let exit = match self.scope[at].clone() {
            Entry::Block { name, results } => {
                list!["return-from", name, self.form(&results, result)]
            }
            Entry::Catch { tag, results } => {
                list!["throw", self.tag(tag), self.form(&results, result)]
            }
            Entry::Variable(_) | Entry::Function(_) => return None,
        };
        if result == size && self.choices.bool() {
            return Some(exit);
        }
        let mut branches = [exit, self.form(wanted, otherwise)];
        branches.rotate_left(self.choices.usize(..2));
        Some(list!["if", self.test(test)].with(branches))
    }

    pub(super) fn unwind_protect(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let [protected, cleanup] = self.split(size);
        Some(list!["unwind-protect", self.form(wanted, protected)].with(self.statements(cleanup)))
    }

    pub(super) fn the(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let shape = if self.choices.bool() {
            Shape::exactly(self.instance(wanted))
        } else {
            wanted.clone()
        };
        let types: Vec<_> = shape.kinds.iter().map(|kind| self.type_of(kind)).collect();
        let specifier = match (&types[..], shape.spare) {
            ([only], _) if self.choices.bool() => only.clone(),
            (_, 0) => {
                list!["values"].with(types).with(self.choices.bool().then(|| "&optional".into()))
            }
            _ => list!["values"].with(types).with(["&rest".into(), "t".into()]),
        };
        Some(list!["the", specifier, self.form(&shape, size)])
    }

    /// A change of policy part-way, so that a call's two sides are compiled differently.
    pub(super) fn locally(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let specifier = if self.choices.bool() {
            Policy::random(self.choices).specifier()
        } else {
            list![
                "notinline",
                self.pick(&["values", "values-list", "list", "floor", "apply", "funcall"])
            ]
        };
        Some(list!["locally", list!["declare", specifier], self.form(wanted, size)])
    }
}
