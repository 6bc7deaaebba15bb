//! Turns a subject's faults and hangs into endings.
//!
//! The handler runs on a stack of its own, since the subject's may be ruined. A signal raised by
//! the host's code goes to the handler that was there before, which may be libFuzzer's.
//!
//! Hangs are found by a timer on the thread's CPU clock, so a busy saved cannot cause one.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::time::Duration;
use std::{io, mem, ptr};

use nix::sys::signal::{
    self, SaFlags, SigAction, SigEvent, SigHandler, SigSet, SigevNotify, Signal,
};
use nix::sys::timer::{Expiration, Timer, TimerSetTimeFlags};
use nix::{errno::Errno, time::ClockId, unistd::gettid};

use super::context::{Context, RUNNING};
use super::state::{Ending, Mode, TRAP_FLAG};
use crate::host::memory::Data;

/// The signal of the CPU timer.
const TICK: Signal = Signal::SIGVTALRM;
const HANDLED: [Signal; 7] = {
    use Signal::*;
    [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, TICK]
};
const TICK_PERIOD: Duration = Duration::from_millis(4);
/// A run that sees this many ticks has had two whole periods, 100,000 times what a frame needs.
const TICKS_TO_HANG: u32 = 3;
const HANDLER_STACK_BYTES: usize = 256 << 10;
/// The length of both `syscall` and `int 0x80`.
const SYSCALL_BYTES: u64 = 2;

/// The handlers that ours replaced, in a process that runs subjects without a worker.
static PREVIOUS: OnceLock<[SigHandler; HANDLED.len()]> = OnceLock::new();

/// A thread's timer and signal stack.
struct Watch {
    _timer: Timer,
    _stack: Data,
}

thread_local! {
    static PREPARED: Cell<bool> = const { Cell::new(false) };
    static WATCH: Cell<Option<Watch>> = const { Cell::new(None) };
}

/// Panics unless this thread may run subjects.
#[inline]
pub(super) fn insist_on_a_worker() {
    if !PREPARED.get() {
        prepare_without_a_worker();
    }
}

#[cold]
fn prepare_without_a_worker() {
    let is_allowed = cfg!(any(fuzzing, feature = "unsound-in-process"));
    assert!(is_allowed, "machine code runs only in a worker, or in a build by cargo-fuzz");
    PREVIOUS.get_or_init(install_handlers);
    prepare_thread().expect("the kernel refused a signal stack or a CPU timer");
}

/// Lets this thread run subjects. It waits for no lock, since another thread of the parent may have
/// held one at the fork.
///
/// # Safety
/// This process must be a worker: nothing outside it may rely on what is in its memory.
pub(crate) unsafe fn prepare_worker() -> io::Result<()> {
    install_handlers();
    prepare_thread()
}

fn prepare_thread() -> io::Result<()> {
    let thread_id = gettid().as_raw();
    let tick = SigEvent::new(SigevNotify::SigevThreadId { signal: TICK, thread_id, si_value: 0 });
    let mut timer = Timer::new(ClockId::CLOCK_THREAD_CPUTIME_ID, tick)?;
    timer.set(Expiration::Interval(TICK_PERIOD.into()), TimerSetTimeFlags::empty())?;
    SigSet::from_iter(HANDLED).thread_unblock()?;
    let mut stack = Data::new(HANDLER_STACK_BYTES)?;
    let ss_sp = stack.bytes_mut().as_mut_ptr().cast();
    let described = libc::stack_t { ss_sp, ss_flags: 0, ss_size: HANDLER_STACK_BYTES };
    // SAFETY: the stack stays mapped until `Watch` has withdrawn it.
    Errno::result(unsafe { libc::sigaltstack(&described, ptr::null_mut()) })?;
    // An earlier watch came through a fork. Dropping it would undo the one just made.
    mem::forget(WATCH.replace(Some(Watch { _timer: timer, _stack: stack })));
    PREPARED.set(true);
    Ok(())
}

impl Drop for Watch {
    fn drop(&mut self) {
        let none = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
        // SAFETY: no handler is running on the stack.
        unsafe { libc::sigaltstack(&none, ptr::null_mut()) };
    }
}

