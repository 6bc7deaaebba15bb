//! Runs the shell commands of each page of the manual, in order, in a folder of their own.
//! Those that start with `cargo` would build the project again, so `.ci/run` runs them.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use libtest_mimic::{Completion, Trial};

use crate::common::{Folder, case_files, repository};
use crate::on_runtime;

/// A finding is no error in a manual about findings.
const PRELUDE: &str = "callcheck() { \"$CALLCHECK\" \"$@\" || [ $? = 1 ]; }";

pub fn trials() -> Vec<Trial> {
    let pages = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut trials = vec![Trial::test("docs::library_page_is_current", || {
        library_page_is_current();
        Ok(())
    })];
    trials.push(Trial::test("docs::each_known_bug_has_a_heading", || {
        each_known_bug_has_a_heading();
        Ok(())
    }));
    for page in pages.chain([repository().join("README.md")]) {
        let (name, text) = (page.file_name().unwrap().display().to_string(), read(&page));
        let lines = blocks(&text, "sh").flat_map(str::lines).filter(|it| !it.starts_with("cargo "));
        let script = Vec::from_iter(lines).join("\n");
        if !script.is_empty() {
            trials.push(on_runtime(&format!("docs::{name}"), "ghc-sid", move |ghc| {
                run(&script, ghc.as_ref())
            }));
        }
    }
    trials
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |it| it.strip_prefix(language)?.strip_prefix('\n'))
}

fn run(script: &str, ghc: &Path) -> Completion {
    let (folder, programs) = (Folder::new(), Folder::new());
    for (name, runtime) in [("ghc", "ghc-sid"), ("sbcl", "sbcl-sid"), ("cmucl", "cmucl")] {
        symlink(ghc.with_file_name(runtime), programs.join(name)).unwrap();
    }
    folder.tool("cp", &["-r", repository().join("corpus").to_str().unwrap(), "."]);
    let mut shell = Command::new("sh");
    shell.args(["-exc", &format!("{PRELUDE}\n{script}")]).current_dir(folder.join(""));
    shell
        .env("PATH", format!("{}:{}", programs.join("").display(), std::env::var("PATH").unwrap()));
    let output = shell.env("CALLCHECK", env!("CARGO_BIN_EXE_callcheck")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Completion::Completed
}

fn each_known_bug_has_a_heading() {
    let page = read(&repository().join("docs/bugs.md"));
    let headings = page.lines().filter_map(|line| Some(line.strip_prefix("### ")?.to_owned()));
    let files = ["haskell-program", "lisp-form"]
        .map(|it| case_files(&repository().join("corpus").join(it)));
    let names = files.iter().flatten().map(|file| {
        let label = read(file).parse::<toml::Table>().unwrap()["failure"]["label"].clone();
        label.as_str().unwrap().split(' ').next().unwrap().to_owned()
    });
    assert_eq!(BTreeSet::from_iter(names), BTreeSet::from_iter(headings));
}

fn library_page_is_current() {
    let page = read(&repository().join("docs/library.md"));
    let squeezed = |code: &str| String::from_iter(code.split_whitespace());
    let example = squeezed(&read(&repository().join("harness/examples/own_trampoline.rs")));
    assert!(example.contains(&squeezed(blocks(&page, "rust").next().unwrap())));
    for target in fs::read_dir(repository().join("fuzz/fuzz_targets")).unwrap() {
        let name = format!("`{}`", target.unwrap().path().file_stem().unwrap().display());
        assert!(page.contains(&name), "{name} is not listed");
    }
}
