//! What a status means on real compilers, with the marks in `corpus/`.

use std::fs;
use std::process::Command;

use libtest_mimic::{Completion, Trial};

use crate::common::planted::{PLANTS, option_for};
use crate::common::{Folder, Run, repository};
use crate::{GHCS, LISPS, on_runtime};

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![
        on_runtime("a_compiler_that_always_fails_is_red", "sbcl-sid", always_fails),
        on_runtime("a_reproducer_that_cannot_run_clears_no_failure", "sbcl-sid", no_reproducer),
        on_runtime("two_ways_to_one_function_are_one_finding", "sbcl-bookworm", two_ways),
        on_runtime("cures_include_the_traced_function", "sbcl-sid", traced_cures),
        on_runtime("cures_include_the_traced_function", "cmucl", traced_cures),
        on_runtime("a_case_reaches_nothing_outside_the_subset", "sbcl-sid", stays_in_the_subset),
        on_runtime("timeout_leaves_the_report_and_no_folder", "sbcl-sid", under_timeout),
        on_runtime("a_mark_does_not_cover_a_new_panic", "ghc-sid", new_panic),
        on_runtime("a_replay_confirms_a_crash_first", "ghc-sid", killed_once),
        on_runtime("marks_leave_a_short_hunt_its_time", "ghc-sid", short_hunt),
        on_runtime("a_shortage_is_an_error_that_names_it", "ghc-sid", shortages),
        on_runtime("a_finding_has_cures_and_a_label", "ghc-sid", ghc_cures),
    ];
    for runtime in LISPS.into_iter().chain(GHCS) {
        trials.push(on_runtime("the_first_format_upgrades", runtime, first_format));
    }
    for plant in PLANTS.into_iter().filter(|it| it.hides_behind.is_some()) {
        trials.push(on_runtime(
            &format!("red_when_{}", plant.name.replace(' ', "_")),
            plant.runtime,
            move |it| {
                // The hunt ends at the finding, so a busy machine only slows it.
                assert!(plant.hunt(it, 1, 300).is_some());
                Completion::Completed
            },
        ));
    }
    trials
}

fn known(name: &str) -> String {
    repository().join(format!("corpus/{name}.toml")).to_str().unwrap().to_owned()
}

fn cures(run: &Run) -> Vec<String> {
    serde_json::from_value(run.json()["findings"][0]["cures"].clone()).unwrap()
}

fn always_fails(lisp: &str) -> Completion {
    let folder = Folder::with_known_bugs();
    let broken =
        folder.lisp_with(lisp, "(wrap 'compile (lambda (&rest arguments) (error \"broken\")))");
    let run =
        folder.callcheck(&["hunt", "--lisp", &broken, "--corpus=known", "--seconds=1", "--json"]);
    let report = run.expect_status(1).json();
    assert_eq!(report["accounting"]["found"], report["cases"]);
    assert_eq!(report["expected_failures"].to_string(), "[]");
    Completion::Completed
}

fn no_reproducer(lisp: &str) -> Completion {
    let folder = Folder::new();
    let fault = "(miscompile (form) (and (eq (car form) 'floor) (cons 'ceiling (cdr form))))
        (sb-ext:lock-package (make-package :reproducer))";
    let (broken, form) = (folder.lisp_with(lisp, fault), "((lambda (a) (floor a 2)) 3)");
    let run = folder.callcheck(&["check", "--lisp", &broken, form, "--shard=1/2000", "--json"]);
    assert!(run.expect_status(1).findings("detail")[0].contains("without its reproducer"));
    Completion::Completed
}

fn two_ways(lisp: &str) -> Completion {
    let form = "((lambda (a) (if a (append (spread)) (funcall 'append (spread)))) 0)";
    let folder = Folder::new();
    let run = folder.callcheck(&["check", "--lisp", lisp, form, "--shard=1/256", "--json"]);
    assert_eq!(run.expect_status(1).findings("label"), ["sbcl-append"]);
    folder.callcheck(&["expect", "--lisp", lisp]).expect_status(0);
    let other = form.replace(" 0)", " nil)");
    folder.callcheck(&["check", "--lisp", lisp, &other, "--shard=1/256"]).expect_status(0);
    Completion::Completed
}

fn traced_cures(lisp: &str) -> Completion {
    let traced = [
        ("sbcl-lost-last-value", "sb-c::mv-bind-unused-p"),
        ("sbcl-function-read-late", "sb-c::ir1-optimize-mv-call"),
        ("cmucl-values-under-throw", "c::discard-unused-values"),
        ("cmucl-tail-local-call", "c::maybe-convert-tail-local-call"),
    ];
    for (name, function) in
        traced.iter().filter(|it| it.0.starts_with("cmucl") == lisp.ends_with("cmucl"))
    {
        let file = known(&format!("lisp-form/{name}"));
        let run = Folder::new().callcheck(&["minimize", &file, "--lisp", lisp, "--json"]);
        if run.status == 2 {
            return Completion::ignored_with(format!("not run: this release does not have {name}"));
        }
        assert!(cures(&run).contains(&function.to_string()), "{}", run.stdout);
    }
    Completion::Completed
}

