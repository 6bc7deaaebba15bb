//! The Cmm functions behind `foreign import prim`.

use super::writer::{Writer, applied, case};
use crate::ghci::{Location, Placed, Prim, Rep, Target};
use crate::haskell::step::Side;
use crate::haskell::value::{Leaf, Occupant};

/// Entered with the frame that waits for a tuple at Sp. It applies the function in R1 to that
/// frame's `call_info` and tuple BCO, in the words that the runtime reserves below every stack.
fn probe(target: &Target) -> String {
    let word = format!("bits{}", target.word_bits());
    let [one, two, three, four, six, seven] = [1, 2, 3, 4, 6, 7].map(|it| it * target.word_bytes);
    format!(
        "@
{{
    Sp = Sp - {four};
    {word}[Sp] = stg_ap_n_info;
    {word}[Sp + {one}] = {word}[Sp + {six}];
    {word}[Sp + {two}] = stg_ap_p_info;
    {word}[Sp + {three}] = {word}[Sp + {seven}];
    jump stg_ap_0_fast [R1];
}}"
    )
}

/// One argument of a primcall.
struct Argument {
    haskell_type: String,
    expression: String,
    /// Its Cmm type and name.
    parameter: String,
}

impl Argument {
    fn new(prim: Prim, rep: Rep, name: &str, expression: String, target: &Target) -> Self {
        // A `foreign import prim` may mention no heap types but `Any` and GHC's own unlifted ones.
        let haskell_type = prim.to_string();
        let expression = match rep.is_pointer() {
            true => format!("(unsafeCoerce# {expression})"),
            false => expression,
        };
        Self { haskell_type, expression, parameter: format!("{} {name}", cmm_type(rep, target)) }
    }
}

impl Writer<'_> {
    /// A native function of any result type, which reports the frame of its caller.
    pub fn probe(&mut self) -> String {
        let symbol = self.definitions.cmm_function(probe(self.target()));
        let text = format!(
            "foreign import prim \"{symbol}\" @# :: Any -> (# #)\n\
             @ :: Env -> (# #)\n@ _ = @# (unsafeCoerce# reportFrame)"
        );
        self.definitions.haskell(Side::Native, "probe", text)
    }

    /// A call that passes the leaves, and gets back the value in the slots that the model gives.
    ///
    /// The leaves are passed in reverse order, or a call that moved nothing would seem to work.
    pub fn primcall(&mut self, padding: u16, expression: impl Fn(&Leaf) -> String) -> String {
        let target = self.target();
        let leaves: Vec<_> = self.value.visible_leaves().collect();
        let unused = (0..padding).map(|n| {
            Argument::new(Prim::Int, Rep::Word, &format!("u{n}"), format!("{n}#"), target)
        });
        let used = leaves.iter().rev().filter_map(|leaf| {
            let name = format!("a{}", leaf.index);
            Some(Argument::new(leaf.prim, leaf.prim.rep()?, &name, expression(leaf), target))
        });
        let filler = Argument::new(Prim::Lifted, Rep::Lifted, "filler", "e".to_owned(), target);
        let arguments: Vec<_> = unused.chain(used).chain([filler]).collect();

        let slots = self.value.slots().into_iter().zip(self.program.layout(target).values);
        let results: Vec<_> = slots.map(|(slot, placed)| returned(slot, placed, target)).collect();
        let parameters: Vec<_> = arguments.iter().map(|it| it.parameter.as_str()).collect();
        let symbol = self.definitions.cmm_function(format!(
            "@({})\n{{\n    return ({});\n}}",
            parameters.join(", "),
            results.join(", ")
        ));

        let types: String = arguments.iter().map(|it| format!("{} -> ", it.haskell_type)).collect();
        let import = format!("foreign import prim \"{symbol}\" @ :: {types}(# {} #)", self.result);
        let name = self.definitions.haskell(self.side(), "prim", import);
        case(&applied(name, arguments.into_iter().map(|it| it.expression)), "(# made #)", "made")
    }
}

/// The Cmm expression for one slot.
fn returned(slot: Occupant, Placed { rep, location }: Placed, target: &Target) -> String {
    match (slot, rep) {
        // Cmm has no vectors without LLVM. A double takes the same register, and two take the
        // same stack words.
        (_, Rep::Vector(_)) => match location {
            Location::Register(_) => "0.0 :: float64".to_owned(),
            Location::Spill(_) => "0.0 :: float64, 0.0 :: float64".to_owned(),
        },
        (Occupant::Leaf(leaf), _) => match (leaf.prim.rep(), rep) {
            (Some(Rep::Narrow(_)), Rep::Word | Rep::Word64) => {
                format!("%zx{}(a{})", 8 * rep.bytes(target.word_bytes), leaf.index)
            }
            _ => format!("a{}", leaf.index),
        },
        (Occupant::Tag(tag), _) => tag.to_string(),
        (Occupant::Vacant, Rep::Lifted | Rep::Unlifted) => "filler".to_owned(),
        (Occupant::Vacant, Rep::Float | Rep::Double) => format!("0.0 :: {}", cmm_type(rep, target)),
        (Occupant::Vacant, _) => "0".to_owned(),
    }
}

fn cmm_type(rep: Rep, target: &Target) -> String {
    let bits = 8 * rep.bytes(target.word_bytes);
    match rep {
        Rep::Lifted | Rep::Unlifted => "gcptr".to_owned(),
        Rep::Float | Rep::Double => format!("float{bits}"),
        _ => format!("bits{bits}"),
    }
}
