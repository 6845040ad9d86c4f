//! Free slots close to the thread that will want them.

use std::mem;

use super::class::{CLASSES, Class};
use crate::slot::Slot;
use crate::sync::{CACHED_SLOTS, UnsafeCell};
use crate::try_lock::{Guard, TryLock};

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
    returns: TryLock<Returns>,
}

// SAFETY: the methods that touch `stock` require exclusive use of it.
unsafe impl Sync for Cache {}

/// What became of a freed slot.
#[must_use]
pub(crate) enum Freed<'a> {
    /// It is in the cache. Once the guard is dropped, the arena can be freed at any moment.
    Kept { _guard: Guard<'a, Returns> },
    /// The caller must `shelve` and `release` these.
    Overflow(FreeList),
}

pub(crate) struct Returns {
    lists: [FreeList; CLASSES],
    /// The longest that a list may be. It starts again from zero after a trim, so that the last
    /// slots of a burst reach their pages, where they can ask for the next trim.
    limit: usize,
}

impl Cache {
    pub(super) fn new() -> Self {
        let returns = Returns { lists: Default::default(), limit: CACHED_SLOTS };
        Self { stock: UnsafeCell::new(Default::default()), returns: TryLock::new(returns) }
    }

    /// # Safety
    ///
    /// The caller owns this stripe, or nobody can allocate any more. `f` does not allocate a slot.
    #[inline]
    pub(super) unsafe fn with_stock<R>(&self, f: impl FnOnce(&mut [FreeList; CLASSES]) -> R) -> R {
        // SAFETY: the caller's promise.
        self.stock.with_mut(|stock| f(unsafe { &mut *stock }))
    }

    /// All returned slots of a class, if they are enough to be worth stocking.
    pub(super) fn take_returns(&self, class: Class) -> Option<FreeList> {
        let mut returns = self.returns.try_lock()?;
        returns.limit = CACHED_SLOTS;
        let list = &mut returns.lists[class.index()];
        (list.len() > WORTHWHILE).then(|| mem::take(list))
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

    /// Keeps a freed slot, if there is room.
    ///
    /// # Safety
    ///
    /// As for [`FreeList::push`].
    #[inline]
    pub(super) unsafe fn put(&self, class: Class, slot: Slot) -> Freed<'_> {
        let Some(mut returns) = self.returns.try_lock() else {
            let mut alone = FreeList::default();
            // SAFETY: the caller's promise.
            unsafe { alone.push(slot) };
            return Freed::Overflow(alone);
        };
        let Returns { lists, limit } = &mut *returns;
        let list = &mut lists[class.index()];
        // SAFETY: the caller's promise.
        unsafe { list.push(slot) };
        if list.len() <= *limit {
            return Freed::Kept { _guard: returns };
        }
        *limit = (2 * *limit + 1).min(CACHED_SLOTS);
        Freed::Overflow(mem::take(list))
    }

    /// Takes every returned slot, or returns `false` if the cache is busy.
    pub(super) fn evict(&self, into: &mut FreeList) -> bool {
        let Some(mut returns) = self.returns.try_lock() else { return false };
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
        let mut returns = self.returns.lock();
        empty(&mut returns.lists);
        mem::forget(returns);
        // SAFETY: the caller's promise.
        unsafe { self.with_stock(empty) };
    }
}
