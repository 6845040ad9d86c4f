//! The slot allocator.
//!
//! A free slot is a bit in its page's bitmap, or sits in a thread cache. A thread that frees about as
//! many slots as it allocates stays within its cache, and writes to nothing shared. Nobody waits.
//!
//! # Rules
//!
//! 1. A page stays mapped while one of its slots is *allocated* (in use or in a cache), while a
//!    thread that read its address from the table is pinned, and for the driver. Only the driver
//!    retires a page, after it has taken all its slots.
//! 2. `references` counts the groups that have an allocated slot, plus one until the arena is closed.
//!    Whoever takes it to zero frees the arena's owner. So a timer keeps its pool alive without
//!    touching a counter.

mod cache;
mod page;
mod pages;
mod shard;
mod table;
#[cfg(all(test, not(scheduled_pool_loom)))]
mod tests;

use std::error::Error;
use std::ptr::NonNull;
use std::{array, fmt, iter, mem};

use crossbeam_utils::CachePadded;

pub(crate) use page::{Page, PageHeader};
#[cfg(test)]
pub(crate) use pages::work;
pub(crate) use pages::{Pages, SlotRef};
pub(crate) use shard::{SHARDS, current_shard, owned_shard};

use crate::lock::{Guard, TryLock};
use crate::slot::{Class, Slot};
use crate::sync::{AtomicUsize, Ordering, epoch, size};
use cache::{Cache, FreeList, Local, SharedList};
use page::GROUP;
use pages::KnownPages;
use shard::OWNED_SHARDS;
use table::{Descriptor, Table};

/// A visit for fewer free slots of a group costs more than it finds, so up to an eighth may lie unused.
const WORTH_A_VISIT: usize = size(GROUP / 8, GROUP);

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

/// Groups that have become wholly free, and still count as references.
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

    pub(crate) fn references(&self) -> usize {
        self.references.load(Ordering::Relaxed)
    }

    /// An upper bound on the number of timers, from the number of groups in use.
    pub(crate) fn max_timers(&self) -> usize {
        self.references() * GROUP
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
        for cache in iter::once(cache).chain(self.caches[OWNED_SHARDS..].iter().map(|c| &**c)) {
            if let Some(mut all) = cache.local.try_lock() {
                return self.pop(cache, &mut all[class.index()], class, owner);
            }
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
            // Timeouts tend to be cancelled in the order in which they were set. Reusing slots in the
            // order in which they were freed keeps that a walk through memory, which CPUs prefetch.
            local.slots = freed.take().reversed();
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
        let Some(page) = page.filter(|page| page.class == class) else { return 0 };
        let (slots, whole_groups) = page.take_free(list);
        if whole_groups > 0 {
            self.references.fetch_add(whole_groups, Ordering::Relaxed);
        }
        slots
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
            flushed.flush(slots);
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
                flushed.flush(slots);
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

impl Flushed {
    fn flush(&mut self, mut slots: FreeList) {
        while let Some(slot) = slots.pop() {
            // SAFETY: the list owned it.
            unsafe { self.flush_one(slot) };
        }
    }

    /// Puts a slot back on its page. Unless that adds a reference to `self`, the arena may be freed at
    /// any moment afterwards.
    ///
    /// # Safety
    ///
    /// The caller owns `slot`, which is vacant, and gives it up.
    #[inline(always)]
    pub(crate) unsafe fn flush_one(&mut self, slot: Slot) {
        // SAFETY: rule 1, until the bit is set below.
        let page = unsafe { Page::of(slot) };
        let (group, bit) = page.locate(slot);
        let (descriptor, class, (word, all)) = (page.descriptor, page.class, page.free_word(group));
        // SAFETY: rule 2, until the bit is set below. After that we use it only with a reference.
        let segment = unsafe { descriptor.segment() };

        // This cannot wait until the slot is back, when the table may be gone. If a thread takes the
        // group in between, our slot is left as one of the few that are not worth a visit.
        if word.load().count_ones() as usize >= WORTH_A_VISIT {
            segment.note_free_slots(descriptor.index(), class);
        }
        if word.fetch_add(bit) + bit == all {
            self.references += 1;
            segment.note_free_slots(descriptor.index(), class);
            // The first page is kept, so that a small pool never has to wake for a trim.
            if descriptor.number() > 0 {
                segment.needs_trim.set(1 << descriptor.index());
                self.needs_trim = true;
            }
        }
    }
}
