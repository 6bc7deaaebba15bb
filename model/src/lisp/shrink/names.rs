//! Tells a form's own names from those of the subset.

use crate::lisp::datum::Datum;
use crate::lisp::vocabulary::is_predefined;

pub(super) fn is_variable(part: &Datum) -> bool {
    part.symbol().is_some_and(|name| is_own_name(name) && !is_keyword(name))
}

pub(super) fn is_keyword(name: &str) -> bool {
    name.starts_with(':')
}

pub(super) fn is_own_name(name: &str) -> bool {
    !is_predefined(name)
}
