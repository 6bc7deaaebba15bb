//! Copies the model's scene into real memory, runs a frame on it, and shows the result to the
//! oracle.
//!
//! Memory that no frame may write is read-only and costs nothing to check: the heap, the stacks
//! beyond their live parts, and the register table past `CurrentNursery`.

use std::collections::HashSet;
use std::io;
use std::ops::Range;

use callcheck_model::ghci::{Case, Cell, Environment, Exit, Frame, Routine, Rule, Scene, State};
use callcheck_native::disassembly::{is_computed_jump, minds_interrupts};
use callcheck_native::emit::ghci::specialised::{Operation, Specialiser};
use callcheck_native::emit::ghci::{INTERPRETER, TSO_SPILL_WORDS_OFFSET};
use callcheck_native::host::cpu::interrupt::Stepping;
use callcheck_native::host::cpu::{Cpu, Ending, Entry, FloatControl, Mode};
use callcheck_native::host::memory::{Data, PAGE, Region};
use callcheck_native::host::program::Image;

use super::fault::Fault;
use super::frames::Frames;
use crate::machine::Outcome;

const TABLE_CELLS: usize = 4;
const C_STACK_BYTES: usize = 64 << 10;

/// The machine on which one thread runs one subject.
pub struct Executor {
    pub(super) cpu: Cpu,
    pub(super) image: Image,
    pub(super) scene: Scene,
    pub(super) memory: Memory,
    pub(super) specialiser: Option<Specialiser>,
    runnable: [bool; Routine::COUNT],
    /// Routines that no signal can disturb, which therefore need no stepping.
    sheltered: [bool; Routine::COUNT],
    /// The computed jumps that have been seen to leave the subject.
    leaving: HashSet<u64>,
    /// Where the last step was entered.
    pub(super) entry: u64,
    /// Why the last case did not pass.
    pub(super) stop: Option<Stop>,
}

pub(super) struct Memory {
    stack: Data,
    c_stack: Data,
    table: Data,
    thread: Data,
    heap: Data,
}

/// The step at which a case ended early.
#[derive(Clone, Copy)]
pub(super) struct Stop {
    pub step: usize,
    /// None if the subject has no frame for it.
    pub ending: Option<Ending>,
    pub was_interrupted: bool,
}

/// Which steps to run an instruction at a time, and what to do between instructions.
#[derive(Clone, Default)]
pub(super) struct Scrutiny {
    /// None for each step that a signal might disturb.
    pub step: Option<usize>,
    pub interrupt_at: Range<usize>,
    pub watch: Option<u64>,
}

impl Memory {
    fn new() -> io::Result<Self> {
        let data = |bytes| Data::within(Region::High, bytes);
        Ok(Self {
            stack: data(8 * Environment::STACK_WORDS)?,
            c_stack: data(C_STACK_BYTES)?,
            table: data(PAGE)?,
            thread: data(PAGE)?,
            heap: data(0)?,
        })
    }

    /// Each cell is among the last writable words of its memory.
    pub fn address_of(&self, cell: Cell) -> u64 {
        match cell {
            Cell::TupleSpillWords => self.thread.addresses().end - 8,
            Cell::AboveSpillArea => self.c_stack.addresses().end - 8,
            _ => self.table.addresses().end - 8 * (TABLE_CELLS - cell as usize) as u64,
        }
    }

    #[inline]
    fn cells(&self) -> [u64; Cell::ALL.len()] {
        let [a, b, c, d] = *self.table.words().last_chunk().unwrap();
        [a, b, c, d, self.thread.words()[PAGE / 8 - 1], self.c_stack.words()[C_STACK_BYTES / 8 - 1]]
    }

    #[inline]
    fn set_cells(&mut self, [a, b, c, d, spill_words, saved]: [u64; Cell::ALL.len()]) {
        *self.table.words_mut().last_chunk_mut().unwrap() = [a, b, c, d];
        self.thread.words_mut()[PAGE / 8 - 1] = spill_words;
        self.c_stack.words_mut()[C_STACK_BYTES / 8 - 1] = saved;
    }