/// Gives the handlers that were there before.
fn install_handlers() -> [SigHandler; HANDLED.len()] {
    // The host's own handlers, such as libFuzzer's alarm, must stay off a subject's stack.
    for signal in 1..libc::SIGRTMIN() {
        // SAFETY: an all-zero action is valid, and the handler itself stays the same.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            if libc::sigaction(signal, ptr::null(), &mut action) == 0
                && action.sa_sigaction > libc::SIG_IGN
            {
                action.sa_flags |= libc::SA_ONSTACK;
                libc::sigaction(signal, &action, ptr::null_mut());
            }
        }
    }
    let flags = SaFlags::SA_ONSTACK | SaFlags::SA_RESTART;
    let ours = SigAction::new(SigHandler::SigAction(handle), flags, SigSet::from_iter(HANDLED));
    HANDLED.map(|signal| {
        // SAFETY: `handle` neither allocates nor takes a lock.
        let previous = unsafe { signal::sigaction(signal, &ours) };
        previous.expect("each of these signals can be caught").handler()
    })
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, saved: *mut c_void) {
    let Ok(signal) = Signal::try_from(signal) else { return };
    // SAFETY: the host's code expects alignment checks off, and the kernel leaves the subject's
    // setting in force. Only that flag changes.
    unsafe { std::arch::asm!("pushfq", "btr qword ptr [rsp], 18", "popfq") };
    // SAFETY: the kernel passes valid pointers. A context in `RUNNING` is live, and the code that
    // the signal stopped holds no reference to it.
    unsafe {
        match RUNNING.get().map(|mut context| context.as_mut()).filter(|it| it.host_rsp != 0) {
            Some(context) => {
                let saved = &mut (*saved.cast::<libc::ucontext_t>()).uc_mcontext;
                if let Some(ending) = ending(signal, &*info, saved, context) {
                    abandon(saved, context, ending);
                }
            }
            None if signal == TICK => {}
            None => pass_on(signal, info, saved),
        }
    }
}

/// How `signal` ends the run, if it does.
fn ending(
    signal: Signal,
    info: &libc::siginfo_t,
    saved: &mut libc::mcontext_t,
    context: &mut Context,
) -> Option<Ending> {
    let register = |index: c_int| saved.gregs[index as usize] as u64;
    let at = register(libc::REG_RIP);
    match (signal, context.stepper) {
        (TICK, _) => {
            context.ticks += 1;
            (context.ticks >= TICKS_TO_HANG).then_some(Ending::Hang { at })
        }
        (Signal::SIGTRAP, Some(mut stepper)) if info.si_code == libc::TRAP_TRACE => {
            // Stepping is slow, and has its own limit.
            context.ticks = 0;
            // SAFETY: the `Cpu` lends the stepper for exactly as long as it is in the context.
            unsafe { stepper.as_mut() }.on_trap(saved)
        }
        (Signal::SIGSYS, _) => {
            // The kernel reads only eax.
            let number = register(libc::REG_RAX) & u64::from(u32::MAX);
            Some(Ending::SystemCall { number, at: at - SYSCALL_BYTES })
        }
        _ => {
            let (signal, vector) = (signal as c_int, register(libc::REG_TRAPNO) as u8);
            // SAFETY: the remaining signals are faults, whose information has an address.
            Some(Ending::Fault { signal, vector, at, accessed: unsafe { info.si_addr() } as u64 })
        }
    }
}

/// Resumes in the glue, which captures the subject's registers as it does at an exit.
fn abandon(saved: &mut libc::mcontext_t, context: &mut Context, ending: Ending) {
    context.abandoned.get_or_insert(ending);
    context.with_floats = 1;
    let segments = &mut saved.gregs[libc::REG_CSGSFS as usize];
    *segments = *segments & !0xffff | i64::from(Mode::Long.code_segment());
    saved.gregs[libc::REG_EFL as usize] &= !i64::from(TRAP_FLAG);
    saved.gregs[libc::REG_RIP as usize] = context.abandon as i64;
    // SAFETY: the kernel points this at the saved floating-point state, or at nothing.
    if let Some(floats) = unsafe { saved.fpregs.as_mut() } {
        // A pending x87 exception would be raised again in the glue.
        floats.swd &= 0x7f00;
    }
}

/// Gives a signal that the host's own code raised to the earlier handler, or else dies of it.
///
/// # Safety
/// The arguments must be those that the kernel gave to a handler.
unsafe fn pass_on(signal: Signal, info: *mut libc::siginfo_t, saved: *mut c_void) {
    let index = HANDLED.iter().position(|&handled| handled == signal);
    match PREVIOUS.get().zip(index).map(|(handlers, index)| handlers[index]) {
        Some(SigHandler::SigAction(handler)) => handler(signal as c_int, info, saved),
        Some(SigHandler::Handler(handler)) => handler(signal as c_int),
        _ => {
            // SAFETY: the default action runs no code of ours.
            unsafe { signal::signal(signal, SigHandler::SigDfl) }.ok();
            signal::raise(signal).ok();
        }
    }
}
