//! Free slots close to the thread that will want them.
//!
//! A thread that keeps reusing what it frees has its cache biased to it, and frees without an atomic
//! operation. Once it frees more than the cache holds, it gives the bias up, so that a trim can
//! take the last slots of a burst.

use std::mem;

use super::class::{CLASSES, Class};
use crate::lock::{BiasedLock, Guard};
use crate::slot::Slot;
use crate::stripe::Stripe;
use crate::sync::{CACHED_SLOTS, REUSES_BEFORE_BIAS, UnsafeCell};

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
}

/// One stripe's free slots.
pub(super) struct Cache {
    /// To allocate from. Only the stripe's owner comes here, so it takes no atomic operation.
    stock: UnsafeCell<[FreeList; CLASSES]>,
    /// Where freed slots go. Guests and the driver come here too.
    returns: BiasedLock<Returns>,
}

// SAFETY: the methods that touch `stock` require exclusive use of it.
unsafe impl Sync for Cache {}

/// Shows that a freed slot is in a cache. Once it is dropped, the arena can be freed at any moment.
pub(crate) type Kept<'a> = Guard<'a, Returns>;

pub(crate) struct Returns {
    lists: [FreeList; CLASSES],
    /// The longest that a list may be. It starts again from zero after a trim, so that the last
    /// slots of a burst reach their pages, where they can ask for the next trim.
    limit: usize,
    reuses: u32,
}

// A method that takes a `Stripe` requires that it is the caller's, and that this is its cache.
impl Cache {
    pub(super) fn new() -> Self {
        let returns = Returns { lists: Default::default(), limit: CACHED_SLOTS, reuses: 0 };
        Self { stock: UnsafeCell::new(Default::default()), returns: BiasedLock::new(returns) }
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
        // SAFETY: only one thread at a time has a private stripe, and no guard outlives a call.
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
        returns.limit = CACHED_SLOTS;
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
        returns.limit = CACHED_SLOTS;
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
        let Returns { lists, limit, .. } = &mut *returns;
        let list = Some(&mut lists[class.index()]).filter(|list| list.len() < *limit)?;
        // SAFETY: the caller's promise.
        unsafe { list.push(slot) };
        Some(returns)
    }

    /// Takes all returned slots of a class, after `put` has failed.
    pub(super) fn make_room(&self, class: Class) -> FreeList {
        let Some(mut returns) = self.returns.try_lock() else { return FreeList::default() };
        returns.limit = (2 * returns.limit + 1).min(CACHED_SLOTS);
        mem::take(&mut returns.lists[class.index()])
    }

    /// Takes every returned slot, unless the cache is biased. Returns `false` if it is busy.
    pub(super) fn evict(&self, into: &mut FreeList) -> bool {
        let Some(mut returns) = self.returns.try_lock() else { return self.returns.is_biased() };
        returns.limit = 0;
        returns.lists.iter_mut().for_each(|list| into.append(mem::take(list)));
        true
    }

    /// Takes every slot, and stays locked so that later ones go straight to their pages.
    ///
    /// # Safety
    ///
    /// Nobody can allocate any more.
    pub(super) unsafe fn close(&self, into: &mut FreeList) {
        let mut empty = |lists: &mut [FreeList; CLASSES]| {
            lists.iter_mut().for_each(|list| into.append(mem::take(list)));
        };
        self.returns.seal(|returns| empty(&mut returns.lists));
        // SAFETY: the caller's promise.
        unsafe { self.with_stock(empty) };
    }
}
