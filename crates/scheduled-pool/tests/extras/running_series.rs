//! Moving and cancelling a series, between its runs and during them.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use scheduled_pool::{Missed, Next, Repeat, Run, ScheduledPool, Status, TaskHandle, current};

use crate::stage::Stage;
use crate::support::{Gate, HOUR, PATIENCE, ms};

/// A 10 ms fixed rate that is held in its first run, which goes on to return `next`.
fn held_series(next: Next<u8>) -> (Stage, TaskHandle<u8>, Gate) {
    let (stage, gate) = (Stage::new(), Gate::new());
    let pass = gate.task();
    let task = stage.repeat(Repeat::fixed_rate(ms(10)), move |run, _| {
        pass();
        if run.number() == 0 { next } else { Next::Continue }
    });
    gate.wait_reached();
    (stage, task, gate)
}

#[test]
fn reschedule_between_runs_moves_the_grid() {
    for (delay, starts) in [(1, [0, 3, 13]), (25, [0, 27, 37])] {
        let stage = Stage::new();
        let task = stage.repeat_idly(Repeat::fixed_rate(ms(10)));
        stage.play_until(2);
        assert!(task.reschedule(ms(delay)));
        stage.play_until(starts[2]);
        assert_eq!(stage.starts(), starts.map(ms));
    }
}

#[test]
fn reschedule_is_not_jittered_and_moves_a_jittered_grid() {
    let stage = Stage::new();
    let task = stage.repeat_idly(Repeat::fixed_rate(ms(100)).jitter(0.1));
    stage.play_until(0);
    assert!(task.reschedule(ms(30)));
    stage.play_until(130);
    let starts = stage.starts();
    assert_eq!((starts.len(), starts[1]), (3, ms(30)));
    assert!(starts[2] >= ms(120));
}

#[test]
fn reschedule_does_not_restart_a_backoff() {
    let stage = Stage::new();
    let task = stage.repeat_idly(Repeat::backoff(ms(10), HOUR));
    stage.play_until(10);
    assert!(task.reschedule(ms(1)));
    stage.play_until(51);
    assert_eq!(stage.gaps(), [10, 1, 40].map(ms));
}

#[test]
fn reschedule_during_a_run_overrides_what_it_returns() {
    let soon = Instant::now();
    for next in [Next::Continue, Next::After(ms(1)), Next::After(Duration::MAX), Next::At(soon)] {
        let (stage, task, gate) = held_series(next);
        assert!(task.reschedule(ms(25)));
        assert_eq!((task.status(), task.remaining()), (Status::Running, None));
        gate.open();
        stage.play_until(45);
        assert_eq!(stage.starts(), [0, 25, 35, 45].map(ms), "{next:?}");
    }
}

#[test]
fn last_reschedule_during_a_run_wins() {
    for (first, last) in [(3, 30), (30, 3)] {
        let (stage, task, gate) = held_series(Next::Continue);
        assert!(task.reschedule(ms(first)) && task.reschedule_at(stage.origin + ms(last)));
        gate.open();
        stage.play_until(last);
        assert_eq!(stage.starts(), [0, last].map(ms));
    }
}

#[test]
fn reschedule_during_a_run_counts_from_the_call_and_waits_for_the_return() {
    let (stage, task, gate) = held_series(Next::Continue);
    assert!(task.reschedule(ms(2)));
    stage.clock.jump(ms(5));
    // The idle worker takes this, and would have taken the series first if it could.
    assert!(stage.pool.execute(|| ()).unwrap().wait_timeout(PATIENCE));
    assert_eq!(stage.starts().len(), 1);
    gate.open();
    stage.play_until(12);
    assert_eq!(stage.deadlines(), [0, 2, 12].map(ms));
}

#[test]
fn series_can_reschedule_itself() {
    let stage = Stage::new();
    stage.repeat(Repeat::fixed_delay(HOUR), |run, _| {
        assert!(current::task().unwrap().reschedule(ms(run.number() + 1)));
    });
    stage.play_until(6);
    assert_eq!(stage.starts(), [0, 1, 3, 6].map(ms));
}

#[test]
fn stop_wins_over_reschedule_and_over_cancel() {
    let (stage, task, gate) = held_series(Next::Stop(7));
    assert!(task.reschedule(ms(1)) && task.cancel());
    gate.open();
    stage.play_until(100);
    assert_eq!((stage.starts().len(), task.join().unwrap()), (1, 7));
}

#[test]
fn cancel_during_a_run_ends_the_series_when_it_returns() {
    for next in [Next::Continue, Next::After(Duration::ZERO)] {
        let (stage, task, gate) = held_series(next);
        assert!(task.reschedule(ms(1)) && task.cancel());
        assert!(!task.cancel() && !task.reschedule(ms(1)));
        assert_eq!(task.status(), Status::Running);
        gate.open();
        stage.play_until(100);
        assert_eq!(stage.starts().len(), 1);
        assert!(task.join().unwrap_err().is_cancelled());
    }
}

#[test]
fn series_can_cancel_itself() {
    let stage = Stage::new();
    let task = stage.repeat(Repeat::fixed_rate(ms(1)), |run, _| {
        assert!(run.number() < 2 || current::task().unwrap().cancel());
        assert_eq!(current::stop_requested(), run.number() == 2);
    });
    stage.play_until(100);
    assert_eq!((stage.starts().len(), task.status()), (3, Status::Cancelled));
}

#[test]
fn reschedule_after_shutdown_is_refused() {
    let (stage, task, gate) = held_series(Next::Continue);
    stage.pool.set_run_periodic_after_shutdown(true);
    stage.pool.shutdown();
    assert!(!task.reschedule(ms(1)));
    gate.open();
    stage.play_until(10);
    assert!(!task.reschedule(ms(1)));
    stage.play_until(20);
    assert_eq!(stage.starts(), [0, 10, 20].map(ms));
    assert!(task.cancel());
}

#[test]
fn series_that_is_pulled_forward_all_the_time_never_overlaps_itself() {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let pool = ScheduledPool::new(4);
    let plan = Repeat::fixed_rate(Duration::from_nanos(1)).missed(Missed::Skip);
    let body = |run: &Run| {
        let _alone = ONE_AT_A_TIME.try_lock().expect("runs overlap");
        (0..100).for_each(|_| std::hint::spin_loop());
        if run.number() < 5000 { Next::Continue } else { Next::Stop(()) }
    };
    let task = pool.schedule_repeating(plan, body).unwrap();
    let give_up = pool.now() + PATIENCE;
    while task.reschedule(Duration::ZERO) {
        assert!(pool.now() < give_up, "the series is starved");
    }
    task.join().unwrap();
    assert_eq!(pool.stats().runs, 5001);
}
