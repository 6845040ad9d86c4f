//! Shutting down, against every call that could strand a task.

use super::*;

/// A pool whose shutdown cancels every task that is not due.
fn impatient_pool() -> ScheduledPool {
    at_rest(builder(&ManualClock::new()).run_delayed_after_shutdown(false))
}

fn has_ended<T>(task: &TaskHandle<T>) -> bool {
    matches!(task.status(), Status::Completed | Status::Cancelled)
}

#[test]
fn a_delayed_task_that_races_shutdown_is_rejected_or_cancelled() {
    let accepted = model(1, || {
        let pool = impatient_pool();
        let task = Plain::default().raiser();
        let (task, ()) = race(|| pool.schedule(SECOND, task), || pool.shutdown());
        assert!(task.iter().all(|task| task.status() == Status::Cancelled));
        unexplored(|| assert_terminates(&pool));
        task.is_ok()
    });
    assert_eq!(accepted, [false, true]);
}

#[test]
fn a_first_task_that_races_shutdown_is_never_stranded() {
    let accepted = model(1, || {
        let pool = builder(&ManualClock::new()).build().unwrap();
        let (task, ()) = race(|| pool.execute(Plain::default().raiser()), || pool.shutdown());
        assert_terminates(&pool);
        assert!(task.iter().all(has_ended));
        task.is_ok()
    });
    assert_eq!(accepted, [false, true]);
}

#[test]
fn a_spawned_task_that_races_shutdown_now_is_never_stranded() {
    let accepted = model(1, || {
        let (pool, _) = pool();
        let (task, _) =
            race(|| pool.spawn(Plain::default().raiser()), || drop(pool.shutdown_now()));
        unexplored(|| assert_terminates(&pool));
        assert!(task.iter().all(has_ended));
        task.is_ok()
    });
    assert_eq!(accepted, [false, true]);
}

#[test]
fn shutdown_now_hands_a_due_task_back_or_asks_it_to_stop() {
    let handed_back = model(2, || {
        let (pool, _) = pool();
        let task = pool.execute(|| scheduled_pool::current::wait_for_stop(Duration::MAX)).unwrap();
        let unstarted = pool.shutdown_now();
        assert_terminates(&pool);
        let status = if unstarted.is_empty() { Status::Completed } else { Status::Pending };
        assert_eq!(task.status(), status);
        unstarted.len()
    });
    assert_eq!(handed_back, [0, 1]);
}

#[test]
fn a_series_that_rearms_during_shutdown_is_cancelled() {
    let runs = model(2, || {
        let ((pool, _), runs) = (pool(), Plain::default());
        let series = pool.schedule_at_fixed_rate(Duration::ZERO, SECOND, runs.raiser()).unwrap();
        pool.shutdown();
        assert_terminates(&pool);
        assert_eq!(series.status(), Status::Cancelled);
        runs.get()
    });
    assert_eq!(runs, [0, 1]);
}

#[test]
fn a_move_to_never_that_races_shutdown_is_refused_or_cancels() {
    let moved = model(2, || {
        let (pool, _) = pool();
        let task = pool.schedule(SECOND, || ()).unwrap();
        let (moved, ()) = race(|| task.reschedule(Duration::MAX), || pool.shutdown());
        assert_eq!(task.status(), if moved { Status::Cancelled } else { Status::Pending });
        finish(pool);
        moved
    });
    assert_eq!(moved, [false, true]);
}

#[test]
fn a_policy_that_changes_during_shutdown_takes_effect() {
    model(1, || {
        let (pool, _) = pool();
        let task = pool.schedule(SECOND, || ()).unwrap();
        race(|| pool.set_run_delayed_after_shutdown(false), || pool.shutdown());
        assert_eq!(task.status(), Status::Cancelled);
        assert_terminates(&pool);
    });
}

#[test]
fn cancelling_the_last_task_terminates_and_shows_its_end() {
    model(2, || {
        let (pool, _) = pool();
        let task = pool.schedule(SECOND, Plain::default().raiser()).unwrap();
        let shut_down = || {
            pool.shutdown_and_wait();
            assert_eq!(task.status(), Status::Cancelled);
        };
        race(|| task.cancel(), shut_down);
    });
}

#[test]
fn is_terminated_shows_what_the_hook_did() {
    let seen = model(3, || {
        let calls = Plain::default();
        let pool = builder(&ManualClock::new()).on_terminated(calls.raiser()).build().unwrap();
        race(|| pool.shutdown(), || if pool.is_terminated() { calls.get() } else { 0 }).1
    });
    assert_eq!(seen, [0, 1]);
}

#[test]
fn the_last_of_two_clones_shuts_down_after_what_the_other_did() {
    model(3, || {
        let work = Plain::default();
        let pool = builder(&ManualClock::new()).on_terminated(work.raiser()).build().unwrap();
        let clone = pool.clone();
        let work_and_leave = || {
            work.raise();
            drop(clone);
        };
        race(work_and_leave, || drop(pool));
        assert_eq!(work.get(), 2);
    });
}

#[test]
fn dropping_the_pool_and_the_handle_runs_the_task_and_frees_everything() {
    model(2, || {
        let ((pool, _), runs) = (pool(), Plain::default());
        let raise = runs.raiser();
        let task = pool.execute(move || (raise(), Token::new())).unwrap();
        drop(pool);
        drop(task);
        join_workers();
        assert_eq!((runs.get(), Token::live()), (1, 0));
    });
}

#[test]
fn a_pool_that_is_shut_down_shows_what_came_before() {
    let seen = model(2, || {
        let (pool, work) = (builder(&ManualClock::new()).build().unwrap(), Plain::default());
        let work_and_shut_down = || {
            work.raise();
            pool.shutdown();
        };
        race(work_and_shut_down, || if pool.is_shutdown() { work.get() } else { 0 }).1
    });
    assert_eq!(seen, [0, 1]);
}
