//! The commands that need no compiler, as whole processes.

use std::fs;

use callcheck::internals::{FrameCase, case_text};
use callcheck_model::ghci::{CallInfo, Frame, Step};

use crate::common::Folder;
use crate::common::subjects::{UNLIKE_GHC, unlike_ghc_with};
use crate::compilers::runtime_library;
use crate::library::{bare_entry, sequence};
use crate::measure::{Figures, Usage};

pub fn sweep(figures: &mut Figures) {
    let folder = Folder::with_subject(UNLIKE_GHC);
    let library = runtime_library();
    let subject = library.as_ref().map_or(["--builtin", "ghci-generic"], |it| ["--object", it]);
    let [one, two] =
        ["-j1", "-j2"].map(|jobs| Usage::best(&folder, &["sweep", subject[0], subject[1], jobs]));
    let name = if library.is_some() { "sweep libHSrts.a" } else { "sweep ghci-generic" };
    let each = 1e9 * one.cpu / one.number("/cases");
    figures.add(
        "ns",
        (&format!("{name}, CPU per case"), each),
        ("entering empty code", 1e9 * bare_entry()),
    );
    figures.add("ms", ("  with two jobs", 1e3 * two.wall), ("one job", 1e3 * one.wall));
    let all = Usage::once(&folder, &["sweep"]);
    figures.add("s", ("sweep, every built-in", all.wall), ("its CPU time", all.cpu));
    figures.add("MB", ("  memory", all.megabytes), (name, two.megabytes));

    let correct = Usage::best(&folder, &["sweep", "--object", "subject.o"]);
    for (what, fault) in [("is wrong", "not rbx"), ("crashes", "ud2"), ("hangs", "9: jmp 9b")] {
        folder.assemble("subject.o", &unlike_ghc_with("POPPED", fault));
        let broken = Usage::best(&folder, &["sweep", "--object", "subject.o"]);
        figures.add(
            "s",
            (&format!("sweep, a subject that always {what}"), broken.wall),
            ("a correct one", correct.wall),
        );
    }
}

pub fn others(figures: &mut Figures) {
    let folder = Folder::new();
    let version = Usage::best(&folder, &["--version"]).wall;
    let wide = format!("(# (# {} #), {} #)", ["Int#"; 34].join(", "), ["Double#"; 34].join(", "));
    for (what, text) in [("explain a word", "0x0200003f"), ("explain 68 words", &wide)] {
        figures.add(
            "ms",
            (what, 1e3 * Usage::best(&folder, &["explain", text]).wall),
            ("--version", 1e3 * version),
        );
    }
    let [one, two] =
        ["-j1", "-j2"].map(|jobs| Usage::once(&folder, &["hunt", "--seconds", "10", jobs]));
    figures.add(
        "cases",
        ("hunt for 10 s, two jobs", two.number("/cases")),
        ("one job", one.number("/cases")),
    );
    replay(figures, &folder);
    minimize(figures);
    let library = runtime_library();
    let subjects = library.iter().map(|it| ("mutate libHSrts.a", vec!["mutate", "--object", it]));
    for (what, arguments) in subjects.chain([("mutate, every built-in", vec!["mutate"])]) {
        let run = Usage::once(&folder, &arguments);
        figures.add(
            "s",
            (&format!("{what}: {} mutants", run.number("/mutants")), run.wall),
            ("its CPU time", run.cpu),
        );
    }
}

fn write_case(folder: &Folder, name: &str, case: &FrameCase) {
    let text = format!("format = 1\nconvention = \"ghci-frames\"\n{}", case_text(case).unwrap());
    fs::write(folder.join(name), text).unwrap();
}

fn replay(figures: &mut Figures, folder: &Folder) {
    let [small, large] = [1000, 10_000].map(|count| {
        let corpus = format!("corpus-{count}");
        fs::create_dir(folder.join(&corpus)).unwrap();
        for number in 0..count {
            let step = Step::raw(Frame::RetT, CallInfo::new(number % 4096, (number / 4096).into()));
            write_case(folder, &format!("{corpus}/{number}.toml"), &FrameCase::of(step));
        }
        Usage::best(folder, &["replay", &corpus])
    });
    figures.add("ms", ("replay 10,000 cases", 1e3 * large.wall), ("1,000", 1e3 * small.wall));
    figures.add("MB", ("  memory", large.megabytes), ("1,000", small.megabytes));
}

/// The fault needs the last step of the sequence.
fn minimize(figures: &mut Figures) {
    let fault = "cmp ebx, 0x3e000fff; jne 9f; inc qword ptr [rbp + 24]; 9:";
    let folder = Folder::with_subject(&unlike_ghc_with("RECEIVED", fault));
    let [single, small, large] = [0, 999, 9999].map(|steps| {
        let mut case = sequence(steps);
        case.steps.push(Step::raw(Frame::CtoiT, CallInfo(0x3e00_0fff)));
        write_case(&folder, "case.toml", &case);
        Usage::best(&folder, &["minimize", "case.toml", "--object", "subject.o"])
    });
    figures.add(
        "ms",
        ("minimize 1,000 frames", 1e3 * small.wall),
        ("one frame", 1e3 * single.wall),
    );
    figures.add("ms", ("minimize 10,000 frames", 1e3 * large.wall), ("1,000", 1e3 * small.wall));
    figures.add("MB", ("  memory", large.megabytes), ("1,000", small.megabytes));
}
