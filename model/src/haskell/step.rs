//! The roundabout ways in which a program hands its value on.

use serde::{Deserialize, Serialize};

use crate::ghci::Type;
use crate::text::is_default;

/// One expression around the rest of the program, with the same type and value as that rest.
///
/// A tuple's *parts* are its fields. Any other type is its own single part.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Step {
    /// The rest is a function of its own, which returns the value.
    Call(Callee),
    /// Takes the value apart completely, and builds it again.
    Rebuild {},
    /// Matches the value's numbers and constructors against literals.
    Switch {},
    /// Keeps variables of every representation alive across the rest.
    Live {
        /// How many.
        variables: u16,
    },
    /// Runs the rest inside the scrutinee of another `case`.
    Scrutinee {},
    /// Runs the rest inside a thunk.
    Thunk {},
    /// Captures the parts as the free variables of a function or a thunk.
    Capture {
        /// Whether it is a thunk.
        #[serde(default, skip_serializing_if = "is_default")]
        lazy: bool,
    },
    /// Passes the parts to a join point.
    Join {},
    /// Passes the parts round a tail-recursive loop.
    Loop {
        /// How often.
        turns: u16,
    },
    /// Returns the value through the frames of a recursion.
    Recursion {
        /// How many frames.
        depth: u16,
    },
    /// Passes the parts as arguments to a function that returns them.
    Arguments {
        /// The function that takes them.
        #[serde(default, skip_serializing_if = "is_default")]
        callee: Callee,
        /// How it is applied.
        #[serde(default, skip_serializing_if = "is_default")]
        application: Application,
        /// Whether it matches them against their known values, which makes it strict in them.
        #[serde(default, skip_serializing_if = "is_default")]
        strict: bool,
        /// Further arguments.
        #[serde(default, skip_serializing_if = "is_default")]
        unused: Unused,
    },
    /// Stores the parts in a constructor, for another function to read.
    Constructor {
        /// The function that reads them.
        #[serde(default, skip_serializing_if = "is_default")]
        reader: Callee,
        /// How the constructor is declared and applied.
        #[serde(default, skip_serializing_if = "is_default")]
        shape: Shape,
        /// Further fields.
        #[serde(default, skip_serializing_if = "is_default")]
        unused: Unused,
    },
    /// Passes every leaf to a `foreign import prim`, whose Cmm puts the value together again.
    Primcall {
        /// How many unused words go first.
        #[serde(default, skip_serializing_if = "is_default")]
        padding: u16,
    },
    /// Runs the rest on top of a very large frame.
    Frame {
        /// Its size, in slabs of about 256 words.
        slabs: u16,
    },
    /// Returns the value to a continuation that goes on to need a very large frame.
    Continuation {
        /// Its size, in slabs of about 256 words.
        slabs: u16,
    },
    /// Leaves the rest at each of its pauses, and comes back to it.
    Escape {
        /// How.
        by: Escape,
    },
}

/// The module that holds a function, and so its kind of code. Each module may import those that
/// are listed before it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Side {
    /// Object code.
    Native,
    /// Bytecode that other bytecode imports.
    Library,
    /// Bytecode.
    #[default]
    Bytecode,
}

/// A function, as its caller sees it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Callee {
    /// Where it is.
    pub side: Side,
    /// How much the caller knows of it.
    #[serde(skip_serializing_if = "is_default")]
    pub linkage: Linkage,
}

/// How much a caller knows. A function in a module that it cannot import is always unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Linkage {
    /// Nothing: the function is an argument.
    #[default]
    Unknown,
    /// Its name, and with optimisation its arity, strictness and worker.
    Known,
    /// Its body.
    Inline,
}

/// How a function gets its arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Application {
    /// All at once.
    #[default]
    Saturated,
    /// This many first, as a partial application.
    Partial(u8),
    /// All at once, although it takes only this many and returns a function.
    Over(u8),
}

/// Arguments or fields that nothing reads. They alternate with the parts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Unused {
    /// Their types.
    pub types: Vec<Type>,
    /// Whether they are handed on to a function that ignores them. The optimiser then puts
    /// fillers in their place.
    #[serde(skip_serializing_if = "is_default")]
    pub forwarded: bool,
}

