use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use scheduled_pool::{ScheduleError, ScheduledPool, Status};

use crate::support::{DropCounter, Gate, HOUR, Latch, PATIENCE, ms};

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
    let (owned, pass) = ((pool.clone(), drops.token()), gate.task());
    let body = move || {
        pass();
        drop(owned);
    };
    let task = pool.execute(body).unwrap();
    drop(pool);
    gate.open();
    exits.wait();
    assert_eq!((task.status(), drops.count()), (Status::Completed, 1));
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

#[test]
fn threads_and_futures_wait_on_tasks_that_shutdown_now_hands_back() {
    let (pool, drops) = (ScheduledPool::new(1), DropCounter::new());
    let (mut timer, mut sleep) = (pool.schedule(HOUR, drops.task()).unwrap(), pool.sleep(HOUR));
    let task = timer.task_ref();
    thread::scope(|scope| {
        let waiters = [(); 4].map(|()| scope.spawn(|| task.wait_timeout(PATIENCE)));
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        // `join!` polls in this order, so both futures are waiting by the time of the shutdown.
        let shut_down = async { assert_eq!(pool.shutdown_now().len(), 2) };
        let all = async { tokio::join!(&mut timer, &mut sleep, shut_down) };
        let (joined, slept, ()) = runtime.block_on(all);
        assert!(joined.unwrap_err().is_cancelled());
        assert_eq!(slept, Err(ScheduleError::ShutDown));
        assert!(waiters.into_iter().all(|waiter| waiter.join().unwrap()));
    });
    assert_eq!((task.status(), drops.count()), (Status::Cancelled, 1));
}

#[test]
fn many_threads_schedule_while_another_shuts_down() {
    for round in 0..100 {
        let builder = ScheduledPool::builder().workers(round % 3).run_delayed_after_shutdown(false);
        let (pool, drops) = (builder.build().unwrap(), DropCounter::new());
        let (offered, all_ready) = (AtomicUsize::new(0), Barrier::new(4));
        let schedule = |n: usize| {
            if offered.fetch_add(1, Relaxed) == 3 * round {
                if round % 2 == 0 { pool.shutdown() } else { drop(pool.shutdown_now()) }
            }
            match n % 4 {
                0 => pool.spawn(drops.task()),
                1 => pool.execute(drops.task()),
                2 => pool.schedule(HOUR, drops.task()),
                _ => pool.schedule_at_fixed_rate(Duration::ZERO, ms(1), drops.task()),
            }
        };
        let until_refused = || {
            all_ready.wait();
            (0..200).map(schedule).map_while(Result::ok).collect::<Vec<_>>()
        };
        let accepted = thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(until_refused)).map(|caller| caller.join().unwrap())
        });
        assert!(pool.wait_terminated(PATIENCE));
        for task in accepted.iter().flatten() {
            assert!(matches!(task.status(), Status::Completed | Status::Cancelled), "{task:?}");
        }
        assert_eq!((drops.count(), pool.stats().pending), (offered.into_inner(), 0));
    }
}
