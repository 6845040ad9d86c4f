//! The way in: the cap on tasks, and the thread that each task is owed.

use scheduled_pool::ScheduleError;

use super::*;

#[test]
fn the_last_place_under_the_cap_goes_to_one_of_two_callers() {
    let first_won = model(3, || {
        let pool = at_rest(builder(&ManualClock::new()).max_tasks(1));
        let schedule = || pool.schedule(SECOND, Plain::default().raiser()).map(drop);
        let results = race(schedule, schedule);
        let full = Err(ScheduleError::Full);
        assert!(results == (Ok(()), full) || results == (full, Ok(())));
        assert_eq!((pool.stats().pending, pool.stats().rejected), (1, 1));
        finish(pool);
        results.0.is_ok()
    });
    assert_eq!(first_won, [false, true]);
}

#[test]
fn a_place_is_free_once_its_tasks_end_is_visible() {
    let ended = model(2, || {
        let pool = at_rest(builder(&ManualClock::new()).max_tasks(1));
        let ended = pool.execute(|| ()).unwrap().status() == Status::Completed;
        assert!(!ended || pool.schedule(SECOND, || ()).is_ok());
        finish(pool);
        ended
    });
    assert_eq!(ended, [false, true]);
}

#[test]
fn a_task_that_races_the_only_workers_exit_still_runs() {
    model(1, || {
        let pool = builder(&ManualClock::new()).keep_alive(SECOND).build().unwrap();
        pool.prestart().unwrap();
        pool.execute(|| ()).unwrap().join().unwrap();
        finish(pool);
    });
}

#[test]
fn a_task_that_races_a_spare_workers_exit_does_not_wait_for_a_blocked_one() {
    model(1, || {
        let (started, ran) = (Latch::default(), Latch::default());
        let pool = builder(&ManualClock::new()).workers(2).keep_alive(SECOND).build().unwrap();
        let (start, wait) = (started.opener(), ran.waiter());
        unexplored(|| {
            pool.execute(move || (start(), wait())).unwrap();
            started.wait();
        });
        pool.prestart().unwrap();
        pool.execute(ran.opener()).unwrap();
        ran.wait();
        finish(pool);
    });
}

#[test]
fn a_worker_that_stays_for_one_task_leaves_when_that_is_cancelled() {
    model(2, || {
        let pool = builder(&ManualClock::new()).workers(0).build().unwrap();
        let task = pool.schedule(SECOND, || ()).unwrap();
        assert!(task.cancel());
        join_workers();
        assert_eq!(pool.stats().workers, 0);
        finish(pool);
    });
}

#[test]
fn a_caller_that_gets_no_thread_does_not_hold_up_termination() {
    model(2, || {
        let no_thread = |_| Err(std::io::Error::other("no thread"));
        let pool = builder(&ManualClock::new()).thread_factory(no_thread).build().unwrap();
        let (task, ()) = race(|| pool.execute(|| ()), || pool.shutdown());
        assert!(task.iter().all(|task| task.status() == Status::Cancelled));
        assert_terminates(&pool);
    });
}

#[test]
fn a_cancel_that_races_the_loss_of_the_only_worker_still_terminates() {
    model(3, || {
        let (keep, kept) = std::sync::mpsc::channel();
        let never_run = move |start| keep.send(start).map_err(|_| unreachable!());
        let pool = builder(&ManualClock::new()).thread_factory(never_run).build().unwrap();
        let task = pool.schedule(SECOND, Plain::default().raiser()).unwrap();
        pool.shutdown();
        race(|| task.cancel(), || drop(kept));
        assert_terminates(&pool);
    });
}

#[test]
fn a_cancel_that_races_a_change_to_zero_workers_lets_the_last_one_leave() {
    model(1, || {
        let (pool, _) = pool();
        let task = unexplored(|| pool.schedule(SECOND, || ()).unwrap());
        race(|| task.cancel(), || pool.set_workers(0));
        join_workers();
        assert_eq!(pool.stats().workers, 0);
        finish(pool);
    });
}
