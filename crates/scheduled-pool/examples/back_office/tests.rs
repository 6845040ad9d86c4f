//! The back office on the manual clock.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use scheduled_pool::{ManualClock, ScheduledPool};

use crate::jobs::{self, Jobs};
use crate::{metrics, table, wait_until};

const HOUR: Duration = Duration::from_secs(3600);

fn office(now: SystemTime) -> (ScheduledPool, ManualClock, Jobs) {
    let clock = ManualClock::new();
    clock.set_system_time(now);
    let builder = ScheduledPool::builder().workers(1).clock(clock.clone());
    let pool = builder.on_error(|_, _| ()).build().unwrap();
    let jobs = jobs::add_all(&pool, HOUR).unwrap();
    (pool, clock, jobs)
}

/// Plays seven days from a midnight in UTC. Returns the minute, in UTC, of each day's closing.
fn play_week(midnight: u64) -> Vec<u64> {
    let (pool, clock, jobs) = office(UNIX_EPOCH + Duration::from_secs(midnight));
    // `advance` waits for every run, so it would wait for this one for good.
    jobs.export.pause();
    let mut minutes = Vec::new();
    for day in 1..=7 {
        let start = clock.now();
        clock.advance(24 * HOUR);
        let stats = jobs.close.stats();
        assert_eq!(stats.runs, day);
        minutes.push((stats.last_success.unwrap() - start).as_secs() / 60);
    }
    let page = metrics::page(&metrics::registry(&pool)).unwrap();
    for line in [
        "pool_runs_total 261",
        "pool_errors_total 168",
        "pool_panics_total 42",
        r#"pool_lateness_seconds_bucket{le="0.001"} 261"#,
        r#"job_failures_total{name="close-books"} 0"#,
    ] {
        assert!(page.lines().any(|other| other == line), "no {line} in\n{page}");
    }
    minutes
}

#[test]
fn the_books_close_once_a_night_in_the_week_when_berlin_skips_an_hour() {
    // From Thursday, 25 March 2027. On Sunday 02:30 does not exist, and 03:00 is 01:00 in UTC.
    assert_eq!(play_week(1_805_932_800), [90, 90, 90, 60, 30, 30, 30]);
}

#[test]
fn the_books_close_once_a_night_in_the_week_when_berlin_repeats_an_hour() {
    // From Thursday, 28 October 2027. On Sunday 02:30 comes twice.
    assert_eq!(play_week(1_824_681_600), [30, 30, 30, 30, 90, 90, 90]);
}

#[test]
fn a_hung_job_shows_in_the_table_and_in_what_is_overdue() {
    let (pool, clock, jobs) = office(UNIX_EPOCH + 12 * HOUR);
    clock.advance(Duration::ZERO);
    clock.jump(HOUR);
    wait_until(|| jobs.export.stats().running_for.is_some()).unwrap();
    clock.jump(3 * HOUR);
    assert!(table(&pool).contains("export-ledger   running for 10800s"), "{}", table(&pool));
    let page = metrics::page(&metrics::registry(&pool)).unwrap();
    assert!(page.contains("pool_overdue_seconds 7200.0\n"), "{page}");
    pool.shutdown_now();
}
