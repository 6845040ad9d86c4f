//! Models of the whole pool: the facade, the wheel and the executor together, on a manual clock.

mod admission;
mod clock;
mod shutdown;
mod tasks;

use std::time::Duration;

use scheduled_pool::{Builder, ManualClock, ScheduledPool, Status, TaskHandle};

use crate::harness::*;

const SECOND: Duration = Duration::from_secs(1);

fn builder(clock: &ManualClock) -> Builder {
    // The pool keeps its factory, so the token shows that the pool is freed.
    let token = Token::new();
    ScheduledPool::builder().workers(1).clock(clock.clone()).thread_factory(move |start| {
        token.touch();
        start_worker(start)
    })
}

/// Builds the pool, and lets its workers start and go to sleep.
fn at_rest(builder: Builder) -> ScheduledPool {
    let pool = builder.build().unwrap();
    unexplored(|| pool.prestart().unwrap());
    let_workers_rest();
    pool
}

fn pool() -> (ScheduledPool, ManualClock) {
    let clock = ManualClock::new();
    (at_rest(builder(&clock)), clock)
}

/// Checks that a pool which has been shut down terminates, with every task accounted for.
fn assert_terminates(pool: &ScheduledPool) {
    assert!(pool.wait_terminated(Duration::MAX));
    join_workers();
    let stats = pool.stats();
    assert_eq!((stats.pending, stats.running, stats.workers), (0, 0, 0));
}

/// For models that are not about shutting down.
fn finish(pool: ScheduledPool) {
    unexplored(|| {
        pool.shutdown_now();
        join_workers();
        assert!(pool.is_terminated());
    });
}
