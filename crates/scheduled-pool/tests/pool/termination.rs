//! Waiting for termination, and `on_terminated`.

use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use scheduled_pool::{ScheduledPool, Status, current};

use crate::common::{assert_terminates, fail, join, terminate};
use crate::support::{Gate, HOUR, Log, block_worker, build_manual, eventually, ms, secs};

#[test]
fn states_only_advance() {
    let pool = ScheduledPool::new(1);
    let state = || (pool.is_shutdown(), pool.is_terminated());
    let blocker = block_worker(&pool);
    assert_eq!(state(), (false, false));
    pool.shutdown();
    assert_eq!(state(), (true, false));
    pool.shutdown_now();
    assert_eq!(state(), (true, false));
    blocker.release();
    assert_terminates(&pool);
    assert_eq!((state(), pool.stats().workers), ((true, true), 0));
    pool.shutdown();
    pool.set_workers(3);
    assert_eq!((state(), pool.stats().workers), ((true, true), 0));
}

#[test]
fn wait_terminated_times_out_and_starts_no_shutdown() {
    let pool = ScheduledPool::new(1);
    let before = Instant::now();
    assert!(!pool.wait_terminated(ms(5)));
    assert!(before.elapsed() >= ms(5));
    assert!(!pool.is_shutdown());
}

#[test]
fn termination_wakes_every_waiter() {
    let pool = ScheduledPool::new(2);
    pool.prestart().unwrap();
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert_terminates(&pool));
        }
        pool.shutdown();
    });
}

#[test]
fn shutdown_and_wait_waits_for_delayed_tasks() {
    let pool = ScheduledPool::new(1);
    let task = pool.schedule(ms(10), || ()).unwrap();
    pool.shutdown_and_wait();
    assert_eq!((task.status(), pool.is_terminated()), (Status::Completed, true));
}

#[test]
fn shutdown_now_from_another_thread_ends_shutdown_and_wait() {
    let pool = ScheduledPool::new(1);
    pool.schedule(HOUR, || ()).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| pool.shutdown_and_wait());
        eventually(|| pool.is_shutdown());
        assert_eq!(pool.shutdown_now().len(), 1);
    });
    assert!(pool.is_terminated());
}

#[test]
fn task_that_waits_for_its_own_pool_returns_at_once() {
    let pool = ScheduledPool::new(1);
    let task = pool.execute(|| {
        let own = current::pool().unwrap();
        own.shutdown_and_wait();
        own.wait_terminated(Duration::MAX)
    });
    assert!(!join(task.unwrap()).unwrap());
    assert_terminates(&pool);
}

#[test]
fn task_that_waits_for_another_pool_does_wait() {
    let (pool, other) = (ScheduledPool::new(1), ScheduledPool::new(1));
    other.schedule(ms(10), || ()).unwrap();
    let task = pool.execute(move || {
        other.shutdown_and_wait();
        other.is_terminated()
    });
    assert!(join(task.unwrap()).unwrap());
}

#[test]
fn on_terminated_comes_after_the_last_task_and_before_termination_is_visible() {
    let gate = Gate::new();
    let (pool, clock) = build_manual(ScheduledPool::builder().on_terminated(gate.task()));
    let task = pool.schedule(secs(1), || ()).unwrap();
    pool.shutdown();
    clock.jump(secs(1));
    gate.wait_reached();
    assert_eq!((task.status(), pool.stats().workers), (Status::Completed, 0));
    assert!(!pool.wait_terminated(ms(1)));
    gate.open();
    assert_terminates(&pool);
}

#[test]
fn on_terminated_runs_once_inside_shutdown_if_there_is_no_worker() {
    let log = Log::new();
    let pool = ScheduledPool::builder().on_terminated(log.task(())).build().unwrap();
    for _ in 0..2 {
        pool.shutdown();
        assert_eq!((log.entries().len(), pool.is_terminated()), (1, true));
        pool.shutdown_now();
    }
}

#[test]
fn on_terminated_may_call_back_and_may_panic() {
    let (own, answers) = (Arc::new(OnceLock::<ScheduledPool>::new()), Log::new());
    let (shared, log) = (Arc::clone(&own), answers.clone());
    let builder = ScheduledPool::builder().on_terminated(move || {
        let pool = shared.get().unwrap();
        pool.shutdown_and_wait();
        log.push((pool.wait_terminated(Duration::MAX), pool.execute(|| ()).is_ok()));
        fail("hook")
    });
    let pool = own.get_or_init(|| builder.build().unwrap());
    pool.prestart().unwrap();
    terminate(pool);
    assert_eq!(answers.entries(), [(false, false)]);
}
