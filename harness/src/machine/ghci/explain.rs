//! Draws where values travel, for a `call_info` word or a Haskell type, on any target.

use std::fmt::{self, Display, Formatter};

use anyhow::{Context, Result};
use callcheck_model::ghci::{
    Bank, CallInfo, Frame, Layout, Location, Rep, Role, Single, StgRegister, Target, Transfer,
    Type, Version,
};
use serde::Serialize;

use crate::report::table;

/// A longer spill is drawn by its two ends.
const LONGEST_DRAWN: usize = 80;

/// What to explain a word or a type for.
#[derive(Clone, Copy)]
pub struct ExplainOptions {
    /// The platform.
    pub target: &'static Target,
    /// The generation of GHC.
    pub version: Version,
    /// Whether the values are a result or a primcall's arguments.
    pub transfer: Transfer,
}

/// Where each value is on both sides. Its `Display` is the drawing.
#[derive(Debug, Serialize)]
pub struct Explanation {
    /// The word. A single value travels without one, and this is what it would be.
    pub call_info: CallInfo,
    /// The type, if one was given.
    pub signature: Option<Type>,
    /// The platform.
    pub target: &'static str,
    /// The frame that carries the values to native code.
    pub frame: Frame,
    /// The words that native code passes on the stack.
    pub spill_words: u64,
    /// The values in the interpreter's order, from Sp upwards.
    pub values: Vec<Value>,
    /// The collector's bitmap, from bit 0; 1 means not a pointer. A word alone does not give it.
    pub gc_bitmap: Option<String>,
    /// Limits that these values pass, and other things worth knowing.
    pub notes: Vec<String>,
    #[serde(skip)]
    cover: Vec<StgRegister>,
}

/// One value.
#[derive(Debug, Serialize)]
pub struct Value {
    /// What it is.
    pub name: String,
    /// Its STG register, unless it is spilled.
    pub register: Option<String>,
    /// The machine's name for that register.
    pub machine_register: Option<&'static str>,
    /// The stack words that it takes.
    pub words: u64,
}

/// Explains `text`, which is a word if it starts with a digit.
pub fn explain(text: &str, options: ExplainOptions) -> Result<Explanation> {
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        of_word(text.parse()?, options)
    } else {
        Ok(of_type(text.parse()?, options))
    }
}

fn of_word(call_info: CallInfo, options: ExplainOptions) -> Result<Explanation> {
    let ExplainOptions { target, version, transfer } = options;
    let hint = if call_info.check(target, Version::Ghc10).is_ok() { " before GHC 10" } else { "" };
    call_info.check(target, version).with_context(|| format!("{call_info} is not legal{hint}"))?;
    let mut explanation = Explanation::new(call_info, options);
    for (register, home) in call_info.active_bits().filter_map(|bit| target.cover().nth(bit)) {
        let bytes = if matches!(register.bank, Bank::D | Bank::L) { 8 } else { 4 };
        let (name, words) = (register.to_string(), target.words(bytes) as u64);
        let register = Some(name.clone());
        explanation.values.push(Value { name, register, machine_register: Some(home), words });
    }
    if transfer == Transfer::Primcall {
        explanation.notes.push("A primcall's word does not say how much is spilled.".into());
    } else if call_info.spill() > 0 {
        let (name, words) = ("spill".into(), call_info.spill());
        explanation.spill_words = words;
        explanation.values.push(Value { name, register: None, machine_register: None, words });
        let refusal = call_info.check_received(target, version).err();
        explanation.notes.extend(refusal.map(|why| format!("Limit: {why}.")));
    }
    Ok(explanation)
}

fn of_type(signature: Type, options: ExplainOptions) -> Explanation {
    let ExplainOptions { target, version, transfer } = options;
    let layout = Layout::of(&signature, target);
    let mut explanation = Explanation::new(layout.call_info(transfer), options);
    let names = value_names(&signature);
    for index in layout.stack_order() {
        let placed = &layout.values[index];
        let is_spilled = matches!(placed.location, Location::Spill(_));
        explanation.values.push(Value {
            name: format!("{}: {}", index + 1, names[index]),
            register: (!is_spilled).then(|| placed.location.to_string()),
            machine_register: layout.bit(placed).and_then(|bit| Some(target.cover().nth(bit)?.1)),
            words: layout.words(placed) as u64,
        });
    }
    match Single::carrying(&signature.flatten()).filter(|_| transfer == Transfer::Return) {
        Some(single) => explanation.frame = Frame::Ret(single),
        None => {
            let bits = layout.gc_bitmap(transfer).into_iter();
            explanation.gc_bitmap = Some(bits.map(|bit| if bit { '1' } else { '0' }).collect());
        }
    }
    if signature.flatten() == [Rep::Word64] && target.word_bytes < 8 {
        explanation.notes.push("On this target the frame is stg_ret_l, with L1.".into());
    }
    explanation.notes.extend(layout.limit(transfer, version).map(|why| format!("Limit: {why}.")));
    Explanation {
        signature: Some(signature),
        spill_words: layout.spill_words as u64,
        ..explanation
    }
}

