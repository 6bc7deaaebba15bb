//! Lexical and special bindings.

use super::{Machine, undefined};
use crate::lisp::error::{Result, excerpt};
use crate::lisp::parse::SPECIALS;
use crate::lisp::syntax::Variable;
use crate::lisp::value::Value;

/// A chain of lexical bindings, known by its innermost.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Environment(Option<usize>);

impl Environment {
    pub const EMPTY: Self = Self(None);
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Name<'a> {
    Variable(&'a str),
    Function(&'a str),
    Block(&'a str),
}

struct Binding<'a> {
    name: Name<'a>,
    value: Value<'a>,
    outer: Environment,
}

pub(super) struct Bindings<'a> {
    /// Never shortened, since a closure may outlive the form that made its bindings.
    lexical: Vec<Binding<'a>>,
    /// Innermost last.
    special: Vec<(&'a str, Value<'a>)>,
}

impl Default for Bindings<'_> {
    fn default() -> Self {
        Self { lexical: Vec::new(), special: SPECIALS.map(|name| (name, Value::Nil)).into() }
    }
}

impl<'a> Bindings<'a> {
    pub fn extend(&mut self, outer: Environment, name: Name<'a>, value: Value<'a>) -> Environment {
        self.lexical.push(Binding { name, value, outer });
        Environment(Some(self.lexical.len() - 1))
    }

    pub fn special_depth(&self) -> usize {
        self.special.len()
    }

    pub fn unbind_specials_to(&mut self, depth: usize) {
        self.special.truncate(depth);
    }
}

impl<'a> Machine<'a> {
    /// Binds `variable`. A special binding lasts until the form being evaluated ends.
    pub(super) fn bind(
        &mut self,
        variable: &Variable<'a>,
        value: Value<'a>,
        env: &mut Environment,
    ) -> Result<()> {
        self.heap.spend(1)?;
        let value = self.as_declared(variable, value)?;
        if variable.special {
            self.bindings.special.push((variable.name, value));
        } else {
            *env = self.bindings.extend(*env, Name::Variable(variable.name), value);
        }
        Ok(())
    }

    pub(super) fn as_declared(&self, variable: &Variable, value: Value<'a>) -> Result<Value<'a>> {
        if variable.declared.admits(value, &self.heap) {
            return Ok(value);
        }
        let wanted = format!("of the type declared for `{}`", excerpt(variable.name));
        Err(self.heap.is_not(value, &wanted))
    }

    pub(super) fn place(
        &mut self,
        variable: &Variable<'a>,
        env: Environment,
    ) -> Result<&mut Value<'a>> {
        if !variable.special {
            return self.lexical(Name::Variable(variable.name), env);
        }
        self.heap.spend(self.bindings.special.len())?;
        let innermost = self.bindings.special.iter_mut().rfind(|(name, _)| *name == variable.name);
        let unbound = || undefined(format!("`{}` is unbound", excerpt(variable.name)));
        innermost.map(|(_, value)| value).ok_or_else(unbound)
    }

    pub(super) fn lexical(&mut self, name: Name<'a>, env: Environment) -> Result<&mut Value<'a>> {
        let Environment(Some(index)) = self.scope_of(name, env)? else {
            unreachable!("the parser has checked that every name is in scope")
        };
        Ok(&mut self.bindings.lexical[index].value)
    }

    /// The environment that begins with the innermost binding of `name`.
    pub(super) fn scope_of(&mut self, name: Name<'a>, mut env: Environment) -> Result<Environment> {
        while let Some(binding) = env.0.map(|index| &self.bindings.lexical[index])
            && binding.name != name
        {
            env = binding.outer;
            self.heap.spend(1)?;
        }
        Ok(env)
    }
}
