use std::time::Duration;

use scheduled_pool::{ManualClock, Repeat, Run, ScheduledPool, Status};

use crate::support::{
    DropCounter, HOUR, Log, PATIENCE, block_worker, build_manual, manual_pool, ms, secs,
};

const YEAR: Duration = secs(365 * 24 * 3600);
const NANOSECOND: Duration = Duration::from_nanos(1);
const TICKS: [Duration; 3] = [Duration::from_micros(1), ms(1), secs(1)];

fn pool_with(tick: Duration) -> (ScheduledPool, ManualClock) {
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
        let ((pool, clock), drops) = (pool_with(tick), DropCounter::new());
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
        let (pool, clock) = pool_with(tick);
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
