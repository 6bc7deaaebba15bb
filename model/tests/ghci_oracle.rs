//! The oracle against a plain simulation of the frames. The simulation passes, and a flipped bit
//! fails exactly where the convention makes a promise.

use std::collections::BTreeMap;

use callcheck_model::choices::Choices;
use callcheck_model::ghci::*;
use callcheck_model::word::Word;

const SP: usize = 5;
const GPRS: [usize; 6] = [3, 14, 6, 7, 8, 9];
const STACK: u64 = 1 << 40;
const EXITS: [u64; 3] = [0x100, 0x200, 0x300];
const CCCS: usize = Cell::Cccs as usize;
const SPILL_COUNT: usize = Cell::TupleSpillWords as usize;

fn info(routine: usize) -> u64 {
    0x1000 + 8 * routine as u64
}

#[derive(Default)]
struct Simulation {
    profiling: bool,
    control: u64,
    gprs: [u64; 16],
    xmms: [[u64; 2]; 16],
    stack: Vec<u64>,
    cells: [u64; 6],
    /// RFLAGS, MXCSR, the x87 control word, and whether the x87 stack is in use.
    processor: [u64; 4],
}

impl Simulation {
    fn new(profiling: bool) -> (Self, Scene) {
        let scene = Scene::new(Setup {
            version: Version::Ghc10,
            profiling,
            stack: STACK,
            rsp: 2 << 40,
            base_reg: 3 << 40,
            hp: 4 << 40,
            tso: 5 << 40,
            exits: EXITS,
            info: std::array::from_fn(info),
        });
        (Self { profiling, stack: vec![0; Setup::STACK_WORDS], ..Self::default() }, scene)
    }

    fn state(&self) -> State<'_> {
        let Self { control, gprs, xmms, stack, cells, processor, .. } = self;
        let [flags, mxcsr, x87_control, x87] = *processor;
        let (mxcsr, x87_control) = (mxcsr as u32, x87_control as u32);
        State {
            control: *control,
            gprs,
            xmms,
            stack,
            cells: *cells,
            flags,
            mxcsr,
            x87_control,
            x87_in_use: x87 != 0,
        }
    }

    fn at(&mut self, place: Place) -> &mut u64 {
        match place {
            Place::Gpr(gpr) => &mut self.gprs[usize::from(gpr.0)],
            Place::Xmm(xmm) => &mut self.xmms[usize::from(xmm)][0],
            Place::Stack(word) => &mut self.stack[word],
            Place::Cell(cell) => &mut self.cells[cell as usize],
            Place::Control => &mut self.control,
            Place::Flags => &mut self.processor[0],
            Place::Mxcsr => &mut self.processor[1],
            Place::X87Control => &mut self.processor[2],
            Place::X87Stack => &mut self.processor[3],
        }
    }

    fn sp(&self) -> usize {
        ((self.gprs[SP] - STACK) / 8) as usize
    }

    fn pop(&mut self) -> u64 {
        self.gprs[SP] += 8;
        self.stack[self.sp() - 1]
    }

    fn push(&mut self, word: u64) {
        self.gprs[SP] -= 8;
        *self.at(Place::Stack(self.sp())) = word;
    }

    /// Runs the frame at which `before` is entered, on the stack that the scene has written.
    fn run(&mut self, before: State) {
        (self.gprs, self.xmms, self.cells) = (*before.gprs, *before.xmms, before.cells);
        self.processor = [before.flags, before.mxcsr.into(), before.x87_control.into(), 0];
        let routine =
            Routine::all(Version::Ghc10).find(|it| info(it.index()) == before.control).unwrap();
        let lone = |single| match single {
            Single::Void => 0,
            Single::Float | Single::Double => 0x40,
            Single::Pointer | Single::Word => 1,
        };
        let (header, word) = match routine.frame() {
            Frame::Ctoi(single) => (vec![info(Frame::Ret(single).index())], lone(single)),
            Frame::CtoiT => {
                let frame =
                    self.sp() + routine.number().unwrap_or(self.cells[SPILL_COUNT]) as usize;
                let is_generic = routine.number().is_none();
                assert_eq!(self.stack[frame], before.control);
                if is_generic {
                    self.cells[SPILL_COUNT] = self.stack[frame + 4];
                }
                if self.profiling {
                    self.cells[CCCS] = self.stack[frame + 4 + usize::from(is_generic)];
                }
                let word = self.stack[frame + 2];
                (vec![word, self.stack[frame + 3], info(Frame::RetT.index())], word)
            }
            frame => {
                assert_eq!(self.pop(), before.control);
                let word = frame.single().map_or_else(|| [self.pop(), self.pop()][1], lone);
                let target = (frame == Frame::Primcall).then(|| self.pop());
                active(word).for_each(|register| *self.at(register) = self.pop());
                self.control =
                    target.unwrap_or_else(|| self.stack[self.sp() + (word >> 24) as usize]);
                return;
            }
        };
        let values = Vec::from_iter(active(word).rev().map(|register| *self.at(register)));
        values.into_iter().chain(header).for_each(|value| self.push(value));
        self.control = EXITS[2];
    }
}

