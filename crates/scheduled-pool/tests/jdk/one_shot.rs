//! Tasks that run once, their order and their handles.

use std::thread;
use std::time::{Duration, Instant};

use scheduled_pool::{ScheduledPool, Status};

use crate::support::*;
use crate::{Kind, fail, join, start_times};

#[test]
fn executed_task_runs_on_another_thread() {
    let ran_on = ScheduledPool::new(1).execute(|| thread::current().id()).unwrap();
    assert_ne!(join(ran_on).unwrap(), thread::current().id());
}

#[test]
fn executed_task_gives_its_value_or_one_that_it_captured() {
    let pool = ScheduledPool::new(1);
    let preset = String::from("preset");
    assert_eq!(join(pool.execute(|| 6 * 7).unwrap()).unwrap(), 42);
    assert_eq!(join(pool.execute(move || preset).unwrap()).unwrap(), "preset");
}

#[test]
fn task_without_a_value_is_completed_after_the_wait() {
    let task = ScheduledPool::new(1).execute(|| ()).unwrap();
    assert!(task.wait_timeout(PATIENCE));
    assert_eq!(task.status(), Status::Completed);
}

#[test]
fn delayed_task_gives_its_value_and_is_not_early_in_real_time() {
    let pool = ScheduledPool::new(1);
    let before = Instant::now();
    let started = join(pool.schedule(ms(12), Instant::now).unwrap()).unwrap();
    assert!(started - before >= ms(12));
}

#[test]
fn no_kind_of_task_starts_a_nanosecond_early() {
    let nanosecond = Duration::from_nanos(1);
    for kind in Kind::ALL {
        let (pool, clock) = manual_pool(1);
        let (times, record) = start_times(&clock);
        let task = kind.schedule(&pool, ms(12), HOUR, record).unwrap();
        clock.advance(ms(12) - nanosecond);
        assert_eq!(times.entries(), [], "{kind:?}");
        clock.advance(nanosecond);
        assert_eq!(times.entries(), [12], "{kind:?}");
        assert_eq!(task.status() == Status::Completed, kind == Kind::Once);
    }
}

#[test]
fn tasks_run_by_deadline_and_then_by_submission() {
    let (pool, clock) = manual_pool(1);
    let log = Log::new();
    let delay = |task: u64| ms(1 + task * 7 % 5);
    for task in 0..100 {
        pool.schedule(delay(task), log.task(task)).unwrap();
    }
    clock.advance(ms(5));
    let mut expected: Vec<_> = (0..100).collect();
    expected.sort_by_key(|&task| delay(task));
    assert_eq!(log.entries(), expected);
}

#[test]
fn executed_task_queues_behind_those_already_due() {
    let (pool, clock) = manual_pool(1);
    let log = Log::new();
    let blocker = block_worker(&pool);
    pool.schedule(ms(5), log.task("overdue")).unwrap();
    pool.schedule(ms(10), log.task("just due")).unwrap();
    clock.jump(ms(10));
    pool.execute(log.task("executed")).unwrap();
    pool.schedule(ms(0), log.task("zero delay")).unwrap();
    blocker.release();
    clock.advance(ms(0));
    assert_eq!(log.entries(), ["overdue", "just due", "executed", "zero delay"]);
}

#[test]
fn past_deadline_keeps_its_place_unless_it_is_turned_into_a_delay() {
    let (pool, clock) = manual_pool(1);
    let log = Log::new();
    let past = pool.now();
    let blocker = block_worker(&pool);
    clock.jump(secs(1));
    pool.execute(log.task("executed")).unwrap();
    pool.schedule(past.saturating_duration_since(pool.now()), log.task("as a delay")).unwrap();
    pool.schedule_at(past, log.task("as a deadline")).unwrap();
    blocker.release();
    clock.advance(ms(0));
    assert_eq!(log.entries(), ["as a deadline", "executed", "as a delay"]);
}

