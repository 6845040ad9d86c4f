//! A future with a time limit.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use pin_project_lite::pin_project;

use super::Sleep;
use crate::clock::Clock;
use crate::error::TimeoutError;

impl Clock {
    /// Gives `future` until `limit` after this call. The future is polled first, so a value that is
    /// ready always wins, and a future that blocks its thread cannot be cut short.
    ///
    /// # Panics
    ///
    /// As [`sleep`](Self::sleep) does.
    #[doc(alias = "orTimeout")]
    pub fn timeout<F: IntoFuture>(&self, limit: Duration, future: F) -> Timeout<F::IntoFuture> {
        Timeout { limit: self.sleep(limit), future: future.into_future() }
    }

    /// As [`timeout`](Self::timeout), until a time on this clock. Several steps can share one
    /// deadline that way.
    pub fn timeout_at<F: IntoFuture>(
        &self,
        deadline: Instant,
        future: F,
    ) -> Timeout<F::IntoFuture> {
        Timeout { limit: self.sleep_until(deadline), future: future.into_future() }
    }
}

pin_project! {
    /// The future of [`Clock::timeout`]. Its timer is removed when the inner future is ready, or
    /// when this is dropped.
    #[must_use = "futures do nothing unless they are polled"]
    pub struct Timeout<F> {
        #[pin]
        future: F,
        limit: Sleep,
    }
}

impl<F> Timeout<F> {
    /// Removes the limit and gives the future back, also after the limit has elapsed.
    pub fn into_inner(self) -> F {
        self.future
    }
}

impl<F: Future> Future for Timeout<F> {
    type Output = Result<F::Output, TimeoutError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if let Poll::Ready(value) = this.future.poll(context) {
            this.limit.end();
            return Poll::Ready(Ok(value));
        }
        ready!(Pin::new(this.limit).poll(context));
        Poll::Ready(Err(TimeoutError::Elapsed))
    }
}

impl<F> fmt::Debug for Timeout<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timeout").field("limit", &self.limit).finish_non_exhaustive()
    }
}
