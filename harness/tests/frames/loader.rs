//! Every kind of file that holds frames, and every kind that does not.

use std::fs;

use callcheck::ghci::Frames;

use crate::common::subjects::{UNLIKE_GHC, receiving, returning};
use crate::common::{Folder, Run};

fn reasons(run: &Run) -> String {
    run.json()["not_run"].to_string()
}

#[test]
fn archives_and_shared_libraries_load_like_objects() {
    let folder = Folder::with_subject(UNLIKE_GHC);
    // An interpreter that is entered, and not intercepted, crashes.
    folder.assemble("yield.o", ".globl stg_yield_to_interpreter; stg_yield_to_interpreter: ud2");
    folder.tool("ar", &["rcs", "frames.a", "yield.o", "subject.o"]);
    folder.tool("cc", &["-shared", "-nostdlib", "subject.o", "-o", "open.so"]);
    folder.tool(
        "cc",
        &["-shared", "-nostdlib", "-Wl,-Bsymbolic", "yield.o", "subject.o", "-o", "bound.so"],
    );
    for file in ["frames.a", "open.so", "bound.so"] {
        folder.callcheck(&["sweep", "--object", file, "--shard", "1/5"]).expect_status(0);
    }
}

#[test]
fn missing_frames_are_listed_and_never_pass() {
    let folder = Folder::with_subject(&format!("#define LAST 2\n{UNLIKE_GHC}"));
    let run = folder.on_subject(&["sweep", "--shard", "1/50"]).expect_status(0);
    assert!(reasons(&run).contains("stg_ctoi_V, stg_ctoi_t3 to stg_ctoi_t62"), "{}", run.stdout);
    folder.on_subject(&["sweep", "--shard", "1/50", "--require-all"]).expect_status(2);
}

#[test]
fn a_gap_in_a_family_is_a_finding() {
    for gap in ["stg_ctoi_t0", "stg_ctoi_t37", "stg_ctoi_t62"] {
        let folder = Folder::with_subject(UNLIKE_GHC);
        folder.tool("objcopy", &["--redefine-sym", &format!("{gap}_info=other"), "subject.o"]);
        let run = folder.on_subject(&["sweep", "--shard", "1/50"]).expect_status(1);
        assert_eq!(run.findings("kind"), ["missing-frame"]);
        assert!(run.findings("summary")[0].starts_with(&format!("{gap} is not defined")));
        let file = &run.findings("file")[0];
        folder.on_subject(&["replay", file]).expect_status(1);
        folder.callcheck(&["replay", file, "--builtin", "ghci-generic"]).expect_status(0);
    }
}

#[test]
fn an_object_is_required_to_have_the_frames_of_its_own_source_file() {
    let without_void = "stg_ret_p_info: stg_ret_n_info: mov rbx, [rbp + 8]; add rbp, 16; jmp [rbp]
        stg_ret_f_info: stg_ret_d_info: movsd xmm1, [rbp + 8]; add rbp, 16; jmp [rbp]";
    let run = Folder::with_subject(without_void).on_subject(&["sweep"]).expect_status(1);
    assert!(run.findings("summary")[0].starts_with("stg_ret_v is not defined"), "{}", run.stdout);

    let folder =
        Folder::with_subject(&format!("{without_void}\nstg_ret_v_info: add rbp, 8; jmp [rbp]"));
    folder.on_subject(&["sweep", "--require-all"]).expect_status(0);
    folder.tool("ar", &["rc", "library.a", "subject.o"]);
    folder.callcheck(&["sweep", "--require-all", "--object", "library.a"]).expect_status(2);
}

#[test]
fn code_may_name_only_frames_and_the_interpreter() {
    for (second, complaint) in [
        ("stg_ret_f", "stg_ret_f is neither a frame"),
        ("stg_ret_l_info", "stg_ret_l_info is neither a frame"),
        ("stg_ret_d_info", "stg_ret_d_info is named twice"),
    ] {
        let frames = Frames::from_code("mine", [0; 14], [("stg_ret_d_info", 0), (second, 12)]);
        let error = frames.err().unwrap().to_string();
        assert!(error.starts_with(complaint), "{error}");
    }
}

#[test]
fn an_ifunc_loads_and_a_frame_that_calls_one_is_not_run() {
    let folder = Folder::new();
    // A hidden IFUNC gets an IRELATIVE relocation, and an exported one a JUMP_SLOT.
    for visibility in [".hidden", ".globl"] {
        let ifunc = format!(
            ".globl chosen; {visibility} chosen; .type chosen, @gnu_indirect_function; chosen: ud2"
        );
        let source = [returning(""), receiving("call chosen@PLT"), ifunc].join("\n");
        folder.assemble("subject.o", &source);
        folder.tool("cc", &["-shared", "-nostdlib", "subject.o", "-o", "subject.so"]);
        for file in ["subject.o", "subject.so"] {
            let run = folder.callcheck(&["sweep", "--json", "--object", file]).expect_status(0);
            assert!(reasons(&run).contains("stg_ctoi_R1n calls chosen"), "{}", run.stdout);
        }
    }
}