/// A name for each value of [`Type::flatten`].
fn value_names(signature: &Type) -> Vec<String> {
    match signature {
        Type::Prim(prim) => Vec::from_iter(prim.rep().map(|_| prim.to_string())),
        Type::Tuple(fields) => fields.iter().flat_map(value_names).collect(),
        Type::Sum(_) => {
            let slots = signature.flatten().into_iter().skip(1).map(|rep| match rep {
                Rep::Vector(_) => "vector slot of a sum".into(),
                rep => format!("{rep:?} slot of a sum").to_lowercase(),
            });
            ["tag of a sum".into()].into_iter().chain(slots).collect()
        }
    }
}

impl Explanation {
    fn new(call_info: CallInfo, ExplainOptions { target, transfer, .. }: ExplainOptions) -> Self {
        Self {
            call_info,
            signature: None,
            target: target.name,
            frame: if transfer == Transfer::Primcall { Frame::Primcall } else { Frame::RetT },
            spill_words: 0,
            values: Vec::new(),
            gc_bitmap: None,
            notes: Vec::new(),
            cover: target.cover().map(|(register, _)| register).collect(),
        }
    }

    fn bits(&self) -> String {
        let (bitmap, spill) = (self.call_info.bitmap(), self.call_info.spill());
        let bits = self.cover.iter().enumerate().rev().map(|(bit, register)| {
            [bit.to_string(), register.to_string(), (bitmap >> bit & 1).to_string()]
        });
        let field = ["bits 24 up".into(), "spill".into(), spill.to_string()];
        let columns = Vec::from_iter([field].into_iter().chain(bits));
        table((0..3).map(|row| Vec::from_iter(columns.iter().map(|column| column[row].clone()))))
    }

    fn stack(&self) -> String {
        let header = self.frame.header().map(|role| (role.to_string(), 1, None));
        let values = self.values.iter().map(|value| {
            let machine =
                value.machine_register.map(|name| format!(" ({name})")).unwrap_or_default();
            (
                value.name.clone(),
                value.words,
                value.register.as_ref().map(|it| format!("{it}{machine}")),
            )
        });
        let last = if self.frame == Frame::Primcall { Role::Live } else { Role::Continuation };
        let dropped = self.frame.header().len();
        let (mut before, mut after) = (0, 0);
        let span = |from: &mut u64, words| {
            let first = std::mem::replace(from, *from + words);
            if words == 1 { format!("Sp[{first}]") } else { format!("Sp[{first}..{}]", *from - 1) }
        };
        let mut rows = vec![["interpreter", "", "native code"].map(String::from)];
        for (number, (name, words, register)) in
            header.chain(values).chain([(last.to_string(), 1, None)]).enumerate()
        {
            let native = match register {
                _ if number < dropped => String::new(),
                Some(register) => register,
                None => span(&mut after, words),
            };
            rows.push([span(&mut before, words), name, native]);
        }
        if rows.len() > LONGEST_DRAWN {
            rows.splice(LONGEST_DRAWN - 4..rows.len() - 3, [["...", "", ""].map(String::from)]);
        }
        table(rows)
    }
}

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.signature.iter().try_for_each(|signature| writeln!(f, "{signature}"))?;
        let receiver = match self.frame {
            Frame::Ret(single) => Some(Frame::Ctoi(single)),
            Frame::RetT => Some(Frame::CtoiT),
            _ => None,
        };
        match self.frame.single() {
            Some(_) => writeln!(f, "On {}, one value or none needs no call_info.", self.target)?,
            None => {
                writeln!(f, "call_info {} on {}\n\n{}", self.call_info, self.target, self.bits())?
            }
        }
        let back = receiver.map(|frame| format!("; {frame} goes back")).unwrap_or_default();
        writeln!(f, "\nBefore {} is on the left, and after it on the right{back}.\n", self.frame)?;
        writeln!(f, "{}", self.stack())?;
        if let Some(bits) = &self.gc_bitmap {
            writeln!(f, "\nGC bitmap, from Sp[2] upwards (1 is not a pointer): {bits}")?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "\n{note}"))
    }
}
