//! Random conforming forms.
//!
//! Generation runs top-down: each production is told the [`Shape`] of values that its context can
//! take, and asks the same of its subforms. So argument counts, keywords and types are right by
//! construction. Shapes do not track the extent of exit points, the size of integers or what a
//! special variable holds. The few forms that go wrong there are refused, and drawn again.

mod binding;
mod call;
mod control;
mod leaf;
mod shape;
mod swarm;
mod values;

use std::rc::Rc;

use self::shape::{Kind, Shape, Signature};
use super::datum::{Datum, list};
use super::form::Form;
use crate::choices::Choices;

type Swarm = swarm::Swarm<Production>;

/// Makes a form of a given shape and size, or declines if it cannot in this context.
type Production = fn(&mut Generator, &Shape, usize) -> Option<Datum>;

/// Every production, after its weight.
const PRODUCTIONS: [(u32, Production); 24] = [
    (4, |it, wanted, size| it.values(wanted, size)),
    (3, |it, wanted, size| it.values_list(wanted, size)),
    (4, |it, wanted, size| it.multiple_value_bind(wanted, size)),
    (3, |it, wanted, size| it.multiple_value_prog1(wanted, size)),
    (2, |it, wanted, size| it.multiple_value_setq(wanted, size)),
    (2, |it, wanted, size| it.nth_value(wanted, size)),
    (2, |it, wanted, size| it.list_operation(wanted, size)),
    (1, |it, wanted, size| it.arithmetic(wanted, size)),
    (9, |it, wanted, size| it.call_of_lambda(wanted, size)),
    (5, |it, wanted, size| it.call_of_builtin(wanted, size)),
    (6, |it, wanted, size| it.call_in_scope(wanted, size)),
    (4, |it, wanted, size| it.local_functions(wanted, size)),
    (2, |it, wanted, size| it.recursive_functions(wanted, size)),
    (3, |it, wanted, size| it.let_form(wanted, size)),
    (1, |it, wanted, size| it.setq(wanted, size)),
    (3, |it, wanted, size| it.conditional(wanted, size)),
    (2, |it, wanted, size| it.or(wanted, size)),
    (2, |it, wanted, size| it.progn(wanted, size)),
    (3, |it, wanted, size| it.block(wanted, size)),
    (3, |it, wanted, size| it.catch(wanted, size)),
    (5, |it, wanted, size| it.exit(wanted, size)),
    (2, |it, wanted, size| it.unwind_protect(wanted, size)),
    (1, |it, wanted, size| it.the(wanted, size)),
    (1, |it, wanted, size| it.locally(wanted, size)),
];

/// A form with fewer atoms and lists than this has no room for nesting, and is drawn again.
const FEWEST_PARTS: usize = 14;

/// A random form.
pub fn random_form(choices: &mut Choices) -> Form {
    const SWARMS: usize = 32;
    const ATTEMPTS: usize = 4;
    for _ in 0..SWARMS {
        // A swarm gets several attempts, or those that make wide forms would seldom succeed.
        let swarm = Swarm::new(choices, &PRODUCTIONS);
        // Compilers take more than linear time, so a few large forms would use most of a hunt.
        let sizes = FEWEST_PARTS..=150 + 4 * swarm.width;
        let data = std::iter::repeat_with(|| random_datum(choices, swarm.clone())).take(ATTEMPTS);
        let mut fitting = data.filter(|datum| sizes.contains(&datum.parts().count()));
        if let Some(form) = fitting.find_map(|datum| Form::new(datum).ok()) {
            return form;
        }
    }
    // Choices that have run out give the same small form at every attempt.
    let simplest = &mut Choices::replay(&[]);
    let swarm = Swarm::new(simplest, &PRODUCTIONS);
    Form::new(random_datum(simplest, swarm)).expect("the simplest choices give a conforming form")
}

fn random_datum(choices: &mut Choices, swarm: Swarm) -> Datum {
    let size = choices.pick(&[1, 1, 2, 2, 3, 3, 4, 5, 7, 11]);
    let mut generator = Generator::new(choices, swarm);
    if generator.swarm.is_about_entry {
        return generator.entry(size / 3);
    }
    let body = generator.form(&Shape::OPEN, size);
    generator.finish(None, body)
}

