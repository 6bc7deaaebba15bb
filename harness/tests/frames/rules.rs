//! Each rule fires on a subject that breaks it, and none on a subject that is merely unusual.

use callcheck_native::host::cpu::Mode;

use crate::common::subjects::{UNLIKE_GHC, receiving, returning, unlike_ghc_with};
use crate::common::{Folder, Run};

/// Sweeps `source`, which must have one fault, of this kind. Its archived case must fail there and
/// pass on the correct frames.
#[track_caller]
fn convict(source: &str, kind: &str) -> Run {
    let folder = Folder::with_subject(source);
    let run = folder.on_subject(&["sweep"]).expect_status(1);
    assert_eq!(run.findings("kind"), [kind], "{}", run.stdout);
    let file = &run.findings("file")[0];
    assert_eq!(folder.on_subject(&["replay", file]).findings("kind"), [kind]);
    folder.callcheck(&["replay", file, "--builtin", "ghci-generic"]).expect_status(0);
    run
}

macro_rules! convictions {
    ($($name:ident: $source:expr => $kind:literal, $summary:literal;)*) => {$(
        #[test]
        fn $name() {
            let summary = &convict(&$source, $kind).findings("summary")[0];
            assert!(summary.contains($summary), "{summary}");
        }
    )*};
}

convictions! {
    jump_to_a_value: returning("jmp [rbp - 8]") => "wrong-exit", "what was in Sp[1]";
    jump_to_the_interpreter: returning("jmp stg_yield_to_interpreter") => "wrong-exit", "the interpreter";
    jump_to_an_undefined_symbol: returning("jmp stg_gc_noregs") => "wrong-exit", "stg_gc_noregs";
    address_cut_to_32_bits: returning("mov eax, [rbp]; jmp rax") => "wrong-exit", "not to the continuation";
    sp_off_by_a_word: receiving("add rbp, 8") => "wrong-sp", "is Sp-1, not Sp-2";
    sp_without_a_carry: returning("sub rbp, 16; add bpl, 16; jmp [rbp]") => "wrong-exit", "jumps to";
    register_from_another: returning("mov rbx, r9") => "wrong-register", "what was in R6 (r9)";
    register_cut_short: returning("mov ebx, ebx") => "wrong-register", "only the low half";
    top_bit_cleared: returning("btr rbx, 63") => "wrong-register", "bits 0x8000000000000000 changed";
    high_half_inverted: returning("mov eax, -1; not rax; xor rbx, rax") => "wrong-register", "bits 0xffffffff00000000 changed";
    register_sign_extended: returning("movsxd rbx, ebx") => "wrong-register", "only the low half";
    pushed_from_another: receiving("mov [rbp + 8], r14") => "wrong-pushed-value", "what was in R2";
    header_of_another_frame: receiving("mov qword ptr [rbp], offset stg_ret_p_info") => "wrong-header", "stg_ret_p_info";
    local_overwritten: receiving("mov [rbp + 32], rbx") => "live-stack-changed", "Sp[2]";
    stack_overwritten_far_up: returning("mov [rbp + 4096], rbx") => "live-stack-changed", "far above";
    hp_moved: returning("add r12, 8") => "pinned-register-changed", "Hp";
    base_reg_lost: returning("mov r13, rbx") => "pinned-register-changed", "BaseReg";
    sp_lim_lost: returning("xor r15d, r15d") => "pinned-register-changed", "SpLim";
    hp_lim_cleared: returning("mov qword ptr [r13 + 0x358], 0") => "pinned-register-changed", "HpLim";
    thread_lost: returning("mov [r13 + 0x368], rbx") => "pinned-register-changed", "CurrentTSO";
    nursery_lost: returning("mov [r13 + 0x370], rbx") => "pinned-register-changed", "CurrentNursery";
    heap_written: returning("mov [r12], rbx") => "heap-changed", "the heap";
    cost_centre_lost: returning("mov qword ptr [r13 + 0x360], offset CCS_SYSTEM") => "wrong-cost-centre", "CCCS";
    spill_count_lost: returning("mov rax, [r13 + 0x368]; inc qword ptr [rax + 0x78]") => "wrong-spill-count", "spill_words";
    rsp_moved: returning("push rax") => "c-stack-changed", "rsp-8";
    rsp_ruined: returning("xor esp, esp") => "c-stack-changed", "rsp";
    saved_register_overwritten: returning("mov [rsp + 16384], rbx") => "c-stack-changed", "[rsp+16384]";
    return_address_overwritten: returning("mov [rsp + 16440], rbx") => "c-stack-changed", "spill area";
    direction_flag_set: returning("std") => "flags-changed", "0x400";
    alignment_check_set: returning("pushf; bts qword ptr [rsp], 18; popf") => "flags-changed", "0x40000";
    rounding_changed: returning("mov dword ptr [rsp], 0x3f80; ldmxcsr [rsp]") => "float-state-changed", "MXCSR";
    rounding_reset: returning("mov dword ptr [rsp], 0x1f80; ldmxcsr [rsp]") => "float-state-changed", "from 0xffc0";
    precision_changed: returning("mov word ptr [rsp], 0x27f; fldcw [rsp]") => "float-state-changed", "x87 control";
    x87_stack_left_full: returning("fld1") => "float-state-changed", "x87 stack";
    mmx_left_on: returning("movq mm0, rbx; movq rbx, mm0") => "float-state-changed", "x87 stack";
    value_below_the_red_zone: returning("mov [rsp - 136], rbx; nop; mov rbx, [rsp - 136]") => "interrupt-window", "a signal";
    null_read: returning("xor eax, eax; mov rax, [rax]") => "crash", "SIGSEGV, on an access to 0x0";
    illegal_instruction: returning("ud2") => "crash", "SIGILL";
    breakpoint: returning("int3") => "crash", "SIGTRAP";
    division_by_zero: returning("xor ecx, ecx; div ecx") => "crash", "SIGFPE";
    crash_with_no_stack: returning("xor esp, esp; push rax") => "crash", "SIGSEGV";
    endless_recursion: returning("1: call 1b") => "crash", "SIGSEGV";
    write_to_its_own_code: returning("mov byte ptr [rip], 0x90") => "crash", "SIGSEGV";
    endless_loop: returning("1: jmp 1b") => "hang", "does not end";
    exit_call: returning("mov eax, 231; xor edi, edi; syscall") => "system-call", "231";
}

