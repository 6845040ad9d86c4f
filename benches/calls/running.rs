//! One-shots that do run.

use std::hint::black_box;
use std::time::Duration;

use criterion::Criterion;
use scheduled_pool::current;

use crate::fixtures::{HOUR, builder, in_batches, manual_pool, started, submit_and_wait, timed};

pub(crate) fn bench(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("running");
    let pool = started(builder());

    group.bench_function("execute", |b| submit_and_wait(b, || pool.execute(|| ())));
    group.bench_function("spawn", |b| submit_and_wait(b, || pool.spawn(|| ())));
    group.bench_function("execute+join", |b| b.iter(|| pool.execute(|| 1).unwrap().join()));
    group.bench_function("spawn+wait_timeout", |b| {
        b.iter(|| pool.spawn(|| ()).unwrap().wait_timeout(HOUR));
    });

    group.bench_function("fire", |b| {
        let ((pool, clock), mut random) = (manual_pool(), fastrand::Rng::with_seed(1));
        in_batches(b, |count| {
            for _ in 0..count {
                pool.schedule(Duration::from_micros(random.u64(1..1_000_000)), || ()).unwrap();
            }
            timed(|| {
                clock.jump(Duration::from_secs(1));
                clock.advance(Duration::ZERO);
            })
        });
    });

    group.bench_function("invoke_all of 100", |b| {
        b.iter(|| pool.invoke_all((0..100).map(|n| move || n), None).unwrap());
    });
    group.bench_function("invoke_any of 100", |b| {
        let tasks = (0..100).map(|n| move || Ok::<_, !>(n));
        b.iter(|| pool.invoke_any(tasks.clone(), None).unwrap());
    });

    let inside_a_task: [(_, fn()); 3] = [
        ("current::task", || drop(black_box(current::task()))),
        ("current::pool", || drop(black_box(current::pool()))),
        ("current::stop_requested", || _ = black_box(current::stop_requested())),
    ];
    for (name, call) in inside_a_task {
        group.bench_function(name, |b| {
            b.iter_custom(|count| {
                let calls = move || timed(|| (0..count).for_each(|_| call()));
                pool.execute(calls).unwrap().join().unwrap()
            });
        });
    }
}
