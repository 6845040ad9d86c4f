//! A small pool of closures: the executor on its own.

use std::sync::Arc;
use std::{fmt, io};

use crate::contain::contain;
use crate::executor::{Config, Executor};
use crate::source::{Poll, Source};
use crate::sync::{AtomicUsize, Condvar, Mutex, Ordering, unpoisoned};

type Job = Box<dyn FnOnce() + Send>;

/// A work-stealing pool that runs closures in no particular order. Threads start on demand.
///
/// Clones share the pool. When the last is dropped, the workers run what is queued and exit.
///
/// ```
/// let pool = executor_core::Pool::new(2);
/// let (sender, results) = std::sync::mpsc::channel();
/// for n in 1..=3 {
///     let sender = sender.clone();
///     pool.spawn(move || sender.send(n * n).unwrap())?;
/// }
/// pool.wait_idle();
/// assert_eq!(results.try_iter().sum::<i32>(), 14);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Pool(Arc<CloseOnDrop>);

struct CloseOnDrop(Jobs);

#[derive(Clone)]
struct Jobs(Arc<Shared>);

struct Shared {
    executor: Executor<Job>,
    unfinished: AtomicUsize,
    idle: (Mutex<()>, Condvar),
}

impl Pool {
    /// A pool of up to `workers` threads.
    pub fn new(workers: usize) -> Self {
        Self::with_config(Config::new(workers))
    }

    /// A pool with these settings.
    pub fn with_config(config: Config) -> Self {
        let shared = Shared {
            executor: Executor::new(config),
            unfinished: AtomicUsize::new(0),
            idle: Default::default(),
        };
        Self(Arc::new(CloseOnDrop(Jobs(Arc::new(shared)))))
    }

    /// Runs `job` on a worker. If it panics, the panic hook reports that and the worker goes on.
    ///
    /// # Errors
    ///
    /// If the pool has no thread and cannot start one. The job is dropped.
    pub fn spawn(&self, job: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let jobs = &self.0.0;
        jobs.0.unfinished.fetch_add(1, Ordering::Relaxed);
        match jobs.executor().admit(jobs) {
            Ok(_admission) => {
                jobs.executor().spawn(Box::new(job));
                // None of them is dead, but in the backlog a burst's memory is one block.
                jobs.executor().prune_jobs(|| u64::MAX, |_| true);
                Ok(())
            }
            Err(error) => {
                contain(|| drop(job));
                jobs.finish_one();
                jobs.executor().work_left(jobs);
                Err(error)
            }
        }
    }

    /// Waits until no job is queued or running. From inside a job, that is never.
    pub fn wait_idle(&self) {
        let jobs = &self.0.0;
        let (lock, became_idle) = &jobs.0.idle;
        let mut guard = unpoisoned(lock.lock());
        while !jobs.is_drained() {
            guard = unpoisoned(became_idle.wait(guard));
        }
    }
}

impl Jobs {
    fn finish_one(&self) {
        if self.0.unfinished.fetch_sub(1, Ordering::Release) == 1 {
            let (lock, became_idle) = &self.0.idle;
            drop(lock.lock());
            became_idle.notify_all();
        }
    }
}

impl Source for Jobs {
    type Job = Job;
    type Due = !;

    fn executor(&self) -> &Executor<Job> {
        &self.0.executor
    }

    fn run(&self, job: Job) {
        contain(job);
        self.finish_one();
    }

    fn poll(&self) -> Poll<!> {
        Poll::Idle { next_due: u64::MAX, wake_at: None }
    }

    fn run_due(&self, due: !) {
        match due {}
    }

    fn next_due(&self) -> u64 {
        u64::MAX
    }

    fn is_due(&self) -> bool {
        false
    }

    fn is_drained(&self) -> bool {
        self.0.unfinished.load(Ordering::Acquire) == 0
    }
}

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.executor().close(&self.0);
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(self.0.0.executor()).finish()
    }
}
