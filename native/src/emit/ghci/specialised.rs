//! Straight-line frames for one `call_info` word. Every displacement is worked out in advance, and
//! Sp moves once.

use std::io;

use dynasmrt::{DynasmApi, SimpleAssembler, dynasm};

use crate::host::memory::{Code, Region};

/// The frames that take a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// `stg_ret_t`.
    Return,
    /// `stg_primcall`.
    Primcall,
    /// `stg_ctoi_tN`, which needs the addresses of `stg_ret_t_info` and of the interpreter.
    Receive {
        /// The info pointer of the frame that it builds.
        ret_t: u64,
        /// Where it goes then.
        interpreter: u64,
    },
}

/// The most bytes that one frame takes.
const SLOT_BYTES: u64 = 192;
/// Overwriting code that has just run stalls the processor, so frames take turns in a ring.
const SLOTS: u64 = 2048;

/// Assembles frames into memory that it reuses.
pub struct Specialiser {
    ops: SimpleAssembler,
    code: Code,
    assembled: u64,
}

impl Specialiser {
    /// Maps the memory.
    pub fn new() -> io::Result<Self> {
        let code = Code::within(Region::High, (SLOTS * SLOT_BYTES) as usize)?;
        Ok(Self { ops: SimpleAssembler::new(), code, assembled: 0 })
    }

    /// The memory in which frames are put.
    pub fn code(&self) -> &Code {
        &self.code
    }

    /// Assembles `operation` for a GHC 9 word, and returns its address.
    pub fn assemble(&mut self, operation: Operation, call_info: u32) -> u64 {
        let ops = &mut self.ops;
        ops.ops.clear();
        let register_bytes = 8 * (call_info & 0xfff).count_ones() as i32;
        let spill_bytes = 8 * (call_info >> 24) as i32;
        match operation {
            Operation::Return => {
                load(ops, call_info, 24);
                dynasm!(ops; .arch x64; add rbp, 24 + register_bytes; jmp QWORD [rbp + spill_bytes]);
            }
            Operation::Primcall => {
                load(ops, call_info, 32);
                dynasm!(ops; .arch x64; mov r11, [rbp + 24]; add rbp, 32 + register_bytes; jmp r11);
            }
            Operation::Receive { ret_t, interpreter } => {
                dynasm!(ops; .arch x64; mov r10, [rbp + spill_bytes + 24]; sub rbp, 24 + register_bytes);
                store(ops, call_info, 24);
                dynasm!(ops; .arch x64
                    ; mov r11, QWORD ret_t as i64
                    ; mov [rbp], r11
                    ; mov [rbp + 8], r10
                    ; mov QWORD [rbp + 16], call_info as i32
                    ; mov r11, QWORD interpreter as i64
                    ; jmp r11
                );
            }
        }
        self.assembled += 1;
        let address = self.code.addresses().start + self.assembled % SLOTS * SLOT_BYTES;
        self.code.write(address, &ops.ops).expect("unsealed code needs no system call");
        address
    }
}

/// Each active bit with the displacement of its word, which the active bits below it decide.
fn words(call_info: u32, first: i8) -> impl Iterator<Item = (u8, i8)> {
    let displacement = move |bit: u8| first + 8 * (call_info & ((1 << bit) - 1)).count_ones() as i8;
    (0..12).filter(move |bit| call_info >> bit & 1 == 1).map(move |bit| (bit, displacement(bit)))
}

fn load(ops: &mut SimpleAssembler, call_info: u32, first: i8) {
    for (bit, at) in words(call_info, first) {
        match bit {
            0 => dynasm!(ops; .arch x64; mov rbx, [BYTE rbp + at]),
            1 => dynasm!(ops; .arch x64; mov r14, [BYTE rbp + at]),
            2 => dynasm!(ops; .arch x64; mov rsi, [BYTE rbp + at]),
            3 => dynasm!(ops; .arch x64; mov rdi, [BYTE rbp + at]),
            4 => dynasm!(ops; .arch x64; mov r8, [BYTE rbp + at]),
            5 => dynasm!(ops; .arch x64; mov r9, [BYTE rbp + at]),
            _ => dynasm!(ops; .arch x64; movq Rx(bit - 5), QWORD [BYTE rbp + at]),
        }
    }
}

fn store(ops: &mut SimpleAssembler, call_info: u32, first: i8) {
    for (bit, at) in words(call_info, first) {
        match bit {
            0 => dynasm!(ops; .arch x64; mov [BYTE rbp + at], rbx),
            1 => dynasm!(ops; .arch x64; mov [BYTE rbp + at], r14),
            2 => dynasm!(ops; .arch x64; mov [BYTE rbp + at], rsi),
            3 => dynasm!(ops; .arch x64; mov [BYTE rbp + at], rdi),
            4 => dynasm!(ops; .arch x64; mov [BYTE rbp + at], r8),
            5 => dynasm!(ops; .arch x64; mov [BYTE rbp + at], r9),
            _ => dynasm!(ops; .arch x64; movq QWORD [BYTE rbp + at], Rx(bit - 5)),
        }
    }
}
