//! The Cmm functions behind `foreign import prim`.

use super::writer::{Writer, applied, case};
use crate::ghci::{Location, Placed, Prim, Rep};
use crate::haskell::step::Side;
use crate::haskell::value::{Leaf, Slot};

/// Entered with the frame that waits for a tuple at Sp. It applies the function in R1 to that
/// frame's `call_info` and tuple BCO, in the words that the runtime reserves below every stack.
const PROBE: &str = "@
{
    Sp = Sp - 32;
    bits64[Sp] = stg_ap_n_info;
    bits64[Sp + 8] = bits64[Sp + 48];
    bits64[Sp + 16] = stg_ap_p_info;
    bits64[Sp + 24] = bits64[Sp + 56];
    jump stg_ap_0_fast [R1];
}";

/// One argument of a primcall.
struct Argument {
    haskell_type: String,
    expression: String,
    /// Its Cmm type and name.
    parameter: String,
}

impl Argument {
    fn new(prim: Prim, rep: Rep, name: &str, expression: String) -> Self {
        // A `foreign import prim` may mention no heap types but `Any` and GHC's own unlifted ones.
        let haskell_type = prim.to_string();
        let expression = match rep.is_pointer() {
            true => format!("(unsafeCoerce# {expression})"),
            false => expression,
        };
        Self { haskell_type, expression, parameter: format!("{} {name}", cmm_type(rep)) }
    }
}

impl Writer<'_> {
    /// A native function of any result type, which reports the frame of its caller.
    pub fn probe(&mut self) -> String {
        let symbol = self.definitions.cmm_function(PROBE.to_owned());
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
        let leaves: Vec<_> = self.value.visible_leaves().collect();
        let unused = (0..padding)
            .map(|n| Argument::new(Prim::Int, Rep::Word, &format!("u{n}"), format!("{n}#")));
        let used = leaves.iter().rev().filter_map(|leaf| {
            let name = format!("a{}", leaf.index);
            Some(Argument::new(leaf.prim, leaf.prim.rep()?, &name, expression(leaf)))
        });
        let filler = Argument::new(Prim::Lifted, Rep::Lifted, "filler", "e".to_owned());
        let arguments: Vec<_> = unused.chain(used).chain([filler]).collect();

        let slots = self.value.slots().into_iter().zip(self.program.layout().values);
        let results: Vec<_> = slots.map(|(slot, placed)| returned(slot, placed)).collect();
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
fn returned(slot: Slot, Placed { rep, location }: Placed) -> String {
    match (slot, rep) {
        // Cmm has no vectors without LLVM. A double takes the same register, and two take the
        // same stack words.
        (_, Rep::Vector(_)) => match location {
            Location::Register(_) => "0.0 :: float64".to_owned(),
            Location::Spill(_) => "0.0 :: float64, 0.0 :: float64".to_owned(),
        },
        (Slot::Leaf(leaf), _) => match (leaf.prim.rep(), rep) {
            (Some(Rep::Narrow(_)), Rep::Word | Rep::Word64) => format!("%zx64(a{})", leaf.index),
            _ => format!("a{}", leaf.index),
        },
        (Slot::Tag(tag), _) => tag.to_string(),
        (Slot::Vacant, Rep::Lifted | Rep::Unlifted) => "filler".to_owned(),
        (Slot::Vacant, Rep::Float | Rep::Double) => format!("0.0 :: {}", cmm_type(rep)),
        (Slot::Vacant, _) => "0".to_owned(),
    }
}

fn cmm_type(rep: Rep) -> String {
    match rep {
        Rep::Lifted | Rep::Unlifted => "gcptr".to_owned(),
        Rep::Float | Rep::Double => format!("float{}", 8 * rep.bytes(8)),
        _ => format!("bits{}", 8 * rep.bytes(8)),
    }
}
