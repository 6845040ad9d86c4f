//! Dropping the last clone of the pool.

use std::thread;

use scheduled_pool::Status::{Cancelled, Pending};
use scheduled_pool::{ScheduledPool, Status};

use crate::common::join;
use crate::support::{DropCounter, Gate, HOUR, Latch, build_manual, secs};

#[test]
fn dropping_the_last_clone_shuts_down_and_handles_outlive_the_pool() {
    let terminated = Latch::new(1);
    let latch = terminated.clone();
    let (pool, clock) =
        build_manual(ScheduledPool::builder().on_terminated(move || latch.count_down()));
    let one_shot = pool.schedule(secs(1), || 7).unwrap();
    let series = pool.schedule_at_fixed_rate(secs(1), secs(1), || ()).unwrap();
    let clone = pool.clone();
    drop(pool);
    assert_eq!(series.status(), Pending);
    drop(clone);
    assert_eq!(series.status(), Cancelled);
    clock.advance(secs(1));
    terminated.wait();
    assert_eq!(join(one_shot).unwrap(), 7);
}

/// A started pool, and a latch that opens when all its threads have come to their ends.
fn watched_pool(workers: usize) -> (ScheduledPool, Latch) {
    let exits = Latch::new(workers);
    let latch = exits.clone();
    let builder = ScheduledPool::builder().workers(workers).thread_factory(move |worker| {
        let latch = latch.clone();
        let life = move || {
            worker.run();
            latch.count_down();
        };
        thread::Builder::new().spawn(life).map(drop)
    });
    let pool = builder.build().unwrap();
    pool.prestart().unwrap();
    (pool, exits)
}

#[test]
fn the_pool_is_dropped_holding_only_a_series() {
    let ((pool, exits), drops) = (watched_pool(3), DropCounter::new());
    let series = pool.schedule_at_fixed_rate(HOUR, HOUR, drops.task()).unwrap();
    drop(pool);
    assert_eq!((series.status(), drops.count()), (Status::Cancelled, 1));
    exits.wait();
}

#[test]
fn the_pool_is_dropped_holding_only_cancelled_timers() {
    let ((pool, exits), drops) = (watched_pool(3), DropCounter::new());
    let timers: Vec<_> = (0..1_000).map(|_| pool.schedule(HOUR, drops.task()).unwrap()).collect();
    pool.execute(|| ()).unwrap().wait();
    assert!(timers.iter().all(|timer| timer.cancel()));
    drop(pool);
    exits.wait();
    assert_eq!(drops.count(), 1_000);
}

#[test]
fn the_last_timer_is_cancelled_after_the_pool_is_dropped() {
    let ((pool, exits), drops) = (watched_pool(3), DropCounter::new());
    let timer = pool.schedule(HOUR, drops.task()).unwrap();
    drop(pool);
    assert!(!exits.is_open() && timer.cancel());
    exits.wait();
    assert_eq!(drops.count(), 1);
}

#[test]
fn a_task_owns_the_last_clone_of_the_pool() {
    let ((pool, exits), drops, gate) = (watched_pool(3), DropCounter::new(), Gate::new());
    let series = pool.schedule_at_fixed_rate(HOUR, HOUR, || ()).unwrap();
    let (owned, pass) = ((pool.clone(), drops.token()), gate.task());
    let body = move || {
        pass();
        drop(owned);
    };
    let task = pool.execute(body).unwrap();
    drop(pool);
    gate.open();
    exits.wait();
    assert_eq!([task.status(), series.status()], [Status::Completed, Status::Cancelled]);
    assert_eq!(drops.count(), 1);
}

#[test]
fn a_cancelled_task_owns_the_last_clone_of_the_pool() {
    let ((pool, exits), drops) = (watched_pool(3), DropCounter::new());
    let owned = (pool.clone(), drops.token());
    let task = pool.schedule(HOUR, move || drop(owned)).unwrap();
    drop(pool);
    assert!(task.cancel());
    exits.wait();
    assert_eq!(drops.count(), 1);
}
