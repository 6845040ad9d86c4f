//! `cancel`, which also stands in for Java's `remove` and `purge`.

use std::panic::resume_unwind;
use std::thread;
use std::time::Duration;

use scheduled_pool::{Next, Repeat, Run, ScheduledPool, Status, TaskRef, current};

use crate::common::{Kind, fail, join};
use crate::support::{
    DropCounter, Gate, HOUR, Latch, Log, PATIENCE, block_worker, manual_pool, ms, secs,
};

#[test]
fn cancel_before_the_start_drops_the_body_unrun() {
    for kind in Kind::ALL {
        let (pool, clock) = manual_pool(1);
        let drops = DropCounter::new();
        let task = kind.schedule(&pool, ms(1), ms(1), drops.task()).unwrap();
        assert!(task.cancel());
        assert_eq!((drops.count(), task.status()), (1, Status::Cancelled));
        clock.advance(secs(1));
        assert_eq!(pool.stats().runs, 0);
        assert!(join(task).unwrap_err().is_cancelled());
    }
}

#[test]
fn running_one_shot_is_asked_to_stop_and_keeps_its_result() {
    let (pool, gate) = (ScheduledPool::new(1), Gate::new());
    let pass = gate.task();
    let body = move || {
        pass();
        (current::stop_requested(), current::wait_for_stop(PATIENCE))
    };
    let task = pool.execute(body).unwrap();
    gate.wait_reached();
    assert!(!task.reschedule(HOUR) && !task.cancel());
    assert_eq!(task.status(), Status::Running);
    gate.open();
    assert_eq!(join(task).unwrap(), (true, true));
}

#[test]
fn stop_request_ends_a_wait_and_does_not_reach_the_next_task() {
    let pool = ScheduledPool::new(1);
    let started = Latch::new(1);
    let latch = started.clone();
    let sleeper = pool.execute(move || {
        latch.count_down();
        current::wait_for_stop(HOUR)
    });
    let sleeper = sleeper.unwrap();
    let next = pool.execute(current::stop_requested).unwrap();
    started.wait();
    sleeper.cancel();
    assert!(join(sleeper).unwrap());
    assert!(!join(next).unwrap());
}

#[test]
fn cancel_after_any_end_changes_nothing() {
    let (pool, clock) = manual_pool(1);
    let tasks = [pool.execute(|| ()), pool.execute(|| fail("task")), pool.schedule(HOUR, || ())];
    let tasks = tasks.map(Result::unwrap);
    assert!(tasks[2].cancel());
    clock.advance(ms(0));
    for (task, end) in tasks.iter().zip([Status::Completed, Status::Panicked, Status::Cancelled]) {
        assert!(!task.cancel());
        assert_eq!(task.status(), end);
    }
    assert_eq!(pool.stats().cancelled, 1);
}

#[test]
fn series_cancelled_in_a_run_ends_when_the_run_returns() {
    let cases = [
        (Repeat::fixed_rate(ms(1)), Next::<()>::Continue),
        (Repeat::fixed_delay(ms(1)), Next::Continue),
        (Repeat::fixed_rate(ms(1)), Next::After(Duration::ZERO)),
    ];
    for (plan, next) in cases {
        for is_moved_first in [false, true] {
            let ((pool, clock), drops, gate) = (manual_pool(2), DropCounter::new(), Gate::new());
            let (counted, pass) = (drops.task(), gate.task());
            let body = move |_: &Run| {
                pass();
                counted();
                next
            };
            let series = pool.schedule_repeating(plan.clone(), body).unwrap();
            gate.wait_reached();
            if is_moved_first {
                assert!(series.reschedule(ms(1)));
            }
            assert!(series.cancel());
            assert!(!series.cancel() && !series.reschedule(ms(1)));
            assert_eq!((series.status(), drops.count()), (Status::Running, 0));
            gate.open();
            clock.advance(secs(1));
            assert_eq!(
                (series.status(), drops.count(), pool.stats().runs),
                (Status::Cancelled, 1, 1)
            );
            assert!(join(series).unwrap_err().is_cancelled());
        }
    }
}

#[test]
fn series_cancels_itself() {
    for (kind, last) in Kind::SERIES.into_iter().flat_map(|kind| [(kind, 1), (kind, 3)]) {
        let ((pool, clock), drops) = (manual_pool(2), DropCounter::new());
        let (counted, mut runs) = (drops.task(), 0);
        let body = move || {
            counted();
            runs += 1;
            if runs == last {
                let task = current::task().unwrap();
                assert_eq!([task.cancel(), task.cancel()], [true, false]);
            }
            assert_eq!(current::stop_requested(), runs == last);
        };
        let series = kind.schedule(&pool, ms(1), ms(1), body).unwrap();
        clock.advance(secs(1));
        assert_eq!(
            (series.status(), pool.stats().runs, drops.count()),
            (Status::Cancelled, last, 1)
        );
    }
}

