//! What the workers see of the pool.

use std::io;
use std::time::Instant;

use executor_core::{Executor, Poll, Source, ThreadStart};
use timer_wheel::front::{self, Claim, Stage, contain};

use super::{Engine, Shared, Timer};
use crate::scope::Scope;
use crate::sync::{unpoisoned, yield_now};
use crate::task;

impl Source for Engine {
    type Job = Timer;
    type Due = Claim<Shared>;

    #[inline]
    fn executor(&self) -> &Executor<Timer> {
        &self.shared().executor
    }

    #[inline]
    fn run(&self, job: Timer) {
        if let Some(claim) = job.start() {
            claim.fire();
        }
    }

    #[inline(always)]
    fn poll(&self) -> Poll<Claim<Shared>> {
        let clock = &self.shared().clock;
        match self.timers().poll(|| clock.now()) {
            front::Poll::Due(claim) => Poll::Ready(claim),
            front::Poll::Busy => Poll::Retry,
            front::Poll::Idle { next_due, wake_at } => clock.idle(next_due, wake_at),
        }
    }

    #[inline]
    fn run_due(&self, claim: Claim<Shared>) {
        claim.fire();
    }

    fn next_due(&self) -> u64 {
        self.shared().clock.for_executor(self.timers().next_due())
    }

    #[inline]
    fn is_due(&self) -> bool {
        let next_due = self.timers().next_due();
        next_due != u64::MAX && next_due <= self.shared().clock.now()
    }

    fn instant(&self, time: u64) -> Option<Instant> {
        self.shared().clock.real_instant(time)
    }

    fn is_drained(&self) -> bool {
        self.shared().is_drained()
    }

    fn start_thread(&self, start: ThreadStart) -> io::Result<()> {
        let start = || match &self.hooks.thread_factory {
            Some(factory) => factory(start),
            None => start.spawn(),
        };
        let started = Scope::Pool(self).enter(|| contain(start));
        started.unwrap_or_else(|| Err(io::Error::other("the thread factory panicked")))
    }

    fn around_worker(&self, work: impl FnOnce()) {
        let clock = &self.shared().clock;
        clock.worker_woke();
        Scope::Pool(self).enter(work);
        self.timers().tidy();
        clock.worker_idles(None);
    }

    fn around_sleep<R>(&self, sleep: impl FnOnce() -> R) -> R {
        let clock = &self.shared().clock;
        clock.worker_idles(Some(self));
        let result = sleep();
        clock.worker_woke();
        result
    }

    fn abandon(&self) {
        let waiting =
            self.timers().find(|stage, _| matches!(stage, Stage::Pending(_) | Stage::Queued));
        // Asked after the search, so that nothing is found that a newer worker was started for.
        if !self.executor().has_worker() {
            for timer in waiting {
                task::cancel_waiting(&timer);
            }
        }
        self.shared().clock.work_abandoned();
    }

    fn terminated(&self) {
        let shared = self.shared();
        // A cancelled task is counted out just before its end is visible.
        while self.timers().is_cancelling() {
            yield_now();
        }
        shared.clock.detach(self);
        let hook = unpoisoned(self.hooks.on_terminated.lock()).take();
        if let Some(hook) = hook {
            Scope::Pool(self).enter(|| contain(hook));
        }
        shared.lifecycle.mark_terminated();
        Scope::Pool(self).enter(|| shared.termination_wakers.wake_all());
    }
}
