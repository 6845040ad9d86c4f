//! `Pool` on its own.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use executor_core::{Config, Pool};

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Has the calling thread hold `sender` until it exits.
fn hold_until_exit(sender: Sender<()>) {
    thread_local!(static HELD: RefCell<Vec<Sender<()>>> = const { RefCell::new(Vec::new()) });
    HELD.with_borrow_mut(|held| held.push(sender));
}

#[track_caller]
fn assert_exits(threads: &Receiver<()>) {
    assert_eq!(threads.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected));
}

#[test]
fn jobs_from_threads_and_from_jobs_run_once_each() {
    fn branch(pool: &Pool, depth: u32, leaves: &Arc<AtomicUsize>) {
        let (inner, leaves) = (pool.clone(), Arc::clone(leaves));
        let job = move || match depth {
            0 => _ = leaves.fetch_add(1, SeqCst),
            _ => (0..2).for_each(|_| branch(&inner, depth - 1, &leaves)),
        };
        pool.spawn(job).unwrap();
    }
    for workers in [0, 1, 4] {
        let (pool, leaves) = (Pool::new(workers), Arc::default());
        thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| branch(&pool, 12, &leaves))));
        pool.wait_idle();
        assert_eq!(leaves.load(SeqCst), 4 << 12);
    }
}

#[test]
fn threads_are_named_and_run_side_by_side() {
    let pool = Pool::with_config(Config { thread_name: "crew".into(), ..Config::new(3) });
    let (all_running, (sender, names)) = (Arc::new(Barrier::new(3)), channel());
    for _ in 0..30 {
        let (all_running, sender) = (Arc::clone(&all_running), sender.clone());
        let job = move || {
            all_running.wait();
            sender.send(thread::current().name().unwrap().to_owned()).unwrap();
        };
        pool.spawn(job).unwrap();
    }
    let names: BTreeSet<_> = (0..30).map(|_| names.recv_timeout(PATIENCE).unwrap()).collect();
    assert_eq!(Vec::from_iter(names), ["crew-0", "crew-1", "crew-2"]);
}

#[test]
fn what_a_blocked_job_spawned_is_stolen() {
    let pool = Pool::new(2);
    for _ in 0..1_000 {
        let (inner, (report, outcome)) = (pool.clone(), channel());
        let job = move || {
            let (sender, child_ran) = channel();
            inner.spawn(move || sender.send(()).unwrap()).unwrap();
            report.send(child_ran.recv_timeout(PATIENCE)).unwrap();
        };
        pool.spawn(job).unwrap();
        assert_eq!(outcome.recv(), Ok(Ok(())));
    }
}

#[test]
fn a_job_that_respawns_itself_starves_no_other() {
    fn respawn(pool: Pool, stop: Arc<AtomicBool>) {
        if !stop.load(SeqCst) {
            pool.clone().spawn(|| respawn(pool, stop)).unwrap();
        }
    }
    let (pool, stop, (sender, ran)) = (Pool::new(1), Arc::default(), channel());
    respawn(pool.clone(), Arc::clone(&stop));
    for n in 0..100 {
        let sender = sender.clone();
        pool.spawn(move || sender.send(n).unwrap()).unwrap();
        assert_eq!(ran.recv_timeout(PATIENCE), Ok(n));
    }
    stop.store(true, SeqCst);
}

#[test]
fn no_job_is_lost_to_a_worker_that_is_sleeping_or_leaving() {
    let brief = Config { keep_alive: Some(Duration::from_micros(1)), ..Config::new(2) };
    for config in [Config::new(0), Config::new(2), brief] {
        let (pool, (sender, ran)) = (Pool::with_config(config), channel());
        for n in 0..1_000 {
            let sender = sender.clone();
            pool.spawn(move || sender.send(n).unwrap()).unwrap();
            assert_eq!(ran.recv_timeout(PATIENCE), Ok(n));
        }
    }
}

#[test]
fn a_worker_survives_a_panic_whose_payload_panics() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            resume_unwind(Box::new(()));
        }
    }
    let (pool, (sender, threads)) = (Pool::new(1), channel());
    for _ in 0..2 {
        let sender = sender.clone();
        let job = move || {
            sender.send(thread::current().id()).unwrap();
            resume_unwind(Box::new(Bomb));
        };
        pool.spawn(job).unwrap();
        pool.wait_idle();
    }
    assert_eq!(threads.try_recv().unwrap(), threads.try_recv().unwrap());
}

#[test]
fn an_idle_worker_exits_after_its_keep_alive() {
    let keep_alive = Some(Duration::from_millis(1));
    let pool = Pool::with_config(Config { keep_alive, ..Config::new(1) });
    let (sender, worker) = channel();
    pool.spawn(|| hold_until_exit(sender)).unwrap();
    assert_exits(&worker);
}

#[test]
fn a_dropped_pool_runs_its_queue_and_its_threads_exit() {
    let (pool, runs) = (Pool::new(3), Arc::new(AtomicUsize::new(0)));
    let (sender, workers) = channel();
    for _ in 0..1_000 {
        let (sender, runs, maybe_last) = (sender.clone(), Arc::clone(&runs), pool.clone());
        let job = move || {
            hold_until_exit(sender);
            runs.fetch_add(1, SeqCst);
            drop(maybe_last);
        };
        pool.spawn(job).unwrap();
    }
    drop((pool, sender));
    assert_exits(&workers);
    assert_eq!(runs.load(SeqCst), 1_000);
}

#[test]
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn a_job_is_dropped_if_no_thread_can_start() {
    let pool = Pool::with_config(Config { stack_size: Some(1 << 60), ..Config::new(1) });
    let (sender, ran) = channel();
    assert!(pool.spawn(move || sender.send(()).unwrap()).is_err());
    assert!(ran.recv().is_err());
    pool.wait_idle();
}