#[test]
fn a_quieted_nan_is_caught_and_minimised_to_that_value() {
    let through_x87 = "stg_ret_d_info: fld qword ptr [rbp + 8]; fstp qword ptr [rsp]
        movsd xmm1, [rsp]; add rbp, 16; jmp [rbp]";
    let case = &convict(through_x87, "wrong-register").findings("case")[0];
    assert!(case.contains("D1 = \"0x7ff"), "{case}");
}

#[test]
fn a_fault_in_one_word_of_a_million_is_found_and_shown() {
    let source =
        unlike_ghc_with("RECEIVED", "cmp ebx, 0x2b000a53; jne 9f; not qword ptr [rbp + 32]; 9:");
    let run = convict(&source, "wrong-pushed-value");
    assert!(run.findings("case")[0].contains("0x2b000a53"));
    let detail = &run.findings("detail")[0];
    let line = |marker| detail.lines().find(|line| line.contains(marker)).unwrap();
    assert!(line("<- wrong").contains("word for R2"), "{detail}");
    assert!(line("the last to change it").contains("not qword ptr [rbp+0x20]"), "{detail}");
}

#[test]
fn a_window_behind_a_computed_jump_is_found_and_located() {
    let hidden = "lea rax, [rip + 1f]; jmp rax; 1: mov [rsp - 200], rbx; mov rbx, [rsp - 200]";
    let detail = &convict(&returning(hidden), "interrupt-window").findings("detail")[0];
    let marked = detail.lines().find(|line| line.starts_with('>')).unwrap();
    assert!(marked.contains("mov rbx, [rsp-0xc8]"), "{detail}");
}

/// The same `jmp rax` leaves the frame for every other word.
#[test]
fn a_window_that_only_one_word_jumps_to_is_found() {
    let source = "stg_primcall_info: mov r10d, [rbp + 16]; mov rax, [rbp + 24]; add rbp, 32
        .irp r, rbx, r14, rsi, rdi, r8, r9, xmm1, xmm2, xmm3, xmm4, xmm5, xmm6
        ror r10d, 1; jnc 1f; movq \\r, [rbp]; add rbp, 8; 1:
        .endr
        mov r11, rax; lea rcx, [rip + 2f]; cmp r10d, 0x7 << 20; cmove rax, rcx; jmp rax
        2: mov [rsp - 200], rbx; mov rbx, [rsp - 200]; jmp r11";
    assert!(convict(source, "interrupt-window").findings("summary")[0].contains("0x00000007"));
}

#[test]
fn an_i386_system_call_is_reported_with_its_number() {
    let folder = Folder::with_subject(&returning("mov eax, 20; int 0x80"));
    let summary = &folder.on_subject(&["sweep"]).expect_status(1).findings("summary")[0];
    // A kernel without i386 support has no gate for the instruction.
    let has_gate = Mode::Compatibility.is_available().unwrap();
    let expected = if has_gate { "makes system call 20" } else { "dies of SIGSEGV" };
    assert!(summary.contains(expected), "{summary}");
}

#[test]
fn frames_unlike_ghcs_pass() {
    let folder = Folder::with_subject(UNLIKE_GHC);
    let swept = folder.on_subject(&["sweep"]).expect_status(0).json();
    assert!(swept["cases"].as_u64().unwrap() > 4096 * (256 + 63 + 256));
    folder.on_subject(&["hunt", "--seconds", "0.2", "--seed", "1"]).expect_status(0);
}

#[test]
fn padding_and_status_bits_are_free() {
    let source =
        "stg_ret_f_info: movups xmm1, [rbp + 8]; pcmpeqd xmm0, xmm0; insertps xmm1, xmm0, 0x10
        xorps xmm0, xmm0; divss xmm0, xmm0; mov [r13 + 0x360], rax; add rbp, 16; jmp [rbp]";
    Folder::with_subject(source).on_subject(&["sweep"]).expect_status(0);
}
