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
pub(crate) use cache::FreeList;
pub(crate) use class::Class;
#[cfg(not(scheduled_pool_loom))]
pub(crate) use class::SMALLEST_SLOT;
pub(crate) use directory::Listing;
pub(crate) use page::Page;

use crate::slot::Slot;
use crate::stripe::Stripe;
use crate::sync::{AtomicUsize, GROUP, Ordering, SMALL_ARENA, STRIPES, epoch};
use cache::Cache;
use class::CLASSES;
use directory::{Directory, Snapshot};

pub(crate) struct Arena {
    caches: [CachePadded<Cache>; STRIPES],
    directory: Directory,
    usage: CachePadded<Usage>,
}

struct Usage {
    references: AtomicUsize,
    /// A trim is owed once fewer slots than this are lent.
    trim_below: AtomicUsize,
    /// For each class, where in the directory free slots were last found.
    cursors: [AtomicUsize; CLASSES],
}

impl Arena {
    pub(crate) fn new() -> Self {
        Self {
            caches: array::from_fn(|_| CachePadded::new(Cache::new())),
            directory: Directory::new(),
            usage: CachePadded::new(Usage {
                references: AtomicUsize::new(1),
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
        let stripe = Stripe::current();
        let cache = &self.caches[stripe.index()];
        if stripe.is_owned() {
            // SAFETY: we own the stripe.
            if let Some(slot) = unsafe { cache.with_stock(|stock| stock[class.index()].pop()) } {
                return slot;
            }
        }
        self.restock(stripe, class, owner)
    }

    #[inline(never)]
    fn restock(&self, stripe: Stripe, class: Class, owner: NonNull<()>) -> Slot {
        let cache = &self.caches[stripe.index()];
        let returned = match stripe.is_owned() {
            true => cache.take_returns(class),
            false => match cache.take_one(class) {
                Some(slot) => return slot,
                None => None,
            },
        };
        let mut batch = returned.unwrap_or_else(|| self.borrow_batch(class, owner));
        let slot = batch.pop().expect("a batch is never empty");
        let surplus = if stripe.is_owned() {
            // The stock is empty, unless garbage that the epoch collected has scheduled a timer.
            // SAFETY: we own the stripe.
            let before = unsafe {
                cache.with_stock(|stock| std::mem::replace(&mut stock[class.index()], batch))
            };
            Some(before).filter(|list| list.len() > 0)
        } else {
            cache.keep(class, batch)
        };
        if let Some(surplus) = surplus {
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
        let lent = self.usage.references.fetch_add(batch.len(), Ordering::Relaxed) + batch.len();
        if lent > SMALL_ARENA {
            self.usage.trim_below.fetch_max(trim_threshold(lent), Ordering::Relaxed);
        }
        batch
    }

    /// Adds a page, unless another thread changes the directory first.
    fn grow(&self, old: Snapshot<'_>, class: Class, owner: NonNull<()>) {
        let inbox_bit = 1 << (old.listings.len() % 64);
        // A huge page is resident all at once, which only a large arena can afford.
        let huge = old.listings.iter().any(|listing| listing.class == class);
        let page = Page::map(owner, class, inbox_bit, huge);
        let listings = [old.listings, &[Listing { page, inbox_bit, class }]].concat();
        // SAFETY: no page is dropped, and ours has not been shared if the swap fails.
        unsafe {
            if !self.directory.replace(old, listings, &[]) {
                page.unmap();
            }
        }
    }

    /// Takes a slot back. Returns the slots that the caller must `shelve` and `release`.
    ///
    /// # Safety
    ///
    /// The caller owns `slot`, which is vacant and of this arena. If this returns `None`, the
    /// arena may be gone already.
    #[inline]
    pub(crate) unsafe fn free(&self, slot: Slot) -> Option<FreeList> {
        // SAFETY: the caller's promise.
        unsafe { self.caches[Stripe::current().index()].put(Page::of(slot).class, slot) }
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
        self.release(count);
    }

    /// Gives up references, and says whether they were the last (rule 2).
    pub(crate) fn release(&self, references: usize) -> bool {
        self.usage.references.fetch_sub(references, Ordering::AcqRel) == references
    }

    /// About how many slots are lent, and so at least how many timers there are.
    pub(crate) fn lent(&self) -> usize {
        self.usage.references.load(Ordering::Relaxed)
    }

    /// Whether a trim is worth while once `returning` more slots are released.
    pub(crate) fn owes_trim(&self, returning: usize) -> bool {
        self.lent().saturating_sub(returning) < self.usage.trim_below.load(Ordering::Relaxed)
    }

    /// Shows `visit` every page. Only the driver may keep what it is shown (rule 1).
    pub(crate) fn for_each_page(&self, visit: impl FnMut(&Listing)) {
        self.directory.read(&epoch::pin()).listings.iter().for_each(visit);
    }

    /// Gives free memory back to the system. `forget_vacant` is called before any page is retired.
    ///
    /// # Safety
    ///
    /// The caller is the driver and holds a reference, and `forget_vacant` drops all its hints to
    /// vacant slots.
    pub(crate) unsafe fn trim(&self, forget_vacant: impl FnOnce()) {
        let mut cached = FreeList::default();
        self.caches.iter().for_each(|cache| cache.evict(&mut cached));
        self.shelve_while_open(cached);
        self.usage.trim_below.store(trim_threshold(self.lent()), Ordering::Relaxed);

        let mut empty = Vec::new();
        self.for_each_page(|&Listing { page, .. }| empty.extend(page.trim().then_some(page)));
        if empty.is_empty() {
            return;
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
    /// Nobody can allocate any more, and this is the only call.
    pub(crate) unsafe fn close(&self) -> FreeList {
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
    while batch.len() < GROUP.div_ceil(2) {
        let Some((group, bits)) = page.free.take_first() else { break };
        // Pushed from the top down, so that they are used in address order.
        for bit in bitmap::ones(bits.reverse_bits()) {
            // SAFETY: taking its bit made the slot ours.
            page.slots(group, 1 << (63 - bit)).for_each(|slot| unsafe { batch.push(slot) });
        }
    }
    batch.len() > 0
}
