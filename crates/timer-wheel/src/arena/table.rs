//! The page table: a list of segments that only grows, each with the descriptors of 64 pages.
//!
//! Bitmaps say which pages have free slots and which have memory to give back. Whoever frees a
//! group's last slot puts it on its page and then sets the page's bit. Whoever takes a bit clears it
//! and then looks at the page. All these words are [`SeqCstU64`]s, so either the taker finds the
//! group or the bit is set again.

use std::ptr::{self, NonNull};
use std::{array, iter};

use super::NoMemory;
use super::page::{Ones, Page, PageHeader};
use crate::inbox::{SEGMENT_PAGES, SegmentInbox};
use crate::slot::{CLASSES, Class};
use crate::sync::{AtomicPtr, AtomicU64, Ordering, SeqCstU64, epoch};

/// A page's number and a slot's index in it make a 32-bit id, which limits an arena to 128 GiB.
pub(super) const INDEX_BITS: u32 = 12;
const MAX_PAGES: usize = 1 << (u32::BITS - INDEX_BITS);

pub(super) struct Segment {
    first_number: usize,
    pages: [AtomicPtr<PageHeader>; SEGMENT_PAGES],
    /// The descriptors that have a page, or that a thread is mapping one for.
    used: AtomicU64,
    has_free_slots: [SeqCstU64; CLASSES],
    pub(super) needs_trim: SeqCstU64,
    pub(super) inbox: SegmentInbox,
    next: AtomicPtr<Segment>,
}

/// One page's place in the table. It is valid for as long as the table lives, but the page there
/// may be retired and replaced.
#[derive(Clone, Copy)]
pub(super) struct Descriptor {
    segment: NonNull<Segment>,
    number: usize,
}

// SAFETY: a segment is constant or atomic.
unsafe impl Send for Descriptor {}

impl Descriptor {
    /// # Safety
    ///
    /// The table lives for `'a`.
    pub(super) unsafe fn segment<'a>(self) -> &'a Segment {
        // SAFETY: the caller's promise.
        unsafe { self.segment.as_ref() }
    }

    pub(super) fn number(self) -> usize {
        self.number
    }

    pub(super) fn index(self) -> usize {
        self.number % SEGMENT_PAGES
    }
}

impl Segment {
    fn new(first_number: usize) -> NonNull<Self> {
        Box::into_non_null(Box::new(Self {
            first_number,
            pages: array::from_fn(|_| AtomicPtr::default()),
            used: AtomicU64::new(0),
            has_free_slots: Default::default(),
            needs_trim: SeqCstU64::new(0),
            inbox: SegmentInbox::default(),
            next: AtomicPtr::default(),
        }))
    }

    pub(super) fn descriptor(&self, index: usize) -> Descriptor {
        Descriptor { segment: NonNull::from(self), number: self.first_number + index }
    }

    /// The page at `index`. Only a pin or the driver's role keeps it mapped (arena rule 1).
    pub(super) fn page(&self, index: usize) -> Option<Page> {
        // Unmodelled: loom cannot see the header's plain fields, and it passes a fence before each
        // access to the header's bitmaps.
        NonNull::new(self.pages[index].load(Ordering::Acquire)).map(Page)
    }

