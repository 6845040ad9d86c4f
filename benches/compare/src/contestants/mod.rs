//! Who is measured, and the small interfaces through which the workloads drive them.

mod delay_queue;
mod futures_timer;
mod hyper;
mod moka;
mod ours;
mod queues;
mod rayon;
mod scheduled_thread_pool;
mod tokio;

use std::mem;
use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

pub use self::delay_queue::DelayQueueMap;
pub use self::futures_timer::FuturesTimer;
pub use self::hyper::Hyper;
pub use self::moka::Moka;
pub use self::ours::InOrder;
pub use self::queues::{LazyHeap, Nexus, Queue};
pub use self::tokio::{BareSleep, TokioTime};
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
    /// tokio; where a timer runs a closure, a task that sleeps and is cancelled by abort
    Tokio,
    /// A boxed tokio Sleep, polled once
    TokioSleep,
    Rayon,
    /// std's BinaryHeap, cancelling lazily
    Heap,
    /// nexus-timer
    Nexus,
    FuturesTimer,
    /// tokio-util's DelayQueue and a HashMap, under one mutex
    DelayQueue,
    /// moka's cache, with a time to live for each entry
    Moka,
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
            Self::Tokio => "tokio",
            Self::TokioSleep => "tokio Sleep",
            Self::Rayon => "rayon",
            Self::Heap => "BinaryHeap",
            Self::Nexus => "nexus-timer",
            Self::FuturesTimer => "futures-timer",
            Self::DelayQueue => "DelayQueue",
            Self::Moka => "moka",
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
}

/// Waiting inside async tasks.
pub trait AsyncTimer: Default + Sync + 'static {
    fn sleep(&self, delay: Duration) -> impl Future<Output = ()> + Send;

    /// Yields whether `future` finished in time.
    fn timeout(
        &self,
        limit: Duration,
        future: impl Future<Output = ()> + Send,
    ) -> impl Future<Output = bool> + Send;
}

pub trait Intervals: AsyncTimer {
    /// Awaits `ticks` ticks of an interval, which makes up for those that it misses.
    fn tick(
        &self,
        first: Duration,
        period: Duration,
        ticks: usize,
    ) -> impl Future<Output = ()> + Send;
}

/// Values that expire, by key.
pub trait Map: Sync + 'static {
    /// Starts all the map's threads. One of them calls `on_expiry` with each value that expires.
    fn start(params: &Params, on_expiry: impl Fn(u64) + Send + Sync + 'static) -> Self;

    /// A guard that a thread holds while it uses the map.
    fn enter(&self) -> impl Sized {}

    fn insert(&self, key: u64, value: u64, delay: Duration);

    /// Removes a key that is present.
    fn remove(&self, key: u64);

    /// Gives a new deadline to a key that is present. A map that cannot do so inserts `value` again.
    fn reset(&self, key: u64, value: u64, delay: Duration) {
        self.insert(key, value, delay);
    }
}
