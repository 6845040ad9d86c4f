use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::task::{JoinError, JoinHandle};
use tokio::time::{self, Instant, Sleep};

use super::{AsyncTimer, Futures, Intervals, Pool, Scheduler, Spawner, Task, Timers};
use crate::params::Params;

impl Pool for Runtime {
    fn start(params: &Params) -> Self {
        Builder::new_multi_thread()
            .worker_threads(params.workers)
            .enable_time()
            .build()
            .expect("the runtime starts")
    }
}

fn spawn_after<T: Send + 'static>(
    runtime: &Runtime,
    delay: Duration,
    task: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    let deadline = Instant::now() + delay;
    runtime.spawn(async move {
        time::sleep_until(deadline).await;
        task()
    })
}

impl Timers for Runtime {
    type Handle = JoinHandle<()>;

    fn schedule(&self, delay: Duration, task: impl Task) -> Self::Handle {
        spawn_after(self, delay, task)
    }

    fn cancel(&self, timer: Self::Handle) {
        timer.abort();
    }
}

impl Scheduler for Runtime {
    fn repeat(&self, first: Duration, period: Duration, mut task: impl FnMut() + Send + 'static) {
        let first = Instant::now() + first;
        self.spawn(async move {
            let mut interval = time::interval_at(first, period);
            loop {
                interval.tick().await;
                task();
            }
        });
    }

    fn discard(self) {
        drop(self);
    }
}

impl Spawner for Runtime {
    fn spawn(&self, task: impl Task) {
        Runtime::spawn(self, async move { task() });
    }
}

impl Futures for Runtime {
    type Answer = JoinHandle<u64>;
    type Error = JoinError;

    fn answer(&self, delay: Duration, value: u64) -> Self::Answer {
        spawn_after(self, delay, move || value)
    }

    fn join(&self, answer: Self::Answer) -> Option<u64> {
        self.block_on(answer).ok()
    }
}

/// `tokio::time`, on the runtime that polls it.
#[derive(Default)]
pub struct TokioTime;

impl Intervals for TokioTime {
    async fn tick(&self, first: Duration, period: Duration, ticks: usize) {
        let mut interval = time::interval_at(Instant::now() + first, period);
        for _ in 0..ticks {
            interval.tick().await;
        }
    }
}

impl AsyncTimer for TokioTime {
    fn sleep(&self, delay: Duration) -> impl Future<Output = ()> + Send {
        time::sleep(delay)
    }

    async fn timeout(&self, limit: Duration, future: impl Future<Output = ()> + Send) -> bool {
        time::timeout(limit, future).await.is_ok()
    }
}

/// Tokio's timer with no task around it. It runs nothing, so it is a lower bound on what a timer
/// costs in tokio.
pub struct BareSleep(Runtime);

impl BareSleep {
    pub fn runtime(&self) -> &Runtime {
        &self.0
    }
}

impl Pool for BareSleep {
    fn start(params: &Params) -> Self {
        Self(Pool::start(params))
    }
}

impl Timers for BareSleep {
    type Handle = Pin<Box<Sleep>>;

    fn enter(&self) -> impl Sized {
        self.0.enter()
    }

    fn schedule(&self, delay: Duration, _: impl Task) -> Self::Handle {
        let mut sleep = Box::pin(time::sleep(delay));
        // A `Sleep` enters the wheel when it is first polled.
        let _ = sleep.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        sleep
    }

    fn cancel(&self, timer: Self::Handle) {
        drop(timer);
    }

    fn reset(&self, timer: &mut Self::Handle, delay: Duration, _: impl Task) {
        timer.as_mut().reset(Instant::now() + delay);
    }
}
