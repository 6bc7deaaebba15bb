//! Calls, and the matching of arguments to parameters.

use super::state::{Environment, Evaluator, Flow, undefined};
use crate::lisp::builtin::{Action, Builtin};
use crate::lisp::error::{Error, Limit, Result};
use crate::lisp::syntax::{ALLOW_OTHER_KEYS, Defaulted, Expr, Parameters};
use crate::lisp::value::{Value, Values};

impl<'a> Evaluator<'a> {
    /// Calls `function` with the primary value of each form, or with `all_values` of each.
    pub(super) fn call_with(
        &mut self,
        function: &'a Expr<'a>,
        forms: &'a [Expr<'a>],
        all_values: bool,
        env: Environment,
    ) -> Flow<'a> {
        let function = self.primary(function, env)?;
        // `multiple-value-call` obtains its function first, so a Lisp may refuse anything else at once,
        // though an argument would have left before the call (the standard's entry for the operator).
        let is_function =
            matches!(function, Value::Closure(_)) || builtin_named_by(function).is_some();
        self.awaited_no_function |= all_values && !is_function;
        let mut arguments = Vec::with_capacity(forms.len());
        for form in forms {
            let mut values = self.values(form, env)?;
            if !all_values && values.len() != 1 {
                self.matchings.insert("an argument with no or several values");
                values.resize(1, Value::Nil);
            }
            arguments.append(&mut values);
            Limit::Values.check(arguments.len())?;
        }
        self.call(function, arguments)
    }

    fn call(&mut self, mut function: Value<'a>, mut arguments: Values<'a>) -> Flow<'a> {
        // `funcall` and `apply` only rearrange the arguments, and may call each other at length.
        loop {
            self.heap.spend(arguments.len())?;
            if let Value::Closure(index) = function {
                let (lambda, mut env) = self.closures[index];
                self.bind_parameters(&lambda.parameters, &arguments, &mut env)?;
                return self.values(&lambda.body, env);
            }
            if let Some(values) = self.call_builtin(function, &mut arguments)? {
                return Ok(values);
            }
            function = arguments.remove(0);
        }
    }

    /// The function's values, or `None` if it leaves in `arguments` another call to make.
    fn call_builtin(
        &mut self,
        designator: Value<'a>,
        arguments: &mut Values<'a>,
    ) -> Result<Option<Values<'a>>> {
        let builtin = builtin_named_by(designator)
            .ok_or_else(|| self.heap.is_not(designator, "a modelled function"))?;
        if !builtin.arity.contains(&arguments.len()) {
            return Err(wrong_count(&format!("`{}`", builtin.name), arguments));
        }
        let heap = &mut self.heap;
        let integers = || arguments.iter().map(|&it| heap.integer(it)).collect::<Result<Vec<_>>>();
        let values = match builtin.action {
            Action::Single(run) => vec![run(heap, arguments)?],
            Action::Several(_, run) | Action::Multiple(run) => run(heap, arguments)?,
            Action::Predicate(run) => vec![Value::generalized(run(heap.identify(arguments[0])))],
            Action::Arithmetic(run) => {
                vec![Value::Integer(run(&integers()?).ok_or(Error::TooLarge(Limit::Integer))?)]
            }
            Action::Test(run) => vec![Value::generalized(run(&integers()?))],
            Action::Funcall => return Ok(None),
            Action::Apply => {
                let last = arguments.remove(arguments.len() - 1);
                arguments.extend(heap.elements(last)?);
                return Limit::Values.check(arguments.len()).map(|()| None);
            }
        };
        Limit::Values.check(values.len()).map(|()| Some(values))
    }

    fn bind_parameters(
        &mut self,
        parameters: &'a Parameters<'a>,
        arguments: &[Value<'a>],
        env: &mut Environment,
    ) -> Flow<'a, ()> {
        let Parameters { required, optional, rest, keys, auxiliary, .. } = parameters;
        let surplus = arguments.get(required.len() + optional.len()..).unwrap_or_default();
        if arguments.len() < required.len()
            || !surplus.is_empty() && rest.is_none() && keys.is_none()
        {
            return Err(wrong_count("a function", arguments).into());
        }
        self.check_keys(parameters, surplus)?;
        self.matchings.extend((!surplus.is_empty()).then_some("surplus arguments"));
        for (variable, &value) in required.iter().zip(arguments) {
            self.bind(variable, value, env)?;
        }
        for (index, parameter) in optional.iter().enumerate() {
            self.bind_defaulted(parameter, arguments.get(required.len() + index).copied(), env)?;
        }
        if let Some(variable) = rest {
            let list = self.heap.list(surplus)?;
            self.bind(variable, list, env)?;
        }
        for (keyword, parameter) in keys.iter().flatten() {
            self.bind_defaulted(parameter, keyword_argument(surplus, keyword), env)?;
        }
        auxiliary.iter().try_for_each(|parameter| self.bind_defaulted(parameter, None, env))
    }

    fn bind_defaulted(
        &mut self,
        parameter: &'a Defaulted<'a>,
        argument: Option<Value<'a>>,
        env: &mut Environment,
    ) -> Flow<'a, ()> {
        let is_computed = match &parameter.default {
            Expr::Constant(_) => false,
            // This is what a parameter with no default form has.
            Expr::Progn(forms) => !forms.is_empty(),
            _ => true,
        };
        self.matchings.extend(is_computed.then_some("a computed default"));
        let value = match argument {
            Some(value) => value,
            None => {
                self.matchings.insert("a default");
                self.primary(&parameter.default, *env)?
            }
        };
        self.bind(&parameter.variable, value, env)?;
        if let Some(supplied) = &parameter.supplied {
            self.matchings.insert("a supplied-p variable");
            self.bind(supplied, Value::generalized(argument.is_some()), env)?;
        }
        Ok(())
    }

    fn check_keys(&mut self, parameters: &Parameters, pairs: &[Value<'a>]) -> Result<()> {
        let Some(keys) = &parameters.keys else { return Ok(()) };
        self.heap.spend(keys.len() * pairs.len())?;
        if !pairs.len().is_multiple_of(2) {
            return Err(undefined("a function gets an odd number of keyword arguments"));
        }
        let allows_any = parameters.allows_other_keys
            || keyword_argument(pairs, ALLOW_OTHER_KEYS).is_some_and(|it| it != Value::Nil);
        let is_accepted = |name: Value| match keyword_name(name) {
            Some(name) if name == ALLOW_OTHER_KEYS || keys.iter().any(|(it, _)| *it == name) => {
                true
            }
            _ => allows_any && matches!(self.heap.identify(name), Value::Nil | Value::Symbol(_)),
        };
        match pairs.iter().step_by(2).find(|&&name| !is_accepted(name)) {
            Some(&name) => Err(self.heap.is_not(name, "a keyword that the function accepts")),
            None => Ok(()),
        }
    }
}

fn builtin_named_by(designator: Value) -> Option<&'static Builtin> {
    match designator {
        Value::Builtin(name) | Value::Symbol(name) => Builtin::named(name),
        _ => None,
    }
}

fn keyword_name(value: Value<'_>) -> Option<&str> {
    if let Value::Symbol(name) = value { name.strip_prefix(':') } else { None }
}

fn keyword_argument<'a>(pairs: &[Value<'a>], name: &str) -> Option<Value<'a>> {
    pairs.chunks_exact(2).find(|pair| keyword_name(pair[0]) == Some(name)).map(|pair| pair[1])
}

fn wrong_count(function: &str, arguments: &[Value]) -> Error {
    undefined(format!("{function} gets the wrong number of arguments ({})", arguments.len()))
}
