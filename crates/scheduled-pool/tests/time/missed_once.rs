//! `Missed::Once`, and the first deadline that `first_at` gives.

use std::time::Instant;

use scheduled_pool::{Missed, Repeat, ScheduledPool};

use crate::manual_clock;
use crate::support::{HOUR, Log, block_worker, manual_pool, secs};

fn every_ten_seconds(policy: Missed) -> Repeat {
    Repeat::fixed_rate(secs(10)).missed(policy)
}

/// Logs the deadlines of a series, in seconds after `origin`.
fn deadlines(pool: &ScheduledPool, plan: Repeat, origin: Instant) -> Log<u64> {
    let deadlines = Log::new();
    let log = deadlines.clone();
    pool.schedule_repeating(plan, move |run| log.push((run.due() - origin).as_secs())).unwrap();
    deadlines
}

#[test]
fn long_run_is_followed_by_one_run_at_once_and_then_by_the_grid() {
    let (clock, manual) = manual_clock();
    let start = clock.now();
    let mut interval = clock.interval(every_ten_seconds(Missed::Once)).unwrap();
    let ticks = [35, 0, 10, 0, 0].map(|length| {
        let times = [manual.block_on(interval.tick()).due(), clock.now()];
        manual.jump(secs(length));
        times.map(|time| (time - start).as_secs())
    });
    assert_eq!(ticks, [[0, 0], [30, 35], [40, 40], [50, 50], [60, 60]]);
}

#[test]
fn stall_before_a_run_gives_one_run() {
    let (pool, manual) = manual_pool(1);
    let blocker = block_worker(&pool);
    let plan = every_ten_seconds(Missed::Once).first_after(secs(10));
    let deadlines = deadlines(&pool, plan, manual.now());
    manual.jump(secs(45));
    blocker.release();
    manual.advance(secs(15));
    assert_eq!(deadlines.entries(), [40, 50, 60]);
}

#[test]
fn past_first_deadline_keeps_its_grid() {
    let cases: [(_, &[u64]); 4] = [
        (Missed::Burst, &[0, 10, 20, 30, 40]),
        (Missed::Once, &[30, 40]),
        (Missed::Skip, &[0, 40]),
        (Missed::Delay, &[0, 43]),
    ];
    for (policy, expected) in cases {
        let (pool, manual) = manual_pool(1);
        let first = manual.now();
        manual.advance(secs(33));
        let deadlines = deadlines(&pool, every_ten_seconds(policy).first_at(first), first);
        manual.advance(secs(10));
        assert_eq!(deadlines.entries(), expected, "{policy:?}");
    }
}

#[test]
fn later_call_of_first_at_and_first_after_wins() {
    let (pool, manual) = manual_pool(1);
    let (plan, at) = (|| Repeat::fixed_delay(HOUR), manual.now() + secs(2));
    let plans =
        [plan().first_at(at).first_after(secs(1)), plan().first_after(secs(1)).first_at(at)];
    let logs = plans.map(|plan| deadlines(&pool, plan, manual.now()));
    manual.advance(secs(2));
    assert_eq!(logs.map(|log| log.entries()), [[1], [2]]);
}
