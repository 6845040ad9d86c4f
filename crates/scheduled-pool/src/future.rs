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

    /// Makes the sleep end `delay` from now, even if it was over already.
    ///
    /// After shutdown it ends with `ShutDown` instead. One that the pool refused stays refused.
    #[inline]
    pub fn reset(&mut self, delay: Duration) {
        let Ok(task) = &mut self.0 else { return };
        if !task::reschedule(task.timer(), |pool| pool.clock.after(delay)) {
            let engine = Engine::of(task.timer());
            // The new timer does not know the waker until it is polled.
            task.wake();
            self.cancel();
            *self = engine.map_or(Self(Err(ScheduleError::ShutDown)), |it| Self::new(&it, delay));
        }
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
