//! The seccomp filters of a worker.
//!
//! The first traps every system call made from a subject's memory, whichever call it is. A subject
//! therefore cannot borrow one that the worker needs, to write a reply or to exit as if done.
//! The second limits the worker's own code to its two pipes and to anonymous memory.

use std::collections::BTreeMap;
use std::os::fd::RawFd;

use seccompiler::{
    BpfProgram, Error, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, TargetArch, sock_filter,
};

use crate::host::memory::{HIGH_PREFIX, LOWEST_ADDRESS};

const UNCONDITIONAL: [i64; 9] = [
    libc::SYS_brk,
    libc::SYS_exit_group,
    libc::SYS_futex,
    libc::SYS_getrandom,
    libc::SYS_mprotect,
    libc::SYS_mremap,
    libc::SYS_munmap,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigreturn,
];

/// The number of every call that a worker's own code may make.
pub fn allowed_calls() -> impl Iterator<Item = i64> {
    UNCONDITIONAL.into_iter().chain([libc::SYS_read, libc::SYS_write, libc::SYS_mmap])
}

/// Confines the calling process for good.
pub(crate) fn enter(requests: RawFd, replies: RawFd) -> Result<(), Error> {
    let rule = |argument, comparison, value: i32| {
        let condition =
            SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value as u64)?;
        SeccompRule::new(vec![condition])
    };
    let mut rules = BTreeMap::new();
    for call in allowed_calls() {
        let anonymous = SeccompCmpOp::MaskedEq(libc::MAP_ANONYMOUS as u64);
        let conditions = match call {
            libc::SYS_read => vec![rule(0, SeccompCmpOp::Eq, requests)?],
            libc::SYS_write => vec![rule(0, SeccompCmpOp::Eq, replies)?],
            libc::SYS_mmap => vec![rule(3, anonymous, libc::MAP_ANONYMOUS)?],
            _ => Vec::new(),
        };
        rules.insert(call, conditions);
    }
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let allowed = SeccompFilter::new(rules, refuse, SeccompAction::Allow, TargetArch::x86_64)?;
    seccompiler::apply_filter(&trap_subjects())?;
    seccompiler::apply_filter(&BpfProgram::try_from(allowed)?)
}

/// Written as BPF, because seccompiler's rules cannot test the instruction pointer.
fn trap_subjects() -> BpfProgram {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
    let pointer = std::mem::offset_of!(libc::seccomp_data, instruction_pointer) as u32;
    let step = |code: u32, k| sock_filter { code: code as u16, k, jt: 0, jf: 0 };
    let skip = |test: u32, k, jt, jf| sock_filter { jt, jf, ..step(BPF_JMP | test | BPF_K, k) };
    vec![
        step(BPF_LD | BPF_W | BPF_ABS, pointer + 4),
        skip(BPF_JEQ, HIGH_PREFIX, 3, 0),
        skip(BPF_JEQ, 0, 0, 3),
        step(BPF_LD | BPF_W | BPF_ABS, pointer),
        skip(BPF_JGE, LOWEST_ADDRESS, 0, 1),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_TRAP),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW),
    ]
}
