//! Intervals, against the series that they stand for.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::time::{Duration, Instant};

use futures_core::Stream;
use scheduled_pool::{Clock, Missed, Next, Repeat, ScheduleError};

use crate::executors::{on_every_executor, poll};
use crate::support::{HOUR, Log, manual_pool, ms, secs};
use crate::{NANOSECOND, manual_clock};

/// Each run's number, deadline and start.
type Runs = Vec<(u64, Duration, Duration)>;

fn as_interval(plan: Repeat, lengths: &[Duration]) -> Runs {
    let (clock, manual) = manual_clock();
    let (start, mut interval, mut runs) = (clock.now(), clock.interval(plan).unwrap(), Vec::new());
    for &length in lengths {
        let run = manual.block_on(interval.tick());
        runs.push((run.number(), run.due() - start, clock.now() - start));
        manual.jump(length);
    }
    runs
}

fn as_series(plan: Repeat, lengths: &[Duration]) -> Runs {
    let ((pool, manual), runs) = (manual_pool(1), Log::new());
    let (start, clock, log, lengths) =
        (manual.now(), manual.clone(), runs.clone(), lengths.to_vec());
    let series = pool.schedule_repeating(plan, move |run| {
        let Some(&length) = lengths.get(run.number() as usize) else { return Next::Stop(()) };
        log.push((run.number(), run.due() - start, clock.now() - start));
        clock.jump(length);
        Next::Continue
    });
    manual.block_on(series.unwrap()).unwrap();
    runs.entries()
}

#[test]
fn it_gives_the_runs_that_a_series_would_make() {
    let mut random = fastrand::Rng::with_seed(17);
    let policies = [Missed::Burst, Missed::Skip, Missed::Delay, Missed::Once];
    let rates = policies.map(|policy| Repeat::fixed_rate(secs(4)).missed(policy));
    let others = [Repeat::fixed_delay(secs(4)), Repeat::backoff(secs(1), secs(9))];
    for plan in rates.iter().chain(&others).cycle().take(60) {
        let plan = plan.clone().first_after(secs(random.u64(..3)));
        let lengths = [(); 12].map(|()| secs(random.u64(..14).saturating_sub(4)));
        let ticks = as_interval(plan.clone(), &lengths);
        assert_eq!(ticks, as_series(plan.clone(), &lengths), "{plan:?} {lengths:?}");
    }
}

#[test]
fn it_ticks_in_real_time_and_never_early() {
    on_every_executor(|| async {
        let start = Instant::now();
        let plan = Repeat::fixed_rate(ms(2)).first_at(start + ms(1));
        let mut interval = Clock::system().interval(plan).unwrap();
        for number in 0..5 {
            let run = interval.tick().await;
            assert_eq!((run.number(), run.due()), (number, start + ms(1 + 2 * number)));
            assert!(Instant::now() >= run.due());
        }
    });
}

#[test]
fn first_delay_counts_from_the_call_and_a_fixed_delay_from_the_next_poll() {
    let (clock, manual) = manual_clock();
    let (start, plan) = (clock.now(), Repeat::fixed_delay(secs(10)).first_after(secs(5)));
    let mut interval = clock.interval(plan).unwrap();
    manual.advance(secs(3));
    assert_eq!(manual.block_on(interval.tick()).due(), start + secs(5));
    let unpolled = interval.tick();
    manual.advance(secs(2));
    assert_eq!(manual.block_on(unpolled).due(), start + secs(17));
}

#[test]
fn dropping_a_tick_loses_none_and_does_not_restart_its_wait() {
    let (clock, manual) = manual_clock();
    let start = clock.now();
    let mut interval = clock.interval(Repeat::backoff(secs(10), HOUR)).unwrap();
    manual.block_on(interval.tick());
    for _ in 0..10 {
        assert!(poll(&mut pin!(interval.tick())).is_pending());
        manual.advance(secs(1));
    }
    drop(interval.tick());
    let run = manual.block_on(interval.tick());
    assert_eq!((run.number(), run.due(), clock.now()), (1, start + secs(10), start + secs(10)));
}

#[test]
fn jitter_shortens_waits_and_keeps_the_grid() {
    let runs = as_interval(Repeat::fixed_rate(secs(10)).jitter(0.5), &[Duration::ZERO; 50]);
    let early_by = |&(number, due, _): &(u64, Duration, _)| secs(10 * number) - due;
    assert!(runs.iter().map(early_by).all(|early_by| early_by <= secs(5)));
    assert!(runs.iter().map(early_by).any(|early_by| early_by > secs(1)));
}

#[test]
fn stream_gives_the_same_runs_as_tick() {
    let (clock, manual) = manual_clock();
    let (start, mut interval) = (clock.now(), clock.interval(Repeat::fixed_rate(HOUR)).unwrap());
    manual.block_on(interval.tick());
    let run = manual.block_on(poll_fn(|context| Pin::new(&mut interval).poll_next(context)));
    assert_eq!(run.map(|run| (run.number(), run.due())), Some((1, start + HOUR)));
}

#[test]
fn zero_period_is_refused() {
    let zero = Duration::ZERO;
    let plans = [Repeat::fixed_rate(zero), Repeat::fixed_delay(zero), Repeat::backoff(HOUR, zero)];
    for plan in plans {
        assert_eq!(Clock::system().interval(plan).err(), Some(ScheduleError::ZeroPeriod));
    }
}

#[test]
fn no_period_or_first_deadline_panics() {
    let (clock, manual) = manual_clock();
    let long_ago = (0..63).rev().find_map(|bits| clock.now().checked_sub(secs(1 << bits))).unwrap();
    for policy in [Missed::Burst, Missed::Skip, Missed::Delay, Missed::Once] {
        let plan = |period| Repeat::fixed_rate(period).missed(policy).jitter(1.0);
        for period in [NANOSECOND, HOUR] {
            let mut interval = clock.interval(plan(period).first_at(long_ago)).unwrap();
            for _ in 0..3 {
                let run = manual.block_on(interval.tick());
                assert!(run.due() <= clock.now() && run.system_time() <= clock.system_time());
            }
        }
        let mut interval = clock.interval(plan(Duration::MAX)).unwrap();
        manual.block_on(interval.tick());
        assert!(poll(&mut pin!(interval.tick())).is_pending());
        let mut interval = clock.interval(plan(HOUR).first_after(Duration::MAX)).unwrap();
        assert!(poll(&mut pin!(interval.tick())).is_pending());
    }
}
