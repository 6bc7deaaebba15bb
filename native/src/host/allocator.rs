//! Turns a lack of memory into a message and an exit status. Rust's own answer is to abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io;

use crate::host::process::exit_at_once;

/// The exit status of a process that ran out of memory: callcheck's "could not check".
pub(crate) const OUT_OF_MEMORY: i32 = 2;

/// The system's allocator, but for ending the process when a request fails.
pub struct ExitWhenFull;

#[inline]
fn or_exit(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        let message = b"callcheck: out of memory; raise `ulimit -v`, or lower --jobs\n";
        nix::unistd::write(io::stderr(), message).ok();
        exit_at_once(OUT_OF_MEMORY);
    }
    memory
}

// SAFETY: every request goes to `System` unchanged, and nothing here unwinds or allocates.
unsafe impl GlobalAlloc for ExitWhenFull {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the contract of this same method.
        or_exit(unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        or_exit(unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`.
        or_exit(unsafe { System.realloc(memory, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as in `alloc`.
        unsafe { System.dealloc(memory, layout) }
    }
}
