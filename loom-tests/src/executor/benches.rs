//! Workers that leave the next deadline to another: followers, and those that stand by.

use super::*;
use crate::harness::{Latch, let_workers_rest, model};

#[test]
fn a_follower_that_sits_down_after_both_watchers_have_left_takes_over() {
    model(1, || {
        let agenda = Agenda::staffed(3);
        let [gate, scheduled, ran] = [(); 3].map(|()| Latch::default());
        let (inner, wait, announce, run) =
            (agenda.clone(), gate.waiter(), scheduled.opener(), ran.opener());
        // One worker is held here until the other two have taken the seats.
        unexplored(|| {
            agenda.spawn(move || {
                wait();
                inner.schedule(SOON, run);
                announce();
            });
        });
        let_workers_rest();
        gate.open();
        scheduled.wait();
        agenda.schedule(0, ran.waiter());
        agenda.schedule(1, ran.waiter());
        ran.wait();
        agenda.finish();
    });
}

/// Two workers and a distant deadline. The first to poll is turned away, and naps.
fn with_a_napping_worker() -> Agenda {
    let agenda = Agenda::staffed(2);
    *agenda.0.is_busy.lock().unwrap() = true;
    unexplored(|| agenda.schedule(DISTANT, || ()));
    agenda
}

#[test]
fn a_worker_that_stands_by_takes_over_from_a_leader_that_blocks() {
    let stood_by = model(2, || {
        let (agenda, ran) = (with_a_napping_worker(), Latch::default());
        agenda.schedule(0, ran.waiter());
        agenda.schedule(SOON, ran.opener());
        ran.wait();
        let stood_by = *agenda.0.has_stood_by.lock().unwrap();
        unexplored(|| agenda.cancel(DISTANT));
        agenda.finish();
        stood_by
    });
    assert_eq!(stood_by, [false, true]);
}
