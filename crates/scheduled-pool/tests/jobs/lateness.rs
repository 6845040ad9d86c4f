//! `overdue` and the histogram. Only the system's clock is sampled, so those tests use it.

use std::thread;

use scheduled_pool::{Lateness, TaskHandle};

use super::*;

#[test]
fn overdue_follows_the_earliest_due_task_while_the_workers_hang() {
    let office = Office::new();
    let _blocker = block_worker(&office.pool);
    office.pool.spawn(|| ()).unwrap();
    let tasks = [1, 2, 3].map(|delay| office.pool.schedule(secs(delay), || ()).unwrap());
    let overdue = || office.pool.stats().overdue;
    assert_eq!(overdue(), NOW);
    office.clock.jump(secs(10));
    assert_eq!(overdue(), secs(9));
    tasks[0].cancel();
    assert_eq!(overdue(), secs(8));
    tasks[1].reschedule(HOUR);
    assert_eq!(overdue(), secs(7));
    tasks[2].cancel();
    assert_eq!(overdue(), NOW);
}

#[test]
fn buckets_rise_and_since_leaves_the_later_runs() {
    let office = Office::new();
    let run_late = |late, runs| {
        for _ in 0..runs {
            office.pool.schedule_at(office.clock.now() - late, || ()).unwrap();
        }
        office.play_until(0);
        office.pool.stats().lateness
    };
    run_late(NOW, 2);
    let earlier = run_late(secs(60), 3);
    assert_eq!(earlier.buckets().collect::<Vec<_>>(), [(NOW, 2), (secs(60), 3)]);
    let later = run_late(secs(1), 5_000);
    let added = later.since(&earlier);
    assert_eq!((later.count(), added.count(), added.buckets().count()), (5_005, 5_000, 1));
    assert!((secs(1)..=secs(1) + secs(1) / 16).contains(&added.quantile(1.0)));
    assert_eq!(earlier.since(&later), Lateness::default());
}

/// A pool on the system's clock whose worker is past the runs that it measures in any case.
fn seasoned_pool() -> ScheduledPool {
    let pool = ScheduledPool::new(1);
    pool.invoke_all((0..2_000).map(|_| || ()), None).unwrap();
    pool
}

#[test]
fn the_worst_is_kept_at_the_start_of_a_backlog() {
    let pool = seasoned_pool();
    let blocker = block_worker(&pool);
    let tasks: Vec<_> = (0..500).map(|_| pool.execute(|| ()).unwrap()).collect();
    let Some(long_ago) = pool.now().checked_sub(secs(600)) else { return };
    pool.schedule_at(long_ago, || ()).unwrap();
    blocker.release();
    tasks[499].wait();
    assert!(pool.stats().lateness.quantile(1.0) >= secs(600));
}

#[test]
fn the_worst_is_kept_behind_a_long_run_near_the_end_of_a_backlog() {
    // Cancelled timers leave entries behind, which must not hide which run is the last.
    for (before, cancelled) in [(100, 0), (107, 0), (120, 0), (100, 5), (107, 5)] {
        let pool = seasoned_pool();
        let (blocker, deadline) = (block_worker(&pool), pool.now());
        for _ in 0..before {
            pool.schedule_at(deadline, || ()).unwrap();
        }
        let (followers, to_cancel) = std::sync::mpsc::channel::<TaskHandle<()>>();
        let long_run = pool.schedule_at(deadline, move || {
            to_cancel.try_iter().for_each(|follower| assert!(follower.cancel()));
            // Longer than whatever went before, however loaded the machine is.
            let so_far = scheduled_pool::current::pool().unwrap().stats().lateness;
            thread::sleep(so_far.quantile(1.0) + ms(20));
            Instant::now()
        });
        let last = pool.schedule_at(deadline, || ()).unwrap();
        for _ in 0..cancelled {
            followers.send(pool.schedule_at(deadline, || ()).unwrap()).unwrap();
        }
        pool.schedule(HOUR, || ()).unwrap();
        blocker.release();
        last.wait();
        let late = long_run.unwrap().join().unwrap() - deadline;
        assert!(pool.stats().lateness.quantile(1.0) >= late);
    }
}

#[test]
fn the_count_is_exact_at_rest_and_leaves_out_spawned_tasks() {
    let pool = ScheduledPool::new(3);
    for _ in 0..20_000 {
        pool.execute(|| ()).unwrap();
        pool.spawn(|| ()).unwrap();
    }
    pool.shutdown_and_wait();
    assert_eq!(pool.stats().lateness.count(), 20_000);
}
