//! Series at a fixed rate and with a fixed delay.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use scheduled_pool::{Missed, Repeat, ScheduledPool, Status, current};

use crate::common::{Kind, join, start_times};
use crate::support::{Gate, HOUR, Latch, Log, manual_pool, ms};

/// When a series with a period of 100 ms starts, up to 750 ms, if run `n` lasts `lasts(n)` ms.
fn starts(
    schedule: impl FnOnce(&ScheduledPool, Box<dyn FnMut() + Send>),
    lasts: fn(u32) -> u64,
) -> Vec<u128> {
    let (pool, clock) = manual_pool(2);
    let (times, record) = start_times(&clock);
    let (inner, end, mut run) = (clock.clone(), clock.now() + ms(750), 0);
    let task = move || {
        record();
        inner.jump(ms(lasts(run)));
        run += 1;
    };
    schedule(&pool, Box::new(task));
    clock.advance(ms(0));
    clock.advance(end - clock.now());
    times.entries()
}

fn starts_of(kind: Kind, lasts: fn(u32) -> u64) -> Vec<u128> {
    starts(|pool, task| drop(kind.schedule(pool, ms(0), ms(100), task).unwrap()), lasts)
}

fn only_the_first_is_long(run: u32) -> u64 {
    if run == 0 { 350 } else { 0 }
}

#[test]
fn fixed_delay_counts_from_the_end_of_each_run() {
    assert_eq!(starts_of(Kind::FixedDelay, |_| 7), [0, 107, 214, 321, 428, 535, 642, 749]);
    assert_eq!(starts_of(Kind::FixedDelay, only_the_first_is_long), [0, 450, 550, 650, 750]);
}

#[test]
fn fixed_rate_makes_up_every_missed_run() {
    let times = starts_of(Kind::FixedRate, only_the_first_is_long);
    assert_eq!(times, [0, 350, 350, 350, 400, 500, 600, 700]);
}

#[test]
fn burst_of_missed_runs_can_be_skipped() {
    for (policy, expected) in
        [(Missed::Skip, [0, 400, 500, 600, 700]), (Missed::Delay, [0, 450, 550, 650, 750])]
    {
        let plan = Repeat::fixed_rate(ms(100)).missed(policy);
        let times = starts(
            |pool, mut task| drop(pool.schedule_repeating(plan, move |_| task()).unwrap()),
            only_the_first_is_long,
        );
        assert_eq!(times, expected, "{policy:?}");
    }
}

#[test]
fn eight_runs_are_none_of_them_early_in_real_time() {
    for kind in Kind::SERIES {
        let pool = ScheduledPool::new(1);
        let (times, done, before) = (Log::new(), Latch::new(8), Instant::now());
        let (log, latch) = (times.clone(), done.clone());
        let task = move || {
            log.push(before.elapsed());
            latch.count_down();
        };
        kind.schedule(&pool, ms(3), ms(2), task).unwrap();
        done.wait();
        for (run, started) in (0..).zip(times.entries()) {
            assert!(started >= ms(3 + 2 * run), "{kind:?}: run {run} at {started:?}");
        }
    }
}

#[test]
fn runs_never_overlap_and_each_sees_the_writes_of_the_last() {
    const RUNS: u32 = 300;
    for kind in Kind::SERIES {
        let pool = ScheduledPool::new(4);
        pool.prestart().unwrap();
        let shared = Arc::new(AtomicU32::new(0));
        let (count, mut runs) = (Arc::clone(&shared), 0);
        let task = move || {
            assert_eq!(count.load(Relaxed), runs);
            thread::yield_now();
            runs += 1;
            count.store(runs, Relaxed);
            if runs == RUNS {
                current::task().unwrap().cancel();
            }
        };
        let series = kind.schedule(&pool, ms(0), Duration::from_nanos(1), task).unwrap();
        assert!(join(series).unwrap_err().is_cancelled());
        assert_eq!(shared.load(Relaxed), RUNS);
    }
}

#[test]
fn series_has_one_handle_that_never_completes() {
    for kind in Kind::SERIES {
        let (pool, clock) = manual_pool(1);
        let series = kind.schedule(&pool, ms(1), ms(1), || ()).unwrap();
        clock.advance(ms(50));
        assert_eq!((pool.stats().runs, series.status()), (50, Status::Pending));
        series.cancel();
        assert!(join(series).unwrap_err().is_cancelled());
    }
}

#[test]
fn task_scheduled_by_a_series_of_maximal_period_runs() {
    for (outer, inner) in Kind::SERIES.into_iter().flat_map(|a| Kind::ALL.map(|b| (a, b))) {
        let (pool, clock) = manual_pool(1);
        let log = Log::new();
        let (shared, pause) = (log.clone(), clock.clone());
        let task = move || {
            shared.push("outer");
            let pool = current::pool().unwrap();
            inner.schedule(&pool, ms(0), Duration::MAX, shared.task("inner")).unwrap();
            pause.jump(ms(1));
        };
        outer.schedule(&pool, ms(0), Duration::MAX, task).unwrap();
        clock.advance(HOUR);
        assert_eq!(log.entries(), ["outer", "inner"], "{outer:?} schedules {inner:?}");
    }
}

#[test]
fn huge_period_does_not_stall_an_overdue_series() {
    for huge in [Duration::from_nanos(i64::MAX as u64), Duration::MAX] {
        let (pool, clock) = manual_pool(1);
        let log = Log::new();
        pool.schedule_at_fixed_rate(ms(15), huge, log.task("huge")).unwrap();
        pool.schedule_at_fixed_rate(ms(10), ms(10), log.task("lagging")).unwrap();
        clock.jump(ms(30));
        clock.advance(ms(0));
        assert_eq!(log.entries(), ["lagging", "huge", "lagging", "lagging"]);
    }
}

#[test]
fn a_run_outlasts_its_period_beside_idle_workers() {
    let ((pool, clock), gate, log) = (manual_pool(4), Gate::new(), Log::new());
    pool.prestart().unwrap();
    let (enter, pass, leave) = (log.task("enter"), gate.task(), log.task("leave"));
    let body = move || {
        enter();
        pass();
        leave();
    };
    pool.schedule_at_fixed_rate(Duration::ZERO, ms(100), body).unwrap();
    gate.wait_reached();
    clock.jump(ms(350));
    // Any second run would come before this.
    pool.execute(|| ()).unwrap().join().unwrap();
    assert_eq!((log.entries(), pool.stats().running), (vec!["enter"], 1));
    gate.open();
    clock.advance(ms(50));
    assert_eq!(log.entries(), ["enter", "leave"].repeat(5));
}
