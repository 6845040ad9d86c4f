//! Sleeping, timing out and awaiting.

use std::future::{pending, ready};
use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use criterion::Criterion;
use scheduled_pool::Repeat;

use crate::fixtures::{HOUR, builder, started};

/// Polls once, which registers a waker unless the future is ready, and drops it.
fn is_ready(future: impl Future) -> bool {
    pin!(future).poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

pub(crate) fn bench(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("futures");
    let pool = started(builder());

    group.bench_function("sleep+drop", |b| b.iter(|| pool.sleep(HOUR)));
    group.bench_function("sleep+poll+drop", |b| b.iter(|| is_ready(pool.sleep(HOUR))));
    let mut sleep = pool.sleep(HOUR);
    group.bench_function("poll a sleep again", |b| b.iter(|| is_ready(&mut sleep)));
    group.bench_function("Sleep::reset", |b| b.iter(|| sleep.reset(HOUR)));
    group.bench_function("timeout, ready at once", |b| {
        b.iter(|| is_ready(pool.timeout(HOUR, ready(()))));
    });
    group.bench_function("timeout+poll+drop", |b| {
        b.iter(|| is_ready(pool.timeout(HOUR, pending::<()>())));
    });

    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    group
        .bench_function("await a task", |b| b.iter(|| runtime.block_on(pool.spawn(|| 1).unwrap())));
    group.bench_function("await a zero sleep", |b| {
        b.iter(|| runtime.block_on(pool.sleep(Duration::ZERO)));
    });
    group.bench_function("await a sleep of 1 µs", |b| {
        b.iter(|| runtime.block_on(pool.sleep(Duration::from_micros(1))));
    });
    group.bench_function("await a zero timeout", |b| {
        b.iter(|| runtime.block_on(pool.timeout(Duration::ZERO, pending::<()>())));
    });
    let mut overdue = pool.clock().interval(Repeat::fixed_rate(Duration::from_nanos(1))).unwrap();
    group.bench_function("tick an interval that is due", |b| b.iter(|| is_ready(overdue.tick())));
}