#[test]
fn the_older_pointer_frame_is_no_false_alarm() {
    let entering = format!("{}\nstg_ctoi_R1p_info: jmp [rbx]", returning(""));
    Folder::with_subject(&entering).on_subject(&["sweep"]).expect_status(1);
    let older = Folder::with_subject(&format!("{entering}\nstg_ctoi_R1unpt_info: ud2"));
    let run = older.on_subject(&["sweep"]).expect_status(0);
    assert!(reasons(&run).contains("stg_ctoi_R1p: this is the older frame"), "{}", run.stdout);
}

#[test]
fn a_ghc_10_library_is_held_to_its_own_layout() {
    let generic = "stg_ctoi_t_info: mov rax, [r13 + 0x368]; mov rax, [rax + 0x4000]; ud2";
    let narrow = format!("#define LAST 8\n{UNLIKE_GHC}\n.text\n{generic}");
    let wide =
        narrow.replace("mov eax, [rbp + 16]", "mov rax, [rbp + 16]").replace("shr eax", "shr rax");
    let run = Folder::with_subject(&wide).on_subject(&["sweep"]).expect_status(0);
    assert!(reasons(&run).contains("stg_ctoi_t: it reads a field of the thread"), "{}", run.stdout);
    assert!(!reasons(&run).contains("stg_ctoi_t9"), "{}", run.stdout);
    let folder = Folder::with_subject(&narrow);
    let run = folder.on_subject(&["sweep"]).expect_status(1);
    assert!(run.findings("case")[0].contains("0x100000000"), "{}", run.stdout);
    let file = &run.findings("file")[0];
    let older = folder.callcheck(&["replay", file, "--builtin", "ghci-generic", "--json"]);
    assert!(reasons(&older).contains("the subject has no frame"), "{}", older.stdout);
}

#[test]
fn a_call_into_code_that_is_not_there_is_not_run() {
    let source = format!("{}\n{}", returning(""), receiving("call debugBelch"));
    let run = Folder::with_subject(&source).on_subject(&["sweep"]).expect_status(0);
    assert!(reasons(&run).contains("stg_ctoi_R1n calls debugBelch"), "{}", run.stdout);
}

#[test]
fn a_bad_file_gets_one_line_and_status_2() {
    let folder = Folder::with_subject(UNLIKE_GHC);
    let good = fs::read(folder.join("subject.o")).unwrap();
    let mut aarch64 = good.clone();
    aarch64[18] = 183;
    for (name, bytes) in [
        ("cut.o", &good[..good.len() / 2]),
        ("text.o", b"text"),
        ("empty.o", b""),
        ("arm.o", &aarch64),
    ] {
        fs::write(folder.join(name), bytes).unwrap();
    }
    folder.assemble("none.o", "main: ret");
    folder.assemble("relocation.o", &returning(".reloc ., R_X86_64_SIZE64, other; .quad 0"));
    for (file, cause) in [
        ("missing.o", "No such file"),
        (".", "not a file"),
        ("cut.o", "truncated"),
        ("text.o", "not an ELF"),
        ("empty.o", "not an ELF"),
        ("arm.o", "Aarch64"),
        ("none.o", "defines no frame"),
        ("relocation.o", "unknown relocation type 33"),
    ] {
        let Run { stdout, stderr, .. } =
            folder.callcheck(&["sweep", "--object", file]).expect_status(2);
        assert!(stderr.contains(file) && stderr.contains(cause), "{stderr}");
        assert_eq!((stdout.as_str(), stderr.lines().count()), ("", 1));
    }
}

#[test]
fn a_ghc_that_cannot_start_is_quoted() {
    let folder = Folder::new();
    folder.script("ghc", "echo 'ghc: out of memory' >&2; exit 251");
    let run = folder.callcheck(&["sweep", "--ghc", "./ghc"]).expect_status(2);
    assert!(run.stderr.contains("`ghc: out of memory`"), "{}", run.stderr);
}

#[test]
fn a_ghc_from_before_call_info_is_refused() {
    let folder = Folder::new();
    folder.script("old-ghc", r#"echo ' [("Project version","9.0.2")'"#);
    let run = folder.callcheck(&["sweep", "--ghc", "./old-ghc"]).expect_status(2);
    assert_eq!(
        run.stderr,
        "callcheck: GHC 9.0.2 predates call_info: callcheck needs 9.2 or later\n"
    );
}
