//! Timers as futures, for any runtime.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use pin_project_lite::pin_project;
use timer_wheel::front::Outcome;

use crate::engine::{Engine, OnRefusal, Start};
use crate::task::{self, Owner};
use crate::{ScheduleError, TimeoutError};

/// The future of [`ScheduledPool::sleep`](crate::ScheduledPool::sleep). Dropping it cancels its
/// timer.
#[must_use = "dropping a `Sleep` cancels it"]
pub struct Sleep(Result<Owner<()>, ScheduleError>);

impl Sleep {
    #[inline]
    pub(crate) fn new(engine: &Engine, delay: Duration) -> Self {
        let start = Start::At(engine.shared().clock.after(delay));
        Self(task::submit_once(engine, start, OnRefusal::Fail, || ()))
    }

    /// Moves the end of the sleep to `delay` from now. Returns `false`, and does nothing, if the
    /// sleep is over or the pool is shut down.
    #[inline]
    pub fn reschedule(&self, delay: Duration) -> bool {
        let reschedule =
            |task: &Owner<()>| task::reschedule(task.timer(), |pool| pool.clock.after(delay));
        self.0.as_ref().is_ok_and(reschedule)
    }

    #[inline]
    fn cancel(&mut self) {
        if let Ok(task) = &mut self.0 {
            task.forget_waker();
            task::cancel_waiting(task.timer());
        }
    }
}

impl Future for Sleep {
    type Output = Result<(), ScheduleError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let task = self.0.as_mut().map_err(|error| *error)?;
        ready!(task.poll_end(context));
        let has_fired = task.timer().outcome() == Some(Outcome::Completed);
        Poll::Ready(if has_fired { Ok(()) } else { Err(ScheduleError::ShutDown) })
    }
}

impl Drop for Sleep {
    #[inline]
    fn drop(&mut self) {
        self.cancel();
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sleep").field(&self.0.as_ref().map(|task| task.timer().stage())).finish()
    }
}

pin_project! {
    /// The future of [`ScheduledPool::timeout`](crate::ScheduledPool::timeout). Its timer is
    /// cancelled when the inner future is ready, or when this is dropped.
    #[must_use = "futures do nothing unless they are polled"]
    pub struct Timeout<F> {
        #[pin]
        future: F,
        limit: Sleep,
    }
}

impl<F> Timeout<F> {
    #[inline]
    pub(crate) fn new(future: F, limit: Sleep) -> Self {
        Self { future, limit }
    }
}

impl<F: Future> Future for Timeout<F> {
    type Output = Result<F::Output, TimeoutError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if let Poll::Ready(value) = this.future.poll(context) {
            this.limit.cancel();
            return Poll::Ready(Ok(value));
        }
        let limit = ready!(Pin::new(this.limit).poll(context));
        Poll::Ready(Err(limit.map_or_else(TimeoutError::Rejected, |()| TimeoutError::Elapsed)))
    }
}

impl<F> fmt::Debug for Timeout<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timeout").field("limit", &self.limit).finish_non_exhaustive()
    }
}
