//! The arena as the driver sees it: safe access to any slot, by id.
//!
//! Only the holder of the driver's role gives memory back, and that takes `&mut Pages`. A
//! [`SlotRef`] borrows the `Pages`, so the compiler knows that its memory stays. An id borrows
//! nothing. If its page has gone it leads nowhere, and if another has taken that page's number it
//! leads to some other slot, which is no worse than a slot that has been reused.

use std::marker::PhantomData;

use super::page::{GROUP, Ones, Page, PageHeader, Slots};
use super::table::{INDEX_BITS, Segment, Table};
use crate::inbox::{SEGMENT_PAGES, SegmentInbox};
use crate::slot::{Header, Slot, State, prefetch_header};
use crate::sync::{Ordering, fence_after_rmw};
use crate::time::NEVER;
use crate::wheel::{BucketId, Record, SortKey, Store};

/// The driver's own copy of the page table, by page number. It has every page that the driver has
/// taken ids from and has not retired since.
#[derive(Default)]
pub(super) struct KnownPages(Vec<Slots>);

pub(crate) struct Pages<'a> {
    table: &'a Table,
    known: &'a mut KnownPages,
    /// Two threads that shared this could both take themselves for the driver.
    not_sync: PhantomData<*mut ()>,
}

/// A slot that stays mapped for `'a`, and proof that this thread is its driver. The slot may be
/// vacant, and other threads may be changing it.
#[derive(Clone, Copy)]
pub(crate) struct SlotRef<'a>(Slot, PhantomData<*mut &'a Header>);

impl<'a> Pages<'a> {
    /// # Safety
    ///
    /// The two belong to one arena, and the caller holds its driver's role.
    pub(super) unsafe fn new(table: &'a Table, known: &'a mut KnownPages) -> Self {
        Self { table, known, not_sync: PhantomData }
    }

    /// The slots of an id's page, and its index there.
    fn locate(&self, id: u32) -> Option<(Slots, usize)> {
        Some((*self.known.0.get(id as usize >> INDEX_BITS)?, id as usize % (1 << INDEX_BITS)))
    }

    #[inline]
    pub(crate) fn slot(&self, id: u32) -> Option<SlotRef<'_>> {
        #[cfg(test)]
        work::count(1);
        let (slots, index) = self.locate(id)?;
        Some(SlotRef(slots.get(index)?, PhantomData))
    }

    /// About how many segments a drain walks through.
    pub(crate) fn segments(&self) -> usize {
        self.known.0.len() / SEGMENT_PAGES + 1
    }

    pub(crate) fn inboxes(&self) -> impl Iterator<Item = &'a SegmentInbox> + use<'a> {
        self.table.segments().map(|segment| &segment.inbox)
    }

    fn header(&mut self, number: usize) -> Option<&PageHeader> {
        if self.known.0.len() <= number {
            self.known.0.resize(number + 1, Slots::NONE);
        }
        if let Some(slot) = self.known.0[number].get(0) {
            // SAFETY: only we can retire the page (arena rule 1).
            return Some(unsafe { Page::of(slot) });
        }
        let page =
            self.table.segments().nth(number / SEGMENT_PAGES)?.page(number % SEGMENT_PAGES)?;
        // SAFETY: as above.
        let header = unsafe { page.0.as_ref() };
        self.known.0[number] = header.slots;
        Some(header)
    }

    /// Clears a page's dirty bits, and adds their slots to `ids`.
    pub(crate) fn take_dirty(&mut self, number: usize, ids: &mut Vec<u32>) {
        let Some(page) = self.header(number) else { return };
        for (group, word) in page.dirty.0.iter().enumerate().take(page.slots.groups()) {
            ids.extend(ids_of(number, group, word.take(u64::MAX)));
        }
        // The driver's fence in the inbox's argument.
        fence_after_rmw();
    }

    /// The slots that may hold a timer, of the first group from `next` onwards. It moves
    /// `next`, a page and a group, past that group.
    pub(crate) fn next_group_in_use(
        &mut self,
        next: &mut (usize, usize),
    ) -> Option<impl Iterator<Item = u32> + use<>> {
        loop {
            let (number, group) = *next;
            if let Some(page) = self.header(number).filter(|page| group < page.slots.groups()) {
                *next = (number, group + 1);
                return Some(ids_of(number, group, page.in_use(group)));
            }
            let (segment, index) = self.table.find(number + 1, Segment::used)?;
            *next = (segment.descriptor(index).number(), 0);
        }
    }

    /// Gives back the free memory of the first page from `number` onwards that has any. Returns the
    /// number to go on from, or `None` if there was no such page.
    pub(crate) fn trim_next(&mut self, number: usize) -> Option<usize> {
        let (segment, index) = self.table.find(number, |segment| segment.needs_trim.load())?;
        #[cfg(test)]
        work::count(crate::wheel::SLICE);
        segment.needs_trim.take(1 << index);
        let number = segment.descriptor(index).number();
        if let Some(page) = segment.page(index) {
            // SAFETY: we are the driver, so only we can retire the page, and `&mut self` shows that
            // no `SlotRef` is alive.
            unsafe {
                let class = page.0.as_ref().class;
                if page.0.as_ref().trim() {
                    if let Some(slots) = self.known.0.get_mut(number) {
                        *slots = Slots::NONE;
                    }
                    segment.retire(index, page);
                } else {
                    // A caller may have found no free slots while we held them.
                    segment.note_free_slots(index, class);
                }
            }
        }
        Some(number + 1)
    }
}

