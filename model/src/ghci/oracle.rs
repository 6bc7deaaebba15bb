//! What must hold after a frame has run.
//!
//! The oracle says which value ends where: the *k*-th register word belongs to the *k*-th lowest
//! active register, in both directions. It moves no value and no Sp, as a trampoline does.
//!
//! # Compared
//!
//! Each [`Rule`] is one promise of the convention, or of the code around it.
//!
//! # Left free
//!
//! | What | Why |
//! |---|---|
//! | rax, rcx, rdx, r10, r11, xmm0, xmm7 to xmm15, the arithmetic flags | STG code treats them as scratch |
//! | Inactive argument registers, and all of them after a push | A jump names its live registers, and the interpreter takes none |
//! | The upper half of an xmm register; the padding of a narrow value | Native code reads only the value's width |
//! | The STG stack below the final Sp | It is dead; the bytecode compiler has reserved room there |
//! | The C stack up to the end of the spill area | It is STG code's own |
//! | The register table below `HpLim`; CCCS without profiling | Nothing is kept there across a jump |
//! | The status bits of MXCSR and the x87 | The C ABI does not preserve them |
//!
//! # What it cannot prove
//!
//! It judges the values in the case, so a fault that needs one particular 64-bit value can pass.
//! It does not read the frames' info tables, and knows nothing of the interpreter or collector.

use std::ops::Range;

use super::call_info::CallInfo;
use super::frame::{Role, Routine};
use super::scene::{Geometry, Scene, header_word};
use super::slot::FIRST_FLOAT_BIT;
use super::state::{ARGUMENT_REGISTERS, Cell, Gpr, Place, R1_TO_R6, Setup, State};

const DIRECTION_FLAG: u64 = 1 << 10;
const ALIGNMENT_CHECK_FLAG: u64 = 1 << 18;
const MXCSR_CONTROL_BITS: u64 = 0xffc0;
/// Until the last step, this much of the stack under a step is compared. Deeper frames are compared
/// as the sequence reaches them, which keeps a long one linear.
const WATCHED_WORDS: usize = 64;
const ALL: u64 = u64::MAX;

/// A promise that a frame must keep. When several are broken, the first explains the rest best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    /// Control goes to `Sp[spill]`, to a primcall's target, or to the interpreter.
    Control,
    /// Sp ends at the spill after a pop, and at the new header after a push.
    Sp,
    /// After a pop, the *k*-th lowest active register holds the *k*-th register word.
    Register,
    /// After a push, the *k*-th register word holds the *k*-th lowest active register.
    PushedValue,
    /// After a push, the header is that of the matching `stg_ret_*` frame.
    Header,
    /// The spill and everything under it are unchanged.
    LiveStack,
    /// Hp, SpLim, BaseReg and the registers that live in the table are unchanged.
    PinnedRegister,
    /// The heap is unchanged.
    Heap,
    /// When profiling, `stg_ctoi_t` restores CCCS from its frame, and no other frame changes it.
    CostCentre,
    /// The generic `stg_ctoi_t` restores the thread's spill count, and no other frame changes it.
    SpillCount,
    /// rsp, and the C stack above the spill area, are unchanged.
    CStack,
    /// The direction and alignment-check flags are clear.
    Flags,
    /// The floating-point modes are unchanged, and the x87 stack is empty.
    FloatState,
}

