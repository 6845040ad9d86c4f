//! A lock that is tried, not waited for, and so is released with a plain store.

mod biased;

use std::ops::{Deref, DerefMut};

pub(crate) use biased::BiasedLock;

use crate::sync::{AtomicBool, Ordering, UnsafeCell, yield_now};

pub(crate) struct TryLock<T> {
    locked: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the one live guard reaches the value.
unsafe impl<T: Send> Sync for TryLock<T> {}

impl<T> TryLock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { locked: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    #[inline]
    pub(crate) fn try_lock(&self) -> Option<Guard<'_, T>> {
        // Not a swap: a loser must not write, or a stream of losers could keep the line from
        // the holder.
        let won = self.locked.compare_exchange(false, true, Ordering::Acquire, Ordering::Relaxed);
        won.is_ok().then(|| Guard::new(self, &self.locked))
    }

    /// Waits for the lock. Only for rare calls that promise nothing about waiting.
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        loop {
            match self.try_lock() {
                Some(guard) => return guard,
                None => yield_now(),
            }
        }
    }
}

pub(crate) struct Guard<'a, T> {
    held: &'a AtomicBool,
    value: *mut T,
}

impl<'a, T> Guard<'a, T> {
    /// The caller holds `lock`, and clearing `held` releases it.
    #[inline]
    fn new(lock: &'a TryLock<T>, held: &'a AtomicBool) -> Self {
        Self { held, value: lock.value.with_mut(|value| value) }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this guard holds the lock.
        unsafe { &*self.value }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds the lock.
        unsafe { &mut *self.value }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.held.store(false, Ordering::Release);
    }
}
