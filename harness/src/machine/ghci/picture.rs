//! Draws expected against observed, and says where a stray value came from.
//!
//! Stack words are named from Sp on entry, and addresses by what they point to, so that a picture
//! is the same on every run.

use callcheck_model::ghci::{
    ARGUMENT_REGISTERS, Cell, Exit, Geometry, Gpr, Place, Requirement, Role, Routine, Rule, Scene,
    Slot, State,
};
use callcheck_model::word::Word;
use callcheck_native::host::cpu::interrupt::POISON;

use super::executor::Executor;
use crate::report::table;

/// How many words are drawn at each end of a long spill.
const SPILL_SHOWN: usize = 2;
/// A value that is wrong in more bits than this is taken to come from somewhere else.
const MOST_BITS_NAMED: u32 = 11;
const MOST_OTHERS_SHOWN: usize = 6;
/// How far around the frame a stray value is looked for.
const SEARCHED_WORDS: usize = 64;

pub(super) struct Picture<'a> {
    executor: &'a Executor,
    scene: &'a Scene,
    at: &'a Geometry,
    before: State<'a>,
    after: State<'a>,
}

impl<'a> Picture<'a> {
    pub fn new(executor: &'a Executor, after: State<'a>) -> Self {
        let scene = &executor.scene;
        Self { executor, scene, at: scene.geometry(), before: scene.before(), after }
    }

    /// The failure in a few words.
    pub fn sentence(&self, broken: Requirement, observed: u64) -> String {
        let Requirement { place, expected, mask, .. } = broken;
        let (name, got, wanted) = (self.name(place), self.value(observed), self.value(expected));
        match place {
            Place::Control => {
                format!(
                    "jumps to {}, not to {wanted}",
                    self.origin(broken, observed).unwrap_or(got)
                )
            }
            Place::X87Stack => "leaves the x87 stack in use".into(),
            Place::Flags => format!("leaves bits {:#x} of RFLAGS set", observed & mask),
            Place::Mxcsr | Place::X87Control => {
                format!("changes {name} from {expected:#x} to {observed:#x}")
            }
            _ if observed == self.before.at(place) && self.address_name(expected).is_none() => {
                format!("never sets {name}")
            }
            _ => match self.origin(broken, observed) {
                Some(origin) => format!("{name} holds {origin}"),
                None => format!("{name} is {got}, not {wanted}"),
            },
        }
    }

    /// The registers that the step is about, then the stack from its top to the waiting frame.
    pub fn table(&self, broken: Requirement, observed: u64) -> String {
        let required = self.scene.requirements();
        let Geometry { header, spill, waiting, .. } = *self.at;
        let active = self.at.usage.call_info.active_bits().map(|bit| ARGUMENT_REGISTERS[bit]);
        let is_drawn =
            |&word: &usize| !(spill + SPILL_SHOWN..waiting - SPILL_SHOWN).contains(&word);
        let words = (header..waiting + self.at.waiting_roles().len()).filter(is_drawn);
        let mut places = vec![Place::Control, Place::Gpr(Gpr::SP)];
        places.extend(active.chain(words.map(Place::Stack)));
        let others =
            required.iter().filter(|it| it.wrong_bits(&self.after) != 0).map(|it| it.place);
        let others =
            Vec::from_iter(others.filter(|it| !places.contains(it)).take(MOST_OTHERS_SHOWN));
        places.extend(others);
        places.sort_by_key(|&place| if let Place::Stack(word) = place { word } else { 0 });

        let heading = ["", "", "before", "expected", "observed", ""].map(String::from);
        let rows = places.into_iter().map(|place| {
            let observed = if place == broken.place { observed } else { self.after.at(place) };
            self.row(place, required.iter().find(|it| it.place == place), observed)
        });
        table([heading].into_iter().chain(rows))
    }

    fn row(&self, place: Place, required: Option<&Requirement>, observed: u64) -> [String; 6] {
        let before = self.before.at(place);
        let role = if let Place::Stack(word) = place { self.at.role(word) } else { None };
        let is_wrong = required.is_some_and(|it| (it.expected ^ observed) & it.mask != 0);
        let expected = required.map_or("free".into(), |it| match it.mask.leading_zeros() / 4 {
            _ if it.expected == before && !is_wrong => "unchanged".into(),
            padding @ 1.. if self.at.register_behind(*it).is_some() => {
                let (dots, digits) = (".".repeat(padding as usize), 16 - padding as usize);
                format!("0x{dots}{:0digits$x}", it.expected & it.mask)
            }
            _ => self.value(it.expected),
        });
        [
            self.name(place),
            role.map(|role| role.to_string()).unwrap_or_default(),
            self.value(before),
            expected,
            if is_wrong { self.value(observed) } else { String::new() },
            if is_wrong { "<- wrong".into() } else { String::new() },
        ]
    }

    /// A name for `place` that does not depend on the `call_info` word, as `Sp[4]` does.
    pub fn name_for_any_word(&self, place: Place) -> String {
        let role = if let Place::Stack(word) = place { self.at.role(word) } else { None };
        role.map_or_else(|| self.name(place), |role| role.to_string())
    }

