//! The executor and the worker, on hand-assembled bytes.

use std::os::unix::process::ExitStatusExt;

use callcheck_native::cpu::interrupt::{POISON, Stepping};
use callcheck_native::cpu::{Cpu, Ending, Entry, FloatControl, Mode};
use callcheck_native::memory::{Code, Data};
use callcheck_native::worker::{Reply, Worker};

const RAX: usize = 0;
const RSP: usize = 4;
const RDI: usize = 7;
const JUMP_TO_RDI: [u8; 2] = [0xff, 0xe7];
const EXIT: usize = 3;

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
        let memory = &[&mut stack];
        cpu.run_stepped(&entry, Stepping { memory, red_zone: 0, interrupt_at: 0..99, watch: None })
    } else {
        cpu.run(&entry)
    };
    (ending, cpu)
}

#[test]
fn registers_go_in_and_come_out() {
    let inc_eax = [0xff, 0xc0];
    let (ending, cpu) = run(&inc_eax, Mode::Long, false);
    assert_eq!((ending, cpu.registers().gprs[RAX]), (Ending::Exit(EXIT), 42));
    assert_eq!(cpu.registers().x87_in_use, 0);
}

#[test]
fn a_fault_with_a_ruined_stack_pointer_is_an_ending() {
    let xor_esp_then_push = [0x31, 0xe4, 0x50];
    let (ending, cpu) = run(&xor_esp_then_push, Mode::Long, false);
    assert!(matches!(ending, Ending::Fault { signal: libc::SIGSEGV, .. }), "{ending:?}");
    assert_eq!(cpu.registers().gprs[RSP], 0);
}

#[test]
fn a_loop_is_a_hang_stepped_or_not() {
    for stepped in [false, true] {
        assert!(matches!(run(&[0xeb, 0xfe], Mode::Long, stepped).0, Ending::Hang { .. }));
    }
}

#[test]
fn an_interrupt_destroys_what_lies_below_the_stack_pointer() {
    let store_then_load = [0x89, 0x44, 0x24, 0xfc, 0x8b, 0x44, 0x24, 0xfc];
    assert_eq!(run(&store_then_load, Mode::Long, false).1.registers().gprs[RAX], 41);
    let (ending, cpu) = run(&store_then_load, Mode::Long, true);
    assert_eq!((ending, cpu.trace().len()), (Ending::Exit(EXIT), 4));
    assert_eq!(cpu.registers().gprs[RAX], u32::from_ne_bytes([POISON; 4]).into());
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
