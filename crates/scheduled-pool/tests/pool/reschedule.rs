//! Moving a timer or a series, between its runs and during them.

use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use scheduled_pool::{Missed, Next, Repeat, Run, ScheduledPool, Status, TaskHandle, current};

use crate::stage::Stage;
use crate::support::{DropCounter, Gate, HOUR, Log, PATIENCE, block_worker, manual_pool, ms, secs};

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

#[test]
fn a_move_during_a_run_sets_the_next_and_the_rate_goes_on_from_there() {
    let ((pool, clock), dues) = (manual_pool(1), Log::new());
    let (start, log) = (clock.now(), dues.clone());
    let body = move |run: &Run| {
        log.push(run.due() - start);
        match run.number() {
            0 if current::task().unwrap().reschedule(ms(2_500)) => Next::After(ms(1)),
            1 => Next::Continue,
            _ => Next::Stop(()),
        }
    };
    pool.schedule_repeating(Repeat::fixed_rate(secs(1)), body).unwrap();
    clock.advance(HOUR);
    assert_eq!(dues.entries(), [ms(0), ms(2_500), ms(3_500)]);
}

#[test]
fn only_a_timer_in_a_live_pool_can_be_moved() {
    let (pool, _clock) = manual_pool(1);
    let _blocker = block_worker(&pool);
    let [cancelled, pending] = [(); 2].map(|()| pool.schedule(HOUR, || ()).unwrap());
    assert!(cancelled.cancel() && !cancelled.reschedule(ms(1)));
    assert!(!pool.spawn(|| ()).unwrap().reschedule(ms(1)));
    pool.shutdown();
    assert!(!pending.reschedule(ms(1)));
    let handed_back = pool.shutdown_now();
    assert!(!pending.reschedule(ms(1)));
    assert_eq!((pending.remaining(), handed_back.len()), (Some(HOUR), 2));
}

#[test]
fn a_timer_is_moved_from_200_ms_to_5() {
    let ((pool, clock), drops) = (manual_pool(1), DropCounter::new());
    let (start, time, token) = (clock.now(), clock.clone(), drops.token());
    let timer = pool.schedule(ms(200), move || (time.now(), drop(token)).0).unwrap();
    clock.advance(Duration::ZERO);
    assert!(timer.reschedule(ms(5)));
    clock.advance(secs(1));
    assert_eq!((timer.join().unwrap() - start, drops.count(), pool.stats().runs), (ms(5), 1, 1));
}

#[test]
fn two_threads_keep_moving_a_timer_while_it_comes_due() {
    let (pool, drops) = (ScheduledPool::new(2), DropCounter::new());
    for round in 0..300 {
        let (starts, token, both_ready) = (Log::new(), drops.token(), Barrier::new(2));
        let log = starts.clone();
        let timer = pool.schedule(HOUR, move || log.push((Instant::now(), drop(token)).0)).unwrap();
        let last_accepted = |seed| {
            let mut rng = fastrand::Rng::with_seed(seed);
            both_ready.wait();
            let deadlines =
                (0..2_000).map(|_| Instant::now() + Duration::from_micros(rng.u64(..90)));
            deadlines.take_while(|&deadline| timer.reschedule_at(deadline)).last()
        };
        let lasts = thread::scope(|scope| {
            let other = scope.spawn(|| last_accepted(2 * round));
            [last_accepted(2 * round + 1), other.join().unwrap()]
        });
        assert!(timer.wait_timeout(PATIENCE));
        let [start] = starts.entries()[..] else { panic!("it did not run exactly once") };
        // The last move of all is the last of one of the two.
        assert!(lasts.into_iter().flatten().any(|deadline| start >= deadline));
    }
    assert_eq!(drops.count(), 300);
}
