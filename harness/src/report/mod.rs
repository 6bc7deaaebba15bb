//! What a run came to, as data. The text, the JSON and the JUnit file are all made from it.

mod accounting;
mod finding;
mod junit;
pub(crate) mod text;

pub use accounting::{Accounting, ExpectedFailure, NotRun, Report, Status, SubjectReport};
pub(crate) use accounting::{BugId, find_or_add};
pub use finding::{Finding, Sighting};
pub(crate) use text::{grouped, table};