fn active(word: u64) -> impl DoubleEndedIterator<Item = Place> {
    let place = |bit: usize| {
        GPRS.get(bit).map_or_else(|| Place::Xmm(bit as u8 - 5), |&it| Place::Gpr(Gpr(it as u8)))
    };
    (0..12).filter(move |bit| word >> bit & 1 == 1).map(place)
}

#[test]
fn the_simulation_passes_one_random_case_after_another() {
    let (repertoire, mut random) =
        (Repertoire::new(Version::Ghc10, |_| true), fastrand::Rng::with_seed(1));
    for profiling in [false, true] {
        let (mut machine, mut scene) = Simulation::new(profiling);
        for round in 0..300 {
            let bytes = Vec::from_iter((0..200).map(|_| random.u8(..)));
            let case =
                repertoire.generate(Some(CaseKind::ALL[round % 3]), &mut Choices::replay(&bytes));
            scene.begin(&case, &mut machine.stack).unwrap();
            for (number, step) in case.steps.iter().enumerate() {
                if number > 0 {
                    scene.advance(
                        step,
                        (&machine.gprs, &machine.xmms),
                        machine.cells,
                        &mut machine.stack,
                    );
                }
                machine.run(scene.before());
                assert!(scene.agrees(&machine.state()), "{case:?}");
                let dead = machine.sp() - 16..machine.sp();
                machine.stack[dead].fill(0xdead);
            }
            scene.finish();
        }
    }
}

/// For each place in which a flipped bit is noticed: the rule, and the bits that count.
fn promises(step: Step, profiling: bool) -> BTreeMap<String, (Rule, u64)> {
    let (mut machine, mut scene) = Simulation::new(profiling);
    scene.begin(&Case::of(step), &mut machine.stack).unwrap();
    machine.run(scene.before());
    let sp = machine.sp();
    let registers = (0..16).flat_map(|it| [Place::Gpr(Gpr(it)), Place::Xmm(it)]);
    let others = [Place::Control, Place::Flags, Place::Mxcsr, Place::X87Control, Place::X87Stack];
    let words = (sp - 20..Setup::STACK_WORDS).map(Place::Stack);
    let mut found = BTreeMap::new();
    for place in registers.chain(others).chain(Cell::ALL.map(Place::Cell)).chain(words) {
        let name = match place {
            Place::Gpr(gpr) => gpr.name().to_owned(),
            Place::Stack(word) => format!("Sp[{}]", word as i64 - sp as i64),
            Place::Cell(cell) => cell.name().to_owned(),
            _ => format!("{place:?}"),
        };
        for bit in (0..64).map(|bit| 1 << bit) {
            *machine.at(place) ^= bit;
            let violation = scene.violation(&machine.state());
            assert_eq!(violation.is_none(), scene.agrees(&machine.state()));
            if let Some(broken) = violation {
                assert_eq!(broken.place, place);
                found.entry(name.clone()).or_insert((broken.rule, 0)).1 |= bit;
            }
            *machine.at(place) ^= bit;
        }
    }
    found
}

