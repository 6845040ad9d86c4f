//! No task is early, and no time is out of bounds.

use std::time::{Duration, Instant};

use scheduled_pool::{Missed, Next, Repeat, Run, ScheduledPool, Status, current};

use crate::support::{HOUR, Log, PATIENCE, block_worker, manual_pool, ms, secs};

const YEAR: Duration = secs(365 * 24 * 3600);
const HUGE: [Duration; 6] = [
    Duration::from_nanos(i64::MAX as u64),
    Duration::from_nanos(u64::MAX),
    secs(u64::MAX / 1_000_000_000 + 1),
    secs(i64::MAX as u64),
    secs(u64::MAX),
    Duration::MAX,
];

/// The furthest that `step` can take the present.
fn extreme(step: fn(&Instant, Duration) -> Option<Instant>) -> Instant {
    let strides = (0..64).rev().map(|bit| secs(1 << bit));
    strides.fold(Instant::now(), |instant, stride| step(&instant, stride).unwrap_or(instant))
}

#[test]
fn no_task_is_early_by_the_system_clock() {
    let mut rng = fastrand::Rng::with_seed(1);
    for tick in [Duration::from_micros(1), Duration::from_micros(77), ms(1), ms(50), secs(1)] {
        let pool = ScheduledPool::builder().workers(2).tick(tick).build().unwrap();
        let schedule = |_| {
            let delay = Duration::from_nanos(rng.u64(..20_000_000));
            (Instant::now() + delay, pool.schedule(delay, Instant::now).unwrap())
        };
        for (deadline, timer) in Vec::from_iter((0..2_000).map(schedule)) {
            assert!(timer.join().unwrap() >= deadline, "tick {tick:?}");
        }
    }
}

#[test]
fn past_instants_keep_their_order_however_old() {
    let ((pool, clock), log) = (manual_pool(1), Log::new());
    let ages = [Duration::ZERO, Duration::from_nanos(1), HOUR, 17 * YEAR, 19 * YEAR, 900 * YEAR];
    let mut past: Vec<_> = ages.iter().filter_map(|&age| clock.now().checked_sub(age)).collect();
    past.push(extreme(Instant::checked_sub));
    let blocker = block_worker(&pool);
    for &instant in &past {
        assert_eq!(pool.schedule_at(instant, log.task(instant)).unwrap().remaining(), Some(ms(0)));
    }
    blocker.release();
    clock.advance(Duration::ZERO);
    past.sort();
    assert_eq!(log.entries(), past);
}

#[test]
fn a_century_is_exact_to_the_nanosecond() {
    let (pool, clock) = manual_pool(1);
    clock.advance(50 * YEAR);
    let timer = pool.schedule(100 * YEAR, || ()).unwrap();
    clock.advance(100 * YEAR - Duration::from_nanos(1));
    assert_eq!(timer.remaining(), Some(Duration::from_nanos(1)));
    clock.advance(Duration::from_nanos(1));
    assert_eq!(timer.status(), Status::Completed);
}

#[test]
fn a_timer_that_never_fires_can_be_brought_back() {
    let pool = ScheduledPool::new(1);
    let end_of_time = extreme(Instant::checked_add);
    for huge in HUGE {
        for timer in [pool.schedule(huge, || ()), pool.schedule_at(end_of_time, || ())] {
            let timer = timer.unwrap();
            assert!(timer.reschedule_at(end_of_time) && timer.reschedule(huge));
            pool.execute(|| ()).unwrap().wait();
            assert!(timer.remaining().unwrap() > 100 * YEAR);
            assert!(timer.reschedule_at(extreme(Instant::checked_sub)));
            assert!(timer.wait_timeout(PATIENCE));
        }
    }
}

#[test]
fn a_series_with_a_huge_wait_runs_once() {
    for huge in HUGE {
        let (pool, clock) = manual_pool(1);
        let rate = Repeat::fixed_rate(huge);
        let plans = [
            rate.clone().missed(Missed::Skip),
            rate.clone().missed(Missed::Delay),
            rate.clone().jitter(1.0),
            rate,
            Repeat::fixed_delay(huge),
            Repeat::backoff(huge, huge),
        ];
        for plan in plans {
            pool.schedule_repeating(plan.clone().first_after(huge), |_: &Run| ()).unwrap();
            pool.schedule_repeating(plan, |_: &Run| ()).unwrap();
        }
        for next in [Next::After(huge), Next::<()>::At(extreme(Instant::checked_add))] {
            let mut next = Some(next);
            let body = move |_: &Run| next.take().unwrap();
            pool.schedule_repeating(Repeat::fixed_rate(ms(1)), body).unwrap();
        }
        clock.advance(100 * YEAR);
        let stats = pool.stats();
        assert_eq!((stats.runs, stats.panics, stats.pending), (8, 0, 14), "{huge:?}");
    }
}

#[test]
fn a_series_moved_to_the_dawn_of_time_can_read_its_deadline() {
    let (pool, clock) = manual_pool(1);
    let plan = Repeat::fixed_rate(secs(1)).first_after(HOUR);
    let series = pool.schedule_repeating(plan, |run: &Run| Next::Stop(run.due())).unwrap();
    assert!(series.reschedule_at(extreme(Instant::checked_sub)));
    assert!(series.join().unwrap() <= clock.now());
}

#[test]
fn every_limit_may_be_huge() {
    for huge in HUGE {
        let pool = ScheduledPool::builder().workers(1).keep_alive(huge).build().unwrap();
        assert!(pool.schedule(ms(1), || ()).unwrap().wait_timeout(huge));
        assert!(pool.invoke_all([|| ()], Some(huge)).unwrap()[0].is_ok());
        assert_eq!(pool.invoke_any([|| Ok::<_, ()>(1)], Some(huge)).unwrap(), 1);
        drop((pool.sleep(huge), pool.timeout(huge, async {})));
        let stopper = pool.execute(move || {
            current::task().unwrap().cancel();
            current::wait_for_stop(huge)
        });
        assert!(stopper.unwrap().join().unwrap());
        pool.shutdown();
        assert!(pool.wait_terminated(huge));
    }
}
