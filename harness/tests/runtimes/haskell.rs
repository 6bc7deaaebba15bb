//! Programs on real GHCs, and on GHCs that a wrapper script has broken.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use callcheck::internals::{Case, CaseFiles, Convention, Ghc, Selection, Verdict, reproducer_of};
use callcheck_model::haskell::{Loader, Mode, Program, frame_probes};
use libtest_mimic::{Completion, Trial};

use crate::common::{Folder, Run, repository};
use crate::{GHCS, on_runtime};

/// The releases whose bugs the corpus holds.
const RELEASES: [&str; 2] = ["ghc-9.6.6", "ghc-9.10.3"];

const PAIR: &str = "type = '(# Int#, Word# #)'\nsteps = [{ step = 'call' }]";
/// A program that no fault below touches.
const BYSTANDER: &str = "type = 'Char#'";
/// Changes the second component of [`PAIR`] where it is written.
const CORRUPT: &str = "sed -i s/0x3c6ef372fe94f82a/0x9e3779b97f4a7c15/";

/// A test's name, the wrapper's script, a case, and the kind and words of the finding.
const FAULTS: [(&str, &str, &str, &str, &str); 8] = [
    (
        "a_wrong_value",
        "CORRUPT Bytecode*.hs",
        PAIR,
        "wrong-value",
        "component 1 (Word# in R2): expected 0x3c6ef372fe94f82a, got 0x9e3779b97f4a7c15, the bits of component 0",
    ),
    (
        "wrong_native_code",
        "CORRUPT Native*.hs",
        "type = '(# Int#, Word# #)'\nconsumer = 'native'",
        "native-wrong",
        "component 1",
    ),
    (
        "a_lost_variable",
        "sed -i 's/mkDouble e 0x./mkDouble e 0x1/' Bytecode*.hs",
        "type = 'Int#'\nsteps = [{ step = 'live', variables = 3 }]",
        "wrong-value",
        "variable 2: expected",
    ),
    (
        "a_wrong_call_info",
        "sed -i 's/Sp + 48];/Sp + 48] | 64;/' Prim.cmm",
        "type = '(# Int#, Word# #)'\nsource = 'probe'",
        "wrong-frame",
        "call_info: expected 0x0000000000000003, got 0x0000000000000043",
    ),
    (
        "a_crash",
        "sed -i 's/SeeInt x1/SeeInt (indexIntOffAddr# nullAddr# x1)/' Bytecode*.hs",
        PAIR,
        "crash",
        "SIGSEGV",
    ),
    (
        "a_hang",
        "sed -i 's/(SeeInt x1/(until (const False) id $ SeeInt x1/' Bytecode*.hs",
        PAIR,
        "hang",
        "hangs",
    ),
    (
        "a_panic",
        "grep -q SeeWord Bytecode*.hs && PANIC no such slot",
        PAIR,
        "compiler-panic",
        "GHC panics (no such slot)",
    ),
    (
        "a_limit_that_the_model_does_not_predict",
        "grep -q SeeWord Bytecode*.hs && PANIC tuple too big for the bytecode compiler",
        PAIR,
        "compiler-panic",
        "tuple too big",
    ),
];

