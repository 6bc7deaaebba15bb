//! The special operators and macros.

use super::{Entry, Parser, elements};
use crate::lisp::builtin::Builtin;
use crate::lisp::datum::Datum;
use crate::lisp::error::{Result, malformed};
use crate::lisp::syntax::Expr;
use crate::lisp::types::ValuesType;

const NIL: Expr = Expr::Boolean(false);
const T: Expr = Expr::Boolean(true);

impl<'a> Parser<'a> {
    /// Parses `whole`, which applies one of the special operators or macros.
    pub(super) fn operation(
        &mut self,
        operator: &str,
        operands: &'a [Datum],
        whole: &'a Datum,
    ) -> Result<Expr<'a>> {
        Ok(match (operator, operands) {
            ("quote", [datum]) => Expr::Constant(datum),
            ("function", [designator]) => self.function(designator)?,
            ("lambda", [_, ..]) => self.function(whole)?,
            ("the", [types, form]) => Expr::The(ValuesType::parse(types)?, self.form(form)?.into()),
            ("declare", _) => return Err(malformed(whole, "is not at the start of a body")),
            ("progn", body) => self.progn(body)?,
            ("prog1", [first, rest @ ..]) => self.prog1(first, rest)?,
            ("prog2", [first, second, rest @ ..]) => {
                Expr::Progn(vec![self.form(first)?, self.prog1(second, rest)?])
            }
            ("setq", pairs) if pairs.len() % 2 == 0 => {
                let assignments = pairs.chunks(2).map(|pair| self.assign(&pair[..1], &pair[1]));
                Expr::Progn(assignments.collect::<Result<_>>()?)
            }

            ("if", [test, then, otherwise @ ..]) if otherwise.len() <= 1 => {
                branch(self.form(test)?, self.form(then)?, self.progn(otherwise)?)
            }
            ("when", [test, body @ ..]) => branch(self.form(test)?, self.progn(body)?, NIL),
            ("unless", [test, body @ ..]) => branch(self.form(test)?, NIL, self.progn(body)?),
            ("cond", clauses) => {
                Expr::Cond(clauses.iter().map(|it| self.clause(it)).collect::<Result<_>>()?)
            }
            ("and", []) => T,
            ("or", []) => NIL,
            ("and", [tests @ .., last]) => {
                self.short_circuit(tests, last, |test| (call("not", vec![test]), Some(NIL)))?
            }
            ("or", [tests @ .., last]) => self.short_circuit(tests, last, |test| (test, None))?,

            ("let", [bindings, body @ ..]) => self.parallel_let(bindings, body)?,
            ("let*", [bindings, body @ ..]) => self.sequential_let(bindings, body)?,
            ("locally", body) => self.locally(body)?,
            ("flet" | "labels", [definitions, body @ ..]) => {
                self.local_functions(operator == "labels", definitions, body)?
            }

            ("multiple-value-bind", [variables, form, body @ ..]) => {
                self.oddities += usize::from(variables.symbol().is_some());
                let form = self.form(form)?;
                self.bind_values(elements(variables)?.iter(), form, body)?
            }
            ("multiple-value-call", [function, forms @ ..]) => {
                Expr::MultipleValueCall(self.form(function)?.into(), self.forms(forms)?)
            }
            ("multiple-value-list", [form]) => self.multiple_value_list(form)?,
            ("multiple-value-prog1", [first, rest @ ..]) => {
                Expr::MultipleValueProg1(self.form(first)?.into(), self.progn(rest)?.into())
            }
            // The standard gives two readings of what this returns when it has no variables.
            ("multiple-value-setq", [Datum::List(variables), form]) if !variables.is_empty() => {
                self.assign(variables, form)?
            }
            ("nth-value", [index, form]) => {
                call("nth", vec![self.form(index)?, self.multiple_value_list(form)?])
            }

            ("block", [name, body @ ..]) => self.block(block_name(name)?, body)?,
            ("return-from", [name, result @ ..]) if result.len() <= 1 => {
                self.return_from(block_name(name)?, result)?
            }
            ("return", [] | [_]) => self.return_from("nil", operands)?,
            ("catch", [tag, body @ ..]) => {
                Expr::Catch(self.form(tag)?.into(), self.progn(body)?.into())
            }
            ("throw", [tag, form]) => Expr::Throw(self.form(tag)?.into(), self.form(form)?.into()),
            ("unwind-protect", [form, cleanup @ ..]) => {
                Expr::UnwindProtect(self.form(form)?.into(), self.progn(cleanup)?.into())
            }
            _ => return Err(malformed(whole, "does not have the operands that it needs")),
        })
    }

    pub(super) fn block(&mut self, name: &'a str, body: &'a [Datum]) -> Result<Expr<'a>> {
        self.entries.push(Entry::Block(name));
        Ok(Expr::Block(name, self.progn(body)?.into()))
    }

    fn return_from(&mut self, name: &'a str, result: &'a [Datum]) -> Result<Expr<'a>> {
        if !self.entries.iter().any(|entry| matches!(entry, Entry::Block(it) if *it == name)) {
            return Err(malformed(name, "is not an enclosing block"));
        }
        self.exited.insert(name);
        Ok(Expr::ReturnFrom(name, self.progn(result)?.into()))
    }

    fn prog1(&mut self, first: &'a Datum, rest: &'a [Datum]) -> Result<Expr<'a>> {
        let primary = call("identity", vec![self.form(first)?]);
        Ok(Expr::MultipleValueProg1(primary.into(), self.progn(rest)?.into()))
    }

    fn assign(&mut self, names: &'a [Datum], form: &'a Datum) -> Result<Expr<'a>> {
        let variables: Vec<_> =
            names.iter().map(|name| self.variable(name)).collect::<Result<_>>()?;
        self.varying.extend(variables.iter().map(|variable| variable.name));
        Ok(Expr::Assign(variables, self.form(form)?.into()))
    }

    fn clause(&mut self, clause: &'a Datum) -> Result<Clause<'a>> {
        match elements(clause)? {
            [] => Err(malformed(clause, "is not a clause of `cond`")),
            [test] => Ok((self.form(test)?, None)),
            [test, body @ ..] => Ok((self.form(test)?, Some(self.progn(body)?))),
        }
    }

    fn short_circuit(
        &mut self,
        tests: &'a [Datum],
        last: &'a Datum,
        clause: fn(Expr<'a>) -> Clause<'a>,
    ) -> Result<Expr<'a>> {
        let early = self.forms(tests)?.into_iter().map(clause);
        Ok(Expr::Cond(early.chain([(T, Some(self.form(last)?))]).collect()))
    }

    fn multiple_value_list(&mut self, form: &'a Datum) -> Result<Expr<'a>> {
        Ok(Expr::MultipleValueCall(builtin("list"), vec![self.form(form)?]))
    }
}

type Clause<'a> = (Expr<'a>, Option<Expr<'a>>);

fn branch<'a>(test: Expr<'a>, then: Expr<'a>, otherwise: Expr<'a>) -> Expr<'a> {
    Expr::Cond(vec![(test, Some(then)), (T, Some(otherwise))])
}

fn builtin<'a>(name: &str) -> Box<Expr<'a>> {
    Expr::Builtin(Builtin::named(name).expect("operators expand to built-in functions")).into()
}

pub(super) fn call<'a>(name: &str, arguments: Vec<Expr<'a>>) -> Expr<'a> {
    Expr::Call(builtin(name), arguments)
}

fn block_name(name: &Datum) -> Result<&str> {
    match name {
        Datum::List(items) if items.is_empty() => Ok("nil"),
        _ => name.symbol().ok_or_else(|| malformed(name, "cannot name a block")),
    }
}
