//! The two lower crates, each on its own.

use std::time::{Duration, Instant};

use criterion::{BenchmarkId, Criterion};
use timer_wheel::{Driver, Wheel};

use crate::fixtures::{HOUR, in_batches, timed};

pub(crate) fn wheel(criterion: &mut Criterion) {
    // In nanoseconds.
    const TICK: u64 = 1_000_000;
    const SPAN: u64 = 30_000 * TICK;

    let mut group = criterion.benchmark_group("wheel");
    let mut random = fastrand::Rng::with_seed(1);
    for len in [1_000, 1_000_000] {
        let mut wheel = Wheel::new(TICK);
        let mut keys: Vec<_> = (0..len).map(|_| wheel.insert(random.u64(..SPAN), ())).collect();

        group.bench_function(BenchmarkId::new("cancel+insert", len), |b| {
            b.iter(|| {
                let key = &mut keys[random.usize(..len)];
                wheel.cancel(*key).unwrap();
                *key = wheel.insert(random.u64(..SPAN), ());
            });
        });
        group.bench_function(BenchmarkId::new("reschedule", len), |b| {
            b.iter(|| wheel.reschedule(keys[random.usize(..len)], random.u64(..SPAN)));
        });
        group.bench_function(BenchmarkId::new("next_deadline+pop+insert", len), |b| {
            b.iter(|| {
                // The benchmarks above leave hints behind, which can make `next_deadline` early.
                loop {
                    let now = wheel.next_deadline().unwrap();
                    if wheel.pop(now).is_some() {
                        break wheel.insert(now + random.u64(..SPAN), ());
                    }
                }
            });
        });
    }
}

pub(crate) fn driver(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("driver");
    let (driver, expired) = Driver::start(Duration::from_millis(1)).unwrap();

    group.bench_function("insert+cancel", |b| b.iter(|| driver.insert(HOUR, ()).unwrap().cancel()));
    group.bench_function("insert_at+cancel", |b| {
        let deadline = Instant::now() + HOUR;
        b.iter(|| driver.insert_at(deadline, ()).unwrap().cancel());
    });
    let delivery = driver.insert(HOUR, ()).unwrap();
    group.bench_function("reschedule", |b| b.iter(|| delivery.reschedule(HOUR)));
    group.bench_function("insert+receive", |b| {
        in_batches(b, |count| {
            timed(|| {
                (0..count).for_each(|_| drop(driver.insert(Duration::ZERO, ()).unwrap()));
                (0..count).for_each(|_| expired.recv().unwrap());
            })
        });
    });
}

pub(crate) fn executor(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("executor");
    for workers in [1, 2] {
        let pool = executor_core::Pool::new(workers);
        let spawn_all = |pool: &executor_core::Pool, count| {
            (0..count).for_each(|_| pool.spawn(|| ()).unwrap());
        };
        group.bench_function(BenchmarkId::new("spawn from outside", workers), |b| {
            in_batches(b, |count| {
                timed(|| {
                    spawn_all(&pool, count);
                    pool.wait_idle();
                })
            });
        });
        group.bench_function(BenchmarkId::new("spawn from a worker", workers), |b| {
            in_batches(b, |count| {
                let inside = pool.clone();
                timed(|| {
                    pool.spawn(move || spawn_all(&inside, count)).unwrap();
                    pool.wait_idle();
                })
            });
        });
    }
}
