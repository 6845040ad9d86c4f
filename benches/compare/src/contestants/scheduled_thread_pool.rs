use std::time::Duration;

use scheduled_thread_pool::{JobHandle, OnPoolDropBehavior, ScheduledThreadPool};

use super::{Pool, Scheduler, Spawner, Task, Timers};
use crate::params::Params;

impl Pool for ScheduledThreadPool {
    fn start(params: &Params) -> Self {
        Self::builder()
            .num_threads(params.workers)
            .on_drop_behavior(OnPoolDropBehavior::DiscardPendingScheduled)
            .build()
    }
}

impl Timers for ScheduledThreadPool {
    type Handle = JobHandle;

    fn schedule(&self, delay: Duration, task: impl Task) -> Self::Handle {
        self.execute_after(delay, task)
    }

    fn cancel(&self, timer: Self::Handle) {
        timer.cancel();
    }
}

impl Scheduler for ScheduledThreadPool {
    fn repeat(&self, first: Duration, period: Duration, task: impl FnMut() + Send + 'static) {
        self.execute_at_fixed_rate(first, period, task);
    }

    fn discard(self) {
        drop(self);
    }
}

impl Spawner for ScheduledThreadPool {
    fn spawn(&self, task: impl Task) {
        self.execute(task);
    }
}
