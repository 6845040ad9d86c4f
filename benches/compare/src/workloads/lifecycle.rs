//! A pool as a whole: idling, reporting and shutting down.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use scheduled_pool::{ManualClock, ScheduledPool};

use super::delays::Delays;
use super::timers::task;
use crate::contestants::{Pool, Scheduler, Timers};
use crate::meter::{self, Cpu};
use crate::params::Params;
use crate::results::{Fault, Metric, Outcome};

pub fn idle<S: Scheduler>(params: &Params) -> Result<Outcome> {
    S::leak(params).schedule(Duration::from_secs(3600), task::<1>(0));
    meter::settle();

    let before = meter::wakeups()?;
    thread::sleep(Duration::from_secs(1));
    let outcome = Outcome::of(Metric::Wakeups, (meter::wakeups()? - before) as f64);
    Ok(outcome.require(meter::runs() == 0, Fault::Early))
}

/// Counts as a run when it is dropped.
struct Discarded(#[expect(dead_code, reason = "makes the closure one word")] u64);

impl Drop for Discarded {
    fn drop(&mut self) {
        meter::count_run();
    }
}

pub fn stop<S: Scheduler>(params: &Params, stop: fn(S)) -> Outcome {
    let pool = S::start(params);
    let mut delays = Delays::new(params, 0);
    for _ in 0..params.live {
        let captured = Discarded(0);
        pool.schedule(delays.delay(), move || drop(captured));
    }
    meter::settle();

    let cpu = Cpu::start();
    stop(pool);
    cpu.after_runs(params.live)
}

/// A pool that has `params.live` timers pending, and nothing left to do for them.
pub fn loaded_pool(params: &Params) -> &'static ScheduledPool {
    let pool = ScheduledPool::leak(params);
    let mut delays = Delays::new(params, 0);
    for _ in 0..params.live {
        Timers::schedule(pool, delays.delay(), task::<1>(0));
    }
    meter::wait_until_idle();
    pool
}

pub fn stats(params: &Params) -> Outcome {
    let pool = loaded_pool(params);
    meter::time_calls(|| pool.stats())
        .require(pool.stats().pending == params.live as u64, Fault::Miscounts)
}

/// Every pool has a far timer, and one of them also has a run to make in each step.
pub fn manual_step(params: &Params) -> Result<Outcome> {
    const STEP: Duration = Duration::from_millis(1);

    let clock = ManualClock::new();
    let mut pools = Vec::new();
    for _ in 0..params.live {
        let pool = ScheduledPool::builder().workers(params.workers).clock(clock.clone()).build()?;
        pool.schedule(Duration::from_secs(24 * 3600), task::<1>(0))?;
        pools.push(pool);
    }
    pools[0].repeat(STEP, STEP, meter::count_run);
    meter::settle();

    let mut steps = 0;
    let outcome = meter::time_calls(|| {
        clock.advance(STEP);
        steps += 1;
    });
    Ok(outcome.require(meter::runs() == steps, Fault::Miscounts))
}
