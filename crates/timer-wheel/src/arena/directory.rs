//! The list of an arena's pages: read without waiting, and replaced whole when it changes.

use super::class::Class;
use super::page::Page;
use crate::sync::{AtomicPtr, Ordering, epoch};

/// A page, with what a search needs to pass it by without touching it.
#[derive(Clone, Copy)]
pub(crate) struct Listing {
    pub(crate) page: Page,
    pub(crate) inbox_bit: u64,
    pub(super) class: Class,
}

pub(super) struct Directory(AtomicPtr<Vec<Listing>>);

/// One version of the list. It and its pages stay valid while the guard is pinned.
#[derive(Clone, Copy)]
pub(super) struct Snapshot<'g> {
    pub(super) listings: &'g [Listing],
    version: *mut Vec<Listing>,
    guard: &'g epoch::Guard,
}

struct Retired {
    version: *mut Vec<Listing>,
    pages: Vec<Page>,
}

// SAFETY: it owns what it points to.
unsafe impl Send for Retired {}

impl Drop for Retired {
    fn drop(&mut self) {
        // SAFETY: both were unlinked, and every thread that was pinned then has moved on.
        unsafe {
            drop(Box::from_raw(self.version));
            self.pages.iter().for_each(|page| page.unmap());
        }
    }
}

impl Directory {
    pub(super) fn new() -> Self {
        epoch::prepare();
        Self(AtomicPtr::new(Box::into_raw(Box::default())))
    }

    pub(super) fn read<'g>(&'g self, guard: &'g epoch::Guard) -> Snapshot<'g> {
        let version = self.0.load(Ordering::Acquire);
        // SAFETY: a version is freed through the epoch, or with the directory.
        Snapshot { listings: unsafe { &*version }, version, guard }
    }

    /// Replaces `old` unless another thread has. If so, `dropped` is unmapped in due course.
    ///
    /// # Safety
    ///
    /// `dropped` is not in `listings`, and only pinned threads can still name its pages.
    pub(super) unsafe fn replace(
        &self,
        old: Snapshot<'_>,
        listings: Vec<Listing>,
        dropped: &[Page],
    ) -> bool {
        let new = Box::into_raw(Box::new(listings));
        if self.0.compare_exchange(old.version, new, Ordering::Release, Ordering::Relaxed).is_err()
        {
            // SAFETY: nobody else has seen it.
            drop(unsafe { Box::from_raw(new) });
            return false;
        }
        let retired = Retired { version: old.version, pages: dropped.to_vec() };
        old.guard.defer(move || drop(retired));
        // Garbage would otherwise wait in this thread's own bag for 63 more.
        old.guard.flush();
        true
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        let version = self.0.load(Ordering::Relaxed);
        // SAFETY: the arena is going, so nothing else reads the list.
        let pages = unsafe { &*version }.iter().map(|listing| listing.page).collect();
        drop(Retired { version, pages });
    }
}
