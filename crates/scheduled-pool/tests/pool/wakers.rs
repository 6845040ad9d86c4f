//! Wakers that change, panic, or call back into the pool.

use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::Duration;

use scheduled_pool::{ScheduledPool, Status, TaskHandle, TaskRef};

use crate::executors::{Probe, poll, poll_with, waker};
use crate::support::{HOUR, Latch, Log, PATIENCE, build_manual, manual_pool, ms};

#[track_caller]
fn register(future: &mut (impl Future + Unpin), waker: Waker) {
    assert!(poll_with(future, &waker).is_pending());
}

/// A waker that does `action` when its last clone is dropped, and nothing when it is woken.
fn waker_with_destructor(action: impl Fn() + Send + Sync + 'static) -> Waker {
    struct OnDrop<F: Fn()>(F);

    impl<F: Fn()> Drop for OnDrop<F> {
        fn drop(&mut self) {
            (self.0)();
        }
    }

    let on_drop = OnDrop(action);
    waker(move || {
        let _owned = &on_drop;
    })
}

#[test]
fn only_the_latest_waker_is_kept_and_woken() {
    fn check<F: Future + Unpin>(make: impl Fn(&ScheduledPool) -> F) {
        let (pool, clock) = manual_pool(1);
        let mut future = make(&pool);
        let earlier: Vec<_> = (0..10).map(|_| Probe::watching(&mut future)).collect();
        let latest = Probe::watching(&mut future);
        assert!(earlier.iter().all(|probe| !probe.is_kept()));
        clock.advance(HOUR);
        assert!(earlier.iter().all(|probe| probe.wakes() == 0));
        assert_eq!((latest.wakes(), latest.is_kept()), (1, false));
        assert!(poll(&mut future).is_ready());
    }
    check(|pool| pool.schedule(HOUR, || ()).unwrap());
    check(|pool| pool.sleep(HOUR));
    check(|pool| pool.timeout(HOUR, std::future::pending::<()>()));
}

#[test]
fn dropping_a_future_lets_go_of_its_waker_unwoken() {
    fn check<F: Future + Unpin>(make: impl Fn(&ScheduledPool) -> F) {
        let (pool, clock) = manual_pool(1);
        let probe = Probe::watching(&mut make(&pool));
        assert!(!probe.is_kept());
        clock.advance(HOUR);
        assert_eq!(probe.wakes(), 0);
    }
    check(|pool| pool.schedule(HOUR, || ()).unwrap());
    check(|pool| pool.schedule(HOUR, || ()).unwrap().cancel_on_drop());
    check(|pool| pool.sleep(HOUR));
}

#[test]
fn waker_that_panics_on_a_worker_costs_nothing() {
    let (pool, clock) = manual_pool(1);
    let (mut task, mut sleep) = (pool.schedule(ms(1), || 1).unwrap(), pool.sleep(ms(1)));
    register(&mut task, waker(|| panic!("in a waker")));
    register(&mut sleep, waker(|| panic!("in a waker")));
    let later = pool.schedule(ms(2), || 2).unwrap();
    std::thread::scope(|scope| {
        let other_waiter = scope.spawn(|| task.wait_timeout(PATIENCE));
        clock.advance(ms(2));
        assert!(other_waiter.join().unwrap());
    });
    assert_eq!((task.join().unwrap(), later.join().unwrap()), (1, 2));
    assert_eq!(poll(&mut sleep), Poll::Ready(()));
    assert_eq!((pool.stats().workers, pool.stats().panics), (1, 0));
}

#[test]
fn waker_that_panics_does_not_unwind_cancel_or_shutdown() {
    let (pool, _clock) = build_manual(ScheduledPool::builder().run_delayed_after_shutdown(false));
    let mut tasks = [(); 3].map(|()| pool.schedule(HOUR, || ()).unwrap());
    tasks.iter_mut().for_each(|task| register(task, waker(|| panic!("in a waker"))));
    assert!(tasks[0].cancel());
    pool.shutdown();
    assert_eq!(tasks.map(|task| task.status()), [Status::Cancelled; 3]);
    assert!(pool.wait_terminated(PATIENCE));
}

