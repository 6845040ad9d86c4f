//! Subtracts two `Instant`s inline.
//!
//! `Instant::duration_since` is two calls that cannot be inlined, and everything that a scheduling
//! call does has to wait for them: a tenth of a `reschedule`. But an `Instant` shows its seconds
//! and nanoseconds to a `Hasher`. The standard library does not promise that, so it is put to the
//! test first, and the shortcut declines every instant if it fails.

use std::hash::{Hash, Hasher};
use std::time::{Duration, Instant};

const NANOS_PER_SEC: u64 = 1_000_000_000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Shortcut {
    first_sec: u64,
    /// How many seconds it is good for.
    secs: u64,
    /// The time of `first_sec`.
    start: u64,
}

impl Shortcut {
    /// Counts nanoseconds so that `origin` is `time`, for the next 136 years.
    pub(super) fn new(origin: Instant, time: u64) -> Self {
        let Digits { secs: first_sec, nanos } = Digits::of(origin);
        let shortcut = Self { first_sec, secs: 1 << 32, start: time - u64::from(nanos) };
        // Whole microseconds, which every clock can represent.
        let passes = [0, 1, 999_999, 1_000_000, 86_400_123_456, 4_000_000_000_654_321].map(|us| {
            let later = origin.checked_add(Duration::from_micros(us));
            later.and_then(|later| shortcut.time(later)) == Some(time + us * 1000)
        });
        if passes.contains(&false) { Self { secs: 0, ..shortcut } } else { shortcut }
    }

    #[inline]
    pub(super) fn time(&self, instant: Instant) -> Option<u64> {
        let Digits { secs, nanos } = Digits::of(instant);
        let secs = secs.wrapping_sub(self.first_sec);
        (secs < self.secs).then(|| self.start + u64::from(nanos) + secs * NANOS_PER_SEC)
    }
}

#[derive(Default)]
struct Digits {
    secs: u64,
    nanos: u32,
}

impl Digits {
    #[inline]
    fn of(instant: Instant) -> Self {
        let mut digits = Self::default();
        instant.hash(&mut digits);
        digits
    }
}

impl Hasher for Digits {
    #[inline]
    fn write_u64(&mut self, secs: u64) {
        self.secs = secs;
    }

    #[inline]
    fn write_u32(&mut self, nanos: u32) {
        self.nanos = nanos;
    }

    fn write(&mut self, _: &[u8]) {}

    fn finish(&self) -> u64 {
        self.secs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// If a new standard library fails this, nothing is wrong but the speed.
    #[test]
    #[cfg(target_os = "linux")]
    fn it_is_taken_and_agrees_with_subtraction() {
        let (origin, mut rng) = (Instant::now(), fastrand::Rng::with_seed(1));
        let shortcut = Shortcut::new(origin, 1 << 60);
        for bits in (0..61).cycle().take(10_000) {
            let nanos = rng.u64(..1 << bits);
            let later = origin + Duration::from_nanos(nanos);
            assert_eq!(shortcut.time(later), Some((1 << 60) + nanos));
        }
        assert_eq!(shortcut.time(origin - Duration::from_secs(1)), None);
        assert_eq!(shortcut.time(origin + Duration::from_secs(1 << 32)), None);
    }
}
