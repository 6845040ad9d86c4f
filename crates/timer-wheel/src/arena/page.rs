//! A page: a header, then slots of one class. Pages are aligned to their size, so a slot's address
//! leads to its header, and from there to the timers that it belongs to.
//!
//! The header has two bitmaps with a bit for each slot. One word of each covers a *group* of slots.

use std::array;
use std::mem::offset_of;
use std::ops::Range;
use std::ptr::NonNull;

use super::cache::FreeList;
use super::table::Descriptor;
use crate::inbox::Path;
use crate::os;
use crate::slot::{Class, Header, Slot};
use crate::sync::{AtomicU64, Ordering, SeqCstU64, size};

/// The size and alignment of a page. It is small, so that a small pool maps little, and so that
/// dealing with one page is a short step.
const PAGE_BYTES: usize = size(128 << 10, 4096);
pub(super) const GROUP: usize = size(64, 2);
pub(super) const MAX_GROUPS: usize = size(PAGE_BYTES / Class::SMALLEST.slot_bytes() / GROUP, 1);

const FIRST_SLOT: usize = size_of::<PageHeader>();

#[repr(C, align(64))]
pub(crate) struct PageHeader {
    /// Whatever embeds the arena.
    pub(crate) owner: NonNull<()>,
    pub(super) descriptor: Descriptor,
    pub(super) class: Class,
    /// `2^32 / slot_bytes`, rounded up, to divide by multiplying.
    reciprocal: u32,
    pub(super) slots: Slots,
    /// The groups whose memory has been given back since slots were last allocated here.
    released: AtomicU64,
    /// The inbox's bits.
    pub(super) dirty: Aligned<[SeqCstU64; MAX_GROUPS]>,
    /// Slots that are in no cache and hold no timer.
    free: Aligned<[SeqCstU64; MAX_GROUPS]>,
}

/// Keeps words that are written to off the line that every call reads.
#[repr(align(64))]
pub(super) struct Aligned<T>(pub(super) T);

/// Where a page's slots are.
#[derive(Clone, Copy)]
pub(super) struct Slots {
    first: Slot,
    pub(super) bytes_each: u32,
    len: u32,
}

impl Slots {
    pub(super) const NONE: Self = Self { first: Slot(NonNull::dangling()), bytes_each: 0, len: 0 };

    /// Where a slot would be, if there is one with this index.
    pub(super) fn address(self, index: usize) -> *const u8 {
        self.first.0.as_ptr().wrapping_byte_add(index * self.bytes_each as usize).cast()
    }

    pub(super) fn get(self, index: usize) -> Option<Slot> {
        // SAFETY: `Page::map` chose `len` so that every slot lies inside the page.
        (index < self.len as usize)
            .then(|| Slot(unsafe { self.first.0.byte_add(index * self.bytes_each as usize) }))
    }

    /// Starts loading a slot, and the words of the header that firing and freeing it will need.
    /// Headers all compete for the same few sets of the cache, so they seldom stay there.
    #[inline]
    pub(super) fn prefetch_for_run(self, index: usize) {
        let header = self.address(0).wrapping_sub(FIRST_SLOT);
        os::prefetch(header);
        os::prefetch(header.wrapping_add(offset_of!(PageHeader, free) + index / GROUP * 8));
        let (mut line, end) = (self.address(index), self.address(index + 1));
        while line < end {
            os::prefetch(line);
            line = line.map_addr(|address| (address | 63) + 1);
        }
    }

    pub(super) fn groups(self) -> usize {
        (self.len as usize).div_ceil(GROUP)
    }

    /// The bits of a group with every slot in it. The last group may be short.
    #[inline]
    fn mask(self, group: usize) -> u64 {
        let slots = (self.len as usize).saturating_sub(group * GROUP).min(GROUP);
        u64::MAX.unbounded_shr(64 - slots as u32)
    }
}

/// The address of a page. It says nothing of whether the page is still mapped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Page(pub(super) NonNull<PageHeader>);

// SAFETY: a header is constant or atomic, and its owner is `Sync`.
unsafe impl Send for Page {}

impl Page {
    /// Maps a page of free slots.
    pub(super) fn map(owner: NonNull<()>, descriptor: Descriptor, class: Class) -> Option<Self> {
        // The wheel's entries for these timers come from the global allocator later, where a
        // failure would abort the process. So the last of the address space is left for them.
        let headroom = (4 + descriptor.number() / 8) * PAGE_BYTES;
        let memory = os::map(PAGE_BYTES, headroom)?;
        // An arena that has got this far is likely to fill the page.
        if descriptor.number() >= 32 {
            os::populate(memory, PAGE_BYTES);
        }
        let bytes_each = class.slot_bytes();
        let len = ((PAGE_BYTES - FIRST_SLOT) / bytes_each).min(MAX_GROUPS * GROUP);
        // SAFETY: the memory is new, and `len` was chosen so that all of this fits.
        unsafe {
            let first = Slot(memory.add(FIRST_SLOT).cast());
            let slots = Slots { first, bytes_each: bytes_each as u32, len: len as u32 };
            memory.cast().write(PageHeader {
                owner,
                descriptor,
                class,
                reciprocal: (1u64 << 32).div_ceil(bytes_each as u64) as u32,
                slots,
                released: AtomicU64::new(0),
                dirty: Aligned(array::from_fn(|_| SeqCstU64::new(0))),
                free: Aligned(array::from_fn(|group| SeqCstU64::new(slots.mask(group)))),
            });
            // Zeros make a vacant slot, so memory is not touched before it is needed. They do not make
            // one of loom's atomics.
            if cfg!(scheduled_pool_loom) {
                (0..len).flat_map(|n| slots.get(n)).for_each(|n| n.0.write(Header::default()));
            }
        }
        Some(Self(memory.cast()))
    }

