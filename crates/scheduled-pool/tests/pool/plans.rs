//! The deadlines that each plan gives.

use std::time::Duration;

use scheduled_pool::{Missed, Repeat, ScheduleError, ScheduledPool, Status};

use crate::common::Kind;
use crate::stage::{Stage, slow_at_first};
use crate::support::{HOUR, Log, ms, secs};

const ZERO: Duration = Duration::ZERO;
const POLICIES: [Missed; 3] = [Missed::Burst, Missed::Skip, Missed::Delay];

#[test]
fn first_run_is_at_once_unless_put_off() {
    for plan in
        [Repeat::fixed_rate(ms(10)), Repeat::fixed_delay(ms(10)), Repeat::backoff(ms(10), HOUR)]
    {
        for (plan, starts) in [(plan.clone(), [0, 10]), (plan.first_after(ms(7)), [7, 17])] {
            let stage = Stage::new();
            assert!(stage.repeat_idly(plan).is_periodic());
            stage.play_until(19);
            assert_eq!(stage.starts(), starts.map(ms));
        }
    }
}

#[test]
fn runs_are_numbered_from_zero() {
    let (stage, numbers) = (Stage::new(), Log::new());
    let log = numbers.clone();
    stage.repeat(Repeat::fixed_rate(ms(1)), move |run, _| log.push(run.number()));
    stage.play_until(3);
    assert_eq!(numbers.entries(), [0, 1, 2, 3]);
}

#[test]
fn fixed_rate_does_not_drift_when_every_run_starts_late_or_takes_time() {
    let period = Duration::from_nanos(3_333_333);
    let plan = Repeat::fixed_rate(period).first_after(period);
    let plans = POLICIES.map(|policy| plan.clone().missed(policy));
    for plan in plans.into_iter().chain([plan]) {
        for (lateness, length) in [(ms(1), ZERO), (ZERO, ms(1))] {
            let stage = Stage::new();
            stage.repeat(plan.clone(), move |_, clock| clock.jump(length));
            let grid = || (1..=1000).map(|n| n * period);
            for point in grid() {
                stage.clock.jump(stage.origin + point + lateness - stage.clock.now());
                stage.clock.advance(ZERO);
            }
            assert!(stage.deadlines().into_iter().eq(grid()), "{plan:?}");
            assert!(stage.starts().into_iter().eq(grid().map(|point| point + lateness)));
        }
    }
}

#[test]
fn periods_shorter_and_longer_than_the_tick_are_exact() {
    for tick in [Duration::from_micros(1), ms(1), secs(1)] {
        let stage = Stage::with(ScheduledPool::builder().workers(1).tick(tick));
        let period = Duration::from_micros(700);
        stage.repeat_idly(Repeat::fixed_rate(period));
        stage.play_until(70);
        assert_eq!(stage.gaps(), [period; 100], "{tick:?}");
    }
}

#[test]
fn fixed_delay_and_backoff_count_from_the_return_whatever_the_missed_policy() {
    for policy in POLICIES {
        for (plan, starts) in [
            (Repeat::fixed_delay(ms(10)), [0, 45, 55]),
            (Repeat::backoff(ms(10), ms(15)), [0, 45, 60]),
        ] {
            let stage = Stage::new();
            stage.repeat(plan.missed(policy), slow_at_first(ms(35)));
            stage.play_until(60);
            assert_eq!(stage.starts(), starts.map(ms), "{policy:?}");
        }
    }
}

#[test]
fn shorthands_match_their_plans() {
    for (is_rate, expected) in [(true, [5, 15, 25]), (false, [5, 18, 31])] {
        let (stage, starts) = (Stage::new(), Log::new());
        let (clock, origin, log) = (stage.clock.clone(), stage.origin, starts.clone());
        let body = move || {
            log.push(clock.now() - origin);
            clock.jump(ms(3));
        };
        match is_rate {
            true => stage.pool.schedule_at_fixed_rate(ms(5), ms(10), body).unwrap(),
            false => stage.pool.schedule_with_fixed_delay(ms(5), ms(10), body).unwrap(),
        };
        stage.play_until(31);
        assert_eq!(starts.entries(), expected.map(ms));
    }
}

#[test]
fn backoff_doubles_up_to_its_cap_and_stays_there() {
    let stage = Stage::new();
    stage.repeat_idly(Repeat::backoff(ms(3), ms(20)));
    stage.play_until(21 + 200 * 20);
    assert_eq!(stage.gaps()[..3], [3, 6, 12].map(ms));
    assert_eq!(stage.gaps()[3..], [ms(20); 200]);
}

#[test]
fn backoff_that_starts_above_its_cap_waits_the_cap() {
    let stage = Stage::new();
    stage.repeat_idly(Repeat::backoff(Duration::MAX, ms(5)));
    stage.play_until(10);
    assert_eq!(stage.gaps(), [ms(5); 2]);
}

