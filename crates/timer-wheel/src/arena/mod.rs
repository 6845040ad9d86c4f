//! The slot allocator.
//!
//! A free slot is a bit in its page's bitmap, or sits in a stripe's cache. Slots move between the
//! two in batches, and only then is anything shared written to. Nobody waits: a thread that finds
//! its cache busy goes to the pages.
//!
//! # Rules
//!
//! 1. A page stays mapped while it is named by a slot that is *lent* (in use or in a cache), by a
//!    pinned thread that got it from the directory or from a lent slot, or by the driver. Only the
//!    driver retires a page, after it has taken all its slots and dropped its own hints to them.
//! 2. `references` counts the lent slots, plus one until the arena is closed. Whoever takes it to
//!    zero frees the arena's owner. So a timer keeps its pool alive without touching a counter.

mod bitmap;
mod cache;
mod class;
mod directory;
mod page;

use std::array;
use std::ptr::NonNull;

use crossbeam_utils::CachePadded;

pub(crate) use bitmap::{raise, take};
pub(crate) use cache::{FreeList, Kept};
pub(crate) use class::Class;
#[cfg(not(scheduled_pool_loom))]
pub(crate) use class::SMALLEST_SLOT;
pub(crate) use directory::Listing;
pub(crate) use page::Page;

use crate::slot::Slot;
use crate::stripe::Stripe;
use crate::sync::{AtomicUsize, GROUP, Ordering, SMALL_ARENA, STRIPES, epoch};
use bitmap::WHOLE_GROUP;
use cache::Cache;
use class::CLASSES;
use directory::{Directory, Snapshot};

pub(crate) struct Arena {
    caches: [CachePadded<Cache>; STRIPES],
    directory: Directory,
    usage: CachePadded<Usage>,
}

struct Usage {
    references: References,
    /// A trim is owed once fewer slots than this are lent.
    trim_below: AtomicUsize,
    /// For each class, where in the directory free slots were last found.
    cursors: [AtomicUsize; CLASSES],
}

/// See rule 2.
pub(crate) struct References(AtomicUsize);

impl References {
    /// Gives up references, and says whether they were the last.
    pub(crate) fn release(&self, count: usize) -> bool {
        self.0.fetch_sub(count, Ordering::AcqRel) == count
    }
}

impl Arena {
    pub(crate) fn new() -> Self {
        Self {
            caches: array::from_fn(|_| CachePadded::new(Cache::new())),
            directory: Directory::new(),
            usage: CachePadded::new(Usage {
                references: References(AtomicUsize::new(1)),
                trim_below: AtomicUsize::new(0),
                cursors: array::from_fn(|_| AtomicUsize::new(0)),
            }),
        }
    }

    /// Lends a vacant slot. New pages will point at `owner`.
    ///
    /// # Safety
    ///
    /// The arena is not closed before this returns.
    #[inline]
    pub(crate) unsafe fn allocate(&self, class: Class, owner: NonNull<()>) -> Slot {
        let (stripe, cache) = self.own_cache();
        if stripe.is_owned() {
            // SAFETY: we own the stripe.
            if let Some(slot) = unsafe { cache.with_stock(|stock| stock[class.index()].pop()) } {
                return slot;
            }
        }
        self.restock(stripe, class, owner)
    }

    #[cold]
    fn restock(&self, stripe: Stripe, class: Class, owner: NonNull<()>) -> Slot {
        let cache = &self.caches[stripe.index()];
        let returned = match stripe.is_owned() {
            // SAFETY: it is our stripe's.
            true => unsafe { cache.take_returns(stripe, class) },
            false => match cache.take_one(class) {
                Some(slot) => return slot,
                None => None,
            },
        };
        let mut batch = returned.unwrap_or_else(|| self.borrow_batch(class, owner));
        let slot = batch.pop().expect("a batch is never empty");
        if stripe.is_owned() {
            // SAFETY: we own the stripe, and have just found this stock empty.
            unsafe { cache.with_stock(|stock| stock[class.index()] = batch) };
        } else if let Some(surplus) = cache.keep(class, batch) {
            self.shelve_while_open(surplus);
        }
        slot
    }