    /// The wrong places besides that of `broken`, among those that carry no value, such as Hp.
    pub fn others_disturbed(&self, broken: Requirement) -> Vec<String> {
        let is_other =
            |it: &Requirement| it.rule >= Rule::PinnedRegister && it.place != broken.place;
        let others = self.scene.requirements().into_iter().filter(is_other);
        others.filter(|it| it.wrong_bits(&self.after) != 0).map(|it| self.name(it.place)).collect()
    }

    fn name(&self, place: Place) -> String {
        let register = match place {
            Place::Gpr(gpr) => gpr.name().to_owned(),
            Place::Xmm(number) => format!("xmm{number}"),
            Place::Stack(word) => return format!("Sp[{}]", word as i64 - self.at.sp().0 as i64),
            Place::Cell(cell) => return cell.name().into(),
            Place::Control => return "control".into(),
            Place::Flags => return "RFLAGS".into(),
            Place::Mxcsr => return "MXCSR".into(),
            Place::X87Control => return "the x87 control word".into(),
            Place::X87Stack => return "x87 stack".into(),
        };
        let stg = match (place, ARGUMENT_REGISTERS.iter().position(|&it| it == place)) {
            (_, Some(bit)) => Slot::Register(bit).to_string(),
            (Place::Gpr(Gpr::SP), _) => "Sp".into(),
            (Place::Gpr(Gpr::HP), _) => "Hp".into(),
            (Place::Gpr(Gpr::SP_LIM), _) => "SpLim".into(),
            (Place::Gpr(Gpr::BASE_REG), _) => "BaseReg".into(),
            _ => return register,
        };
        format!("{stg} ({register})")
    }

    fn value(&self, value: u64) -> String {
        self.address_name(value).unwrap_or_else(|| Word(value).to_string())
    }

    fn address_name(&self, value: u64) -> Option<String> {
        let (setup, mapped) = (self.scene.setup(), &self.executor.mapped);
        let exits = [Exit::Continuation, Exit::Target, Exit::Interpreter];
        let exit = exits.into_iter().find(|&it| setup.exits[it as usize] == value);
        let info = Routine::all(setup.version).find(|it| setup.info[it.index()] == value);
        let is_named = mapped.code.addresses().contains(&value)
            || mapped.undefined_addresses().contains(&value);
        let bases = [
            ("Sp", setup.address_of(self.at.sp().0)),
            ("SpLim", setup.stack),
            ("Hp", setup.hp),
            ("BaseReg", setup.base_reg),
            ("CurrentTSO", setup.tso),
            ("rsp", setup.rsp),
        ];
        let distances =
            bases.into_iter().map(|(name, base)| (name, value.wrapping_sub(base) as i64));
        let nearest = distances.min_by_key(|(_, bytes)| bytes.unsigned_abs());
        (exit.map(|exit| exit.to_string()))
            .or(info.map(Routine::symbol))
            .or(is_named.then(|| mapped.disassembler().locate(value)))
            .or(nearest.and_then(|(name, bytes)| match (bytes / 8, bytes % 8) {
                _ if bytes.unsigned_abs() > 1 << 20 => None,
                (0, 0) => Some(name.into()),
                (words, 0) if name == "Sp" => Some(format!("Sp{words:+}")),
                _ => Some(format!("{name}{bytes:+} bytes")),
            }))
    }

    /// Where `observed` was before the step, if it is a value and not an address.
    fn origin(&self, broken: Requirement, observed: u64) -> Option<String> {
        if observed == u64::from_le_bytes([POISON; 8]) {
            return Some("what a signal left on the stack".into());
        }
        if observed == 0 || broken.rule == Rule::Sp || self.address_name(observed).is_some() {
            return None;
        }
        let words = self.at.header.saturating_sub(SEARCHED_WORDS)
            ..self.before.stack.len().min(self.at.waiting + SEARCHED_WORDS);
        let registers = (0..16).flat_map(|number| [Place::Gpr(Gpr(number)), Place::Xmm(number)]);
        let places =
            words.rev().map(Place::Stack).chain(registers).chain(Cell::ALL.map(Place::Cell));
        let find = |test: &dyn Fn(u64) -> bool| {
            let place = places.clone().find(|&place| test(self.before.at(place)))?;
            let role = if let Place::Stack(word) = place { self.at.role(word) } else { None };
            let is_live = matches!(place, Place::Stack(word) if word >= self.at.sp().0);
            Some(match role.filter(|&role| is_live && role != Role::Live) {
                Some(role) => format!("what was in {} ({role})", self.name(place)),
                None => format!("what was in {}", self.name(place)),
            })
        };
        let (low, wrong) = (observed as u32, (observed ^ broken.expected) & broken.mask);
        // A 32-bit move leaves zeros, the sign, or what was there before in the high half.
        let fillers = [0, low as i32 as u64, self.before.at(broken.place)];
        let is_low_half_right = wrong as u32 == 0;
        let is_cut_short = is_low_half_right
            && wrong.count_ones() > 1
            && fillers.iter().any(|filler| filler >> 32 == observed >> 32);
        find(&|value| value == observed)
            .or(is_cut_short.then(|| "only the low half of its value".into()))
            .or((is_low_half_right || wrong.count_ones() <= MOST_BITS_NAMED)
                .then(|| format!("its value with bits {wrong:#x} changed")))
            .or_else(|| Some(format!("the low half of {}", find(&|value| value as u32 == low)?)))
            .or_else(|| Some(format!("the high half of {}", find(&|it| (it >> 32) as u32 == low)?)))
    }
}
