//! A series whose runs are made by async code.

use std::convert::Infallible;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::{FusedStream, Stream};

use super::Sleep;
use crate::clock::Clock;
use crate::error::ScheduleError;
use crate::repeat::{Cadence, Next, Repeat, Run};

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
        let (first, cadence) = plan.begin(&self.0)?;
        let mut sleep = Sleep::elapsed(self.0.clone());
        sleep.set_deadline(first, self.0.now());
        Ok(Interval { cadence, sleep, is_running: false })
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
    cadence: Cadence,
    /// Set for the next run, or while one is in progress for that one.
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
        let Self { cadence, sleep, is_running } = self;
        if *is_running {
            let Ok(deadline) = cadence.end_run(Next::<Infallible>::Continue, true, sleep.clock());
            sleep.set_deadline(deadline, sleep.clock().now());
            *is_running = false;
        }
        ready!(Pin::new(&mut *sleep).poll(context));
        *is_running = true;
        Poll::Ready(cadence.start_run(sleep.deadline(), sleep.clock()))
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
        f.debug_struct("Interval").field("sleep", &self.sleep).finish_non_exhaustive()
    }
}
