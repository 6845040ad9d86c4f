//! A pool that is below its size, against work that blocks until other work has run.

use std::sync::atomic::AtomicUsize;

use super::*;
use crate::harness::{Latch, model, race};

/// Adds work behind the back of admission, as if the workers started for it had since exited.
fn add_unadmitted(agenda: &Agenda, time: u64, job: impl FnOnce() + Send + 'static) {
    agenda.0.unfinished.fetch_add(1, Relaxed);
    agenda.publish(time, job);
}

#[test]
fn a_worker_that_blocks_as_the_other_exits_is_not_left_alone() {
    model(2, || {
        let (agenda, ran) = (Agenda::new(short_lived(2)), Latch::default());
        add_unadmitted(&agenda, DISTANT, || ());
        unexplored(|| (0..2).for_each(|_| _ = agenda.executor().start_worker(&agenda).unwrap()));
        // The second piece falls due only once the first has started.
        let (inner, wait, open) = (agenda.clone(), ran.waiter(), ran.opener());
        add_unadmitted(&agenda, 0, move || {
            add_unadmitted(&inner, 1, open);
            inner.executor().poll_by(1);
            wait();
        });
        agenda.executor().poll_by(0);
        ran.wait();
        unexplored(|| agenda.cancel(DISTANT));
        agenda.finish();
    });
}

#[test]
fn a_failed_start_is_tried_again_before_the_next_run() {
    model(1, || {
        let calls = AtomicUsize::new(0);
        let fail_second = move |start| match calls.fetch_add(1, Relaxed) {
            1 => Err(io::Error::other("no thread")),
            _ => start_worker(start),
        };
        let agenda = Agenda::with_factory(Config::new(2), Box::new(fail_second));
        let (scheduled, ran) = (Latch::default(), Latch::default());
        agenda.schedule(0, scheduled.waiter());
        agenda.schedule(2, ran.opener());
        add_unadmitted(&agenda, 1, ran.waiter());
        scheduled.open();
        ran.wait();
        agenda.finish();
    });
}

#[test]
fn work_that_races_a_raise_of_the_size_gets_the_new_worker() {
    model(2, || {
        let (agenda, started, ran) = (Agenda::started(1), Latch::default(), Latch::default());
        let (start, wait) = (started.opener(), ran.waiter());
        unexplored(|| {
            agenda.schedule(0, move || _ = (start(), wait()));
            started.wait();
        });
        let raise = || {
            agenda.executor().resize(2);
            if agenda.is_due() {
                agenda.executor().start_worker(&agenda).unwrap();
            }
        };
        race(|| agenda.schedule(1, ran.opener()), raise);
        ran.wait();
        agenda.finish();
    });
}
