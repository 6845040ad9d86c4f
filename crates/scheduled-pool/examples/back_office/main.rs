//! A back office's recurring jobs, as whoever is on call sees them.
//!
//! One job fails, one panics, one hangs and one follows a calendar. The program lets them run for a
//! moment, and prints the table of jobs and the page that Prometheus would scrape.
//!
//! ```text
//! cargo run --example back_office --features cron
//! ```

mod jobs;
mod metrics;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};
use std::{panic, thread};

use scheduled_pool::{BoxError, Job, JobStats, ScheduledPool};

use jobs::Jobs;

fn main() -> Result<(), BoxError> {
    // The table shows the panics' messages, so the jobs' need not be printed as they happen.
    let print_panic = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if scheduled_pool::current::task().is_none() {
            print_panic(panic);
        }
    }));
    let pool = ScheduledPool::builder()
        .workers(2)
        .on_error(|task, error| println!("warning: {} failed: {error:?}", task.name()))
        .on_panic(|task, _| println!("warning: {} panicked", task.name()))
        .build()?;
    let registry = metrics::registry(&pool);
    let Jobs { rates, invoices, export, close } = jobs::add_all(&pool, Duration::from_millis(100))?;

    wait_until(|| rates.stats().errors >= 2 && invoices.stats().panics >= 1)?;
    wait_until(|| export.stats().running_for.is_some())?;
    // The operator silences the job that keeps failing, and closes the books ahead of the night.
    rates.pause();
    close.run_now();
    wait_until(|| close.stats().last_success.is_some())?;

    println!("\n{}", table(&pool));
    println!("{}", metrics::page(&registry)?);

    // `cancel` raises the stop request that the hung job is waiting for.
    export.cancel();
    pool.shutdown_and_wait();
    if export.stats().errors != 1 || !pool.jobs().is_empty() {
        return Err("the jobs did not end as they should".into());
    }
    println!("OK: the failing, the panicking and the hung job all showed");
    Ok(())
}

fn wait_until(condition: impl Fn() -> bool) -> Result<(), BoxError> {
    let give_up = Instant::now() + Duration::from_secs(60);
    while !condition() {
        if Instant::now() > give_up {
            return Err("the jobs did not run".into());
        }
        thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

fn table(pool: &ScheduledPool) -> String {
    let header = "job             state              runs errors panics  last failure\n";
    let rows = pool.jobs().into_iter().map(|job| row(&job, pool.now()));
    [header.to_string()].into_iter().chain(rows).collect()
}

fn row(job: &Job, now: Instant) -> String {
    let JobStats { runs, errors, panics, is_paused, running_for, next_run, last_failure, .. } =
        job.stats();
    let state = match (running_for, next_run) {
        (Some(elapsed), _) => format!("running for {elapsed:.0?}"),
        (None, Some(next)) => format!("due in {:.0?}", next.saturating_duration_since(now)),
        (None, None) if is_paused => "paused".into(),
        (None, None) => "never due".into(),
    };
    let (name, failure) = (job.name(), last_failure.unwrap_or_default());
    format!("{name:15} {state:18} {runs:4} {errors:6} {panics:6}  {failure}\n")
}
