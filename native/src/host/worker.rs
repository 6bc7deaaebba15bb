//! A long-lived, sandboxed copy of this process that answers requests.
//!
//! The contract:
//!
//! - A worker is forked, so a user's test binary needs no other executable.
//! - One pipe carries requests and another replies, each message led by its length. The first
//!   reply is empty, or says why the worker could not start. It has no other descriptor.
//! - A shared counter says how far it has come. If it dies, that names the case.
//! - A subject's fault, hang or system call is an [`Ending`](crate::host::cpu::Ending), which the worker
//!   survives. Any exit, with any status, is a [`Reply::Died`], and so are ten seconds with no
//!   progress.
//! - It ignores Ctrl-C, and is killed when its owner is dropped or the owner's thread ends.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitStatus;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::disassembly;
use crate::host::process::{check, die_with, lower_limit};
use crate::host::{cpu, memory, sandbox};

const POLL_MILLISECONDS: i32 = 250;
const POLLS_WITHOUT_PROGRESS: u32 = 40;
const LONGEST_MESSAGE: u32 = 1 << 30;

/// A counter that a worker writes and its owner reads.
pub struct Progress(NonNull<AtomicU64>);

impl Progress {
    fn new() -> io::Result<Self> {
        let shared = libc::MAP_SHARED | libc::MAP_ANONYMOUS;
        Ok(Self(memory::map(memory::PAGE, libc::PROT_READ | libc::PROT_WRITE, shared)?.cast()))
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
        unsafe { libc::munmap(self.0.as_ptr().cast(), memory::PAGE) };
    }
}

/// The owner's end of a worker. It stays on the thread that made it.
pub struct Worker {
    /// `None` once it has been reaped.
    pid: Option<libc::pid_t>,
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
    /// The worker's own code panicked, which is a bug in callcheck.
    Panicked(String),
}

/// The first byte of a reply.
const ANSWER: u8 = 0;
const PANIC: u8 = 1;

impl Worker {
    /// Forks a worker that answers each request with `serve`. Other threads do not exist in it,
    /// so `serve` must not wait for a lock that they might hold.
    pub fn spawn(serve: impl FnMut(&[u8], &Progress) -> Vec<u8>) -> io::Result<Self> {
        disassembly::build_tables();
        let (request_reader, requests) = io::pipe()?;
        let (replies, reply_writer) = io::pipe()?;
        let progress = Progress::new()?;
        let parent = std::process::id();
        // SAFETY: the child uses the allocator, which the C library keeps usable across a fork,
        // and never returns into the parent's code.
        let pid = unsafe { libc::fork() };
        if pid == 0 {
            let work = || work(parent, request_reader, reply_writer, &progress, serve);
            panic::catch_unwind(AssertUnwindSafe(work)).ok();
            // SAFETY: this skips the exit handlers and destructors, which are the parent's.
            unsafe { libc::_exit(0) };
        }
        check(pid)?;
        drop((request_reader, reply_writer));
        let mut worker = Self { pid: Some(pid), requests, replies, progress };
        match receive(&mut worker.replies)?.as_slice() {
            [] => Ok(worker),
            why => {
                Err(io::Error::other(format!("cannot sandbox a worker: {}", why.escape_ascii())))
            }
        }
    }

    /// Sends `request` and waits.
    pub fn ask(&mut self, request: &[u8]) -> Reply {
        self.progress.set(0);
        let reply = send(&mut self.requests, request)
            .and_then(|()| self.await_reply())
            .and_then(|()| receive(&mut self.replies));
        match reply.as_deref() {
            Ok([ANSWER, answer @ ..]) => Reply::Answer(answer.to_vec()),
            Ok([PANIC, why @ ..]) => Reply::Panicked(String::from_utf8_lossy(why).into_owned()),
            _ => Reply::Died { status: self.reap(), progress: self.progress.get() },
        }
    }

    fn await_reply(&self) -> io::Result<()> {
        let mut ready =
            libc::pollfd { fd: self.replies.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        let (mut seen, mut idle_polls) = (0, 0);
        while idle_polls < POLLS_WITHOUT_PROGRESS {
            // SAFETY: `ready` is one valid entry.
            match unsafe { libc::poll(&mut ready, 1, POLL_MILLISECONDS) } {
                1.. => return Ok(()),
                0 if seen == self.progress.get() => idle_polls += 1,
                0 => (seen, idle_polls) = (self.progress.get(), 0),
                _interrupted => {}
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }

    fn reap(&mut self) -> ExitStatus {
        let mut status = 0;
        if let Some(pid) = self.pid.take() {
            // SAFETY: the process is our unreaped child, so the number is still its own.
            unsafe {
                libc::kill(pid, libc::SIGKILL);
                while libc::waitpid(pid, &mut status, 0) == -1
                    && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
                {
                }
            }
        }
        ExitStatus::from_raw(status)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.reap();
    }
}

fn work(
    parent: u32,
    mut requests: PipeReader,
    mut replies: PipeWriter,
    progress: &Progress,
    mut serve: impl FnMut(&[u8], &Progress) -> Vec<u8>,
) -> io::Result<()> {
    if let Err(why) = confine(parent, &requests, &replies) {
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

fn confine(parent: u32, requests: &PipeReader, replies: &PipeWriter) -> io::Result<()> {
    die_with(parent)?;
    lower_limit(libc::RLIMIT_CORE as _, 0)?;
    let mut kept = [requests.as_raw_fd() as u32, replies.as_raw_fd() as u32];
    kept.sort();
    // SAFETY: ignoring a signal needs no handler. The objects that own the other descriptors
    // belong to the parent, and are never used or dropped here.
    unsafe {
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            libc::signal(signal, libc::SIG_IGN);
        }
        // Another worker's pipe, held open here, would hide that worker's death.
        for others in [0..kept[0], kept[0] + 1..kept[1], kept[1] + 1..u32::MAX] {
            if !others.is_empty() {
                libc::syscall(libc::SYS_close_range, others.start, others.end - 1, 0);
            }
        }
    }
    cpu::prepare_thread()?;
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
