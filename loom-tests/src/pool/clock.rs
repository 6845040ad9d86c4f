//! The manual clock against callers and workers.

use std::pin::Pin;
use std::task::Context;

use super::*;

#[test]
fn advance_returns_when_the_due_tasks_have_run_in_order() {
    model(3, || {
        let ((pool, clock), runs) = (pool(), Plain::default());
        let (first, second) = (runs.raiser(), runs.clone());
        let second = pool.schedule(2 * SECOND, move || second.get()).unwrap();
        pool.schedule(SECOND, first).unwrap();
        clock.advance(2 * SECOND);
        assert_eq!((runs.get(), second.status()), (1, Status::Completed));
        assert_eq!(second.join().unwrap(), 1);
        finish(pool);
    });
}

#[test]
fn advance_waits_for_a_spawned_task() {
    model(2, || {
        let ((pool, clock), runs) = (pool(), Plain::default());
        pool.spawn(runs.raiser()).unwrap();
        clock.advance(Duration::ZERO);
        assert_eq!(runs.get(), 1);
        finish(pool);
    });
}

/// Checks that a task runs although it is moved to a time that the clock is just reaching.
fn runs_when_the_clock_moves(move_clock: fn(&ManualClock, Duration)) {
    let (pool, clock) = pool();
    let deadline = clock.now() + SECOND;
    let task = pool.schedule(Duration::MAX, || ()).unwrap();
    race(|| task.reschedule_at(deadline), || move_clock(&clock, SECOND));
    unexplored(|| task.wait());
    finish(pool);
}

#[test]
fn a_deadline_that_races_advance_is_met() {
    model(2, || runs_when_the_clock_moves(ManualClock::advance));
}

#[test]
fn a_deadline_that_races_jump_is_met() {
    model(2, || runs_when_the_clock_moves(ManualClock::jump));
}

/// Checks that whoever reads the new time sees what was done before the clock was moved.
fn publishes(move_clock: fn(&ManualClock, Duration)) -> u64 {
    let (clock, work) = (ManualClock::new(), Plain::default());
    let start = clock.now();
    let work_and_move = || {
        work.raise();
        move_clock(&clock, SECOND);
    };
    race(work_and_move, || if clock.now() > start { work.get() } else { 0 }).1
}

#[test]
fn the_time_shows_what_came_before_advance() {
    assert_eq!(model(3, || publishes(ManualClock::advance)), [0, 1]);
}

#[test]
fn the_time_shows_what_came_before_jump() {
    assert_eq!(model(3, || publishes(ManualClock::jump)), [0, 1]);
}

#[test]
fn block_on_does_not_step_past_a_task_that_wakes_it() {
    model(2, || {
        let (pool, clock) = pool();
        let start = clock.now();
        let limited = unexplored(|| pool.timeout(2 * SECOND, pool.schedule(SECOND, || 7).unwrap()));
        assert_eq!(clock.block_on(limited).unwrap().unwrap(), 7);
        assert_eq!(clock.now(), start + SECOND);
        finish(pool);
    });
}

#[test]
fn advance_wakes_a_sleep_that_a_worker_steps_to() {
    model(2, || {
        let ((pool, clock), wakes) = (pool(), Wakes::new());
        let mut sleep = unexplored(|| pool.sleep(2 * SECOND));
        assert!(Pin::new(&mut sleep).poll(&mut Context::from_waker(&wakes.waker())).is_pending());
        unexplored(|| pool.schedule(SECOND, || ()).unwrap());
        clock.advance(3 * SECOND);
        assert_eq!(wakes.count(), 1);
        finish(pool);
    });
}

#[test]
fn terminated_is_ready_or_is_woken() {
    model(2, || {
        let ((pool, _clock), wakes) = (pool(), Wakes::new());
        let mut terminated = pool.terminated();
        pool.shutdown();
        let poll = Pin::new(&mut terminated).poll(&mut Context::from_waker(&wakes.waker()));
        join_workers();
        assert!(poll.is_ready() || wakes.count() == 1);
    });
}
