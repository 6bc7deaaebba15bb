//! Productions that define and call functions.

use std::rc::Rc;

use super::binding::keyword;
use super::shape::{Kind, MANY, Shape, Signature};
use super::{Entry, Function, Generator};
use crate::lisp::datum::{Datum, list};

/// Each optional parameter adds an entry point, and compiling them takes cubic time.
const MOST_DEFAULTED: usize = 12;

impl Generator<'_, '_> {
    pub(super) fn signature(&mut self, results: Shape) -> Signature {
        let required = if self.chance(self.swarm.requireds) { self.count(MANY) } else { 0 };
        let optional =
            if self.chance(self.swarm.optionals) { self.count(MOST_DEFAULTED) } else { 0 };
        let keys = self.chance(self.swarm.keys).then(|| self.count(MOST_DEFAULTED));
        Signature {
            required: self.kinds(required),
            optional: if self.chance(20) {
                self.kinds(optional)
            } else {
                vec![Kind::Any; optional]
            },
            has_rest: self.chance(self.swarm.rests),
            allows_other_keys: keys.is_some() && self.chance(25),
            keys,
            results,
        }
    }

    pub(super) fn call_of_lambda(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let [early, late] = self.split(size);
        let signature = Rc::new(self.signature(wanted.clone()));
        let form = if self.chance(10) {
            self.primary(&Kind::Function(signature.clone()), early)
        } else if self.chance(self.swarm.opaque_functions) {
            list!["id", self.lambda(&signature, early)]
        } else {
            self.lambda(&signature, early)
        };
        Some(self.call(&Function { form, signature, countdown: None }, late))
    }

    pub(super) fn call_in_scope(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let function = self.function_in_scope(wanted)?;
        Some(self.call(&function, size))
    }

    pub(super) fn call_of_builtin(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let (name, arguments) = self.builtin(wanted)?;
        let mut form = list![if self.chance(10) { "quote" } else { "function" }, name];
        let [early, late] = if self.chance(10) { self.split(size) } else { [0, size] };
        if early > 0 || self.chance(20) {
            form = self.primary(&Kind::Constant(form), early);
        }
        Some(self.call_form(form, None, &arguments, late))
    }

    /// A predefined function, and the arguments for which its results fit.
    fn builtin(&mut self, wanted: &Shape) -> Option<(Datum, Shape)> {
        let gives = |kinds: &[Kind]| Shape::exactly(kinds).fits(wanted);
        Some(match (self.choices.u32(..12), wanted.as_single()) {
            (0..=3, Some(Kind::Any)) => ("list".into(), Shape::OPEN),
            (0..=3, Some(Kind::List(elements))) => ("list".into(), Shape::clone(elements)),
            (4 | 5, _) if gives(&[Kind::Integer, Kind::Integer]) => {
                let divisor = Kind::Constant(self.choices.pick(&[1, 2, 3, 7, 8, -1, -4]).into());
                let mut kinds = vec![Kind::Integer, divisor];
                kinds.truncate(self.choices.usize(1..=3));
                (self.pick(&["floor", "truncate", "ceiling", "round"]), Shape::exactly(kinds))
            }
            (6, _) if gives(&[Kind::Integer]) => {
                let name = self.pick(&["+", "+", "*", "-", "max", "min"]);
                let fewest = usize::from(!matches!(name.symbol(), Some("+" | "*")));
                (name, Shape::exactly(vec![Kind::Integer; self.count(MANY).max(fewest)]))
            }
            (7, Some(Kind::Any)) => match self.choices.u32(..3) {
                0 => ("cons".into(), Shape::exactly([Kind::Any, Kind::Any])),
                1 => {
                    let lists = vec![Kind::list_of(Shape::OPEN); self.count(4)];
                    ("append".into(), Shape::exactly(lists))
                }
                _ => ("list*".into(), Shape { kinds: vec![Kind::Any], spare: MANY }),
            },
            (8, Some(kind)) => {
                (self.pick(&["id", "note", "identity"]), Shape::exactly([kind.clone()]))
            }
            (10, _) if gives(&[Kind::Any, Kind::Any, Kind::Any]) => {
                let [key, other] = [0, 1].map(|it| Kind::Constant(keyword(it)));
                let properties = Shape::exactly([other, Kind::Any, key, Kind::Any]);
                let wanted = Shape::exactly([Kind::Constant(keyword(self.choices.usize(..3)))]);
                ("get-properties".into(), Shape::exactly([properties, wanted].map(Kind::list_of)))
            }
            (9, _) => ("values-list".into(), Shape::exactly([Kind::list_of(wanted.clone())])),
            _ => (self.pick(&["values", "values", "spread"]), wanted.clone()),
        })
    }

