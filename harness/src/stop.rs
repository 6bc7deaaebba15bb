//! Ends work early and in order: at the user's request, or at a deadline.
//!
//! Whatever waits calls [`check`], and passes its error up. Children are killed and folders removed
//! on the way, as their owners are dropped.

use std::cell::Cell;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// Requests this close together count as one, since `timeout` signals its command and then the
/// whole process group.
const ECHO: Duration = Duration::from_secs(2);

static REQUESTED: OnceLock<Instant> = OnceLock::new();

thread_local! {
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
}

#[derive(Debug, thiserror::Error)]
#[error("the time ran out")]
struct OutOfTime;

/// Catches Ctrl-C and termination. A later, second request ends the process at once.
pub fn catch_requests() -> Result<()> {
    let set = ctrlc::set_handler(|| {
        if REQUESTED.get_or_init(Instant::now).elapsed() > ECHO {
            std::process::exit(2);
        }
    });
    // The library's own message leaves out what the system said.
    let Err(ctrlc::Error::System(cause)) = set else { return Ok(set?) };
    Err(cause).context("cannot catch Ctrl-C")
}

/// Whether the user has asked the run to end.
pub fn is_requested() -> bool {
    REQUESTED.get().is_some()
}

/// An error if the user has asked the run to end, or this thread's deadline has passed.
pub fn check() -> Result<()> {
    ensure!(!is_requested(), "interrupted");
    ensure!(DEADLINE.get().is_none_or(|deadline| Instant::now() < deadline), OutOfTime);
    Ok(())
}

/// Does `work`, or gives `None` if `deadline` or an enclosing one cuts it short.
pub fn by<T>(deadline: Option<Instant>, work: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
    let enclosing = DEADLINE.get();
    DEADLINE.set(enclosing.into_iter().chain(deadline).min());
    let result = check().and_then(|()| work());
    DEADLINE.set(enclosing);
    match result {
        Err(error) if error.is::<OutOfTime>() => Ok(None),
        result => result.map(Some),
    }
}
