//! The one place that chooses between the real primitives and loom's, for all three crates.

pub use base::sync::atomic::{
    AtomicBool, AtomicIsize, AtomicPtr, AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize,
    fence,
};
pub use base::sync::{Condvar, Mutex, MutexGuard, RwLock};
pub use base::thread;
pub use imp::*;
pub use std::sync::atomic::Ordering;

/// No lock is held across code that can panic and leave its value half changed.
pub fn unpoisoned<T>(result: std::sync::LockResult<T>) -> T {
    result.unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// A size, which under loom is small enough for a model to reach its limit.
pub const fn size(shipped: usize, under_loom: usize) -> usize {
    if cfg!(scheduled_pool_loom) { under_loom } else { shipped }
}

#[cfg(not(scheduled_pool_loom))]
mod imp {
    pub(crate) use crate::os::EventCount;
    pub(crate) use crossbeam_deque::{Injector, Steal, Stealer, Worker};
    pub(super) use std as base;
    pub use std::thread_local;

    pub(crate) fn now() -> std::time::Instant {
        std::time::Instant::now()
    }
}

#[cfg(scheduled_pool_loom)]
mod imp {
    use std::cell::Cell;
    use std::collections::VecDeque;
    use std::sync::Arc;
    use std::time::{Duration, Instant};

    use super::{AtomicU64, AtomicUsize, Condvar, Mutex, Ordering, thread};

    pub(crate) use crossbeam_deque::Steal;
    pub use loom as base;

    /// Loom's macro does not take `const` initialisers.
    #[macro_export]
    #[doc(hidden)]
    macro_rules! loom_thread_local {
        ($($(#[$attr:meta])* static $name:ident: $type:ty = const { $value:expr };)*) => {
            $crate::sync::base::thread_local!($($(#[$attr])* static $name: $type = $value;)*);
        };
    }
    pub use loom_thread_local as thread_local;

    loom::thread_local!(
        static NOW: Cell<Instant> = Cell::new(Instant::now());
    );

    /// A virtual clock for each thread, which moves only when one of its waits times out.
    pub(crate) fn now() -> Instant {
        NOW.with(Cell::get)
    }

    /// A wait of under a minute times out at once, and a longer one never does. So a model that
    /// loses a wake-up deadlocks.
    #[derive(Default)]
    pub(crate) struct EventCount {
        count: AtomicU64,
        lock: Mutex<()>,
        notified: Condvar,
    }

    impl EventCount {
        pub(crate) fn key(&self) -> u32 {
            self.count.load(Ordering::Relaxed) as u32
        }

        pub(crate) fn wait(&self, key: u32, until: Option<Instant>) {
            if let Some(until) = until.filter(|&until| until < now() + Duration::from_secs(60)) {
                // A back-off waits for another thread. Longer waits do not yield, since loom stops
                // showing old values to a thread that has, and that would hide a missing fence.
                if until <= now() + Duration::from_millis(1) {
                    thread::yield_now();
                }
                return NOW.with(|now| now.set(now.get().max(until)));
            }
            let guard = self.lock.lock().unwrap();
            if self.key() == key {
                drop(self.notified.wait(guard));
            }
        }

        pub(crate) fn notify(&self) {
            let _guard = self.lock.lock().unwrap();
            self.count.fetch_add(1, Ordering::Relaxed);
            self.notified.notify_one();
        }
    }

    /// Stands in for all three of crossbeam's queue types. Loom sees only the length, and checking
    /// for emptiness is relaxed, since a lock there would hide a missing fence.
    pub(crate) struct Queue<T>(Arc<(AtomicUsize, std::sync::Mutex<VecDeque<T>>)>);

    pub(crate) use {Queue as Injector, Queue as Stealer, Queue as Worker};

    impl<T> Queue<T> {
        pub(crate) fn new() -> Self {
            Self(Arc::new((AtomicUsize::new(0), Default::default())))
        }

        pub(crate) fn new_fifo() -> Self {
            Self::new()
        }

        pub(crate) fn stealer(&self) -> Self {
            Self(Arc::clone(&self.0))
        }

        pub(crate) fn len(&self) -> usize {
            self.0.0.load(Ordering::Relaxed)
        }

        pub(crate) fn is_empty(&self) -> bool {
            self.len() == 0
        }

        pub(crate) fn push(&self, job: T) {
            self.0.1.lock().unwrap().push_back(job);
            self.0.0.fetch_add(1, Ordering::Release);
        }

        pub(crate) fn pop(&self) -> Option<T> {
            let take = |len: usize| len.checked_sub(1);
            self.0.0.try_update(Ordering::Acquire, Ordering::Relaxed, take).ok()?;
            self.0.1.lock().unwrap().pop_front()
        }

        pub(crate) fn steal(&self) -> Steal<T> {
            self.pop().map_or(Steal::Empty, Steal::Success)
        }

        pub(crate) fn steal_batch_with_limit_and_pop(&self, into: &Self, limit: usize) -> Steal<T> {
            let first = self.steal();
            if first.is_success() && limit > 1 {
                self.pop().into_iter().for_each(|second| into.push(second));
            }
            first
        }
    }
}
