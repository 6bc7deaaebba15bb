//! Memory for subjects, between inaccessible pages, so that running off either end faults. It lies
//! in one of two [`Region`]s, which is how the sandbox tells a subject's code from the host's.

use std::io;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, mprotect, munmap};

/// The size of a page.
pub const PAGE: usize = 4096;
/// Where `MAP_32BIT` mappings start.
pub(crate) const LOWEST_ADDRESS: u32 = 0x4000_0000;
/// The upper half of every address in [`Region::High`]. Kernel and sanitisers leave that range free.
pub(crate) const HIGH_PREFIX: u32 = 0x2042;
/// Small enough for a 32-bit displacement to cross.
const HIGH_BYTES: usize = 1 << 30;
/// Wider than a page, so that a wrong index lands in it and not in a neighbouring mapping.
const GUARD: usize = 16 * PAGE;

/// Where memory is mapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    /// Below 2 GiB, where 32-bit code and absolute relocations reach it.
    Low,
    /// Above 4 GiB, like a real heap, so that an address cut to 32 bits goes wrong.
    High,
}

impl Region {
    /// Reserves inaccessible pages.
    fn reserve(self, len: usize) -> io::Result<NonNull<u8>> {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        const ATTEMPTS: usize = 1 << 16;
        let flags = MapFlags::MAP_PRIVATE | MapFlags::MAP_NORESERVE;
        if self == Self::Low {
            return map(len, ProtFlags::PROT_NONE, flags | MapFlags::MAP_32BIT);
        }
        let offsets = (0..ATTEMPTS).map(|_| NEXT.fetch_add(len, Ordering::Relaxed) % HIGH_BYTES);
        for offset in offsets.filter(|offset| offset + len <= HIGH_BYTES) {
            // Bit 31 is set, so that a sign extension goes wrong too.
            let wanted = (HIGH_PREFIX as usize) << 32 | 1 << 31 | offset;
            match map_at(wanted, len, ProtFlags::PROT_NONE, flags | MapFlags::MAP_FIXED_NOREPLACE) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                outcome => return outcome,
            }
        }
        Err(io::ErrorKind::OutOfMemory.into())
    }
}

/// Readable, zeroed pages with a guard on each side.
struct Mapping {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: a mapping is plain memory with one owner, like a `Box<[u8]>`.
unsafe impl Send for Mapping {}
// SAFETY: as above; shared access only reads.
unsafe impl Sync for Mapping {}

impl Mapping {
    fn new(region: Region, len: usize, protection: ProtFlags) -> io::Result<Self> {
        let len = len.max(1).next_multiple_of(PAGE);
        let base = region.reserve(len + 2 * GUARD)?;
        // SAFETY: the offset is inside the mapping just made.
        let mapping = Self { start: unsafe { base.add(GUARD) }, len };
        mapping.protect(0..len, protection)?;
        Ok(mapping)
    }

    fn protect(&self, pages: Range<usize>, protection: ProtFlags) -> io::Result<()> {
        assert!(pages.start <= pages.end && pages.end <= self.len);
        // SAFETY: the pages are ours, and every protection used here keeps them readable.
        Ok(unsafe { mprotect(self.start.add(pages.start).cast(), pages.len(), protection) }?)
    }

    fn address(&self) -> u64 {
        self.start.as_ptr() as u64
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is exactly the range that `new` mapped, and no borrow outlives `self`.
        unsafe { munmap(self.start.sub(GUARD).cast(), self.len + 2 * GUARD) }.ok();
    }
}

/// Maps anonymous memory wherever the kernel likes.
pub(crate) fn map(len: usize, protection: ProtFlags, flags: MapFlags) -> io::Result<NonNull<u8>> {
    map_at(0, len, protection, flags)
}

fn map_at(
    address: usize,
    len: usize,
    protection: ProtFlags,
    flags: MapFlags,
) -> io::Result<NonNull<u8>> {
    let len = NonZeroUsize::new(len).ok_or(io::ErrorKind::InvalidInput)?;
    // SAFETY: no caller passes MAP_FIXED, so the call cannot replace an existing mapping.
    Ok(unsafe { mmap_anonymous(NonZeroUsize::new(address), len, protection, flags) }?.cast())
}

/// Writable data, such as a stack, followed by read-only pages. Those stand for live memory that
/// a subject may read and must not change, and cost nothing to check.
pub struct Data {
    mapping: Mapping,
    writable: usize,
}

impl Data {
    const READ_ONLY: usize = 2 * PAGE;