/// The promises of every frame, with `live` words of stack under those that are `own`.
fn usual_and(own: &[(&str, Rule, u64)], live: usize) -> BTreeMap<String, (Rule, u64)> {
    let pinned = ["r12", "r13", "r15", "HpLim", "CurrentTSO", "CurrentNursery"];
    let usual = [
        ("Control", Rule::Control, !0),
        ("rbp", Rule::Sp, !0),
        ("ctoi_tuple_spill_words", Rule::SpillCount, !0),
        ("rsp", Rule::CStack, !0),
        ("[rsp+16384]", Rule::CStack, !0),
        ("Flags", Rule::Flags, 0x40400),
        ("Mxcsr", Rule::FloatState, 0xffc0),
        ("X87Control", Rule::FloatState, 0xffff_ffff),
        ("X87Stack", Rule::FloatState, !0),
    ];
    let named = pinned
        .map(|it| (it, Rule::PinnedRegister, !0))
        .into_iter()
        .chain(usual)
        .chain(own.to_vec());
    let pushed = own.iter().filter(|it| it.0.starts_with("Sp[")).count();
    let stack = (pushed..pushed + live).map(|word| (format!("Sp[{word}]"), (Rule::LiveStack, !0)));
    named.map(|(name, rule, bits)| (name.to_owned(), (rule, bits))).chain(stack).collect()
}

#[test]
fn a_pop_promises_its_active_registers_to_the_width_of_their_values() {
    let step = Step::typed(Frame::RetT, "(# Int#, Float#, Word8#, Double# #)".parse().unwrap());
    let registers = [("rbx", !0), ("r14", 0xff), ("Xmm(1)", 0xffff_ffff), ("Xmm(2)", !0)];
    assert_eq!(
        promises(step, false),
        usual_and(&registers.map(|(name, bits)| (name, Rule::Register, bits)), 10)
    );
    let float = Step::raw(Frame::Ret(Single::Float), CallInfo(0));
    assert_eq!(promises(float, false), usual_and(&[("Xmm(1)", Rule::Register, 0xffff_ffff)], 10));
}

#[test]
fn a_push_promises_its_frame_and_when_profiling_the_cost_centre() {
    let header = ["Sp[0]", "Sp[1]", "Sp[2]"].map(|name| (name, Rule::Header, !0));
    let rest = [
        ("Sp[3]", Rule::PushedValue, !0),
        ("Sp[4]", Rule::PushedValue, !0),
        ("CCCS", Rule::CostCentre, !0),
    ];
    let step = Step::raw(Frame::CtoiT, CallInfo::new(0x820, 100));
    assert_eq!(promises(step, true), usual_and(&[header, rest].concat(), 114));
}

#[test]
fn chosen_values_land_in_their_slots_and_all_others_differ() {
    for frame in [Frame::RetT, Frame::CtoiT] {
        let values =
            [(Slot::Register(5), Word(1)), (Slot::Register(7), Word(2)), (Slot::Spill(1), Word(3))];
        let step = Step { values: values.into(), ..Step::raw(frame, CallInfo::new(0xa1, 2)) };
        let (mut machine, mut scene) = Simulation::new(false);
        scene.begin(&Case { depth: 3, ..Case::of(step) }, &mut machine.stack).unwrap();
        let (before, at) = (scene.before(), *scene.geometry());
        let stack = &before.stack[at.header - 5..];
        let all = Vec::from_iter(
            before.gprs.iter().chain(before.xmms.as_flattened()).chain(&before.cells).chain(stack),
        );
        let tags = all.iter().filter(|&&&value| value >> 48 != 0);
        assert!(
            tags.clone().count() > 60
                && tags.clone().all(|tag| tags.clone().filter(|it| *it == tag).count() == 1)
        );
        assert_eq!(Setup::STACK_WORDS - at.waiting - at.waiting_roles().len(), 8 + 3);
        machine.run(before);
        assert_eq!([machine.gprs[9], machine.xmms[2][0], machine.stack[at.spill + 1]], [1, 2, 3]);
        assert_eq!(at.role(at.registers + 2), Some(Role::Register(7)));
    }
}

