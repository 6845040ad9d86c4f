//! `shutdown`, its two policies, and its race with scheduling.

use std::sync::Barrier;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use scheduled_pool::Status::{Cancelled, Completed, Pending, Running};
use scheduled_pool::{ScheduleError, ScheduledPool};

use crate::common::{Kind, assert_terminates, join, running_until, start_times};
use crate::support::{DropCounter, Gate, HOUR, Log, block_worker, build_manual, manual_pool, ms};

#[test]
fn shutdown_is_repeatable_and_neither_waits_nor_asks_to_stop() {
    let pool = ScheduledPool::new(1);
    let gate = Gate::new();
    let task = running_until(&gate, &pool);
    assert!(!pool.is_shutdown());
    pool.shutdown();
    pool.shutdown();
    assert!(pool.is_shutdown());
    gate.open();
    assert!(!join(task).unwrap());
}

#[test]
fn by_default_one_shots_run_on_time_and_series_are_cancelled_even_if_due() {
    let (pool, clock) = manual_pool(1);
    let blocker = block_worker(&pool);
    let (times, record) = start_times(&clock);
    pool.schedule(ms(40), record).unwrap();
    let drops = DropCounter::new();
    let series = Kind::SERIES.map(|kind| kind.schedule(&pool, ms(0), ms(1), drops.task()).unwrap());
    pool.shutdown();
    assert_eq!(series.map(|task| task.status()), [Cancelled; 2]);
    assert_eq!((drops.count(), pool.stats().pending), (2, 1));
    blocker.release();
    clock.advance(ms(39));
    assert!(!pool.is_terminated());
    clock.advance(ms(1));
    assert_eq!(times.entries(), [40]);
    assert_terminates(&pool);
}

#[test]
fn each_pair_of_policies_treats_running_and_queued_tasks_as_it_says() {
    for case in 0..8 {
        let [delayed, periodic, by_setter] = [1, 2, 4].map(|bit| case & bit != 0);
        let builder = ScheduledPool::builder()
            .workers(3)
            .run_delayed_after_shutdown(delayed != by_setter)
            .run_periodic_after_shutdown(periodic != by_setter);
        let (pool, clock) = build_manual(builder);
        if by_setter {
            pool.set_run_delayed_after_shutdown(delayed);
            pool.set_run_periodic_after_shutdown(periodic);
        }
        let gate = Gate::for_tasks(3);
        let one_of_each =
            |first| Kind::ALL.map(|kind| kind.schedule(&pool, first, ms(10), gate.task()).unwrap());
        let running = one_of_each(ms(0));
        gate.wait_reached();
        let (due, later) = (one_of_each(ms(0)), one_of_each(ms(10)));
        let statuses = || [&running, &due, &later].map(|row| row.each_ref().map(|t| t.status()));

        pool.shutdown();
        let series = if periodic { Pending } else { Cancelled };
        let row = |one_shot| [one_shot, series, series];
        let later_one_shot = |kept| if delayed { kept } else { Cancelled };
        let expected = [[Running; 3], row(Pending), row(later_one_shot(Pending))];
        assert_eq!(statuses(), expected, "case {case}");

        gate.open();
        clock.advance(ms(10));
        let expected = [row(Completed), row(Completed), row(later_one_shot(Completed))];
        assert_eq!(statuses(), expected, "case {case}");
        let runs = 4 + u64::from(delayed) + 8 * u64::from(periodic);
        assert_eq!(pool.stats().runs, runs, "case {case}");

        pool.set_run_periodic_after_shutdown(false);
        assert_terminates(&pool);
        assert!(statuses().as_flattened().iter().all(|end| matches!(end, Completed | Cancelled)));
    }
}

#[test]
fn turning_a_policy_off_after_shutdown_sweeps_again_and_on_revives_nothing() {
    let builder = ScheduledPool::builder().workers(1).run_periodic_after_shutdown(true);
    let (pool, clock) = build_manual(builder);
    let blocker = block_worker(&pool);
    let tasks = [(Kind::Once, 10), (Kind::Once, 11), (Kind::FixedRate, 10)]
        .map(|(kind, first)| kind.schedule(&pool, ms(first), ms(1), || ()).unwrap());
    let statuses = || tasks.each_ref().map(|task| task.status());
    pool.shutdown();
    clock.jump(ms(10));
    pool.set_run_delayed_after_shutdown(false);
    assert_eq!(statuses(), [Pending, Cancelled, Pending]);
    pool.set_run_periodic_after_shutdown(false);
    assert_eq!(statuses(), [Pending, Cancelled, Cancelled]);
    pool.set_run_delayed_after_shutdown(true);
    pool.set_run_periodic_after_shutdown(true);
    blocker.release();
    assert_terminates(&pool);
    assert_eq!(statuses(), [Completed, Cancelled, Cancelled]);
}