    /// At least `bytes` of zeroed, low memory: whole pages.
    pub fn new(bytes: usize) -> io::Result<Self> {
        Self::within(Region::Low, bytes)
    }

    /// As [`new`](Self::new), in either region.
    pub fn within(region: Region, bytes: usize) -> io::Result<Self> {
        let writable = bytes.next_multiple_of(PAGE);
        let mapping = Mapping::new(region, writable + Self::READ_ONLY, ProtFlags::PROT_READ)?;
        mapping.protect(0..writable, ProtFlags::PROT_READ | ProtFlags::PROT_WRITE)?;
        Ok(Self { mapping, writable })
    }

    /// The addresses of the writable part.
    pub fn addresses(&self) -> Range<u64> {
        self.mapping.address()..self.mapping.address() + self.writable as u64
    }

    /// The addresses of the read-only pages above it.
    pub fn read_only_addresses(&self) -> Range<u64> {
        self.addresses().end..self.addresses().end + Self::READ_ONLY as u64
    }

    /// The writable part.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the range is mapped and initialised, and lives as long as `self`.
        unsafe { std::slice::from_raw_parts(self.mapping.start.as_ptr(), self.writable) }
    }

    /// The writable part.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`; it is writable, and `self` is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.mapping.start.as_ptr(), self.writable) }
    }

    /// The writable part, as 64-bit words.
    #[inline]
    pub fn words(&self) -> &[u64] {
        // SAFETY: as in `bytes`; pages are aligned, and any bits are a valid `u64`.
        unsafe { std::slice::from_raw_parts(self.mapping.start.as_ptr().cast(), self.writable / 8) }
    }

    /// The writable part, as 64-bit words.
    #[inline]
    pub fn words_mut(&mut self) -> &mut [u64] {
        // SAFETY: as in `words` and `bytes_mut`.
        unsafe {
            std::slice::from_raw_parts_mut(self.mapping.start.as_ptr().cast(), self.writable / 8)
        }
    }
}

/// Executable memory.
pub struct Code {
    mapping: Mapping,
    /// This many bytes from the start are not writable.
    sealed: usize,
}

impl Code {
    const OPEN: ProtFlags =
        ProtFlags::PROT_READ.union(ProtFlags::PROT_WRITE).union(ProtFlags::PROT_EXEC);

    /// At least `bytes` of zeroed, low memory that is writable and executable at once, so that
    /// code can be replaced without a system call.
    pub fn new(bytes: usize) -> io::Result<Self> {
        Self::within(Region::Low, bytes)
    }

    /// As [`new`](Self::new), in either region.
    pub fn within(region: Region, bytes: usize) -> io::Result<Self> {
        Ok(Self { mapping: Mapping::new(region, bytes, Self::OPEN)?, sealed: 0 })
    }

    /// Makes the pages that hold the first `bytes` read-only for subjects, as a program's text is.
    pub fn seal(&mut self, bytes: usize) -> io::Result<()> {
        self.sealed = self.sealed.max(bytes.next_multiple_of(PAGE));
        self.mapping.protect(0..self.sealed, ProtFlags::PROT_READ | ProtFlags::PROT_EXEC)
    }

    /// Where it is.
    pub fn addresses(&self) -> Range<u64> {
        self.mapping.address()..self.mapping.address() + self.mapping.len as u64
    }

    /// All of it.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the range is mapped, readable and initialised, and lives as long as `self`.
        unsafe { std::slice::from_raw_parts(self.mapping.start.as_ptr(), self.mapping.len) }
    }

    /// Puts `bytes` at `address`, in sealed pages too. Panics if they do not fit.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let fits = self.addresses().contains(&address)
            && bytes.len() as u64 <= self.addresses().end - address;
        assert!(fits, "{} bytes at {address:#x} are outside the code", bytes.len());
        let offset = (address - self.mapping.address()) as usize;
        if offset < self.sealed {
            self.mapping.protect(0..self.sealed, Self::OPEN)?;
        }
        // SAFETY: the range was checked and is now writable; `bytes` cannot overlap it, because
        // `self` is borrowed exclusively.
        unsafe {
            self.mapping
                .start
                .add(offset)
                .as_ptr()
                .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
        if offset < self.sealed { self.seal(0) } else { Ok(()) }
    }
}
