//! Workers that start, fail to start, retire and close, against work that needs one.

use std::sync::atomic::AtomicBool;

use executor_core::Pool;

use super::*;
use crate::harness::{Latch, model, race};

#[test]
fn two_first_callers_start_one_worker() {
    model(2, || {
        let agenda = Agenda::new(Config::new(1));
        let start = || {
            let _admission = agenda.executor().admit(&agenda).unwrap();
            assert!(agenda.executor().has_worker());
        };
        race(start, start);
        assert_eq!(agenda.executor().worker_counts(), (1, 1));
        agenda.finish();
    });
}

#[test]
fn a_caller_does_not_rely_on_a_start_that_fails() {
    model(2, || {
        let has_failed = AtomicBool::new(false);
        let fail_once = move |start| match has_failed.swap(true, Relaxed) {
            true => start_worker(start),
            false => Err(io::Error::other("no thread")),
        };
        let agenda = Agenda::with_factory(Config::new(1), Box::new(fail_once));
        let start = || {
            let is_ok = agenda.executor().admit(&agenda).is_ok();
            assert!(!is_ok || agenda.executor().has_worker());
            is_ok
        };
        assert_ne!(race(start, start), (false, false));
        agenda.finish();
    });
}

#[test]
fn work_that_races_the_last_workers_retirement_gets_a_thread() {
    model(3, || {
        let (agenda, ran) = (Agenda::new(short_lived(1)), Latch::default());
        agenda.executor().start_worker(&agenda).unwrap();
        agenda.spawn(ran.opener());
        ran.wait();
        // The worker leaves by itself.
        join_workers();
        assert!(!agenda.executor().has_worker());
    });
}

#[test]
fn admitted_work_keeps_the_last_worker_if_no_other_can_start() {
    let admitted = model(3, || {
        let has_started = AtomicBool::new(false);
        let only_once = move |start| match has_started.swap(true, Relaxed) {
            false => start_worker(start),
            true => Err(io::Error::other("no thread")),
        };
        let agenda = Agenda::with_factory(short_lived(1), Box::new(only_once));
        agenda.executor().start_worker(&agenda).unwrap();
        let Ok(admission) = agenda.admit() else { return false };
        let ran = Latch::default();
        agenda.executor().spawn(Box::new(ran.opener()));
        drop(admission);
        ran.wait();
        true
    });
    assert_eq!(admitted, [false, true]);
}

#[test]
fn a_pool_of_zero_workers_runs_a_job_that_races_its_threads_exit() {
    model(2, || {
        let (pool, runs) = (Pool::new(0), Plain::default());
        for job in 1..=2 {
            pool.spawn(runs.raiser()).unwrap();
            pool.wait_idle();
            assert_eq!(runs.get(), job);
        }
    });
}

#[test]
fn a_worker_that_stays_for_one_timer_leaves_when_that_is_cancelled() {
    model(3, || {
        let agenda = Agenda::new(short_lived(1));
        agenda.schedule(DISTANT, || ());
        agenda.cancel(DISTANT);
        join_workers();
        assert!(!agenda.executor().has_worker());
    });
}

#[test]
fn a_surplus_worker_leaves_and_the_other_runs_the_work() {
    model(2, || {
        let (agenda, ran) = (Agenda::started(2), Latch::default());
        agenda.schedule(SOON, ran.opener());
        agenda.executor().resize(1);
        ran.wait();
        agenda.finish();
    });
}

#[test]
fn a_surplus_worker_leaves_its_jobs_to_the_other() {
    model(2, || {
        let (agenda, ran) = (Agenda::started(2), Latch::default());
        let (inner, job) = (agenda.clone(), ran.opener());
        agenda.spawn(move || {
            inner.executor().resize(1);
            inner.spawn(job);
        });
        ran.wait();
        agenda.finish();
    });
}

#[test]
fn resizing_to_zero_lets_a_sleeping_worker_leave() {
    model(3, || {
        let agenda = Agenda::started(1);
        agenda.executor().resize(0);
        join_workers();
        assert_eq!(agenda.executor().worker_counts(), (0, 1));
    });
}

#[test]
fn closing_terminates_once_after_the_last_job() {
    model(1, || {
        let agenda = Agenda::started(2);
        let terminations = agenda.0.terminations.clone();
        agenda.spawn(move || assert_eq!(terminations.get(), 0));
        agenda.close();
    });
}

#[test]
fn cancelling_the_last_timer_races_closing_to_termination() {
    model(2, || {
        let agenda = Agenda::new(Config::new(1));
        agenda.schedule(DISTANT, || ());
        race(|| agenda.executor().close(&agenda), || agenda.cancel(DISTANT));
        join_workers();
        assert_eq!(agenda.0.terminations.get(), 1);
    });
}

#[test]
fn a_job_that_races_termination_is_dropped() {
    model(3, || {
        let (agenda, job) = (Agenda::new(Config::new(1)), Plain::default().raiser());
        let live = Token::live();
        race(|| agenda.executor().spawn(Box::new(job)), || agenda.executor().close(&agenda));
        assert_eq!(Token::live(), live - 1);
    });
}

#[test]
fn work_that_races_a_second_workers_retirement_does_not_wait_for_the_busy_first() {
    model(2, || {
        let (agenda, started, ran) =
            (Agenda::new(short_lived(2)), Latch::default(), Latch::default());
        let (start, wait) = (started.opener(), ran.waiter());
        unexplored(|| {
            agenda.spawn(move || _ = (start(), wait()));
            started.wait();
        });
        agenda.executor().start_worker(&agenda).unwrap();
        let admission = agenda.admit().unwrap();
        agenda.publish(0, ran.opener());
        // Dropped first, so that it cannot rely on the fence in `poll_by`.
        drop(admission);
        agenda.executor().poll_by(0);
        ran.wait();
        agenda.finish();
    });
}
