//! How callers tell the driver that a slot's deadline has changed.
//!
//! The inbox is a tree of bits: one in the slot's page, one that sums up its group, and one here
//! for the page. A slot has one bit however often it changes, so the inbox needs no memory of its
//! own, and can wait for as long as no thread polls.
//!
//! On top sits `floor`, a lower bound on the deadlines behind those bits. It lets the driver leave
//! the inbox alone until something in it could be next, and one load tells it that nothing is.
//! Every level, the floor included, follows the argument in `arena::bitmap`: a caller works from
//! its slot upwards, the driver from the floor downwards, with a fence after each write.

use crate::arena::{Arena, Page, raise, take};
use crate::slot::Slot;
use crate::sync::{AtomicU64, Ordering, fence_after_rmw};

pub(super) struct Inbox {
    floor: AtomicU64,
    pages: AtomicU64,
}

impl Inbox {
    pub(super) fn new() -> Self {
        Self { floor: AtomicU64::new(u64::MAX), pages: AtomicU64::new(0) }
    }

    /// The caller has stored `deadline` in the slot, passed a fence, and still holds a reference.
    #[inline]
    pub(super) fn post(&self, slot: Slot, deadline: u64) {
        let page = Page::of(slot);
        page.mark_changed(slot);
        raise(&self.pages, page.inbox_bit);
        if deadline < self.floor() {
            self.floor.fetch_min(deadline, Ordering::AcqRel);
        }
        // Also when another caller lowered the floor: a sleeper must see that, or we the sleeper.
        fence_after_rmw();
    }

    #[inline]
    pub(super) fn floor(&self) -> u64 {
        self.floor.load(Ordering::Acquire)
    }

    /// Shows `visit` every slot that was posted before this call. For the driver only.
    pub(super) fn drain(&self, arena: &Arena, mut visit: impl FnMut(Slot)) {
        self.floor.swap(u64::MAX, Ordering::AcqRel);
        fence_after_rmw();
        let pages = take(&self.pages);
        arena.for_each_page(|listing| {
            if pages & listing.inbox_bit != 0 {
                listing.page.drain_changed(&mut visit);
            }
        });
    }
}
