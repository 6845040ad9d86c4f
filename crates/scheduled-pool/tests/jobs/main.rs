//! What whoever is on call relies on: errors, names, retries, jobs, calendars and lateness.

// Helpers.
#[path = "../support/mod.rs"]
mod support;

// Features.
#[cfg(feature = "cron")]
mod calendars;
mod errors;
mod history;
mod lateness;
mod model;
mod names;
mod retry;
mod shutdown;
mod steering;

use std::panic::resume_unwind;
use std::time::{Duration, Instant};

use scheduled_pool::{Builder, Job, ManualClock, Repeat, Run, ScheduledPool};

use support::*;

/// A pool of one worker on a manual clock. Times are in whole seconds since it was built.
struct Office {
    pool: ScheduledPool,
    clock: ManualClock,
    origin: Instant,
    starts: Log<u64>,
}

impl Office {
    fn new() -> Self {
        Self::with(ScheduledPool::builder())
    }

    fn with(builder: Builder) -> Self {
        let (pool, clock) = build_manual(builder.workers(1));
        Self { pool, origin: clock.now(), clock, starts: Log::new() }
    }

    /// Adds a job that logs its starts, and then calls `body`.
    fn job_with(&self, plan: Repeat, mut body: impl FnMut(&Run) + Send + 'static) -> Job {
        let (starts, clock, origin) = (self.starts.clone(), self.clock.clone(), self.origin);
        let task = move |run: &Run| {
            starts.push((clock.now() - origin).as_secs());
            body(run);
            Ok(())
        };
        self.pool.add_job("job", plan, task).unwrap()
    }

    fn job(&self, plan: Repeat) -> Job {
        self.job_with(plan, |_| ())
    }

    /// Adds a job, and returns once its first run is held at the gate.
    fn running_job(&self, plan: Repeat) -> (Job, Gate) {
        let gate = Gate::new();
        let pass = gate.task();
        let job = self.job_with(plan, move |_| pass());
        gate.wait_reached();
        (job, gate)
    }

    fn at(&self, second: u64) -> Instant {
        self.origin + secs(second)
    }

    /// Advances the clock, and returns all the starts so far.
    fn play_until(&self, second: u64) -> Vec<u64> {
        self.clock.advance(self.at(second).saturating_duration_since(self.clock.now()));
        self.starts.entries()
    }
}

fn every(seconds: u64) -> Repeat {
    Repeat::fixed_rate(secs(seconds))
}

/// Panics without printing.
fn fail<T>(message: &'static str) -> T {
    resume_unwind(Box::new(message))
}

const NOW: Duration = Duration::ZERO;
