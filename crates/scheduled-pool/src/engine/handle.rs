//! The two handles to a task.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use executor_core::contain;
use timer_wheel::front::Outcome;

use super::{Owner, Status, Timer, control};
use crate::error::JoinError;

/// Controls a task, without the right to its result. Two are equal if they lead to the same task.
///
/// It is one pointer wide and stays usable after the task has ended and the pool is gone. Dropping
/// it does nothing to the task. Making more than sixteen million for one task panics.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TaskRef(Timer);

/// Controls a task and receives its result, by [`join`](Self::join) or by `.await`.
///
/// Dropping it leaves the task to run, unless it has been made to
/// [`cancel_on_drop`](Self::cancel_on_drop). It is one pointer wide, and stays usable after the
/// pool is gone. As a future it needs no particular runtime, and panics if it is polled again after
/// it has given a value.
#[doc(alias = "ScheduledFuture", alias = "Future")]
pub struct TaskHandle<T>(Owner<T>);

/// The methods that both handles have.
macro_rules! task_methods {
    () => {
        /// Cancels the task. Returns `true` exactly when this call kept it from starting, or from
        /// starting again. It does not wait, and takes a lock only for a job or a calendar.
        ///
        /// * A pending task's closure is dropped before this returns.
        /// * A running one-shot sees [`stop_requested`](crate::current::stop_requested) and keeps
        ///   its result, so this returns `false`.
        /// * A running series sees `stop_requested` and ends when the run returns: as cancelled,
        ///   unless that run stops with a value or panics.
        ///
        /// So after `cancel` and [`wait`](Self::wait) the task is over, which in Java it need not
        /// be.
        #[doc(alias = "remove")]
        #[inline]
        pub fn cancel(&self) -> bool {
            control::cancel(self.timer())
        }

        /// Moves a pending task to `delay` from now, earlier or later. On a running series it sets
        /// the next run, and a fixed rate goes on from there. The task keeps its place among ties.
        /// It takes no lock and does not wait.
        ///
        /// Returns `false`, and does nothing, for a running one-shot, for a task that has ended,
        /// was spawned or was handed back, and after shutdown.
        #[inline]
        pub fn reschedule(&self, delay: Duration) -> bool {
            control::reschedule(self.timer(), |pool| pool.clock.after(delay))
        }

        /// As [`reschedule`](Self::reschedule), to a time on the pool's clock.
        #[inline]
        pub fn reschedule_at(&self, deadline: Instant) -> bool {
            control::reschedule(self.timer(), |pool| pool.clock.timeline().time(deadline))
        }

        /// Where the task is in its life. By the time that an end shows, the closure has been
        /// dropped and the pool's counters include it.
        #[doc(alias = "isDone", alias = "isCancelled", alias = "state")]
        pub fn status(&self) -> Status {
            control::status(self.timer())
        }

        /// The time until the task is due, or `None` unless it is pending. It is zero when the task
        /// is overdue or spawned, and [`Duration::MAX`] if it never fires.
        #[doc(alias = "getDelay")]
        pub fn remaining(&self) -> Option<Duration> {
            control::remaining(self.timer())
        }

        /// A [job's](crate::Job) own name, or else the [`type_name`](std::any::type_name) of the
        /// task's closure, which in practice holds the function that it was written in. It can
        /// still be read after the task's end.
        pub fn name(&self) -> &str {
            self.timer().name()
        }

        /// Whether the task is a series.
        #[doc(alias = "isPeriodic")]
        pub fn is_periodic(&self) -> bool {
            self.timer().repeats()
        }

        /// Blocks until the task has ended. From the task's own body or its closure's destructor,
        /// it returns at once.
        pub fn wait(&self) {
            control::wait(self.timer(), Duration::MAX);
        }

        /// As [`wait`](Self::wait), for at most `limit` of real time. Returns whether the task has
        /// ended.
        pub fn wait_timeout(&self, limit: Duration) -> bool {
            control::wait(self.timer(), limit)
        }
    };
}

impl TaskRef {
    pub(crate) fn of(timer: &Timer) -> Self {
        Self(timer.clone())
    }

    #[inline]
    pub(crate) fn timer(&self) -> &Timer {
        &self.0
    }

    task_methods!();
}

impl<T> TaskHandle<T> {
    #[inline]
    pub(crate) fn new(owner: Owner<T>) -> Self {
        Self(owner)
    }

    #[inline]
    pub(crate) fn timer(&self) -> &Timer {
        self.0.timer()
    }

    /// Blocks until the task has ended, and returns its result.
    ///
    /// # Errors
    ///
    /// If the task was cancelled or panicked.
    ///
    /// # Panics
    ///
    /// If a task joins itself, or if the value has already been taken.
    #[doc(alias = "get")]
    #[track_caller]
    pub fn join(mut self) -> Result<T, JoinError> {
        self.wait();
        self.try_join().expect("a task cannot join itself")
    }

    /// A handle that can be cloned and shared, but has no right to the result.
    pub fn task_ref(&self) -> TaskRef {
        TaskRef::of(self.timer())
    }

    /// Makes dropping this handle [`cancel`](Self::cancel) the task.
    #[must_use = "dropping the handle cancels the task at once"]
    #[inline]
    pub fn cancel_on_drop(mut self) -> Self {
        self.0.mark();
        self
    }

    task_methods!();

    #[inline(never)]
    fn abandon(&mut self) {
        contain(|| drop(self.0.take_waker()));
        self.cancel();
    }

    /// Has `waker` woken exactly once, when the task has ended.
    pub(crate) fn wake_at_end(&mut self, waker: &Waker) {
        if self.0.poll_end(&Context::from_waker(waker)).is_ready() {
            waker.wake_by_ref();
        }
    }

    /// Takes the result if the task has ended, as [`join`](Self::join) would, and does not block.
    ///
    /// # Panics
    ///
    /// If the value has already been taken.
    #[track_caller]
    pub fn try_join(&mut self) -> Option<Result<T, JoinError>> {
        if self.timer().outcome()? == Outcome::Cancelled {
            return Some(Err(JoinError::CANCELLED));
        }
        let output = self.0.take().expect("the task's result has already been taken");
        Some(output.map_err(|panic| JoinError(Some(panic))))
    }
}

impl<T> Future for TaskHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll_end(context).map(|()| self.try_join().expect("the task has ended"))
    }
}

impl<T> Drop for TaskHandle<T> {
    #[inline]
    fn drop(&mut self) {
        if self.0.is_marked() {
            self.abandon();
        }
    }
}

impl UnwindSafe for TaskRef {}
impl RefUnwindSafe for TaskRef {}
impl<T> UnwindSafe for TaskHandle<T> {}
impl<T> RefUnwindSafe for TaskHandle<T> {}

impl fmt::Debug for TaskRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TaskRef").field(&self.name()).field(&self.status()).finish()
    }
}

impl<T> fmt::Debug for TaskHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TaskHandle").field(&self.name()).field(&self.status()).finish()
    }
}
