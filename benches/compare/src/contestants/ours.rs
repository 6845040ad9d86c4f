use std::hint::black_box;
use std::thread;
use std::time::Duration;

use scheduled_pool::{
    Builder, Clock, Invocation, JoinError, Repeat, ScheduledPool, TaskHandle, TimerMap,
};

use super::{
    AsyncTimer, Contestant, Futures, Intervals, Map, Pool, Scheduler, Spawner, Task, Timers,
};
use crate::params::{Extra, Params};

const ACCEPTED: &str = "the pool accepts every task";

impl Pool for ScheduledPool {
    fn start(params: &Params) -> Self {
        let mut builder = Self::builder().workers(params.workers);
        if params.contestant != Contestant::Plain {
            if let Some(micros) = params.tick_us {
                builder = builder.tick(Duration::from_micros(micros));
            }
            if let Some(extra) = params.with {
                builder = switch_on(builder, extra);
            }
        }
        builder.build().expect("the settings are valid")
    }
}

/// Each hook does as little as it can, so that what shows is the cost of having it.
fn switch_on(builder: Builder, extra: Extra) -> Builder {
    match extra {
        Extra::Decorate => builder.decorate(|_| {
            let context = black_box(0_u64);
            move |run: Invocation<'_>| {
                black_box(context);
                run.call();
            }
        }),
        Extra::OnPanic => builder.on_panic(|_, _| {}),
        Extra::OnRejected => builder.on_rejected(|_, error| Err(error)),
        Extra::OnTerminated => builder.on_terminated(|| {}),
        Extra::ThreadFactory => {
            builder.thread_factory(|start| thread::Builder::new().spawn(|| start.run()).map(drop))
        }
        Extra::MaxTasks => builder.max_tasks(100_000_000),
    }
}

impl Timers for ScheduledPool {
    type Handle = TaskHandle<()>;

    fn schedule(&self, delay: Duration, task: impl Task) -> Self::Handle {
        ScheduledPool::schedule(self, delay, task).expect(ACCEPTED)
    }

    fn cancel(&self, timer: Self::Handle) {
        timer.cancel();
    }

    fn reset(&self, timer: &mut Self::Handle, delay: Duration, _: impl Task) {
        assert!(timer.reschedule(delay), "the timer is still pending");
    }
}

impl Scheduler for ScheduledPool {
    fn repeat(&self, first: Duration, period: Duration, task: impl FnMut() + Send + 'static) {
        drop(self.schedule_at_fixed_rate(first, period, task).expect(ACCEPTED));
    }

    fn discard(self) {
        self.set_run_delayed_after_shutdown(false);
    }

    fn shutdown_now(self) {
        drop(ScheduledPool::shutdown_now(&self));
    }
}

impl Spawner for ScheduledPool {
    fn spawn(&self, task: impl Task) {
        drop(ScheduledPool::spawn(self, task).expect(ACCEPTED));
    }
}

/// The pool, submitting with `execute` instead of `spawn`.
pub struct InOrder(ScheduledPool);

impl Pool for InOrder {
    fn start(params: &Params) -> Self {
        Self(Pool::start(params))
    }
}

impl Spawner for InOrder {
    fn spawn(&self, task: impl Task) {
        drop(self.0.execute(task).expect(ACCEPTED));
    }
}

impl Futures for ScheduledPool {
    type Answer = TaskHandle<u64>;
    type Error = JoinError;

    fn answer(&self, delay: Duration, value: u64) -> Self::Answer {
        ScheduledPool::schedule(self, delay, move || value).expect(ACCEPTED)
    }

    fn join(&self, answer: Self::Answer) -> Option<u64> {
        answer.join().ok()
    }
}

impl AsyncTimer for Clock {
    fn sleep(&self, delay: Duration) -> impl Future<Output = ()> + Send {
        Clock::sleep(self, delay)
    }

    async fn timeout(&self, limit: Duration, future: impl Future<Output = ()> + Send) -> bool {
        Clock::timeout(self, limit, future).await.is_ok()
    }
}

impl Intervals for Clock {
    async fn tick(&self, first: Duration, period: Duration, ticks: usize) {
        let plan = Repeat::fixed_rate(period).first_after(first);
        let mut interval = self.interval(plan).expect("the period is not zero");
        for _ in 0..ticks {
            interval.tick().await;
        }
    }
}

impl Map for TimerMap<u64, u64> {
    fn start(params: &Params, on_expiry: impl Fn(u64) + Send + Sync + 'static) -> Self {
        let pool = <ScheduledPool as Pool>::start(params);
        pool.prestart().expect("the workers start");
        Self::new(&pool, move |_, value| on_expiry(value))
    }

    fn insert(&self, key: u64, value: u64, delay: Duration) {
        TimerMap::insert(self, key, value, delay).expect(ACCEPTED);
    }

    fn remove(&self, key: u64) {
        TimerMap::remove(self, &key).expect("the key is present");
    }

    fn reset(&self, key: u64, _: u64, delay: Duration) {
        assert!(TimerMap::reset(self, &key, delay), "the key is present");
    }
}
