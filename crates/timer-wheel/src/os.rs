//! Everything that depends on the operating system or the CPU.

use std::alloc::{Layout, handle_alloc_error};
use std::ptr::NonNull;

use crate::sync::PAGE_BYTES;

const PAGE_LAYOUT: Layout = match Layout::from_size_align(PAGE_BYTES, PAGE_BYTES) {
    Ok(layout) => layout,
    Err(_) => panic!("the page size is a power of two"),
};

/// Returns `PAGE_BYTES` of zeroed memory, aligned to its size.
pub(crate) fn map_page() -> NonNull<u8> {
    let page = pages::map().unwrap_or_else(|| handle_alloc_error(PAGE_LAYOUT));
    advice::refuse_huge_pages(page);
    page
}

#[cfg(not(scheduled_pool_loom))]
pub(crate) use barrier::{fence_other_threads, has_heavy_fence};
pub(crate) use pages::{release as release_slots, unmap as unmap_page};

/// Frees a buffer. Allocators tend to sit on large freed blocks, so its memory is released first.
pub(crate) fn discard<T>(mut buffer: Vec<T>) {
    const WORTH_A_SYSTEM_CALL: usize = 64 << 10;
    buffer.clear();
    let bytes = buffer.capacity() * size_of::<T>();
    if bytes >= WORTH_A_SYSTEM_CALL {
        // SAFETY: the range is the spare capacity of a vector that we own.
        unsafe { advice::release(buffer.as_mut_ptr().cast(), bytes) };
        // Freeing it whole would teach glibc to keep the program's other blocks of this size too.
        buffer.shrink_to(1);
    }
}

/// Starts loading the cache line at `address`, where the CPU has a stable way to ask.
#[inline(always)]
pub(crate) fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}

#[cfg(all(unix, not(miri), not(scheduled_pool_loom)))]
mod pages {
    use super::{NonNull, PAGE_BYTES};
    use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

    pub(super) fn map() -> Option<NonNull<u8>> {
        // Linux aligns a mapping of this size by itself. Twice the size holds a page anywhere.
        map_within(PAGE_BYTES).or_else(|| map_within(2 * PAGE_BYTES))
    }

    /// Maps `bytes`, and keeps only an aligned page of them.
    fn map_within(bytes: usize) -> Option<NonNull<u8>> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the mapping is new, and only what is not returned is unmapped.
        unsafe {
            let start =
                mmap_anonymous(std::ptr::null_mut(), bytes, access, MapFlags::PRIVATE).ok()?;
            let cut = |from: usize, to: usize| {
                if from < to {
                    let _ = munmap(start.wrapping_byte_add(from), to - from);
                }
            };
            let offset = start.addr().next_multiple_of(PAGE_BYTES) - start.addr();
            if offset + PAGE_BYTES > bytes {
                cut(0, bytes);
                return None;
            }
            cut(0, offset);
            cut(offset + PAGE_BYTES, bytes);
            NonNull::new(start.wrapping_byte_add(offset).cast())
        }
    }

    /// # Safety
    ///
    /// `page` came from `map_page` and is not used again.
    pub(crate) unsafe fn unmap(page: NonNull<u8>) {
        // SAFETY: the caller's promise.
        let _ = unsafe { munmap(page.as_ptr().cast(), PAGE_BYTES) };
    }

    /// Gives the whole system pages inside part of a page back. They stay readable, as zeros.
    ///
    /// # Safety
    ///
    /// The caller owns the range, and nobody needs its contents.
    pub(crate) unsafe fn release(start: *mut u8, bytes: usize) {
        if cfg!(target_os = "linux") {
            // SAFETY: the caller's promise.
            unsafe { super::advice::release(start, bytes) };
        } else if let Some((start, bytes)) = system_pages(start, bytes) {
            let flags = MapFlags::PRIVATE | MapFlags::FIXED;
            // SAFETY: the caller's promise, and the range is part of a mapping of ours.
            let _ =
                unsafe { mmap_anonymous(start, bytes, ProtFlags::READ | ProtFlags::WRITE, flags) };
        }
    }

    /// The whole system pages inside a range.
    pub(super) fn system_pages(
        start: *mut u8,
        bytes: usize,
    ) -> Option<(*mut std::ffi::c_void, usize)> {
        let size = rustix::param::page_size();
        let first = start.addr().next_multiple_of(size);
        let end = (start.addr() + bytes) / size * size;
        (first < end).then(|| (start.with_addr(first).cast(), end - first))
    }
}

