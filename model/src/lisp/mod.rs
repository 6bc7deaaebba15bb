//! The call-and-values subset of Common Lisp, evaluated by the rules of the standard.
//!
//! A case is an outer lambda and the arguments that it gets at run time:
//! `((lambda (x y) (floor x y)) 7 3)`. Keeping the two apart stops a compiler from folding the
//! whole form to a constant. An argument may itself be a lambda, which is compiled on its own.
//!
//! A [`Form`] exists only if its text passes three stages, so whatever a Lisp does with it other
//! than its [`Outcome`] is that Lisp's fault:
//!
//! 1. The reader accepts integers, symbols and lists, and nothing that could run code.
//! 2. The syntax check accepts the operators of the subset, with every name in scope.
//! 3. The evaluator runs the form, and refuses it on reaching anything that the standard leaves
//!    undefined or makes an error. Code that is never reached may be ill-typed, as it may in Lisp.
//!
//! # Rules
//!
//! Numbers are sections of the ANSI standard.
//!
//! - Arguments are evaluated from left to right, and each gives its primary value, or `nil` if it
//!   has none (3.1.2.1.2.3, 3.1.7).
//! - A form passes on all the values of the subform that ends it. `prog1`, `prog2`, `setq`, a
//!   `cond` clause with only a test, and all but the last subform of `or` pass on one.
//! - Parameters are bound from left to right, so a default sees those before it. The leftmost of
//!   equal keywords wins, and an unknown one needs permission (3.4.1).
//! - A transfer of control abandons the exit points that it passes before any cleanup runs, so a
//!   cleanup may not exit to one of them. Special bindings are undone in step with cleanups (5.2).
//! - A type declaration is a promise by the program, and a form that breaks one is refused (3.3.1).
//! - A predicate other than `not` and `null` returns a generalized boolean (see each one's page),
//!   and a supplied-p variable is bound to one (3.4.1.2, 3.4.1.4). For true that may be any object
//!   but `nil`, so a form may only test it or pass it on.
//! - A compiler may signal an error for a call whose arguments do not match, even if the call is
//!   never reached (3.5.1.1.1).
//!
//! A form that relies on either of the last two freedoms can still be read, since case files may
//! hold one. [`Form::why_unspecified`] then says why it must not be run.
//!
//! The environment has two special variables, `*a*` and `*b*`, which start as `nil`, and three
//! functions that the compiler cannot see into: `id` returns its argument, `spread` returns all
//! its arguments, and `note` returns its argument and records it, which shows the order of effects.
//!
//! # Names
//!
//! A miscompiled form may take any branch, so its safety cannot rest on what the evaluator reaches.
//! The syntax check covers every branch, and refuses each operator, type and declaration that is
//! not in the [`vocabulary()`]. Any other symbol is the form's own, even if it is spelled `eval` or
//! `*package*`. So a Lisp must read a form in a package that has nothing but the vocabulary, and
//! must have no keyword that names a function.
//!
//! # What it cannot prove
//!
//! The identity of lists and functions is not compared, and a function in a result is only known
//! to be one. Signalling of errors is not modelled. A compiler that infers more than this model
//! does might find a mismatched call in dead code that it misses.

mod builtin;
mod datum;
mod error;
mod eval;
mod feature;
mod form;
mod generate;
mod mismatch;
mod parse;
mod policy;
mod read;
mod shrink;
mod syntax;
#[cfg(test)]
mod tests;
mod types;
mod value;
mod vocabulary;

pub use datum::Datum;
pub use error::{Error, Limit};
pub use eval::Outcome;
pub use form::Form;
pub use generate::{cross_calls, random_form};
pub use policy::Policy;
pub use value::A_FUNCTION;
pub use vocabulary::{SPECIALS, vocabulary};
