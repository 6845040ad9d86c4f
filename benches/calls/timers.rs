//! Timers that never fire: the caller's side of a timeout.

use std::hint::black_box;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion};

use crate::fixtures::{HOUR, builder, far_delays, started};

pub(crate) fn bench(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("timers");
    let pool = started(builder());
    let far = || pool.schedule(HOUR, || ()).unwrap();

    group.bench_function("schedule+cancel", |b| b.iter(|| far().cancel()));
    group.bench_function("schedule+cancel, 1 KiB closure", |b| {
        let state = [0_u8; 1024];
        b.iter(|| pool.schedule(HOUR, move || black_box(state).len()).unwrap().cancel());
    });
    group.bench_function("schedule_at+cancel", |b| {
        let deadline = pool.now() + HOUR;
        b.iter(|| pool.schedule_at(deadline, || ()).unwrap().cancel());
    });
    group.bench_function("cancel_on_drop", |b| b.iter(|| far().cancel_on_drop()));

    let task = far();
    group.bench_function("reschedule later", |b| b.iter(|| task.reschedule(HOUR)));
    group.bench_function("reschedule_at earlier", |b| {
        let mut deadline = pool.now() + HOUR;
        b.iter(|| {
            deadline -= Duration::from_nanos(1);
            task.reschedule_at(deadline)
        });
    });
    group.bench_function("status", |b| b.iter(|| task.status()));
    group.bench_function("remaining", |b| b.iter(|| task.remaining()));
    group.bench_function("task_ref", |b| b.iter(|| task.task_ref()));

    for pending in [1_000, 1_000_000] {
        // Filled on first use, so that a filter can skip it.
        let (mut tasks, mut delay, mut random) =
            (vec![], far_delays(), fastrand::Rng::with_seed(2));
        group.bench_function(BenchmarkId::new("replace a random one of", pending), |b| {
            let mut schedule = || pool.schedule(delay(), || ()).unwrap().cancel_on_drop();
            tasks.resize_with(pending, &mut schedule);
            b.iter(|| tasks[random.usize(..pending)] = schedule());
        });
        group.bench_function(BenchmarkId::new("reschedule a random one of", pending), |b| {
            tasks.resize_with(pending, || pool.schedule(delay(), || ()).unwrap().cancel_on_drop());
            b.iter(|| tasks[random.usize(..pending)].reschedule(delay()));
        });
    }
}
