//! Sets the machine up for each step of a case, as the interpreter or native code would have.

use super::case::{Case, Step, Usage};
use super::frame::{Exit, Frame, Role, Routine};
use super::slot::Slot;
use super::stack::Stack;
use super::state::{ARGUMENT_REGISTERS, Cell, Gpr, Place, Setup, State};
use super::values::tag;
use crate::word::Word;

/// Live words under the last waiting frame.
const CALLER_WORDS: usize = 8;
/// Dead words that are given tags, so that a push left out cannot find the right value there.
const DEAD_WORDS: usize = 5;
const TOP: usize = Setup::STACK_WORDS;

/// MXCSR and the x87 control word, as a process starts and as a numeric library might set them:
/// rounding towards zero, denormals flushed, and less precision.
const FLOAT_MODES: [(u32, u32); 2] = [(0x1f80, 0x37f), (0xffc0, 0xe7f)];

/// Tags are numbered through the registers, then the cells, then down the stack.
const FIRST_XMM_TAG: usize = 16;
const FIRST_CELL_TAG: usize = 48;

/// Where the words of one step lie, as indices into the stack.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// The frame.
    pub frame: Frame,
    /// Its entry point.
    pub routine: Routine,
    /// The registers and spill words that it uses.
    pub usage: Usage,
    /// Sp on the interpreter's side.
    pub header: usize,
    /// The word of the lowest active register.
    pub registers: usize,
    /// Sp on the native side.
    pub spill: usize,
    /// The waiting frame.
    pub waiting: usize,
}

impl Geometry {
    /// Sp before and after.
    #[inline]
    pub fn sp(&self) -> (usize, usize) {
        if self.frame.pushes() { (self.spill, self.header) } else { (self.header, self.spill) }
    }

    /// The words of the waiting frame.
    #[inline]
    pub fn waiting_roles(&self) -> impl ExactSizeIterator<Item = Role> + use<> {
        self.frame.waiting(self.routine == Routine::GENERIC)
    }

    /// What the word at `index` is on the interpreter's side; none if it is below that Sp.
    pub fn role(&self, index: usize) -> Option<Role> {
        let slots = self.usage.slots().map(|slot| match slot {
            Slot::Register(bit) => Role::Register(bit),
            Slot::Spill(offset) => Role::Spill(offset),
        });
        let mut roles = self.frame.header().chain(slots).chain(self.waiting_roles());
        Some(roles.nth(index.checked_sub(self.header)?).unwrap_or(Role::Live))
    }
}

/// The model's own copy of the machine before a step.
pub struct Scene {
    setup: Setup,
    /// The registers with which every case starts.
    fresh: Registers,
    registers: Registers,
    cells: [u64; Cell::ALL.len()],
    float_modes: (u32, u32),
    stack: Stack,
    has_fresh_registers: bool,
    steps: Vec<Geometry>,
    current: usize,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Registers {
    gprs: [u64; 16],
    xmms: [[u64; 2]; 16],
}

impl Scene {
    /// A scene for an executor with this layout.
    pub fn new(setup: Setup) -> Self {
        let mut gprs = std::array::from_fn(tag);
        gprs[Gpr::C_STACK.index()] = setup.rsp;
        gprs[Gpr::HP.index()] = setup.hp;
        gprs[Gpr::BASE_REG.index()] = setup.base_reg;
        gprs[Gpr::SP_LIM.index()] = setup.stack;
        let xmms =
            std::array::from_fn(|xmm| [0, 1].map(|half| tag(FIRST_XMM_TAG + 2 * xmm + half)));
        let fresh = Registers { gprs, xmms };
        Self {
            setup,
            fresh,
            registers: fresh,
            cells: [0; Cell::ALL.len()],
            float_modes: FLOAT_MODES[0],
            stack: Stack::new(),
            has_fresh_registers: true,
            steps: Vec::new(),
            current: 0,
        }
    }

    /// Where things are.
    #[inline]
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// The step that was set up last.
    #[inline]
    pub fn geometry(&self) -> &Geometry {
        &self.steps[self.current]
    }

    /// The machine as the step finds it.
    #[inline(always)]
    pub fn before(&self) -> State<'_> {
        State {
            control: self.setup.info[self.geometry().routine.index()],
            gprs: &self.registers.gprs,
            xmms: &self.registers.xmms,
            stack: self.stack.words(),
            cells: self.cells,
            flags: 0,
            mxcsr: self.float_modes.0,
            x87_control: self.float_modes.1,
            x87_in_use: false,
        }
    }

    /// Sets up the first step of a valid `case`, here and on `real`, the stack on which it will
    /// run. `None` means that this version has no frame for some step.
    #[inline(always)]
    pub fn begin(&mut self, case: &Case, real: &mut [u64]) -> Option<()> {
        let lowest = self.measure(case)? - DEAD_WORDS;
        self.stack.reset(lowest, real);
        if !std::mem::replace(&mut self.has_fresh_registers, true) {
            self.registers = self.fresh;
        }
        self.float_modes = FLOAT_MODES[usize::from(case.unusual_float_modes)];
        self.cells = std::array::from_fn(|cell| tag(FIRST_CELL_TAG + cell));
        self.cells[Cell::HpLim as usize] = self.setup.hp;
        self.cells[Cell::CurrentTso as usize] = self.setup.tso;
        for step in 0..self.steps.len() {
            self.lay_waiting_frame(step, real);
        }
        self.current = self.steps.len() - 1;
        self.lay_values(&case.steps[0], real);
        Some(())
    }