#[test]
fn new_earliest_task_cuts_the_wait_short() {
    let pool = ScheduledPool::new(1);
    let distant = pool.schedule(HOUR, || ()).unwrap().cancel_on_drop();
    for round in 0..20 {
        assert_eq!(join(pool.schedule(ms(1), move || round).unwrap()).unwrap(), round);
    }
    assert_eq!(distant.status(), Status::Pending);
}

#[test]
fn delay_of_a_century_is_exact() {
    let (pool, clock) = manual_pool(1);
    let century = HOUR * 24 * 365 * 100;
    let (times, record) = start_times(&clock);
    pool.schedule(century, record).unwrap();
    clock.advance(century + HOUR);
    assert_eq!(times.entries(), [century.as_millis()]);
}

#[test]
fn only_the_due_task_runs_beside_one_of_maximal_delay() {
    for (due, distant) in Kind::ALL.into_iter().flat_map(|a| Kind::ALL.map(|b| (a, b))) {
        let (pool, clock) = manual_pool(1);
        let log = Log::new();
        let blocker = block_worker(&pool);
        due.schedule(&pool, ms(0), Duration::MAX, log.task("due")).unwrap();
        clock.jump(ms(1));
        let never = distant.schedule(&pool, Duration::MAX, ms(1), log.task("never")).unwrap();
        blocker.release();
        clock.advance(HOUR * 24 * 365 * 200);
        assert_eq!(log.entries(), ["due"], "{due:?} beside {distant:?}");
        assert!(never.cancel());
    }
}

#[test]
fn every_waiter_sees_the_same_end() {
    let (pool, clock) = manual_pool(1);
    let completed = pool.schedule(secs(1), || ()).unwrap();
    let panicked = pool.schedule(secs(1), || fail::<()>("task")).unwrap();
    let cancelled = pool.schedule(HOUR, || ()).unwrap();
    let ends = [
        (&completed, Status::Completed),
        (&panicked, Status::Panicked),
        (&cancelled, Status::Cancelled),
    ];
    thread::scope(|scope| {
        for &(task, end) in ends.iter().cycle().take(9) {
            scope.spawn(move || {
                assert!(task.wait_timeout(PATIENCE));
                assert_eq!(task.status(), end);
            });
        }
        clock.advance(secs(1));
        cancelled.cancel();
    });
}

#[test]
fn timed_wait_that_expires_leaves_the_task_alone() {
    let (pool, clock) = manual_pool(1);
    let task = pool.schedule(secs(1), || 7).unwrap();
    let before = Instant::now();
    assert!(!task.wait_timeout(ms(5)));
    assert!(before.elapsed() >= ms(5));
    assert_eq!(task.status(), Status::Pending);
    clock.advance(secs(1));
    assert_eq!(join(task).unwrap(), 7);
}

#[test]
fn remaining_counts_down_to_zero_and_is_none_once_started() {
    let (pool, clock) = manual_pool(1);
    let gate = Gate::new();
    let blocker = block_worker(&pool);
    let task = pool.schedule(ms(100), gate.task()).unwrap();
    clock.jump(ms(30));
    assert_eq!(task.remaining(), Some(ms(70)));
    clock.jump(ms(100));
    assert_eq!(task.remaining(), Some(ms(0)));
    blocker.release();
    gate.wait_reached();
    assert_eq!((task.status(), task.remaining()), (Status::Running, None));
    gate.open();
    clock.advance(ms(0));
    assert_eq!((task.status(), task.remaining()), (Status::Completed, None));
}

#[test]
fn is_periodic_never_changes() {
    let (pool, clock) = manual_pool(1);
    for kind in Kind::ALL {
        let task = kind.schedule(&pool, ms(1), HOUR, || ()).unwrap();
        let before = task.is_periodic();
        clock.advance(ms(1));
        let after_a_run = task.is_periodic();
        task.cancel();
        assert_eq!([before, after_a_run, task.is_periodic()], [kind != Kind::Once; 3]);
    }
}
