//! The executor's primitives, and those that only this crate needs: the real ones, or loom's.

pub(crate) use executor_core::sync::*;
pub(crate) use imp::*;

/// A word whose every access is `SeqCst`, so that the accesses to all such words happen in one
/// order on which every thread agrees. Loading one costs no fence on x86 or Arm.
#[derive(Default)]
pub(crate) struct SeqCstU64(AtomicU64);

impl SeqCstU64 {
    pub(crate) fn new(value: u64) -> Self {
        Self(AtomicU64::new(value))
    }

    fn access<R>(&self, access: impl FnOnce(&AtomicU64, Ordering) -> R) -> R {
        model_seq_cst();
        access(&self.0, Ordering::SeqCst)
    }

    #[inline]
    pub(crate) fn load(&self) -> u64 {
        self.access(AtomicU64::load)
    }

    pub(crate) fn swap(&self, value: u64) -> u64 {
        self.access(|word, order| word.swap(value, order))
    }

    pub(crate) fn fetch_min(&self, value: u64) -> u64 {
        self.access(|word, order| word.fetch_min(value, order))
    }

    pub(crate) fn fetch_add(&self, value: u64) -> u64 {
        self.access(|word, order| word.fetch_add(value, order))
    }

    /// Sets bits. Not writing when they are set already keeps the line in every core's cache.
    #[inline]
    pub(crate) fn set(&self, bits: u64) {
        if self.load() & bits != bits {
            self.access(|word, order| word.fetch_or(bits, order));
        }
    }

    /// Clears bits, and returns those of them that were set.
    pub(crate) fn take(&self, bits: u64) -> u64 {
        if self.load() & bits == 0 {
            return 0;
        }
        self.access(|word, order| word.fetch_and(!bits, order)) & bits
    }

    /// Clears the word if it has exactly these bits, and says whether it had.
    pub(crate) fn take_all(&self, bits: u64) -> bool {
        let clear = |word| (word == bits).then_some(0);
        self.access(|word, order| word.try_update(order, order, clear)).is_ok()
    }
}

#[cfg(not(scheduled_pool_loom))]
mod imp {
    use std::time::Duration;

    use super::AtomicU64;

    pub(crate) use crate::os::fence_after_rmw;

    pub(super) fn model_seq_cst() {}

    /// Waits a little for another thread. It sleeps rather than yields, because a yield does not
    /// give way to a thread of lower priority.
    pub(crate) fn back_off(failures: u32) {
        if failures < 8 {
            (0..1 << failures).for_each(|_| std::hint::spin_loop());
        } else {
            std::thread::sleep(Duration::from_micros(20));
        }
    }

    /// One bit for each shard, set while a live thread owns it.
    pub(crate) fn owned_shards() -> &'static AtomicU64 {
        static OWNED: AtomicU64 = AtomicU64::new(0);
        &OWNED
    }

    /// A collector of our own. The default one would have the driver run other crates' destructors.
    pub(crate) mod epoch {
        use std::sync::LazyLock;

        pub(crate) use crossbeam_epoch::Guard;
        use crossbeam_epoch::{Collector, LocalHandle};

        static COLLECTOR: LazyLock<Collector> = LazyLock::new(Collector::new);

        thread_local!(static HANDLE: LocalHandle = COLLECTOR.register());

        /// Makes sure that no later call waits for another thread to set the collector up.
        pub(crate) fn prepare() {
            LazyLock::force(&COLLECTOR);
        }

        pub(crate) fn pin() -> Guard {
            HANDLE.try_with(LocalHandle::pin).unwrap_or_else(|_| COLLECTOR.register().pin())
        }
    }

    /// `std::cell::UnsafeCell` with loom's interface.
    #[derive(Debug, Default)]
    pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        pub(crate) fn new(value: T) -> Self {
            Self(std::cell::UnsafeCell::new(value))
        }

        pub(crate) fn with_mut<R>(&self, f: impl FnOnce(*mut T) -> R) -> R {
            f(self.0.get())
        }
    }
}

