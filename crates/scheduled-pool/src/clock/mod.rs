//! Clocks: the system's, or one that a test moves.
//!
//! [`Clock`] is the public face. The rest of the crate uses the [`RawClock`] inside it, which counts
//! nanoseconds and hides which of the two it is.

mod event_count;
mod manual;
mod raw;
mod sleeps;
mod system;
mod wall;

use std::fmt;
use std::time::{Instant, SystemTime};

pub(crate) use manual::AttachedPool;
pub use manual::ManualClock;
pub(crate) use raw::RawClock;
pub(crate) use sleeps::SleepTimer;
pub(crate) use wall::WallReading;

/// A source of time, and of futures that wait for it under any async runtime.
///
/// Its [sleeps](Self::sleep), [timeouts](Self::timeout) and [intervals](Self::interval) need no pool
/// and cannot fail, so they keep time however blocked, full or shut down any pool is. Code that is
/// handed a `Clock` can be tested on a [`ManualClock`].
///
/// ```
/// use scheduled_pool::{Clock, ManualClock, TimeoutError};
/// use std::{future, time::Duration};
///
/// async fn await_reply(clock: Clock) -> Result<(), TimeoutError> {
///     clock.timeout(Duration::from_secs(30), future::pending()).await
/// }
///
/// let clock = ManualClock::new();
/// assert_eq!(clock.block_on(await_reply(clock.clone().into())), Err(TimeoutError::Elapsed));
/// ```
///
/// With the feature `hyper` it is also a `hyper::rt::Timer`.
#[derive(Clone)]
pub struct Clock(pub(crate) RawClock);

impl Clock {
    /// The system's monotonic clock. Getting or cloning it costs nothing.
    ///
    /// One thread wakes the sleeps of the whole process. It starts when the first of them needs it,
    /// runs only wakers, and costs nothing while it is idle. Like a pool's threads, it does not
    /// survive `fork`.
    pub const fn system() -> Self {
        Self(RawClock::System)
    }

    /// The time that the clock shows.
    ///
    /// # Panics
    ///
    /// Only as [`ManualClock::now`] does.
    pub fn now(&self) -> Instant {
        self.0.instant()
    }

    /// The time by the wall clock, which unlike [`now`](Self::now) can be set back.
    pub fn system_time(&self) -> SystemTime {
        self.0.read_wall().system_time
    }
}

impl Default for Clock {
    /// The system's clock.
    fn default() -> Self {
        Self::system()
    }
}

impl From<ManualClock> for Clock {
    fn from(clock: ManualClock) -> Self {
        Self(RawClock::Manual(clock))
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Clock").field(&self.0).finish()
    }
}
