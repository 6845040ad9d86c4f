//! Everything that depends on the operating system or the CPU.
//!
//! `--cfg scheduled_pool_portable` selects the paths that need neither, so that Linux can test them.

#[cfg(not(scheduled_pool_loom))]
pub(crate) use cpu::fence_after_rmw;
pub use cpu::prefetch;
pub(crate) use memory::{map, populate, release, unmap};

/// Frees a buffer. Allocators tend to sit on freed blocks, so a large one is released first.
pub(crate) fn discard<T>(mut buffer: Vec<T>) {
    const WORTH_A_SYSTEM_CALL: usize = 32 << 10;
    buffer.clear();
    let bytes = buffer.capacity() * size_of::<T>();
    if bytes >= WORTH_A_SYSTEM_CALL {
        // SAFETY: the range is the spare capacity of a vector that we own.
        unsafe { release(buffer.as_mut_ptr().cast(), bytes) };
    }
}

#[cfg(all(target_arch = "x86_64", not(any(miri, scheduled_pool_loom, scheduled_pool_portable))))]
mod cpu {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    use std::sync::atomic::{Ordering, compiler_fence};

    /// A `SeqCst` fence, for a thread whose last write that the fence is to order was a
    /// read-modify-write, or is behind another fence already.
    ///
    /// x86 reorders only a plain store with a later load, and each of those instructions has
    /// completed all stores before it. So only the compiler is left to restrain.
    #[inline]
    pub(crate) fn fence_after_rmw() {
        compiler_fence(Ordering::SeqCst);
    }

    /// Starts loading the cache line at `address`.
    #[inline]
    pub fn prefetch(address: *const u8) {
        // SAFETY: a prefetch never faults, and SSE is part of x86-64.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }
}

#[cfg(any(not(target_arch = "x86_64"), miri, scheduled_pool_loom, scheduled_pool_portable))]
mod cpu {
    #[cfg(not(scheduled_pool_loom))]
    #[inline]
    pub(crate) fn fence_after_rmw() {
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    }

    /// Does nothing, since stable Rust cannot ask this CPU.
    #[inline]
    pub fn prefetch(_address: *const u8) {}
}

#[cfg(all(unix, not(any(miri, scheduled_pool_loom, scheduled_pool_portable))))]
mod memory {
    use std::ptr::{self, NonNull};

    use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

    /// Returns `bytes` of zeroed memory that is aligned to its size, provided that the process's
    /// limits would allow `headroom` more.
    pub(crate) fn map(bytes: usize, headroom: usize) -> Option<NonNull<u8>> {
        let reserved = 2 * bytes + headroom.next_multiple_of(bytes);
        // SAFETY: the mapping is new, and only what is not returned is unmapped.
        unsafe {
            let (access, flags) = (ProtFlags::empty(), MapFlags::PRIVATE);
            let start = mm::mmap_anonymous(ptr::null_mut(), reserved, access, flags).ok()?;
            // The top of the range adjoins the previous mapping, so the kernel can merge the two.
            let above = (start.addr() + reserved) % bytes;
            let below = reserved - above - bytes;
            let kept = start.byte_add(below);
            let _ = mm::munmap(start, below);
            if above > 0 {
                let _ = mm::munmap(kept.byte_add(bytes), above);
            }
            // A huge page would stall the caller that first touches it, and be filled again after
            // a part has been released. Advice only tunes, so a refusal is ignored.
            #[cfg(target_os = "linux")]
            let _ = mm::madvise(kept, bytes, mm::Advice::LinuxNoHugepage);
            if mm::mprotect(kept, bytes, MprotectFlags::READ | MprotectFlags::WRITE).is_err() {
                let _ = mm::munmap(kept, bytes);
                return None;
            }
            NonNull::new(kept.cast())
        }
    }

    /// Has the system supply the memory of a new mapping with one call, and not fault by fault.
    pub(crate) fn populate(_start: NonNull<u8>, _bytes: usize) {
        #[cfg(target_os = "linux")]
        // SAFETY: this advice changes no contents.
        let _ =
            unsafe { mm::madvise(_start.as_ptr().cast(), _bytes, mm::Advice::LinuxPopulateWrite) };
    }

    /// # Safety
    ///
    /// The memory came from `map` with this size, and is not used again.
    pub(crate) unsafe fn unmap(start: NonNull<u8>, bytes: usize) {
        // SAFETY: the caller's promise.
        let _ = unsafe { mm::munmap(start.as_ptr().cast(), bytes) };
    }

    /// Gives the whole system pages inside a range back, where that is possible without unmapping
    /// them. Each stays readable, with zeros or with what it held.
    ///
    /// # Safety
    ///
    /// The caller owns the range, and nobody needs its contents.
    pub(crate) unsafe fn release(_start: *mut u8, _bytes: usize) {
        #[cfg(target_os = "linux")]
        {
            let size = rustix::param::page_size();
            let first = _start.addr().next_multiple_of(size);
            let end = (_start.addr() + _bytes) / size * size;
            if first < end {
                let (start, advice) = (_start.with_addr(first), mm::Advice::LinuxDontNeed);
                // SAFETY: the caller's promise.
                let _ = unsafe { mm::madvise(start.cast(), end - first, advice) };
            }
        }
    }
}

/// The same calls, with the same conditions, on the global allocator.
#[cfg(any(not(unix), miri, scheduled_pool_loom, scheduled_pool_portable))]
mod memory {
    use std::alloc::{Layout, alloc_zeroed, dealloc};
    use std::ptr::NonNull;

    fn layout(bytes: usize) -> Layout {
        Layout::from_size_align(bytes, bytes).expect("a page's size is a power of two")
    }

    pub(crate) fn map(bytes: usize, _headroom: usize) -> Option<NonNull<u8>> {
        // SAFETY: a power of two is not zero.
        NonNull::new(unsafe { alloc_zeroed(layout(bytes)) })
    }

    pub(crate) fn populate(_start: NonNull<u8>, _bytes: usize) {}

    pub(crate) unsafe fn unmap(start: NonNull<u8>, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { dealloc(start.as_ptr(), layout(bytes)) }
    }

    pub(crate) unsafe fn release(_start: *mut u8, _bytes: usize) {}
}