#[cfg(scheduled_pool_loom)]
mod imp {
    use std::cell::RefCell;
    use std::sync::Arc;

    use super::{AtomicU64, AtomicUsize, Ordering, fence};

    pub(crate) use loom::cell::UnsafeCell;

    /// Loom takes a `SeqCst` access for `AcqRel`. A fence before each restores their total order.
    pub(super) fn model_seq_cst() {
        fence(Ordering::SeqCst);
    }

    pub(crate) fn back_off(_failures: u32) {
        loom::thread::yield_now();
    }

    /// Loom never switches threads at a fence, and would take this one and the write before it as
    /// a single step. A shared counter parts them, and has loom try two fences in either order.
    pub(crate) fn fence_after_rmw() {
        loom::lazy_static!(static ref FENCES: AtomicUsize = AtomicUsize::new(0););
        FENCES.fetch_add(1, Ordering::Relaxed);
        fence(Ordering::SeqCst);
    }

    /// Loom drops its statics before the threads' locals, so those get the last one that was used.
    pub(crate) fn owned_shards() -> Arc<AtomicU64> {
        loom::lazy_static!(static ref OWNED: Arc<AtomicU64> = Arc::default(););
        loom::thread_local!(
            static UNTIL_EXIT: () = ();
        );
        std::thread_local!(static LAST: RefCell<Option<Arc<AtomicU64>>> = RefCell::default());
        let _ = UNTIL_EXIT.try_with(|()| LAST.set(Some(Arc::clone(&OWNED))));
        LAST.with_borrow(Option::clone).expect("a thread that gives a shard back has taken one")
    }

    /// Frees garbage once the epoch has turned three times, so that a stale pointer is found out.
    /// Pinning has no fence, and orders nothing until then: that would hide a missing one.
    pub(crate) mod epoch {
        use std::cell::{Cell, RefCell};

        use super::{AtomicUsize, Ordering};

        #[derive(Default)]
        struct Collector {
            epoch: Cell<usize>,
            guards: Cell<usize>,
            garbage: RefCell<Vec<(usize, Box<dyn Send>)>>,
            has_freed: Cell<bool>,
            /// Shows later guards that what was freed had been unlinked.
            freed: AtomicUsize,
        }

        struct Deferred<F: FnOnce()>(Option<F>);

        impl<F: FnOnce()> Drop for Deferred<F> {
            fn drop(&mut self) {
                self.0.take().into_iter().for_each(|free| free());
            }
        }

        pub(crate) struct Guard(&'static Collector);

        pub(crate) fn prepare() {}

        pub(crate) fn pin() -> Guard {
            loom::lazy_static!(static ref COLLECTOR: Collector = Collector::default(););
            let collector: &Collector = &COLLECTOR;
            collector.guards.set(collector.guards.get() + 1);
            if collector.has_freed.get() {
                collector.freed.fetch_add(0, Ordering::Acquire);
            }
            Guard(collector)
        }

        impl Guard {
            pub(crate) fn defer(&self, free: impl FnOnce() + Send + 'static) {
                let expiry = self.0.epoch.get() + 3;
                self.0.garbage.borrow_mut().push((expiry, Box::new(Deferred(Some(free)))));
            }

            pub(crate) fn flush(&self) {
                let Collector { epoch, guards, garbage, has_freed, freed } = self.0;
                if guards.get() > 1 {
                    return;
                }
                epoch.set(epoch.get() + 1);
                let expired = garbage.borrow().partition_point(|&(at, _)| at <= epoch.get());
                if expired > 0 {
                    freed.fetch_add(1, Ordering::Release);
                    if guards.get() == 1 {
                        has_freed.set(true);
                        garbage.borrow_mut().retain(|&(at, _)| at > epoch.get());
                    }
                }
            }
        }

        impl Drop for Guard {
            fn drop(&mut self) {
                self.0.guards.set(self.0.guards.get() - 1);
            }
        }
    }
}