    fn borrow_batch(&self, class: Class, owner: NonNull<()>) -> FreeList {
        let guard = epoch::pin();
        let cursor = &self.usage.cursors[class.index()];
        let mut batch = FreeList::default();
        while batch.len() == 0 {
            let snapshot = self.directory.read(&guard);
            // Stay on a page until it is full, then prefer the oldest, so that the newest drain.
            let last = cursor.load(Ordering::Relaxed);
            let found = [last].into_iter().chain(0..snapshot.listings.len()).find(|&index| {
                let listing = snapshot.listings.get(index).filter(|listing| listing.class == class);
                listing.is_some_and(|listing| fill(&mut batch, listing.page))
            });
            match found {
                Some(index) => cursor.store(index, Ordering::Relaxed),
                None => self.grow(snapshot, class, owner),
            }
        }
        let lent = self.references().0.fetch_add(batch.len(), Ordering::Relaxed) + batch.len();
        if lent > SMALL_ARENA {
            self.usage.trim_below.fetch_max(trim_threshold(lent), Ordering::Relaxed);
        }
        batch
    }

    /// Adds a page, unless another thread changes the directory first.
    fn grow(&self, old: Snapshot<'_>, class: Class, owner: NonNull<()>) {
        let inbox_bit = 1 << (old.listings.len() % 64);

        let page = Page::map(owner, class, inbox_bit);
        let listings = [old.listings, &[Listing { page, inbox_bit, class }]].concat();
        // SAFETY: no page is dropped, and ours has not been shared if the swap fails.
        unsafe {
            if !self.directory.replace(old, listings, &[]) {
                page.unmap();
            }
        }
    }

    /// The calling thread's stripe and its cache.
    #[inline(always)]
    fn own_cache(&self) -> (Stripe, &Cache) {
        let stripe = Stripe::current();
        (stripe, &self.caches[stripe.index()])
    }

