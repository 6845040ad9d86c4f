//! The calls through which a source gets its work run.

use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, io};

use crossbeam_utils::CachePadded;

use crate::idle::Idle;
use crate::queues::Queues;
use crate::roster::{Need, Roster, WorkerId, flag};
use crate::{Source, ThreadStart, worker};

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

/// Worker threads that take turns between spawned jobs and the timed work of a [`Source`].
///
/// The source owns the executor, and passes itself to each call that may start or end a thread.
pub struct Executor<J> {
    pub(crate) idle: CachePadded<Idle>,
    pub(crate) roster: CachePadded<Roster>,
    pub(crate) queues: Queues<J>,
    thread_name: String,
    stack_size: Option<usize>,
}

impl<J: Send + 'static> Executor<J> {
    /// An executor with no threads yet.
    pub fn new(config: Config) -> Self {
        Self {
            idle: CachePadded::default(),
            roster: CachePadded::new(Roster::new(config.workers, config.keep_alive)),
            queues: Queues::new(),
            thread_name: config.thread_name,
            stack_size: config.stack_size,
        }
    }

    /// Queues a job, on the calling worker's own queue if it has one, and wakes a worker. Passes a
    /// `SeqCst` fence. After termination the job is dropped.
    #[inline]
    pub fn spawn(&self, job: J) {
        self.queues.push(job);
        self.idle.wake();
        if self.roster.is(flag::FINISHED) {
            self.queues.clear();
        }
    }

    /// Makes sure that the source is polled by `time`, or as soon as a worker is free. See
    /// [`Source::next_due`]. It takes no lock on Linux, and is a few loads if there is no need.
    #[inline]
    pub fn wake_by(&self, time: u64) {
        self.idle.wake_by(time);
    }

    /// Wakes one idle worker, which will see what the caller did before this.
    pub fn wake(&self) {
        self.idle.wake();
    }

    /// Wakes a worker that stays only until the source is drained. See [`Source::is_drained`].
    ///
    /// Returns `true` if the executor is closed and has no worker to notice, in which case the
    /// caller must [`finish`](Self::finish) it.
    #[inline]
    pub fn wake_if_drained(&self, is_drained: impl FnOnce() -> bool) -> bool {
        self.roster.is(flag::CLOSED | flag::LINGERING) && is_drained() && {
            self.wake();
            self.roster.is(flag::CLOSED) && !self.has_worker()
        }
    }

    /// Whether there is a worker.
    #[inline]
    pub fn has_worker(&self) -> bool {
        self.roster.is(flag::HAS_WORKER)
    }

    /// Whether there is a worker, and [`ensure_worker`](Self::ensure_worker) would start no other.
    #[inline]
    pub fn is_staffed(&self) -> bool {
        self.roster.is(flag::STAFFED)
    }

    /// A number that changes when a worker begins to exit, for [`restaff`](Self::restaff).
    #[inline]
    pub fn exits(&self) -> usize {
        self.roster.exits()
    }

    /// Whether any spawned job is waiting.
    pub fn has_queued_jobs(&self) -> bool {
        !self.queues.is_empty()
    }

    /// The configured number of workers.
    pub fn size(&self) -> usize {
        self.roster.target()
    }

    /// The number of live workers, and the most that there have been.
    pub fn worker_counts(&self) -> (usize, usize) {
        self.roster.counts()
    }

    /// Starts one thread, unless there are enough or the executor has terminated.
    ///
    /// # Errors
    ///
    /// If there is no worker and none could be started.
    pub fn ensure_worker(&self, source: &impl Source<Job = J>) -> io::Result<()> {
        if self.is_staffed() {
            return Ok(());
        }
        let Some(id) = self.roster.reserve(Need::AtLeastOne) else { return Ok(()) };
        self.start(source, id)
            .or_else(|error| self.roster.await_worker().then_some(()).ok_or(error))
    }

    /// Replaces a worker that left while work was on its way in. `exits` was read before
    /// [`ensure_worker`](Self::ensure_worker); since then the work has been published, and a
    /// `SeqCst` fence passed.
    ///
    /// # Errors
    ///
    /// If there is no worker and none could be started.
    pub fn restaff(&self, source: &impl Source<Job = J>, exits: usize) -> io::Result<()> {
        let has_lost_one = self.exits() != exits || !self.has_worker();
        if has_lost_one { self.ensure_worker(source) } else { Ok(()) }
    }

    /// Starts a thread if there are fewer than configured, and says whether it did.
    ///
    /// # Errors
    ///
    /// If the thread could not be started.
    pub fn start_worker(&self, source: &impl Source<Job = J>) -> io::Result<bool> {
        self.roster
            .reserve(Need::UpToTarget)
            .map_or(Ok(false), |id| self.start(source, id).map(|()| true))
    }

    /// Sets the number of workers and returns the old one. It starts none; surplus workers exit
    /// between jobs.
    pub fn resize(&self, workers: usize) -> usize {
        let before = self.roster.set_target(workers);
        self.wake();
        before
    }

    /// Lets the workers exit once the source is drained.
    pub fn close(&self, source: &impl Source<Job = J>) {
        self.roster.close();
        self.wake();
        self.finish(source);
    }

    /// Terminates the executor, if it is closed and drained and has no workers.
    pub fn finish(&self, source: &impl Source<Job = J>) {
        if self.roster.finish(|| source.is_drained()) {
            self.queues.clear();
            source.terminated();
        }
    }

    fn start<S: Source<Job = J>>(&self, source: &S, id: WorkerId) -> io::Result<()> {
        let fate = Arc::new(OnceLock::new());
        let recruit = Recruit { source: source.clone(), id, fate: Arc::clone(&fate), ran: false };
        let start = ThreadStart {
            name: format!("{}-{}", self.thread_name, id.index),
            index: id.index,
            stack_size: self.stack_size,
            work: Box::new(|| recruit.run()),
        };
        let result =
            source.start_thread(start).and_then(|()| match fate.get_or_init(|| Fate::Accepted) {
                Fate::Accepted => Ok(()),
                Fate::Dropped => Err(io::Error::other("the thread factory dropped its worker")),
            });
        fate.get_or_init(|| Fate::Dropped);
        self.roster.settle(id, result.is_ok());
        if result.is_err() {
            self.lost_worker(source);
        }
        result
    }

    fn lost_worker(&self, source: &impl Source<Job = J>) {
        if !self.roster.await_worker() {
            source.abandon();
            self.finish(source);
        }
    }
}

/// Which came first: the factory's `Ok`, or the end of an unrun worker.
#[derive(PartialEq)]
enum Fate {
    Accepted,
    Dropped,
}

/// A worker in the hands of the factory, which may drop it.
struct Recruit<S: Source> {
    source: S,
    id: WorkerId,
    fate: Arc<OnceLock<Fate>>,
    ran: bool,
}

impl<S: Source> Recruit<S> {
    fn run(mut self) {
        self.ran = true;
        if self.source.executor().roster.enter(self.id) {
            self.source.around_worker(|| worker::run(&self.source, self.id));
        }
    }
}

impl<S: Source> Drop for Recruit<S> {
    fn drop(&mut self) {
        // Before the factory returns, reporting the failure is left to its caller.
        if !self.ran && *self.fate.get_or_init(|| Fate::Dropped) == Fate::Accepted {
            let executor = self.source.executor();
            executor.roster.strike_off(self.id);
            executor.lost_worker(&self.source);
        }
    }
}

impl<J> fmt::Debug for Executor<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor").field("workers", &self.roster.counts().0).finish_non_exhaustive()
    }
}