/// Every pairing of `count` small callers with `count` small callees, which they get as their last
/// argument. The forms share their lambdas, so a Lisp need compile each only once.
pub fn cross_calls(choices: &mut Choices, count: usize) -> Vec<Form> {
    let wide = |choices: &mut Choices| {
        let mut swarm = Swarm::new(choices, &PRODUCTIONS);
        swarm.width = swarm.width.clamp(choices.usize(4..=14), 16);
        (swarm, choices.usize(..3))
    };
    let swarm = Swarm { width: choices.usize(1..=14), ..Swarm::new(choices, &PRODUCTIONS) };
    let signature = Rc::new(Generator::new(choices, swarm).signature(Shape::OPEN));
    let mut draw_callee = || {
        let (swarm, size) = wide(choices);
        Generator::new(choices, swarm).closed_lambda(&signature, size)
    };
    let callees: Vec<_> = std::iter::repeat_with(&mut draw_callee).take(count).collect();
    let draw_caller = || {
        let (swarm, size) = wide(choices);
        Generator::new(choices, swarm).caller(&signature, size)
    };
    let callers = std::iter::repeat_with(draw_caller).take(count);
    let pairs =
        callers.flat_map(|caller| callees.iter().map(move |it| caller.clone().with([it.clone()])));
    pairs.filter_map(|datum| Form::new(datum).ok()).collect()
}

struct Generator<'a, 'b> {
    choices: &'a mut Choices<'b>,
    swarm: Swarm,
    /// What is in scope, innermost last.
    scope: Vec<Entry>,
    /// The outer lambda's parameters, which are invented as they are needed, with their arguments.
    /// `None` inside an argument, where they are not in scope.
    outer: Option<Vec<(Datum, Datum)>>,
    /// The function that the next few leaves should call.
    favourite: Option<Function>,
    serial: i128,
    /// How many forms have been begun.
    forms: usize,
}

#[derive(Clone)]
enum Entry {
    Variable(Variable),
    Function(Function),
    Block { name: Datum, results: Shape },
    Catch { tag: Datum, results: Shape },
}

#[derive(Clone)]
struct Variable {
    name: Datum,
    kind: Kind,
    is_used: bool,
    /// A form that reads it: its name, or `(not name)` for a supplied-p variable.
    reading: Datum,
}

#[derive(Clone)]
struct Function {
    /// A form that gives the function, such as `#'f1` or a variable.
    form: Datum,
    signature: Rc<Signature>,
    /// The first argument of a recursive function, which makes the recursion end.
    countdown: Option<Datum>,
}

impl<'a, 'b> Generator<'a, 'b> {
    fn new(choices: &'a mut Choices<'b>, swarm: Swarm) -> Self {
        Self {
            choices,
            swarm,
            scope: Vec::new(),
            outer: Some(Vec::new()),
            favourite: None,
            serial: 0,
            forms: 0,
        }
    }

    /// The outer lambda around `body`, applied to its arguments. `last_parameter` gets no argument.
    fn finish(self, last_parameter: Option<Datum>, body: Datum) -> Datum {
        let (parameters, arguments): (Vec<_>, Vec<_>) = self.outer.into_iter().flatten().unzip();
        list![list!["lambda", Datum::List(parameters).with(last_parameter), body]].with(arguments)
    }

    /// A case whose outer lambda has any lambda list. No compiler can see its arguments, so this
    /// tests the code that receives them, and little else.
    fn entry(mut self, size: usize) -> Datum {
        let signature = self.signature(Shape::OPEN);
        let lambda = self.closed_lambda(&signature, size);
        let shape = self.arguments(&signature);
        let kinds = self.instance(&shape);
        list![lambda].with(kinds.iter().map(|kind| self.argument(kind)))
    }

    /// A form that lacks its last argument: a function with this signature, which it calls.
    fn caller(mut self, signature: &Rc<Signature>, size: usize) -> Datum {
        let name = self.fresh("g");
        let callee = Function { form: name.clone(), signature: signature.clone(), countdown: None };
        let call = self.call(&callee, 0);
        self.favourite = Some(callee);
        let body = self.receiver(call, size);
        self.finish(Some(name), body)
    }