    /// # Safety
    ///
    /// Nothing names the page any more (arena rule 1).
    pub(super) unsafe fn unmap(self) {
        // SAFETY: the caller's promise.
        unsafe { os::unmap(self.0.cast(), PAGE_BYTES) }
    }

    /// The header of a slot's page.
    ///
    /// # Safety
    ///
    /// The page stays mapped for `'a` (arena rule 1).
    pub(crate) unsafe fn of<'a>(slot: Slot) -> &'a PageHeader {
        // SAFETY: the caller's promise.
        unsafe { &*slot.0.as_ptr().map_addr(|address| address & !(PAGE_BYTES - 1)).cast() }
    }
}

impl PageHeader {
    /// The group of one of this page's slots, and its bit in that group.
    #[inline]
    pub(super) fn locate(&self, slot: Slot) -> (usize, u64) {
        let offset = slot.0.addr().get() % PAGE_BYTES - FIRST_SLOT;
        let index = ((offset as u64 * u64::from(self.reciprocal)) >> 32) as usize;
        (index / GROUP, 1 << (index % GROUP))
    }

    /// The way from one of this page's slots up the inbox.
    pub(crate) fn inbox_path(&self, slot: Slot) -> Path<'_> {
        let (group, bit) = self.locate(slot);
        // SAFETY: a page is only used while its arena lives.
        let inbox = unsafe { &self.descriptor.segment().inbox };
        let page = &inbox.pages[self.descriptor.index()];
        Path { word: &self.dirty.0[group], bit, page, segment: &inbox.min }
    }

    /// The bits of the slots of a group that may hold a timer. Reading the others would make the
    /// system map memory that has been given back.
    pub(super) fn in_use(&self, group: usize) -> u64 {
        self.slots.mask(group) & !self.free.0[group].load()
    }

    /// Moves about a group's worth of free slots to `list`, and returns how many, and how many
    /// of their groups were wholly free.
    pub(super) fn take_free(&self, list: &mut FreeList) -> (usize, usize) {
        // Linking a slot can miss the cache, and taking the next group would wait for that.
        let (mut taken, mut count, mut whole_groups) = ([0; MAX_GROUPS], 0, 0);
        for (group, bits) in taken.iter_mut().enumerate().take(self.slots.groups()) {
            *bits = self.free.0[group].take(u64::MAX);
            if *bits != 0 {
                count += bits.count_ones() as usize;
                whole_groups += usize::from(*bits == self.slots.mask(group));
                // Each of these slots would set its own bit when it is filled, so we set them all with
                // one write. The driver passes over a dirty slot that holds no timer.
                self.dirty.0[group].set(*bits);
            }
            if count >= GROUP / 2 {
                break;
            }
        }
        if count > 0 {
            self.released.store(0, Ordering::Relaxed);
        }
        // Pushed from the top down, so that they are used in the order of their addresses.
        for (group, &bits) in taken.iter().enumerate().rev() {
            let indices = Ones(bits.reverse_bits()).map(|bit| group * GROUP + (63 - bit));
            for slot in indices.flat_map(|index| self.slots.get(index)) {
                // SAFETY: taking its bit made the slot ours.
                unsafe { list.push(slot) };
            }
        }
        (count, whole_groups)
    }

    /// The word that the free slots of a group go back to, and its value once they all have. The
    /// caller's slots may be all that keeps the page mapped, so it must not use `self` afterwards.
    #[inline]
    pub(super) fn free_word(&self, group: usize) -> (&SeqCstU64, u64) {
        (&self.free.0[group], self.slots.mask(group))
    }

    /// Gives the memory of wholly free groups back to the system. If that is all of them, it returns
    /// `true` and leaves them taken, so that the page can be retired.
    ///
    /// # Safety
    ///
    /// The caller is the driver, and is not looking at any slot.
    pub(super) unsafe fn trim(&self) -> bool {
        let groups = self.slots.groups();
        let is_taken = |&group: &usize| self.free.0[group].take_all(self.slots.mask(group));
        let taken = (0..groups).filter(is_taken).fold(0, |mask, group| mask | 1 << group);
        let released = self.released.swap(taken, Ordering::Relaxed);
        let mut rest: u64 = taken;
        while rest != 0 {
            let start = rest.trailing_zeros() as usize;
            let end = start + (rest >> start).trailing_ones() as usize;
            let run = rest & ((1 << end) - 1);
            if run & !released != 0 {
                // SAFETY: we took these slots, and the caller is the only other that reads them.
                unsafe { self.release(start..end) };
            }
            rest &= !run;
        }
        if taken.count_ones() as usize == groups {
            return true;
        }
        Ones(taken).for_each(|group| self.free.0[group].set(self.slots.mask(group)));
        false
    }

    /// # Safety
    ///
    /// The caller owns the slots of these groups, and nobody is reading them.
    unsafe fn release(&self, groups: Range<usize>) {
        let Slots { first, bytes_each, len } = self.slots;
        let offset = |group: usize| (group * GROUP).min(len as usize) * bytes_each as usize;
        let start = offset(groups.start);
        let is_last = groups.end == self.slots.groups();
        let end = if is_last { PAGE_BYTES - FIRST_SLOT } else { offset(groups.end) };
        // SAFETY: the caller's promise, and zeros are as vacant as what the slots hold now.
        unsafe { os::release(first.0.as_ptr().byte_add(start).cast(), end - start) };
    }
}

/// The positions of the set bits, lowest first.
pub(super) struct Ones(pub(super) u64);

impl Iterator for Ones {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let lowest = self.0.lowest_one()?;
        self.0 &= self.0 - 1;
        Some(lowest as usize)
    }
}