#[test]
fn waker_whose_destructor_panics_costs_nothing() {
    let (pool, clock) = manual_pool(1);
    let mut task = pool.schedule(HOUR, || 1).unwrap();
    for _ in ["dropped when replaced", "dropped when woken"] {
        register(&mut task, waker_with_destructor(|| panic!("in a waker's destructor")));
    }
    clock.advance(HOUR);
    assert_eq!((task.join().unwrap(), pool.execute(|| 2).unwrap().join().unwrap()), (1, 2));
}

#[test]
fn waker_whose_destructor_cancels_the_task_does_not_deadlock() {
    let (pool, _clock) = manual_pool(1);
    let mut task = pool.schedule(HOUR, || ()).unwrap();
    let same_task = task.task_ref();
    register(&mut task, waker_with_destructor(move || _ = same_task.cancel()));

    let probe = Arc::new(Probe::default());
    let replaced = poll_with(&mut task, &Arc::clone(&probe).into());
    assert!(replaced.is_ready() || probe.wakes() == 1);
    assert_eq!(task.status(), Status::Cancelled);
}

#[test]
fn waker_sees_the_end_and_can_use_the_pool() {
    let (pool, clock) = build_manual(ScheduledPool::builder().workers(1).max_tasks(2));
    let seen = Log::new();
    let mut task = pool.schedule(ms(1), || ()).unwrap();
    let other = pool.schedule(HOUR, || ()).unwrap();
    let (same_task, same_pool, log) = (task.task_ref(), pool.clone(), seen.clone());
    let call_back = waker(move || {
        same_task.wait();
        let has_room = same_pool.execute(|| ()).is_ok();
        log.push((same_task.status(), same_pool.stats().runs, has_room, other.cancel()));
        same_pool.shutdown_and_wait();
    });
    register(&mut task, call_back);
    clock.advance(ms(1));
    assert!(pool.wait_terminated(PATIENCE));
    assert_eq!(seen.entries(), [(Status::Completed, 1, true, true)]);
}

#[test]
fn waker_woken_by_cancel_or_shutdown_can_stop_the_pool() {
    let endings: [fn(&ScheduledPool, &TaskRef); 3] = [
        |_, task| assert!(task.cancel()),
        |pool, _| pool.set_run_delayed_after_shutdown(false),
        |pool, _| drop(pool.shutdown_now()),
    ];
    for end in endings {
        let (pool, _clock) = manual_pool(1);
        let (mut task, calls) = (pool.schedule(HOUR, || ()).unwrap(), Log::new());
        let (same_pool, log) = (pool.clone(), calls.clone());
        register(&mut task, waker(move || log.push(same_pool.shutdown_now().len())));
        pool.shutdown();
        end(&pool, &task.task_ref());
        assert_eq!(calls.entries(), [0]);
        assert!(pool.wait_terminated(PATIENCE));
    }
}

#[test]
fn waker_can_poll_and_drop_the_future_on_the_spot() {
    let (pool, clock) = manual_pool(1);
    let (slot, results) = (Arc::new(Mutex::new(None)), Log::new());
    let mut task = pool.schedule(HOUR, || 4).unwrap();
    let (same_slot, log) = (Arc::clone(&slot), results.clone());
    let poll_inline = waker(move || {
        let mut task: TaskHandle<_> = same_slot.lock().unwrap().take().unwrap();
        log.push(poll(&mut task).map(Result::ok));
    });
    register(&mut task, poll_inline);
    *slot.lock().unwrap() = Some(task);
    clock.advance(HOUR);
    assert_eq!(results.entries(), [Poll::Ready(Some(4))]);
}

#[test]
fn waker_can_own_the_last_clone_of_the_pool() {
    let ended = Latch::new(1);
    let latch = ended.clone();
    let (pool, clock) =
        build_manual(ScheduledPool::builder().on_terminated(move || latch.count_down()));
    let mut sleep = pool.sleep(ms(1));
    register(&mut sleep, waker(move || drop(pool.sleep(Duration::MAX))));
    clock.advance(ms(1));
    ended.wait();
    assert_eq!(poll(&mut sleep), Poll::Ready(()));
}