#[cfg(not(all(unix, not(miri), not(scheduled_pool_loom))))]
mod pages {
    pub(crate) use super::advice::release;
    use super::{NonNull, PAGE_LAYOUT};

    pub(super) fn map() -> Option<NonNull<u8>> {
        // SAFETY: the layout is not empty.
        NonNull::new(unsafe { std::alloc::alloc_zeroed(PAGE_LAYOUT) })
    }

    /// # Safety
    ///
    /// `page` came from `map_page` and is not used again.
    pub(crate) unsafe fn unmap(page: NonNull<u8>) {
        // SAFETY: the caller's promise.
        unsafe { std::alloc::dealloc(page.as_ptr(), PAGE_LAYOUT) }
    }
}

// Advice only tunes, so a kernel that refuses it is ignored.
#[cfg(all(target_os = "linux", not(miri), not(scheduled_pool_loom)))]
mod advice {
    use super::{NonNull, PAGE_BYTES};
    use rustix::mm::{Advice, madvise};

    /// A huge page would be resident all at once, stall the caller that first touches it, and be
    /// filled again after a trim.
    pub(super) fn refuse_huge_pages(page: NonNull<u8>) {
        // SAFETY: this advice changes no contents.
        let _ = unsafe { madvise(page.as_ptr().cast(), PAGE_BYTES, Advice::LinuxNoHugepage) };
    }

    /// Gives the whole system pages inside a range back. They stay readable, as zeros.
    ///
    /// # Safety
    ///
    /// The caller owns the range, and nobody needs its contents.
    pub(crate) unsafe fn release(start: *mut u8, bytes: usize) {
        if let Some((start, bytes)) = super::pages::system_pages(start, bytes) {
            // SAFETY: the caller's promise.
            let _ = unsafe { madvise(start, bytes, Advice::LinuxDontNeed) };
        }
    }
}

#[cfg(not(all(target_os = "linux", not(miri), not(scheduled_pool_loom))))]
mod advice {
    pub(super) fn refuse_huge_pages(_page: super::NonNull<u8>) {}

    /// # Safety
    ///
    /// As on Linux, although nothing happens here.
    pub(crate) unsafe fn release(_start: *mut u8, _bytes: usize) {}
}

#[cfg(all(target_os = "linux", not(miri), not(scheduled_pool_loom)))]
mod barrier {
    use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
    use std::time::Duration;

    use rustix::thread::MembarrierCommand::{PrivateExpedited, RegisterPrivateExpedited};
    use rustix::thread::{membarrier, membarrier_query};

    const UNKNOWN: u8 = 0;
    const YES: u8 = 1;
    const NO: u8 = 2;

    /// Not a `LazyLock`, which would have one caller wait for another.
    static ANSWER: AtomicU8 = AtomicU8::new(UNKNOWN);

    /// Old kernels lack it, and sandboxes can refuse it. The answer never changes.
    #[inline]
    pub(crate) fn has_heavy_fence() -> bool {
        let answer = ANSWER.load(Relaxed);
        answer == YES || answer == UNKNOWN && ask() == YES
    }

    #[cold]
    fn ask() -> u8 {
        let answer = if membarrier_query().contains_command(PrivateExpedited) { YES } else { NO };
        ANSWER.compare_exchange(UNKNOWN, answer, Relaxed, Relaxed).err().unwrap_or(answer)
    }

    /// Has every thread of the process pass a `SeqCst` fence, if there is a way. It takes
    /// microseconds, and the first in a process tens of milliseconds.
    #[cold]
    pub(crate) fn fence_other_threads() {
        let interrupt = |()| membarrier(PrivateExpedited);
        if has_heavy_fence() && membarrier(RegisterPrivateExpedited).and_then(interrupt).is_err() {
            // The process has entered a sandbox since. No CPU holds a store back for this long.
            std::thread::sleep(Duration::from_millis(30));
        }
    }
}

#[cfg(all(any(not(target_os = "linux"), miri), not(scheduled_pool_loom)))]
mod barrier {
    #[inline]
    pub(crate) fn has_heavy_fence() -> bool {
        false
    }

    pub(crate) fn fence_other_threads() {}
}
