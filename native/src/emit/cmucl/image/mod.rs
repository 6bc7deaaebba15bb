//! A running Lisp image: its code, its data and its stacks.

mod reading;
mod running;

use std::cell::OnceCell;
use std::io;

use rustc_hash::FxHashMap;

use super::backend::{Context, Emitter, function};
use super::definition::{Definition, Placement, Via};
use super::layout::{Fdefn, Field, Layout};
use super::lifted::Lifted;
use super::listing::{Listing, Sequence};
use super::runtime::Runtime;
use super::variant::Variant;
use crate::disassembly::Symbols;
use crate::host::cpu::{Cpu, Mode};
use crate::host::memory::{Code, Data, Region};

/// Functions are forgotten once they take this much, so that those in use stay in the cache.
const CODE_IN_USE: u64 = 512 << 10;
/// Beyond that there is room for the largest case.
const CODE_BYTES: usize = 4 << 20;
/// Fills a mutator structure or a register that no code should read.
const JUNK: u64 = 0xdead_dead_dead_7a57;

/// One variant's runtime, and the functions compiled for it so far.
pub struct Image {
    cpu: Cpu,
    code: Code,
    statics: Data,
    /// The stacks and the objects. On x86_64 their addresses need more than 32 bits.
    heap: Data,
    context: Context,
    runtime: Runtime,
    listing: Listing,
    /// The listing as names for addresses, made when it is first read.
    symbols: OnceCell<Symbols>,
    /// Where the running task goes on. Its registers are in the `cpu`.
    address: u64,
    first_function: u64,
    /// The address of each definition, as compiled here and as lifted.
    loaded: [FxHashMap<Definition, u64>; 2],
}

impl Image {
    /// Maps the memory, and builds the runtime and the objects of every function.
    pub fn new(variant: Variant) -> io::Result<Self> {
        let region = if variant.mode == Mode::Long { Region::High } else { Region::Low };
        let (cpu, mut code) = (Cpu::new()?, Code::new(CODE_BYTES)?);
        let statics = Data::new(Layout::STATIC_BYTES)?;
        let heap = Data::within(region, Layout::HEAP_BYTES)?;
        let layout = Layout::new(
            variant.mode,
            variant.tagging,
            statics.addresses().start,
            heap.addresses().start,
        );
        let exits = std::array::from_fn(|number| cpu.exit_address(variant.mode, number));
        let mut context = Context { variant, layout, exits, entries: Vec::new() };
        let mut listing = Listing::default();
        listing.end_at(code.addresses().start);
        let mut emitter = Emitter::new(&context, &mut listing);
        let runtime = Runtime::emit(&mut emitter);
        code.write(code.addresses().start, &emitter.finish())?;
        context.entries.clone_from(&runtime.entries);
        let (first_function, loaded) = (listing.end(), Default::default());
        let mut image = Self {
            cpu,
            code,
            statics,
            heap,
            context,
            runtime,
            listing,
            symbols: OnceCell::new(),
            address: 0,
            first_function,
            loaded,
        };
        image.make_all_objects();
        Ok(image)
    }

    fn make_all_objects(&mut self) {
        (0..=Layout::OBSERVER).for_each(|function| self.make_objects(function));
    }

    fn make_objects(&mut self, function: u8) {
        let (objects, entry) =
            (self.layout().objects(function), self.runtime.entries[usize::from(function)]);
        let (tagging, at) = (self.context.variant.tagging, Fdefn::of(self.context.variant.mode));
        for (via, object) in [(Via::Function, objects.function), (Via::Closure, objects.closure)] {
            self.write(self.layout().reference(function, via), object);
            self.write(object.wrapping_add_signed(tagging.entry.into()), entry);
        }
        for (via, fdefn, object, raw_function) in [
            (Via::Fdefn, objects.fdefn, objects.function, entry),
            (
                Via::ClosureFdefn,
                objects.closure_fdefn,
                objects.closure,
                self.runtime.closure_trampoline,
            ),
        ] {
            self.write(self.layout().reference(function, via), fdefn);
            self.write(fdefn.wrapping_add_signed(at.function.into()), object);
            self.write(fdefn.wrapping_add_signed(at.raw_function.into()), raw_function);
        }
    }

