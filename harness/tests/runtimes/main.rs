//! Tests against real compilers, which `.ci/get-runtimes` unpacks.
//!
//! `CALLCHECK_RUNTIMES` names that folder and makes every runtime required. Without it, these
//! tests are listed as ignored.

#[path = "../common/mod.rs"]
mod common;
mod docs;
mod frames;
mod haskell;
mod lifted;
mod lisp;
mod status;

use std::path::PathBuf;

use libtest_mimic::{Arguments, Completion, Trial};

const GHCS: [&str; 2] = ["ghc-trixie", "ghc-sid"];
const LISPS: [&str; 3] = ["cmucl", "sbcl-bookworm", "sbcl-sid"];

/// A test that is given the path of one runtime. It may still end as ignored, as one that expects
/// a bug does on a version that it does not know.
fn on_runtime(
    name: &str,
    runtime: &'static str,
    test: impl FnOnce(&str) -> Completion + Send + 'static,
) -> Trial {
    Trial::ignorable_test(format!("{runtime}::{name}"), move || {
        let Some(folder) = std::env::var_os("CALLCHECK_RUNTIMES") else {
            return Ok(Completion::ignored_with("not run: CALLCHECK_RUNTIMES is not set"));
        };
        let program = PathBuf::from(folder).join("bin").join(runtime);
        assert!(program.exists(), "{} is missing", program.display());
        Ok(test(program.to_str().unwrap()))
    })
}

fn main() {
    let mut arguments = Arguments::from_args();
    // Each test uses every core, and hunts are given wall-clock time.
    arguments.test_threads.get_or_insert(1);
    let trials = [
        frames::trials(),
        lifted::trials(),
        haskell::trials(),
        lisp::trials(),
        status::trials(),
        docs::trials(),
    ];
    libtest_mimic::run(&arguments, trials.into_iter().flatten().collect()).exit();
}
