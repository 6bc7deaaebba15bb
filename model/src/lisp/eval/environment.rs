//! Lexical and special bindings.

use super::state::{Environment, Evaluator, Name, undefined};
use crate::lisp::error::{Result, excerpt};
use crate::lisp::syntax::Variable;
use crate::lisp::value::Value;

impl<'a> Evaluator<'a> {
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
