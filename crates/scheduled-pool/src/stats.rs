//! The pool's counters.

use std::time::Duration;

use timer_wheel::front::ShardedCounters;

use crate::lateness::Lateness;

/// A snapshot of a pool's counters, from [`ScheduledPool::stats`](crate::ScheduledPool::stats).
///
/// They are exact whenever the pool is at rest. While tasks start and end they are read one after
/// another, and need not agree with each other.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Tasks that are waiting to run, or to run again.
    #[doc(alias = "getQueue", alias = "getTaskCount")]
    pub pending: u64,
    /// Tasks that are running.
    #[doc(alias = "getActiveCount")]
    pub running: u64,
    /// Runs that have ended, counting each run of a series.
    #[doc(alias = "getCompletedTaskCount")]
    pub runs: u64,
    /// Those of the runs that panicked.
    pub panics: u64,
    /// Those of the runs of series and jobs that returned an `Err`. See
    /// [`on_error`](crate::Builder::on_error).
    pub errors: u64,
    /// Accepted tasks that ended as cancelled while they were in the pool.
    pub cancelled: u64,
    /// Tasks refused as `ShutDown` or `Full`, whether or not a handler took them.
    pub rejected: u64,
    /// Live worker threads.
    #[doc(alias = "getPoolSize")]
    pub workers: usize,
    /// The most worker threads that were live at once.
    #[doc(alias = "getLargestPoolSize")]
    pub largest_workers: usize,
    /// How long the earliest due task has been waiting since its deadline, or zero if none is due.
    /// Spawned tasks have no deadline and do not count. Unlike `lateness`, this rises while every
    /// worker is blocked.
    pub overdue: Duration,
    /// How late runs have started.
    pub lateness: Lateness,
}

/// What is counted. Counters only rise, so each thread can keep its own.
#[derive(Clone, Copy)]
pub(crate) enum Event {
    Accepted,
    /// A task left the pool by being cancelled.
    Cancelled,
    /// A task left the pool in any other way.
    Left,
    Rejected,
    RunStarted,
    RunEnded,
    /// A wrapper declined to make a run that had started.
    RunSkipped,
    Panicked,
    /// A run of a series or a job returned an `Err`.
    Failed,
}

#[derive(Default)]
pub(crate) struct Counters(ShardedCounters<{ Event::Failed as usize + 1 }>);

impl Counters {
    #[inline]
    pub(crate) fn count(&self, event: Event) {
        self.0.increment(event as usize);
    }

    fn total(&self, event: Event) -> u64 {
        self.0.sum(event as usize)
    }

    /// The tasks in the pool. Departures are read first, and each shows its arrival, so this is
    /// never too low.
    pub(crate) fn tasks(&self) -> u64 {
        let gone = self.total(Event::Cancelled) + self.total(Event::Left);
        self.total(Event::Accepted) - gone
    }

    pub(crate) fn snapshot(&self) -> Stats {
        let panics = self.total(Event::Panicked);
        let errors = self.total(Event::Failed);
        let runs = self.total(Event::RunEnded);
        let over = runs + self.total(Event::RunSkipped);
        let running = self.total(Event::RunStarted) - over;
        Stats {
            pending: self.tasks().saturating_sub(running),
            running,
            runs,
            panics,
            errors,
            cancelled: self.total(Event::Cancelled),
            rejected: self.total(Event::Rejected),
            ..Stats::default()
        }
    }
}
