//! The seccomp filters of a worker.
//!
//! The first traps every system call made from a subject's memory, whichever call it is. A subject
//! therefore cannot borrow one that the worker needs, to write a reply or to exit as if done.
//! The second limits the worker's own code to its two pipes and to anonymous memory.
//! The third kills a worker that waits for a lock, with SIGSYS. A worker has one thread, so the lock
//! was held by another thread of its parent at the fork, and would never be released.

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
    let operation = SeccompCmpOp::MaskedEq(u64::from(libc::FUTEX_CMD_MASK as u32));
    let waits =
        [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET].map(|it| rule(1, operation.clone(), it));
    let waits = [(libc::SYS_futex, waits.into_iter().collect::<Result<_, _>>()?)].into();
    let (allow, kill) = (SeccompAction::Allow, SeccompAction::KillProcess);
    let no_waiting = SeccompFilter::new(waits, allow, kill, TargetArch::x86_64)?;
    // The list of allowed calls comes last, as it does not allow another filter.
    for filter in [trap_subjects(), compile(no_waiting)?, compile(allowed)?] {
        seccompiler::apply_filter(&filter)?;
    }
    Ok(())
}

/// seccompiler starts each program by killing a process that makes a call of another architecture,
/// such as `int 0x80`. Such a call is trapped instead, so that its number can be reported.
fn compile(filter: SeccompFilter) -> Result<BpfProgram, Error> {
    let mut program = BpfProgram::try_from(filter)?;
    let first_return = program.iter_mut().find(|it| u32::from(it.code) == libc::BPF_RET);
    if let Some(step) = first_return.filter(|it| it.k == libc::SECCOMP_RET_KILL_PROCESS) {
        step.k = libc::SECCOMP_RET_TRAP;
    }
    Ok(program)
}

/// Traps a call if the upper half of its address is `HIGH_PREFIX`, or if that half is zero and the
/// lower is at least `LOWEST_ADDRESS`. seccompiler's rules cannot test the instruction pointer.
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
