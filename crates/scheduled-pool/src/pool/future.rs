//! The calls for async code.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use timer_wheel::front::Timers;

use super::ScheduledPool;
use crate::clock::Clock;
use crate::engine::Shared;
use crate::future::{Sleep, Timeout};

impl ScheduledPool {
    /// The clock that the pool follows.
    #[inline]
    pub fn clock(&self) -> Clock {
        Clock(self.engine.shared().clock.clone())
    }

    /// Short for [`Clock::sleep`] on the pool's clock. A sleep is no task: it needs no worker, counts
    /// nowhere, and outlasts the pool's shutdown.
    #[inline]
    pub fn sleep(&self, delay: Duration) -> Sleep {
        self.clock().sleep(delay)
    }

    /// Short for [`Clock::timeout`] on the pool's clock. It elapses on time even while every worker
    /// is blocked.
    #[doc(alias = "orTimeout")]
    pub fn timeout<F: IntoFuture>(&self, limit: Duration, future: F) -> Timeout<F::IntoFuture> {
        self.clock().timeout(limit, future)
    }

    /// A future that is ready once the pool [has terminated](Self::is_terminated).
    ///
    /// It does not start a shutdown, and it is not a clone of the pool, so dropping the pool still
    /// does. Unlike [`wait_terminated`](Self::wait_terminated) it is pending inside the pool's own
    /// tasks and hooks too, so they must not block on it.
    pub fn terminated(&self) -> Terminated {
        Terminated { timers: self.engine.timers().clone(), key: None }
    }
}

/// The future of [`ScheduledPool::terminated`].
#[must_use = "futures do nothing unless they are polled"]
pub struct Terminated {
    /// Not an `Engine`, which would keep the hooks alive.
    timers: Timers<Shared>,
    key: Option<u64>,
}

impl Terminated {
    fn is_ready(&self) -> bool {
        self.timers.host().lifecycle.wait_terminated(Duration::ZERO)
    }

    fn forget_waker(&mut self) {
        if let Some(key) = self.key.take() {
            self.timers.host().termination_wakers.remove(key);
        }
    }
}

impl Future for Terminated {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        this.timers.host().termination_wakers.register(&mut this.key, context.waker());
        if !this.is_ready() {
            return Poll::Pending;
        }
        this.forget_waker();
        Poll::Ready(())
    }
}

impl Drop for Terminated {
    fn drop(&mut self) {
        self.forget_waker();
    }
}

impl UnwindSafe for Terminated {}
impl RefUnwindSafe for Terminated {}

impl fmt::Debug for Terminated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Terminated").field("is_ready", &self.is_ready()).finish()
    }
}
