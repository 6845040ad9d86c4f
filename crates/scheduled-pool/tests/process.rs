//! The pool inside a real process: its threads over time, and what it leaves to other code.

mod support;

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use scheduled_pool::{Builder, ScheduledPool, TaskHandle, ThreadStart};

use support::*;

fn workers(count: usize) -> Builder {
    ScheduledPool::builder().workers(count)
}

/// Calls its closure when it is dropped.
struct OnDrop(Option<Box<dyn FnOnce() + Send + Sync>>);

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

fn on_drop(action: impl FnOnce() + Send + Sync + 'static) -> OnDrop {
    OnDrop(Some(Box::new(action)))
}

fn bomb(drops: &Arc<AtomicUsize>) -> OnDrop {
    let drops = Arc::clone(drops);
    on_drop(move || {
        drops.fetch_add(1, SeqCst);
        resume_unwind(Box::new(()));
    })
}

/// Has a worker call `action` from a thread-local's destructor.
fn at_thread_exit(pool: &ScheduledPool, action: impl FnOnce() + Send + Sync + 'static) {
    thread_local!(static HELD: RefCell<Vec<OnDrop>> = const { RefCell::new(Vec::new()) });
    let hold = || HELD.with_borrow_mut(|held| held.push(on_drop(action)));
    pool.execute(hold).unwrap().join().unwrap();
}

/// Makes the tasks due once the pool is down to one worker. A move starts no thread.
fn make_due_after_shrinking(pool: &ScheduledPool, tasks: &[TaskHandle<()>]) {
    eventually(|| pool.stats().workers == 1);
    assert!(tasks.iter().all(|task| task.reschedule(ms(0))));
}

#[test]
fn a_heartbeat_goes_on_beside_a_long_task_after_the_pool_has_shrunk() {
    let pool = workers(4).keep_alive(ms(2)).build().unwrap();
    let (gate, beats) = (Gate::new(), Latch::new(5));
    let beat = beats.clone();
    let long = pool.schedule(HOUR, gate.task()).unwrap();
    let heart = pool.schedule_with_fixed_delay(HOUR, ms(20), move || beat.count_down()).unwrap();
    make_due_after_shrinking(&pool, &[long, heart]);
    gate.wait_reached();
    beats.wait();
    assert_eq!(pool.stats().panics, 0);
    gate.open();
}

#[test]
fn blocking_tasks_that_fall_due_after_the_pool_has_shrunk_run_side_by_side() {
    let pool = workers(8).keep_alive(ms(2)).build().unwrap();
    let gate = Gate::for_tasks(8);
    let tasks = [(); 8].map(|()| pool.schedule(HOUR, gate.task()).unwrap());
    make_due_after_shrinking(&pool, &tasks);
    gate.wait_reached();
    gate.open();
    eventually(|| pool.stats().workers == 0);
}

#[test]
fn a_pool_on_a_manual_clock_grows_again_for_a_task_that_is_not_due_yet() {
    let (pool, clock) = build_manual(workers(2).keep_alive(ms(2)));
    let gate = Gate::new();
    pool.schedule(HOUR, gate.task()).unwrap();
    let later = pool.schedule(2 * HOUR, || ()).unwrap();
    eventually(|| pool.stats().workers == 1);
    clock.jump(HOUR);
    gate.wait_reached();
    clock.jump(HOUR);
    assert!(later.wait_timeout(PATIENCE / 2));
    gate.open();
}

#[test]
fn starts_that_failed_when_the_size_was_raised_are_made_up_for() {
    let calls = AtomicUsize::new(0);
    let fail_second = move |start: ThreadStart| match calls.fetch_add(1, SeqCst) {
        1 => Err(ErrorKind::WouldBlock.into()),
        _ => start.spawn(),
    };
    let pool = workers(1).thread_factory(fail_second).build().unwrap();
    let gate = Gate::for_tasks(3);
    let tasks = [(); 3].map(|()| pool.schedule(HOUR, gate.task()).unwrap());
    pool.set_workers(3);
    make_due_after_shrinking(&pool, &tasks);
    gate.wait_reached();
    gate.open();
}

/// Checks that two callers of `shutdown_and_wait` both wait for a destructor that is at the gate.
fn assert_both_callers_wait(pool: &ScheduledPool, gate: &Gate) {
    thread::scope(|scope| {
        let callers = [(); 2].map(|()| scope.spawn(|| pool.shutdown_and_wait()));
        gate.wait_reached();
        assert!(pool.wait_terminated(PATIENCE));
        // Time for a caller that does not wait to show it.
        thread::sleep(ms(50));
        let have_returned = callers.each_ref().map(|caller| caller.is_finished());
        gate.open();
        assert_eq!(have_returned, [false; 2]);
    });
}

#[test]
fn shutdown_and_wait_waits_for_thread_locals() {
    for builder in [workers(2), workers(2).thread_factory(ThreadStart::spawn)] {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        at_thread_exit(&pool, gate.task());
        assert_both_callers_wait(&pool, &gate);
    }
}

#[test]
fn shutdown_and_wait_waits_for_a_thread_that_retired_long_ago() {
    let (pool, gate) = (workers(1).keep_alive(ms(1)).build().unwrap(), Gate::new());
    at_thread_exit(&pool, gate.task());
    gate.wait_reached();
    for _ in 0..3 {
        pool.execute(|| ()).unwrap().join().unwrap();
        eventually(|| pool.stats().workers == 0);
    }
    assert_both_callers_wait(&pool, &gate);
}