/// A Lisp that takes the wrong branch meets code that the model never ran.
fn stays_in_the_subset(lisp: &str) -> Completion {
    let folder = Folder::new();
    let broken = folder.lisp_with(
        lisp,
        "(miscompile (form) (and (eq (car form) 'unless) (cons 'when (cdr form))))",
    );
    let marker = format!("made-by-{}", std::process::id()).to_uppercase();
    let (path, tmp) = (folder.join(&marker), folder.join("tmp"));
    fs::create_dir(&tmp).unwrap();
    for function in ["'open", "(id 'open)"] {
        let form = format!(
            "((lambda (a) (unless a (funcall {function} '{marker} :direction :output))) 0)"
        );
        let mut check =
            folder.command(&["check", "--lisp", &broken, &form, "--shard=1/2000", "--json"]);
        let output = check.env("TMPDIR", &tmp).output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        match function {
            "'open" => assert_eq!(output.status.code(), Some(2), "{text}"),
            _ => assert_eq!(output.status.code(), Some(1), "{text}"),
        }
    }
    // Before minimising, the failure is that the Lisp has no such function.
    let form =
        format!("((lambda (a) (unless a (funcall (id 'open) '{marker} :direction :output))) 0)");
    fs::write(
        folder.join("case.toml"),
        format!("format = 1\nconvention = 'lisp-form'\ncase.form = \"{form}\""),
    )
    .unwrap();
    let run = folder.callcheck(&["replay", "case.toml", "--lisp", &broken, "--json"]);
    assert!(run.findings("summary")[0].contains("undefined-function"), "{}", run.stdout);
    assert!(!path.exists());
    Completion::Completed
}

fn under_timeout(lisp: &str) -> Completion {
    let folder = Folder::new();
    fs::create_dir(folder.join("tmp")).unwrap();
    for _ in 0..5 {
        let mut hunt = Command::new("timeout");
        hunt.args([
            "1",
            env!("CARGO_BIN_EXE_callcheck"),
            "hunt",
            "--lisp",
            lisp,
            "--junit",
            "j.xml",
        ]);
        hunt.current_dir(folder.join("")).env("TMPDIR", folder.join("tmp")).output().unwrap();
        assert!(fs::read_to_string(folder.join("j.xml")).unwrap().contains("interrupted"));
        assert_eq!(fs::read_dir(folder.join("tmp")).unwrap().count(), 0);
    }
    Completion::Completed
}

fn new_panic(ghc: &str) -> Completion {
    let folder = Folder::new();
    let broken = folder.ghc_with(ghc, "grep -q ByteArray Bytecode*.hs && PANIC something new");
    for name in ["null-filler", "nested-sum"] {
        let file = known(&format!("haskell-program/{name}"));
        let run = folder.callcheck(&["replay", &file, "--ghc", &broken, "--json"]).expect_status(1);
        assert!(run.findings("summary")[0].contains("something new"), "{}", run.stdout);
    }
    Completion::Completed
}

fn killed_once(ghc: &str) -> Completion {
    let folder = Folder::new();
    let once = folder.join("once");
    let command = format!("[ -e Bytecode.hs ] && mkdir '{}' && kill -9 $$", once.display());
    fs::write(
        folder.join("case.toml"),
        "format = 1\nconvention = 'haskell-program'\ncase.type = 'Int#'",
    )
    .unwrap();
    folder
        .callcheck(&["replay", "case.toml", "--ghc", &folder.ghc_with(ghc, &command)])
        .expect_status(0);
    assert!(once.exists());
    Completion::Completed
}

fn short_hunt(ghc: &str) -> Completion {
    let arguments = ["hunt", "--ghc", ghc, "--corpus=known", "--seconds=5", "--seed=1", "--json"];
    let run = Folder::with_known_bugs().callcheck(&arguments);
    assert!(run.status != 2 && run.json()["accounting"]["agreed"].as_u64() > Some(50), "{run:?}");
    Completion::Completed
}

fn shortages(ghc: &str) -> Completion {
    let folder = Folder::new();
    for (complaint, cause) in [
        ("Bytecode.o: hClose: resource exhausted (No space left on device)", "No space left"),
        ("libghc_1.so: failed to map segment from shared object", "failed to map segment"),
        ("ghc: out of memory", "out of memory"),
    ] {
        let broken =
            folder.ghc_with(ghc, &format!("[ -e Main.hs ] && echo '{complaint}' && exit 1"));
        let run =
            folder.callcheck(&["hunt", "--ghc", &broken, "--seconds=600", "-j1"]).expect_status(2);
        assert!(run.stderr.contains(cause), "{}", run.stderr);
    }
    Completion::Completed
}

fn ghc_cures(ghc: &str) -> Completion {
    let file = known("haskell-program/null-filler");
    let run = Folder::new().callcheck(&["minimize", &file, "--ghc", ghc, "--json"]);
    if run.json()["subjects"][0]["name"] != "ghc-9.10.3" {
        return Completion::ignored_with("not run: the bugs of this release are not known");
    }
    assert!(cures(&run).contains(&"-fno-worker-wrapper".to_owned()), "{}", run.stdout);
    assert!(run.findings("label")[0].starts_with("null-filler"), "{}", run.stdout);
    Completion::Completed
}

/// After the changelog's upgrade step, the first release's marks hold.
fn first_format(compiler: &str) -> Completion {
    let Some(folder) = Folder::with_first_corpus() else {
        return Completion::ignored_with("not run: this checkout has no history");
    };
    // Finding the cures of every case takes minutes, so two of each convention stand for the rest.
    let kept =
        ["list-star", "lost-last-value", "recursive-inline", "nested-sum", "vector-in-tuple"];
    for file in folder.case_files().iter().filter(|it| {
        !kept.iter().any(|name| {
            it.ends_with(format!("sbcl-{name}.toml")) || it.ends_with(format!("{name}.toml"))
        })
    }) {
        fs::remove_file(file).unwrap();
    }
    let subject = [option_for(compiler), compiler];
    folder.callcheck(&[&["expect", "--corpus=corpus"], &subject[..]].concat()).expect_status(0);
    let run = folder.callcheck(&[&["replay", "corpus", "--json"], &subject[..]].concat());
    assert_ne!(run.expect_status(0).json()["expected_failures"].to_string(), "[]");
    Completion::Completed
}
