//! Turns a subject's faults and hangs into endings.
//!
//! The handler runs on a stack of its own, since the subject's may be ruined. A signal raised by
//! the host's code goes to the handler that was there before, which may be libFuzzer's.
//!
//! Hangs are found by a timer on the thread's CPU clock, so a busy machine cannot cause one.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::{io, mem, ptr};

use super::glue::TRAP_FLAG;
use super::{Context, Ending, Mode, RUNNING};
use crate::host::memory::Data;
use crate::host::process::check;

const TICK: c_int = libc::SIGVTALRM;
const HANDLED: [c_int; 7] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS, TICK];
const TICK_NANOSECONDS: i64 = 4_000_000;
/// A run that sees this many ticks has had two whole periods, 100,000 times what a frame needs.
const TICKS_TO_HANG: u32 = 3;
const HANDLER_STACK_BYTES: usize = 256 << 10;
const SYSCALL_BYTES: u64 = 2;

static PREVIOUS: OnceLock<[libc::sigaction; HANDLED.len()]> = OnceLock::new();

/// A thread's timer and signal stack.
struct Watch {
    timer: libc::timer_t,
    _stack: Data,
}

thread_local! {
    static PREPARED: Cell<bool> = const { Cell::new(false) };
    static WATCH: Cell<Option<Watch>> = const { Cell::new(None) };
}

#[inline]
pub(super) fn prepare_thread_once() {
    if !PREPARED.get() {
        prepare_thread().expect("the kernel refused a signal stack or a CPU timer");
    }
}

/// Readies this thread to run subjects. A forked child must call it, as timers are not inherited.
#[cold]
pub(crate) fn prepare_thread() -> io::Result<()> {
    PREVIOUS.get_or_init(install_handlers);
    let mut stack = Data::new(HANDLER_STACK_BYTES)?;
    let ss_sp = stack.bytes_mut().as_mut_ptr().cast();
    let period = libc::timespec { tv_sec: 0, tv_nsec: TICK_NANOSECONDS };
    let schedule = libc::itimerspec { it_interval: period, it_value: period };
    let mut timer = ptr::null_mut();
    // SAFETY: every pointer is to a live local, and all-zero C structures are valid. The stack
    // stays mapped until `Watch` has withdrawn it.
    unsafe {
        let mut event: libc::sigevent = mem::zeroed();
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_signo = TICK;
        event.sigev_notify_thread_id = libc::gettid();
        check(libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer))?;
        let stack = libc::stack_t { ss_sp, ss_flags: 0, ss_size: HANDLER_STACK_BYTES };
        check(libc::sigaltstack(&stack, ptr::null_mut()))?;
        check(libc::timer_settime(timer, 0, &schedule, ptr::null_mut()))?;
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &handled_set(), ptr::null_mut());
    }
    // An earlier watch came through a fork. Dropping it would undo the one just made.
    mem::forget(WATCH.replace(Some(Watch { timer, _stack: stack })));
    PREPARED.set(true);
    Ok(())
}

impl Drop for Watch {
    fn drop(&mut self) {
        let none = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
        // SAFETY: the timer is this thread's own, and no handler is running on the stack.
        unsafe {
            libc::timer_delete(self.timer);
            libc::sigaltstack(&none, ptr::null_mut());
        }
    }
}