/// How a constructor is declared and applied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Shape {
    /// What kind of type it belongs to.
    #[serde(skip_serializing_if = "is_default")]
    pub declaration: Declaration,
    /// How its fields are written.
    #[serde(skip_serializing_if = "is_default")]
    pub fields: Fields,
    /// How many constructors come before it, which decides its pointer tag.
    #[serde(skip_serializing_if = "is_default")]
    pub siblings: u8,
    /// Whether it fixes a type index, so that it has a wrapper and holds a coercion.
    #[serde(skip_serializing_if = "is_default")]
    pub indexed: bool,
    /// Whether its fields are unrestricted, where those of an ordinary constructor are linear.
    #[serde(skip_serializing_if = "is_default")]
    pub unrestricted: bool,
    /// Whether it is applied as an unknown function.
    #[serde(skip_serializing_if = "is_default")]
    pub indirect: bool,
}

/// A kind of type declaration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Declaration {
    /// An ordinary data type.
    #[default]
    Data,
    /// An unlifted data type.
    Unlifted,
    /// A newtype of the whole value. The rest of the shape does not apply to it.
    Newtype,
}

/// How a constructor holds numbers and lifted pointers. It holds anything else as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fields {
    /// As they are.
    #[default]
    Bare,
    /// Boxed, in strict fields that the optimiser may unpack.
    Strict,
    /// Boxed, in strict fields that stay pointers.
    StrictPointers,
    /// Boxed inside a `Maybe`, which the optimiser unpacks into a sum.
    UnpackedSums,
}

/// A way to leave a computation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Escape {
    /// An exception unwinds its frames, and it starts again.
    Exception,
    /// STM's `retry` does the same.
    Retry,
    /// An asynchronous exception freezes its frames, and another thread resumes them.
    Interrupt,
    /// `control0#` captures its frames, and puts them back. It acts only at pauses in the state
    /// thread of its prompt, and so not inside a thunk or a scrutinee.
    Control,
}

impl Side {
    /// Every side.
    pub const ALL: [Self; 3] = [Self::Native, Self::Library, Self::Bytecode];
}

impl Escape {
    /// Every way.
    pub const ALL: [Self; 4] = [Self::Exception, Self::Retry, Self::Interrupt, Self::Control];
}

impl Fields {
    /// Every way.
    pub const ALL: [Self; 4] = [Self::Bare, Self::Strict, Self::StrictPointers, Self::UnpackedSums];
}

impl Step {
    /// A call to an unknown function on `side`.
    pub fn call(side: Side) -> Self {
        Self::Call(Callee { side, linkage: Linkage::Unknown })
    }

    /// The function that it calls.
    pub fn callee(&self) -> Option<Callee> {
        self.clone().callee_mut().copied()
    }

    pub(super) fn callee_mut(&mut self) -> Option<&mut Callee> {
        match self {
            Self::Call(callee)
            | Self::Arguments { callee, .. }
            | Self::Constructor { reader: callee, .. } => Some(callee),
            _ => None,
        }
    }

    pub(super) fn unused(&self) -> Option<&Unused> {
        match self {
            Self::Arguments { unused, .. } | Self::Constructor { unused, .. } => Some(unused),
            _ => None,
        }
    }

    /// The number that says how large it is.
    pub(super) fn size_mut(&mut self) -> Option<&mut u16> {
        match self {
            Self::Live { variables: size }
            | Self::Loop { turns: size }
            | Self::Recursion { depth: size }
            | Self::Primcall { padding: size }
            | Self::Frame { slabs: size }
            | Self::Continuation { slabs: size } => Some(size),
            _ => None,
        }
    }

    /// Roughly how much stack the bytecode compiler reserves for it, where that can be much.
    pub(super) fn stack_words(&self) -> usize {
        match *self {
            Self::Frame { slabs } | Self::Continuation { slabs } => 260 * usize::from(slabs),
            Self::Live { variables } => 8 * usize::from(variables),
            _ => 0,
        }
    }

    /// Whether it can carry a vector, which bytecode may return but not pass or store.
    pub(super) fn carries_vectors(&self) -> bool {
        match self {
            Self::Call(callee) => callee.side != Side::Native,
            Self::Rebuild {} | Self::Live { .. } | Self::Recursion { .. } => true,
            _ => false,
        }
    }
}
