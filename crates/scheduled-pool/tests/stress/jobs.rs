//! A round on one job: callers steer it from all sides, and retry and tick in between.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use scheduled_pool::{Job, Repeat, Run, ScheduledPool, Status};

use crate::caller::block_on;

const CALLERS: usize = 4;
const CALLS: usize = 60;
const PERIOD: Duration = Duration::from_micros(100);
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Default)]
struct Runs {
    is_running: AtomicBool,
    started: AtomicU64,
}

fn random_plan(rng: &mut Rng) -> Repeat {
    match rng.u8(..4) {
        0 => Repeat::fixed_rate(PERIOD),
        1 => Repeat::backoff(PERIOD, 4 * PERIOD),
        #[cfg(feature = "cron")]
        2 => Repeat::cron("* * * * * *", "UTC").unwrap(),
        _ => Repeat::fixed_delay(HOUR),
    }
}

/// Returns how many runs the job made.
pub(crate) fn play_round(rng: &mut Rng) -> u64 {
    let builder = ScheduledPool::builder().workers(rng.usize(1..4)).tick(PERIOD / 5);
    let pool = builder.on_error(|_, _| ()).build().unwrap();
    let runs = Arc::new(Runs::default());
    let witness = Arc::clone(&runs);
    let body = move |run: &Run| {
        assert!(!witness.is_running.swap(true, SeqCst), "two runs overlap");
        assert_eq!(witness.started.fetch_add(1, SeqCst), run.number());
        witness.is_running.store(false, SeqCst);
        if run.number().is_multiple_of(2) { Ok(()) } else { Err("an odd run".into()) }
    };
    let job = pool.add_job("job", random_plan(rng), body).unwrap();
    thread::scope(|scope| {
        for mut rng in [(); CALLERS].map(|()| rng.fork()) {
            let (pool, job, runs) = (&pool, &job, &runs);
            scope.spawn(move || (0..CALLS).for_each(|_| call(pool, job, runs, &mut rng)));
        }
    });
    if rng.bool() {
        assert!(job.cancel());
    }
    pool.shutdown_and_wait();

    let (stats, started) = (job.stats(), runs.started.load(SeqCst));
    assert_eq!((stats.runs, stats.errors), (started, started / 2));
    assert_eq!((job.task_ref().status(), pool.jobs().len()), (Status::Cancelled, 0));
    assert_eq!(Arc::strong_count(&runs), 1, "the job's closure was not dropped");
    started
}

fn call(pool: &ScheduledPool, job: &Job, runs: &Runs, rng: &mut Rng) {
    match rng.u8(..40) {
        0..10 => _ = job.pause(),
        10..20 => _ = job.resume(),
        20..30 => assert!(job.task_ref().reschedule(if rng.bool() { PERIOD } else { HOUR })),
        30..35 => assert!(job.stats().runs <= runs.started.load(SeqCst)),
        35..38 => {
            // The watchdog ends a wait for a run that was lost or put off.
            let before = runs.started.load(SeqCst);
            assert!(job.run_now());
            while runs.started.load(SeqCst) == before {
                thread::yield_now();
            }
        }
        38 => {
            let (plan, attempts) = (Repeat::fixed_delay(PERIOD / 10), NonZeroU32::new(3).unwrap());
            let retry = pool.retry(plan, attempts, |run| Err::<(), _>(run.number())).unwrap();
            assert_eq!(retry.join().unwrap(), Err(2));
        }
        _ => {
            let mut interval = pool.clock().interval(Repeat::fixed_rate(PERIOD)).unwrap();
            let [first, second] = [(); 2].map(|()| block_on(interval.tick()).due());
            assert!(second == first + PERIOD && second <= pool.now());
        }
    }
}
