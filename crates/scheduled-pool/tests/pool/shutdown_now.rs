//! `shutdown_now`, and the `Unstarted` tasks that it hands back.

use std::thread;
use std::time::Duration;

use scheduled_pool::Status::{Cancelled, Completed, Pending};
use scheduled_pool::{ScheduledPool, Status, Unstarted, current};

use crate::common::{Kind, assert_terminates, fail, join, panic_message};
use crate::support::{
    DropCounter, Gate, HOUR, Latch, Log, PATIENCE, block_worker, manual_pool, ms,
};

#[test]
fn running_tasks_are_asked_to_stop_and_queued_ones_are_handed_back() {
    let pool = ScheduledPool::new(2);
    let started = Latch::new(2);
    let tasks = [(); 5].map(|()| {
        let started = started.clone();
        pool.execute(move || {
            started.count_down();
            current::wait_for_stop(HOUR)
        })
        .unwrap()
    });
    started.wait();
    assert_eq!(pool.shutdown_now().len(), 3);
    assert_terminates(&pool);
    assert_eq!(tasks.map(|task| join(task).ok()), [Some(true), Some(true), None, None, None]);
    assert_eq!(pool.stats().runs, 2);
}

#[test]
fn it_does_not_wait_and_ends_a_running_series_whatever_the_policy() {
    let pool = ScheduledPool::builder().run_periodic_after_shutdown(true).build().unwrap();
    let gate = Gate::new();
    let series = pool.schedule_at_fixed_rate(ms(0), ms(1), gate.task()).unwrap();
    gate.wait_reached();
    assert!(pool.shutdown_now().is_empty());
    assert!(pool.is_shutdown() && !pool.is_terminated());
    gate.open();
    assert_terminates(&pool);
    assert_eq!((series.status(), pool.stats().runs), (Cancelled, 1));
}

#[test]
fn handed_back_tasks_stay_pending_count_nowhere_and_are_cancelled_when_dropped() {
    let pool = ScheduledPool::builder().run_periodic_after_shutdown(true).build().unwrap();
    let drops = DropCounter::new();
    let kinds = Kind::ALL.into_iter().cycle().take(9);
    let tasks: Vec<_> =
        kinds.map(|kind| kind.schedule(&pool, HOUR, HOUR, drops.task()).unwrap()).collect();
    let unstarted = pool.shutdown_now();
    assert_terminates(&pool);
    assert_eq!((unstarted.len(), drops.count()), (9, 0));
    assert!(tasks.iter().all(|task| task.status() == Pending && !task.reschedule(ms(0))));
    drop(unstarted);
    assert!(tasks.iter().all(|task| task.status() == Cancelled));
    assert_eq!((drops.count(), pool.stats().pending, pool.stats().cancelled), (9, 0, 0));
}

#[test]
fn tasks_come_back_in_running_order_with_spawned_ones_last_and_no_cancelled_ones() {
    let (pool, _clock) = manual_pool(1);
    let _blocker = block_worker(&pool);
    let after = |delay| pool.schedule(delay, || ()).unwrap().task_ref();
    let spawned = pool.spawn(|| ()).unwrap().task_ref();
    let [never, distant, tied, moved, cancelled, due] =
        [Duration::MAX, HOUR, ms(5), HOUR, ms(1), ms(0)].map(after);
    let series = pool.schedule_at_fixed_rate(ms(5), ms(1), || ()).unwrap().task_ref();
    assert!(moved.reschedule(ms(2)) && cancelled.cancel());
    let order: Vec<_> = pool.shutdown_now().iter().map(Unstarted::task_ref).collect();
    assert_eq!(order, [due, moved, tied, series, distant, never, spawned]);
    assert!(pool.shutdown_now().is_empty());
}

#[test]
fn it_hands_back_what_an_earlier_shutdown_kept() {
    let pool = ScheduledPool::new(1);
    let task = pool.schedule(HOUR, || ()).unwrap();
    pool.shutdown();
    let unstarted = pool.shutdown_now();
    assert_eq!(unstarted.iter().map(Unstarted::task_ref).collect::<Vec<_>>(), [task.task_ref()]);
    assert_terminates(&pool);
}

#[test]
fn unstarted_runs_at_once_on_its_caller_even_after_the_pool_is_gone() {
    let pool = ScheduledPool::new(1);
    let task = pool.schedule(HOUR, || (thread::current().id(), current::task())).unwrap();
    let (unstarted, own) = (pool.shutdown_now().remove(0), task.task_ref());
    assert_terminates(&pool);
    drop(pool);
    let caller = thread::spawn(|| {
        unstarted.run();
        thread::current().id()
    })
    .join()
    .unwrap();
    assert_eq!(own.status(), Completed);
    assert_eq!(join(task).unwrap(), (caller, Some(own)));
}

#[test]
fn unstarted_series_runs_once_and_is_cancelled() {
    let pool = ScheduledPool::new(1);
    let log = Log::new();
    let series =
        Kind::SERIES.map(|kind| kind.schedule(&pool, HOUR, ms(1), log.task(kind)).unwrap());
    pool.shutdown_now().into_iter().for_each(Unstarted::run);
    assert_eq!(log.entries(), Kind::SERIES);
    assert_eq!(series.map(|task| task.status()), [Cancelled; 2]);
    assert_eq!((pool.stats().runs, pool.stats().cancelled), (0, 0));
}

#[test]
fn unstarted_that_was_cancelled_does_not_run() {
    let pool = ScheduledPool::new(1);
    let log = Log::new();
    let task = pool.schedule(HOUR, log.task(())).unwrap();
    let unstarted = pool.shutdown_now().remove(0);
    assert!(task.cancel());
    unstarted.run();
    assert_eq!((log.entries().len(), task.status()), (0, Cancelled));
}

#[test]
fn panic_of_an_unstarted_goes_to_its_handle_and_not_to_its_caller() {
    let pool = ScheduledPool::new(1);
    let task = pool.schedule(HOUR, || fail::<()>("task")).unwrap();
    pool.shutdown_now().remove(0).run();
    assert_eq!(panic_message(join(task).unwrap_err()), "task");
}

#[test]
fn concurrent_calls_hand_each_task_back_once() {
    for _ in 0..20 {
        let pool = ScheduledPool::new(1);
        (0..200).for_each(|_| drop(pool.schedule(HOUR, || ()).unwrap()));
        let (ours, theirs) = thread::scope(|scope| {
            let other = scope.spawn(|| pool.shutdown_now());
            (pool.shutdown_now(), other.join().unwrap())
        });
        assert_eq!(ours.len() + theirs.len(), 200);
        assert_terminates(&pool);
    }
}

#[test]
fn threads_and_futures_wait_on_tasks_that_shutdown_now_hands_back() {
    let (pool, drops) = (ScheduledPool::new(1), DropCounter::new());
    let mut timer = pool.schedule(HOUR, drops.task()).unwrap();
    let task = timer.task_ref();
    thread::scope(|scope| {
        let waiters = [(); 4].map(|()| scope.spawn(|| task.wait_timeout(PATIENCE)));
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        // `join!` polls in this order, so the future is waiting by the time of the shutdown.
        let shut_down = async { assert_eq!(pool.shutdown_now().len(), 1) };
        let all = async { tokio::join!(&mut timer, shut_down) };
        let (joined, ()) = runtime.block_on(all);
        assert!(joined.unwrap_err().is_cancelled());
        assert!(waiters.into_iter().all(|waiter| waiter.join().unwrap()));
    });
    assert_eq!((task.status(), drops.count()), (Status::Cancelled, 1));
}