impl Rule {
    /// The kind of a finding that breaks it.
    pub fn kind(self) -> &'static str {
        self.wording().0
    }

    /// What it promises, as a sentence.
    pub fn promise(self) -> &'static str {
        self.wording().1
    }

    #[rustfmt::skip]
    fn wording(self) -> (&'static str, &'static str) {
        match self {
            Self::Control => ("wrong-exit", "control goes to the continuation under the spill, to a primcall's target, or to the interpreter."),
            Self::Sp => ("wrong-sp", "Sp ends at the spill after a pop, and at the new header after a push."),
            Self::Register => ("wrong-register", "the k-th lowest active register gets the k-th register word."),
            Self::PushedValue => ("wrong-pushed-value", "the k-th register word gets the k-th lowest active register."),
            Self::Header => ("wrong-header", "a receiving frame builds the header of the matching stg_ret frame."),
            Self::LiveStack => ("live-stack-changed", "the spill and everything under it stay as they were."),
            Self::PinnedRegister => ("pinned-register-changed", "Hp, SpLim, BaseReg and the registers that live in the table stay as they were."),
            Self::Heap => ("heap-changed", "a frame does not write to the heap."),
            Self::CostCentre => ("wrong-cost-centre", "when profiling, stg_ctoi_t restores CCCS from its frame, and no other frame changes it."),
            Self::SpillCount => ("wrong-spill-count", "the generic stg_ctoi_t restores the thread's spill count, and no other frame changes it."),
            Self::CStack => ("c-stack-changed", "rsp, and the C stack above the spill area, stay as they were."),
            Self::Flags => ("flags-changed", "C code needs the direction and alignment-check flags clear."),
            Self::FloatState => ("float-state-changed", "C code needs its floating-point modes kept, and the x87 stack empty."),
        }
    }
}

/// One thing that a rule requires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Requirement {
    /// The rule.
    pub rule: Rule,
    /// Where.
    pub place: Place,
    /// What must be there.
    pub expected: u64,
    /// The bits that count.
    pub mask: u64,
}

impl Requirement {
    /// The bits in which `after` breaks it.
    #[inline(always)]
    pub fn wrong_bits(&self, after: &State) -> u64 {
        (after.at(self.place) ^ self.expected) & self.mask
    }
}

impl Geometry {
    /// Requires a push to copy `register` to the stack `word`, and a pop to copy it back. `bit` is
    /// the register's bit in `call_info`.
    #[inline(always)]
    fn pairing(&self, word: usize, bit: usize, register: Place, before: &State) -> Requirement {
        let (word, mask) = (Place::Stack(word), self.usage.mask(bit));
        if self.frame.pushes() {
            Requirement {
                rule: Rule::PushedValue,
                place: word,
                expected: before.at(register),
                mask,
            }
        } else {
            Requirement { rule: Rule::Register, place: register, expected: before.at(word), mask }
        }
    }

    #[inline(always)]
    fn offset_of(&self, role: Role) -> Option<usize> {
        self.waiting_roles().position(|it| it == role)
    }

    /// The register whose value `requirement` is about, if it is about one.
    pub fn register_behind(&self, requirement: Requirement) -> Option<Place> {
        match (requirement.rule, requirement.place) {
            (Rule::Register, register) => Some(register),
            (Rule::PushedValue, Place::Stack(word)) => {
                let bit = self.usage.call_info.active_bits().nth(word - self.registers)?;
                Some(ARGUMENT_REGISTERS[bit])
            }
            _ => None,
        }
    }
}

impl Scene {
    /// Where control must go.
    #[inline]
    pub fn control(&self) -> Requirement {
        let expected = self.setup().exits[self.geometry().frame.exit() as usize];
        Requirement { rule: Rule::Control, place: Place::Control, expected, mask: ALL }
    }

    /// Whether `after` keeps every rule.
    #[inline(always)]
    pub fn agrees(&self, after: &State) -> bool {
        let mut wrong_bits = 0;
        self.require_effects(
            #[inline(always)]
            |it| wrong_bits |= it.wrong_bits(after),
        );
        wrong_bits == 0 && after.stack[self.live_words()] == self.before().stack[self.live_words()]
    }

    /// A broken requirement of the earliest [`Rule`] that is broken.
    pub fn violation(&self, after: &State) -> Option<Requirement> {
        let is_intact = after.stack[self.live_words()] == self.before().stack[self.live_words()];
        let mut first =
            if is_intact { None } else { self.live_stack().find(|it| it.wrong_bits(after) != 0) };
        self.require_effects(|it| {
            if it.wrong_bits(after) != 0 && first.is_none_or(|first| it.rule < first.rule) {
                first = Some(it);
            }
        });
        first
    }