    /// Where its data is.
    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.context.layout
    }

    /// Its sequences and noted locations.
    pub fn listing(&self) -> &Listing {
        &self.listing
    }

    /// The return addresses at which a task halts with [`Halt::Returned`](super::Halt::Returned).
    #[inline]
    pub fn landings(&self) -> [u64; 4] {
        self.runtime.landings
    }

    /// Makes room for the functions of one more case. Returns whether that forgot all earlier ones.
    #[inline]
    pub fn make_room(&mut self) -> bool {
        let is_full = self.listing.end() - self.first_function > CODE_IN_USE;
        if is_full {
            self.listing.end_at(self.first_function);
            self.loaded.iter_mut().for_each(FxHashMap::clear);
        }
        is_full
    }

    /// The address of the code for `definition`, which is `lifted` or else compiled here.
    pub fn load(&mut self, definition: &Definition, lifted: Option<&Lifted>) -> u64 {
        let loaded = &mut self.loaded[usize::from(lifted.is_some())];
        if let Some(&address) = loaded.get(definition) {
            return address;
        }
        self.symbols.take();
        let address = self.listing.end();
        let bytes = match lifted {
            Some(lifted) => {
                let bytes = lifted.relocated(&self.context.layout);
                self.listing.begin(address, Sequence::Lifted);
                self.listing.end_at(address + bytes.len() as u64);
                bytes
            }
            None => function::compile(definition, &self.context, &mut self.listing),
        };
        self.code.write(address, &bytes).expect("code that is not sealed can be written");
        let entry = address + lifted.map_or(0, |lifted| lifted.entry);
        loaded.insert(definition.clone(), entry);
        entry
    }

    /// Sets `count` words of the constant pool from index `first` on, each to `word` of its index.
    #[inline]
    pub fn set_constants(&mut self, first: u16, count: u8, word: impl Fn(u16) -> u64) {
        assert!(first + u16::from(count) <= Layout::CONSTANTS);
        let size = self.context.variant.words(1) as usize;
        let pool = self.memory(self.layout().constant(first), size * usize::from(count));
        for (bytes, index) in pool.chunks_exact_mut(size).zip(first..) {
            match bytes.first_chunk_mut() {
                Some(wide) => *wide = word(index).to_le_bytes(),
                None => bytes.copy_from_slice(&(word(index) as u32).to_le_bytes()),
            }
        }
    }

    /// Sets the value that a function's closure has captured.
    pub fn set_captured(&mut self, function: u8, word: u64) {
        let displacement = self.context.variant.tagging.captured;
        let closure = self.layout().objects(function).closure;
        self.write(closure.wrapping_add_signed(displacement.into()), word);
    }

    /// Gives `task` a fresh mutator structure. Task 0 is the one that runs first.
    #[inline]
    pub fn start_task(&mut self, task: u8, identity: u64, limit: u64, placement: Placement) {
        let layout = *self.layout();
        let (own, shared) = (layout.mutator(task), layout.static_mutator);
        let is_swapped_in = placement == Placement::Static && task == 0;
        let (home, vacant) = if is_swapped_in { (shared, own) } else { (own, shared) };
        for field in Field::ALL {
            let word = match field {
                Field::Limit | Field::TrueLimit => limit,
                Field::Ceiling => layout.ceiling(),
                Field::Task => identity,
            };
            let offset = self.context.variant.words(field as i32) as u64;
            self.write(home + offset, word);
            self.write(vacant + offset, JUNK);
        }
    }

    /// Moves the limit of the running task, which has no interrupt pending.
    pub fn set_limit(&mut self, task: u8, placement: Placement, limit: u64) {
        for field in [Field::Limit, Field::TrueLimit] {
            self.write(self.field(task, placement, field), limit);
        }
    }

    /// The running task's lower bound, its upper bound, and its saved lower bound.
    pub fn bounds(&mut self, task: u8, placement: Placement) -> [u64; 3] {
        [Field::Limit, Field::Ceiling, Field::TrueLimit].map(|field| {
            let bytes = self.memory(self.field(task, placement, field), 8).try_into();
            u64::from_le_bytes(bytes.expect("eight bytes")) & self.context.variant.mode.mask()
        })
    }

    fn field(&self, task: u8, placement: Placement, field: Field) -> u64 {
        self.layout().running_mutator(task, placement)
            + self.context.variant.words(field as i32) as u64
    }

    #[inline]
    fn write(&mut self, address: u64, word: u64) {
        match self.context.variant.words(1) {
            4 => self.memory(address, 4).copy_from_slice(&(word as u32).to_le_bytes()),
            _ => self.memory(address, 8).copy_from_slice(&word.to_le_bytes()),
        }
    }

    #[inline]
    fn memory(&mut self, address: u64, bytes: usize) -> &mut [u8] {
        let is_static = self.statics.addresses().contains(&address);
        let data = if is_static { &mut self.statics } else { &mut self.heap };
        let offset = (address - data.addresses().start) as usize;
        &mut data.bytes_mut()[offset..offset + bytes]
    }
}