    pub(super) fn used(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn note_free_slots(&self, index: usize, class: Class) {
        self.has_free_slots[class.index()].set(1 << index);
    }

    /// Removes a page, and unmaps it once no thread that may have read its address is pinned.
    ///
    /// # Safety
    ///
    /// The caller is the driver, holds all the page's slots, and forgets the page.
    pub(super) unsafe fn retire(&self, index: usize, page: Page) {
        self.pages[index].store(ptr::null_mut(), Ordering::Relaxed);
        self.used.fetch_and(!(1 << index), Ordering::Release);
        // SAFETY: arena rule 1.
        epoch::pin().defer(move || unsafe { page.unmap() });
        // An idle process collects no garbage, and this needs the epoch to turn twice. If a pinned
        // thread prevents that, the page is unmapped later, and its slots are released already.
        (0..3).for_each(|_| epoch::pin().flush());
    }

    fn next(&self) -> Option<&Self> {
        // SAFETY: segments are freed only with their table.
        unsafe { self.next.load(Ordering::Acquire).as_ref() }
    }

    fn next_or_append(&self) -> &Self {
        self.next().unwrap_or_else(|| {
            let (none, new) = (ptr::null_mut(), Self::new(self.first_number + SEGMENT_PAGES));
            let (release, relaxed) = (Ordering::Release, Ordering::Relaxed);
            if self.next.compare_exchange(none, new.as_ptr(), release, relaxed).is_err() {
                // SAFETY: nobody else has seen it.
                drop(unsafe { Box::from_non_null(new) });
            }
            self.next().expect("one thread or another has appended a segment")
        })
    }
}

pub(super) struct Table(NonNull<Segment>);

// SAFETY: it owns its segments, which are constant or atomic.
unsafe impl Send for Table {}
// SAFETY: as above.
unsafe impl Sync for Table {}

impl Table {
    pub(super) fn new() -> Self {
        epoch::prepare();
        Self(Segment::new(0))
    }

    fn first(&self) -> &Segment {
        // SAFETY: segments are freed only with their table.
        unsafe { self.0.as_ref() }
    }

    pub(super) fn segments(&self) -> impl Iterator<Item = &Segment> {
        iter::successors(Some(self.first()), |segment| segment.next())
    }

    pub(super) fn descriptors(&self) -> impl Iterator<Item = Descriptor> {
        self.segments().flat_map(|segment| Ones(segment.used()).map(|n| segment.descriptor(n)))
    }

    /// The first page from `number` onwards that has its bit in `bits`.
    pub(super) fn find(
        &self,
        number: usize,
        bits: impl Fn(&Segment) -> u64,
    ) -> Option<(&Segment, usize)> {
        self.segments().skip(number / SEGMENT_PAGES).find_map(|segment| {
            let index = Ones(bits(segment)).find(|index| segment.first_number + index >= number)?;
            Some((segment, index))
        })
    }

    /// Takes the bit of the first page that may have free slots. Preferring the first lets the last
    /// become empty.
    pub(super) fn take_page_with_free_slots(&self, class: Class) -> Option<Descriptor> {
        self.segments().find_map(|segment| {
            let pages = &segment.has_free_slots[class.index()];
            let index = Ones(pages.load()).find(|index| pages.take(1 << index) != 0)?;
            Some(segment.descriptor(index))
        })
    }

    /// Maps a new page, which points at `owner`.
    pub(super) fn add_page(
        &self,
        class: Class,
        owner: NonNull<()>,
    ) -> Result<Descriptor, NoMemory> {
        let lowest_clear = |bits: u64| bits.trailing_ones() as usize;
        let take = |bits| (lowest_clear(bits) < SEGMENT_PAGES).then(|| bits | (bits + 1));
        let mut segment = self.first();
        let index = loop {
            match segment.used.try_update(Ordering::Acquire, Ordering::Relaxed, take) {
                Ok(before) => break lowest_clear(before),
                Err(_) if segment.first_number + SEGMENT_PAGES >= MAX_PAGES => {
                    return Err(NoMemory);
                }
                Err(_) => segment = segment.next_or_append(),
            }
        };
        let descriptor = segment.descriptor(index);
        let Some(page) = Page::map(owner, descriptor, class) else {
            segment.used.fetch_and(!(1 << index), Ordering::Relaxed);
            return Err(NoMemory);
        };
        segment.pages[index].store(page.0.as_ptr(), Ordering::Release);
        Ok(descriptor)
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        let mut next = self.0.as_ptr();
        while !next.is_null() {
            // SAFETY: the arena is going, so nothing else names its segments or pages.
            unsafe {
                let segment = Box::from_raw(next);
                (0..SEGMENT_PAGES).flat_map(|index| segment.page(index)).for_each(|p| p.unmap());
                next = segment.next.load(Ordering::Relaxed);
            }
        }
    }
}
