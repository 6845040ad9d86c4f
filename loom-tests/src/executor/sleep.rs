//! New work against workers that are going to sleep, or getting up.

use executor_core::Pool;

use super::*;
use crate::harness::{Latch, model, race};

#[test]
fn a_spawned_job_wakes_a_worker_that_is_going_to_sleep() {
    model(3, || {
        let (agenda, ran) = (Agenda::started(1), Latch::default());
        agenda.spawn(ran.opener());
        ran.wait();
        agenda.finish();
    });
}

#[test]
fn each_job_wakes_the_worker_again() {
    model(2, || {
        let agenda = Agenda::started(1);
        for ran in [Latch::default(), Latch::default()] {
            agenda.spawn(ran.opener());
            ran.wait();
        }
        agenda.finish();
    });
}

#[test]
fn an_earlier_deadline_wakes_the_leader() {
    model(3, || {
        let (agenda, ran) = (Agenda::started(1), Latch::default());
        agenda.schedule(DISTANT, || ());
        agenda.schedule(SOON, ran.opener());
        ran.wait();
        unexplored(|| agenda.cancel(DISTANT));
        agenda.finish();
    });
}

#[test]
fn two_callers_that_notify_one_sleeper_both_get_their_work_run() {
    model(2, || {
        let (agenda, first, second) = (Agenda::started(1), Latch::default(), Latch::default());
        race(|| agenda.schedule(0, first.opener()), || agenda.schedule(1, second.opener()));
        first.wait();
        second.wait();
        agenda.finish();
    });
}

/// Checks that work which blocks, and the work that it waits for, get a worker each.
fn runs_beside_blocked_work(submit: fn(&Agenda, Job, Job)) {
    let (agenda, second_ran) = (Agenda::started(2), Latch::default());
    submit(&agenda, Box::new(second_ran.waiter()), Box::new(second_ran.opener()));
    second_ran.wait();
    agenda.finish();
}

#[test]
fn a_leader_that_blocks_hands_over_due_work() {
    model(2, || {
        runs_beside_blocked_work(|agenda, blocks, unblocks| {
            agenda.schedule(0, blocks);
            agenda.schedule(1, unblocks);
        });
    });
}

#[test]
fn a_leader_that_blocks_hands_over_the_next_deadline() {
    model(2, || {
        runs_beside_blocked_work(|agenda, blocks, unblocks| {
            agenda.schedule(0, blocks);
            agenda.schedule(SOON, unblocks);
        });
    });
}

#[test]
fn two_jobs_wake_two_workers() {
    model(2, || {
        runs_beside_blocked_work(|agenda, blocks, unblocks| {
            agenda.spawn(blocks);
            agenda.spawn(unblocks);
        });
    });
}

#[test]
fn a_job_that_is_taken_in_a_batch_is_stolen_from_a_blocked_worker() {
    model(2, || {
        runs_beside_blocked_work(|agenda, blocks, unblocks| {
            // A worker that comes straight from another job has no wake-up to pass on.
            let (started, gate) = (Latch::default(), Latch::default());
            let (start, wait) = (started.opener(), gate.waiter());
            unexplored(|| {
                agenda.spawn(move || _ = (start(), wait()));
                started.wait();
            });
            agenda.spawn(blocks);
            agenda.spawn(unblocks);
            gate.open();
        });
    });
}

#[test]
fn a_job_on_a_workers_own_queue_is_stolen_by_one_that_is_going_to_sleep() {
    model(2, || {
        runs_beside_blocked_work(|agenda, blocks, unblocks| {
            let inner = agenda.clone();
            agenda.spawn(move || {
                inner.spawn(unblocks);
                blocks();
            });
        });
    });
}

#[test]
fn an_idle_pool_shows_what_its_jobs_did() {
    model(3, || {
        let (pool, runs) = (Pool::new(1), Plain::default());
        pool.spawn(runs.raiser()).unwrap();
        pool.wait_idle();
        assert_eq!(runs.get(), 1);
    });
}
