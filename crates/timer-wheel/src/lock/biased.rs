//! A try-lock that can be *biased* to one thread, which then takes it with plain stores.
//!
//! The bias holds the real lock, so others cannot get in. They can only seal it for good:
//!
//! ```text
//! favoured thread:  say that it is inside;  light fence;  check that the bias is still there
//! sealer:           take the bias away;     heavy fence;  wait until nobody is inside
//! ```
//!
//! The pair acts as two `SeqCst` fences, so either the thread backs off or the sealer waits.

use std::mem;

use super::{Guard, TryLock};
use crate::sync::{AtomicBool, Ordering, has_heavy_fence, heavy_fence, light_fence, yield_now};

pub(crate) struct BiasedLock<T> {
    lock: TryLock<T>,
    /// Whoever clears this takes over `lock`.
    is_biased: AtomicBool,
    is_inside: AtomicBool,
}

// The *favoured thread* is whichever makes the unsafe calls. Each requires that the one before has
// happened before it, and that no guard from `lock_by_bias` is alive.
impl<T> BiasedLock<T> {
    pub(crate) fn new(value: T) -> Self {
        let [is_biased, is_inside] = [false; 2].map(AtomicBool::new);
        Self { lock: TryLock::new(value), is_biased, is_inside }
    }

    #[inline]
    pub(crate) fn is_biased(&self) -> bool {
        self.is_biased.load(Ordering::Relaxed)
    }

    /// Fails while the lock is taken, biased or sealed.
    #[inline]
    pub(crate) fn try_lock(&self) -> Option<Guard<'_, T>> {
        self.lock.try_lock()
    }

    /// Fails unless the lock is biased.
    ///
    /// # Safety
    ///
    /// See above.
    #[inline]
    pub(crate) unsafe fn lock_by_bias(&self) -> Option<Guard<'_, T>> {
        self.is_inside.store(true, Ordering::Relaxed);
        light_fence();
        if self.is_biased() {
            return Some(Guard::new(&self.lock, &self.is_inside));
        }
        self.is_inside.store(false, Ordering::Release);
        None
    }

    /// Biases the lock, if it is free and the system has a heavy fence.
    ///
    /// # Safety
    ///
    /// See above.
    #[cold]
    pub(crate) unsafe fn bias(&self) {
        if let Some(guard) = has_heavy_fence().then(|| self.try_lock()).flatten() {
            mem::forget(guard);
            self.is_biased.store(true, Ordering::Relaxed);
        }
    }

    /// Lets other threads try the lock again.
    ///
    /// # Safety
    ///
    /// See above.
    #[inline]
    pub(crate) unsafe fn unbias(&self) {
        if self.take_bias() {
            drop(Guard::new(&self.lock, &self.lock.locked));
        }
    }

    #[inline]
    fn take_bias(&self) -> bool {
        self.is_biased() && self.is_biased.swap(false, Ordering::Relaxed)
    }

    /// Waits for the lock, shows `last_use` the value, and never unlocks.
    ///
    /// # Safety
    ///
    /// This is the only call, and every call of `bias` has happened before it.
    pub(crate) unsafe fn seal(&self, last_use: impl FnOnce(&mut T)) {
        let mut guard = if self.take_bias() {
            heavy_fence();
            while self.is_inside.load(Ordering::Acquire) {
                yield_now();
            }
            Guard::new(&self.lock, &self.lock.locked)
        } else {
            self.lock.lock()
        };
        last_use(&mut guard);
        mem::forget(guard);
    }
}
