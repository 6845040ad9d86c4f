//! The cost of one run of a series, by plan.

use std::time::Duration;

use criterion::{Bencher, Criterion};
use scheduled_pool::{Missed, Next, Repeat, Run};

use crate::fixtures::{HOUR, builder, manual_pool, started, timed};

/// So short that the next run is always due, and the worker never sleeps.
const INSTANT: Duration = Duration::from_nanos(1);

fn per_run(
    bencher: &mut Bencher<'_>,
    plan: &Repeat,
    next: impl Fn(&Run) -> Next<()> + Copy + Send + 'static,
) {
    let pool = started(builder());
    bencher.iter_custom(|runs| {
        let body =
            move |run: &Run| if run.number() + 1 < runs { next(run) } else { Next::Stop(()) };
        timed(|| pool.schedule_repeating(plan.clone(), body).unwrap().join().unwrap())
    });
}

pub(crate) fn bench(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("repeat");
    let rate = Repeat::fixed_rate(INSTANT);

    for (name, plan) in [
        ("fixed_rate, Burst", rate.clone()),
        ("fixed_rate, Skip", rate.clone().missed(Missed::Skip)),
        ("fixed_rate, Delay", rate.clone().missed(Missed::Delay)),
        ("fixed_rate, jitter", rate.clone().jitter(0.5)),
        ("fixed_rate, survive_panics", rate.clone().survive_panics()),
        ("fixed_delay", Repeat::fixed_delay(INSTANT)),
        ("backoff", Repeat::backoff(INSTANT, 4 * INSTANT)),
    ] {
        group.bench_function(name, |b| per_run(b, &plan, |_| Next::Continue));
    }
    group.bench_function("Next::After", |b| per_run(b, &rate, |_| Next::After(INSTANT)));
    group.bench_function("Next::At", |b| per_run(b, &rate, |run| Next::At(run.due())));

    let pool = started(builder());
    group.bench_function("schedule_at_fixed_rate+cancel", |b| {
        b.iter(|| pool.schedule_at_fixed_rate(HOUR, HOUR, || ()).unwrap().cancel());
    });
    group.bench_function("schedule_with_fixed_delay+cancel", |b| {
        b.iter(|| pool.schedule_with_fixed_delay(HOUR, HOUR, || ()).unwrap().cancel());
    });

    let distant = Repeat::fixed_rate(HOUR).first_after(HOUR);
    group.bench_function("add_job+cancel", |b| {
        b.iter(|| pool.add_job("job", distant.clone(), |_| Ok(())).unwrap().cancel());
    });
    let job = pool.add_job("job", distant, |_| Ok(())).unwrap();
    group.bench_function("Job::pause+resume", |b| b.iter(|| [job.pause(), job.resume()]));
    group.bench_function("Job::stats", |b| b.iter(|| job.stats()));

    group.bench_function("ManualClock::advance, per deadline", |b| {
        let ((pool, clock), period) = (manual_pool(), Duration::from_millis(1));
        pool.schedule_at_fixed_rate(period, period, || ()).unwrap();
        b.iter_custom(|runs| timed(|| clock.advance(Duration::from_millis(runs))));
    });
}