fn ids_of(page: usize, group: usize, bits: u64) -> impl Iterator<Item = u32> {
    Ones(bits).map(move |bit| (page << INDEX_BITS | (group * GROUP + bit)) as u32)
}

impl Store for Pages<'_> {
    #[inline]
    fn record(&self, id: u32) -> Option<impl Record> {
        self.slot(id)
    }

    #[inline]
    fn prefetch(&self, id: u32) {
        if let Some((slots, index)) = self.locate(id) {
            prefetch_header(slots.address(index));
        }
    }

    #[inline]
    fn prefetch_payload(&self, id: u32) {
        if let Some((slots, index)) = self.locate(id) {
            slots.prefetch_for_run(index);
        }
    }
}

impl SlotRef<'_> {
    pub(crate) fn address(self) -> Slot {
        self.0
    }

    fn header(&self) -> &Header {
        // SAFETY: arena rule 1.
        unsafe { self.0.header() }
    }

    /// The state of the timer that is in the slot, unless it has ended.
    pub(crate) fn state(self) -> Option<State> {
        self.header().refs.load().is_live().then(|| self.header().state.load())
    }

    #[inline]
    pub(crate) fn is_unreferenced(self) -> bool {
        self.header().refs.load().is_unreferenced()
    }

    pub(crate) fn repeats(self) -> bool {
        self.header().repeats.load(Ordering::Relaxed)
    }
}

impl Record for SlotRef<'_> {
    /// If the slot is reused meanwhile, this can mix two timers. Claiming checks it again.
    #[inline]
    fn key(&self) -> Option<SortKey> {
        let State::Pending(deadline @ ..NEVER) = self.header().state.load() else { return None };
        Some(SortKey { deadline, sequence: self.header().sequence.load(Ordering::Relaxed) })
    }

    #[inline]
    fn bucket(&self) -> BucketId {
        BucketId(self.header().bucket.load(Ordering::Relaxed))
    }

    #[inline]
    fn set_bucket(&self, bucket: BucketId) {
        self.header().bucket.store(bucket.0, Ordering::Relaxed);
    }
}

/// Lets tests count the driver's work without relying on its own budget.
#[cfg(test)]
pub(crate) mod work {
    use std::cell::Cell;

    thread_local!(static DONE: Cell<usize> = const { Cell::new(0) });

    pub(super) fn count(slots: usize) {
        DONE.set(DONE.get() + slots);
    }

    /// How many times this thread has looked a slot up since the last call. Trimming a page counts
    /// as a slice.
    pub(crate) fn take() -> usize {
        DONE.take()
    }
}