    /// The rule that a write to `address` breaks, with the name of the memory.
    pub fn guarding(&self, address: u64) -> Option<(Rule, &'static str)> {
        let guarded = [
            (&self.stack, Rule::LiveStack, "the STG stack, far above its frame"),
            (&self.c_stack, Rule::CStack, "the C stack, above the spill area"),
            (&self.table, Rule::PinnedRegister, "the register table, past CurrentNursery"),
            (&self.thread, Rule::PinnedRegister, "the thread object"),
            (&self.heap, Rule::Heap, "the heap"),
        ];
        let found = guarded.into_iter().find(|it| it.0.read_only_addresses().contains(&address));
        found.map(|(_, rule, name)| (rule, name))
    }

    /// The word at `address`, if that is on a stack.
    pub fn read(&self, address: u64) -> Option<u64> {
        [&self.stack, &self.c_stack].into_iter().find_map(|data| {
            let offset = address.checked_sub(data.addresses().start)?;
            Some(u64::from_le_bytes(*data.bytes().get(offset as usize..)?.first_chunk()?))
        })
    }
}

impl Executor {
    pub(super) fn new(frames: &Frames) -> io::Result<Self> {
        let (cpu, memory, version) = (Cpu::new()?, Memory::new()?, frames.repertoire.version);
        let routines = Vec::from_iter(Routine::all(version));
        let symbols = Vec::from_iter(routines.iter().map(|routine| routine.symbol()));
        let exits = [0, 1, 2].map(|exit| cpu.exit_address(Mode::Long, exit));
        let image = frames.program.map(INTERPRETER, &exits, &symbols)?;
        let (mut info, mut runnable) = ([0; Routine::COUNT], [false; Routine::COUNT]);
        for (routine, symbol) in routines.into_iter().zip(&symbols) {
            // A frame that the subject never mentions still needs an info pointer of its own.
            let absent = memory.heap.addresses().end + 8 * routine.index() as u64;
            info[routine.index()] = image.address_of(symbol).unwrap_or(absent);
            runnable[routine.index()] = frames.repertoire.has(routine);
        }
        let scene = Scene::new(Environment {
            version,
            profiling: frames.profiling,
            stack: memory.stack.addresses().start,
            rsp: memory.address_of(Cell::AboveSpillArea) - Cell::SPILL_AREA_BYTES,
            base_reg: memory.address_of(Cell::HpLim) - Cell::HP_LIM_OFFSET,
            hp: memory.heap.addresses().end + PAGE as u64,
            tso: memory.address_of(Cell::TupleSpillWords) - TSO_SPILL_WORDS_OFFSET as u64,
            exits: std::array::from_fn(|exit| image.landings[exit]),
            info,
        });
        Ok(Self {
            specialiser: frames.is_specialised.then(Specialiser::new).transpose()?,
            sheltered: [false; Routine::COUNT],
            leaving: HashSet::new(),
            entry: 0,
            stop: None,
            cpu,
            image,
            scene,
            memory,
            runnable,
        })
    }

    #[inline]
    pub(super) fn run(&mut self, case: &Case) -> Outcome {
        self.stop = self.play(case, None);
        if case.interrupted && self.stop.is_none() {
            let everywhere = Scrutiny { interrupt_at: 0..usize::MAX, ..Scrutiny::default() };
            self.stop = self.scrutinise(case, &everywhere);
        }
        match self.stop {
            None => Outcome::Agrees,
            Some(stop) => Fault::of(self, stop).outcome(self, stop),
        }
    }

    #[inline(never)]
    pub(super) fn scrutinise(&mut self, case: &Case, scrutiny: &Scrutiny) -> Option<Stop> {
        self.play(case, Some(scrutiny))
    }

