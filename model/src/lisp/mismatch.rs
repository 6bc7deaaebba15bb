//! Finds calls whose arguments cannot match their function, whether or not they are ever reached.
//!
//! The standard forbids too few arguments, too many, an unrecognised or invalid keyword, and an odd
//! number of keyword arguments (3.5.1.2 to 3.5.1.6), and lets a compiler signal the error at compile
//! time (3.5.1.1.1). So a compiler that refuses `(if (id nil) (floor) 0)` is not wrong.
//!
//! The search walks every branch, and keeps what a compiler could know about each value: it follows
//! variables that are never assigned, and calls of known functions. It reports a call only if no
//! run could make it right. Like a compiler, it does not see through `id`, `note` and `spread`, nor
//! from the outer lambda to its arguments.

use super::builtin::{Action, Builtin};
use super::datum::Datum;
use super::error::{Limit, excerpt};
use super::syntax::{ALLOW_OTHER_KEYS, Defaulted, Expr, Lambda, Parameters, Tree, Variable};

/// Past either bound, a call of a closure is still checked, but is not followed into its body.
const MOST_STEPS: usize = 50_000;
const DEEPEST: usize = 200;

/// What is wrong with the first such call in `tree`.
pub(super) fn find(tree: &Tree) -> Option<String> {
    let Expr::Call(function, arguments) = &tree.call else { return None };
    let mut search = Search { tree, bindings: vec![], lists: vec![], open: vec![], steps: 0 };
    let mut parts = std::iter::once(&**function).chain(arguments);
    parts.find_map(|part| search.values(part, None, 0).err())
}

/// What is known of one value.
#[derive(Clone, Copy)]
enum Known<'a> {
    Nothing,
    Constant(&'a Datum),
    Builtin(&'static Builtin),
    Closure(&'a Lambda<'a>, Environment),
    /// An index into [`Search::lists`].
    List(usize),
}

/// What is known of some values, arguments or elements.
#[derive(Clone)]
struct Sequence<'a> {
    /// Those that are always there.
    first: Vec<Known<'a>>,
    /// How many more may follow.
    spare: usize,
}

impl<'a> Sequence<'a> {
    const ANY: Self = Self { first: Vec::new(), spare: usize::MAX };

    fn exactly(items: impl IntoIterator<Item = Known<'a>>) -> Self {
        Self { first: items.into_iter().collect(), spare: 0 }
    }

    fn most(&self) -> usize {
        self.first.len().saturating_add(self.spare)
    }

    fn get(&self, index: usize) -> Known<'a> {
        self.first.get(index).copied().unwrap_or(Known::Nothing)
    }

    fn after(&self, count: usize) -> Self {
        let first = self.first.get(count..).unwrap_or_default().to_vec();
        Self { spare: self.most().saturating_sub(count + first.len()), first }
    }

    fn then(mut self, next: Self) -> Self {
        let is_placed = self.spare == 0;
        self.first.extend(next.first.iter().map(|&it| if is_placed { it } else { Known::Nothing }));
        self.spare = self.spare.saturating_add(next.spare);
        if self.first.len() > Limit::Values.most() { Self::ANY } else { self }
    }

    fn or(self, other: Self) -> Self {
        let fewest = self.first.len().min(other.first.len());
        Self { first: vec![Known::Nothing; fewest], spare: self.most().max(other.most()) - fewest }
    }
}

/// The innermost of a chain of bindings, as an index into [`Search::bindings`].
type Environment = Option<usize>;
/// The error is the mismatch.
type Found<T> = Result<T, String>;

#[derive(Clone, Copy, PartialEq)]
enum Name<'a> {
    Variable(&'a str),
    Function(&'a str),
}

struct Search<'a> {
    tree: &'a Tree<'a>,
    bindings: Vec<(Name<'a>, Known<'a>, Environment)>,
    lists: Vec<Sequence<'a>>,
    /// The lambdas whose bodies are being walked. A recursive call is not followed.
    open: Vec<&'a Lambda<'a>>,
    steps: usize,
}

