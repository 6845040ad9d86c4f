//! The executor's state, and the calls that need no source.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use crate::idle::Idle;
use crate::queues::Queues;
use crate::registry::{Registry, flag};
use crate::sync::{Ordering, fence};
use crate::thread_start::Threads;

/// The settings of an [`Executor`].
#[derive(Clone, Debug)]
pub struct Config {
    /// The most threads. Zero means one, which exits when the source is drained.
    pub workers: usize,
    /// How long a worker may be idle before it exits. The last stays until the source is drained.
    pub keep_alive: Option<Duration>,
    /// The prefix of the threads' names. With a NUL in it, no thread can be started.
    pub thread_name: String,
    /// The threads' stack size in bytes.
    pub stack_size: Option<usize>,
}

impl Config {
    /// This many workers, which stay once they have started.
    pub fn new(workers: usize) -> Self {
        Self { workers, keep_alive: None, thread_name: "worker".into(), stack_size: None }
    }
}

/// Worker threads that take turns between spawned jobs and the timed work of a
/// [`Source`](crate::Source).
///
/// The source owns the executor, and passes itself to each call that may start or end a thread.
pub struct Executor<J> {
    pub(crate) idle: CachePadded<Idle>,
    pub(crate) registry: CachePadded<Registry>,
    pub(crate) queues: Queues<J>,
    pub(crate) threads: Arc<Threads>,
    pub(crate) thread_name: String,
    pub(crate) stack_size: Option<usize>,
}

impl<J: Send + 'static> Executor<J> {
    /// An executor with no threads yet.
    pub fn new(config: Config) -> Self {
        Self {
            idle: CachePadded::default(),
            registry: CachePadded::new(Registry::new(config.workers, config.keep_alive)),
            queues: Queues::new(),
            threads: Arc::default(),
            thread_name: config.thread_name,
            stack_size: config.stack_size,
        }
    }

    /// Queues a job, on the calling worker's own queue if it has one with room, and wakes a worker.
    /// After termination the job is dropped.
    pub fn spawn(&self, job: J) {
        self.queues.push(job);
        // The fence in here also completes the facade's admission, and orders the check below
        // against `try_terminate`: one of us sees the other's write, and drops the job.
        self.wake();
        if self.registry.summary().has(flag::TERMINATED) {
            self.queues.clear();
        }
    }

    /// Compacts the queue if it is long, and drops the jobs that `is_live` rejects if they are most
    /// of it. `live` gives an upper bound on the number of live jobs.
    ///
    /// Call this after each [`spawn`](Self::spawn). Cancelled jobs then cannot pile up while every
    /// worker is blocked, and the cost for each job is constant on average.
    pub fn prune_jobs(&self, live: impl FnOnce() -> u64, is_live: impl Fn(&J) -> bool) {
        if self.queues.is_long() {
            self.queues.prune(live(), is_live);
            // A worker may have gone to sleep while it could not see the jobs.
            self.wake();
        }
    }

    /// Makes sure that the source is polled by `time`, or as soon as a worker is free. That poll
    /// sees what the caller did before this. It takes no lock on Linux.
    pub fn poll_by(&self, time: u64) {
        fence(Ordering::SeqCst);
        self.wake_by(time);
    }

    /// As `poll_by`, for a caller that has passed a `SeqCst` fence since it lowered `next_due`.
    #[doc(hidden)]
    pub fn wake_by(&self, time: u64) {
        self.idle.wake_by(time);
    }

    /// Wakes one idle worker, which will see what the caller did before this.
    pub fn wake(&self) {
        self.idle.wake();
    }

    /// Whether there is a worker.
    pub fn has_worker(&self) -> bool {
        self.registry.summary().has(flag::HAS_WORKER)
    }

    /// Whether any spawned job is waiting.
    pub fn has_queued_jobs(&self) -> bool {
        !self.queues.is_empty_once_pruned()
    }

    /// The configured number of workers.
    pub fn size(&self) -> usize {
        self.registry.size()
    }

    /// The number of live workers, and the most that there have been.
    pub fn worker_counts(&self) -> (usize, usize) {
        self.registry.counts()
    }

    /// Sets the number of workers and returns the old one. It starts none; surplus workers exit
    /// between jobs.
    pub fn resize(&self, workers: usize) -> usize {
        let before = self.registry.resize(workers);
        self.wake();
        before
    }

    /// Waits until the threads that [`ThreadStart::spawn`](crate::ThreadStart::spawn) has started
    /// have exited, and their thread-locals are dropped. Call it after termination. On one of those
    /// threads it returns at once.
    pub fn join_threads(&self) {
        self.threads.join_all();
    }
}

impl<J> fmt::Debug for Executor<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (workers, _) = self.registry.counts();
        f.debug_struct("Executor").field("workers", &workers).finish_non_exhaustive()
    }
}
