//! No task is early or overlooked, and no time is out of bounds.

use std::hint::spin_loop;
use std::time::{Duration, Instant};

use scheduled_pool::{ManualClock, Missed, Next, Repeat, Run, ScheduledPool, Status, current};

use crate::common::{Kind, NANOSECOND, YEAR, join, start_times};
use crate::support::{
    DropCounter, HOUR, Log, PATIENCE, block_worker, build_manual, manual_pool, ms, secs,
};

const HUGE: [Duration; 6] = [
    Duration::from_nanos(i64::MAX as u64),
    Duration::from_nanos(u64::MAX),
    secs(u64::MAX / 1_000_000_000 + 1),
    secs(i64::MAX as u64),
    secs(u64::MAX),
    Duration::MAX,
];
const TICKS: [Duration; 3] = [Duration::from_micros(1), ms(1), secs(1)];

#[test]
fn no_kind_of_task_starts_a_nanosecond_early() {
    let nanosecond = Duration::from_nanos(1);
    for kind in Kind::ALL {
        let (pool, clock) = manual_pool(1);
        let (times, record) = start_times(&clock);
        let task = kind.schedule(&pool, ms(12), HOUR, record).unwrap();
        clock.advance(ms(12) - nanosecond);
        assert_eq!(times.entries(), [], "{kind:?}");
        clock.advance(nanosecond);
        assert_eq!(times.entries(), [12], "{kind:?}");
        assert_eq!(task.status() == Status::Completed, kind == Kind::Once);
    }
}

#[test]
fn new_earliest_task_cuts_the_wait_short() {
    let pool = ScheduledPool::new(1);
    let distant = pool.schedule(HOUR, || ()).unwrap().cancel_on_drop();
    for round in 0..20 {
        assert_eq!(join(pool.schedule(ms(1), move || round).unwrap()).unwrap(), round);
    }
    assert_eq!(distant.status(), Status::Pending);
}

#[test]
fn only_the_due_task_runs_beside_one_of_maximal_delay() {
    for (due, distant) in Kind::ALL.into_iter().flat_map(|a| Kind::ALL.map(|b| (a, b))) {
        let (pool, clock) = manual_pool(1);
        let log = Log::new();
        let blocker = block_worker(&pool);
        due.schedule(&pool, ms(0), Duration::MAX, log.task("due")).unwrap();
        clock.jump(ms(1));
        let never = distant.schedule(&pool, Duration::MAX, ms(1), log.task("never")).unwrap();
        blocker.release();
        clock.advance(HOUR * 24 * 365 * 200);
        assert_eq!(log.entries(), ["due"], "{due:?} beside {distant:?}");
        assert!(never.cancel());
    }
}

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
    for age in [Duration::ZERO, 50 * YEAR] {
        let (pool, clock) = manual_pool(1);
        clock.advance(age);
        let (times, record) = start_times(&clock);
        let timer = pool.schedule(100 * YEAR, record).unwrap();
        clock.advance(100 * YEAR - NANOSECOND);
        assert_eq!(timer.remaining(), Some(NANOSECOND));
        clock.advance(NANOSECOND);
        assert_eq!(timer.status(), Status::Completed);
        assert_eq!(times.entries(), [(100 * YEAR).as_millis()]);
    }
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

fn pool_with_tick(tick: Duration) -> (ScheduledPool, ManualClock) {
    build_manual(ScheduledPool::builder().workers(1).tick(tick))
}

/// Every power of two, so every level's span at any tick, and then some. Levels start on multiples
/// of their spans, counted from the making of the clock.
fn spans(bits: std::ops::Range<u32>) -> impl Iterator<Item = Duration> {
    bits.map(|bit| Duration::from_nanos(1 << bit))
}

#[test]
fn a_short_series_crosses_each_level_beneath_a_far_timer() {
    for tick in TICKS {
        let ((pool, clock), drops) = (pool_with_tick(tick), DropCounter::new());
        let start = clock.now();
        let far = pool.schedule(100 * YEAR, drops.task()).unwrap();
        for boundary in spans(9..62) {
            let period = (boundary / 16).min(tick);
            let first = start + boundary - 3 * period;
            clock.advance(first - clock.now());
            let (runs, time) = (Log::new(), clock.clone());
            let log = runs.clone();
            let body = move |_: &Run| log.push(time.now());
            let series = pool.schedule_repeating(Repeat::fixed_rate(period), body).unwrap();
            clock.advance(6 * period);
            assert!(series.cancel());
            assert_eq!(runs.entries(), Vec::from_iter((0..=6).map(|n| first + n * period)));
        }
        assert_eq!(far.remaining(), Some(start + 100 * YEAR - clock.now()));
        clock.advance(30 * YEAR);
        assert_eq!((far.status(), drops.count()), (Status::Completed, 1));
    }
}

