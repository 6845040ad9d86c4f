//! A thread that does nothing but fire the timers of one [`Timers`].
//!
//! It is an [`Executor`] with one worker, so it sleeps and is woken exactly as a pool's workers
//! are, and this file adds no protocol of its own.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use executor_core::{Executor, Source, ThreadStart};

use super::{Claim, Config, Host, Poll, Timers};
use crate::sync::{Mutex, unpoisoned};

/// What a [`TimerThread`] needs to know of its host. No method may panic.
pub trait ThreadHost: Host {
    /// The prefix of the thread's name.
    const THREAD_NAME: &str;

    /// Reads the clock, which must never go back.
    fn now(&self) -> u64;

    /// When a sleep until `time` ends. `None` is never.
    fn alarm(&self, time: u64) -> Option<Instant>;

    /// Starts a thread that calls [`ThreadStart::run`].
    ///
    /// # Errors
    ///
    /// If no thread was started.
    fn start_thread(&self, start: ThreadStart) -> io::Result<()> {
        start.spawn()
    }

    /// Called on the thread as it exits, after it has fired its last timer.
    fn stopped(&self) {}
}

/// A set of timers, and a thread that fires them. The thread costs nothing while it is idle.
///
/// Dropping this stops the thread and does not wait for it. The thread first fires every timer that
/// was due by then. The rest are cancelled, unless a clone of the [`Timers`] is left.
pub struct TimerThread<H: ThreadHost> {
    worker: Worker<H>,
    /// Held while the thread is being started, so that no caller relies on a start that then fails.
    starting: Mutex<()>,
}

/// The executor of a [`TimerThread`], which has no jobs. The host answers [`Host::wake_by`] and
/// [`Host::is_polled`] with its `wake_by` and `has_worker`.
pub type ThreadExecutor = Arc<Executor<!>>;

/// What the executor sees of the timers.
struct Worker<H: ThreadHost> {
    timers: Timers<H>,
    executor: ThreadExecutor,
}

impl<H: ThreadHost> TimerThread<H> {
    /// An empty set of timers, whose thread has yet to be [started](Self::start).
    pub fn new(config: Config, host: impl FnOnce(ThreadExecutor) -> H) -> Self {
        let thread_name = H::THREAD_NAME.into();
        let threads = executor_core::Config { thread_name, ..executor_core::Config::new(1) };
        let executor = Arc::new(Executor::new(threads));
        let timers = Timers::new(host(Arc::clone(&executor)), config);
        Self { worker: Worker { timers, executor }, starting: Mutex::new(()) }
    }

    /// Starts the thread. Once there is one, this is a single load.
    ///
    /// # Errors
    ///
    /// If the thread cannot be started. A later call tries again.
    pub fn start(&self) -> io::Result<()> {
        if self.worker.executor.has_worker() {
            return Ok(());
        }
        let _starting = unpoisoned(self.starting.lock());
        self.worker.executor.start_worker(&self.worker)?;
        Ok(())
    }

    /// The timers that the thread fires.
    pub fn timers(&self) -> &Timers<H> {
        &self.worker.timers
    }
}

impl<H: ThreadHost> Drop for TimerThread<H> {
    fn drop(&mut self) {
        self.worker.executor.close(&self.worker);
    }
}

impl<H: Host> Timers<H> {
    /// Fires timers on this thread, in order, until none is left that was due at the call. It holds
    /// none back, and it waits for a thread that is polling.
    pub fn fire_due(&self, clock: impl Fn() -> u64) {
        let called_at = clock();
        loop {
            match self.poll(&clock) {
                Poll::Due(claim) => claim.fire(),
                // Asked only for the wait, which unlike spinning lets the other thread finish.
                Poll::Busy => _ = self.next_deadline(0),
                Poll::Idle { next_due, .. } if next_due > called_at => return,
                Poll::Idle { .. } | Poll::Again => {}
            }
        }
    }
}

impl<H: Host> Poll<H> {
    /// This answer as a [`Source`] gives it.
    /// `idle` translates the two times of [`Poll::Idle`].
    #[inline]
    pub fn for_executor(
        self,
        idle: impl FnOnce(u64, u64) -> (u64, Option<Instant>),
    ) -> executor_core::Poll<Claim<H>> {
        match self {
            Self::Due(claim) => executor_core::Poll::Ready(claim),
            Self::Again => executor_core::Poll::Again,
            Self::Busy => executor_core::Poll::Retry,
            Self::Idle { next_due, wake_at } => {
                let (next_due, wake_at) = idle(next_due, wake_at);
                executor_core::Poll::Idle { next_due, wake_at }
            }
        }
    }
}

impl<H: ThreadHost> Source for Worker<H> {
    type Job = !;
    type Due = Claim<H>;

    fn executor(&self) -> &Executor<!> {
        &self.executor
    }

    fn run(&self, job: !) {
        match job {}
    }

    fn poll(&self) -> executor_core::Poll<Self::Due> {
        let host = self.timers.host();
        let idle = |next_due, wake_at| (next_due, host.alarm(wake_at));
        self.timers.poll(|| host.now()).for_executor(idle)
    }

    fn run_due(&self, claim: Self::Due) {
        claim.fire();
    }

    fn next_due(&self) -> u64 {
        self.timers.next_due()
    }

    fn is_due(&self) -> bool {
        self.timers.next_due() <= self.timers.host().now()
    }

    /// No timer keeps the thread once the executor is closed.
    fn is_drained(&self) -> bool {
        true
    }

    fn start_thread(&self, start: ThreadStart) -> io::Result<()> {
        self.timers.host().start_thread(start)
    }

    fn around_worker(&self, work: impl FnOnce()) {
        work();
        // The worker's last poll may have come before the last insertions, or held due timers
        // back. It has since left under the lock that closing took, so this sees them all.
        let host = self.timers.host();
        self.timers.fire_due(|| host.now());
        self.timers.stop_polling();
        host.stopped();
    }
}

impl<H: ThreadHost> Clone for Worker<H> {
    fn clone(&self) -> Self {
        Self { timers: self.timers.clone(), executor: Arc::clone(&self.executor) }
    }
}
