//! Forms on real Lisps, and on Lisps that a wrapper script has broken.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use callcheck::internals::{Compiler, Implementation};
use libtest_mimic::{Completion, Trial};

use crate::common::{Folder, Run, repository};
use crate::{LISPS, on_runtime};

/// Each release whose bugs the corpus holds, with how many a short hunt must find.
const RELEASES: [(&str, usize); 3] = [("cmucl-21d", 4), ("sbcl-2.2.9", 1), ("sbcl-2.6.4", 2)];
const FORM: &str = "((LAMBDA (X Y) (MULTIPLE-VALUE-PROG1 (FLOOR (NOTE X) Y) (NOTE Y))) 7 3)";

/// Makes `compile` expand `multiple-value-prog1` as the template in place of FAULT does. A signal
/// ruins `*scratch*`, as it would a word below the stack pointer.
const SABOTAGE: &str = r#"
(defvar *scratch*)
(defmacro faulty-prog1 (first &rest rest)
  (declare (ignorable first rest))
  FAULT)
(wrap 'compile
      (lambda (compile name &optional (lambda nil given))
        (if given
            (funcall compile name (subst 'faulty-prog1 'multiple-value-prog1 lambda))
            (funcall compile name))))
(wrap '#+cmu sys:enable-interrupt #+sbcl sb-sys:enable-interrupt
      (lambda (enable signal handler)
        (funcall enable signal (lambda (&rest arguments)
                                 (setf *scratch* '(:ruined))
                                 (apply handler arguments)))))
"#;

/// A test's name, its fault, and the kind and a part of the summary that it must give.
const FAULTS: [(&str, &str, &str, &str); 8] = [
    ("a_lost_value", "`(prog1 ,first ,@rest)", "wrong-value", "returns"),
    ("effects_out_of_order", "`(progn ,@rest ,first)", "wrong-value", "notes"),
    (
        "a_wild_pointer",
        "'(#+cmu kernel:make-lisp-obj #+sbcl sb-kernel:%make-lisp-obj #+cmu #x1003 #+sbcl #x1007)",
        "wrong-value|crash",
        "",
    ),
    ("an_error", "'(error 'program-error)", "crash", "signals program-error"),
    (
        "a_death",
        "#+cmu '(unix:unix-kill (unix:unix-getpid) 9) #+sbcl '(sb-unix:unix-kill (sb-unix:unix-getpid) 9)",
        "crash",
        "SIGKILL",
    ),
    ("a_hang", "'(loop)", "hang", "takes over"),
    (
        "a_compiler_error",
        "(progn (error 'storage-condition))",
        "compiler-error",
        "breaks the compiler",
    ),
    (
        "a_value_lost_to_a_signal",
        "`(progn (setf *scratch* (multiple-value-list ,first)) ,@rest (values-list *scratch*))",
        "wrong-value",
        "signals returns (:ruined)",
    ),
];

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for lisp in LISPS {
        trials.push(on_runtime("a_sound_form_passes_under_every_policy", lisp, sound_form));
        trials.push(on_runtime("the_lisp_corpus_fails_as_marked", lisp, corpus));
        trials.push(on_runtime("a_short_hunt_finds_real_bugs", lisp, hunt));
    }
    for lisp in &LISPS[..2] {
        for (name, fault, kind, summary) in FAULTS {
            let test = move |lisp: &str| planted(lisp, fault, kind, summary);
            trials.push(on_runtime(&format!("{name}_is_found"), lisp, test));
        }
    }
    trials.push(on_runtime("a_failure_that_needs_the_server_is_not_run", LISPS[1], unrepeatable));
    trials.push(on_runtime("a_common_fault_is_one_finding", LISPS[1], common_fault));
    trials
}

fn sound_form(lisp: &str) -> Completion {
    let run = Folder::new().callcheck(&["check", "--json", "--require-all", "--lisp", lisp, FORM]);
    assert_eq!(run.expect_status(0).json()["cases"], 1025);
    Completion::Completed
}

fn corpus(lisp: &str) -> Completion {
    if expected_bugs(lisp).is_none() {
        return unknown_release();
    }
    let corpus = repository().join("corpus/lisp-form");
    let run = Folder::new()
        .callcheck(&["replay", "--json", "--require-all", "--lisp", lisp, corpus.to_str().unwrap()])
        .expect_status(0);
    let report = run.json();
    let expected = report["expected_failures"].as_array().unwrap();
    assert!(!expected.is_empty());
    for failure in expected.iter().filter(|it| !it["summary"].to_string().contains("takes over")) {
        assert!(!passes_alone(lisp, failure["file"].as_str().unwrap()), "{failure}");
    }
    Completion::Completed
}