#[test]
fn the_first_rule_that_is_broken_is_reported() {
    let (mut machine, mut scene) = Simulation::new(false);
    scene.begin(&Case::of(Step::raw(Frame::CtoiT, CallInfo(0x41))), &mut machine.stack).unwrap();
    machine.run(scene.before());
    let sp = machine.sp();
    let ever_graver = [
        (Place::Mxcsr, Rule::FloatState, None),
        (Place::Stack(sp + 5), Rule::LiveStack, None),
        (Place::Stack(sp + 4), Rule::PushedValue, Some(Place::Xmm(1))),
        (Place::Stack(sp + 3), Rule::PushedValue, Some(Place::Gpr(Gpr(3)))),
        (Place::Control, Rule::Control, None),
    ];
    for (place, rule, register) in ever_graver {
        *machine.at(place) ^= 0x100;
        let broken = scene.violation(&machine.state()).unwrap();
        assert_eq!((broken.place, broken.rule), (place, rule));
        assert_eq!(scene.geometry().register_behind(broken), register);
    }
}

#[test]
fn a_step_watches_the_stack_near_it_and_the_last_step_all_of_it() {
    let step = Step::raw(Frame::RetT, CallInfo(1));
    let (mut machine, mut scene) = Simulation::new(false);
    let case = Case { steps: vec![step.clone(); 2], depth: 200, ..Case::default() };
    scene.begin(&case, &mut machine.stack).unwrap();
    let watched =
        |scene: &Scene| scene.requirements().iter().filter(|it| it.rule == Rule::LiveStack).count();
    assert_eq!(watched(&scene), 64);
    scene.advance(&step, (&machine.gprs, &machine.xmms), machine.cells, &mut machine.stack);
    assert_eq!(watched(&scene), 2 + 200 + 8);
    let register = scene.requirements().into_iter().find(|it| it.rule == Rule::Register).unwrap();
    assert_eq!(scene.geometry().register_behind(register), Some(Place::Gpr(Gpr(3))));
}

#[test]
fn a_case_starts_the_same_whatever_ran_before_it() {
    let plain = Case::of(Step::raw(Frame::CtoiT, CallInfo::new(0x41, 3)));
    let values = [(Slot::Register(0), Word(1)), (Slot::Spill(0), Word(2))].into();
    let chosen = Case::of(Step { values, ..plain.steps[0].clone() });
    let (mut machine, mut scene) = Simulation::new(false);
    let mut start = |case: &Case, has_passed: bool| {
        scene.begin(case, &mut machine.stack).unwrap();
        let (before, at) = (scene.before(), *scene.geometry());
        let seen = (*before.gprs, before.cells, machine.stack[at.header - 5..].to_vec());
        assert!(!seen.2.contains(&0), "a push that is left out could find its value in place");
        machine.stack[..if has_passed { at.spill } else { at.waiting + 8 }].fill(0);
        if has_passed {
            scene.finish();
        }
        seen
    };
    let first = start(&plain, true);
    let tags = [first.1[CCCS], first.2[first.2.len() - 2]];
    assert_eq!(tags, [tag(49), tag(66)], "archived cases rely on the numbering of tags");
    for has_passed in [true, false] {
        start(&chosen, has_passed);
        assert_eq!(start(&plain, true), first);
    }
}
