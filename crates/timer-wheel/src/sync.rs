//! The one place that chooses between the real primitives and loom's.

pub(crate) use imp::*;
pub(crate) use std::sync::atomic::Ordering;

#[cfg(not(scheduled_pool_loom))]
mod imp {
    use super::Ordering;

    pub(crate) use std::sync::Mutex;
    pub(crate) use std::sync::atomic::{
        AtomicBool, AtomicPtr, AtomicU16, AtomicU32, AtomicU64, AtomicUsize, fence,
    };
    pub(crate) use std::thread::yield_now;
    pub(crate) use std::thread_local;

    pub(crate) use crate::os::has_heavy_fence;

    /// The size and alignment of a page of slots. Only the parts in use are resident.
    pub(crate) const PAGE_BYTES: usize = 2 << 20;
    /// How many slots one word of a page's bitmaps stands for.
    pub(crate) const GROUP: usize = 64;
    /// Enough groups to fill a page with the smallest slots.
    pub(crate) const MAX_GROUPS: usize = PAGE_BYTES / crate::arena::SMALLEST_SLOT / GROUP;
    /// How many threads get a stripe of their own.
    pub(crate) const STRIPES: usize = 64;
    /// The most free slots of one size that a stripe keeps.
    pub(crate) const CACHED_SLOTS: usize = 128;
    /// How often a thread reuses its cache of freed slots before the cache is biased to it. So a
    /// pool that has had few timers needs no heavy fence to close.
    pub(crate) const REUSES_BEFORE_BIAS: u32 = 64;
    /// An arena that never held more slots than this is not worth trimming.
    pub(crate) const SMALL_ARENA: usize = 4096;
    /// Whether all-zero bytes are a valid atomic.
    pub(crate) const ZERO_IS_VALID: bool = true;

    /// A `SeqCst` fence, for use where this thread's last write was a read-modify-write.
    ///
    /// On x86 every such instruction is a full barrier already, and a second would double its
    /// cost.
    #[inline(always)]
    pub(crate) fn fence_after_rmw() {
        if cfg!(all(any(target_arch = "x86", target_arch = "x86_64"), not(miri))) {
            std::sync::atomic::compiler_fence(Ordering::SeqCst);
        } else {
            fence(Ordering::SeqCst);
        }
    }

    /// Where there is a heavy fence, this acts as a `SeqCst` fence towards that, and only that.
    #[inline(always)]
    pub(crate) fn light_fence() {
        std::sync::atomic::compiler_fence(Ordering::SeqCst);
    }

    /// A `SeqCst` fence that also pairs with a `light_fence`. It is slow.
    pub(crate) fn heavy_fence() {
        fence(Ordering::SeqCst);
        crate::os::fence_other_threads();
    }

    /// A plain store to a word that another thread may be compare-exchanging.
    #[inline(always)]
    pub(crate) fn overwrite(word: &AtomicU64, value: u64) {
        word.store(value, Ordering::Relaxed);
    }

    /// One bit for each stripe, set while a live thread owns it.
    pub(crate) fn owned_stripes() -> &'static AtomicU64 {
        static OWNED: AtomicU64 = AtomicU64::new(0);
        &OWNED
    }

    /// A number that differs between threads, from the address of a thread-local.
    pub(crate) fn scatter<T>(local: &T) -> usize {
        (std::ptr::from_ref(local).addr() >> 12) % 61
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

        #[inline(always)]
        pub(crate) fn with_mut<R>(&self, f: impl FnOnce(*mut T) -> R) -> R {
            f(self.0.get())
        }
    }
}

#[cfg(scheduled_pool_loom)]
mod imp {
    use std::cell::RefCell;
    use std::sync::Arc;

    use super::Ordering;

    pub(crate) use loom::cell::UnsafeCell;
    pub(crate) use loom::sync::Mutex;
    pub(crate) use loom::sync::atomic::{
        AtomicBool, AtomicPtr, AtomicU16, AtomicU32, AtomicU64, AtomicUsize, fence,
    };
    pub(crate) use loom::thread::yield_now;

    pub(crate) const PAGE_BYTES: usize = 4096;
    pub(crate) const GROUP: usize = 2;
    pub(crate) const MAX_GROUPS: usize = 1;
    pub(crate) const STRIPES: usize = 2;
    pub(crate) const CACHED_SLOTS: usize = 2;
    pub(crate) const REUSES_BEFORE_BIAS: u32 = 0;
    pub(crate) const SMALL_ARENA: usize = 4;
    pub(crate) const ZERO_IS_VALID: bool = false;

    /// Loom never switches threads at a fence, and would take this one and the write before it as
    /// a single step. A shared counter parts them, and has loom try two fences in either order.
    pub(crate) fn fence_after_rmw() {
        loom::lazy_static!(static ref FENCES: AtomicUsize = AtomicUsize::new(0););
        FENCES.fetch_add(1, Ordering::Relaxed);
        fence(Ordering::SeqCst);
    }

    /// Of a light and a heavy fence, the second sees what came before the first. An ordinary fence
    /// orders nothing with this.
    pub(crate) fn light_fence() {
        loom::lazy_static!(static ref FENCES: AtomicUsize = AtomicUsize::new(0););
        FENCES.fetch_add(1, Ordering::AcqRel);
    }

    pub(crate) fn heavy_fence() {
        fence(Ordering::SeqCst);
        light_fence();
    }

    /// Loom would let an exchange that read the old value end up after a plain store.
    pub(crate) fn overwrite(word: &AtomicU64, value: u64) {
        word.swap(value, Ordering::Relaxed);
    }

    pub(crate) fn has_heavy_fence() -> bool {
        true
    }

    /// Loom drops its statics before the threads' locals, so those get the last one that was used.
    pub(crate) fn owned_stripes() -> Arc<AtomicU64> {
        loom::lazy_static!(static ref OWNED: Arc<AtomicU64> = Arc::default(););
        loom::thread_local!(
            static UNTIL_EXIT: () = ();
        );
        std::thread_local!(static LAST: RefCell<Option<Arc<AtomicU64>>> = RefCell::default());
        let _ = UNTIL_EXIT.try_with(|()| LAST.set(Some(Arc::clone(&OWNED))));
        LAST.with_borrow(Option::clone).expect("a thread that gives a stripe back has taken one")
    }

    /// Addresses differ from one interleaving to the next, and a model must repeat itself.
    pub(crate) fn scatter<T>(_local: &T) -> usize {
        0
    }

    /// Loom's macro does not take `const` initialisers.
    macro_rules! loom_thread_local {
        ($($(#[$attr:meta])* static $name:ident: $type:ty = const { $value:expr };)*) => {
            loom::thread_local!($($(#[$attr])* static $name: $type = $value;)*);
        };
    }
    pub(crate) use loom_thread_local as thread_local;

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
