//! The system's clock, whose timeline and sleeps the whole process shares.

use std::io;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use timer_wheel::front::{Config, ThreadHost, Timeline, TimerThread, Timers};

use super::sleeps::SleepHost;

static TIMELINE: LazyLock<Timeline> = LazyLock::new(Timeline::starting_now);

/// Sleeps are held back by less than this.
const TICK: Duration = Duration::from_millis(1);

static THREAD: LazyLock<TimerThread<SleepHost>> =
    LazyLock::new(|| TimerThread::new(Config::system(TICK), SleepHost::System));

#[inline]
pub(super) fn timeline() -> &'static Timeline {
    &TIMELINE
}

/// The timers of the sleeps, once they have a thread.
#[inline]
pub(super) fn sleeps() -> io::Result<&'static Timers<SleepHost>> {
    THREAD.start()?;
    Ok(THREAD.timers())
}

impl ThreadHost for SleepHost {
    const THREAD_NAME: &str = "system-clock";

    fn now(&self) -> u64 {
        timeline().now()
    }

    fn alarm(&self, time: u64) -> Option<Instant> {
        timeline().alarm(time)
    }
}
