//! The jobs. Their work is make-believe, and so is what goes wrong with it.

use std::time::Duration;

use scheduled_pool::{BoxError, Job, Missed, Repeat, Run, ScheduledPool, current};

pub(crate) struct Jobs {
    pub(crate) rates: Job,
    pub(crate) invoices: Job,
    pub(crate) export: Job,
    pub(crate) close: Job,
}

/// `hour` is how long an hour takes, so that a demonstration can be quick.
pub(crate) fn add_all(pool: &ScheduledPool, hour: Duration) -> Result<Jobs, BoxError> {
    let hourly = Repeat::fixed_rate(hour).missed(Missed::Once);
    // On the night when Berlin's clocks skip this time it runs at 03:00.
    let nightly = Repeat::cron("30 2 * * *", "Europe/Berlin")?;
    Ok(Jobs {
        rates: pool.add_job("fetch-rates", hourly, fetch_rates)?,
        invoices: pool.add_job("send-invoices", Repeat::fixed_delay(2 * hour), send_invoices)?,
        export: pool.add_job(
            "export-ledger",
            Repeat::fixed_delay(hour).first_after(hour),
            export,
        )?,
        close: pool.add_job("close-books", nightly, |_| Ok(()))?,
    })
}

/// Fails on every run but the first.
fn fetch_rates(run: &Run) -> Result<(), BoxError> {
    if run.number() == 0 { Ok(()) } else { Err("the bank answered 503".into()) }
}

/// Panics on every other run.
fn send_invoices(run: &Run) -> Result<(), BoxError> {
    assert!(run.number().is_multiple_of(2), "a customer has no address");
    Ok(())
}

/// Hangs until it is told to stop.
fn export(_: &Run) -> Result<(), BoxError> {
    current::wait_for_stop(Duration::MAX);
    Err("the file server never answered".into())
}
