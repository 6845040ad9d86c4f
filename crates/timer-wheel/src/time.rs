//! Times as plain numbers.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// The deadline of a timer that does not fire. No conversion gives a later time.
pub const NEVER: u64 = PAUSED - 1;

/// The latest deadline that a timer can hold; a later one is taken for this. It does not fire either,
/// but no conversion gives it. So a host that sets it can tell when somebody moves the timer, even if
/// that is to [`NEVER`].
pub const PAUSED: u64 = i64::MAX as u64;

/// The number of a timeline's origin, which leaves 255 years for the future.
const ORIGIN: u64 = 1 << 60;

/// How far before the origin times are exact: 18 years. Older ones count in seconds, so that they
/// still keep their order.
const EXACT_PAST: Duration = Duration::from_nanos(ORIGIN / 2);

/// Converts between [`Instant`]s and the nanosecond counts that [`Timers`](crate::front::Timers)
/// orders. No conversion panics: times too far ahead become [`NEVER`].
#[derive(Clone, Copy, Debug)]
pub struct Timeline {
    origin: Instant,
}

impl Timeline {
    /// The time at which a timeline was made.
    pub const ORIGIN: u64 = ORIGIN;

    /// A timeline whose range lies around the present.
    pub fn starting_now() -> Self {
        Self { origin: Instant::now() }
    }

    /// Reads the system's monotonic clock.
    #[inline]
    pub fn now(&self) -> u64 {
        // No process lives long enough for this to overflow.
        ORIGIN + self.origin.elapsed().as_nanos() as u64
    }

    /// The number for `instant`.
    #[inline]
    pub fn time(&self, instant: Instant) -> u64 {
        match instant.checked_duration_since(self.origin) {
            Some(ahead) => after(ORIGIN, ahead),
            None => self.time_before_origin(instant),
        }
    }

    #[cold]
    fn time_before_origin(&self, instant: Instant) -> u64 {
        let behind = self.origin.duration_since(instant);
        match behind.checked_sub(EXACT_PAST) {
            None => ORIGIN - nanos(behind),
            Some(beyond) => (ORIGIN / 2).saturating_sub(beyond.as_secs()),
        }
    }

    /// When a sleep until `time` ends. `None` is never.
    pub fn alarm(&self, time: u64) -> Option<Instant> {
        self.instant(time.max(ORIGIN))
    }

    /// The instant for `time`, unless that is [`NEVER`] or outside the range of `Instant`.
    pub fn instant(&self, time: u64) -> Option<Instant> {
        if time >= NEVER {
            None
        } else if time >= ORIGIN {
            self.origin.checked_add(Duration::from_nanos(time - ORIGIN))
        } else if time >= ORIGIN / 2 {
            self.origin.checked_sub(Duration::from_nanos(ORIGIN - time))
        } else {
            self.origin.checked_sub(EXACT_PAST + Duration::from_secs(ORIGIN / 2 - time))
        }
    }
}

/// `duration` in nanoseconds, at most [`NEVER`].
#[inline]
pub fn nanos(duration: Duration) -> u64 {
    match u32::try_from(duration.as_secs()) {
        // Without 128 bits or a check, for 136 years.
        Ok(secs) => u64::from(secs) * 1_000_000_000 + u64::from(duration.subsec_nanos()),
        Err(_) => duration.as_nanos().min(u128::from(NEVER)) as u64,
    }
}

/// The time `delay` after `time`, at most [`NEVER`].
#[inline]
pub fn after(time: u64, delay: Duration) -> u64 {
    time.saturating_add(nanos(delay)).min(NEVER)
}

/// Whether the system's clock is seen to move on between any two readings. Of two calls that each
/// read it, the one that happened first then has the smaller reading, on whatever threads they ran.
pub fn system_clock_is_fine() -> bool {
    static IS_FINE: LazyLock<bool> =
        LazyLock::new(|| [(); 256].map(|()| Instant::now()).is_sorted_by(|a, b| a < b));
    *IS_FINE
}
