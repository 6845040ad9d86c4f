//! A sleep's timer in the wheel of its clock. No other file knows how a sleep uses the wheel.

use std::sync::Arc;
use std::task::{Context, Poll};

use executor_core::contain;
use timer_wheel::front::{Host, NoMemory, Owner, Payload, Running, ThreadExecutor, Timers};

use super::event_count::EventCount;

/// Who fires the timers of a clock's sleeps.
pub(super) enum SleepHost {
    System(ThreadExecutor),
    /// Whoever moves the clock. This tells `block_on` of a new deadline.
    Manual(Arc<EventCount>),
}

impl Host for SleepHost {
    #[inline]
    fn wake_by(&self, time: u64) {
        match self {
            Self::System(thread) => thread.wake_by(time),
            Self::Manual(changes) => changes.notify(),
        }
    }

    fn is_polled(&self) -> bool {
        match self {
            Self::System(thread) => thread.has_worker(),
            Self::Manual(_) => false,
        }
    }
}

/// There is nothing to run: the timer's end wakes the waker.
struct Empty;

impl Payload<SleepHost> for Empty {
    type Output = ();

    const KEEPS_WAKER: bool = true;

    fn fire(running: Running<SleepHost, Self>) {
        let (Self, ending) = running.take();
        ending.complete(());
    }
}

/// A timer that wakes a waker. Dropping it cancels it, and wakes nobody.
pub(crate) struct SleepTimer(Owner<SleepHost, ()>);

impl SleepTimer {
    /// Passes a `SeqCst` fence after it has published the deadline.
    #[inline]
    pub(super) fn insert(
        timers: &Timers<SleepHost>,
        deadline: u64,
        now: u64,
    ) -> Result<Self, NoMemory> {
        timers.insert(deadline, now, Empty).map(Self)
    }

    /// Is ready once the timer has fired. Only the waker of the latest call is kept.
    #[inline]
    pub(crate) fn poll_fired(&mut self, context: &Context<'_>) -> Poll<()> {
        self.0.poll_end(context)
    }

    /// Keeps the waker. Returns `false` if the timer is firing or has fired, and otherwise passes a
    /// `SeqCst` fence after it has published the deadline.
    #[inline]
    pub(crate) fn move_to(&self, deadline: u64) -> bool {
        self.0.timer().move_to(deadline)
    }

    /// Cancels the timer, and wakes its waker unless that has been done. A timer that is firing may
    /// not have got to its waker yet, so merely dropping it could lose the wake-up.
    pub(crate) fn wake(mut self) {
        if let Some(waker) = self.0.take_waker() {
            contain(|| waker.wake());
        }
    }
}

impl Drop for SleepTimer {
    #[inline]
    fn drop(&mut self) {
        let waker = self.0.take_waker();
        drop(self.0.timer().cancel_waiting());
        contain(|| drop(waker));
    }
}
