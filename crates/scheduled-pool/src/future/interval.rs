//! A series whose runs are made by async code.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::{FusedStream, Stream};
use timer_wheel::front::after;

use super::Sleep;
use crate::clock::Clock;
use crate::error::ScheduleError;
use crate::repeat::{Repeat, Run, Schedule, WALL_CLOCK_CHECK};

impl Clock {
    /// Ticks whenever a series with this plan would run. The first delay counts from this call.
    ///
    /// ```
    /// use scheduled_pool::{Clock, ManualClock, Repeat};
    /// use std::time::Duration;
    ///
    /// let manual = ManualClock::new();
    /// let (clock, start) = (Clock::from(manual.clone()), manual.now());
    /// let mut interval = clock.interval(Repeat::fixed_rate(Duration::from_secs(5)))?;
    /// for seconds in [0, 5, 10] {
    ///     let run = manual.block_on(interval.tick());
    ///     assert_eq!(run.due() - start, Duration::from_secs(seconds));
    /// }
    /// # Ok::<(), scheduled_pool::ScheduleError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `ZeroPeriod` if the plan has a zero period, delay or back-off.
    ///
    /// # Panics
    ///
    /// As [`sleep`](Self::sleep) does, here or in a tick.
    pub fn interval(&self, plan: Repeat) -> Result<Interval, ScheduleError> {
        let now = self.0.now();
        let schedule = plan.begin(now, &self.0)?.boxed();
        let sleep = Sleep::elapsed(self.0.clone());
        let mut interval = Interval { schedule, sleep, is_running: false };
        interval.set_sleep(now);
        Ok(interval)
    }
}

/// The runs of a [`Repeat`], for async code to make. See [`Clock::interval`].
///
/// A run lasts from the return of one [`tick`](Self::tick) to the first poll of the next. So a fixed
/// delay or a back-off counts from that poll, and [`Missed`](crate::Missed) applies there.
///
/// It is also a [`Stream`] that never ends.
#[must_use = "an interval does nothing unless it is polled"]
pub struct Interval {
    schedule: Box<dyn Schedule>,
    /// Set for the next run, or for a check of the wall clock if that comes first.
    sleep: Sleep,
    is_running: bool,
}

impl Interval {
    /// Waits until the next run is due.
    ///
    /// Dropping this future, as `select!` does, loses no tick and does not start its wait again.
    pub async fn tick(&mut self) -> Run {
        poll_fn(|context| self.poll_tick(context)).await
    }

    /// Polls for the next run, as [`tick`](Self::tick) does. Only the waker of the latest call is
    /// woken.
    pub fn poll_tick(&mut self, context: &mut Context<'_>) -> Poll<Run> {
        if self.is_running {
            self.schedule.end_run(true, self.sleep.clock());
            self.is_running = false;
            self.set_sleep(self.sleep.clock().now());
        }
        loop {
            ready!(Pin::new(&mut self.sleep).poll(context));
            if let Some(run) = self.schedule.start_run(self.sleep.clock()) {
                self.is_running = true;
                return Poll::Ready(run);
            }
            self.set_sleep(self.sleep.clock().now());
        }
    }

    fn set_sleep(&mut self, now: u64) {
        let mut deadline = self.schedule.deadline();
        if self.schedule.follows_wall_clock() {
            deadline = deadline.min(after(now, WALL_CLOCK_CHECK));
        }
        self.sleep.set_deadline(deadline, now);
    }
}

impl Stream for Interval {
    type Item = Run;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Run>> {
        self.get_mut().poll_tick(context).map(Some)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (usize::MAX, None)
    }
}

impl FusedStream for Interval {
    fn is_terminated(&self) -> bool {
        false
    }
}

impl fmt::Debug for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let deadline = self.sleep.clock().timeline().instant(self.schedule.deadline());
        f.debug_struct("Interval").field("deadline", &deadline).finish_non_exhaustive()
    }
}