impl<'a> Search<'a> {
    fn values(
        &mut self,
        expr: &'a Expr<'a>,
        env: Environment,
        depth: usize,
    ) -> Found<Sequence<'a>> {
        self.steps += 1;
        let depth = depth + 1;
        let one = |known| Sequence::exactly([known]);
        Ok(match expr {
            Expr::Constant(datum) => one(Known::Constant(datum)),
            Expr::Boolean(_) => one(Known::Nothing),
            Expr::Variable(variable) => one(self.look_up(Name::Variable(variable.name), env)),
            Expr::LocalFunction(name) => one(self.look_up(Name::Function(name), env)),
            Expr::Builtin(builtin) => one(Known::Builtin(builtin)),
            Expr::Lambda(lambda) => {
                self.body(lambda, &Sequence::ANY, env, depth)?;
                one(Known::Closure(lambda, env))
            }
            Expr::Assign(_, form) => one(self.values(form, env, depth)?.get(0)),
            Expr::Call(function, forms) | Expr::MultipleValueCall(function, forms) => {
                let function = self.values(function, env, depth)?.get(0);
                let mut arguments = Sequence::exactly([]);
                for form in forms {
                    let values = self.values(form, env, depth)?;
                    let takes_one = matches!(expr, Expr::Call(..));
                    arguments = arguments.then(if takes_one { one(values.get(0)) } else { values });
                }
                self.call(function, arguments, depth)?
            }
            Expr::MultipleValueBind(variables, form, body) => {
                let (values, mut env) = (self.values(form, env, depth)?, env);
                for (index, variable) in variables.iter().enumerate() {
                    self.bind(variable, values.get(index), &mut env);
                }
                self.values(body, env, depth)?
            }
            Expr::MultipleValueProg1(form, rest) | Expr::UnwindProtect(form, rest) => {
                self.values(rest, env, depth)?;
                self.values(form, env, depth)?
            }
            Expr::Progn(forms) => {
                forms.iter().try_fold(one(Known::Nothing), |_, it| self.values(it, env, depth))?
            }
            Expr::Cond(clauses) => {
                let is_total = matches!(clauses.last(), Some((Expr::Boolean(true), _)));
                let mut arms = Vec::from_iter((!is_total).then(|| one(Known::Nothing)));
                for (test, body) in clauses {
                    let test = one(self.values(test, env, depth)?.get(0));
                    arms.push(body.as_ref().map_or(Ok(test), |it| self.values(it, env, depth))?);
                }
                arms.into_iter().reduce(Sequence::or).unwrap_or(Sequence::ANY)
            }
            Expr::Functions { recursive, definitions, body } => {
                let last = (self.bindings.len() + definitions.len()).checked_sub(1);
                let (home, mut inner) = (if *recursive { last } else { env }, env);
                for (name, lambda) in definitions {
                    self.extend(Name::Function(name), Known::Closure(lambda, home), &mut inner);
                }
                for (_, lambda) in definitions {
                    self.body(lambda, &Sequence::ANY, home, depth)?;
                }
                self.values(body, inner, depth)?
            }
            Expr::Block(name, body) if !self.tree.exited.contains(name) => {
                self.values(body, env, depth)?
            }
            Expr::The(_, form) => self.values(form, env, depth)?,
            Expr::Block(_, form) | Expr::ReturnFrom(_, form) => {
                self.values(form, env, depth).and(Ok(Sequence::ANY))?
            }
            Expr::Catch(tag, form) | Expr::Throw(tag, form) => {
                self.values(tag, env, depth)?;
                self.values(form, env, depth).and(Ok(Sequence::ANY))?
            }
        })
    }

    fn call(
        &mut self,
        mut function: Known<'a>,
        mut arguments: Sequence<'a>,
        depth: usize,
    ) -> Found<Sequence<'a>> {
        // `funcall` and `apply` only rearrange the arguments, and may call each other at length.
        while let Some(builtin) = as_builtin(function) {
            let name = format_args!("`{}`", builtin.name);
            check_count(name, *builtin.arity.start(), *builtin.arity.end(), &arguments)?;
            let rest = match builtin.action {
                Action::Funcall => arguments.after(1),
                Action::Apply => self.spread_last(arguments.after(1)),
                _ => return Ok(self.results(builtin, arguments)),
            };
            (function, arguments) = (arguments.get(0), rest);
            self.steps += arguments.first.len();
            if self.steps > Limit::Steps.most() {
                return Ok(Sequence::ANY);
            }
        }
        let Known::Closure(lambda, env) = function else { return Ok(Sequence::ANY) };
        check_arguments(&lambda.parameters, &arguments)?;
        let is_recursive = self.open.iter().any(|&open| std::ptr::eq(open, lambda));
        if is_recursive || self.steps > MOST_STEPS || depth > DEEPEST {
            return Ok(Sequence::ANY);
        }
        self.body(lambda, &arguments, env, depth)
    }

    fn results(&mut self, builtin: &Builtin, arguments: Sequence<'a>) -> Sequence<'a> {
        match (builtin.name, &builtin.action) {
            ("values", _) => arguments,
            ("values-list", _) => self.elements(arguments.get(0)),
            ("identity", _) => Sequence::exactly([arguments.get(0)]),
            ("list", _) => Sequence::exactly([self.list(arguments)]),
            ("list*" | "cons", _) => Sequence::exactly([self.list(self.spread_last(arguments))]),
            (_, &Action::Several(count, _)) => Sequence::exactly(vec![Known::Nothing; count]),
            (_, Action::Multiple(_)) => Sequence::ANY,
            _ => Sequence::exactly([Known::Nothing]),
        }
    }

    fn body(
        &mut self,
        lambda: &'a Lambda<'a>,
        arguments: &Sequence<'a>,
        mut env: Environment,
        depth: usize,
    ) -> Found<Sequence<'a>> {
        let Parameters { required, optional, rest, keys, auxiliary, .. } = &lambda.parameters;
        self.open.push(lambda);
        for (index, variable) in required.iter().enumerate() {
            self.bind(variable, arguments.get(index), &mut env);
        }
        for (index, parameter) in (required.len()..).zip(optional) {
            let argument = (index < arguments.most()).then(|| arguments.get(index));
            self.bind_defaulted(parameter, argument, &mut env, depth)?;
        }
        if let Some(variable) = rest {
            let list = self.list(arguments.after(required.len() + optional.len()));
            self.bind(variable, list, &mut env);
        }
        for (_, parameter) in keys.iter().flatten() {
            self.bind_defaulted(parameter, Some(Known::Nothing), &mut env, depth)?;
        }
        for parameter in auxiliary {
            self.bind_defaulted(parameter, None, &mut env, depth)?;
        }
        let values = self.values(&lambda.body, env, depth);
        self.open.pop();
        values
    }

    fn bind_defaulted(
        &mut self,
        parameter: &'a Defaulted<'a>,
        argument: Option<Known<'a>>,
        env: &mut Environment,
        depth: usize,
    ) -> Found<()> {
        let default = self.values(&parameter.default, *env, depth)?.get(0);
        self.bind(&parameter.variable, argument.unwrap_or(default), env);
        parameter.supplied.iter().for_each(|it| self.bind(it, Known::Nothing, env));
        Ok(())
    }

    fn bind(&mut self, variable: &Variable<'a>, value: Known<'a>, env: &mut Environment) {
        let varies = self.tree.varying.contains(variable.name);
        let value = if varies { Known::Nothing } else { value };
        self.extend(Name::Variable(variable.name), value, env);
    }

    fn extend(&mut self, name: Name<'a>, value: Known<'a>, env: &mut Environment) {
        self.bindings.push((name, value, env.replace(self.bindings.len())));
    }

    fn look_up(&self, wanted: Name, mut env: Environment) -> Known<'a> {
        while let Some((name, value, outer)) = env.map(|index| self.bindings[index]) {
            if name == wanted {
                return value;
            }
            env = outer;
        }
        Known::Nothing
    }

    fn list(&mut self, elements: Sequence<'a>) -> Known<'a> {
        self.lists.push(elements);
        Known::List(self.lists.len() - 1)
    }

    fn elements(&self, list: Known<'a>) -> Sequence<'a> {
        match list {
            Known::List(index) => self.lists[index].clone(),
            Known::Constant(datum) => datum
                .list()
                .map_or(Sequence::ANY, |it| Sequence::exactly(it.iter().map(Known::Constant))),
            _ => Sequence::ANY,
        }
    }

    /// `arguments` with the last replaced by its elements, as `apply` and `list*` take them.
    fn spread_last(&self, mut arguments: Sequence<'a>) -> Sequence<'a> {
        let last = arguments.first.pop().filter(|_| arguments.spare == 0);
        arguments.then(last.map_or(Sequence::ANY, |list| self.elements(list)))
    }
}

fn as_builtin(designator: Known) -> Option<&'static Builtin> {
    match designator {
        Known::Builtin(builtin) => Some(builtin),
        Known::Constant(name) => Builtin::named(name.symbol()?),
        _ => None,
    }
}

fn check_count(
    function: impl std::fmt::Display,
    fewest: usize,
    most: usize,
    arguments: &Sequence,
) -> Found<()> {
    match (arguments.most() < fewest, arguments.first.len() > most) {
        (true, _) => Err(format!("{function} gets too few arguments")),
        (_, true) => Err(format!("{function} gets too many arguments")),
        _ => Ok(()),
    }
}

fn check_arguments(parameters: &Parameters, arguments: &Sequence) -> Found<()> {
    let Parameters { required, optional, rest, keys, allows_other_keys, .. } = parameters;
    let positional = required.len() + optional.len();
    let most = if rest.is_some() || keys.is_some() { usize::MAX } else { positional };
    check_count("a function", required.len(), most, arguments)?;
    let pairs = arguments.after(positional);
    let (Some(keys), 0) = (keys, pairs.spare) else { return Ok(()) };
    if !pairs.first.len().is_multiple_of(2) {
        return Err("a function gets an odd number of keyword arguments".to_owned());
    }
    let names = pairs.first.iter().step_by(2);
    let constants = names.map(|name| if let Known::Constant(it) = name { Some(*it) } else { None });
    let may_permit =
        |name: Option<&Datum>| name.is_none_or(|name| name.keyword() == Some(ALLOW_OTHER_KEYS));
    let allows_any = *allows_other_keys || constants.clone().any(may_permit);
    let is_accepted = |name: &Datum| {
        let is_symbol = name.symbol().is_some() || name.list() == Some(&[]);
        allows_any && is_symbol || keys.iter().any(|(key, _)| name.keyword() == Some(key))
    };
    match constants.flatten().find(|name| !is_accepted(name)) {
        Some(name) => Err(format!("a function gets the unknown keyword `{}`", excerpt(name))),
        None => Ok(()),
    }
}
