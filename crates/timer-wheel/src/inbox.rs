//! How callers tell the driver that a slot has a new deadline.
//!
//! Each slot has one *dirty* bit, however often it changes. So the inbox needs no memory of its
//! own, and can wait for as long as no thread polls. Above the bits is a tree of *minimum
//! deadlines*: one for each page, one for each segment of pages, and one for the whole. The driver
//! leaves a page alone until something in it could be next, so a million far timers do not delay a
//! near one, and a timeout that is cancelled early often never reaches the wheel.
//!
//! # Why no mark is lost
//!
//! A caller works from its slot upwards, and the driver from the top downwards:
//!
//! ```text
//! caller:  store the deadline;  fence;  set the bit;  lower the page's, the segment's, the whole's
//! driver:  reset the whole's, the segment's, the page's;  take the bits;  fence;  read the slots
//! ```
//!
//! Every word of the tree is a [`SeqCstU64`], so all these steps happen in one order. Take any two
//! neighbouring levels. If the caller reads the upper one before the driver resets it, then the
//! caller has already dealt with the lower one, and the driver is about to see that. If the caller
//! reads it afterwards, it finds it reset and lowers it, and the next drain comes down this way.
//! At the bottom the two fences do the same for the bit and the slot.
//!
//! A caller writes only where the value is not good enough already, so callers on different cores
//! usually share these lines without writing to them. But each caller checks every level for
//! itself. One that is frozen half way up therefore hides nothing of another's.

use std::array;

use crate::sync::{AtomicIsize, Ordering, SeqCstU64, fence_after_rmw, size};

/// How many pages a segment has.
pub(crate) const SEGMENT_PAGES: usize = size(64, 2);

/// This many dirty pages would keep a due timer waiting, so the driver drains them early.
const BACKLOG: u64 = size(8, 4) as u64;
/// The driver is allowed `LEAD` nanoseconds to drain `LEAD_PAGES`, which is a few times what it takes.
/// Fewer pages are not worth a wake-up of their own.
const LEAD: u64 = 3_000_000;
const LEAD_PAGES: u64 = 32;

/// No dirty slot below this node is due earlier. It may be lower than it need be.
pub(crate) struct MinDeadline(SeqCstU64);

impl Default for MinDeadline {
    fn default() -> Self {
        Self(SeqCstU64::new(u64::MAX))
    }
}

impl MinDeadline {
    /// Returns the old value, if that had to be lowered.
    #[inline]
    fn lower(&self, deadline: u64) -> Option<u64> {
        if self.0.load() <= deadline {
            return None;
        }
        Some(self.0.fetch_min(deadline))
    }

    fn reset(&self) {
        self.0.swap(u64::MAX);
        // The pointers to the segments and pages below are not `SeqCst`.
        // Unmodelled: under loom every `SeqCstU64` access starts with a fence, and one comes next.
        fence_after_rmw();
    }
}

/// The nodes of one segment and of its pages.
pub(crate) struct SegmentInbox {
    pub(crate) min: MinDeadline,
    pub(crate) pages: [MinDeadline; SEGMENT_PAGES],
}

impl Default for SegmentInbox {
    fn default() -> Self {
        Self { min: MinDeadline::default(), pages: array::from_fn(|_| MinDeadline::default()) }
    }
}

/// The way from one slot up the tree. A caller works it out before its fence, where that overlaps
/// with other work.
pub(crate) struct Path<'a> {
    pub(crate) word: &'a SeqCstU64,
    pub(crate) bit: u64,
    pub(crate) page: &'a MinDeadline,
    pub(crate) segment: &'a MinDeadline,
}

#[derive(Default)]
pub(crate) struct Inbox {
    min: MinDeadline,
    /// It only guides upkeep. It lags behind the tree, and so can be below zero for a moment.
    dirty_pages: AtomicIsize,
}

impl Inbox {
    #[inline]
    pub(crate) fn min_deadline(&self) -> u64 {
        self.min.0.load()
    }

    /// Marks a slot whose deadline the caller has stored before a fence. Returns the time by which
    /// the driver must look.
    #[inline]
    pub(crate) fn mark(&self, path: &Path<'_>, deadline: u64) -> u64 {
        path.word.set(path.bit);
        let before = path.page.lower(deadline);
        path.segment.lower(deadline);
        let look_by = before.map_or(deadline, |before| self.allow_for_backlog(before, deadline));
        self.request_look_by(look_by);
        look_by
    }

    /// The caller has lowered a page's minimum from `before` to `deadline`. With a backlog, the
    /// driver must come early enough to drain all of it first. Each time that the backlog has
    /// doubled it must come at once, to plan for that.
    #[cold]
    fn allow_for_backlog(&self, before: u64, deadline: u64) -> u64 {
        let is_newly_dirty = before == u64::MAX;
        let pages = match is_newly_dirty {
            true => self.dirty_pages.fetch_add(1, Ordering::Relaxed) + 1,
            false => self.dirty_pages.load(Ordering::Relaxed),
        };
        match u64::try_from(pages) {
            Ok(..BACKLOG) | Err(_) => deadline,
            Ok(pages) if is_newly_dirty && pages.is_power_of_two() => 0,
            Ok(..LEAD_PAGES) => deadline,
            Ok(pages) => deadline.saturating_sub(pages.div_ceil(LEAD_PAGES) * LEAD),
        }
    }

    /// Keeps the minimum deadline at or below `time` until the next drain, and passes a fence. The
    /// caller then wakes a sleeper, which passes a fence of its own before it reads the minimum.
    #[inline]
    pub(crate) fn request_look_by(&self, time: u64) {
        self.min.lower(time);
        fence_after_rmw();
    }

    pub(crate) fn has_backlog(&self) -> bool {
        self.dirty_pages.load(Ordering::Relaxed) >= BACKLOG as isize
    }

    /// For the driver. Calls `take_page` with each page from `first_page` onwards that may have a
    /// slot due by `limit`, until that returns `false`. It must take the page's dirty bits.
    /// Returns the first page that was wanted and was not drained.
    pub(crate) fn drain<'a>(
        &self,
        segments: impl Iterator<Item = &'a SegmentInbox>,
        first_page: usize,
        limit: u64,
        mut take_page: impl FnMut(usize) -> bool,
    ) -> Option<usize> {
        let is_due = |deadline| deadline <= limit && deadline != u64::MAX;
        let (mut has_budget, mut stopped_at, mut left_in_all) = (true, None, u64::MAX);
        self.min.reset();
        for (segment, base) in segments.zip((0..).step_by(SEGMENT_PAGES)) {
            let mut left = segment.min.0.load();
            if is_due(left) && stopped_at.is_none() && base + SEGMENT_PAGES > first_page {
                segment.min.reset();
                left = u64::MAX;
                for (page, number) in segment.pages.iter().zip(base..) {
                    let deadline = page.0.load();
                    if !is_due(deadline) || number < first_page {
                        left = left.min(deadline);
                    } else if has_budget {
                        page.reset();
                        self.dirty_pages.fetch_sub(1, Ordering::Relaxed);
                        has_budget = take_page(number);
                    } else {
                        left = left.min(deadline);
                        stopped_at.get_or_insert(number);
                    }
                }
                // What was passed over is marked again, as a caller would.
                segment.min.lower(left);
            }
            left_in_all = left_in_all.min(left);
        }
        self.min.lower(left_in_all);
        stopped_at
    }
}