/// A test's name, the wrapper's script, and why [`PAIR`] must then count as not run.
const EXCUSES: [(&str, &str, &str); 2] = [
    ("a_type_error_is_no_finding", "sed -i s/SeeWord/SeeInt/ Bytecode*.hs", "callcheck's fault"),
    (
        "object_code_does_not_pass_for_bytecode",
        "sed -i 's/OPTIONS_GHC.*#-}/OPTIONS_GHC -fobject-code #-}/' Bytecode*.hs Main.hs",
        "did not load the bytecode side as bytecode",
    ),
];

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for ghc in GHCS {
        trials.extend([
            on_runtime("the_haskell_corpus_fails_as_marked", ghc, the_corpus_fails_as_marked),
            on_runtime("reproducers_need_only_ghc", ghc, reproducers_need_only_ghc),
            on_runtime("every_call_info_is_the_models", ghc, every_call_info_is_the_models),
            on_runtime("a_short_hunt_finds_a_known_bug", ghc, a_short_hunt_finds_a_known_bug),
            on_runtime("the_spill_limit_is_no_finding", ghc, the_spill_limit_is_no_finding),
        ]);
    }
    let ghc = GHCS[1];
    trials.push(on_runtime("check_tries_every_alternative", ghc, check_tries_every_alternative));
    trials.push(on_runtime("a_fault_is_minimised", ghc, a_fault_is_minimised));
    trials.extend(FAULTS.map(|(name, script, case, kind, words)| {
        on_runtime(&format!("catches_{name}"), ghc, move |ghc| {
            let run = replay(&Broken::new(ghc, script), &[case, BYSTANDER]).expect_status(1);
            assert_eq!(run.findings("kind"), [kind]);
            let text = [run.findings("summary"), run.findings("detail")].concat().join("\n");
            assert!(text.contains(words), "{text}");
            assert_eq!(run.json()["cases"], 2, "the bystander was lost");
            Completion::Completed
        })
    }));
    trials.extend(EXCUSES.map(|(name, script, reason)| {
        on_runtime(name, ghc, move |ghc| {
            assert_not_run(replay(&Broken::new(ghc, script), &[PAIR]), reason)
        })
    }));
    trials
}

/// A folder with a GHC that runs a script of ours first.
struct Broken(Folder);

impl Broken {
    fn new(ghc: &str, script: &str) -> Self {
        let folder = Folder::new();
        folder.ghc_with(ghc, &script.replace("CORRUPT", CORRUPT));
        Self(folder)
    }

    fn write_case(&self, name: &str, case: &str) {
        let text = format!("format = 1\nconvention = 'haskell-program'\n[case]\n{case}\n");
        fs::write(self.0.join(name), text).unwrap();
    }

    fn callcheck(&self, arguments: &[&str]) -> Run {
        self.0.callcheck(&[arguments, &["--ghc", "./broken-ghc", "--jobs", "1", "--json"]].concat())
    }
}

fn replay(ghc: &Broken, cases: &[&str]) -> Run {
    cases.iter().enumerate().for_each(|(at, case)| ghc.write_case(&format!("{at}.toml"), case));
    ghc.callcheck(&["replay", "."])
}

fn assert_not_run(run: Run, reason: &str) -> Completion {
    let report = run.expect_status(2).json();
    assert_eq!((&report["cases"], report["findings"].to_string()), (&0.into(), "[]".into()));
    assert!(report["not_run"].to_string().contains(reason), "{report}");
    Completion::Completed
}

fn corpus() -> PathBuf {
    repository().join("corpus").join(Program::CONVENTION)
}

/// Runs `test` with the compiler's name, if its bugs are known.
fn on_known_release(ghc: &str, test: impl FnOnce(&str)) -> Completion {
    let name = Ghc::probe(Path::new(ghc)).unwrap().name();
    if !RELEASES.contains(&name.as_str()) {
        return Completion::ignored_with(format!("not run: the bugs of {name} are not known"));
    }
    test(&name);
    Completion::Completed
}

/// Whether a reproducer prints what a GHC without the bug would.
fn reproducer_passes(folder: &Path, ghc: &str) -> bool {
    let output = Command::new("sh").arg(folder.join("run.sh")).arg(ghc).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(!errors.contains("error: [GHC-"), "{} does not compile: {errors}", folder.display());
    // Only the program itself says what was loaded, and only GHC panics. A broken script does neither.
    let has_run = String::from_utf8_lossy(&output.stdout).contains(" is ");
    let has_panicked = ["panic!", "GHC.ByteCode.Linker"].iter().any(|it| errors.contains(it));
    assert!(has_run || has_panicked, "{} does not run: {errors}", folder.display());
    output.stdout == fs::read(folder.join("callcheck.stdout")).unwrap()
}

fn the_corpus_fails_as_marked(ghc: &str) -> Completion {
    on_known_release(ghc, |name| {
        let (marked, _) = CaseFiles::read(&[corpus()]).expected_on::<Program>(name);
        let arguments =
            ["replay", corpus().to_str().unwrap(), "--ghc", ghc, "--json"].map(String::from);
        let report = Folder::new().callcheck(&arguments).expect_status(0).json();
        assert_eq!(report["expected_failures"].as_array().unwrap().len(), marked.len());
        assert!(marked.len() >= 9);
    })
}

