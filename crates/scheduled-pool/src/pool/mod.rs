//! The pool's handle.

mod builder;
mod future;
mod invoke;
mod jobs;
mod manage;
mod schedule;

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Instant;

pub use builder::Builder;
pub use future::Terminated;

use executor_core::sync::Ordering;

use crate::engine::Engine;
use crate::stats::Stats;

/// A pool of threads that runs closures after a delay, or periodically.
///
/// * **Never early.** No task starts before its deadline.
/// * **In order.** A worker always takes the due task with the least deadline, and among ties the
///   one that was scheduled first. With one worker that is the order in which tasks run.
/// * **Any time is safe.** A past deadline is due at once and keeps its place in the order. Delays
///   of a century are exact, and one too long to represent never fires.
/// * **Callers never wait.** Scheduling, cancelling, rescheduling and dropping a handle take no
///   lock, except to allocate, to start a thread or to wake a waiter. No task runs on its caller.
/// * **Panics are contained.** One in a task, a hook, a waker or a destructor costs at most that
///   task.
///
/// Clones share the pool, and dropping the last is [`shutdown`](Self::shutdown). Handles and
/// futures are not clones. A task should use [`current::pool`](crate::current::pool) rather than
/// capture one. Unlike Java's, the threads do not keep the process alive after `main` returns.
#[doc(alias = "ScheduledThreadPoolExecutor", alias = "ScheduledExecutorService", alias = "Timer")]
pub struct ScheduledPool {
    engine: Engine,
}

impl ScheduledPool {
    /// A pool of up to `workers` threads, with default settings. See [`Builder::workers`].
    #[doc(alias = "newScheduledThreadPool")]
    pub fn new(workers: usize) -> Self {
        Self::builder().workers(workers).build().expect("the default settings are valid")
    }

    /// Starts configuring a pool.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The time by the pool's clock.
    ///
    /// # Panics
    ///
    /// Only as [`ManualClock::now`](crate::ManualClock::now) does.
    pub fn now(&self) -> Instant {
        self.engine.shared().clock.instant()
    }

    #[cfg(feature = "map")]
    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    pub(crate) fn of(engine: Engine) -> Self {
        engine.shared().clones.fetch_add(1, Ordering::Relaxed);
        Self { engine }
    }
}

impl Clone for ScheduledPool {
    fn clone(&self) -> Self {
        Self::of(self.engine.clone())
    }
}

impl Drop for ScheduledPool {
    fn drop(&mut self) {
        // `current::pool` can make a new last clone, which has nothing left to do.
        if self.engine.shared().clones.fetch_sub(1, Ordering::AcqRel) == 1 && !self.is_shutdown() {
            self.shutdown();
        }
    }
}

impl UnwindSafe for ScheduledPool {}
impl RefUnwindSafe for ScheduledPool {}

impl fmt::Debug for ScheduledPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Not `stats`, which may wait for a worker in order to find what is overdue.
        let shared = self.engine.shared();
        let Stats { pending, running, runs, errors, panics, .. } = shared.counters.snapshot();
        f.debug_struct("ScheduledPool")
            .field("is_shutdown", &self.is_shutdown())
            .field("workers", &shared.executor.worker_counts().0)
            .field("pending", &pending)
            .field("running", &running)
            .field("runs", &runs)
            .field("errors", &errors)
            .field("panics", &panics)
            .finish_non_exhaustive()
    }
}