    pub(super) fn call(&mut self, function: &Function, size: usize) -> Datum {
        let arguments = self.arguments(&function.signature);
        self.call_form(function.form.clone(), function.countdown.clone(), &arguments, size)
    }

    /// One way to supply a function's parameters.
    pub(super) fn arguments(&mut self, signature: &Signature) -> Shape {
        let mut kinds = signature.required.clone();
        let Some(keys) = signature.keys.filter(|_| self.chance(80)) else {
            // A parameter with a kind of its own is either given that kind or left to its default.
            let supplied = if self.choices.bool() {
                0
            } else {
                self.choices.usize(..=signature.optional.len())
            };
            let (given, left) = signature.optional.split_at(supplied);
            kinds.extend_from_slice(given);
            let free = left.iter().take_while(|kind| **kind == Kind::Any).count();
            let is_open = free == left.len() && signature.has_rest && signature.keys.is_none();
            return Shape { kinds, spare: if is_open { MANY } else { free } };
        };
        kinds.extend_from_slice(&signature.optional);
        let permits = self.chance(10);
        let known = keys + usize::from(permits || signature.allows_other_keys);
        let count = if known > 0 { self.count(MANY) } else { 0 };
        let mut pairs: Vec<_> =
            (0..count).map(|_| (keyword(self.choices.usize(..known)), Kind::Any)).collect();
        if permits {
            let permission = (":allow-other-keys".into(), Kind::Constant("t".into()));
            pairs.insert(self.choices.usize(..=count), permission);
        }
        kinds.extend(pairs.into_iter().flat_map(|(name, value)| [Kind::Constant(name), value]));
        Shape::exactly(kinds)
    }

    /// A call in any style. `first` is a ready-made argument that goes before the others.
    fn call_form(
        &mut self,
        function: Datum,
        first: Option<Datum>,
        arguments: &Shape,
        size: usize,
    ) -> Datum {
        let [plain, funcall, apply, gather] = self.swarm.call_styles;
        let style = self.choices.usize(..plain + funcall + apply + gather);
        if style < plain + funcall {
            let head = match function.operation() {
                Some(("function", [name])) if style < plain => list![name],
                Some(("lambda", _)) if style < plain => list![function],
                _ => list!["funcall", function],
            };
            let kinds = self.instance(arguments);
            head.with(first).with(self.primaries(&kinds, size))
        } else if style < plain + funcall + apply {
            let [early, late] = self.split(size);
            let (head, tail) = self.cut(arguments);
            list!["apply", function]
                .with(first)
                .with(self.primaries(&head, early))
                .with([self.list(&tail, late)])
        } else {
            let groups = self.groups(arguments);
            let sizes = self.share(size, groups.len());
            let forms = groups.iter().zip(sizes).map(|(group, size)| self.form(group, size));
            list!["multiple-value-call", function].with(first).with(forms)
        }
    }

    /// Divides arguments among the forms of a `multiple-value-call`, which may be none.
    fn groups(&mut self, arguments: &Shape) -> Vec<Shape> {
        let count = self.choices.pick(&[0, 1, 1, 1, 2, 2, 2, 3, 3, 4]);
        let count = count.max(usize::from(!arguments.kinds.is_empty()));
        let mut kinds = arguments.kinds.iter().cloned();
        let lengths = self.share(kinds.len(), count);
        let mut groups: Vec<_> = lengths
            .into_iter()
            .map(|length| Shape::exactly(Vec::from_iter(kinds.by_ref().take(length))))
            .collect();
        // A group may vary in length only if no later argument depends on its position.
        let is_positional = |group: &Shape| group.kinds.iter().any(|kind| *kind != Kind::Any);
        let variable = groups.iter().rposition(is_positional).unwrap_or(0);
        let variable = &mut groups[variable..];
        let spares = match arguments.spare {
            MANY => vec![MANY; variable.len()],
            spare => self.share(spare, variable.len()),
        };
        variable.iter_mut().zip(spares).for_each(|(group, spare)| group.spare = spare);
        groups
    }

