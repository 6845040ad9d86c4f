//! Jitter is not seeded. Where a test relies on chance, it fails less than once in 10²⁰ times.

use std::time::Duration;

use scheduled_pool::{Missed, Next, Repeat};

use crate::stage::{Stage, slow_at_first};
use crate::support::{HOUR, ms};

/// The shortest and the longest of at least 500 waits of a 100 ms delay.
fn extremes(ratio: f64) -> (Duration, Duration) {
    let stage = Stage::new();
    stage.repeat_idly(Repeat::fixed_delay(ms(100)).jitter(ratio));
    stage.play_until(50_000);
    let mut gaps = stage.gaps();
    gaps.sort();
    (gaps[0], gaps[gaps.len() - 1])
}

#[test]
fn waits_spread_over_the_range_and_no_further() {
    let (shortest, longest) = extremes(0.5);
    assert!((ms(50)..ms(55)).contains(&shortest), "{shortest:?}");
    assert!((ms(95)..=ms(100)).contains(&longest), "{longest:?}");
}

#[test]
fn ratio_is_clamped() {
    for ratio in [0.0, -1.0, f64::NEG_INFINITY, f64::NAN] {
        assert_eq!(extremes(ratio), (ms(100), ms(100)), "{ratio}");
    }
    for ratio in [1.0, 7.0, f64::INFINITY] {
        let (shortest, longest) = extremes(ratio);
        assert!(shortest < ms(10) && (ms(90)..=ms(100)).contains(&longest), "{ratio}");
    }
}

#[test]
fn fixed_rate_keeps_to_its_grid() {
    for policy in [Missed::Burst, Missed::Skip, Missed::Delay] {
        let stage = Stage::new();
        stage.repeat_idly(Repeat::fixed_rate(ms(10)).jitter(0.5).missed(policy));
        stage.play_until(10_000);
        let starts = stage.starts();
        assert_eq!((starts.len(), &starts), (1001, &stage.deadlines()), "{policy:?}");
        let leads = || (0..).zip(&starts).map(|(n, &start)| (n * ms(10)).checked_sub(start));
        assert!(leads().all(|lead| lead.is_some_and(|lead| lead <= ms(5))));
        assert!(leads().any(|lead| lead > Some(ms(4))));
    }
}

#[test]
fn skipping_returns_to_the_grid() {
    let stage = Stage::new();
    let plan = Repeat::fixed_rate(ms(100)).jitter(0.1).missed(Missed::Skip);
    stage.repeat(plan, slow_at_first(ms(250)));
    stage.play_until(1000);
    assert_eq!(stage.starts().len(), 9);
    for (n, start) in (3..).zip(&stage.starts()[1..]) {
        assert!((ms(100 * n - 10)..=ms(100 * n)).contains(start), "{start:?}");
    }
}

#[test]
fn backoff_doubles_the_wait_before_jitter() {
    let stage = Stage::new();
    stage.repeat_idly(Repeat::backoff(ms(4), HOUR).jitter(0.25));
    stage.play_until(4 << 16);
    for (n, gap) in stage.gaps()[..16].iter().enumerate() {
        assert!((ms(3 << n)..=ms(4 << n)).contains(gap), "wait {n} was {gap:?}");
    }
}

#[test]
fn first_delay_and_explicit_times_are_spared() {
    let stage = Stage::new();
    let (plan, origin) = (Repeat::fixed_rate(HOUR).first_after(ms(10)).jitter(1.0), stage.origin);
    stage.repeat(plan, move |run, _| match run.number() {
        0 => Next::After(ms(20)),
        1 => Next::At(origin + ms(70)),
        _ => Next::Stop(()),
    });
    stage.play_until(100);
    assert_eq!(stage.starts(), [10, 30, 70].map(ms));
}
