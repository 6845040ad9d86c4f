//! `cancel`, which also stands in for Java's `remove` and `purge`.

use scheduled_pool::{ScheduledPool, Status, current};

use crate::support::*;
use crate::{Kind, fail, join, terminate};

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
    let pool = ScheduledPool::new(1);
    let gate = Gate::new();
    let task = crate::running_until(&gate, &pool);
    assert!(!task.cancel());
    assert_eq!(task.status(), Status::Running);
    gate.open();
    assert!(join(task).unwrap());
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
    for kind in Kind::SERIES {
        let (pool, clock) = manual_pool(1);
        let gate = Gate::new();
        let series = kind.schedule(&pool, ms(0), ms(1), gate.task()).unwrap();
        gate.wait_reached();
        assert!(series.cancel());
        assert!(!series.cancel());
        assert_eq!(series.status(), Status::Running);
        gate.open();
        clock.advance(secs(1));
        assert_eq!((series.status(), pool.stats().runs), (Status::Cancelled, 1));
    }
}

#[test]
fn series_cancels_itself() {
    for kind in Kind::SERIES {
        let (pool, clock) = manual_pool(1);
        let mut runs = 0;
        let task = move || {
            runs += 1;
            assert!(runs < 3 || current::task().unwrap().cancel());
        };
        let series = kind.schedule(&pool, ms(1), ms(1), task).unwrap();
        clock.advance(secs(1));
        assert_eq!((series.status(), pool.stats().runs), (Status::Cancelled, 3));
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
#[cfg_attr(miri, ignore = "measures the process's memory")]
fn two_million_cancelled_tasks_fit_in_64_megabytes() {
    let resident = || memory_stats::memory_stats().unwrap().physical_mem;
    let pool = ScheduledPool::new(1);
    let before = resident();
    for _ in 0..2_000_000 {
        assert!(pool.schedule(HOUR, || ()).unwrap().cancel());
    }
    let growth = resident().saturating_sub(before);
    assert!(growth < 64 << 20, "grew by {growth} bytes");
    terminate(&pool);
    let stats = pool.stats();
    assert_eq!((stats.pending, stats.runs, stats.cancelled), (0, 0, 2_000_000));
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
