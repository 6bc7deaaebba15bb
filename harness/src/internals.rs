//! What callcheck's own tests, benchmarks and fuzz targets reach for. None of it is stable.

pub use crate::archive::{CaseFiles, case_text, reproducer_of};
pub use crate::conventions::{Convention, Visitor, all as visit_conventions};
pub use crate::engine::Campaign;
pub use crate::machine::cmucl::{
    Calls, Case as CallCase, LiftedLisp, builtin_names, default_names,
};
pub use crate::machine::code::{BareVerdict, Machine};
pub use crate::machine::ghci::FrameCase;
pub use crate::machine::ghci::explain::{ExplainOptions, explain};
pub use crate::machine::isolated::Isolated;
pub use crate::machine::mutate::Mutable;
pub use crate::program::ghc::cases_for_type;
pub use crate::program::ghc::compiler::Ghc;
pub use crate::program::lisp::FormCase;
pub use crate::program::lisp::compiler::{Compiler, Implementation};
pub use crate::report::text::{grouped, table};
pub use crate::subject::{Case, Selection};
pub use crate::verdict::{Failure, Verdict};
pub use callcheck_model::ghci::CaseKind;