/// Hunts until the bugs are found, within a number of cases, so that a busy machine only slows it.
fn hunt(lisp: &str) -> Completion {
    const MOST_CASES: u64 = 80_000;
    let Some(bugs) = expected_bugs(lisp) else { return unknown_release() };
    let (mut causes, mut cases, mut has_crossed) = (BTreeSet::new(), 0, false);
    for seed in 1.. {
        let (folder, seed) = (Folder::new(), format!("--seed={seed}"));
        let run = folder.callcheck(&["hunt", "--json", "--lisp", lisp, &seed, "--seconds=8"]);
        assert_ne!(run.status, 2, "{run:?}");
        for (file, kind) in run.findings("file").iter().zip(run.findings("kind")) {
            assert!(kind == "hang" || !passes_alone(lisp, folder.join(file)), "{file}");
        }
        causes.extend(run.findings("cause"));
        cases += run.json()["cases"].as_u64().unwrap();
        has_crossed |= run.json()["subjects"][0]["counts"]["cases under signals"].is_u64();
        if causes.len() >= bugs && has_crossed {
            break;
        }
        assert!(cases < MOST_CASES, "{cases} cases gave only {causes:?}");
    }
    Completion::Completed
}

fn planted(lisp: &str, fault: &str, kinds: &str, summary: &str) -> Completion {
    let folder = Folder::new();
    let broken = sabotage(&folder, lisp, fault);
    let run = check(&folder, &broken).expect_status(1);
    let [kind] = &run.findings("kind")[..] else { panic!("{}", run.stdout) };
    assert!(kinds.split('|').any(|it| it == kind), "{}", run.stdout);
    assert!(run.findings("summary")[0].contains(summary), "{}", run.stdout);
    let file = folder.join(&run.findings("file")[0]);
    assert!(passes_alone(lisp, &file));
    assert!(kind == "hang" || !passes_alone(&broken, &file));
    Completion::Completed
}

fn unrepeatable(lisp: &str) -> Completion {
    let folder = Folder::new();
    let fault = "(if (find-package :callcheck) 0 `(multiple-value-prog1 ,first ,@rest))";
    let broken = sabotage(&folder, lisp, fault);
    let run = folder.callcheck(&["check", "--json", "--shard", "1/128", "--lisp", &broken, FORM]);
    let report = run.expect_status(2).json();
    assert_eq!(report["findings"].as_array().unwrap().len(), 0);
    assert!(report["not_run"].to_string().contains("passed when run alone"));
    Completion::Completed
}

fn common_fault(lisp: &str) -> Completion {
    let folder = Folder::new();
    let broken = sabotage(&folder, lisp, "`(prog1 ,first ,@rest)");
    let run =
        folder.callcheck(&["hunt", "--json", "--lisp", &broken, "--seed", "2", "--seconds", "6"]);
    let causes = run.findings("cause");
    let planted = causes.iter().filter(|cause| cause.contains("multiple-value-prog1"));
    assert_eq!(planted.count(), 1, "{causes:?}");
    assert!(run.json()["accounting"]["found"].as_u64() > Some(1));
    Completion::Completed
}

fn check(folder: &Folder, lisp: &str) -> Run {
    // Every 32nd case, which includes the last, the one under signals.
    folder.callcheck(&["check", "--json", "--shard", "1/32", "--lisp", lisp, FORM])
}

/// Writes a script that starts `lisp` with `fault` planted, and gives its path.
fn sabotage(folder: &Folder, lisp: &str, fault: &str) -> String {
    folder.lisp_with(lisp, &SABOTAGE.replace("FAULT", fault))
}

/// Whether a Lisp, without callcheck, gets the reproducer of a case file right.
fn passes_alone(lisp: &str, case_file: impl AsRef<Path>) -> bool {
    let reproducer =
        callcheck::internals::reproducer_of(case_file.as_ref()).join("reproducer.lisp");
    let options: &[&str] = match identify(lisp).implementation() {
        Implementation::Cmucl => &["-noinit", "-quiet", "-batch"],
        Implementation::Sbcl => {
            &["--disable-ldb", "--lose-on-corruption", "--no-userinit", "--disable-debugger"]
        }
    };
    let input = std::fs::File::open(reproducer).unwrap();
    let output = Command::new(lisp).args(options).stdin(input).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(text.contains("expected: "), "{output:?}");
    output.status.success() && text.contains("The Lisp is right.")
}

fn identify(lisp: &str) -> Compiler {
    Compiler::identify(Path::new(lisp)).unwrap()
}

fn expected_bugs(lisp: &str) -> Option<usize> {
    let name = identify(lisp).name();
    RELEASES.iter().find(|(release, _)| *release == name).map(|&(_, bugs)| bugs)
}

fn unknown_release() -> Completion {
    Completion::ignored_with("not run: the bugs of this release are not known")
}