    /// Sets up `step`, the next one, on the registers and cells that the last has left.
    pub fn advance(
        &mut self,
        step: &Step,
        (gprs, xmms): (&[u64; 16], &[[u64; 2]; 16]),
        cells: [u64; Cell::ALL.len()],
        real: &mut [u64],
    ) {
        self.registers = Registers { gprs: *gprs, xmms: *xmms };
        self.has_fresh_registers = false;
        self.cells = cells;
        self.current -= 1;
        self.stack.retag(self.geometry().sp().0..self.geometry().waiting, real);
        self.lay_values(step, real);
    }

    /// Notes that the subject has passed the last step, and so has left the live stack alone.
    #[inline]
    pub fn finish(&mut self) {
        self.stack.trust(self.geometry().spill);
    }

    /// Whether the current step is the case's last.
    #[inline]
    pub(super) fn is_last(&self) -> bool {
        self.current == 0
    }

    /// Places the steps, last first, and returns the lowest word that any of them uses.
    #[inline(always)]
    fn measure(&mut self, case: &Case) -> Option<usize> {
        self.steps.clear();
        let (mut waiting, mut lowest) = (TOP - CALLER_WORDS - usize::from(case.depth), TOP);
        for step in case.steps.iter().rev() {
            // The sweep has no signatures, and is faster for a copy of `place` that knows it.
            let at = match step.signature {
                None => self.place(step, waiting),
                Some(_) => self.place_out_of_line(step, waiting),
            }?;
            (waiting, lowest) = (at.waiting, lowest.min(at.header));
        }
        Some(lowest)
    }

    /// Adds `step`, with its waiting frame just above the word at `base`.
    #[inline(always)]
    fn place(&mut self, step: &Step, base: usize) -> Option<&Geometry> {
        let (frame, usage) = (step.frame, step.usage());
        let routine = Routine::of(frame, usage.call_info.spill(), self.setup.version)?;
        let waiting = base - frame.waiting(routine == Routine::GENERIC).len();
        let spill = waiting - usage.spill_words;
        let registers = spill - usage.call_info.bitmap().count_ones() as usize;
        let header = registers - frame.header().len();
        self.steps.push(Geometry { frame, routine, usage, header, registers, spill, waiting });
        self.steps.last()
    }

    #[inline(never)]
    fn place_out_of_line(&mut self, step: &Step, base: usize) -> Option<&Geometry> {
        self.place(step, base)
    }

    #[inline(always)]
    fn lay_waiting_frame(&mut self, step: usize, real: &mut [u64]) {
        let at = &self.steps[step];
        for (index, role) in (at.waiting..).zip(at.waiting_roles()) {
            let word = match role {
                Role::Info(_) => self.setup.info[at.routine.index()],
                Role::CallInfo => at.usage.call_info.0,
                Role::Continuation => self.setup.exits[Exit::Continuation as usize],
                // Pushing a generic frame moves the thread's count into it and sets a new one.
                Role::PreviousSpill => std::mem::replace(
                    &mut self.cells[Cell::TupleSpillWords as usize],
                    at.usage.call_info.spill(),
                ),
                _ => continue,
            };
            self.stack.put(index, word, real);
        }
    }

    #[inline(always)]
    fn lay_values(&mut self, step: &Step, real: &mut [u64]) {
        let at = &self.steps[self.current];
        self.registers.gprs[Gpr::SP.index()] = self.setup.address_of(at.sp().0);
        if !at.frame.pushes() {
            for (index, role) in (at.header..).zip(at.frame.header()) {
                if let Some(word) = header_word(role, at, &self.setup) {
                    self.stack.put(index, word, real);
                }
            }
        }
        if step.values.is_empty() {
            return;
        }
        self.has_fresh_registers = false;
        for (&slot, &Word(value)) in &step.values {
            let place = match slot {
                Slot::Spill(offset) => Place::Stack(at.spill + offset),
                Slot::Register(bit) if at.frame.pushes() => ARGUMENT_REGISTERS[bit],
                Slot::Register(bit) => Place::Stack(
                    at.registers
                        + at.usage.call_info.active_bits().take_while(|&it| it < bit).count(),
                ),
            };
            match place {
                Place::Gpr(gpr) => self.registers.gprs[gpr.index()] = value,
                Place::Xmm(xmm) => self.registers.xmms[usize::from(xmm)][0] = value,
                Place::Stack(index) => self.stack.put(index, value, real),
                _ => unreachable!("values travel in registers and on the stack"),
            }
        }
    }
}

/// The header word with this role, unless it is the BCO, which may be any pointer.
#[inline]
pub(super) fn header_word(role: Role, at: &Geometry, setup: &Setup) -> Option<u64> {
    match role {
        Role::Info(frame) => Some(setup.info[frame.index()]),
        Role::CallInfo => Some(at.usage.call_info.0),
        Role::Target => Some(setup.exits[Exit::Target as usize]),
        _ => None,
    }
}
