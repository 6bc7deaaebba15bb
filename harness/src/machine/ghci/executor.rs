//! Copies the model's scene into real memory, runs a frame on it, and shows the result to the
//! oracle.

use std::io;
use std::ops::Range;

use callcheck_model::ghci::{Case, Cell, Exit, Frame, Routine, Scene, Setup, State};
use callcheck_native::disassembly::Disassembler;
use callcheck_native::emit::ghci::specialised::{Operation, Specialiser};
use callcheck_native::emit::ghci::{INTERPRETER, TSO_SPILL_WORDS_OFFSET};
use callcheck_native::host::binary::{Binary, Mapped};
use callcheck_native::host::cpu::interrupt::Stepping;
use callcheck_native::host::cpu::{Cpu, Ending, Entry, FloatControl, Mode};
use callcheck_native::host::memory::PAGE;

use super::inventory::Inventory;
use super::memory::Memory;

/// The stacks and registers with which one thread runs one subject.
pub struct Executor {
    pub(super) cpu: Cpu,
    pub(super) mapped: Mapped,
    pub(super) scene: Scene,
    pub(super) memory: Memory,
    pub(super) specialiser: Option<Specialiser>,
    /// Whether the subject has code for each routine that can be checked.
    runnable: [bool; Routine::COUNT],
    /// The routines whose absence is a finding.
    gaps: Vec<Routine>,
    /// Where the last step was entered.
    entry: u64,
    /// Why the last case did not pass.
    pub(super) failed: Option<FailedStep>,
}

/// The step at which a case ended early.
#[derive(Clone, Copy)]
pub(super) struct FailedStep {
    pub step: usize,
    /// None if the subject has no frame for it.
    pub ending: Option<Ending>,
    /// Whether the lack of that frame is a finding.
    pub is_gap: bool,
    pub was_interrupted: bool,
}

/// Which steps to run an instruction at a time, and what to do between instructions.
#[derive(Clone, Default)]
pub(super) struct Tracing {
    /// The step's position in the case. `None` stands for every step.
    pub step: Option<usize>,
    /// The boundaries between instructions at which a signal arrives, counted from 0 in each step.
    pub interrupt_at: Range<usize>,
    /// The address of a word to record at each boundary.
    pub watch: Option<u64>,
}

impl Executor {
    pub(super) fn new(
        binary: &Binary,
        Inventory { repertoire, gaps, .. }: &Inventory,
        profiling: bool,
        is_specialised: bool,
    ) -> io::Result<Self> {
        let (cpu, memory, version) = (Cpu::new()?, Memory::new()?, repertoire.version);
        let routines = Vec::from_iter(Routine::all(version));
        let symbols = Vec::from_iter(routines.iter().map(|routine| routine.symbol()));
        let exits = [0, 1, 2].map(|exit| cpu.exit_address(Mode::Long, exit));
        let mapped = binary.map(INTERPRETER, &exits, &symbols)?;
        let (mut info, mut runnable) = ([0; Routine::COUNT], [false; Routine::COUNT]);
        for (routine, symbol) in routines.into_iter().zip(&symbols) {
            // A frame that the subject never mentions still needs an info pointer of its own.
            let absent = memory.heap.addresses().end + 8 * routine.index() as u64;
            info[routine.index()] = mapped.address_of(symbol).unwrap_or(absent);
            runnable[routine.index()] = repertoire.has(routine) && !gaps.contains(&routine);
        }
        let scene = Scene::new(Setup {
            version,
            profiling,
            stack: memory.stack.addresses().start,
            rsp: memory.address_of(Cell::AboveSpillArea) - Cell::SPILL_AREA_BYTES,
            base_reg: memory.address_of(Cell::HpLim) - Cell::HP_LIM_OFFSET,
            hp: memory.heap.addresses().end + PAGE as u64,
            tso: memory.address_of(Cell::TupleSpillWords) - TSO_SPILL_WORDS_OFFSET as u64,
            exits: std::array::from_fn(|exit| mapped.landings[exit]),
            info,
        });
        Ok(Self {
            specialiser: is_specialised.then(Specialiser::new).transpose()?,
            gaps: gaps.clone(),
            entry: 0,
            failed: None,
            cpu,
            mapped,
            scene,
            memory,
            runnable,
        })
    }