fn reproducers_need_only_ghc(ghc: &str) -> Completion {
    on_known_release(ghc, |name| {
        let (mut stored, _) = CaseFiles::read(&[corpus()]).cases::<Program>();
        // A reproducer is written with the options of the GHC on which it was found.
        stored.retain(|it| it.file.subject == name);
        assert!(!stored.is_empty());
        for case in stored {
            assert!(!reproducer_passes(&reproducer_of(&case.path), ghc), "{}", case.path.display());
        }
    })
}

fn every_call_info_is_the_models(ghc: &str) -> Completion {
    let mode = Mode { loader: Loader::Breakpoints, ..Mode::default() };
    let probes = frame_probes(
        &mut callcheck_model::choices::Choices::random(0),
        mode,
        callcheck_model::ghci::Target::HOST,
    );
    let subjects = Program::subjects(&Selection::Ghc(ghc.into())).unwrap();
    assert_eq!(subjects[0].start().unwrap().check(&probes).unwrap(), vec![Verdict::Agrees; 852]);
    Completion::Completed
}

fn a_short_hunt_finds_a_known_bug(ghc: &str) -> Completion {
    on_known_release(ghc, |_| {
        let folder = Folder::new();
        let arguments = ["hunt", "--ghc", ghc, "--seconds", "60", "--seed", "11", "--json"];
        let run = folder.callcheck(&arguments).expect_status(1);
        assert!(run.findings("label").iter().any(|label| !label.is_empty()), "{}", run.stdout);
        assert!(!run.stdout.contains("callcheck's fault"), "{}", run.stdout);
        for reproducer in run.findings("reproducer") {
            assert!(!reproducer_passes(&folder.join(&reproducer), ghc), "{reproducer}");
        }
    })
}

fn the_spill_limit_is_no_finding(ghc: &str) -> Completion {
    on_known_release(ghc, |_| {
        let ints = format!("(# {} #)", ["Int#"; 34].join(", "));
        let widest = format!("type = '(# {ints}, {ints} #)'\nsteps = [{{ step = 'call' }}]");
        let sound = Broken::new(ghc, "true");
        replay(&sound, &[&widest]).expect_status(0);
        let too_wide = widest.replacen("Int#", "Int#, Int#", 1);
        assert_not_run(replay(&sound, &[&too_wide]), "a documented limit");
    })
}

fn check_tries_every_alternative(ghc: &str) -> Completion {
    let script = "sed -i \"s/(SeeChar x[0-9]*/(SeeChar 'x'#/\" Bytecode*.hs";
    let arguments = ["check", "(# Int# | Double# | Char# #)", "--shard", "1/12"];
    let details =
        Broken::new(ghc, script).callcheck(&arguments).expect_status(1).findings("detail");
    assert!(details.iter().any(|it| it.contains("Char# in R")), "{details:?}");
    Completion::Completed
}

fn a_fault_is_minimised(ghc: &str) -> Completion {
    let broken =
        Broken::new(ghc, "sed -i 's/(SeeWord8 \\(x[0-9]*\\)/(SeeWord8 (notWord8# \\1)/' [BN]*.hs");
    broken.write_case(
        "large.toml",
        "type = '(# Double#, (# Any | Int16# #), Word8#, Addr# #)'\nweather = 'minor-collection'\n\
         source = 'run-time'\nmode = { loader = 'breakpoints' }\n\
         steps = [{ step = 'thunk' }, { step = 'loop', turns = 9 }, { step = 'call', side = 'native' }]",
    );
    let run = broken.callcheck(&["minimize", "large.toml"]).expect_status(1);
    assert_eq!(run.findings("case"), ["[case]\ntype = \"Word8#\"\n"]);
    assert!(run.findings("summary")[0].ends_with("native code is wrong too"), "{}", run.stdout);
    let reproducer = broken.0.join(&run.findings("reproducer")[0]);
    assert!(!reproducer_passes(&reproducer, broken.0.join("broken-ghc").to_str().unwrap()));
    assert!(reproducer_passes(&reproducer, ghc));
    Completion::Completed
}
