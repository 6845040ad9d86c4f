//! Who is measured, and the small interfaces through which the workloads drive them.

mod ours;
mod queues;
mod rayon;
mod scheduled_thread_pool;
mod tokio;

use std::mem;
use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

pub use self::ours::InOrder;
pub use self::queues::{LazyHeap, Nexus, Queue};
pub use self::tokio::BareSleep;
use crate::params::Params;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Contestant {
    /// scheduled-pool, or timer-wheel in the `wheel-` workloads
    Ours,
    /// scheduled-pool without --with and --tick-us
    Plain,
    /// scheduled-thread-pool
    Stp,
    /// A tokio task that sleeps, cancelled by abort
    Tokio,
    /// A boxed tokio Sleep, polled once
    TokioSleep,
    Rayon,
    /// std's BinaryHeap, cancelling lazily
    Heap,
    /// nexus-timer
    Nexus,
    /// The JDK's ScheduledThreadPoolExecutor
    Stpe,
    /// The JDK's ForkJoinPool
    ForkJoin,
    /// Netty's HashedWheelTimer
    Netty,
    /// Go's time.AfterFunc
    Go,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Language {
    Rust,
    Java,
    Go,
}

impl Contestant {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ours => "scheduled-pool",
            Self::Plain => "default settings",
            Self::Stp => "scheduled-thread-pool",
            Self::Tokio => "tokio task",
            Self::TokioSleep => "tokio Sleep",
            Self::Rayon => "rayon",
            Self::Heap => "BinaryHeap",
            Self::Nexus => "nexus-timer",
            Self::Stpe => "JDK STPE",
            Self::ForkJoin => "JDK ForkJoinPool",
            Self::Netty => "Netty",
            Self::Go => "Go",
        }
    }

    pub fn language(self) -> Language {
        match self {
            Self::Stpe | Self::ForkJoin | Self::Netty => Language::Java,
            Self::Go => Language::Go,
            _ => Language::Rust,
        }
    }
}

pub trait Task: FnOnce() + Send + 'static {}

impl<F: FnOnce() + Send + 'static> Task for F {}

pub trait Pool: Sync + Sized + 'static {
    fn start(params: &Params) -> Self;

    /// Starts a pool that is never dropped: tearing down is a workload of its own.
    fn leak(params: &Params) -> &'static Self {
        Box::leak(Box::new(Self::start(params)))
    }
}

/// Timers that can be set, cancelled and moved.
pub trait Timers: Pool {
    type Handle: Send;

    /// A guard that a thread holds while it schedules.
    fn enter(&self) -> impl Sized {}

    fn schedule(&self, delay: Duration, task: impl Task) -> Self::Handle;

    fn cancel(&self, timer: Self::Handle);

    /// Moves `timer`. A contestant that cannot do so replaces it with one that runs `task`.
    fn reset(&self, timer: &mut Self::Handle, delay: Duration, task: impl Task) {
        self.cancel(mem::replace(timer, self.schedule(delay, task)));
    }
}

/// Timers that run their tasks, even when the handles have been dropped.
pub trait Scheduler: Timers {
    fn repeat(&self, first: Duration, period: Duration, task: impl FnMut() + Send + 'static);

    /// Discards the pending timers, now or soon.
    fn discard(self);

    /// Gets the pending timers back and drops them. A contestant that cannot do so discards them.
    fn shutdown_now(self) {
        self.discard();
    }
}

/// Jobs without a delay.
pub trait Spawner: Pool {
    fn spawn(&self, task: impl Task);
}

/// Timers that can be waited for.
pub trait Futures: Pool {
    type Answer: Future<Output = Result<u64, Self::Error>>;
    type Error;

    /// Yields `value` after `delay`.
    fn answer(&self, delay: Duration, value: u64) -> Self::Answer;

    fn join(&self, answer: Self::Answer) -> Option<u64>;

    /// Yields whether the sleep ran its course.
    fn sleep(&self, delay: Duration) -> impl Future<Output = bool> + Send;

    /// Yields whether `future` finished in time.
    fn timeout(
        &self,
        limit: Duration,
        future: impl Future<Output = ()> + Send,
    ) -> impl Future<Output = bool> + Send;
}