    #[inline(always)]
    fn play(&mut self, case: &Case, scrutiny: Option<&Scrutiny>) -> Option<Stop> {
        let unrunnable = |step| Some(Stop { step, ending: None, was_interrupted: false });
        if self.scene.begin(case, self.memory.stack.words_mut()).is_none() {
            return unrunnable(0);
        }
        for step in 0.. {
            let routine = self.scene.geometry().routine.index();
            if !self.runnable[routine] {
                return unrunnable(step);
            }
            let scrutiny = scrutiny.filter(|it| match it.step {
                Some(wanted) => wanted == step,
                None => !self.is_sheltered(routine),
            });
            let ending = self.enter(scrutiny);
            let after = self.after(ending);
            if !self.scene.agrees(&after) {
                let was_interrupted = scrutiny.is_some_and(|it| !it.interrupt_at.is_empty());
                return Some(Stop { step, ending: Some(ending), was_interrupted });
            }
            if scrutiny.is_some() {
                let code = self.image.disassembler();
                let mut traced = self.cpu.trace().iter().map(|boundary| boundary.address);
                self.leaving.extend(traced.rfind(|&address| code.decode(address).is_some()));
            }
            let Some(next) = case.steps.get(step + 1) else { break };
            let (registers, cells) = (self.cpu.registers(), self.memory.cells());
            let registers = (&registers.gprs, &registers.xmms);
            self.scene.advance(next, registers, cells, self.memory.stack.words_mut());
        }
        self.scene.finish();
        None
    }

    #[inline(always)]
    fn enter(&mut self, scrutiny: Option<&Scrutiny>) -> Ending {
        let before = self.scene.before();
        self.memory.set_cells(before.cells);
        self.entry = match &mut self.specialiser {
            Some(specialiser) => specialise(specialiser, &self.scene).unwrap_or(before.control),
            None => before.control,
        };
        let entry = Entry {
            address: self.entry,
            mode: Mode::Long,
            gprs: before.gprs,
            xmms: before.xmms,
            float_control: FloatControl { mxcsr: before.mxcsr, x87: before.x87_control },
        };
        let Some(scrutiny) = scrutiny else { return self.cpu.run(&entry) };
        let Memory { stack, c_stack, table, thread, .. } = &mut self.memory;
        let stepping = Stepping {
            memory: &[stack, c_stack, table, thread],
            red_zone: Cell::RED_ZONE_BYTES,
            interrupt_at: scrutiny.interrupt_at.clone(),
            watch: scrutiny.watch,
        };
        let specialised = self.specialiser.as_ref().filter(|_| self.entry != before.control);
        self.cpu.run_displaced(
            &entry,
            stepping,
            specialised.map_or(&self.image.code, |it| it.code()),
        )
    }

    /// The machine as the last step left it. Control is nowhere unless it took an exit.
    #[inline(always)]
    pub(super) fn after(&self, ending: Ending) -> State<'_> {
        let (registers, exits) = (self.cpu.registers(), &self.scene.environment().exits);
        State {
            control: match ending {
                Ending::Exit(exit) => exits.get(exit).copied().unwrap_or_default(),
                Ending::Fault { at, .. } if Some(at) == self.image.halt() => {
                    exits[Exit::Interpreter as usize]
                }
                _ => 0,
            },
            gprs: &registers.gprs,
            xmms: &registers.xmms,
            stack: self.memory.stack.words(),
            cells: self.memory.cells(),
            flags: registers.flags,
            mxcsr: registers.float_control.mxcsr,
            x87_control: registers.float_control.x87,
            x87_in_use: registers.x87_in_use != 0,
        }
    }

    /// Whether all the code that a routine can reach is known, and out of a signal's way.
    /// Specialised code is new for each word, so it is never known.
    fn is_sheltered(&mut self, routine: usize) -> bool {
        if !self.sheltered[routine] && self.specialiser.is_none() {
            let entry = self.scene.environment().info[routine];
            let reached =
                self.image.disassembler().reachable([entry], self.image.halt().as_slice());
            self.sheltered[routine] = reached.iter().all(|(address, instruction)| {
                !minds_interrupts(instruction, Cell::RED_ZONE_BYTES)
                    && (!is_computed_jump(instruction) || self.leaving.contains(address))
            });
        }
        self.sheltered[routine]
    }
}

/// Assembles the current step, unless it is a single-value frame, which has no word.
fn specialise(specialiser: &mut Specialiser, scene: &Scene) -> Option<u64> {
    let (at, environment) = (scene.geometry(), scene.environment());
    let operation = match at.frame {
        Frame::RetT => Operation::Return,
        Frame::Primcall => Operation::Primcall,
        Frame::CtoiT => Operation::Receive {
            ret_t: environment.info[Frame::RetT.index()],
            interpreter: environment.exits[Exit::Interpreter as usize],
        },
        Frame::Ret(_) | Frame::Ctoi(_) => return None,
    };
    Some(specialiser.assemble(operation, at.cargo.call_info.0 as u32))
}
