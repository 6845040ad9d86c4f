//! Calls come from any thread, at any time in its life.

use std::cell::RefCell;
use std::sync::{Arc, Barrier, Mutex};
use std::thread;

use scheduled_pool::{ScheduledPool, current};

use crate::support::{
    DropCounter, DropToken, HOUR, Latch, PATIENCE, build_manual, manual_pool, ms, secs,
};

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
