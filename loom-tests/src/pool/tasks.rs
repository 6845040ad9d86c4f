//! One task's handle against the worker that runs it.

use scheduled_pool::current;

use super::*;

#[test]
fn a_joined_task_shows_its_result_its_drop_and_its_count() {
    model(2, || {
        let ((pool, _), token) = (pool(), Token::new());
        let drops = token.drops();
        let task = pool.execute(move || token.drops()).unwrap();
        assert_eq!(task.join().unwrap().get(), 1);
        assert_eq!((drops.get(), pool.stats().runs), (1, 1));
        finish(pool);
    });
}

#[test]
fn cancel_is_true_exactly_when_the_task_never_runs() {
    let cancelled = model(3, || {
        let ((pool, clock), runs) = (pool(), Plain::default());
        let task = pool.schedule(SECOND, runs.raiser()).unwrap();
        clock.jump(SECOND);
        let cancelled = task.cancel();
        assert_eq!(task.join().is_err(), cancelled);
        assert_eq!(runs.get(), u64::from(!cancelled));
        assert_eq!(pool.stats().cancelled, u64::from(cancelled));
        finish(pool);
        cancelled
    });
    assert_eq!(cancelled, [false, true]);
}

#[test]
fn a_rescheduled_task_runs_once_and_not_early() {
    let moved = model(3, || {
        let (pool, clock) = pool();
        let (start, reader) = (clock.now(), clock.clone());
        let task = pool.schedule(SECOND, move || reader.now()).unwrap();
        clock.jump(SECOND);
        let moved = task.reschedule(SECOND);
        unexplored(|| clock.advance(SECOND));
        assert_eq!(task.join().unwrap() - start, if moved { 2 * SECOND } else { SECOND });
        finish(pool);
        moved
    });
    assert_eq!(moved, [false, true]);
}

#[test]
fn cancel_then_wait_means_that_a_series_is_over() {
    let runs = model(3, || {
        let ((pool, _), runs) = (pool(), Plain::default());
        let series = pool.schedule_at_fixed_rate(Duration::ZERO, SECOND, runs.raiser()).unwrap();
        assert!(series.cancel());
        series.wait();
        assert_eq!(series.status(), Status::Cancelled);
        let runs = runs.get();
        finish(pool);
        runs
    });
    assert_eq!(runs, [0, 1]);
}

#[test]
fn cancel_wakes_a_task_that_waits_for_a_stop_request() {
    let ran = model(2, || {
        let (pool, _) = pool();
        let task = pool.spawn(|| assert!(current::wait_for_stop(Duration::MAX))).unwrap();
        task.cancel();
        let ran = task.join().is_ok();
        finish(pool);
        ran
    });
    assert_eq!(ran, [false, true]);
}

#[test]
fn a_blocked_task_does_not_hold_up_the_next() {
    model(1, || {
        let (clock, ran) = (ManualClock::new(), Latch::default());
        let pool = at_rest(builder(&clock).workers(2));
        pool.schedule(SECOND, ran.waiter()).unwrap();
        pool.schedule(SECOND, ran.opener()).unwrap();
        clock.jump(SECOND);
        ran.wait();
        finish(pool);
    });
}
