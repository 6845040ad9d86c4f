//! Free slots close to the thread that will want them.
//!
//! A thread that keeps reusing what it frees, or that is firing timers, has its cache biased to it
//! and frees without an atomic operation. It gives the bias up when the cache overflows.
//!
//! After a burst, each cached slot can keep a system page resident. So a trim empties the caches
//! that it can lock, and leaves the others a limit of zero. Their threads then empty them at their
//! next free or, if they poll, when nothing is due; unless they reuse the slots first.
//!
//! ```text
//! trim:    zero the limit;     fence;  try the lock
//! poller:  release the lock;   fence;  read the limit
//! ```

use std::mem;

use super::class::{CLASSES, Class};
use crate::lock::{BiasedLock, Guard};
use crate::slot::Slot;
use crate::stripe::Stripe;
use crate::sync::{AtomicUsize, CACHED_SLOTS, Ordering, REUSES_BEFORE_BIAS, UnsafeCell, fence};

/// Fewer returned slots than this are not worth taking the lock for again so soon.
const WORTHWHILE: usize = CACHED_SLOTS / 8;

/// A stack of free slots, linked through their payloads. It owns them.
#[derive(Default)]
#[must_use]
pub(crate) struct FreeList {
    top: Option<Slot>,
    len: usize,
}

impl FreeList {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// # Safety
    ///
    /// The caller owns `slot`, which is vacant, and gives it up.
    #[inline]
    pub(super) unsafe fn push(&mut self, slot: Slot) {
        // SAFETY: slot rule 1.
        unsafe { slot.write(self.top.replace(slot)) };
        self.len += 1;
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<Slot> {
        let slot = self.top?;
        // SAFETY: slot rule 1, and `push` wrote the link.
        self.top = unsafe { slot.read() };
        self.len -= 1;
        Some(slot)
    }

    pub(super) fn append(&mut self, mut other: Self) {
        while let Some(slot) = other.pop() {
            // SAFETY: it comes from a free list.
            unsafe { self.push(slot) };
        }
    }

    fn append_all(&mut self, lists: &mut [Self; CLASSES]) {
        lists.iter_mut().for_each(|list| self.append(mem::take(list)));
    }
}

/// One stripe's free slots.
pub(super) struct Cache {
    /// To allocate from. Only the stripe's owner comes here, so it takes no atomic operation.
    stock: UnsafeCell<[FreeList; CLASSES]>,
    /// Where freed slots go. Guests and the driver come here too.
    returns: BiasedLock<Returns>,
    /// The longest that a list of `returns` may be. It grows back slowly after a trim, so that the
    /// last slots of a burst reach their pages, where they can ask for the next trim.
    limit: AtomicUsize,
}

// SAFETY: the methods that touch `stock` require exclusive use of it.
unsafe impl Sync for Cache {}

/// Shows that a freed slot is in a cache. Once it is dropped, the arena can be freed at any moment.
pub(crate) type Kept<'a> = Guard<'a, Returns>;

#[derive(Default)]
pub(crate) struct Returns {
    lists: [FreeList; CLASSES],
    reuses: u32,
}

// A method that takes a `Stripe` requires that it is the caller's, that this is its cache, and that
// the caller holds no `Kept`.
impl Cache {
    pub(super) fn new() -> Self {
        Self {
            stock: UnsafeCell::new(Default::default()),
            returns: BiasedLock::new(Returns::default()),
            limit: AtomicUsize::new(CACHED_SLOTS),
        }
    }

    /// # Safety
    ///
    /// The caller owns this stripe, or nobody can allocate any more. `f` does not allocate a slot.
    #[inline]
    pub(super) unsafe fn with_stock<R>(&self, f: impl FnOnce(&mut [FreeList; CLASSES]) -> R) -> R {
        // SAFETY: the caller's promise.
        self.stock.with_mut(|stock| f(unsafe { &mut *stock }))
    }

    /// # Safety
    ///
    /// See above.
    #[inline(always)]
    unsafe fn returns(&self, stripe: Stripe) -> Option<Guard<'_, Returns>> {
        // SAFETY: only one thread at a time has a private stripe, and it holds no guard.
        let by_bias = stripe.is_private().then(|| unsafe { self.returns.lock_by_bias() });
        by_bias.flatten().or_else(|| self.returns.try_lock())
    }

