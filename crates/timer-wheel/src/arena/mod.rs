//! The slot allocator.
//!
//! A free slot is a bit in its page's bitmap, or sits in a thread cache. Slots move between the two
//! in batches, and only then is anything shared written to. Nobody waits.
//!
//! # Rules
//!
//! 1. A page stays mapped while one of its slots is *allocated* (in use or in a cache), while a
//!    thread that read its address from the table is pinned, and for the driver. Only the driver
//!    retires a page, after it has taken all its slots.
//! 2. `references` counts the allocated slots, plus one until the arena is closed. Whoever takes it
//!    to zero frees the arena's owner. So a timer keeps its pool alive without touching a counter.

mod cache;
mod page;
mod pages;
mod shard;
mod table;

use std::error::Error;
use std::ptr::NonNull;
use std::{array, fmt, mem};

use crossbeam_utils::CachePadded;

pub(crate) use page::{Page, PageHeader};
#[cfg(test)]
pub(crate) use pages::work;
pub(crate) use pages::{Pages, SlotRef};
pub(crate) use shard::{SHARDS, current_shard, owned_shard};

use crate::lock::{Guard, TryLock};
use crate::slot::{Class, Slot};
use crate::sync::{AtomicUsize, Ordering, epoch};
use cache::{Cache, FreeList, Local, SharedList};
use page::GROUP;
use pages::KnownPages;
use shard::OWNED_SHARDS;
use table::{Descriptor, Table};

/// The system refused to map a page of slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoMemory;

impl fmt::Display for NoMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the system refused to map memory for more timers")
    }
}

impl Error for NoMemory {}

/// `D` is the rest of what only the driver touches.
pub(crate) struct Arena<D> {
    caches: [CachePadded<Cache>; SHARDS],
    table: Table,
    /// See rule 2.
    references: CachePadded<AtomicUsize>,
    driver: CachePadded<TryLock<(KnownPages, D)>>,
}

/// Whoever holds this is the driver.
pub(crate) struct Role<'a, D> {
    table: &'a Table,
    guard: Guard<'a, (KnownPages, D)>,
}

impl<D> Role<'_, D> {
    pub(crate) fn split(&mut self) -> (Pages<'_>, &mut D) {
        let (known, driver) = &mut *self.guard;
        // SAFETY: the guard is of the table's arena.
        (unsafe { Pages::new(self.table, known) }, driver)
    }
}

/// Slots that have gone back to their pages, and still count as references.
#[derive(Default)]
#[must_use]
pub(crate) struct Flushed {
    pub(crate) references: usize,
    /// Whether some page now has memory to give back.
    pub(crate) needs_trim: bool,
}

impl<D> Arena<D> {
    pub(crate) fn new(driver: D) -> Self {
        Self {
            caches: array::from_fn(|_| CachePadded::default()),
            table: Table::new(),
            references: CachePadded::new(AtomicUsize::new(1)),
            driver: CachePadded::new(TryLock::new((KnownPages::default(), driver))),
        }
    }

