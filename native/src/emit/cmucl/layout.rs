//! Where the runtime keeps its data, and the shapes of its objects.

use std::ops::Range;

use super::definition::{Placement, Via};
use crate::host::cpu::Mode;

/// A stack is aligned to its size, so that its top can be computed from any address in it.
pub(super) const STACK_BYTES: u64 = 256 << 10;
/// The mutator structure takes the top of each stack.
pub(super) const MUTATOR_BYTES: u64 = 64;
/// The gap between the mutator structure and the root's frame. It is wide, so that code which
/// masks too few bits of CSP misses the structure.
const CALLERS_BYTES: u64 = 64 << 10;
/// Room for any one object, and the alignment of all.
const OBJECT_BYTES: u64 = 32;
const OBJECTS_PER_FUNCTION: u64 = 4;

/// The words of a mutator structure, in order.
#[derive(Clone, Copy)]
pub(super) enum Field {
    /// The lower bound that polls check. It differs from `TrueLimit` while an interrupt is pending.
    Limit,
    /// The upper bound, which BOUND needs and nothing changes.
    Ceiling,
    TrueLimit,
    /// What identifies the task: an address in its stack.
    Task,
}

impl Field {
    pub const ALL: [Self; 4] = [Self::Limit, Self::Ceiling, Self::TrueLimit, Self::Task];
}

/// The low bits that tell a word's type, and the displacements that follow from them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tagging {
    /// A fixnum is its integer shifted left by this many bits.
    pub fixnum_shift: u8,
    /// What is added to the address of a plain function or a closure to point to it.
    pub function_tag: u8,
    /// From such a pointer to the word that holds the address to call.
    pub entry: i32,
    /// From a pointer to a closure to its first captured value.
    pub captured: i32,
}

impl Tagging {
    /// CMUCL's on i386, and SBCL's on x86_64.
    pub(super) fn of(mode: Mode) -> Self {
        match mode {
            Mode::Compatibility => Self { fixnum_shift: 2, function_tag: 1, entry: 3, captured: 7 },
            Mode::Long => Self { fixnum_shift: 1, function_tag: 11, entry: -3, captured: 5 },
        }
    }

    /// Whether a closure's two words, of `word` bytes each, lie apart in the room for an object.
    pub(super) fn fits(&self, word: i32) -> bool {
        let offsets =
            [self.entry, self.captured].map(|it| it.saturating_add(self.function_tag.into()));
        offsets.iter().all(|offset| (0..=OBJECT_BYTES as i32 - word).contains(offset))
            && (offsets[0] - offsets[1]).abs() >= word
    }
}

/// The layout of an fdefn. Named calls are never lifted, so no real Lisp need agree with it.
pub(super) struct Fdefn {
    tag: u64,
    /// From a pointer to an fdefn to the function or closure that it is bound to.
    pub function: i32,
    /// From a pointer to an fdefn to the word that holds the address to call.
    pub raw_function: i32,
}

impl Fdefn {
    pub fn of(mode: Mode) -> Self {
        match mode {
            Mode::Compatibility => Self { tag: 7, function: 1, raw_function: 5 },
            Mode::Long => Self { tag: 15, function: 1, raw_function: 9 },
        }
    }
}

/// The tagged pointers through which one function can be called.
#[derive(Clone, Copy, Debug)]
pub struct Objects {
    /// The plain function.
    pub function: u64,
    /// A closure over it.
    pub closure: u64,
    /// An fdefn that is bound to the function.
    pub fdefn: u64,
    /// An fdefn that is bound to the closure.
    pub closure_fdefn: u64,
}

/// Addresses in an image's data. Code names the statics by absolute address, and reaches the
/// stacks and objects through pointers.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    mode: Mode,
    function_tag: u8,
    stacks: u64,
    /// The word in which generated code tells the host about a halt.
    pub(super) mailbox: u64,
    pub(super) static_mutator: u64,
    references: u64,
    objects: u64,
    pool: u64,
}

