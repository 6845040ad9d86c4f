//! The manual clock against callers and workers.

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
