//! What the workers see of the pool.

use std::io;
use std::time::{Duration, Instant};

use executor_core::contain;
use executor_core::sync::unpoisoned;
use executor_core::{Executor, Poll, Source, ThreadStart};
use timer_wheel::front::{Claim, State};

use super::{Engine, Shared, Timer, control};
use crate::scope::Scope;

impl Source for Engine {
    type Job = Timer;
    type Due = Claim<Shared>;

    fn executor(&self) -> &Executor<Timer> {
        &self.shared().executor
    }

    #[inline]
    fn run(&self, job: Timer) {
        if let Some(claim) = job.start() {
            claim.fire();
        }
    }

    #[inline]
    fn poll(&self) -> Poll<Self::Due> {
        let clock = &self.shared().clock;
        let idle = |next_due, wake_at| clock.idle(next_due, wake_at);
        self.timers().poll(|| clock.now()).for_executor(idle)
    }

    #[inline]
    fn run_due(&self, claim: Self::Due) {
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

    fn has_work_beyond(&self, tasks: usize) -> bool {
        self.shared().counters.snapshot().pending > tasks as u64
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
        self.shared().lateness.worker_exits();
        self.timers().stop_polling();
        clock.worker_idles(None);
    }

    fn around_sleep<R>(&self, sleep: impl FnOnce() -> R) -> R {
        let clock = &self.shared().clock;
        self.shared().lateness.flush();
        clock.worker_idles(Some(self));
        let result = sleep();
        clock.worker_woke();
        result
    }

    fn abandon(&self) {
        let waiting = self.timers().find(|state, _| state.is_scheduled());
        // Asked after the search, so that nothing is found that a newer worker was started for.
        if !self.executor().has_worker() {
            for timer in waiting {
                control::cancel_waiting(&timer);
            }
        }
        self.shared().clock.work_abandoned();
    }

    fn terminated(&self) {
        let shared = self.shared();
        // A cancelled task is counted out just before its end is visible.
        for timer in self.timers().find(|state, _| state == State::Cancelling) {
            control::wait_until(&timer, Duration::MAX, |timer| timer.outcome().is_some());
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
