//! The frames of real runtime libraries.

use std::process::Command;

use libtest_mimic::{Completion, Trial};

use crate::common::{Folder, repository};
use crate::{GHCS, on_runtime};

/// The releases that have every frame, in twelve libraries, with code that the prover can read.
const KNOWN: [&str; 2] = ["ghc-9.6.6/", "ghc-9.10.3/"];

pub fn trials() -> Vec<Trial> {
    let each = |ghc| {
        [
            on_runtime("every_library_sweeps_clean", ghc, every_library_sweeps_clean),
            on_runtime("a_deleted_frame_is_noticed", ghc, a_deleted_frame_is_noticed),
            on_runtime("archived_frames_pass", ghc, archived_frames_pass),
            on_runtime("no_mutant_survives", ghc, no_mutant_survives),
        ]
    };
    GHCS.into_iter().flat_map(each).collect()
}

fn is_known(subject: &serde_json::Value) -> bool {
    KNOWN.iter().any(|version| subject.as_str().unwrap().starts_with(version))
}

fn every_library_sweeps_clean(ghc: &str) -> Completion {
    let report =
        Folder::new().callcheck(&["sweep", "--ghc", ghc, "--json"]).expect_status(0).json();
    let subjects = report["subjects"].as_array().unwrap();
    for way in [".so", "_p.a", "_thr.a", "_debug.a"] {
        assert!(subjects.iter().any(|it| it["name"].as_str().unwrap().ends_with(way)), "{way}");
    }
    if is_known(&subjects[0]["name"]) {
        assert_eq!((subjects.len(), report["not_run"].to_string()), (12, "[]".into()));
    }
    Completion::Completed
}

fn a_deleted_frame_is_noticed(ghc: &str) -> Completion {
    let folder = Folder::new();
    let extract = r#"ar x "$(find -L "$("$0" --print-libdir)" -name 'libHSrts*.a' |
        grep -E 'libHSrts(-[0-9.]+)?[.]a$' | head -n 1)" StgMiscClosures.o"#;
    folder.tool("sh", &["-c", extract, ghc]);
    let sweep_without = |frame: &str| {
        let renaming = format!("--redefine-sym={frame}_info=deleted");
        folder.tool("objcopy", &[&renaming, "StgMiscClosures.o", "subject.o"]);
        folder.on_subject(&["sweep", "--require-all"])
    };
    let version = Command::new(ghc).arg("--numeric-version").output().unwrap().stdout;
    if !is_known(&format!("ghc-{}/", String::from_utf8_lossy(&version).trim()).into()) {
        return Completion::ignored_with("not run: the frames of this version are not known");
    }
    sweep_without("nothing").expect_status(0);
    sweep_without("stg_primcall").expect_status(2);
    for frame in ["stg_ctoi_t37", "stg_ctoi_F1"] {
        assert_eq!(sweep_without(frame).expect_status(1).findings("kind"), ["missing-frame"]);
    }
    Completion::Completed
}

fn archived_frames_pass(ghc: &str) -> Completion {
    let corpus = repository().join("corpus/ghci-frames");
    Folder::new().callcheck(&["replay", corpus.to_str().unwrap(), "--ghc", ghc]).expect_status(0);
    Completion::Completed
}

fn no_mutant_survives(ghc: &str) -> Completion {
    let run = Folder::new().callcheck(&["mutate", "--ghc", ghc, "--json"]);
    if !is_known(&run.json()["parts"][0]["subject"]) {
        return Completion::ignored_with("not run: the score of this version is not known");
    }
    assert!(run.expect_status(0).json()["mutants"].as_u64().unwrap() > 2000);
    Completion::Completed
}
