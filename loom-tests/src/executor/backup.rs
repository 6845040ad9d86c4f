//! Workers that leave the next deadline to another: followers, and those that back off.

use super::*;
use crate::harness::{Latch, let_workers_rest, model};

#[test]
fn a_follower_that_arrives_after_both_watchers_have_left_takes_over() {
    model(1, || {
        let agenda = Agenda::new(Config::new(3));
        let (scheduled, ran) = (Latch::default(), Latch::default());
        unexplored(|| (0..2).for_each(|_| _ = agenda.executor().start_worker(&agenda).unwrap()));
        let_workers_rest();
        // The two are not woken until a third has polled. Then each finds earlier work that blocks.
        let (inner, latch, announce) = (agenda.clone(), ran.clone(), scheduled.opener());
        *agenda.0.before_sleep.lock().unwrap() = Some(Box::new(move || {
            inner.executor().poll_by(SOON);
            (0..2).for_each(|time| inner.schedule(time, latch.waiter()));
            announce();
        }));
        // This starts the third. At its bound, loom runs the oldest thread that can run, so the one
        // that is preempted must be the newest.
        unexplored(|| {
            let _admission = agenda.admit().unwrap();
            agenda.publish(SOON, ran.opener());
        });
        scheduled.wait();
        ran.wait();
        agenda.finish();
    });
}

/// Two workers and a distant deadline. The first to poll is turned away, and backs off.
fn with_a_worker_that_backs_off() -> Agenda {
    let agenda = Agenda::started(2);
    *agenda.0.is_busy.lock().unwrap() = true;
    unexplored(|| agenda.schedule(DISTANT, || ()));
    agenda
}

#[test]
fn a_worker_that_backs_off_takes_over_from_a_leader_that_blocks() {
    let slept_on = model(2, || {
        let (agenda, ran) = (with_a_worker_that_backs_off(), Latch::default());
        agenda.schedule(0, ran.waiter());
        agenda.schedule(SOON, ran.opener());
        ran.wait();
        let slept_on = *agenda.0.has_slept_on.lock().unwrap();
        unexplored(|| agenda.cancel(DISTANT));
        agenda.finish();
        slept_on
    });
    assert_eq!(slept_on, [false, true]);
}

#[test]
fn a_backup_gives_way_once_before_it_does_the_sources_own_work() {
    model(2, || {
        let (agenda, ran) = (Agenda::new(Config::new(1)), Latch::default());
        *agenda.0.is_busy.lock().unwrap() = true;
        agenda.0.own_steps.lock().unwrap().0 = 4;
        agenda.schedule(SOON, ran.opener());
        ran.wait();
        assert_eq!(agenda.0.own_steps.lock().unwrap().1, [true, true, false, false]);
        agenda.finish();
    });
}
