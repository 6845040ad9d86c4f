//! What the groups share.

use std::time::{Duration, Instant};

use criterion::Bencher;
use scheduled_pool::{Builder, ManualClock, ScheduleError, ScheduledPool, TaskHandle};

/// A delay that does not end during a benchmark.
pub(crate) const HOUR: Duration = Duration::from_secs(3600);

/// Calls that leave work behind are made this many at a time, which bounds the memory.
const BATCH: u64 = 10_000;

/// One worker, which leaves a core to the caller on all but the smallest machine.
pub(crate) fn builder() -> Builder {
    ScheduledPool::builder().workers(1).run_delayed_after_shutdown(false)
}

pub(crate) fn started(builder: Builder) -> ScheduledPool {
    let pool = builder.build().unwrap();
    pool.prestart().unwrap();
    pool
}

pub(crate) fn manual_pool() -> (ScheduledPool, ManualClock) {
    let clock = ManualClock::new();
    (started(builder().clock(clock.clone())), clock)
}

/// `batch` does that many operations, and returns how long the part to be measured took.
pub(crate) fn in_batches(bencher: &mut Bencher<'_>, mut batch: impl FnMut(u64) -> Duration) {
    bencher.iter_custom(|total| {
        (0..total).step_by(BATCH as usize).map(|done| batch(BATCH.min(total - done))).sum()
    });
}

pub(crate) fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// The time per task, from submitting a batch until all of it has ended.
pub(crate) fn submit_and_wait(
    bencher: &mut Bencher<'_>,
    submit: impl Fn() -> Result<TaskHandle<()>, ScheduleError>,
) {
    in_batches(bencher, |count| {
        timed(|| {
            let tasks: Vec<_> = (0..count).map(|_| submit().unwrap()).collect();
            // Last first, so that the caller sleeps once.
            tasks.iter().rev().for_each(TaskHandle::wait);
        })
    });
}

/// Seeded delays of one to two hours.
pub(crate) fn far_delays() -> impl FnMut() -> Duration {
    let mut random = fastrand::Rng::with_seed(1);
    move || HOUR + Duration::from_micros(random.u64(..3_600_000_000))
}
