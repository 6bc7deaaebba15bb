//! Starts a program so that none of its descendants outlives its owner.
//!
//! A user's script may start the compiler without `exec`, or in another process group or session,
//! and callcheck may be killed with no chance to clean up. So a forked *supervisor* stands between
//! the two:
//!
//! - It is the program's parent, and a subreaper: the kernel makes it the parent of every orphan
//!   below it. No descendant can leave its tree.
//! - It shares a socket with the owner, on which it sends the program's wait status.
//! - When the owner's end closes, however that comes about, it kills its whole tree and exits. It
//!   also exits once it has no descendant left.
//! - It has its own process group and blocks every signal that can be blocked.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdin, Command, ExitStatus};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::resource::Resource;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::WaitPidFlag;
use nix::unistd::{ForkResult, Pid, fork, setpgid};

use crate::host::descendants;
use crate::host::process::{close_all_but, die_with, exit_at_once, lower_limit, reap};

/// A running program. Dropping it kills the program and all its descendants, and waits for that.
pub struct Supervised {
    supervisor: Child,
    socket: UnixStream,
    status: Option<ExitStatus>,
}

impl Supervised {
    /// Starts `command` without core dumps, and with at most `address_space` bytes for each process.
    pub fn spawn(mut command: Command, address_space: u64) -> io::Result<Self> {
        let (socket, far_end) = UnixStream::pair()?;
        let before_exec = move || {
            let supervisor = Pid::this();
            prctl::set_child_subreaper(true)?;
            lower_limit(Resource::RLIMIT_CORE, 0)?;
            // SAFETY: this process was just forked, so it has one thread.
            if let ForkResult::Parent { child } = unsafe { fork() }? {
                // SAFETY: this process exits below, and drops nothing of the owner's before then.
                // `Command::spawn` returns only once its own pipe is closed here.
                if unsafe { close_all_but([far_end.as_raw_fd()]) }.is_ok() {
                    supervise(child, &far_end).ok();
                }
                kill_descendants();
                exit_at_once(0);
            }
            setpgid(Pid::this(), Pid::this())?;
            lower_limit(Resource::RLIMIT_AS, address_space)?;
            die_with(supervisor)
        };
        // SAFETY: the closure takes no lock but the allocator's, which the C library keeps usable
        // across a fork.
        unsafe { command.process_group(0).pre_exec(before_exec) };
        Ok(Self { supervisor: command.spawn()?, socket, status: None })
    }

    /// The program's standard input, if that is a pipe which has not yet been taken.
    pub fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.supervisor.stdin.take()
    }

    /// How the program ended, if it does so within `timeout`. Its descendants may live on.
    pub fn wait(&mut self, timeout: Duration) -> io::Result<Option<ExitStatus>> {
        if self.status.is_none() {
            let mut bytes = [0; 4];
            self.socket.set_read_timeout(Some(timeout))?;
            self.status = match self.socket.read_exact(&mut bytes) {
                Ok(()) => Some(ExitStatus::from_raw(i32::from_ne_bytes(bytes))),
                Err(error) if error.kind() == ErrorKind::WouldBlock => None,
                // Something has killed the supervisor, and the program has died with it.
                Err(_) => Some(ExitStatus::from_raw(Signal::SIGKILL as i32)),
            };
        }
        Ok(self.status)
    }

    /// The CPU time that the program and all its descendants have used.
    pub fn cpu_time(&self) -> Duration {
        descendants::cpu_time(Pid::from_raw(self.supervisor.id() as i32))
    }

    /// Has the supervisor kill the program and its descendants, without waiting for that.
    pub fn kill(&self) {
        self.socket.shutdown(Shutdown::Write).ok();
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.kill();
        self.supervisor.wait().ok();
    }
}

/// Reaps children until the owner closes its end of the socket. Having none left is an error.
fn supervise(program: Pid, mut owner: &UnixStream) -> io::Result<()> {
    SigSet::all().thread_block()?;
    // Under the owner's name, `killall -9 callcheck` would kill this process too.
    prctl::set_name(c"supervisor")?;
    let deaths = SignalFd::with_flags(&Signal::SIGCHLD.into(), SfdFlags::SFD_NONBLOCK)?;
    loop {
        while let Some((child, status)) = reap(None, WaitPidFlag::WNOHANG)? {
            if child == program {
                owner.write_all(&status.into_raw().to_ne_bytes())?;
            }
        }
        let mut ready =
            [owner.as_fd(), deaths.as_fd()].map(|it| PollFd::new(it, PollFlags::POLLIN));
        poll(&mut ready, PollTimeout::NONE)?;
        if ready[0].any() != Some(false) {
            return Ok(());
        }
        deaths.read_signal()?;
    }
}

/// Kills one generation at a time: the children of a dead child become this process's own. Only
/// its own children are signalled, since their numbers cannot be reused before it reaps them.
fn kill_descendants() {
    // A child may be missed while it changes parents, or may belong to another user for good.
    const MOST_FRUITLESS_ROUNDS: usize = 100;
    let mut fruitless = 0;
    while fruitless < MOST_FRUITLESS_ROUNDS && reap(None, WaitPidFlag::WNOHANG).is_ok() {
        let mut children = descendants::children(Pid::this());
        children.retain(|&child| kill(child, Signal::SIGKILL).is_ok());
        if children.is_empty() {
            fruitless += 1;
            std::thread::sleep(Duration::from_millis(1));
        }
        children.into_iter().for_each(|child| _ = reap(Some(child), WaitPidFlag::empty()));
    }
}