    /// # Safety
    ///
    /// See above.
    #[inline]
    pub(super) unsafe fn bias(&self, stripe: Stripe) {
        if stripe.is_private() && !self.returns.is_biased() {
            // SAFETY: as in `returns`.
            unsafe { self.returns.bias() };
        }
    }

    /// # Safety
    ///
    /// See above.
    #[inline]
    pub(super) unsafe fn unbias(&self, stripe: Stripe) {
        if stripe.is_private() {
            // SAFETY: as in `returns`.
            unsafe { self.returns.unbias() };
        }
    }

    /// All returned slots of a class, if they are enough to be worth stocking.
    ///
    /// # Safety
    ///
    /// See above.
    pub(super) unsafe fn take_returns(&self, stripe: Stripe, class: Class) -> Option<FreeList> {
        // SAFETY: the caller's promise.
        let mut returns = unsafe { self.returns(stripe) }?;
        self.limit.store(CACHED_SLOTS, Ordering::Relaxed);
        let list = &mut returns.lists[class.index()];
        let taken = (list.len() > WORTHWHILE).then(|| mem::take(list))?;
        returns.reuses = returns.reuses.saturating_add(1);
        if returns.reuses > REUSES_BEFORE_BIAS {
            drop(returns);
            // SAFETY: the caller's promise.
            unsafe { self.bias(stripe) };
        }
        Some(taken)
    }

    pub(super) fn take_one(&self, class: Class) -> Option<Slot> {
        self.returns.try_lock()?.lists[class.index()].pop()
    }

    /// Keeps a guest's spare slots, or hands them back if the cache is busy.
    pub(super) fn keep(&self, class: Class, spare: FreeList) -> Option<FreeList> {
        let Some(mut returns) = self.returns.try_lock() else { return Some(spare) };
        self.limit.store(CACHED_SLOTS, Ordering::Relaxed);
        returns.lists[class.index()].append(spare);
        None
    }

    /// Keeps a freed slot, unless the cache is full or busy.
    ///
    /// # Safety
    ///
    /// See above, and [`FreeList::push`].
    #[inline(always)]
    pub(super) unsafe fn put(&self, stripe: Stripe, class: Class, slot: Slot) -> Option<Kept<'_>> {
        // SAFETY: the caller's promise.
        let mut returns = unsafe { self.returns(stripe) }?;
        let list = &mut returns.lists[class.index()];
        if list.len() >= self.limit() {
            return None;
        }
        // SAFETY: the caller's promise.
        unsafe { list.push(slot) };
        Some(returns)
    }

    #[inline]
    fn limit(&self) -> usize {
        self.limit.load(Ordering::Relaxed)
    }

    /// Takes all returned slots of a class after `put` has failed, and after a trim those of every
    /// class.
    pub(super) fn make_room(&self, class: Class) -> FreeList {
        let Some(mut returns) = self.returns.try_lock() else { return FreeList::default() };
        let (mut slots, limit) = (mem::take(&mut returns.lists[class.index()]), self.limit());
        if limit == 0 {
            slots.append_all(&mut returns.lists);
        }
        // Not a store, which could undo the zero of a trim that has just found the lock taken.
        let grown = (2 * limit + 1).min(CACHED_SLOTS);
        if grown > limit {
            let _ = self.limit.compare_exchange(limit, grown, Ordering::Relaxed, Ordering::Relaxed);
        }
        slots
    }

    /// The trim's side: takes every returned slot, or else leaves that to the stripe's threads.
    pub(super) fn evict(&self, into: &mut FreeList) {
        self.limit.store(0, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        self.take_all(into);
    }

    /// The poller's side: takes the slots that a trim had to leave.
    pub(super) fn take_leftovers(&self) -> FreeList {
        let mut leftovers = FreeList::default();
        fence(Ordering::SeqCst);
        if self.limit() == 0 {
            self.take_all(&mut leftovers);
        }
        leftovers
    }

    fn take_all(&self, into: &mut FreeList) {
        if let Some(mut returns) = self.returns.try_lock() {
            into.append_all(&mut returns.lists);
        }
    }

    /// Takes every slot, and stays locked so that later ones go straight to their pages.
    ///
    /// # Safety
    ///
    /// Nobody can allocate or poll any more, and this is the only call.
    pub(super) unsafe fn close(&self, into: &mut FreeList) {
        // SAFETY: the caller's promise.
        unsafe {
            self.returns.seal(|returns| into.append_all(&mut returns.lists));
            self.with_stock(|stock| into.append_all(stock));
        }
    }
}