#[test]
fn cancel_removes_one_queued_task_once_and_spares_the_others() {
    let (pool, clock) = manual_pool(1);
    let log = Log::new();
    let blocker = block_worker(&pool);
    let queued = [0, 1, 2, 3].map(|task| pool.execute(log.task(task)).unwrap());
    assert_eq!(
        [blocker.handle.cancel(), queued[2].cancel(), queued[2].cancel()],
        [false, true, false]
    );
    blocker.release();
    clock.advance(ms(0));
    assert_eq!(log.entries(), [0, 1, 3]);
}

#[test]
fn cancelled_tasks_leave_without_a_purge() {
    let (pool, _clock) = manual_pool(1);
    let tasks = [(); 5].map(|()| pool.schedule(HOUR, || ()).unwrap());
    assert!(tasks[3].cancel() && tasks[4].cancel());
    assert_eq!(pool.stats().pending, 3);
    assert_eq!(pool.shutdown_now().len(), 3);
}

#[test]
fn waiting_workers_retain_no_cancelled_task() {
    let (pool, clock) = manual_pool(10);
    let drops = DropCounter::new();
    let tasks: Vec<_> = (0..100).map(|_| pool.schedule(HOUR, drops.task()).unwrap()).collect();
    clock.advance(ms(0));
    assert_eq!((pool.stats().workers, drops.count()), (10, 0));
    assert!(tasks.iter().all(|task| task.cancel()));
    assert_eq!(drops.count(), 100);
}

#[test]
fn timer_gives_work_a_time_limit_that_includes_its_wait_in_the_queue() {
    let (workers, clock) = manual_pool(1);
    let timers = ScheduledPool::builder().workers(1).clock(clock.clone()).build().unwrap();
    let blocker = block_worker(&workers);
    let work = workers.execute(|| "result").unwrap();
    let target = work.task_ref();
    let timer = timers.schedule(secs(1), move || target.cancel()).unwrap();
    clock.jump(secs(1));
    assert!(join(timer).unwrap());
    assert_eq!(join(work).unwrap_or("fallback"), "fallback");
    blocker.release();
}

#[test]
fn work_that_finishes_first_cancels_its_time_limit() {
    let (pool, clock) = manual_pool(1);
    let timer = pool.schedule(secs(1), || ()).unwrap().cancel_on_drop();
    let limit = timer.task_ref();
    let work = pool
        .execute(move || {
            drop(timer);
            "result"
        })
        .unwrap();
    assert_eq!(join(work).unwrap(), "result");
    clock.advance(secs(1));
    assert_eq!((limit.status(), pool.stats().runs), (Status::Cancelled, 1));
}

#[test]
fn a_cancel_that_is_stuck_in_the_destructor_holds_up_only_the_end() {
    struct Stuck(Gate);
    impl Drop for Stuck {
        fn drop(&mut self) {
            self.0.pass();
        }
    }
    let (pool, gate) = (ScheduledPool::new(1), Gate::new());
    let stuck = Stuck(gate.clone());
    let task = pool.schedule(HOUR, move || drop(stuck)).unwrap();
    thread::scope(|scope| {
        let cancel = scope.spawn(|| task.cancel());
        gate.wait_reached();
        assert!(!task.cancel() && !task.reschedule(ms(0)) && !task.wait_timeout(ms(1)));
        assert_eq!(task.status(), Status::Pending);
        let waiter = scope.spawn(|| task.task_ref().wait_timeout(PATIENCE));
        pool.execute(|| ()).unwrap().wait();
        pool.shutdown();
        assert!(!pool.wait_terminated(ms(1)));
        gate.open();
        assert!(cancel.join().unwrap() && waiter.join().unwrap());
    });
    assert!(pool.wait_terminated(PATIENCE));
    assert_eq!((task.status(), pool.stats().cancelled), (Status::Cancelled, 1));
}

#[test]
fn a_cancelled_series_keeps_its_last_runs_value_or_panic() {
    let pool = ScheduledPool::new(1);
    let end_with = |last_words: fn() -> Next<u8>| {
        let body = move |_: &Run| {
            assert!(current::task().unwrap().cancel());
            last_words()
        };
        pool.schedule_repeating(Repeat::fixed_rate(ms(1)), body).unwrap().join()
    };
    assert!(end_with(|| Next::After(Duration::ZERO)).unwrap_err().is_cancelled());
    assert_eq!(end_with(|| Next::Stop(7)).unwrap(), 7);
    assert!(end_with(|| resume_unwind(Box::new(()))).unwrap_err().is_panic());
}

#[test]
fn an_ended_timer_is_cancelled_after_others_have_reused_the_storage() {
    let ((pool, clock), drops) = (manual_pool(1), DropCounter::new());
    let mut ended: Vec<TaskRef> = Vec::new();
    for round in 1..=20 {
        let timers: Vec<_> =
            (0..200).map(|_| pool.schedule(ms(1), drops.task()).unwrap()).collect();
        for old in &ended {
            assert!(!old.cancel() && !old.reschedule(HOUR));
        }
        clock.advance(ms(1));
        assert!(timers.iter().all(|timer| timer.status() == Status::Completed));
        assert_eq!(drops.count(), 200 * round);
        ended.extend(timers.iter().step_by(10).map(|timer| timer.task_ref()));
    }
}
