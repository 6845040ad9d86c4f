//! The pool's clock: the system's, or one that a test moves.

mod manual;

use std::time::{Duration, Instant};

use timer_wheel::front::{NEVER, Timeline, nanos};

pub use manual::ManualClock;

pub(crate) struct Clock {
    pub(crate) timeline: Timeline,
    pub(crate) manual: Option<ManualClock>,
}

impl Clock {
    pub(crate) fn new(manual: Option<ManualClock>) -> Self {
        let timeline = manual.as_ref().map_or_else(Timeline::starting_now, ManualClock::timeline);
        Self { timeline, manual }
    }

    #[inline]
    pub(crate) fn now(&self) -> u64 {
        match &self.manual {
            None => self.timeline.now(),
            Some(manual) => manual.time(),
        }
    }

    #[inline]
    pub(crate) fn after(&self, delay: Duration) -> u64 {
        // Converted first, so that only one addition has to wait for the clock. It cannot overflow.
        let delay = nanos(delay);
        (self.now() + delay).min(NEVER)
    }

    pub(crate) fn instant(&self) -> Instant {
        self.manual.as_ref().map_or_else(Instant::now, ManualClock::now)
    }
}
