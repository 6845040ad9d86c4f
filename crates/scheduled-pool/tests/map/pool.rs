//! An entry as a task of the pool: its counters, its cap, its hooks and its shutdown.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, thread};

use scheduled_pool::{Builder, Invocation, Refused, ScheduleError, TimerMap};

use crate::logged_map;
use crate::support::*;

#[test]
fn an_entry_counts_as_one_task() {
    let (pool, clock) = manual_pool(1);
    let (map, _) = logged_map(&pool);
    for key in [1, 2, 3, 1] {
        map.insert(key, (), secs(key)).unwrap();
    }
    map.reset(&3, HOUR);
    map.remove(&2);
    clock.advance(secs(10));
    let stats = pool.stats();
    assert_eq!((stats.pending, stats.runs, stats.cancelled), (1, 1, 1));
}

#[test]
fn a_full_pool_refuses_a_new_key_but_not_a_replacement() {
    let builder = Builder::default().max_tasks(1).on_rejected(|_, _| Ok(()));
    let (pool, _clock) = build_manual(builder);
    let (map, _) = logged_map(&pool);
    map.insert(1, "a", HOUR).unwrap();
    let Refused { key, value, error } = map.insert(2, "b", HOUR).unwrap_err();
    assert_eq!((key, value, error), (2, "b", ScheduleError::Full));
    assert_eq!((map.len(), pool.stats().rejected), (1, 1));

    assert_eq!(map.insert(1, "c", HOUR).unwrap(), Some("a"));
    assert!(map.reset(&1, secs(1)));
    assert_eq!(map.drain(), [(1, "c")]);
    assert_eq!(map.insert(2, "b", HOUR).unwrap(), None);
}

#[test]
fn a_pool_without_a_thread_refuses() {
    let (pool, _clock) =
        build_manual(Builder::default().thread_factory(|_| Err(io::ErrorKind::Other.into())));
    let (map, _) = logged_map(&pool);
    let error = map.insert(1, "a", HOUR).unwrap_err().error;
    assert_eq!(error, ScheduleError::NoThread(io::ErrorKind::Other));
    assert_eq!((map.len(), pool.stats().pending), (0, 0));
}

#[test]
fn after_shutdown_nothing_changes_an_entry_and_it_still_expires() {
    let (pool, clock) = manual_pool(1);
    let (map, expired) = logged_map(&pool);
    map.insert(1, "a", secs(1)).unwrap();
    pool.shutdown();
    let Refused { value, error, .. } = map.insert(1, "b", HOUR).unwrap_err();
    assert_eq!((value, error), ("b", ScheduleError::ShutDown));
    assert!(!map.reset(&1, HOUR));
    clock.advance(secs(1));
    assert_eq!(expired.entries(), [(1, "a")]);
    assert!(pool.wait_terminated(PATIENCE));
}

#[test]
fn an_entry_stays_when_shutdown_cancels_its_timer() {
    let (pool, _clock) = build_manual(Builder::default().run_delayed_after_shutdown(false));
    let (map, _) = logged_map(&pool);
    map.insert(1, "a", HOUR).unwrap();
    pool.shutdown_and_wait();
    assert_eq!(map.remaining(&1), Some(Duration::MAX));
    assert_eq!(map.drain(), [(1, "a")]);
}

#[test]
fn a_timer_that_was_handed_back_expires_its_entry_if_it_is_run() {
    let (pool, _clock) = manual_pool(1);
    let (map, expired) = logged_map(&pool);
    for key in 1..=3 {
        map.insert(key, (), secs(key)).unwrap();
    }
    let [first, second, third] = pool.shutdown_now().try_into().unwrap();
    assert_eq!(map.remove(&2), Some(()));
    first.run();
    second.run();
    drop(third);
    assert_eq!(expired.entries(), [(1, ())]);
    assert_eq!(map.drain(), [(3, ())]);
}

#[test]
fn an_entry_whose_timer_was_skipped_stays_and_can_be_reset() {
    let skips = Arc::new(AtomicBool::new(true));
    let (pool, clock) = build_manual(Builder::default().decorate(move |_| {
        let is_skipped = skips.swap(false, Ordering::Relaxed);
        move |run: Invocation<'_>| {
            if !is_skipped {
                run.call();
            }
        }
    }));
    let (map, expired) = logged_map(&pool);
    map.insert(1, "a", secs(1)).unwrap();
    clock.advance(HOUR);
    assert_eq!(map.remaining(&1), Some(Duration::MAX));
    assert!(map.reset(&1, secs(1)));
    clock.advance(secs(1));
    assert_eq!(expired.entries(), [(1, "a")]);
}

#[test]
fn the_map_counts_as_a_clone_of_the_pool() {
    let (terminated, expired) = (Latch::new(1), Latch::new(1));
    let (on_terminated, on_expiry) = (terminated.clone(), expired.clone());
    let pool = Builder::default().on_terminated(move || on_terminated.count_down());
    let map = TimerMap::new(&pool.build().unwrap(), move |_, ()| on_expiry.count_down());
    map.insert(1, (), Duration::ZERO).unwrap();
    map.insert(2, (), HOUR).unwrap();
    expired.wait();
    drop(map);
    terminated.wait();
}

#[test]
fn refused_inserts_do_not_hold_up_termination() {
    let (pool, _clock) = build_manual(Builder::default().run_delayed_after_shutdown(false));
    let (map, _) = logged_map(&pool);
    thread::scope(|threads| {
        for key in 0..4 {
            let (pool, map) = (&pool, &map);
            threads.spawn(move || {
                eventually(|| {
                    let _ = map.insert(key, (), HOUR);
                    pool.is_terminated()
                });
            });
        }
        pool.shutdown();
    });
    assert_eq!(pool.stats().pending, 0);
}
