//! What each hook and the cap add, against a pool that has none.

use std::panic::resume_unwind;

use criterion::{BenchmarkId, Criterion};
use scheduled_pool::Invocation;

use crate::fixtures::{HOUR, builder, started, submit_and_wait};

pub(crate) fn bench(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("hooks");

    for (name, builder) in [
        ("none", builder()),
        ("max_tasks", builder().max_tasks(1_000_000)),
        ("decorate", builder().decorate(|_| |run: Invocation<'_>| run.call())),
        ("on_rejected", builder().on_rejected(|_, error| Err(error))),
        ("on_panic", builder().on_panic(|_, _| ())),
        ("on_terminated", builder().on_terminated(|| ())),
        ("thread_factory", builder().thread_factory(|start| start.spawn())),
        ("keep_alive", builder().keep_alive(HOUR)),
    ] {
        let pool = started(builder);
        group.bench_function(BenchmarkId::new("schedule+cancel", name), |b| {
            b.iter(|| pool.schedule(HOUR, || ()).unwrap().cancel());
        });
        group.bench_function(BenchmarkId::new("execute", name), |b| {
            submit_and_wait(b, || pool.execute(|| ()));
        });
    }

    let run_on_caller = builder().on_rejected(|task, _| {
        task.run();
        Ok(())
    });
    for (name, builder) in [("none", builder()), ("on_rejected runs it", run_on_caller)] {
        let pool = started(builder.max_tasks(1));
        pool.schedule(HOUR, || ()).unwrap();
        group.bench_function(BenchmarkId::new("full", name), |b| b.iter(|| pool.execute(|| ())));
    }

    for (name, builder) in [("none", builder()), ("on_panic", builder().on_panic(|_, _| ()))] {
        let pool = started(builder);
        group.bench_function(BenchmarkId::new("panic", name), |b| {
            // Unlike `panic!`, this prints nothing.
            submit_and_wait(b, || pool.execute(|| resume_unwind(Box::new(()))));
        });
    }
}
