//! From a clock's own times to those of the wall clock.

use std::time::{Duration, SystemTime};

use timer_wheel::front::NEVER;

/// What the wall clock showed at one time.
#[derive(Clone, Copy)]
pub(crate) struct WallReading {
    pub(crate) time: u64,
    pub(crate) system_time: SystemTime,
}

impl WallReading {
    /// What it shows at another time, unless it is stepped. For a time that never comes, or that
    /// `SystemTime` cannot hold, this is the reading itself.
    pub(crate) fn at(self, time: u64) -> SystemTime {
        let distance = Duration::from_nanos(time.abs_diff(self.time));
        let shifted = match time {
            NEVER.. => None,
            _ if time >= self.time => self.system_time.checked_add(distance),
            _ => self.system_time.checked_sub(distance),
        };
        shifted.unwrap_or(self.system_time)
    }

    /// The time at which it shows `system_time`, unless it is stepped. That is never zero, which
    /// stands for a task without a deadline.
    #[cfg(feature = "cron")]
    pub(crate) fn time_of(self, system_time: SystemTime) -> u64 {
        use timer_wheel::front::{after, nanos};

        match system_time.duration_since(self.system_time) {
            Ok(ahead) => after(self.time, ahead),
            Err(behind) => self.time.saturating_sub(nanos(behind.duration())).max(1),
        }
    }
}