    /// Every requirement of the current step.
    pub fn requirements(&self) -> Vec<Requirement> {
        let mut all = Vec::new();
        self.require_effects(|it| all.push(it));
        all.extend(self.live_stack());
        all
    }

    #[inline]
    fn live_words(&self) -> Range<usize> {
        let at = self.geometry();
        let watched = if self.is_last() { Setup::STACK_WORDS } else { WATCHED_WORDS };
        at.spill..Setup::STACK_WORDS.min(at.waiting + watched)
    }

    fn live_stack(&self) -> impl Iterator<Item = Requirement> {
        let before = self.before();
        let unchanged = move |place| Requirement {
            rule: Rule::LiveStack,
            place,
            expected: before.at(place),
            mask: ALL,
        };
        self.live_words().map(Place::Stack).map(unchanged)
    }

    /// Everything but the live stack.
    #[inline(always)]
    fn require_effects(&self, mut each: impl FnMut(Requirement)) {
        let (at, setup, before) = (self.geometry(), self.setup(), self.before());
        each(self.control());
        // With a loop for each bank, the kind of place is known at compile time.
        let bank = |first| CallInfo(at.usage.call_info.0 >> first & 0x3f).active_bits();
        let mut word = at.registers;
        for number in bank(0) {
            each(at.pairing(word, number, Place::Gpr(R1_TO_R6[number]), &before));
            word += 1;
        }
        for number in bank(FIRST_FLOAT_BIT) {
            each(at.pairing(word, FIRST_FLOAT_BIT + number, Place::Xmm(1 + number as u8), &before));
            word += 1;
        }

        let mut require =
            |rule, place, expected, mask| each(Requirement { rule, place, expected, mask });
        let in_waiting_frame = |role| Some(before.stack[at.waiting + at.offset_of(role)?]);

        require(Rule::Sp, Place::Gpr(Gpr::SP), setup.address_of(at.sp().1), ALL);
        if at.frame.pushes() {
            for (word, role) in (at.header..).map(Place::Stack).zip(at.frame.header()) {
                let expected = header_word(role, at, setup).or_else(|| in_waiting_frame(role));
                require(Rule::Header, word, expected.unwrap_or_default(), ALL);
            }
        }

        if setup.profiling {
            let place = Place::Cell(Cell::Cccs);
            require(
                Rule::CostCentre,
                place,
                in_waiting_frame(Role::CostCentre).unwrap_or(before.at(place)),
                ALL,
            );
        }
        let place = Place::Cell(Cell::TupleSpillWords);
        let restored = if at.routine == Routine::GENERIC {
            in_waiting_frame(Role::PreviousSpill)
        } else {
            None
        };
        require(Rule::SpillCount, place, restored.unwrap_or(before.at(place)), ALL);

        let mut unchanged = |rule, place, mask| require(rule, place, before.at(place), mask);
        unchanged(Rule::PinnedRegister, Place::Gpr(Gpr::HP), ALL);
        unchanged(Rule::PinnedRegister, Place::Gpr(Gpr::SP_LIM), ALL);
        unchanged(Rule::PinnedRegister, Place::Gpr(Gpr::BASE_REG), ALL);
        unchanged(Rule::PinnedRegister, Place::Cell(Cell::HpLim), ALL);
        unchanged(Rule::PinnedRegister, Place::Cell(Cell::CurrentTso), ALL);
        unchanged(Rule::PinnedRegister, Place::Cell(Cell::CurrentNursery), ALL);
        unchanged(Rule::CStack, Place::Gpr(Gpr::C_STACK), ALL);
        unchanged(Rule::CStack, Place::Cell(Cell::AboveSpillArea), ALL);
        unchanged(Rule::Flags, Place::Flags, DIRECTION_FLAG | ALIGNMENT_CHECK_FLAG);
        unchanged(Rule::FloatState, Place::Mxcsr, MXCSR_CONTROL_BITS);
        unchanged(Rule::FloatState, Place::X87Control, ALL);
        unchanged(Rule::FloatState, Place::X87Stack, ALL);
    }
}
