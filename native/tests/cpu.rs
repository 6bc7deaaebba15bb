//! The executor and the worker, on hand-assembled bytes.

use std::cell::Cell;
use std::os::unix::process::ExitStatusExt;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use callcheck_native::host::cpu::interrupt::{Method, POISON, Stepping};
use callcheck_native::host::cpu::{Cpu, Ending, Entry, FloatControl, Mode};
use callcheck_native::host::memory::{Code, Data};
use callcheck_native::host::worker::{Reply, Worker};

const RAX: usize = 0;
const RSP: usize = 4;
const RDI: usize = 7;
const JUMP_TO_RDI: [u8; 2] = [0xff, 0xe7];
const EXIT: usize = 3;

/// Runs `test` in a worker, and fails as it does.
fn in_worker(mut test: impl FnMut()) {
    let serve = |_: &[u8], _: &_| {
        test();
        Vec::new()
    };
    match Worker::spawn(serve).unwrap().ask(&[]) {
        Reply::Answer(_) => {}
        Reply::Panicked(why) => panic!("{why}"),
        Reply::Died { status, .. } => panic!("the worker died: {status}"),
    }
}

/// Runs `bytes` with rax at 41 and rdi at an exit, interrupted at every boundary or not at all.
fn run(bytes: &[u8], mode: Mode, interrupted: bool) -> (Ending, Cpu) {
    let (mut cpu, mut stack) = (Cpu::new().unwrap(), Data::new(8192).unwrap());
    let mut code = Code::new(64).unwrap();
    let address = code.addresses().start;
    code.write(address, &[bytes, &JUMP_TO_RDI].concat()).unwrap();
    let mut gprs = [0; 16];
    (gprs[RAX], gprs[RSP], gprs[RDI]) = (41, stack.addresses().end, cpu.exit_address(mode, EXIT));
    let float_control = FloatControl::DEFAULT;
    let entry = Entry { address, mode, gprs: &gprs, xmms: &[[0; 2]; 16], float_control };
    let ending = if interrupted {
        let memory = &mut [&mut stack];
        let stepping = Stepping { memory, red_zone: 0, interrupt_at: 0..99, watch: None };
        cpu.run_stepped(&entry, stepping, &code, &[])
    } else {
        cpu.run(&entry)
    };
    (ending, cpu)
}

#[test]
fn registers_go_in_and_come_out() {
    in_worker(|| {
        let inc_eax = [0xff, 0xc0];
        let (ending, cpu) = run(&inc_eax, Mode::Long, false);
        assert_eq!((ending, cpu.registers().gprs[RAX]), (Ending::Exit(EXIT), 42));
        assert_eq!(cpu.registers().x87_in_use, 0);
    });
}

#[test]
fn a_fault_with_a_ruined_stack_pointer_is_an_ending() {
    in_worker(|| {
        let xor_esp_then_push = [0x31, 0xe4, 0x50];
        let (ending, cpu) = run(&xor_esp_then_push, Mode::Long, false);
        assert!(matches!(ending, Ending::Fault { signal: libc::SIGSEGV, .. }), "{ending:?}");
        assert_eq!(cpu.registers().gprs[RSP], 0);
    });
}

#[test]
fn a_loop_is_a_hang_stepped_or_not() {
    in_worker(|| {
        for stepped in [false, true] {
            assert!(matches!(run(&[0xeb, 0xfe], Mode::Long, stepped).0, Ending::Hang { .. }));
        }
    });
}

#[test]
fn an_interrupt_destroys_what_lies_below_the_stack_pointer() {
    in_worker(|| {
        let store_then_load = [0x89, 0x44, 0x24, 0xfc, 0x8b, 0x44, 0x24, 0xfc];
        assert_eq!(run(&store_then_load, Mode::Long, false).1.registers().gprs[RAX], 41);
        let (ending, cpu) = run(&store_then_load, Mode::Long, true);
        assert_eq!((ending, cpu.trace().len()), (Ending::Exit(EXIT), 4));
        assert_eq!(cpu.registers().gprs[RAX], u32::from_ne_bytes([POISON; 4]).into());
    });
}

fn modes() -> Vec<Mode> {
    if Mode::Compatibility.is_available().unwrap() {
        return vec![Mode::Long, Mode::Compatibility];
    }
    eprintln!("not run in compatibility mode, which this kernel lacks");
    vec![Mode::Long]
}

#[test]
fn compatibility_mode_has_its_own_instructions() {
    let modes = modes();
    in_worker(|| {
        // In long mode the first byte is a prefix, and the pair does nothing.
        let inc_eax_then_nop = [0x40, 0x90];
        for (mode, rax) in modes.iter().copied().zip([41, 42]) {
            let (ending, cpu) = run(&inc_eax_then_nop, mode, false);
            assert_eq!((ending, cpu.registers().gprs[RAX] as u32), (Ending::Exit(EXIT), rax));
        }
    });
}

#[test]
fn a_run_resumes_with_the_flags_that_it_is_given() {
    let modes = modes();
    in_worker(|| {
        let (mut cpu, float_control) = (Cpu::new().unwrap(), FloatControl::DEFAULT);
        for (mode, flags) in
            modes.iter().copied().flat_map(|it| [0, 0x801, 0x4d4].map(|flags| (it, flags)))
        {
            let address = cpu.exit_address(mode, EXIT);
            let entry = Entry { address, mode, gprs: &[0; 16], xmms: &[[0; 2]; 16], float_control };
            assert_eq!(cpu.resume(&entry, flags), Ending::Exit(EXIT));
            assert_eq!(cpu.registers().flags & 0xcd5, flags);
            cpu.registers_mut().flags ^= 1;
            assert_eq!(cpu.proceed(address, mode), Ending::Exit(EXIT));
            assert_eq!(cpu.registers().flags & 0xcd5, flags ^ 1);
        }
    });
}