    pub(super) fn local_functions(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let [early, late] = self.split(size);
        let operator = if self.chance(70) { "flet" } else { "labels" };
        let (mut definitions, mut functions) = (Vec::new(), Vec::new());
        let count = self.choices.pick(&[1, 1, 1, 2, 3]);
        for size in self.share(early, count) {
            let (name, function) = self.local_function(wanted);
            let earlier = if operator == "labels" { functions.clone() } else { Vec::new() };
            definitions.push(self.calling(earlier, |this| {
                list![&name].with(this.definition(Some(name), &function.signature, size))
            }));
            functions.push(function);
        }
        Some(list![operator, definitions].with(self.using(functions, wanted, late)))
    }

    /// `labels` whose functions call each other until a counter runs out.
    pub(super) fn recursive_functions(&mut self, wanted: &Shape, size: usize) -> Option<Datum> {
        let [early, late] = self.split(size);
        let count = self.choices.usize(1..=2);
        let group: Vec<_> = (0..count).map(|_| self.local_function(wanted)).collect();
        let counting = |countdown: Datum| -> Vec<_> {
            let with_countdown =
                |it: &Function| Function { countdown: Some(countdown.clone()), ..it.clone() };
            group.iter().map(|(_, function)| with_countdown(function)).collect()
        };
        let mut definitions = Vec::new();
        for ((name, function), size) in group.iter().zip(self.share(early, count)) {
            let (counter, results) = (self.fresh("n"), &function.signature.results);
            let callees = counting(list!["1-", &counter]);
            definitions.push(self.within([], |this| {
                let (lambda_list, bound) = this.lambda_list(&function.signature, 0);
                let step = |this: &mut Self| {
                    let again = this.calling(callees, |this| this.form(results, size));
                    list!["if", list!["plusp", &counter], again, this.form(results, 0)]
                };
                let body = this.body_with(bound, results, step, false);
                list![name, list![&counter].with(lambda_list)].with(body)
            }));
        }
        let callees = counting(self.choices.pick(&[1, 2, 3]).into());
        Some(list!["labels", definitions].with(self.using(callees, wanted, late)))
    }

    fn local_function(&mut self, wanted: &Shape) -> (Datum, Function) {
        let results =
            if self.chance(75) { wanted.clone() } else { Shape::exactly(self.instance(wanted)) };
        let name = self.fresh("f");
        let signature = self.signature(results).into();
        (name.clone(), Function { form: list!["function", name], signature, countdown: None })
    }

    /// The body of `flet` or `labels`.
    fn using(&mut self, functions: Vec<Function>, wanted: &Shape, size: usize) -> Vec<Datum> {
        // Compilers expand a recursive function hundreds of times, which takes seconds.
        let is_recursive = functions.iter().any(|function| function.countdown.is_some());
        let rate = self.swarm.inline_declarations * if is_recursive { 40 } else { 100 } / 100;
        let declaration = self.chance(rate).then(|| {
            let names = functions.iter().filter_map(|it| it.form.operands_of("function")).flatten();
            list!["declare", list![self.pick(&["inline", "notinline"])].with(names.cloned())]
        });
        declaration
            .into_iter()
            .chain([self.calling(functions, |this| this.form(wanted, size))])
            .collect()
    }

    /// Runs `generate` with `functions` in scope, and makes its leaves likely to call the last.
    fn calling(
        &mut self,
        functions: Vec<Function>,
        generate: impl FnOnce(&mut Self) -> Datum,
    ) -> Datum {
        let Some(last) = functions.last().cloned() else { return generate(self) };
        let usual = self.favourite.replace(last);
        let form = self.within(functions.into_iter().map(Entry::Function), generate);
        self.favourite = usual;
        form
    }
}
