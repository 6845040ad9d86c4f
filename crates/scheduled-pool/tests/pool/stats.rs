//! The counters and lateness.

use std::thread;
use std::time::Duration;

use scheduled_pool::{ScheduledPool, Stats, Status};

use crate::common::{fail, terminate};
use crate::support::{HOUR, block_worker, manual_pool, ms};

#[test]
fn new_pool_counts_nothing() {
    let stats = ScheduledPool::new(2).stats();
    assert_eq!(stats, Stats::default());
    assert_eq!(stats.lateness.quantile(1.0), ms(0));
}

#[test]
fn task_is_pending_then_running_then_a_run() {
    let (pool, clock) = manual_pool(1);
    let counts = || {
        let stats = pool.stats();
        (stats.pending, stats.running, stats.runs)
    };
    let blocker = block_worker(&pool);
    assert_eq!(counts(), (0, 1, 0));
    let queued = [pool.execute(|| ()), pool.spawn(|| ()), pool.schedule(ms(1), || ())];
    assert_eq!(counts(), (3, 1, 0));
    assert_eq!(blocker.handle.status(), Status::Running);
    assert_eq!(queued.map(|task| task.unwrap().status()), [Status::Pending; 3]);
    blocker.release();
    clock.advance(ms(1));
    assert_eq!(counts(), (0, 0, 4));
}

#[test]
fn largest_size_outlasts_the_workers() {
    let pool = ScheduledPool::new(5);
    let blockers = [(); 3].map(|()| block_worker(&pool));
    let stats = pool.stats();
    assert_eq!((stats.running, stats.workers, stats.largest_workers), (3, 3, 3));
    drop(blockers);
    terminate(&pool);
    assert_eq!((pool.stats().workers, pool.stats().largest_workers), (0, 3));
}

#[test]
fn outcomes_are_counted_apart() {
    let (pool, clock) = manual_pool(1);
    pool.execute(|| ()).unwrap();
    pool.execute(|| fail::<()>("task")).unwrap();
    pool.schedule(ms(1), || ()).unwrap().cancel();
    pool.schedule_at_fixed_rate(ms(1), ms(1), || ()).unwrap();
    clock.advance(ms(5));
    assert_eq!((pool.stats().pending, pool.stats().cancelled), (1, 1));
    terminate(&pool);
    pool.execute(|| ()).unwrap_err();
    let Stats { pending, runs, panics, cancelled, rejected, .. } = pool.stats();
    assert_eq!((pending, runs, panics, cancelled, rejected), (0, 7, 1, 2, 1));
}

#[test]
fn counts_are_exact_at_rest_after_many_threads() {
    let (pool, clock) = manual_pool(3);
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                for _ in 0..250 {
                    pool.spawn(|| ()).unwrap();
                    pool.schedule(HOUR, || ()).unwrap();
                    pool.schedule(HOUR, || ()).unwrap().cancel();
                }
            });
        }
    });
    clock.advance(ms(0));
    let Stats { pending, running, runs, cancelled, .. } = pool.stats();
    assert_eq!((pending, running, runs, cancelled), (2_000, 0, 2_000, 2_000));
    pool.shutdown_now();
}

#[test]
fn punctual_runs_have_no_lateness() {
    let (pool, clock) = manual_pool(1);
    pool.schedule_at_fixed_rate(ms(3), ms(3), || ()).unwrap();
    clock.advance(ms(300));
    assert_eq!((pool.stats().runs, pool.stats().lateness.quantile(1.0)), (100, ms(0)));
}

#[test]
fn lateness_quantiles_follow_the_pools_clock() {
    let (pool, clock) = manual_pool(1);
    for deadline in 1..=100 {
        pool.schedule(ms(deadline), || ()).unwrap();
    }
    clock.jump(ms(101));
    clock.advance(ms(0));
    let lateness = pool.stats().lateness;
    let within_a_sixteenth = |exact: Duration| exact..=exact + exact / 16;
    for (q, exact) in [(-1.0, 1), (0.0, 1), (0.5, 50), (0.75, 75), (1.0, 100), (2.0, 100)] {
        assert!(within_a_sixteenth(ms(exact)).contains(&lateness.quantile(q)), "{q}: {lateness:?}");
    }
}
