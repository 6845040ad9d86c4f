//! The one place that chooses between the real primitives and loom's.

pub(crate) use imp::*;
pub(crate) use std::sync::atomic::Ordering;

/// No lock in this crate guards state that a panic could leave half changed.
pub(crate) fn unpoisoned<T>(result: std::sync::LockResult<T>) -> T {
    result.unwrap_or_else(std::sync::PoisonError::into_inner)
}

#[cfg(not(scheduled_pool_loom))]
mod imp {
    pub(crate) use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, fence};
    pub(crate) use std::sync::{Condvar, Mutex, MutexGuard};
    pub(crate) use std::thread;
    pub(crate) use std::thread_local;
}

#[cfg(scheduled_pool_loom)]
mod imp {
    pub(crate) use loom::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, fence};
    pub(crate) use loom::sync::{Condvar, Mutex, MutexGuard};
    pub(crate) use loom::thread;

    /// Loom's macro does not take `const` initialisers.
    macro_rules! loom_thread_local {
        ($(#[$attr:meta])* static $name:ident: $type:ty = const { $value:expr };) => {
            loom::thread_local!($(#[$attr])* static $name: $type = $value;);
        };
    }
    pub(crate) use loom_thread_local as thread_local;
}
