//! A lock that is tried, not waited for, and so is released with a plain store.

use std::ops::{Deref, DerefMut};

use crate::sync::{AtomicBool, Ordering, UnsafeCell, back_off};

/// A lock for short holds. It has no list of waiters and no poisoning.
#[derive(Debug, Default)]
pub struct TryLock<T> {
    locked: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the one live guard reaches the value.
unsafe impl<T: Send> Sync for TryLock<T> {}

impl<T> TryLock<T> {
    /// An open lock around `value`.
    pub fn new(value: T) -> Self {
        Self { locked: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    pub(crate) fn try_lock(&self) -> Option<Guard<'_, T>> {
        // Not a swap: a loser must not write, or a stream of losers could keep the line from
        // the holder.
        let won = self.locked.compare_exchange(false, true, Ordering::Acquire, Ordering::Relaxed);
        won.ok()?;
        Some(Guard { locked: &self.locked, value: self.value.with_mut(|value| value) })
    }

    /// Waits for the lock: it spins briefly, and then sleeps between tries.
    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        self.try_lock().unwrap_or_else(|| self.wait())
    }

    #[cold]
    fn wait(&self) -> Guard<'_, T> {
        let mut failures = 0;
        loop {
            if let Some(guard) = self.try_lock() {
                return guard;
            }
            back_off(failures);
            failures = failures.saturating_add(1);
        }
    }

    /// Reaches the value without locking.
    ///
    /// # Safety
    ///
    /// Every other use of the value happens before or after this call.
    pub(crate) unsafe fn with_unlocked<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: the caller's promise.
        self.value.with_mut(|value| f(unsafe { &mut *value }))
    }
}

/// Holds a [`TryLock`].
#[derive(Debug)]
pub struct Guard<'a, T> {
    locked: &'a AtomicBool,
    value: *mut T,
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
    fn drop(&mut self) {
        self.locked.store(false, Ordering::Release);
    }
}

#[cfg(all(test, target_os = "linux", not(scheduled_pool_loom)))]
mod tests {
    use std::time::{Duration, Instant};
    use std::{fs, thread};

    use super::*;

    /// A real-time thread that only yielded would keep the holder off its core.
    #[test]
    fn a_waiter_goes_to_sleep() {
        let lock = TryLock::new(());
        let (sender, paths) = std::sync::mpsc::channel();
        thread::scope(|scope| {
            let _guard = lock.lock();
            scope.spawn(|| {
                sender.send(fs::canonicalize("/proc/thread-self/status").unwrap()).unwrap();
                lock.lock();
            });
            let (status, give_up) =
                (paths.recv().unwrap(), Instant::now() + Duration::from_secs(30));
            while !fs::read_to_string(&status).unwrap().contains("State:\tS") {
                assert!(Instant::now() < give_up, "the waiter never slept");
            }
        });
    }
}
