//! Calls come from any thread, at any time in its life.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Mutex};
use std::thread;
use std::time::Duration;

use scheduled_pool::{Builder, ManualClock, ScheduledPool, current};

use crate::support::{DropCounter, HOUR, Latch, Log, PATIENCE, build_manual, manual_pool, ms};

#[test]
fn ties_follow_happens_before_across_threads() {
    let ((pool, clock), log) = (manual_pool(1), Log::new());
    let turn = Mutex::new(0);
    let take_turns = || {
        for _ in 0..500 {
            let mut turn = turn.lock().unwrap();
            pool.schedule(ms(1), log.task(*turn)).unwrap();
            *turn += 1;
            drop(turn);
            // This one overlaps the other threads' calls, and stirs the storage.
            pool.schedule(ms(1), || ()).unwrap().cancel();
        }
    };
    thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(take_turns)));
    clock.advance(ms(1));
    assert_eq!(log.entries(), Vec::from_iter(0..4_000));
}

#[test]
fn a_task_overtakes_fewer_tasks_than_there_are_workers() {
    let ((pool, clock), started) = (manual_pool(4), Arc::new(AtomicUsize::new(0)));
    let schedule = |rank: usize| {
        let started = Arc::clone(&started);
        let overtaken = move || rank.saturating_sub(started.fetch_add(1, Relaxed));
        pool.schedule(Duration::from_nanos(1 + rank as u64), overtaken).unwrap()
    };
    let tasks: Vec<_> = (0..20_000).rev().map(schedule).collect();
    clock.jump(ms(1));
    assert!(tasks.into_iter().all(|task| task.join().unwrap() < 4));
}

#[test]
fn a_task_never_runs_on_its_caller() {
    let (pool, here) = (ScheduledPool::new(0), || thread::current().id());
    for task in [pool.execute(here), pool.spawn(here), pool.schedule_at(pool.now(), here)] {
        assert_ne!(task.unwrap().join().unwrap(), here());
    }
    assert_ne!(pool.invoke_all([here], None).unwrap().remove(0).unwrap(), here());
}

#[test]
fn two_hundred_threads_call_at_once() {
    const THREADS: usize = 200;
    let (pool, clock) = build_manual(ScheduledPool::builder().workers(2).max_tasks(THREADS * 50));
    let (drops, all_alive) = (DropCounter::new(), Barrier::new(THREADS));
    let call = || {
        pool.spawn(drops.task()).unwrap().wait();
        all_alive.wait();
        let timers: Vec<_> = (0..50).map(|_| pool.schedule(HOUR, drops.task()).unwrap()).collect();
        assert!(timers[..20].iter().all(|timer| timer.cancel()));
        assert!(timers[20..].iter().all(|timer| timer.reschedule(ms(1))));
        drop(timers);
        all_alive.wait();
    };
    thread::scope(|scope| (0..THREADS).for_each(|_| _ = scope.spawn(call)));
    clock.advance(ms(1));
    let (stats, threads) = (pool.stats(), THREADS as u64);
    assert_eq!((stats.pending, stats.runs, stats.cancelled), (0, threads * 31, threads * 20));
    assert_eq!(drops.count(), THREADS * 51);
}

struct OnExit(Option<Box<dyn FnOnce()>>);

impl Drop for OnExit {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

thread_local! {
    static EARLY: RefCell<Option<OnExit>> = const { RefCell::new(None) };
    static LATE: RefCell<Option<OnExit>> = const { RefCell::new(None) };
}

/// Uses the pool, and then has `done` counted down.
fn last_words(pool: &ScheduledPool, drops: &DropCounter, done: &Latch) -> Option<OnExit> {
    let (pool, drops, done) = (pool.clone(), drops.clone(), done.clone());
    Some(OnExit(Some(Box::new(move || {
        let timers = [(); 100].map(|()| pool.schedule(HOUR, drops.task()).unwrap());
        assert!(timers[1..].iter().all(|timer| timer.cancel()) && timers[0].reschedule(ms(0)));
        assert!(timers[0].wait_timeout(PATIENCE));
        pool.spawn(drops.task()).unwrap().join().unwrap();
        assert!(current::task().is_none() && !current::stop_requested());
        ScheduledPool::new(1).execute(drops.task()).unwrap().join().unwrap();
        done.count_down();
    }))))
}

/// One destructor is registered before the pool's own thread-locals and one after, so one of them
/// runs when those are gone.
#[test]
fn calls_work_in_thread_local_destructors() {
    let (pool, drops, done) = (ScheduledPool::new(2), DropCounter::new(), Latch::new(16));
    let live_and_exit = || {
        EARLY.set(last_words(&pool, &drops, &done));
        pool.spawn(|| ()).unwrap().wait();
        LATE.set(last_words(&pool, &drops, &done));
    };
    thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(live_and_exit)));
    done.wait();
    assert_eq!((drops.count(), pool.stats().pending), (16 * 102, 0));
}

#[test]
fn calls_work_in_a_retired_workers_thread_local_destructors() {
    let (pool, drops, done) = (ScheduledPool::new(0), DropCounter::new(), Latch::new(1));
    let (counter, latch) = (drops.clone(), done.clone());
    let body = move || EARLY.set(last_words(&current::pool().unwrap(), &counter, &latch));
    pool.execute(body).unwrap();
    done.wait();
    assert_eq!(drops.count(), 102);
}

#[test]
fn a_worker_on_the_heels_of_a_caller_runs_everything_in_order() {
    const TASKS: u64 = 100_000;
    for clock in [None, Some(ManualClock::new())] {
        let builder = clock.iter().cloned().fold(ScheduledPool::builder(), Builder::clock);
        let (pool, order) = (builder.workers(1).build().unwrap(), Log::new());
        (0..TASKS).for_each(|task| drop(pool.execute(order.task(task)).unwrap()));
        match clock {
            Some(clock) => clock.advance(Duration::ZERO),
            None => assert!(pool.execute(|| ()).unwrap().wait_timeout(PATIENCE)),
        }
        assert!(order.entries().into_iter().eq(0..TASKS));
    }
}
