//! Each driver ends in the same minimal, archived case.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};

use callcheck::Options;
use callcheck::ghci::Frames;
use callcheck::internals::{BareVerdict, CaseKind, FrameCase, Machine, Selection};
use callcheck::machine::fuzz::Fuzzer;

use crate::common::Folder;
use crate::common::subjects::unlike_ghc_with;

const MINIMAL: &str = "frame = \"stg_ctoi_t\"\ncall-info = \"0x05000204\"\n";

/// Receiving frames that spoil the first value when R3 and D4 are active above a spill of five.
fn planted() -> Folder {
    let fault = "mov eax, ebx; not eax; test eax, 0x204; jnz 9f; cmp ebx, 5 << 24; jb 9f; inc qword ptr [rbp + 24]; 9:";
    Folder::with_subject(&unlike_ghc_with("RECEIVED", fault))
}

fn options(folder: &Folder) -> Options {
    Options { corpus: folder.join("callcheck-corpus"), seed: 1, ..Options::default() }
}

fn frames(folder: &Folder) -> Frames {
    Frames::from_object(folder.join("subject.o")).unwrap()
}

#[track_caller]
fn assert_archived(folder: &Folder) {
    let files = folder.case_files();
    assert_eq!(files.len(), 1, "{files:?}");
    let text = fs::read_to_string(&files[0]).unwrap();
    assert!(text.contains(MINIMAL) && text.matches("[[case.step]]").count() == 1, "{text}");
    folder.on_subject(&["replay", "callcheck-corpus"]).expect_status(1);
    folder.callcheck(&["replay", "callcheck-corpus"]).expect_status(0);
}

/// Random bytes that make the planted fault show in a long sequence.
fn failing_input(folder: &Folder) -> Vec<u8> {
    let frames = frames(folder).generating(CaseKind::Sequence);
    let (mut executor, mut random) = (frames.executor().unwrap(), fastrand::Rng::with_seed(1));
    let inputs = std::iter::repeat_with(|| Vec::from_iter((0..2000).map(|_| random.u8(..))));
    let mut fails = |input: &Vec<u8>| {
        let case = frames.generate(&mut callcheck_model::choices::Choices::replay(input));
        frames.run(&mut executor, &case) != BareVerdict::Agrees
    };
    inputs.take(100).find(&mut fails).unwrap()
}

#[test]
fn sweep_archives_the_minimal_case() {
    let folder = planted();
    folder.on_subject(&["sweep"]).expect_status(1);
    assert_archived(&folder);
}

#[test]
fn hunt_archives_the_minimal_case() {
    let folder = planted();
    folder.on_subject(&["hunt", "--seconds", "0.000001", "--seed", "1"]).expect_status(1);
    assert_archived(&folder);
}

#[test]
fn proptest_archives_the_minimal_case() {
    let folder = planted();
    assert_eq!(frames(&folder).proptest(options(&folder), 500).findings.len(), 1);
    assert_archived(&folder);
    assert_eq!(frames(&folder).replay(options(&folder)).findings.len(), 1);
}

#[test]
fn a_fuzz_target_archives_the_minimal_case_and_then_panics() {
    let folder = planted();
    let mut fuzzer =
        Fuzzer::new(frames(&folder).generating(CaseKind::Sequence), options(&folder)).unwrap();
    let input = failing_input(&folder);
    assert!(catch_unwind(AssertUnwindSafe(|| fuzzer.check(&input))).is_err());
    assert_archived(&folder);
}

#[test]
fn minimize_takes_an_artifact() {
    let folder = planted();
    fs::write(folder.join("crash-1"), failing_input(&folder)).unwrap();
    folder.on_subject(&["minimize", "crash-1"]).expect_status(1);
    assert_archived(&folder);
    let run =
        folder.callcheck(&["minimize", "crash-1", "--builtin", "ghci-generic"]).expect_status(2);
    assert!(run.stderr.contains("does not fail on this subject"), "{}", run.stderr);
}

#[test]
fn the_correct_frames_pass_proptest() {
    for frames in Frames::selected(&Selection::Default).unwrap() {
        frames.proptest(options(&Folder::new()), 2000).assert_clean();
    }
}

#[test]
fn any_bytes_decode_to_a_valid_case_that_runs() {
    let mut random = fastrand::Rng::with_seed(2);
    for frames in Frames::selected(&Selection::Default).unwrap() {
        let mut executor = frames.executor().unwrap();
        for length in (0..400).chain([20_000]) {
            let filler = [None, Some(0), Some(255)][length % 3];
            let input =
                Vec::from_iter((0..length).map(|_| filler.unwrap_or_else(|| random.u8(..))));
            for case in frames.generate_for_each_target(&input) {
                FrameCase::validate(&case).unwrap();
                assert_eq!(frames.run(&mut executor, &case), BareVerdict::Agrees, "{case:?}");
            }
        }
    }
}

#[test]
fn shards_cover_the_sweep_exactly_once() {
    let folder = planted();
    let counts = |shard: &str| {
        let report = folder.on_subject(&["sweep", "--shard", shard]).json();
        [&report["cases"], &report["accounting"]["found"]].map(|it| it.as_u64().unwrap())
    };
    let shares = ["1/3", "2/3", "3/3"].map(counts);
    assert_eq!([0, 1].map(|it| shares.iter().map(|share| share[it]).sum::<u64>()), counts("1/1"));
    for wrong in ["0/3", "4/3", "3"] {
        folder.callcheck(&["sweep", "--shard", wrong]).expect_status(2);
    }
}