    /// Takes a slot back, if the calling thread's cache will have it.
    ///
    /// # Safety
    ///
    /// The caller owns `slot`, which is vacant and of this arena. It drops the result at once.
    #[inline(always)]
    pub(crate) unsafe fn keep(&self, slot: Slot) -> Option<Kept<'_>> {
        let (stripe, cache) = self.own_cache();
        // SAFETY: the caller's promise, and the cache is our stripe's.
        unsafe { cache.put(stripe, Page::of(slot).class, slot) }
    }

    /// A slot that was not kept, and those that were in its way. The caller must `shelve` and
    /// `release` them.
    ///
    /// # Safety
    ///
    /// As for `keep`.
    pub(crate) unsafe fn overflow(&self, slot: Slot) -> FreeList {
        self.unbias_own_cache();
        let mut slots = self.own_cache().1.make_room(Page::of(slot).class);
        // SAFETY: the caller's promise.
        unsafe { slots.push(slot) };
        slots
    }

    /// For a thread that is about to fire timers, and will `rest` afterwards.
    #[inline]
    pub(crate) fn bias_own_cache(&self) {
        let (stripe, cache) = self.own_cache();
        // SAFETY: the cache is our stripe's.
        unsafe { cache.bias(stripe) }
    }

    fn unbias_own_cache(&self) {
        let (stripe, cache) = self.own_cache();
        // SAFETY: the cache is our stripe's.
        unsafe { cache.unbias(stripe) }
    }

    /// Lets a trim reach the calling thread's cache, and empties it if one has tried. Says whether
    /// another trim is then worth while. The caller holds a reference.
    pub(crate) fn rest(&self) -> bool {
        self.unbias_own_cache();
        let leftovers = self.own_cache().1.take_leftovers();
        if leftovers.len() == 0 {
            return false;
        }
        self.shelve_while_open(leftovers);
        self.owes_trim(0)
    }

    /// Puts slots back on their pages. They count as lent until they are released.
    pub(crate) fn shelve(&self, mut slots: FreeList) {
        // Once a page has its last slot back, only the pin keeps it mapped.
        let _guard = epoch::pin();
        let mut next = slots.pop();
        while let Some(slot) = next {
            let page = Page::of(slot);
            let (group, mut bits) = page.locate(slot);
            loop {
                next = slots.pop();
                match next.filter(|&slot| Page::of(slot) == page).map(|slot| page.locate(slot)) {
                    Some((same, bit)) if same == group => bits |= bit,
                    _ => break,
                }
            }
            page.free.set(group, bits);
        }
    }

    /// For callers that hold another reference.
    fn shelve_while_open(&self, slots: FreeList) {
        let count = slots.len();
        self.shelve(slots);
        self.references().release(count);
    }

    /// Borrowed on its own, because the rest of the arena can be freed during a `release`.
    pub(crate) fn references(&self) -> &References {
        &self.usage.references
    }

    /// About how many slots are lent, and so at least how many timers there are.
    pub(crate) fn lent(&self) -> usize {
        self.references().0.load(Ordering::Relaxed)
    }

    /// Whether a trim is worth while once `returning` more slots are released.
    pub(crate) fn owes_trim(&self, returning: usize) -> bool {
        self.lent().saturating_sub(returning) < self.usage.trim_below.load(Ordering::Relaxed)
    }

    pub(crate) fn page_count(&self) -> usize {
        self.directory.read(&epoch::pin()).listings.len()
    }

    /// Shows `visit` every page. Only the driver may keep what it is shown (rule 1).
    pub(crate) fn for_each_page(&self, visit: impl FnMut(&Listing)) {
        self.directory.read(&epoch::pin()).listings.iter().for_each(visit);
    }

    /// Moves freed slots from the caches to their pages, and passes a `SeqCst` fence. The caller
    /// holds a reference.
    pub(crate) fn evict_caches(&self) {
        self.unbias_own_cache();
        let mut cached = FreeList::default();
        self.caches.iter().for_each(|cache| cache.evict(&mut cached));
        self.shelve_while_open(cached);
    }

    /// Gives free memory back to the system. `forget_vacant` is called before any page is retired.
    ///
    /// # Safety
    ///
    /// The caller is the driver and holds a reference, and `forget_vacant` drops all its hints to
    /// vacant slots.
    pub(crate) unsafe fn trim(&self, forget_vacant: impl FnOnce()) {
        // Slots that no longer count here will not ask for another trim, so this one must see them.
        let lent = self.references().0.load(Ordering::Acquire);
        self.usage.trim_below.store(trim_threshold(lent), Ordering::Relaxed);

        let mut empty = Vec::new();
        let mut pages = 0;
        self.for_each_page(|&Listing { page, .. }| {
            pages += 1;
            empty.extend(page.trim().then_some(page));
        });
        // Forgetting visits every hint, which only a good share of the arena is worth.
        if empty.is_empty() || empty.len() * 8 < pages {
            return empty.into_iter().for_each(Page::reopen);
        }
        forget_vacant();
        loop {
            let guard = epoch::pin();
            let old = self.directory.read(&guard);
            let kept = old.listings.iter().filter(|listing| !empty.contains(&listing.page));
            // SAFETY: we hold all their slots, and the caller has dropped its hints.
            if unsafe { self.directory.replace(old, kept.copied().collect(), &empty) } {
                break;
            }
        }
        // An idle process collects no garbage, and this needs the epoch to turn twice.
        (0..3).for_each(|_| epoch::pin().flush());
    }

    /// Empties the caches for good. The caller must `shelve` and `release` the slots, and then
    /// release the arena's own reference.
    ///
    /// # Safety
    ///
    /// Nobody can allocate or poll any more, and this is the only call.
    pub(crate) unsafe fn close(&self) -> FreeList {
        self.unbias_own_cache();
        let mut cached = FreeList::default();
        // SAFETY: the caller's promise.
        self.caches.iter().for_each(|cache| unsafe { cache.close(&mut cached) });
        cached
    }
}

/// Trimming again only after a sixteenth has gone keeps the total cost linear.
fn trim_threshold(lent: usize) -> usize {
    lent - lent / 16
}

/// Moves about a group's worth of free slots from `page` to `batch`, and says if there were any.
fn fill(batch: &mut FreeList, page: Page) -> bool {
    // Linking a slot can miss the cache, and taking the next group would wait for that.
    let mut taken = [(0, 0); GROUP];
    let mut groups = 0;
    page.free.take_some(GROUP.div_ceil(2), &mut |group, bits| {
        taken[groups] = (group, bits);
        groups += 1;
        // One write now spares each insertion its own. Marking too much only costs a glance.
        if bits == WHOLE_GROUP {
            page.changed.set(group, bits);
        }
    });
    // Pushed from the top down, so that they are used in address order.
    for &(group, bits) in taken[..groups].iter().rev() {
        // SAFETY: taking its bit made the slot ours.
        page.slots(group, bits).rev().for_each(|slot| unsafe { batch.push(slot) });
    }
    groups > 0
}
