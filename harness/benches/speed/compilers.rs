//! The commands that drive a real compiler. The baseline starts one for each case.

use callcheck::internals::Ghc;

use crate::common::Folder;
use crate::measure::{Figures, Usage};

pub fn runtime(name: &str) -> Option<String> {
    Some(format!("{}/bin/{name}", std::env::var("CALLCHECK_RUNTIMES").ok()?))
}

/// The plain static runtime library of the newer GHC.
pub fn runtime_library() -> Option<String> {
    let libraries = Ghc::probe(runtime("ghc-sid")?.as_ref()).unwrap().runtime_libraries().unwrap();
    libraries.into_values().map(|path| path.display().to_string()).min_by_key(String::len)
}

pub fn all(figures: &mut Figures) {
    let (pair, form) = ("(# Int#, Double# #)", "((lambda (x y) (floor x y)) 7 3)");
    for (name, option, case, hunt_seconds) in [
        ("ghc-sid", "--ghc", pair, "60"),
        ("cmucl", "--lisp", form, "20"),
        ("sbcl-sid", "--lisp", form, "20"),
    ] {
        let Some(program) = runtime(name) else {
            return figures.not_run("CALLCHECK_RUNTIMES is not set");
        };
        let folder = Folder::new();
        let run =
            |arguments: &[&str]| Usage::once(&folder, &[arguments, &[option, &program]].concat());
        let rate = |usage: &Usage| usage.number("/cases") / usage.cpu;
        let alone = run(&["check", case, "--shard", "1/1000000", "-j1"]);
        let (checked, swept) = (run(&["check", case]), run(&["sweep"]));
        let hunted = run(&["hunt", "--seconds", hunt_seconds, "--seed", "1"]);
        let what = format!(
            "hunt {name} for {hunt_seconds} s: {} findings",
            hunted.output.matches("\"replay\":").count()
        );
        figures.add(
            "cases/CPU-s",
            (&what, rate(&hunted)),
            ("a process for each case", rate(&alone)),
        );
        figures.add(
            "s",
            (&format!("  check, {} cases", checked.number("/cases")), checked.wall),
            ("one case", alone.wall),
        );
        figures.add("s", ("  sweep", swept.wall), ("its CPU time", swept.cpu));
    }
}