    pub(crate) fn try_lock(&self) -> Option<Role<'_, D>> {
        Some(Role { table: &self.table, guard: self.driver.try_lock()? })
    }

    pub(crate) fn lock(&self) -> Role<'_, D> {
        Role { table: &self.table, guard: self.driver.lock() }
    }

    /// About how many slots are allocated, and so at least how many timers there are.
    pub(crate) fn allocated(&self) -> usize {
        self.references.load(Ordering::Relaxed)
    }

    /// Takes a vacant slot. New pages will point at `owner`.
    ///
    /// # Safety
    ///
    /// The arena is not closed before this returns.
    #[inline]
    pub(crate) unsafe fn allocate(
        &self,
        class: Class,
        owner: NonNull<()>,
    ) -> Result<Slot, NoMemory> {
        let shard = current_shard();
        if shard >= OWNED_SHARDS {
            return self.allocate_shared(&self.caches[shard], class, owner);
        }
        let cache = &self.caches[shard];
        // SAFETY: no other thread has this shard, and `close` comes later.
        unsafe {
            cache.local.with_unlocked(|all| self.pop(cache, &mut all[class.index()], class, owner))
        }
    }

    #[inline(never)]
    fn allocate_shared(
        &self,
        cache: &Cache,
        class: Class,
        owner: NonNull<()>,
    ) -> Result<Slot, NoMemory> {
        if let Some(mut all) = cache.local.try_lock() {
            return self.pop(cache, &mut all[class.index()], class, owner);
        }
        let mut local = Local::default();
        let slot = self.pop(cache, &mut local, class, owner)?;
        // SAFETY: rule 1, since we hold a slot of the page.
        let descriptor = unsafe { Page::of(slot) }.descriptor;
        // SAFETY: the table is ours.
        unsafe { descriptor.segment() }.note_free_slots(descriptor.index(), class);
        self.flush_while_open(local.slots);
        Ok(slot)
    }

    #[inline]
    fn pop(
        &self,
        cache: &Cache,
        local: &mut Local,
        class: Class,
        owner: NonNull<()>,
    ) -> Result<Slot, NoMemory> {
        if local.slots.is_empty() {
            self.refill(&cache.freed[class.index()], local, class, owner);
        }
        local.slots.pop().ok_or(NoMemory)
    }

    /// Fills an empty local list: with slots that this thread has freed, or else from its page, from
    /// another page, or from a new one. If there is no memory for that, any free slot will do.
    #[cold]
    fn refill(&self, freed: &SharedList, local: &mut Local, class: Class, owner: NonNull<()>) {
        if freed.is_worth_taking() {
            local.slots = freed.take();
        }
        while local.slots.is_empty() {
            let page = local.page.take().or_else(|| self.table.take_page_with_free_slots(class));
            let Some(page) = page.or_else(|| self.table.add_page(class, owner).ok()) else { break };
            if self.take_from(page, class, &mut local.slots) >= GROUP / 2 {
                local.page = Some(page);
            }
        }
        if local.slots.is_empty() {
            local.slots = freed.take();
        }
        for page in self.table.descriptors() {
            if !local.slots.is_empty() {
                break;
            }
            self.take_from(page, class, &mut local.slots);
        }
    }

    /// Moves some of a page's free slots to `list`, and returns how many.
    fn take_from(&self, descriptor: Descriptor, class: Class, list: &mut FreeList) -> usize {
        let _guard = epoch::pin();
        // SAFETY: the table is ours, and the pin keeps the page mapped (rule 1).
        let page = unsafe { descriptor.segment().page(descriptor.index()).map(|p| p.0.as_ref()) };
        let taken = page.filter(|page| page.class == class).map_or(0, |page| page.take_free(list));
        if taken > 0 {
            self.references.fetch_add(taken, Ordering::Relaxed);
        }
        taken
    }

    /// Where the calling thread puts a slot that it frees. It is borrowed on its own, because the
    /// rest of the arena can be freed during a push.
    ///
    /// # Safety
    ///
    /// The slot is allocated.
    pub(crate) unsafe fn freed_list(&self, slot: Slot) -> &SharedList {
        // SAFETY: rule 1.
        &self.caches[current_shard()].freed[unsafe { Page::of(slot) }.class.index()]
    }

    /// Flushes a slot that its [`freed_list`](Self::freed_list) has refused, and that list too.
    ///
    /// # Safety
    ///
    /// The caller owns `slot`, which is vacant and of this arena, and gives it up.
    pub(crate) unsafe fn overflow(&self, slot: Slot) -> Flushed {
        let mut flushed = Flushed::default();
        // SAFETY: the caller's promise.
        unsafe {
            let mut slots = self.freed_list(slot).take();
            slots.push(slot);
            flush(slots, &mut flushed);
        }
        flushed
    }

    /// Flushes the freed slots of every cache. The driver trims the pages afterwards.
    pub(crate) fn flush_caches(&self) {
        let lists = self.caches.iter().flat_map(|cache| &cache.freed);
        lists.for_each(|list| self.flush_while_open(list.take()));
    }

    /// Whoever can borrow the arena holds a reference, so these are not the last. Giving that
    /// reference up later is what orders the flush before the arena is freed.
    fn flush_while_open(&self, slots: FreeList) {
        if !slots.is_empty() {
            let mut flushed = Flushed::default();
            flush(slots, &mut flushed);
            self.references.fetch_sub(flushed.references, Ordering::Relaxed);
        }
    }

    /// Empties the caches for good. The result includes the arena's own reference.
    ///
    /// # Safety
    ///
    /// Nobody can allocate any more, and this is the only call.
    pub(crate) unsafe fn close(&self) -> Flushed {
        let mut flushed = Flushed { references: 1, needs_trim: false };
        for cache in &self.caches {
            // SAFETY: the caller's promise.
            let locals = unsafe { cache.local.with_unlocked(mem::take) };
            let freed = cache.freed.iter().map(SharedList::close);
            for slots in locals.map(|local| local.slots).into_iter().chain(freed) {
                flush(slots, &mut flushed);
            }
        }
        flushed
    }

    /// Gives up references, and says whether they were the last (rule 2).
    ///
    /// # Safety
    ///
    /// They are this arena's. The arena can be freed as soon as they are gone.
    pub(crate) unsafe fn release(this: *const Self, flushed: Flushed) -> bool {
        // SAFETY: the references keep it alive until they are subtracted.
        let references: &AtomicUsize = unsafe { &(*this).references };
        references.fetch_sub(flushed.references, Ordering::AcqRel) == flushed.references
    }
}

/// Puts slots back on their pages, with one atomic operation for neighbours in one group.
fn flush(mut slots: FreeList, flushed: &mut Flushed) {
    let mut next = slots.pop();
    while let Some(first) = next {
        // SAFETY: rule 1, until the bits are set below.
        let page = unsafe { Page::of(first) };
        let (group, mut bits) = page.locate(first);
        loop {
            flushed.references += 1;
            next = slots.pop();
            let on_page = next.filter(|&slot| Page::address_of(slot) == Page::address_of(first));
            match on_page.map(|slot| page.locate(slot)) {
                Some((same, bit)) if same == group => bits |= bit,
                _ => break,
            }
        }
        let (descriptor, class, (word, all)) = (page.descriptor, page.class, page.free_word(group));
        let free = word.fetch_or(bits) | bits;

        // SAFETY: the slots still count as references, so the table lives (rule 2).
        let segment = unsafe { descriptor.segment() };
        // A visit for a few slots costs more than it finds, so up to an eighth may lie unused.
        if free == all || free.count_ones() as usize >= GROUP / 8 {
            segment.note_free_slots(descriptor.index(), class);
        }
        // The first page is kept, so that a small pool never has to wake for a trim.
        if free == all && descriptor.number() > 0 {
            segment.needs_trim.set(1 << descriptor.index());
            flushed.needs_trim = true;
        }
    }
}
