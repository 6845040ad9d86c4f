//! What an executor asks of its owner.

use std::io;
use std::time::Instant;

use crate::executor::Executor;
use crate::thread_start::ThreadStart;

/// The owner of an [`Executor`]: it runs the jobs, and may have timed work of its own. Each worker
/// holds a clone. No method may panic.
///
/// Times are numbers on the source's own clock, and `u64::MAX` is never.
pub trait Source: Clone + Send + 'static {
    /// What [`Executor::spawn`] queues.
    type Job: Send + 'static;

    /// What [`poll`](Self::poll) hands out.
    type Due;

    /// The executor that this source owns.
    fn executor(&self) -> &Executor<Self::Job>;

    /// Runs a spawned job.
    fn run(&self, job: Self::Job);

    /// Claims timed work that is due.
    fn poll(&self) -> Poll<Self::Due>;

    /// Runs what [`poll`](Self::poll) claimed.
    fn run_due(&self, due: Self::Due);

    /// The time by which `poll` must be called. Whoever lowers it then calls
    /// [`Executor::poll_by`].
    fn next_due(&self) -> u64;

    /// Whether the time `next_due` has come.
    fn is_due(&self) -> bool;

    /// The instant at which a time comes, if that is known. It lets a second worker stay out of the
    /// way while the first keeps up.
    fn instant(&self, _time: u64) -> Option<Instant> {
        None
    }

    /// Whether no work is waiting or running. The last worker stays until then.
    ///
    /// The source counts new work, calls [`Executor::admit`], and holds the result while it
    /// publishes the work. After work has left other than by being run, it calls
    /// [`Executor::work_left`].
    fn is_drained(&self) -> bool;

    /// Whether more than this many pieces of work are waiting to start, due or not. An executor
    /// that has shrunk keeps a spare worker for as long as any is.
    ///
    /// The default looks only at [`next_due`](Self::next_due). A source that counts its work can
    /// give the exact answer.
    fn has_work_beyond(&self, _pieces: usize) -> bool {
        self.next_due() != u64::MAX
    }

    /// Starts a thread that calls [`ThreadStart::run`].
    ///
    /// # Errors
    ///
    /// If no thread was started.
    fn start_thread(&self, start: ThreadStart) -> io::Result<()> {
        start.spawn()
    }

    /// Wraps the whole life of a worker, on its thread.
    fn around_worker(&self, work: impl FnOnce()) {
        work();
    }

    /// Wraps each sleep of a worker. Lowering `next_due` in here keeps that worker awake.
    fn around_sleep<R>(&self, sleep: impl FnOnce() -> R) -> R {
        sleep()
    }

    /// Called when work may have been accepted for a thread that then never ran. The source must
    /// give up what it holds, if there is still no worker.
    fn abandon(&self) {}

    /// Called once, when the executor is closed and drained and its workers have left.
    fn terminated(&self) {}
}

/// The result of [`Source::poll`].
#[derive(Debug)]
pub enum Poll<T> {
    /// Run this.
    Ready(T),
    /// The source has done a little work of its own, and has more. It is polled again once spawned
    /// jobs have had a turn. A worker that has just woken may first sleep for 0.1 ms, or exit if the
    /// others can do without it.
    Again,
    /// Another thread is in the way.
    Retry,
    /// Nothing is due.
    Idle {
        /// This answer holds while [`Source::next_due`] is no earlier than this.
        next_due: u64,
        /// When to poll again, unless woken.
        wake_at: Option<Instant>,
    },
}