#[test]
fn delays_around_each_span_fire_neither_a_turn_early_nor_late() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (tick, offset_bits) in
        TICKS.into_iter().flat_map(|tick| (0..15).map(move |n| (tick, 4 * n)))
    {
        let (pool, clock) = pool_with_tick(tick);
        clock.advance(Duration::from_nanos(rng.u64(..1 << offset_bits)));
        let around = |span: Duration| {
            let nearby = [span.saturating_sub(tick), span - NANOSECOND, span, span + NANOSECOND];
            nearby.into_iter().chain([span + tick, (span * 5 / 2).min(100 * YEAR)])
        };
        let schedule = |delay| {
            let time = clock.clone();
            (clock.now() + delay, pool.schedule(delay, move || time.now()).unwrap())
        };
        let timers: Vec<_> = spans(1..62).flat_map(around).map(schedule).collect();
        clock.advance(100 * YEAR);
        for (deadline, timer) in timers {
            assert_eq!(timer.status(), Status::Completed);
            assert_eq!(timer.join().unwrap(), deadline, "tick {tick:?}");
        }
    }
}

#[test]
fn delays_too_long_to_represent_never_fire() {
    let ((pool, clock), drops) = (manual_pool(1), DropCounter::new());
    let delays = [secs(u64::MAX / 10), Duration::MAX];
    let timers = delays.map(|delay| pool.schedule(delay, drops.task()).unwrap());
    clock.advance(Duration::MAX);
    assert_eq!((pool.stats().pending, drops.count()), (2, 0));
    assert!(timers.iter().all(|timer| timer.cancel()));
    assert_eq!((pool.stats().runs, drops.count()), (0, 2));
}

#[test]
fn an_empty_pool_is_left_for_years() {
    let ((pool, clock), drops) = (manual_pool(1), DropCounter::new());
    pool.execute(|| ()).unwrap().wait();
    clock.jump(7 * YEAR);
    let timer = pool.schedule(secs(10), drops.task()).unwrap();
    clock.advance(secs(10) - NANOSECOND);
    assert_eq!((timer.status(), drops.count()), (Status::Pending, 0));
    clock.advance(NANOSECOND);
    assert_eq!((timer.status(), drops.count()), (Status::Completed, 1));
}

#[test]
fn a_timer_arrives_while_the_driver_is_a_second_behind() {
    let ((pool, clock), drops) = (manual_pool(1), DropCounter::new());
    let blocker = block_worker(&pool);
    clock.jump(secs(1));
    let timer = pool.schedule(ms(100), drops.task()).unwrap();
    blocker.release();
    clock.advance(ms(100) - NANOSECOND);
    assert_eq!((timer.status(), drops.count()), (Status::Pending, 0));
    clock.advance(NANOSECOND);
    assert_eq!((timer.status(), drops.count()), (Status::Completed, 1));
}

#[test]
fn a_deadline_lies_46_ms_in_the_past() {
    let ((pool, clock), drops) = (manual_pool(1), DropCounter::new());
    pool.schedule(HOUR, || ()).unwrap();
    clock.advance(secs(1));
    let timer = pool.schedule_at(clock.now() - ms(46), drops.task()).unwrap();
    assert!(timer.wait_timeout(PATIENCE));
    assert_eq!((timer.status(), drops.count()), (Status::Completed, 1));
}

/// The far timer is further than the test's patience, so one lost wake-up fails it.
#[test]
fn a_near_timer_arrives_as_the_leader_goes_to_sleep_for_a_far_one() {
    for workers in [1, 3] {
        let (pool, drops) = (ScheduledPool::new(workers), DropCounter::new());
        for round in 0..2_000 {
            let _far = pool.schedule(HOUR, drops.task()).unwrap().cancel_on_drop();
            (0..round % 500).for_each(|_| spin_loop());
            let delay = if round % 50 == 0 { ms(1) } else { Duration::from_micros(round % 7) };
            assert!(pool.schedule(delay, drops.task()).unwrap().wait_timeout(PATIENCE));
        }
        assert_eq!((drops.count(), pool.stats().runs), (4_000, 2_000));
    }
}
