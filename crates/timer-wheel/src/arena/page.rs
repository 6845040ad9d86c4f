//! A page: a header, then slots of one class. Pages are aligned to their size, so a slot's address
//! leads to its header, and from there to the timers that it belongs to.

use std::ops::{Deref, Range};
use std::ptr::NonNull;

use super::bitmap::{Bitmap, Ones, WHOLE_GROUP};
use super::class::Class;
use crate::os;
use crate::slot::{Header, Slot};
use crate::sync::{AtomicU64, GROUP, MAX_GROUPS, PAGE_BYTES, ZERO_IS_VALID};

#[repr(C)]
pub(crate) struct PageHeader {
    /// Whatever embeds the arena.
    pub(crate) owner: NonNull<()>,
    /// This page's bit in the inbox. Pages may share one.
    pub(crate) inbox_bit: u64,
    /// No slot in `changed` is due before this.
    pub(crate) floor: AtomicU64,
    pub(super) class: Class,
    slot_bytes: u32,
    /// `2^32 / slot_bytes`, rounded up, to divide by multiplying.
    reciprocal: u32,
    groups: u32,
    /// Slots whose deadline has changed since the driver last looked.
    pub(crate) changed: Bitmap,
    /// Slots that are in no cache and hold no timer.
    pub(super) free: Bitmap,
}

/// A pointer to a mapped page. See the arena's documentation for how long it stays mapped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Page(NonNull<u8>);

/// Headers are shifted by up to this many cache lines. At one offset in every page, they would all
/// compete for one set of the cache.
const COLOURS: usize = 32;
const FIRST_SLOT: usize = size_of::<PageHeader>() + COLOURS * align_of::<PageHeader>();

// SAFETY: a header is constant or atomic, and its owner is `Sync`.
unsafe impl Send for Page {}
// SAFETY: as above.
unsafe impl Sync for Page {}

impl Deref for Page {
    type Target = PageHeader;

    #[inline]
    fn deref(&self) -> &PageHeader {
        // SAFETY: arena rule 1.
        unsafe { self.header().as_ref() }
    }
}

impl Page {
    pub(super) fn map(owner: NonNull<()>, class: Class, inbox_bit: u64) -> Self {
        let memory = os::map_page();

        let slot_bytes = class.slot_bytes();
        let groups = ((PAGE_BYTES - FIRST_SLOT) / slot_bytes / GROUP).min(MAX_GROUPS);
        let header = PageHeader {
            owner,
            inbox_bit,
            floor: AtomicU64::new(u64::MAX),
            class,
            slot_bytes: slot_bytes as u32,
            reciprocal: (1u64 << 32).div_ceil(slot_bytes as u64) as u32,
            groups: groups as u32,
            changed: Bitmap::with_groups(0),
            free: Bitmap::with_groups(groups),
        };
        let page = Self(memory);
        // SAFETY: the memory is new, and `groups` was chosen so that all of this fits.
        unsafe {
            page.header().write(header);
            // Zeros make a vacant slot, so memory is not touched before it is needed.
            if !ZERO_IS_VALID {
                (0..groups * GROUP).for_each(|index| page.address(index).write(Header::default()));
            }
        }
        page
    }

    /// # Safety
    ///
    /// Nothing names the page any more (arena rule 1).
    pub(super) unsafe fn unmap(self) {
        // SAFETY: the caller's promise.
        unsafe { os::unmap_page(self.0) }
    }

    #[inline]
    pub(crate) fn of(slot: Slot) -> Self {
        let start = slot.address().as_ptr().map_addr(|address| address & !(PAGE_BYTES - 1));
        // SAFETY: this is the start of the slot's page, which is not null.
        Self(unsafe { NonNull::new_unchecked(start.cast()) })
    }

    #[inline]
    fn header(self) -> NonNull<PageHeader> {
        let colour = self.0.addr().get() / PAGE_BYTES % COLOURS;
        // SAFETY: this is short of the first slot.
        unsafe { self.0.add(colour * align_of::<PageHeader>()).cast() }
    }

    /// The group of one of this page's slots, and its bit in that group.
    #[inline]
    pub(crate) fn locate(self, slot: Slot) -> (usize, u64) {
        let offset = slot.address().addr().get() % PAGE_BYTES - FIRST_SLOT;
        let index = ((offset as u64 * u64::from(self.reciprocal)) >> 32) as usize;
        (index / GROUP, 1 << (index % GROUP))
    }

    #[inline]
    fn address(self, index: usize) -> NonNull<Header> {
        debug_assert!(index < self.groups as usize * GROUP);
        let offset = FIRST_SLOT + index * self.slot_bytes as usize;
        // SAFETY: indices come from the bitmaps, which only name slots inside the page.
        unsafe { self.0.byte_add(offset).cast() }
    }

    #[inline]
    pub(super) fn slots(self, group: usize, bits: u64) -> impl DoubleEndedIterator<Item = Slot> {
        // SAFETY: the address is that of a slot, and whoever has the page may have its slots.
        Ones(bits).map(move |bit| unsafe { Slot::at(self.address(group * GROUP + bit)) })
    }

    /// Starts loading all of one of this page's slots.
    #[inline]
    pub(crate) fn prefetch(self, slot: Slot) {
        let (start, last) = (slot.address().as_ptr().cast::<u8>(), self.slot_bytes as usize - 1);
        (0..last).step_by(64).chain([last]).for_each(|at| os::prefetch(start.wrapping_add(at)));
    }

    /// Every slot that may hold a timer. The others may not even be resident.
    pub(crate) fn slots_in_use(self) -> impl Iterator<Item = Slot> {
        (0..self.groups as usize)
            .flat_map(move |group| self.slots(group, !self.free.get(group) & WHOLE_GROUP))
    }

    pub(crate) fn drain_changed(self, mut visit: impl FnMut(Slot)) {
        self.changed.drain(|group, bits| self.slots(group, bits).for_each(&mut visit));
    }

    /// Gives the memory of wholly free groups back to the system. If that is all of them, returns
    /// `true` and leaves them taken, so that the page can be retired.
    ///
    /// The caller is the driver: nobody else looks at slots that they do not hold.
    pub(super) fn trim(self) -> bool {
        let groups = self.groups as usize;
        let mut runs: Vec<Range<usize>> = Vec::new();
        for group in (0..groups).filter(|&group| self.free.take_whole(group)) {
            match runs.last_mut() {
                Some(run) if run.end == group => run.end += 1,
                _ => runs.push(group..group + 1),
            }
        }

        for run in &runs {
            let bytes = run.len() * GROUP * self.slot_bytes as usize;
            // SAFETY: we took these slots, and zeros are as vacant as what they hold now.
            unsafe { os::release_slots(self.address(run.start * GROUP).as_ptr().cast(), bytes) };
        }
        let is_empty = runs.first() == Some(&(0..groups));
        if !is_empty {
            runs.into_iter().for_each(|run| self.set_free(run));
        }
        is_empty
    }

    /// Undoes a `trim` that returned `true`.
    pub(super) fn reopen(self) {
        self.set_free(0..self.groups as usize);
    }

    fn set_free(self, groups: Range<usize>) {
        groups.for_each(|group| self.free.set(group, WHOLE_GROUP));
    }
}
