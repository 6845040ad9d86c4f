//! An allocator that counts the arena's pages, and spoils whatever is freed. A loom atomic is an
//! index into loom's tables, so using a spoiled one panics.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;

/// Nothing but a page is aligned to this.
const PAGE_BYTES: usize = 4096;

thread_local!(static PAGES: Cell<usize> = const { Cell::new(0) });

/// How many pages the running model has.
pub(crate) fn mapped_pages() -> usize {
    PAGES.get()
}

struct Spoiling;

#[global_allocator]
static HEAP: Spoiling = Spoiling;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Spoiling {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() == PAGE_BYTES {
            PAGES.set(PAGES.get() + 1);
        }
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if layout.align() == PAGE_BYTES {
            PAGES.set(PAGES.get() - 1);
        }
        // SAFETY: the block is the caller's until it is freed.
        unsafe {
            block.write_bytes(0xdd, layout.size());
            System.dealloc(black_box(block), layout);
        }
    }
}
