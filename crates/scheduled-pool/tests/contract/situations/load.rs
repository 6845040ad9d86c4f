use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use scheduled_pool::{ScheduleError, ScheduledPool, Status, current};

use crate::support::{
    DropCounter, DropToken, Gate, HOUR, Latch, PATIENCE, build_manual, manual_pool, ms, secs,
};

#[test]
fn a_cancelled_timer_releases_its_capture_though_the_handle_is_kept() {
    let (pool, captured) = (ScheduledPool::new(1), Arc::new(()));
    let clone = Arc::clone(&captured);
    let timer = pool.schedule(HOUR, move || drop(clone)).unwrap();
    assert!(timer.cancel());
    assert_eq!((Arc::strong_count(&captured), timer.status()), (1, Status::Cancelled));
}

#[test]
fn a_producer_outruns_expiry_under_a_cap() {
    let (pool, clock) = build_manual(ScheduledPool::builder().workers(2).max_tasks(100));
    let drops = DropCounter::new();
    let fill = |delay: fn(u64) -> Duration| {
        let refusals = (1..).map(|n| pool.schedule(delay(n), drops.task()).err());
        refusals.enumerate().find_map(|(accepted, error)| Some((accepted, error?))).unwrap()
    };
    assert_eq!(fill(ms), (100, ScheduleError::Full));
    for _ in 0..10 {
        clock.advance(ms(7));
        assert_eq!(fill(|_| secs(1)), (7, ScheduleError::Full));
    }
    clock.advance(secs(1));
    let stats = pool.stats();
    assert_eq!((stats.pending, stats.running, stats.runs, stats.rejected), (0, 0, 170, 11));
    assert_eq!(drops.count(), 181);
}

/// Keeps one task in the pool until shutdown.
#[allow(clippy::only_used_in_recursion, reason = "the last in the chain drops the token")]
fn resubmit(pool: &ScheduledPool, by_spawn: bool, token: DropToken) {
    let again = move || resubmit(&current::pool().unwrap(), by_spawn, token);
    drop(if by_spawn { pool.spawn(again) } else { pool.execute(again) });
}

#[test]
fn self_resubmitting_work_of_either_kind_starves_neither() {
    for (workers, by_spawn) in [(1, true), (1, false), (2, true), (2, false)] {
        let (pool, drops) = (ScheduledPool::new(workers), DropCounter::new());
        (0..8).for_each(|_| resubmit(&pool, by_spawn, drops.token()));
        for _ in 0..5 {
            assert!(pool.schedule(ms(1), drops.task()).unwrap().wait_timeout(PATIENCE));
            assert!(pool.spawn(drops.task()).unwrap().wait_timeout(PATIENCE));
        }
        pool.shutdown_and_wait();
        assert_eq!(drops.count(), 18);
    }
}

#[test]
fn one_task_blocks_while_others_are_due_in_the_same_and_later_ticks() {
    for round in 0..40 {
        let (pool, drops, gate) =
            (ScheduledPool::new(2 + round % 3), DropCounter::new(), Gate::new());
        pool.prestart().unwrap();
        let due = pool.now() + ms(2);
        let blocked = pool.schedule_at(due, gate.task()).unwrap();
        let later = [0, 0, 1, 300, 1_000, 3_000].map(Duration::from_micros);
        let others = later.map(|gap| pool.schedule_at(due + gap, drops.task()).unwrap());
        gate.wait_reached();
        assert!(others.iter().all(|other| other.wait_timeout(PATIENCE)));
        assert_eq!((blocked.status(), drops.count()), (Status::Running, 6));
        gate.open();
    }
}

fn pool_that_starts_only(threads: usize) -> ScheduledPool {
    let builder = ScheduledPool::builder().workers(4).thread_factory(move |worker| {
        if worker.index() < threads {
            worker.spawn()
        } else {
            Err(io::ErrorKind::WouldBlock.into())
        }
    });
    builder.build().unwrap()
}

#[test]
fn the_third_thread_cannot_be_started() {
    let (pool, drops) = (pool_that_starts_only(2), DropCounter::new());
    let tasks: Vec<_> = (0..50).map(|_| pool.schedule(ms(1), drops.task()).unwrap()).collect();
    assert!(tasks.into_iter().all(|task| task.join().is_ok()));
    assert_eq!((drops.count(), pool.stats().workers), (50, 2));
}

#[test]
fn the_first_thread_cannot_be_started() {
    let (pool, drops) = (pool_that_starts_only(0), DropCounter::new());
    for refused in [pool.schedule(HOUR, drops.task()), pool.spawn(drops.task())] {
        assert_eq!(refused.unwrap_err(), ScheduleError::NoThread(io::ErrorKind::WouldBlock));
    }
    assert_eq!((drops.count(), pool.stats().pending), (2, 0));
    assert!(pool.shutdown_now().is_empty() && pool.wait_terminated(PATIENCE));
}

#[test]
fn a_connection_pool_schedules_under_its_own_lock_and_retries_from_a_worker() {
    #[derive(Clone)]
    struct Connections {
        attempts: Arc<Mutex<u32>>,
        connected: Latch,
    }
    impl Connections {
        fn connect(&self, pool: &ScheduledPool, failures_left: u64, token: DropToken) {
            let mut attempts = self.attempts.lock().unwrap();
            *attempts += 1;
            let Some(left) = failures_left.checked_sub(1) else {
                drop(token);
                return self.connected.count_down();
            };
            let this = self.clone();
            let retry = move || this.connect(&current::pool().unwrap(), left, token);
            pool.schedule(ms(left % 2), retry).unwrap();
        }
    }
    let ((pool, clock), drops) = (manual_pool(3), DropCounter::new());
    let connections = Connections { attempts: Arc::default(), connected: Latch::new(20) };
    (0..20).for_each(|_| connections.connect(&pool, 5, drops.token()));
    clock.advance(secs(1));
    assert!(connections.connected.is_open());
    assert_eq!(*connections.attempts.lock().unwrap(), 120);
    assert_eq!((drops.count(), pool.stats().cancelled), (20, 0));
}
