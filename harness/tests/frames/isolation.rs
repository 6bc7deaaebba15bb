//! Whatever a subject does, the run ends, tells the truth and leaves nothing behind.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use crate::common::Folder;
use crate::common::subjects::{returning, unlike_ghc_with};

#[test]
fn no_call_that_the_worker_may_make_fakes_a_pass() {
    let folder = Folder::new();
    for call in callcheck_native::host::sandbox::allowed_calls() {
        // The second is linked low, since it holds an absolute address.
        for placement in ["", "mov ecx, offset stg_ret_n_info"] {
            let calling = format!("{placement}; mov eax, {call}; xor edi, edi; syscall");
            folder.assemble("subject.o", &returning(&calling));
            let run = folder.on_subject(&["sweep", "--jobs", "1"]).expect_status(1);
            assert_eq!(run.findings("kind"), ["system-call"], "call {call}");
        }
    }
}

#[test]
fn a_subject_cannot_create_a_file() {
    let create =
        "lea rdi, [rip + 1f]; mov esi, 0644; mov eax, 85; syscall; jmp 2f; 1: .asciz \"made\"; 2:";
    let folder = Folder::with_subject(&returning(create));
    assert_eq!(folder.on_subject(&["sweep"]).findings("kind"), ["system-call"]);
    assert!(!folder.join("made").exists());
}

#[test]
fn a_subject_that_always_dies_is_given_up_with_a_count() {
    let whole = Folder::with_subject(&unlike_ghc_with("POPPED", "not rbx")).on_subject(&["sweep"]);
    assert_eq!(whole.findings("kind"), ["wrong-register", "wrong-register"]);
    for (dying, kind) in [("ud2", "crash"), ("9: jmp 9b", "hang")] {
        let run = Folder::with_subject(&unlike_ghc_with("POPPED", dying)).on_subject(&["sweep"]);
        assert_eq!(run.findings("kind"), [kind, kind]);
        let report = run.json();
        let unrun =
            report["not_run"].as_array().unwrap().iter().filter_map(|it| it["cases"].as_u64());
        let checked = report["cases"].as_u64().unwrap();
        assert!(checked > 4096 * 63, "the frames that work are still swept");
        assert_eq!(checked + unrun.sum::<u64>(), whole.json()["cases"]);
    }
}

#[test]
fn no_worker_outlives_an_interrupted_or_killed_run() {
    for signal in ["-INT", "-KILL"] {
        let folder = Folder::new();
        let mut hunt = folder.command(&["hunt", "--builtin", "ghci-generic", "--jobs", "2"]);
        let hunt = hunt.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let living = || {
            let is_ours =
                |it: &procfs::process::Process| it.cwd().is_ok_and(|cwd| cwd == folder.join(""));
            procfs::process::all_processes().unwrap().flatten().filter(is_ours).count()
        };
        wait_until(|| living() == 3);
        Folder::new().tool("sh", &["-c", &format!("kill {signal} {}", hunt.id())]);
        let status = hunt.wait_with_output().unwrap().status;
        assert_eq!(status.code(), (signal == "-INT").then_some(2));
        wait_until(|| living() == 0);
    }
}

#[test]
fn no_compiler_outlives_the_run_however_its_wrapper_starts_it() {
    let compiler = "sh -c 'echo $$ >pid.new; mv pid.new pid; exec sleep 100'";
    for wrapper in ["COMPILER; :", "timeout 100 COMPILER; :", "setsid COMPILER &"] {
        for signal in ["-TERM", "-KILL"] {
            let folder = Folder::new();
            folder.script("ghc", &wrapper.replace("COMPILER", compiler));
            let mut sweep = folder.command(&["sweep", "--ghc", "./ghc"]);
            let mut sweep = sweep.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            wait_until(|| folder.join("pid").exists());
            let pid = std::fs::read_to_string(folder.join("pid")).unwrap();
            let compiler = Path::new("/proc").join(pid.trim());
            assert!(compiler.exists());
            folder.tool("sh", &["-c", &format!("kill {signal} {}", sweep.id())]);
            sweep.wait().unwrap();
            wait_until(|| !compiler.exists());
        }
    }
}

#[track_caller]
fn wait_until(holds: impl Fn() -> bool) {
    let patient = |_| holds() || (std::thread::sleep(Duration::from_millis(10)), false).1;
    assert!((0..3000).any(patient));
}
