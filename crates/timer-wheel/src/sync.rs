//! The one place that chooses between the real primitives and loom's.

pub(crate) use imp::*;
pub(crate) use std::sync::atomic::Ordering;

#[cfg(not(scheduled_pool_loom))]
mod imp {
    use super::Ordering;

    pub(crate) use crossbeam_epoch as epoch;
    pub(crate) use std::sync::Mutex;
    pub(crate) use std::sync::atomic::{
        AtomicBool, AtomicPtr, AtomicU16, AtomicU32, AtomicU64, AtomicUsize, fence,
    };
    pub(crate) use std::thread::yield_now;
    pub(crate) use std::thread_local;

    /// The size and alignment of a page of slots: one huge page.
    pub(crate) const PAGE_BYTES: usize = 2 << 20;
    /// How many slots one word of a page's bitmaps stands for.
    pub(crate) const GROUP: usize = 64;
    /// Enough groups to fill a page with the smallest slots.
    pub(crate) const MAX_GROUPS: usize = PAGE_BYTES / crate::arena::SMALLEST_SLOT / GROUP;
    /// How many threads get a stripe of their own.
    pub(crate) const STRIPES: usize = 64;
    /// The most free slots of one size that a stripe keeps.
    pub(crate) const CACHED_SLOTS: usize = 128;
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

    /// One bit for each stripe, set while a live thread owns it.
    pub(crate) fn owned_stripes() -> &'static AtomicU64 {
        static OWNED: AtomicU64 = AtomicU64::new(0);
        &OWNED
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
    pub(crate) const SMALL_ARENA: usize = 4;
    pub(crate) const ZERO_IS_VALID: bool = false;

    pub(crate) fn fence_after_rmw() {
        fence(Ordering::SeqCst);
    }

    pub(crate) fn owned_stripes() -> &'static AtomicU64 {
        loom::lazy_static!(static ref OWNED: AtomicU64 = AtomicU64::new(0););
        &OWNED
    }

    /// Loom's macro does not take `const` initialisers.
    macro_rules! loom_thread_local {
        ($($(#[$attr:meta])* static $name:ident: $type:ty = const { $value:expr };)*) => {
            loom::thread_local!($($(#[$attr])* static $name: $type = $value;)*);
        };
    }
    pub(crate) use loom_thread_local as thread_local;

    /// Keeps all garbage until the model ends.
    pub(crate) mod epoch {
        #[derive(Default)]
        struct Garbage(std::sync::Mutex<Vec<Box<dyn FnOnce() + Send>>>);

        impl Drop for Garbage {
            fn drop(&mut self) {
                self.0.get_mut().unwrap().drain(..).for_each(|free| free());
            }
        }

        pub(crate) struct Guard;

        pub(crate) fn pin() -> Guard {
            Guard
        }

        impl Guard {
            pub(crate) fn defer(&self, free: impl FnOnce() + Send + 'static) {
                loom::lazy_static!(static ref GARBAGE: Garbage = Garbage::default(););
                GARBAGE.0.lock().unwrap().push(Box::new(free));
            }

            pub(crate) fn flush(&self) {}
        }
    }
}
