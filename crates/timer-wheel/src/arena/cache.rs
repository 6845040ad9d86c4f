//! Thread caches: free slots close to the thread that will want them.
//!
//! For each class a cache has two lists. Its thread allocates from the *local* one with no atomic
//! operation. Freed slots are pushed on the [`SharedList`] with one, because another thread may
//! be emptying or closing that list. It is only ever pushed to or taken whole, so it has no ABA
//! problem and nobody waits for anybody.

use std::ptr::{self, NonNull};

use super::table::Descriptor;
use crate::lock::TryLock;
use crate::slot::{CLASSES, Header, Slot};
use crate::sync::{AtomicPtr, AtomicUsize, Ordering, size};

/// How many freed slots of one class a cache holds. Further ones go to their pages.
const CAPACITY: usize = size(32, 2);

/// Stands in the head of a list that is closed. No slot has this address.
const CLOSED: *mut Header = ptr::without_provenance_mut(1);

/// A stack of free slots, linked through their bodies. It owns them.
#[derive(Default)]
#[must_use]
pub(crate) struct FreeList(Option<Slot>);

impl FreeList {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// # Safety
    ///
    /// The caller owns `slot`, which is vacant, and gives it up.
    pub(super) unsafe fn push(&mut self, slot: Slot) {
        // SAFETY: slot rule 1.
        unsafe { slot.write(self.0.replace(slot)) };
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<Slot> {
        let slot = self.0?;
        // SAFETY: slot rule 1, and whoever pushed the slot wrote the link.
        self.0 = unsafe { slot.read() };
        Some(slot)
    }

    pub(super) fn reversed(mut self) -> Self {
        let mut reversed = Self::default();
        while let Some(slot) = self.pop() {
            // SAFETY: the list owned it.
            unsafe { reversed.push(slot) };
        }
        reversed
    }

    /// # Safety
    ///
    /// `head` has just been taken out of a shared list.
    unsafe fn from_head(head: *mut Header) -> Self {
        Self(NonNull::new(head).filter(|_| head != CLOSED).map(Slot))
    }
}

/// It can be freed while `push` is returning. As for `Arc`'s count, that is sound only because every
/// byte of it is atomic, so it must have no padding.
#[derive(Default)]
pub(crate) struct SharedList {
    head: AtomicPtr<Header>,
    /// An estimate, which threads that share the list may each overwrite.
    len: AtomicUsize,
}

impl SharedList {
    /// Returns `false` if the list is full or closed. After `true`, the arena may be freed at any
    /// moment.
    ///
    /// # Safety
    ///
    /// As for [`FreeList::push`], except that the caller keeps the slot after `false`.
    #[inline]
    pub(crate) unsafe fn push(&self, slot: Slot) -> bool {
        let len = self.len.load(Ordering::Relaxed);
        if len >= CAPACITY {
            return false;
        }
        self.len.store(len + 1, Ordering::Relaxed);
        let link = |head| {
            // SAFETY: slot rule 1.
            unsafe { slot.write(NonNull::new(head).map(Slot)) };
            (head != CLOSED).then_some(slot.0.as_ptr())
        };
        self.head.try_update(Ordering::Release, Ordering::Relaxed, link).is_ok()
    }

    /// Whether the list is long enough for taking it to be cheap for each slot.
    pub(super) fn is_worth_taking(&self) -> bool {
        self.len.load(Ordering::Relaxed) > CAPACITY / 2
    }

    pub(super) fn take(&self) -> FreeList {
        let empty = |head: *mut Header| (!head.is_null() && head != CLOSED).then(ptr::null_mut);
        let head = self.head.try_update(Ordering::Acquire, Ordering::Relaxed, empty);
        self.len.store(0, Ordering::Relaxed);
        // SAFETY: we have taken it.
        head.map_or(FreeList(None), |head| unsafe { FreeList::from_head(head) })
    }

    /// Takes the slots, and refuses any more.
    pub(super) fn close(&self) -> FreeList {
        // SAFETY: we have taken it.
        unsafe { FreeList::from_head(self.head.swap(CLOSED, Ordering::Acquire)) }
    }
}

/// What a thread allocates slots of one class from.
#[derive(Default)]
pub(super) struct Local {
    pub(super) slots: FreeList,
    /// Where it goes for more. Others stay away until slots are freed there, so threads seldom write
    /// to one page's header.
    pub(super) page: Option<Descriptor>,
}

#[derive(Default)]
pub(super) struct Cache {
    /// Only the threads of a shared shard take the lock.
    pub(super) local: TryLock<[Local; CLASSES]>,
    pub(super) freed: [SharedList; CLASSES],
}
