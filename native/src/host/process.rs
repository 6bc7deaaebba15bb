//! Limits for child programs, so that none outlives or exhausts the run.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

/// Makes `command` start in a process group of its own, without core dumps, with at most
/// `address_space` bytes, and die with the thread that starts it.
pub fn confine(command: &mut Command, address_space: u64) {
    let parent = std::process::id();
    let before_exec = move || {
        lower_limit(libc::RLIMIT_CORE as _, 0)?;
        lower_limit(libc::RLIMIT_AS as _, address_space)?;
        die_with(parent)
    };
    // SAFETY: the closure makes only async-signal-safe system calls and does not allocate.
    unsafe { command.process_group(0).pre_exec(before_exec) };
}

/// Kills every process in the group that [`confine`] gave `child`. Call it before waiting for
/// `child`, while the group's number cannot have been reused.
pub fn kill_group(child: &Child) {
    // SAFETY: sending a signal touches no memory.
    unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
}

/// The usual name of a signal, such as `SIGSEGV`.
pub fn signal_name(signal: i32) -> String {
    let name = match signal {
        libc::SIGABRT => "SIGABRT",
        libc::SIGBUS => "SIGBUS",
        libc::SIGFPE => "SIGFPE",
        libc::SIGILL => "SIGILL",
        libc::SIGKILL => "SIGKILL",
        libc::SIGSEGV => "SIGSEGV",
        libc::SIGSYS => "SIGSYS",
        libc::SIGTRAP => "SIGTRAP",
        _ => return format!("signal {signal}"),
    };
    name.to_owned()
}

/// Has the kernel kill this process when the thread of `parent` that forked it ends.
pub(crate) fn die_with(parent: u32) -> io::Result<()> {
    // SAFETY: this option takes a signal number and no pointer.
    check(unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) })?;
    if std::os::unix::process::parent_id() == parent {
        Ok(())
    } else {
        Err(io::ErrorKind::BrokenPipe.into())
    }
}

pub(crate) fn lower_limit(resource: i32, to: u64) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for the write.
    check(unsafe { libc::getrlimit(resource as _, &mut limit) })?;
    limit.rlim_cur = limit.rlim_cur.min(to);
    // SAFETY: `limit` is valid for the read.
    check(unsafe { libc::setrlimit(resource as _, &limit) })
}

/// Turns the C library's -1 into the error that it stands for.
pub(crate) fn check(status: libc::c_int) -> io::Result<()> {
    if status == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