#[test]
fn turning_a_policy_off_before_shutdown_cancels_nothing() {
    let (pool, _clock) = manual_pool(1);
    let tasks = Kind::ALL.map(|kind| kind.schedule(&pool, HOUR, HOUR, || ()).unwrap());
    pool.set_run_delayed_after_shutdown(false);
    pool.set_run_periodic_after_shutdown(false);
    assert_eq!(tasks.map(|task| task.status()), [Pending; 3]);
}

#[test]
fn tasks_that_can_never_fire_do_not_hold_up_termination() {
    let (pool, clock) = build_manual(ScheduledPool::builder().run_periodic_after_shutdown(true));
    let never = Kind::ALL.map(|kind| kind.schedule(&pool, Duration::MAX, HOUR, || ()).unwrap());
    let once_only = pool.schedule_with_fixed_delay(ms(1), Duration::MAX, || ()).unwrap();
    pool.shutdown();
    assert_eq!(never.map(|task| task.status()), [Cancelled; 3]);
    clock.advance(ms(1));
    assert_terminates(&pool);
    assert_eq!((once_only.status(), pool.stats().runs), (Cancelled, 1));
}

#[test]
fn task_cancelled_after_shutdown_does_not_hold_up_termination() {
    let pool = ScheduledPool::new(2);
    let task = pool.schedule(HOUR, || ()).unwrap();
    pool.shutdown();
    assert!(!task.reschedule(ms(0)));
    assert!(!pool.wait_terminated(ms(5)));
    assert!(task.cancel());
    assert_terminates(&pool);
}

#[test]
fn spawned_tasks_run_whatever_the_policies() {
    let builder = ScheduledPool::builder().workers(1).run_delayed_after_shutdown(false);
    let pool = builder.build().unwrap();
    let blocker = block_worker(&pool);
    let task = pool.spawn(|| 7).unwrap();
    pool.shutdown();
    blocker.release();
    assert_eq!(join(task).unwrap(), 7);
}

#[test]
fn task_that_races_either_shutdown_is_rejected_run_or_cancelled() {
    for round in 0..200 {
        let handled = Log::new();
        let log = handled.clone();
        let builder = ScheduledPool::builder().workers(round % 3).run_delayed_after_shutdown(false);
        let builder = builder.on_rejected(move |_, error| {
            log.push(error);
            Err(error)
        });
        let (pool, drops) = (builder.build().unwrap(), DropCounter::new());
        let (offered, all_ready) = (AtomicUsize::new(0), Barrier::new(4));
        let schedule = |n: usize| {
            // One of the callers shuts down, a little later in each round.
            if offered.fetch_add(1, Relaxed) == 2 * round {
                if round % 2 == 0 { pool.shutdown() } else { drop(pool.shutdown_now()) }
            }
            match n % 4 {
                0 => pool.spawn(drops.task()),
                1 => pool.execute(drops.task()),
                2 => pool.schedule(HOUR, drops.task()),
                _ => pool.schedule_at_fixed_rate(Duration::ZERO, ms(1), drops.task()),
            }
        };
        let until_refused = || {
            all_ready.wait();
            let mut accepted = Vec::new();
            for n in 0..200 {
                match schedule(n) {
                    Ok(task) => accepted.push(task),
                    Err(error) => {
                        assert_eq!(error, ScheduleError::ShutDown);
                        break;
                    }
                }
            }
            accepted
        };
        let tasks: Vec<_> = thread::scope(|scope| {
            let callers = [(); 4].map(|()| scope.spawn(until_refused));
            callers.into_iter().flat_map(|caller| caller.join().unwrap()).collect()
        });
        assert_terminates(&pool);
        for task in &tasks {
            assert!(matches!(task.status(), Completed | Cancelled), "{task:?}");
        }
        let stats = pool.stats();
        assert_eq!((stats.pending, stats.running), (0, 0));
        assert_eq!(handled.entries().len() as u64, stats.rejected);
        assert_eq!(drops.count(), tasks.len() + handled.entries().len());
        assert_eq!(drops.count(), offered.into_inner());
    }
}
