//! What a run came to, as data. The text, the JSON and the JUnit file are all made from it.

mod finding;
mod junit;
mod outcome;
pub(crate) mod text;

pub use finding::{Finding, Sighting};
pub use outcome::{Accounting, ExpectedFailure, NotRun, Report, Status, SubjectReport};
pub(crate) use outcome::{Entry, find_or_add};
pub(crate) use text::{grouped, table};
