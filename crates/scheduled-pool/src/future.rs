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
pub struct Sleep {
    /// `None` only if the first timer was refused.
    task: Option<Owner<()>>,
    /// Why the latest timer was refused. `task` is then an earlier one, which leads to the pool.
    refusal: Option<ScheduleError>,
}

impl Sleep {
    #[inline]
    pub(crate) fn new(engine: &Engine, delay: Duration) -> Self {
        let mut sleep = Self { task: None, refusal: None };
        sleep.start(engine, delay);
        sleep
    }

    #[inline]
    fn start(&mut self, engine: &Engine, delay: Duration) {
        let start = Start::At(engine.shared().clock.after(delay));
        let task = task::submit_once(engine, start, OnRefusal::Fail, || ());
        self.refusal = task.map(|task| self.task = Some(task)).err();
    }

    /// Makes the sleep end `delay` from now, even if it was over already.
    ///
    /// If it was over, the pool may refuse the new timer, and after shutdown it always does. The
    /// future then gives that error. A sleep that was refused from the start stays refused.
    #[inline]
    pub fn reset(&mut self, delay: Duration) {
        let Some(task) = &mut self.task else { return };
        if !task::reschedule(task.timer(), |pool| pool.clock.after(delay)) {
            let engine = Engine::of(task.timer());
            // The new timer does not know the waker until it is polled.
            task.wake();
            self.cancel();
            match engine {
                Some(engine) => self.start(&engine, delay),
                None => self.refusal = Some(ScheduleError::ShutDown),
            }
        }
    }

    #[inline]
    fn cancel(&mut self) {
        if let Some(task) = &mut self.task {
            task.forget_waker();
            task::cancel_waiting(task.timer());
        }
    }
}

impl Future for Sleep {
    type Output = Result<(), ScheduleError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { task, refusal } = self.get_mut();
        if let (Some(task), None) = (task, &refusal) {
            ready!(task.poll_end(context));
            if task.timer().outcome() == Some(Outcome::Completed) {
                return Poll::Ready(Ok(()));
            }
        }
        Poll::Ready(Err(refusal.unwrap_or(ScheduleError::ShutDown)))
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
        f.debug_struct("Sleep").field("task", &self.task).field("refusal", &self.refusal).finish()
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
