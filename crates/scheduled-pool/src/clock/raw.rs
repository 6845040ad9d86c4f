//! A clock in the wheel's units. This is the one file that tells the two kinds apart.

use std::io;
use std::time::{Duration, Instant, SystemTime};

use timer_wheel::front::{Config, NEVER, Timeline, Timers, nanos};

use super::manual::{AttachedPool, ManualClock};
use super::sleeps::{SleepHost, SleepTimer};
use super::system;
use super::wall::WallReading;
use crate::error::ScheduleError;

/// A clock whose times are nanoseconds on its [`Timeline`].
#[derive(Clone, Debug)]
pub(crate) enum RawClock {
    System,
    Manual(ManualClock),
}

impl RawClock {
    #[inline]
    pub(crate) fn timeline(&self) -> &Timeline {
        match self {
            Self::System => system::timeline(),
            Self::Manual(clock) => clock.timeline(),
        }
    }

    #[inline]
    pub(crate) fn now(&self) -> u64 {
        match self {
            Self::System => system::timeline().now(),
            Self::Manual(clock) => clock.time(),
        }
    }

    #[inline]
    pub(crate) fn after(&self, delay: Duration) -> u64 {
        // Converted first, so that only one addition has to wait for the clock. It cannot overflow.
        let delay = nanos(delay);
        (self.now() + delay).min(NEVER)
    }

    /// Whether `now` costs no more than a load.
    #[inline]
    pub(crate) fn is_free_to_read(&self) -> bool {
        matches!(self, Self::Manual(_))
    }

    pub(crate) fn instant(&self) -> Instant {
        match self {
            Self::System => Instant::now(),
            Self::Manual(clock) => clock.now(),
        }
    }

    /// Reads both clocks. The wall clock is read first, so a deadline that is worked out from the
    /// pair is late rather than early.
    pub(crate) fn read_wall(&self) -> WallReading {
        match self {
            Self::System => WallReading { system_time: SystemTime::now(), time: self.now() },
            Self::Manual(clock) => {
                let time = clock.time();
                WallReading { time, system_time: clock.system_time_at(time) }
            }
        }
    }

    /// What the wall clock shows at `time`, if that is known without asking the operating system.
    #[inline]
    pub(crate) fn known_system_time_at(&self, time: u64) -> Option<SystemTime> {
        match self {
            Self::System => None,
            Self::Manual(clock) => Some(clock.system_time_at(time)),
        }
    }
}

/// What a sleep asks of its clock.
impl RawClock {
    /// Panics if the sleeps have no thread and none can be started, or if there is no memory.
    #[inline]
    pub(crate) fn insert_sleep(&self, deadline: u64, now: u64) -> SleepTimer {
        let timers = self.sleeps().unwrap_or_else(|cause| {
            panic!("the system clock could not start the thread that wakes sleeps: {cause}")
        });
        SleepTimer::insert(timers, deadline, now).unwrap_or_else(|cause| panic!("{cause}"))
    }

    /// Starts the thread and maps the memory that a first sleep needs, for a caller that can fail.
    pub(crate) fn prepare_sleep(&self, now: u64) -> Result<(), ScheduleError> {
        let timers = self.sleeps().map_err(|cause| ScheduleError::NoThread(cause.kind()))?;
        SleepTimer::insert(timers, NEVER, now).map(drop).or(Err(ScheduleError::NoMemory))
    }

    #[inline]
    fn sleeps(&self) -> io::Result<&Timers<SleepHost>> {
        match self {
            Self::System => system::sleeps(),
            Self::Manual(clock) => Ok(clock.sleeps()),
        }
    }

    /// Whether the clock may have gone past a deadline that was just published without firing it.
    /// The system's thread always comes back for it, but a manual clock may never move again.
    #[inline]
    pub(crate) fn may_have_missed(&self, deadline: u64) -> bool {
        match self {
            Self::System => false,
            Self::Manual(clock) => deadline <= clock.time(),
        }
    }
}

/// What a pool asks of its clock, and tells it.
impl RawClock {
    pub(crate) fn wheel_config(&self, tick: Duration) -> Config {
        match self {
            Self::System => Config::system(tick),
            Self::Manual(_) => Config::manual(),
        }
    }

    /// A time as the executor is to see it. By a manual clock, work is due either now or never,
    /// since workers cannot sleep until one of its times.
    #[inline]
    pub(crate) fn for_executor(&self, time: u64) -> u64 {
        match self {
            Self::System => time,
            Self::Manual(clock) if time <= clock.time() => 0,
            Self::Manual(_) => u64::MAX,
        }
    }

    /// The real instant at which `time` comes, if that is known.
    pub(crate) fn real_instant(&self, time: u64) -> Option<Instant> {
        match self {
            Self::System => system::timeline().alarm(time),
            Self::Manual(_) => None,
        }
    }

    /// The wheel's answer to an idle worker, as the executor is to see it. By a manual clock the
    /// worker watches no deadline, so it stays awake if anything is due at its last look.
    pub(crate) fn idle(&self, next_due: u64, wake_at: u64) -> (u64, Option<Instant>) {
        match self {
            Self::System => (next_due, system::timeline().alarm(wake_at)),
            Self::Manual(_) => (u64::MAX, None),
        }
    }

    /// A pool has published a deadline and passed a fence.
    #[inline]
    pub(crate) fn deadline_added(&self) {
        if let Self::Manual(clock) = self {
            clock.deadline_added();
        }
    }

    /// A pool has been built, and stays attached until it terminates.
    pub(crate) fn attach(&self, pool: &(impl AttachedPool + Clone)) {
        match self {
            // Set up now, so that no scheduling call waits for another thread to do it.
            Self::System => _ = system::timeline(),
            Self::Manual(clock) => clock.attach(Box::new(pool.clone())),
        }
    }

    pub(crate) fn detach(&self, pool: &dyn AttachedPool) {
        if let Self::Manual(clock) = self {
            clock.detach(pool);
        }
    }

    /// A worker has started, or ended a sleep.
    pub(crate) fn worker_woke(&self) {
        if let Self::Manual(clock) = self {
            clock.worker_woke();
        }
    }

    /// A worker is about to exit, or else to check `pool` once more and sleep.
    pub(crate) fn worker_idles(&self, pool: Option<&dyn AttachedPool>) {
        if let Self::Manual(clock) = self {
            clock.worker_idles(pool);
        }
    }

    /// A pool has given up work for which it has no worker.
    pub(crate) fn work_abandoned(&self) {
        if let Self::Manual(clock) = self {
            clock.work_abandoned();
        }
    }
}
