//! A long-lived, sandboxed copy of this process that answers requests.
//!
//! The contract:
//!
//! - A worker is forked, so a user's test binary needs no other executable.
//! - One pipe carries requests and another replies, each message led by its length. The first
//!   reply is empty, or says why the worker could not start. It has no other descriptor.
//! - A shared counter says how far it has come. If it dies, that names the case.
//! - A subject's fault, hang or system call is an [`Ending`](crate::host::cpu::Ending), which the worker
//!   survives. If the worker exits, or makes no progress for ten seconds, that is a [`Reply::Died`].
//!   The same ten seconds apply to its start.
//! - Running out of memory, or waiting for a lock that another thread held at the fork, is not the
//!   subject's doing. Each ends the worker at once, as a [`Reply::Panicked`].
//! - It ignores Ctrl-C, and is killed when its owner is dropped or the owner's thread ends.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::ExitStatusExt;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitStatus;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::mman::{MapFlags, ProtFlags, munmap};
use nix::sys::resource::Resource;
use nix::sys::signal::{self, SigHandler, Signal};
use nix::sys::wait::WaitPidFlag;
use nix::unistd::{ForkResult, Pid, fork};

use crate::disassembly;
use crate::host::allocator::OUT_OF_MEMORY;
use crate::host::process::{close_all_but, die_with, exit_at_once, lower_limit, reap};
use crate::host::{cpu, memory, sandbox};

const POLL_MILLISECONDS: u8 = 250;
const POLLS_WITHOUT_PROGRESS: u32 = 40;
const LONGEST_MESSAGE: u32 = 1 << 30;

/// A counter that a worker writes and its owner reads.
pub struct Progress(NonNull<AtomicU64>);

impl Progress {
    fn new() -> io::Result<Self> {
        let protection = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        Ok(Self(memory::map(memory::PAGE, protection, MapFlags::MAP_SHARED)?.cast()))
    }

    #[inline]
    fn counter(&self) -> &AtomicU64 {
        // SAFETY: the page is zeroed, aligned, and mapped until `self` is dropped.
        unsafe { self.0.as_ref() }
    }

    /// Records the number of the case about to run.
    #[inline]
    pub fn set(&self, case: u64) {
        self.counter().store(case, Ordering::Relaxed);
    }

    fn get(&self) -> u64 {
        self.counter().load(Ordering::Relaxed)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        // SAFETY: this is the page that `new` mapped, and no borrow outlives `self`.
        unsafe { munmap(self.0.cast(), memory::PAGE) }.ok();
    }
}

/// The owner's end of a worker. It stays on the thread that made it.
pub struct Worker {
    /// `None` once it has been reaped.
    pid: Option<Pid>,
    requests: PipeWriter,
    replies: PipeReader,
    progress: Progress,
}

/// What came of a request.
pub enum Reply {
    /// The worker's answer.
    Answer(Vec<u8>),
    /// The worker is gone.
    Died {
        /// The last value of its [`Progress`].
        progress: u64,
        /// How it ended.
        status: ExitStatus,
    },
    /// The worker's own code could not go on, for this reason. The subject is not to blame.
    Panicked(String),
}

/// The first byte of a reply.
const ANSWER: u8 = 0;
const PANIC: u8 = 1;

impl Worker {
    /// Forks a worker that answers each request with `serve`. Other threads do not exist in it,
    /// so `serve` should not need a lock that they might hold.
    pub fn spawn(serve: impl FnMut(&[u8], &Progress) -> Vec<u8>) -> io::Result<Self> {
        Self::start(serve)
            .map_err(|why| io::Error::new(why.kind(), format!("cannot start a worker: {why}")))
    }

    fn start(serve: impl FnMut(&[u8], &Progress) -> Vec<u8>) -> io::Result<Self> {
        disassembly::build_tables();
        let (request_reader, requests) = io::pipe()?;
        let (replies, reply_writer) = io::pipe()?;
        let progress = Progress::new()?;
        let parent = Pid::this();
        // SAFETY: the child uses the allocator, which the C library keeps usable across a fork,
        // and never returns into the parent's code. If it waits for any other lock, it is killed.
        let ForkResult::Parent { child } = unsafe { fork() }? else {
            // SAFETY: this is the forked child, and it exits below.
            let work = || unsafe { work(parent, request_reader, reply_writer, &progress, serve) };
            panic::catch_unwind(AssertUnwindSafe(work)).ok();
            exit_at_once(0)
        };
        drop((request_reader, reply_writer));
        let mut worker = Self { pid: Some(child), requests, replies, progress };
        match worker.receive()?.as_slice() {
            [] => Ok(worker),
            why => Err(io::Error::other(format!("no sandbox: {}", why.escape_ascii()))),
        }
    }

