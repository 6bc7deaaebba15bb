//! CMUCL's call and multiple-value protocol at machine level. `docs/cmucl.md` describes it.
//!
//! A case is translated into definitions, which `native` compiles or a real Lisp does. The
//! executor runs them from halt to halt, and has the model judge each.

mod builtin;
mod calls;
mod describe;
mod executor;
mod lift;
mod parts;
mod symptom;
mod translation;
mod window;

use anyhow::Result;
pub use callcheck_model::cmucl::Case;

use crate::subject::{self, Selection};
pub use builtin::{builtin_names, default_names};
pub use calls::Calls;
pub use lift::LiftedLisp;

impl subject::Case for Case {
    const CONVENTION: &'static str = "cmucl-calls";
    const IS_MACHINE_LEVEL: bool = true;

    fn validate(&self) -> Result<()> {
        Ok(Case::validate(self)?)
    }

    fn smaller(&self) -> Box<dyn Iterator<Item = Self> + '_> {
        Box::new(Case::smaller(self))
    }
}

/// The built-in subjects that `selection` stands for.
pub(crate) fn selected(selection: &Selection) -> Result<Vec<Calls>> {
    let names = match selection {
        Selection::Default => default_names(),
        Selection::Builtin(name) => builtin_names().into_iter().filter(|it| it == name).collect(),
        _ => Vec::new(),
    };
    names.iter().map(|name| Calls::builtin(name)).collect()
}