impl Layout {
    /// How many tasks there can be.
    pub const TASKS: u8 = 2;
    /// How many functions a case can have.
    pub const FUNCTIONS: u8 = 32;
    /// The number of the *observer*, an extra function to which lifted code passes its variables
    /// so that they can be checked. A call to it halts with [`Halt::Shown`](super::Halt::Shown).
    pub const OBSERVER: u8 = Self::FUNCTIONS;
    /// The size of the constant pool.
    pub const CONSTANTS: u16 = 1 << 14;
    const ALL_STACKS: u64 = Self::TASKS as u64 * STACK_BYTES;
    const OBJECTS: u64 = (Self::OBSERVER as u64 + 1) * OBJECTS_PER_FUNCTION;
    /// Room to align the stacks, the stacks, and the objects.
    pub(super) const HEAP_BYTES: usize =
        (2 * Self::ALL_STACKS + Self::OBJECTS * OBJECT_BYTES) as usize;
    pub(super) const STATIC_BYTES: usize =
        (2 * MUTATOR_BYTES + 8 * (Self::OBJECTS + Self::CONSTANTS as u64)) as usize;

    pub(super) fn new(mode: Mode, tagging: Tagging, statics: u64, heap: u64) -> Self {
        let stacks = heap.next_multiple_of(Self::ALL_STACKS);
        let objects = stacks + Self::ALL_STACKS;
        let static_mutator = statics + MUTATOR_BYTES;
        let references = static_mutator + MUTATOR_BYTES;
        let pool = references + Self::OBJECTS * 8;
        Self {
            mode,
            function_tag: tagging.function_tag,
            stacks,
            mailbox: statics,
            static_mutator,
            references,
            objects,
            pool,
        }
    }

    /// The addresses of a task's stack.
    #[inline]
    pub fn stack(&self, task: u8) -> Range<u64> {
        let start = self.stacks + u64::from(task) * STACK_BYTES;
        start..start + STACK_BYTES
    }

    /// The highest stack pointer with which a task starts. A few words above it are the host's to use.
    #[inline]
    pub fn stack_top(&self, task: u8) -> u64 {
        self.mutator(task) - CALLERS_BYTES
    }

    /// A task's own mutator structure.
    #[inline]
    pub(super) fn mutator(&self, task: u8) -> u64 {
        self.stack(task).end - MUTATOR_BYTES
    }

    /// Where the mutator structure of `task` is while that task runs.
    #[inline]
    pub(super) fn running_mutator(&self, task: u8, placement: Placement) -> u64 {
        if placement == Placement::Static { self.static_mutator } else { self.mutator(task) }
    }

    /// The objects of the function with this number.
    #[inline]
    pub fn objects(&self, function: u8) -> Objects {
        let (function_tag, fdefn_tag) = (u64::from(self.function_tag), Fdefn::of(self.mode).tag);
        let at = |via| self.objects + Self::index(function, via) * OBJECT_BYTES;
        Objects {
            function: at(Via::Function) + function_tag,
            closure: at(Via::Closure) + function_tag,
            fdefn: at(Via::Fdefn) + fdefn_tag,
            closure_fdefn: at(Via::ClosureFdefn) + fdefn_tag,
        }
    }

    /// The constant that points to one of a function's objects.
    pub(super) fn reference(&self, function: u8, via: Via) -> u64 {
        self.references + Self::reference_offset(function, via)
    }

    /// The distance of that constant from the first such, which is the same in every image.
    pub fn reference_offset(function: u8, via: Via) -> u64 {
        Self::index(function, via) * 8
    }

    /// The value of [`Field::Ceiling`]: above every stack as a signed word, and on x86_64 not as a
    /// signed half, so that a poll which compares too little is caught.
    pub(super) fn ceiling(&self) -> u64 {
        if self.mode == Mode::Long { 0x7fff_ffff_8000_0001 } else { 0x7fff_ffff }
    }

    #[inline]
    pub(super) fn constant(&self, index: u16) -> u64 {
        self.pool + u64::from(index) * u64::from(self.mode.bits() / 8)
    }

    fn index(function: u8, via: Via) -> u64 {
        assert!(via != Via::Direct, "a direct call has no object");
        // One function's objects are far apart, so that their addresses differ in more than the low byte.
        via as u64 * (u64::from(Self::OBSERVER) + 1) + u64::from(function)
    }
}