    /// Sends `request` and waits.
    pub fn ask(&mut self, request: &[u8]) -> Reply {
        self.progress.set(0);
        let reply = send(&mut self.requests, request).and_then(|()| self.receive());
        match reply.as_deref() {
            Ok([ANSWER, answer @ ..]) => Reply::Answer(answer.to_vec()),
            Ok([PANIC, why @ ..]) => Reply::Panicked(String::from_utf8_lossy(why).into_owned()),
            _ => match self.kill() {
                status if status.code() == Some(OUT_OF_MEMORY) => {
                    Reply::Panicked("out of memory".into())
                }
                status if status.signal() == Some(Signal::SIGSYS as i32) => {
                    Reply::Panicked("it waited for a lock that another thread held".into())
                }
                status => Reply::Died { status, progress: self.progress.get() },
            },
        }
    }

    /// Waits for a reply, for as long as the worker makes progress.
    fn receive(&mut self) -> io::Result<Vec<u8>> {
        let (mut seen, mut idle_polls) = (0, 0);
        while idle_polls < POLLS_WITHOUT_PROGRESS {
            let ready = PollFd::new(self.replies.as_fd(), PollFlags::POLLIN);
            match poll(&mut [ready], POLL_MILLISECONDS) {
                Ok(1..) => return receive(&mut self.replies),
                Ok(_) if seen == self.progress.get() => idle_polls += 1,
                Ok(_) => (seen, idle_polls) = (self.progress.get(), 0),
                Err(nix::Error::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }

    fn kill(&mut self) -> ExitStatus {
        let ended = self.pid.take().and_then(|pid| {
            signal::kill(pid, Signal::SIGKILL).ok();
            reap(Some(pid), WaitPidFlag::empty()).ok()?
        });
        ended.map(|(_, status)| status).unwrap_or_default()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.kill();
    }
}

/// # Safety
/// This process must have just been forked from `parent`, and must exit afterwards.
unsafe fn work(
    parent: Pid,
    mut requests: PipeReader,
    mut replies: PipeWriter,
    progress: &Progress,
    mut serve: impl FnMut(&[u8], &Progress) -> Vec<u8>,
) -> io::Result<()> {
    // SAFETY: the caller gives the same promise.
    if let Err(why) = unsafe { confine(parent, &requests, &replies) } {
        return send(&mut replies, why.to_string().as_bytes());
    }
    send(&mut replies, &[])?;
    loop {
        let request = receive(&mut requests)?;
        let reply = match panic::catch_unwind(AssertUnwindSafe(|| serve(&request, progress))) {
            Ok(answer) => [&[ANSWER], answer.as_slice()].concat(),
            Err(panic) => {
                let owned = panic.downcast_ref::<String>().map(String::as_str);
                let why = owned.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
                [&[PANIC], why.as_bytes()].concat()
            }
        };
        send(&mut replies, &reply)?;
    }
}

/// # Safety
/// As for [`work`].
unsafe fn confine(parent: Pid, requests: &PipeReader, replies: &PipeWriter) -> io::Result<()> {
    die_with(parent)?;
    lower_limit(Resource::RLIMIT_CORE, 0)?;
    // SAFETY: ignoring a signal needs no handler. The objects that own the other descriptors
    // belong to the parent, and are never used or dropped here. This process is a worker.
    unsafe {
        for ignored in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
            signal::signal(ignored, SigHandler::SigIgn)?;
        }
        // Another worker's pipe, held open here, would hide that worker's death.
        close_all_but([requests.as_raw_fd(), replies.as_raw_fd()])?;
        cpu::prepare_worker()?;
    }
    sandbox::enter(requests.as_raw_fd(), replies.as_raw_fd()).map_err(io::Error::other)
}

fn send(pipe: &mut PipeWriter, message: &[u8]) -> io::Result<()> {
    pipe.write_all(&[&(message.len() as u32).to_le_bytes(), message].concat())
}

fn receive(pipe: &mut PipeReader) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    pipe.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length);
    if length > LONGEST_MESSAGE {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut message = vec![0; length as usize];
    pipe.read_exact(&mut message)?;
    Ok(message)
}
