//! What workers and supervisors, the two kinds of forked process, have in common.

use std::io;
use std::os::fd::RawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use nix::sys::wait::WaitPidFlag;
use nix::unistd::{Pid, close, getppid};

/// The usual name of a signal, such as `SIGSEGV`.
pub fn signal_name(signal: i32) -> String {
    Signal::try_from(signal).map_or_else(|_| format!("signal {signal}"), |it| it.to_string())
}

/// Has the kernel kill this process when the thread of `parent` that forked it ends.
pub(crate) fn die_with(parent: Pid) -> io::Result<()> {
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    if getppid() == parent { Ok(()) } else { Err(Errno::ESRCH.into()) }
}

pub(crate) fn lower_limit(resource: Resource, to: u64) -> io::Result<()> {
    let (soft, hard) = getrlimit(resource)?;
    Ok(setrlimit(resource, soft.min(to), hard)?)
}

/// Closes every descriptor but those in `kept`.
///
/// # Safety
/// The objects that own the others must never be used or dropped again.
pub(crate) unsafe fn close_all_but<const N: usize>(mut kept: [RawFd; N]) -> io::Result<()> {
    kept.sort_unstable();
    let starts = [0].into_iter().chain(kept.map(|it| it + 1));
    for (start, end) in starts.zip(kept.into_iter().chain([RawFd::MAX])) {
        // SAFETY: the caller has given these descriptors up.
        if start < end && unsafe { libc::syscall(libc::SYS_close_range, start, end - 1, 0) } != 0 {
            // Linux has had that call only since 5.9.
            let limit = getrlimit(Resource::RLIMIT_NOFILE)?.0.min(end as u64);
            (start..limit as RawFd).for_each(|it| _ = close(it));
        }
    }
    Ok(())
}

/// Reaps `child`, or any child. `None` means that none has ended, which needs `WNOHANG`. Unlike
/// nix's `waitpid`, this keeps the status of a child that a real-time signal killed.
pub(crate) fn reap(
    child: Option<Pid>,
    flags: WaitPidFlag,
) -> nix::Result<Option<(Pid, ExitStatus)>> {
    let (wanted, mut status) = (child.map_or(-1, Pid::as_raw), 0);
    loop {
        // SAFETY: `status` is valid for the write.
        match Errno::result(unsafe { libc::waitpid(wanted, &mut status, flags.bits()) }) {
            Err(Errno::EINTR) => {}
            Ok(0) => return Ok(None),
            ended => return Ok(Some((Pid::from_raw(ended?), ExitStatus::from_raw(status)))),
        }
    }
}

/// Ends this process without exit handlers and destructors, which after a fork are the parent's.
pub(crate) fn exit_at_once(status: i32) -> ! {
    // SAFETY: the call touches no memory, and does not return.
    unsafe { libc::_exit(status) }
}
