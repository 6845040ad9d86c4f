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
            front::Poll::Idle { .. } if clock.manual.is_some() => {
                Poll::Idle { next_due: u64::MAX, wake_at: None }
            }
            front::Poll::Idle { next_due, wake_at } => {
                Poll::Idle { next_due, wake_at: self.instant(wake_at) }
            }
        }
    }

    #[inline]
    fn run_due(&self, claim: Claim<Shared>) {
        claim.fire();
    }

    /// By a manual clock, work is due either now or never.
    fn next_due(&self) -> u64 {
        match self.shared().clock.manual {
            None => self.timers().next_due(),
            Some(_) if self.is_due() => 0,
            Some(_) => u64::MAX,
        }
    }

    #[inline]
    fn is_due(&self) -> bool {
        let next_due = self.timers().next_due();
        next_due != u64::MAX && next_due <= self.shared().clock.now()
    }

    fn instant(&self, time: u64) -> Option<Instant> {
        let clock = &self.shared().clock;
        clock.timeline.alarm(time).filter(|_| clock.manual.is_none())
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
        let manual = self.shared().clock.manual.as_ref();
        manual.inspect(|clock| clock.worker_woke());
        Scope::Pool(self).enter(work);
        self.timers().tidy();
        manual.inspect(|clock| clock.worker_rests(None));
    }

    fn around_sleep<R>(&self, sleep: impl FnOnce() -> R) -> R {
        let manual = self.shared().clock.manual.as_ref();
        manual.inspect(|clock| clock.worker_rests(Some(self)));
        let result = sleep();
        manual.inspect(|clock| clock.worker_woke());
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
        self.shared().clock.manual.as_ref().inspect(|clock| clock.reconsider());
    }

    fn terminated(&self) {
        let shared = self.shared();
        // A cancelled task is counted out just before its end is visible.
        while self.timers().is_cancelling() {
            yield_now();
        }
        if let Some(manual) = &shared.clock.manual {
            manual.detach(self);
        }
        let hook = unpoisoned(self.hooks.on_terminated.lock()).take();
        if let Some(hook) = hook {
            Scope::Pool(self).enter(|| contain(hook));
        }
        shared.lifecycle.mark_terminated();
    }
}
