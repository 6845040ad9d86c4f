//! Named jobs, and calendars.

use std::hint::black_box;
use std::time::Duration;

use anyhow::Result;
use scheduled_pool::{Clock, Repeat, ScheduledPool};

use super::lifecycle::loaded_pool;
use super::timers::{periodic_with, series_task};
use crate::contestants::Pool;
use crate::meter;
use crate::params::Params;
use crate::results::{Fault, Outcome};

fn add_job(pool: &ScheduledPool, index: usize, first: Duration, period: Duration) {
    let (plan, task) = (Repeat::fixed_rate(period).first_after(first), series_task(index));
    let added = pool.add_job(format!("job {index}"), plan, move |_| {
        task();
        Ok(())
    });
    added.expect("the pool accepts every job");
}

pub fn runs(params: &Params) -> Outcome {
    let pool = ScheduledPool::leak(params);
    periodic_with(params, |index, first, period| add_job(pool, index, first, period))
}

/// The time of one whole listing, as a status page would make it.
pub fn list(params: &Params) -> Outcome {
    const HOUR: Duration = Duration::from_secs(3600);

    let pool = loaded_pool(params);
    (0..params.count).for_each(|index| add_job(pool, index, HOUR, HOUR));
    let outcome = meter::time_calls(|| {
        for job in pool.jobs() {
            black_box(job.stats());
        }
    });
    outcome.require(pool.jobs().len() == params.count, Fault::Miscounts)
}

/// An interval finds its first point when it is made.
pub fn next_point(params: &Params) -> Result<Outcome> {
    let plan = Repeat::cron(&params.cron.replace('_', " "), "Europe/Berlin")?;
    let clock = Clock::system();
    Ok(meter::time_calls(|| clock.interval(plan.clone()).expect("a calendar has no zero period")))
}
