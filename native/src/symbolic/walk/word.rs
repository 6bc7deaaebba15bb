//! Words as a symbol plus a constant. They come in halves, so that a 32-bit move has a meaning.

/// An unknown word. Equal symbols are equal words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol {
    root: Root,
    /// How many loads lead from the root to it, and their offsets.
    depth: u8,
    loads: [i32; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Root {
    Zero,
    InStack(u8),
    StackEnd(u8),
    ReturnAddress,
    Register(u8),
}

impl Symbol {
    /// The base of constants and absolute addresses.
    pub const ZERO: Self = Self::of(Root::Zero);
    /// An address of code, which is in the low 2 GiB.
    pub const RETURN_ADDRESS: Self = Self::of(Root::ReturnAddress);

    /// A word-aligned address somewhere in this stack. All stacks lie in one aligned block.
    pub const fn in_stack(stack: u8) -> Self {
        Self::of(Root::InStack(stack))
    }

    /// The first address above this stack.
    pub const fn stack_end(stack: u8) -> Self {
        Self::of(Root::StackEnd(stack))
    }

    /// What a register was given.
    pub const fn register(number: u8) -> Self {
        Self::of(Root::Register(number))
    }

    const fn of(root: Root) -> Self {
        Self { root, depth: 0, loads: [0; 2] }
    }

    /// What memory held at this offset from it, unless that is too many loads away.
    pub(super) fn loaded(mut self, offset: i64) -> Option<Self> {
        *self.loads.get_mut(usize::from(self.depth))? = offset.try_into().ok()?;
        Some(Self { depth: self.depth + 1, ..self })
    }

    /// The stack in which it is an address.
    pub(super) fn stack(self) -> Option<u8> {
        match (self.root, self.depth) {
            (Root::InStack(stack) | Root::StackEnd(stack), 0) => Some(stack),
            _ => None,
        }
    }

    /// Whether code may store near it. Any other pointer leads to an object, which never changes.
    pub(super) fn is_writable(self) -> bool {
        self == Self::ZERO || self.stack().is_some()
    }
}

/// 32 bits of a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Half {
    /// These bits.
    Known(u32),
    /// The low half of a symbol plus a constant.
    Low(Symbol, i64),
    /// The high half of one.
    High(Symbol, i64),
    /// Anything, and not the same thing twice.
    Junk,
}

impl Half {
    /// Whether it says something about control or the stack, and is not just data in transit.
    pub(super) fn is_structure(self) -> bool {
        match self {
            Self::Known(_) => true,
            Self::Low(symbol, _) | Self::High(symbol, _) => {
                symbol.stack().is_some() || symbol == Symbol::RETURN_ADDRESS
            }
            Self::Junk => false,
        }
    }

    /// Whether `other` would do in its place. Nothing can depend on junk, so anything does for it.
    pub fn is_matched_by(self, other: Self) -> bool {
        self == Self::Junk || self == other
    }
}

/// A register's contents, low half first. On i386 the high half is zero.
pub type Word = [Half; 2];
/// A word that holds nothing.
pub const JUNK: Word = [Half::Junk; 2];

/// A symbol and a constant.
pub type Sum = (Symbol, i64);

/// `sum`, cut to `bits` bits.
pub fn word((symbol, offset): Sum, bits: u32) -> Word {
    let [low, high] = match symbol {
        Symbol::ZERO => [offset as u32, (offset >> 32) as u32].map(Half::Known),
        Symbol::RETURN_ADDRESS => [Half::Low(symbol, offset), Half::Known(0)],
        _ if symbol.stack().is_some() => {
            [Half::Low(symbol, offset), Half::High(Symbol::in_stack(0), 0)]
        }
        _ => [Half::Low(symbol, offset), Half::High(symbol, offset)],
    };
    [low, if bits == 64 { high } else { Half::Known(0) }]
}

/// The sum that the low `bits` bits of `value` are. Constants are signed.
pub fn sum(value: Word, bits: u32) -> Option<Sum> {
    match (value, bits) {
        ([Half::Known(low), _], 32) => Some((Symbol::ZERO, (low as i32).into())),
        ([Half::Known(low), Half::Known(high)], _) => {
            Some((Symbol::ZERO, i64::from(high as i32) << 32 | i64::from(low)))
        }
        ([Half::Low(symbol, offset), _], _) => {
            Some((symbol, offset)).filter(|&sum| bits == 32 || word(sum, bits) == value)
        }
        _ => None,
    }
}