#[test]
fn shutdown_and_wait_from_a_workers_thread_local_does_not_join_itself() {
    let (pool, returned) = (ScheduledPool::new(2), Latch::new(1));
    let (inner, latch) = (pool.clone(), returned.clone());
    at_thread_exit(&pool, move || {
        inner.shutdown_and_wait();
        latch.count_down();
    });
    pool.shutdown_and_wait();
    assert!(returned.is_open());
}

#[test]
fn hooks_whose_captures_all_panic_when_dropped_are_contained() {
    for is_built in [true, false] {
        let drops = Arc::default();
        let [a, b, c, d, e] = [(); 5].map(|()| bomb(&drops));
        let builder = workers(1)
            .thread_factory(move |start| (&a, start.spawn()).1)
            .on_rejected(move |_, error| (&b, Err(error)).1)
            .on_panic(move |_, _| _ = &c)
            .on_terminated(move || drop(d))
            .decorate(move |_| {
                let _ = &e;
                |run: scheduled_pool::Invocation<'_>| run.call()
            });
        if is_built {
            drop(builder.build().unwrap());
        } else {
            drop(builder);
        }
        assert_eq!(drops.load(SeqCst), 5);
    }
}

#[test]
fn a_factorys_error_that_panics_when_dropped_is_contained() {
    struct Explosive(#[expect(dead_code, reason = "it is only dropped")] OnDrop);
    impl std::error::Error for Explosive {}
    impl std::fmt::Debug for Explosive {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("explosive")
        }
    }
    impl std::fmt::Display for Explosive {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("explosive")
        }
    }

    let (calls, drops) = (AtomicUsize::new(0), Arc::default());
    let counter = Arc::clone(&drops);
    let only_second = move |start: ThreadStart| match calls.fetch_add(1, SeqCst) {
        1 => start.spawn(),
        _ => Err(io::Error::other(Explosive(bomb(&counter)))),
    };
    let pool = workers(2).thread_factory(only_second).build().unwrap();
    assert!(pool.execute(|| ()).is_err());
    let tasks = [(); 2].map(|()| pool.schedule(HOUR, || ()).unwrap());
    pool.set_workers(3);
    make_due_after_shrinking(&pool, &tasks);
    pool.shutdown_and_wait();
    assert_eq!(pool.stats().runs, 2);
    assert!(drops.load(SeqCst) >= 3);
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(miri, ignore = "calls prctl")]
fn tasks_and_their_threads_have_the_timer_slack_of_the_pools_starter() {
    // SAFETY: this call only reads a setting of the calling thread.
    let slack = || unsafe { libc::prctl(libc::PR_GET_TIMERSLACK) };
    // The larger slack is longer than the delay, so that the worker must lower it for its sleep.
    for nanos in [20_000, 50_000_000] {
        // SAFETY: this call only changes a setting of the calling thread.
        assert_eq!(unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, nanos as libc::c_ulong) }, 0);
        let pool = ScheduledPool::new(1);
        let task = pool.schedule(ms(5), move || [slack(), thread::spawn(slack).join().unwrap()]);
        assert_eq!(task.unwrap().join().unwrap(), [nanos; 2]);
    }
}

#[test]
fn thread_locals_of_two_workers_can_wait_for_each_other() {
    thread_local!(static HELD: RefCell<Option<OnDrop>> = const { RefCell::new(None) });
    let (pool, running, exiting) = (ScheduledPool::new(2), Latch::new(2), Latch::new(2));
    let meet = |latch: Latch| {
        latch.count_down();
        latch.wait();
    };
    for (running, exiting) in [(); 2].map(|()| (running.clone(), exiting.clone())) {
        let hold = move || {
            HELD.set(Some(on_drop(move || meet(exiting))));
            meet(running);
        };
        pool.execute(hold).unwrap();
    }
    pool.shutdown_and_wait();
    assert!(exiting.is_open());
}

#[test]
fn a_spare_stays_beside_a_worker_that_is_dropping_a_result() {
    let (pool, clock) = build_manual(workers(2).keep_alive(ms(1)));
    let gate = Gate::new();
    let slow_to_drop = on_drop(gate.task());
    drop(pool.schedule(HOUR, || slow_to_drop).unwrap());
    let later = pool.schedule(2 * HOUR, || ()).unwrap();
    clock.jump(HOUR);
    gate.wait_reached();
    // Time for a spare that does not stay to show it.
    thread::sleep(ms(50));
    clock.jump(HOUR);
    assert!(later.wait_timeout(PATIENCE / 2));
    gate.open();
}

#[test]
fn a_task_that_the_factory_schedules_gets_a_thread_beside_a_blocked_one() {
    let (own_pool, ran) = (Arc::new(std::sync::Mutex::new(None::<ScheduledPool>)), Latch::new(1));
    let (slot, latch) = (Arc::clone(&own_pool), ran.clone());
    let factory = move |start: ThreadStart| {
        let (pool, latch) = (slot.lock().unwrap().take(), latch.clone());
        start.spawn()?;
        if let Some(pool) = pool {
            pool.schedule(HOUR, move || latch.count_down()).unwrap();
        }
        Ok(())
    };
    let (pool, clock) = build_manual(workers(4).thread_factory(factory));
    *own_pool.lock().unwrap() = Some(pool.clone());
    let _blocker = block_worker(&pool);
    clock.jump(HOUR);
    ran.wait();
}