    /// A form whose values fit `wanted`, made of about `size` productions.
    fn form(&mut self, wanted: &Shape, size: usize) -> Datum {
        const ATTEMPTS: usize = 8;
        self.forms += 1;
        for _ in 0..if size > 0 && self.has_room() { ATTEMPTS } else { 0 } {
            let production = self.choices.choice(&self.swarm.productions).copied();
            if let Some(form) = production.and_then(|produce| produce(self, wanted, size - 1)) {
                return form;
            }
        }
        self.leaf(wanted)
    }

    /// Whether more compound forms may be begun. Functions that take functions could otherwise
    /// multiply without end, whatever size was asked for.
    fn has_room(&self) -> bool {
        self.forms < 100
    }

    /// A form for a place that takes only the primary value.
    fn primary(&mut self, kind: &Kind, size: usize) -> Datum {
        if size == 0 && !self.chance(4) {
            return self.atom(kind);
        }
        self.form(&Shape::received_as(std::slice::from_ref(kind)), size)
    }

    /// A [`primary`](Self::primary) form for each of `kinds`.
    fn primaries(&mut self, kinds: &[Kind], size: usize) -> Vec<Datum> {
        let sizes = self.share(size, kinds.len());
        kinds.iter().zip(sizes).map(|(kind, size)| self.primary(kind, size)).collect()
    }

    /// A form whose values are dropped.
    fn statement(&mut self, size: usize) -> Datum {
        if self.chance(30) {
            list!["note", self.primary(&Kind::Any, size)]
        } else {
            self.form(&Shape::OPEN, size)
        }
    }

    /// Runs `generate` with `entries` in scope.
    fn within<T>(
        &mut self,
        entries: impl IntoIterator<Item = Entry>,
        generate: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.scope.len();
        self.scope.extend(entries);
        let result = generate(self);
        self.scope.truncate(outer);
        result
    }

    /// The index in `scope` of an entry that `suits`, most often a recent one.
    fn recent(&mut self, suits: impl Fn(&Entry) -> bool) -> Option<usize> {
        let places: Vec<_> = (0..self.scope.len()).filter(|&at| suits(&self.scope[at])).collect();
        let mut draw = || self.choices.choice(&places).copied();
        draw().max(draw())
    }

    /// Cuts `total` into `parts` at random, so that one part often gets most of it.
    fn share(&mut self, total: usize, parts: usize) -> Vec<usize> {
        let mut shares = vec![0; parts];
        let mut left = if parts > 0 { total } else { 0 };
        while left > 0 {
            let portion = self.choices.usize(1..=left);
            shares[self.choices.usize(..parts)] += portion;
            left -= portion;
        }
        shares
    }

    fn split<const PARTS: usize>(&mut self, size: usize) -> [usize; PARTS] {
        let shares = self.share(size, PARTS);
        std::array::from_fn(|part| shares[part])
    }

    /// A number of values or parameters. Zero and one are favoured, since each has its own protocol.
    fn count(&mut self, most: usize) -> usize {
        let count = if self.chance(25) {
            self.choices.usize(..2)
        } else {
            self.choices.usize(..=self.swarm.width)
        };
        count.min(most)
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.choices.chance(percent)
    }

    fn pick(&mut self, names: &[&'static str]) -> Datum {
        self.choices.pick(names).into()
    }

    /// A number that no other part of the form has, so that a stray value tells where it is from.
    fn next_serial(&mut self) -> i128 {
        self.serial += 1;
        self.serial
    }

    fn fresh(&mut self, prefix: &str) -> Datum {
        format!("{prefix}{}", self.next_serial()).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lisp::Error;

    #[test]
    fn forms_conform_by_construction_but_for_extents_overflow_and_specials() {
        let mut choices = Choices::random(1);
        let mut refused = 0;
        for _ in 0..5_000 {
            let swarm = Swarm::new(&mut choices, &PRODUCTIONS);
            let datum = random_datum(&mut choices, Swarm { width: swarm.width.min(16), ..swarm });
            let Err(error) = Form::new(datum.clone()) else { continue };
            let text = error.to_string();
            let is_untracked = ["has ended", "live catch", "declare", "true value"]
                .iter()
                .any(|it| text.contains(it));
            assert!(is_untracked || matches!(error, Error::TooLarge(_)), "{text} in {datum}");
            refused += 1;
        }
        assert!(refused < 150, "{refused} forms were refused");
    }
}
