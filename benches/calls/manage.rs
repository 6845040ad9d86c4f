//! Building, watching, resizing and stopping a pool.

use criterion::Criterion;
use scheduled_pool::ScheduledPool;

use crate::fixtures::{HOUR, builder, far_delays, in_batches, started, timed};

pub(crate) fn bench(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("manage");

    let pool = started(builder());
    // Gives the lateness histogram something to hold.
    (0..1000).for_each(|_| pool.execute(|| ()).unwrap().wait());
    group.bench_function("stats", |b| b.iter(|| pool.stats()));
    let lateness = pool.stats().lateness;
    group.bench_function("Lateness::quantile", |b| b.iter(|| lateness.quantile(0.99)));
    group.bench_function("now", |b| b.iter(|| pool.now()));

    pool.schedule(HOUR, || ()).unwrap();
    group.bench_function("set_workers up and down", |b| {
        b.iter(|| [2, 1].map(|workers| pool.set_workers(workers)));
    });

    group.bench_function("build+drop", |b| b.iter(|| builder().build()));
    group.bench_function("build+prestart+shutdown_and_wait", |b| {
        b.iter(|| started(builder()).shutdown_and_wait());
    });

    let ways_to_stop: [(_, fn(&ScheduledPool)); 2] = [
        ("shutdown, per pending task", ScheduledPool::shutdown),
        ("shutdown_now, per pending task", |pool| drop(pool.shutdown_now())),
    ];
    for (name, stop) in ways_to_stop {
        group.bench_function(name, |b| {
            let mut delay = far_delays();
            in_batches(b, |count| {
                let pool = started(builder());
                (0..count).for_each(|_| drop(pool.schedule(delay(), || ()).unwrap()));
                timed(|| stop(&pool))
            });
        });
    }
}
