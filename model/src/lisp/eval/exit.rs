//! Blocks, catches and cleanups.

use super::state::{Environment, Evaluator, ExitPoint, Flow, Label, Name, Unwind, undefined};
use crate::lisp::error::excerpt;
use crate::lisp::syntax::Expr;
use crate::lisp::value::{Value, Values};

impl<'a> Evaluator<'a> {
    pub(super) fn block(
        &mut self,
        name: &'a str,
        body: &'a Expr<'a>,
        env: Environment,
    ) -> Flow<'a> {
        let env = self.bindings.extend(env, Name::Block(name), Value::Nil);
        self.establish(Label::Block(env), body, env)
    }

    pub(super) fn return_from(
        &mut self,
        name: &'a str,
        form: &'a Expr<'a>,
        env: Environment,
    ) -> Flow<'a> {
        let values = self.values(form, env)?;
        let label = Label::Block(self.scope_of(Name::Block(name), env)?);
        let missing = || format!("it returns from `{}` after that block has ended", excerpt(name));
        Err(self.transfer(label, values).unwrap_or_else(|| undefined(missing()).into()))
    }

    pub(super) fn catch(
        &mut self,
        tag: &'a Expr<'a>,
        body: &'a Expr<'a>,
        env: Environment,
    ) -> Flow<'a> {
        let tag = self.tag(tag, env)?;
        self.establish(Label::Catch(tag), body, env)
    }

    pub(super) fn throw(
        &mut self,
        tag: &'a Expr<'a>,
        form: &'a Expr<'a>,
        env: Environment,
    ) -> Flow<'a> {
        let tag = self.tag(tag, env)?;
        let values = self.values(form, env)?;
        let transfer = self.transfer(Label::Catch(tag), values);
        Err(transfer.unwrap_or_else(|| self.heap.is_not(tag, "the tag of a live catch").into()))
    }

    pub(super) fn unwind_protect(
        &mut self,
        form: &'a Expr<'a>,
        cleanup: &'a Expr<'a>,
        env: Environment,
    ) -> Flow<'a> {
        let result = self.values(form, env);
        if !matches!(result, Err(Unwind::Refused(_))) {
            self.values(cleanup, env)?;
        }
        result
    }

    /// Tags are compared with `eq`, which is dependable only for symbols.
    fn tag(&mut self, form: &'a Expr<'a>, env: Environment) -> Flow<'a, Value<'a>> {
        let tag = self.primary(form, env)?;
        match self.heap.identify(tag) {
            tag @ (Value::Nil | Value::Symbol(_)) => Ok(tag),
            other => Err(self.heap.is_not(other, "a symbol, as a catch tag must be here").into()),
        }
    }

    fn establish(&mut self, label: Label<'a>, body: &'a Expr<'a>, env: Environment) -> Flow<'a> {
        let index = self.exits.len();
        self.exits.push(ExitPoint { label, abandoned: false });
        let result = self.values(body, env);
        self.exits.pop();
        match result {
            Err(Unwind::Exit { to, values }) if to == index => Ok(values),
            other => other,
        }
    }

    /// Starts a transfer, unless the innermost exit point with this label is gone or abandoned.
    fn transfer(&mut self, label: Label<'a>, values: Values<'a>) -> Option<Unwind<'a>> {
        let to = self.exits.iter().rposition(|exit| exit.label == label)?;
        self.exits[to + 1..].iter_mut().for_each(|passed| passed.abandoned = true);
        (!self.exits[to].abandoned).then_some(Unwind::Exit { to, values })
    }
}
