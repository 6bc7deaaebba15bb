//! Productions that make and receive multiple values.

use super::shape::{Kind, MANY, Shape};
use super::{Entry, Generator};
use crate::lisp::datum::{Datum, list};
use crate::lisp::vocabulary::SPECIALS;

impl Generator<'_, '_> {
    pub(super) fn values(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let kinds = self.instance(wanted);
        Some(list!["values"].with(self.primaries(&kinds, size)))
    }

    pub(super) fn values_list(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        Some(list!["values-list", self.list(wanted, size)])
    }

    /// A form that gives a list with these elements.
    pub(super) fn list(&mut self, elements: &Shape, size: usize) -> Datum {
        match self.choices.u32(..8) {
            0 | 1 => {
                let kinds = self.instance(elements);
                list!["list"].with(self.primaries(&kinds, size))
            }
            2 | 3 => list!["multiple-value-list", self.form(elements, size)],
            4 => {
                let [early, late] = self.split(size);
                let (head, tail) = self.cut(elements);
                let operator =
                    if head.len() == 1 && self.choices.bool() { "cons" } else { "list*" };
                list![operator].with(self.primaries(&head, early)).with([self.list(&tail, late)])
            }
            _ => self.primary(&Kind::list_of(elements.clone()), size),
        }
    }

    /// Cuts a sequence into a head of fixed length, and the rest.
    pub(super) fn cut(&mut self, shape: &Shape) -> (Vec<Kind>, Shape) {
        let mut head = if self.choices.bool() { self.instance(shape) } else { shape.kinds.clone() };
        let spare = if shape.spare == MANY { MANY } else { shape.most() - head.len() };
        let kinds = head.split_off(self.choices.usize(..=head.len()));
        (head, Shape { kinds, spare })
    }

    pub(super) fn list_operation(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let kind = wanted.as_single()?;
        // A form for a list may give other values after it.
        let takes_more = wanted.spare == MANY;
        Some(match kind {
            Kind::List(elements) if takes_more => self.list(elements, size),
            Kind::Any if takes_more && self.chance(60) => self.list(&Shape::OPEN, size),
            Kind::Integer if self.choices.bool() => list!["length", self.list(&Shape::OPEN, size)],
            _ if self.choices.bool() => {
                list!["car", self.list(&Shape::received_as(std::slice::from_ref(kind)), size)]
            }
            _ => {
                let (index, elements) = self.somewhere_in_a_sequence(kind);
                list!["nth", index, self.list(&elements, size)]
            }
        })
    }

    pub(super) fn nth_value(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let (index, values) = self.somewhere_in_a_sequence(wanted.as_single()?);
        // CMUCL copies the form four times for an index that varies, so nests of those take long.
        let size = if matches!(index, Datum::Integer(_)) { size } else { size.min(1) };
        Some(list!["nth-value", index, self.form(&values, size)])
    }

    /// A form for an index, and the sequences that have a `kind` there.
    fn somewhere_in_a_sequence(&mut self, kind: &Kind) -> (Datum, Shape) {
        let mut kinds = vec![Kind::Any; self.count(MANY)];
        let index = Datum::from(kinds.len() as i128);
        kinds.push(kind.clone());
        let index = if self.choices.bool() { index } else { self.atom(&Kind::Constant(index)) };
        (index, Shape::received_as(&kinds))
    }

    pub(super) fn arithmetic(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        Kind::Integer.fits(wanted.as_single()?).then(|| {
            let operator = self.pick(&["+", "-", "max"]);
            list![operator].with(self.primaries(&[Kind::Integer, Kind::Integer], size))
        })
    }

    pub(super) fn multiple_value_prog1(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let [first, rest] = self.split(size);
        let (operator, first) = match wanted.as_single() {
            Some(kind) if self.chance(15) => ("prog1", self.primary(kind, first)),
            _ => ("multiple-value-prog1", self.form(wanted, first)),
        };
        Some(list![operator, first].with(self.statements(rest)))
    }

    pub(super) fn multiple_value_setq(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let most = 1 + self.count(MANY);
        self.assignment(wanted, most, size, |names, form| list!["multiple-value-setq", names, form])
    }

    pub(super) fn setq(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        self.assignment(wanted, 1, size, |names, form| list!["setq"].with(names).with([form]))
    }

    /// Assigns up to `most` variables, and then goes on unless the first suits the context.
    fn assignment(
        &mut self,
        wanted: &Shape,
        most: usize,
        size: usize,
        assign: fn(Vec<Datum>, Datum) -> Datum,
    ) -> Option<Datum> {
        let (mut names, mut kinds) = (Vec::new(), Vec::new());
        if self.chance(2 * self.swarm.specials) {
            names.push(self.pick(&SPECIALS));
            kinds.push(Kind::Any);
        }
        for _ in names.len()..most {
            let is_new =
                |entry: &Entry| matches!(entry, Entry::Variable(it) if !names.contains(&it.name));
            let Some(Entry::Variable(variable)) = self.recent(is_new).map(|at| &mut self.scope[at])
            else {
                break;
            };
            variable.is_used = true;
            names.push(variable.name.clone());
            kinds.push(variable.kind.clone());
        }
        let suits = Shape::exactly([kinds.first()?.clone()]).fits(wanted) && self.choices.bool();
        let [early, late] = if suits { [size, 0] } else { self.split(size) };
        let assignment = assign(names, self.form(&Shape::received_as(&kinds), early));
        Some(if suits { assignment } else { list!["progn", assignment, self.form(wanted, late)] })
    }

    /// A form that takes the values of `source` in one of the ways that Lisp has, and shows them.
    pub(super) fn receiver(&mut self, source: Datum, size: usize) -> Datum {
        let names: Vec<_> = (0..self.count(MANY)).map(|_| self.fresh("v")).collect();
        let shown = list![self.pick(&["list", "values"])].with(names.clone());
        match self.choices.u32(..14) {
            0..=4 => list!["multiple-value-bind", names, source, shown],
            5 => {
                let lambda_list = list!["&optional"].with(names).with(["&rest".into(), "r".into()]);
                let function = list!["lambda", lambda_list, shown.with(["r".into()])];
                list!["multiple-value-call", function, source, self.form(&Shape::OPEN, size)]
            }
            6 => list!["multiple-value-prog1", source, self.statement(size)],
            7 => list!["unwind-protect", source, self.statement(size)],
            8 => source,
            9 => list!["multiple-value-list", source],
            10 => list!["nth-value", names.len() as i128, source],
            11 => list![
                "multiple-value-bind",
                names,
                list!["catch", ":c", list!["throw", ":c", source]],
                shown
            ],
            _ => list!["progn", source, self.form(&Shape::OPEN, size + 1)],
        }
    }
}