#[test]
fn displaced_steps_reach_the_boundaries_that_traps_do() {
    let modes = modes();
    in_worker(|| {
        // They start with rsi in the stack and rbx at an exit.
        let programs: [&[u8]; 9] = [
            // A counted loop that pushes.
            &[0xb1, 3, 0x50, 0xfe, 0xc9, 0x75, 0xfb],
            // A call, a return that releases a word, and a jump over both.
            &[0x50, 0xe8, 2, 0, 0, 0, 0xeb, 3, 0xc2, 8, 0],
            // A jump through the stack.
            &[0x53, 0xff, 0x24, 0x24],
            // Three words stored downwards by REP, and then none.
            &[0x56, 0x5f, 0xb1, 3, 0xfd, 0xf3, 0xab, 0xf3, 0xab, 0xfc],
            // A word that waits in an xmm register, and one that waits below the stack pointer.
            &[0x66, 0x0f, 0x6e, 0xc8, 0x50, 0x59, 0x8b, 0x54, 0x24, 0xfc, 0x66, 0x0f, 0x7e, 0xcd],
            // The x87 stack, which only the trap flag can follow.
            &[0x50, 0xd9, 0xe8, 0xd9, 0x1c, 0x24, 0x59],
            // In long mode, a RIP-relative address and load, into registers that a copy might borrow.
            &[0x90, 0x48, 0x8d, 0x35, 0xf0, 0xff, 0xff, 0xff, 0x8b, 0x3d, 0xf8, 0xff, 0xff, 0xff],
            // In long mode, a jump through a word that RIP locates.
            &[0x90, 0x90, 0x89, 0x1d, 0x18, 0, 0, 0, 0xff, 0x25, 0x12, 0, 0, 0],
            // A wild jump.
            &[0x50, 0xff, 0xe0],
        ];
        let (mut cpu, mut stack) = (Cpu::new().unwrap(), Data::new(8192).unwrap());
        let mut code = Code::new(64).unwrap();
        let (address, top) = (code.addresses().start, stack.addresses().end);
        for (mode, program) in
            modes.iter().copied().flat_map(|it| programs.map(|program| (it, program)))
        {
            let jump_to_rbx = [0xff, 0xe3];
            code.write(address, &[program, &jump_to_rbx].concat()).unwrap();
            let mut gprs = [0; 16];
            gprs[..8].copy_from_slice(&[
                41,
                0,
                0,
                cpu.exit_address(mode, EXIT),
                top - 64,
                0,
                top - 8,
                0,
            ]);
            let float_control = FloatControl::DEFAULT;
            let entry = Entry { address, mode, gprs: &gprs, xmms: &[[0; 2]; 16], float_control };
            let [trapped, displaced] = [Method::Trap, Method::Displace].map(|method| {
                stack.bytes_mut().fill(0);
                let stepping = Stepping {
                    memory: &mut [&mut stack],
                    red_zone: 0,
                    interrupt_at: 0..99,
                    watch: None,
                };
                let ending = cpu.resume_stepped(&entry, 0, stepping, method, &code);
                (ending, cpu.trace().to_vec(), stack.bytes().to_vec())
            });
            assert!(trapped.1.len() > 2);
            assert!(trapped == displaced, "{mode:?} {program:x?}: {:x?}", (trapped.0, displaced.0));
        }
    });
}

#[test]
fn a_worker_can_open_no_file_and_no_socket() {
    let mut worker = Worker::spawn(|_, _| {
        let file = std::fs::File::open(env!("CARGO_MANIFEST_PATH")).is_ok();
        vec![file.into(), std::os::unix::net::UnixDatagram::unbound().is_ok().into()]
    })
    .unwrap();
    assert!(matches!(worker.ask(&[]), Reply::Answer(opened) if opened == [0, 0]));
}

#[test]
fn a_worker_that_dies_says_how_far_it_came() {
    let mut worker = Worker::spawn(|_, progress| {
        progress.set(7);
        std::process::abort()
    })
    .unwrap();
    assert!(
        matches!(worker.ask(&[]), Reply::Died { progress: 7, status } if status.signal().is_some())
    );
}

#[test]
#[cfg_attr(feature = "unsound-in-process", ignore = "needs `cargo test -p callcheck-native`")]
#[should_panic = "runs only in a worker"]
fn code_does_not_run_outside_a_worker() {
    run(&[], Mode::Long, false);
}

#[test]
fn a_worker_that_waits_for_a_lock_of_its_parent_ends_at_once_and_blames_no_subject() {
    let lock = Mutex::new(Vec::new());
    let _held = lock.lock().unwrap();
    let mut worker = Worker::spawn(|_, _| lock.lock().unwrap().clone()).unwrap();
    assert!(matches!(worker.ask(&[]), Reply::Panicked(why) if why.contains("lock")));
}

#[test]
fn a_worker_that_never_starts_is_given_up() {
    thread_local!(static STALLS: Cell<bool> = const { Cell::new(false) });
    extern "C" fn after_fork() {
        if STALLS.get() {
            std::thread::sleep(Duration::from_secs(60));
        }
    }
    // SAFETY: the handler only reads a thread-local and sleeps.
    unsafe { libc::pthread_atfork(None, None, Some(after_fork)) };
    STALLS.set(true);
    let started = Instant::now();
    let error = Worker::spawn(|_, _| Vec::new()).err().unwrap();
    STALLS.set(false);
    assert_eq!(error.to_string(), "cannot start a worker: timed out");
    assert!(started.elapsed() < Duration::from_secs(30));
}
