//! The evaluator, which is also the check that a form conforms.

mod call;
mod environment;
mod exit;
mod state;

use std::collections::BTreeSet;

use self::state::{Environment, Evaluator, Flow, Name, Unwind};
use super::error::{Limit, Result};
use super::syntax::{Expr, Lambda, Variable};
use super::types::ValuesType;
use super::value::{Value, nth_value};

/// What a form does. Each part is the lower-case text of a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// All the values that it returns.
    pub values: String,
    /// The arguments of `note`, in the order of the calls.
    pub notes: String,
}

const ANY_TRUE_VALUE: &str = "the outcome depends on which true value a predicate or a supplied-p \
    variable gives, and the standard allows any: test it with `if` or `not`";
const NO_FUNCTION: &str = "`multiple-value-call` gets no function, which a Lisp may refuse before it \
    evaluates the arguments";

/// What evaluating a form has shown.
pub(super) struct Evaluation {
    pub outcome: Outcome,
    /// Why a Lisp may give another outcome, if it may.
    pub why_unspecified: Option<&'static str>,
    pub matchings: BTreeSet<&'static str>,
}

/// Evaluates a form that has nothing in scope.
pub(super) fn evaluate<'a>(call: &'a Expr<'a>) -> Result<Evaluation> {
    let mut evaluator = Evaluator::default();
    match evaluator.values(call, Environment::EMPTY) {
        Ok(values) => {
            let notes = std::mem::take(&mut evaluator.heap.notes);
            let (values, notes) = (evaluator.heap.show(&values)?, evaluator.heap.show(&notes)?);
            let why_unspecified = (evaluator.heap.assumed_t.get().then_some(ANY_TRUE_VALUE))
                .or(evaluator.awaited_no_function.then_some(NO_FUNCTION));
            let (outcome, matchings) = (Outcome { values, notes }, evaluator.matchings);
            Ok(Evaluation { outcome, why_unspecified, matchings })
        }
        Err(Unwind::Refused(error)) => Err(*error),
        Err(Unwind::Exit { .. }) => unreachable!("a transfer starts only towards a live exit"),
    }
}

impl<'a> Evaluator<'a> {
    fn values(&mut self, expr: &'a Expr<'a>, env: Environment) -> Flow<'a> {
        self.heap.spend(1)?;
        Limit::Depth.check(self.depth)?;
        self.depth += 1;
        let specials = self.bindings.special_depth();
        let result = self.dispatch(expr, env);
        self.bindings.unbind_specials_to(specials);
        self.depth -= 1;
        result
    }

    fn primary(&mut self, expr: &'a Expr<'a>, env: Environment) -> Flow<'a, Value<'a>> {
        Ok(nth_value(&self.values(expr, env)?, 0))
    }

    fn dispatch(&mut self, expr: &'a Expr<'a>, env: Environment) -> Flow<'a> {
        match expr {
            Expr::Constant(datum) => Ok(vec![self.heap.constant(datum)?]),
            Expr::Boolean(truth) => Ok(vec![(*truth).into()]),
            Expr::Variable(variable) => Ok(vec![*self.place(variable, env)?]),
            Expr::Assign(variables, form) => self.assign(variables, form, env),
            Expr::Builtin(builtin) => Ok(vec![Value::Builtin(builtin.name)]),
            Expr::LocalFunction(name) => Ok(vec![*self.lexical(Name::Function(name), env)?]),
            Expr::Lambda(lambda) => Ok(vec![self.close(lambda, env)]),
            Expr::Call(function, forms) => self.call_with(function, forms, false, env),
            Expr::MultipleValueCall(function, forms) => self.call_with(function, forms, true, env),
            Expr::MultipleValueBind(variables, form, body) => {
                self.multiple_value_bind(variables, form, body, env)
            }
            Expr::MultipleValueProg1(first, rest) => {
                let values = self.values(first, env)?;
                self.values(rest, env).map(|_| values)
            }
            Expr::Progn(forms) => {
                forms.iter().try_fold(vec![Value::Nil], |_, form| self.values(form, env))
            }
            Expr::Cond(clauses) => self.cond(clauses, env),
            Expr::Functions { recursive, definitions, body } => {
                let env = self.define(*recursive, definitions, env)?;
                self.values(body, env)
            }
            Expr::Block(name, body) => self.block(name, body, env),
            Expr::ReturnFrom(name, form) => self.return_from(name, form, env),
            Expr::Catch(tag, body) => self.catch(tag, body, env),
            Expr::Throw(tag, form) => self.throw(tag, form, env),
            Expr::UnwindProtect(form, cleanup) => self.unwind_protect(form, cleanup, env),
            Expr::The(promise, form) => self.the(promise, form, env),
        }
    }

    fn assign(
        &mut self,
        variables: &[Variable<'a>],
        form: &'a Expr<'a>,
        env: Environment,
    ) -> Flow<'a> {
        let values = self.values(form, env)?;
        for (index, variable) in variables.iter().enumerate() {
            *self.place(variable, env)? = self.as_declared(variable, nth_value(&values, index))?;
        }
        Ok(vec![nth_value(&values, 0)])
    }

    fn multiple_value_bind(
        &mut self,
        variables: &[Variable<'a>],
        form: &'a Expr<'a>,
        body: &'a Expr<'a>,
        mut env: Environment,
    ) -> Flow<'a> {
        let values = self.values(form, env)?;
        self.matchings.extend(values.is_empty().then_some("no values to bind"));
        for (index, variable) in variables.iter().enumerate() {
            self.bind(variable, nth_value(&values, index), &mut env)?;
        }
        self.values(body, env)
    }

    fn cond(&mut self, clauses: &'a [(Expr<'a>, Option<Expr<'a>>)], env: Environment) -> Flow<'a> {
        for (test, body) in clauses {
            match (self.primary(test, env)?, body) {
                (Value::Nil, _) => {}
                (value, None) => return Ok(vec![value]),
                (_, Some(body)) => return self.values(body, env),
            }
        }
        Ok(vec![Value::Nil])
    }

    fn the(&mut self, promise: &ValuesType, form: &'a Expr<'a>, env: Environment) -> Flow<'a> {
        let values = self.values(form, env)?;
        if !promise.admits(&values, &self.heap) {
            let list = self.heap.list(&values)?;
            return Err(self.heap.is_not(list, "a list of the values that `the` declares").into());
        }
        Ok(values)
    }

    fn close(&mut self, lambda: &'a Lambda<'a>, env: Environment) -> Value<'a> {
        self.closures.push((lambda, env));
        Value::Closure(self.closures.len() - 1)
    }

    fn define(
        &mut self,
        recursive: bool,
        definitions: &'a [(&'a str, Lambda<'a>)],
        outer: Environment,
    ) -> Result<Environment> {
        self.heap.spend(definitions.len())?;
        let first = self.closures.len();
        let inner = definitions.iter().fold(outer, |env, (name, lambda)| {
            let closure = self.close(lambda, outer);
            self.bindings.extend(env, Name::Function(name), closure)
        });
        if recursive {
            self.closures[first..].iter_mut().for_each(|(_, env)| *env = inner);
        }
        Ok(inner)
    }
}
