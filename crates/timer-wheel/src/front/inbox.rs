//! How callers tell the driver that a slot's deadline has changed.
//!
//! The inbox is a tree of bits: one in the slot's page, one that sums up its group, and one here
//! for the page. A slot has one bit however often it changes, so the inbox needs no memory of its
//! own, and can wait for as long as no thread polls.
//!
//! Each page, and the whole, also has a *floor*: a lower bound on the deadlines behind its bits.
//! The driver leaves a page alone until something in it could be next, so a million far timers do
//! not delay a near one, and one load tells it that nothing anywhere could be.
//!
//! Every level, floors included, follows the argument in `arena::bitmap`: a caller works from its
//! slot upwards, the driver from the top downwards, with a fence after each level.

use crate::arena::{Arena, Listing, Page, raise, take};
use crate::slot::Slot;
use crate::sync::{AtomicU64, Ordering, fence_after_rmw};

pub(super) struct Inbox {
    floor: AtomicU64,
    pages: AtomicU64,
}

/// Where a slot is posted. Callers work it out before their locked instruction, where it overlaps
/// with other work; afterwards every step of it would have to be waited for.
#[derive(Clone, Copy)]
pub(super) struct Address {
    page: Page,
    group: usize,
    bit: u64,
}

impl Address {
    #[inline]
    pub(super) fn of(slot: Slot) -> Self {
        let page = Page::of(slot);
        let (group, bit) = page.locate(slot);
        Self { page, group, bit }
    }
}

/// Which pages to drain.
#[derive(Clone, Copy)]
pub(super) enum Pages {
    /// Those that may hold a timer that is due by this time.
    DueBy(u64),
    Nth(usize),
}

impl Inbox {
    pub(super) fn new() -> Self {
        Self { floor: AtomicU64::new(u64::MAX), pages: AtomicU64::new(0) }
    }

    /// The caller has stored `deadline` in the slot, passed a fence, and still holds a reference.
    #[inline]
    pub(super) fn post(&self, Address { page, group, bit }: Address, deadline: u64) {
        page.changed.set(group, bit);
        lower(&page.floor, deadline);
        self.post_pages(page.inbox_bit, deadline);
    }

    #[inline]
    fn post_pages(&self, bits: u64, floor: u64) {
        raise(&self.pages, bits);
        lower(&self.floor, floor);
    }

    #[inline]
    pub(super) fn floor(&self) -> u64 {
        self.floor.load(Ordering::Acquire)
    }

    /// Shows `visit` every slot that was posted before this call, in the `wanted` pages. For the
    /// driver only. Returns the new floor if a caller has lowered it meanwhile.
    pub(super) fn drain(
        &self,
        arena: &Arena,
        wanted: Pages,
        mut visit: impl FnMut(Slot),
    ) -> Option<u64> {
        let is_wanted = |index, floor| match wanted {
            Pages::DueBy(time) => floor <= time,
            Pages::Nth(nth) => index == nth,
        };
        reset(&self.floor);
        let posted = take(&self.pages);
        let (mut index, mut left, mut floor_left) = (0, 0, u64::MAX);
        arena.for_each_page(|&Listing { page, inbox_bit, .. }| {
            match (posted & inbox_bit != 0).then(|| page.floor.load(Ordering::Relaxed)) {
                None | Some(u64::MAX) => {}
                Some(floor) if is_wanted(index, floor) => {
                    reset(&page.floor);
                    page.drain_changed(&mut visit);
                }
                Some(floor) => (left, floor_left) = (left | inbox_bit, floor_left.min(floor)),
            }
            index += 1;
        });
        self.post_pages(left, floor_left);
        Some(self.floor()).filter(|&floor| floor < floor_left)
    }
}

/// A caller's step on a floor.
#[inline]
fn lower(floor: &AtomicU64, deadline: u64) {
    // Unmodelled: the fence below implies it, but on x86 and to ThreadSanitizer that is no fence.
    if deadline < floor.load(Ordering::Acquire) {
        // Unmodelled: likewise, with the fence that ended the level before.
        floor.fetch_min(deadline, Ordering::AcqRel);
    }
    // Also when another caller lowered it: the level above must not be read before this one.
    fence_after_rmw();
}

/// The driver's step on a floor.
fn reset(floor: &AtomicU64) {
    floor.swap(u64::MAX, Ordering::AcqRel);
    fence_after_rmw();
}