    /// Runs `case`, and then again with a signal at every boundary if the case asks for that.
    #[inline]
    pub(super) fn run(&mut self, case: &Case) -> Option<FailedStep> {
        self.failed = self.play(case, None);
        if case.interrupted && self.failed.is_none() {
            let everywhere = Tracing { interrupt_at: 0..usize::MAX, ..Tracing::default() };
            self.failed = self.run_traced(case, &everywhere);
        }
        self.failed
    }

    #[inline(never)]
    pub(super) fn run_traced(&mut self, case: &Case, tracing: &Tracing) -> Option<FailedStep> {
        self.play(case, Some(tracing))
    }

    #[inline(always)]
    fn play(&mut self, case: &Case, tracing: Option<&Tracing>) -> Option<FailedStep> {
        let unrunnable =
            |step, is_gap| Some(FailedStep { step, ending: None, is_gap, was_interrupted: false });
        if self.scene.begin(case, self.memory.stack.words_mut()).is_none() {
            return unrunnable(0, false);
        }
        for step in 0.. {
            let routine = self.scene.geometry().routine;
            if !self.runnable[routine.index()] {
                return unrunnable(step, self.gaps.contains(&routine));
            }
            let tracing = tracing.filter(|it| it.step.is_none_or(|wanted| wanted == step));
            let ending = self.enter(tracing);
            let after = self.after(ending);
            if !self.scene.agrees(&after) {
                let was_interrupted = tracing.is_some_and(|it| !it.interrupt_at.is_empty());
                return Some(FailedStep {
                    step,
                    ending: Some(ending),
                    is_gap: false,
                    was_interrupted,
                });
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
    fn enter(&mut self, tracing: Option<&Tracing>) -> Ending {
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
        let Some(tracing) = tracing else { return self.cpu.run(&entry) };
        let Memory { stack, c_stack, table, thread, .. } = &mut self.memory;
        let stepping = Stepping {
            memory: &mut [stack, c_stack, table, thread],
            red_zone: Cell::RED_ZONE_BYTES,
            interrupt_at: tracing.interrupt_at.clone(),
            watch: tracing.watch,
        };
        let specialised = self.specialiser.as_ref().filter(|_| self.entry != before.control);
        let code = specialised.map_or(&self.mapped.code, |it| it.code());
        self.cpu.run_stepped(&entry, stepping, code, &self.mapped.landings)
    }

    /// The registers and memory as the last step left them. `control` is 0 unless it took an exit.
    #[inline(always)]
    pub(super) fn after(&self, ending: Ending) -> State<'_> {
        let (registers, exits) = (self.cpu.registers(), &self.scene.setup().exits);
        State {
            control: match ending {
                Ending::Exit(exit) => exits.get(exit).copied().unwrap_or_default(),
                Ending::Fault { at, .. } if Some(at) == self.mapped.halt() => {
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

    /// The code in which the last step was entered.
    pub(super) fn code(&self) -> Disassembler<'_> {
        let own = self.mapped.disassembler();
        let specialised = self.specialiser.as_ref().map(|it| it.code());
        let entered = specialised.filter(|code| code.addresses().contains(&self.entry));
        Disassembler { code: entered.unwrap_or(own.code), ..own }
    }
}

/// Assembles the current step, unless it is a single-value frame, which has no word.
fn specialise(specialiser: &mut Specialiser, scene: &Scene) -> Option<u64> {
    let (at, setup) = (scene.geometry(), scene.setup());
    let operation = match at.frame {
        Frame::RetT => Operation::Return,
        Frame::Primcall => Operation::Primcall,
        Frame::CtoiT => Operation::Receive {
            ret_t: setup.info[Frame::RetT.index()],
            interpreter: setup.exits[Exit::Interpreter as usize],
        },
        Frame::Ret(_) | Frame::Ctoi(_) => return None,
    };
    Some(specialiser.assemble(operation, at.usage.call_info.0 as u32))
}