fn handled_set() -> libc::sigset_t {
    // SAFETY: an all-zero set is the empty set, and the signals are valid.
    unsafe {
        let mut set = mem::zeroed();
        for signal in HANDLED {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

fn install_handlers() -> [libc::sigaction; HANDLED.len()] {
    // SAFETY: all-zero actions are valid, `handle` has the signature that SA_SIGINFO requires,
    // and the other handlers are only moved to the signal stack.
    unsafe {
        // The host's own handlers, such as libFuzzer's alarm, must stay off a subject's stack.
        for signal in 1..libc::SIGRTMIN() {
            let mut action: libc::sigaction = mem::zeroed();
            if libc::sigaction(signal, ptr::null(), &mut action) == 0
                && action.sa_sigaction > libc::SIG_IGN
            {
                action.sa_flags |= libc::SA_ONSTACK;
                libc::sigaction(signal, &action, ptr::null_mut());
            }
        }
        let mut ours: libc::sigaction = mem::zeroed();
        ours.sa_sigaction = handle as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
        ours.sa_mask = handled_set();
        HANDLED.map(|signal| {
            let mut previous = mem::zeroed();
            libc::sigaction(signal, &ours, &mut previous);
            previous
        })
    }
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, machine: *mut c_void) {
    // SAFETY: the host's code expects alignment checks off, and the kernel leaves the subject's
    // setting in force. Only that flag changes.
    unsafe { std::arch::asm!("pushfq", "btr qword ptr [rsp], 18", "popfq") };
    // SAFETY: the kernel passes valid pointers. A context in `RUNNING` is live, and the code that
    // we interrupted holds no reference to it.
    unsafe {
        match RUNNING.get().map(|mut context| context.as_mut()).filter(|it| it.host_rsp != 0) {
            Some(context) => {
                let machine = &mut (*machine.cast::<libc::ucontext_t>()).uc_mcontext;
                if let Some(ending) = ending(signal, &*info, machine, context) {
                    abandon(machine, context, ending);
                }
            }
            None if signal == TICK => {}
            None => pass_on(signal, info, machine),
        }
    }
}

/// How `signal` ends the run, if it does.
fn ending(
    signal: c_int,
    info: &libc::siginfo_t,
    machine: &mut libc::mcontext_t,
    context: &mut Context,
) -> Option<Ending> {
    let register = |index: c_int| machine.gregs[index as usize] as u64;
    let at = register(libc::REG_RIP);
    match (signal, context.stepper) {
        (TICK, _) => {
            context.ticks += 1;
            (context.ticks >= TICKS_TO_HANG).then_some(Ending::Hang { at })
        }
        (libc::SIGTRAP, Some(mut stepper)) if info.si_code == libc::TRAP_TRACE => {
            // Stepping is slow, and has its own limit.
            context.ticks = 0;
            // SAFETY: the `Cpu` lends the stepper for exactly as long as it is in the context.
            unsafe { stepper.as_mut() }.on_trap(machine)
        }
        (libc::SIGSYS, _) => {
            Some(Ending::SystemCall { number: register(libc::REG_RAX), at: at - SYSCALL_BYTES })
        }
        _ => {
            let vector = register(libc::REG_TRAPNO) as u8;
            // SAFETY: the remaining signals are faults, whose information has an address.
            Some(Ending::Fault { signal, vector, at, accessed: unsafe { info.si_addr() } as u64 })
        }
    }
}

/// Resumes in the glue, which captures the subject's registers as it does at an exit.
fn abandon(machine: &mut libc::mcontext_t, context: &mut Context, ending: Ending) {
    context.abandoned.get_or_insert(ending);
    context.with_floats = 1;
    let segments = &mut machine.gregs[libc::REG_CSGSFS as usize];
    *segments = *segments & !0xffff | i64::from(Mode::Long.code_segment());
    machine.gregs[libc::REG_EFL as usize] &= !i64::from(TRAP_FLAG);
    machine.gregs[libc::REG_RIP as usize] = context.abandon as i64;
    // SAFETY: the kernel points this at the saved floating-point state, or at nothing.
    if let Some(floats) = unsafe { machine.fpregs.as_mut() } {
        // A pending x87 exception would be raised again in the glue.
        floats.swd &= 0x7f00;
    }
}

/// # Safety
/// The arguments must be those that the kernel gave to a handler.
unsafe fn pass_on(signal: c_int, info: *mut libc::siginfo_t, machine: *mut c_void) {
    type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    let index = HANDLED.iter().position(|&handled| handled == signal);
    let previous = PREVIOUS.get().zip(index).map(|(actions, index)| actions[index].sa_sigaction);
    // SAFETY: the address was registered as a handler for this signal, and in this ABI one that
    // takes only the number ignores the other two arguments.
    unsafe {
        match previous.filter(|&handler| handler > libc::SIG_IGN) {
            Some(handler) => mem::transmute::<usize, Handler>(handler)(signal, info, machine),
            None => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
    }
}