#[test]
fn backoff_without_a_cap_doubles_for_decades() {
    let stage = Stage::new();
    stage.repeat_idly(Repeat::backoff(Duration::from_nanos(1), Duration::MAX));
    stage.clock.advance(Duration::from_nanos(1 << 61));
    assert!(stage.gaps().into_iter().eq((0..61).map(|n| Duration::from_nanos(1 << n))));
}

#[test]
fn pause_is_made_up_skipped_or_shifts_the_grid() {
    // The deadlines of the runs that come as the pause ends, and of those that follow.
    let cases: [(_, &[u64], _); 4] = [
        (None, &[0, 10, 20, 30], [40, 50]),
        (Some(Missed::Burst), &[0, 10, 20, 30], [40, 50]),
        (Some(Missed::Skip), &[0, 10], [40, 50]),
        (Some(Missed::Delay), &[0, 10], [45, 55]),
    ];
    for (policy, at_once, later) in cases {
        let (stage, plan) = (Stage::new(), Repeat::fixed_rate(ms(10)));
        stage.repeat_idly(policy.into_iter().fold(plan, Repeat::missed));
        stage.play_until(0);
        stage.clock.jump(ms(35));
        stage.play_until(35);
        assert_eq!(stage.deadlines().len(), at_once.len(), "{policy:?}");
        stage.play_until(55);
        let deadlines: Vec<_> = at_once.iter().copied().chain(later).map(ms).collect();
        assert_eq!(stage.deadlines(), deadlines, "{policy:?}");
        assert_eq!(stage.starts()[1], ms(35));
    }
}

#[test]
fn run_is_missed_from_exactly_its_grid_point() {
    let just_short = ms(10) - Duration::from_nanos(1);
    for (policy, length, next) in [
        (Missed::Skip, just_short, 10),
        (Missed::Delay, just_short, 10),
        (Missed::Burst, ms(10), 10),
        (Missed::Skip, ms(10), 20),
        (Missed::Delay, ms(10), 20),
        (Missed::Skip, ms(19), 20),
        (Missed::Delay, ms(19), 29),
        (Missed::Skip, ms(30), 40),
    ] {
        let stage = Stage::new();
        stage.repeat(Repeat::fixed_rate(ms(10)).missed(policy), slow_at_first(length));
        stage.play_until(60);
        assert_eq!(stage.deadlines()[1..3], [next, next + 10].map(ms), "{policy:?}, {length:?}");
    }
}

/// Stepping over these 10¹⁷ missed runs one by one would take years.
#[test]
fn skipping_a_century_is_one_step() {
    let (stage, period) = (Stage::new(), Duration::from_nanos(7));
    let task = stage.repeat_idly(Repeat::fixed_rate(period).missed(Missed::Skip));
    stage.play_until(0);
    let century = 100 * 365 * 24 * HOUR;
    stage.clock.jump(century);
    stage.clock.advance(ZERO);
    assert_eq!(stage.starts(), [ZERO, century]);
    assert_eq!(task.remaining().unwrap().as_nanos(), 7 - century.as_nanos() % 7);
}

#[test]
fn wait_too_long_to_represent_never_ends_but_can_be_moved() {
    let rates = POLICIES.map(|policy| Repeat::fixed_rate(Duration::MAX).missed(policy));
    for plan in rates.into_iter().chain([Repeat::fixed_delay(Duration::MAX)]) {
        let stage = Stage::new();
        let task = stage.repeat_idly(plan.jitter(1.0));
        stage.clock.advance(200 * 365 * 24 * HOUR);
        assert_eq!((stage.starts().len(), task.status()), (1, Status::Pending));
        assert!(task.reschedule(ms(1)));
        stage.clock.advance(HOUR);
        assert_eq!(stage.starts().len(), 2);
        assert!(task.cancel());
    }
}

#[test]
fn zero_wait_is_refused_even_before_shutdown_is() {
    let pool = ScheduledPool::new(1);
    for _ in ["running", "shut down"] {
        for plan in [
            Repeat::fixed_rate(ZERO),
            Repeat::fixed_delay(ZERO),
            Repeat::backoff(ZERO, HOUR),
            Repeat::backoff(HOUR, ZERO),
        ] {
            let refusal = pool.schedule_repeating(plan, |_| ()).unwrap_err();
            assert_eq!(refusal, ScheduleError::ZeroPeriod);
        }
        for kind in Kind::SERIES {
            let refusal = kind.schedule(&pool, ms(1), ZERO, || ()).unwrap_err();
            assert_eq!(refusal, ScheduleError::ZeroPeriod);
        }
        assert_eq!(pool.stats().pending, 0);
        pool.shutdown();
    }
    assert_eq!(pool.stats().rejected, 0);
}
