//! A future that waits for a deadline.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use timer_wheel::front::after;

use crate::clock::{Clock, RawClock, SleepTimer};

/// A sleep of up to this many nanoseconds reads the clock whenever it is polled, so it is ready
/// from its deadline on even if its timer has yet to fire. Beside the wake-up that it is likely to
/// need, a reading costs little. A longer one is most often a timeout that never elapses, and for
/// which readings would be much of the cost, so it leaves the clock to its timer.
const NEAR: u64 = 100_000_000;

impl Clock {
    /// A future that is ready `delay` after this call, and never earlier. A delay too long to
    /// represent never ends.
    ///
    /// Sleeps are woken in order of deadline, and held back by less than a millisecond so that one
    /// wake-up can serve several. Making, resetting and dropping one take no lock.
    ///
    /// # Panics
    ///
    /// If the [system clock's](Self::system) thread is not running yet and cannot be started, or
    /// if the system refuses the memory for the timer. A later call tries again.
    #[inline]
    pub fn sleep(&self, delay: Duration) -> Sleep {
        let mut sleep = Sleep::elapsed(self.0.clone());
        sleep.reset(delay);
        sleep
    }

    /// A future that is ready at `deadline`, or at its first poll if that has passed.
    ///
    /// # Panics
    ///
    /// As [`sleep`](Self::sleep) does.
    #[inline]
    pub fn sleep_until(&self, deadline: Instant) -> Sleep {
        let mut sleep = Sleep::elapsed(self.0.clone());
        sleep.reset_at(deadline);
        sleep
    }
}

/// The future of [`Clock::sleep`]. Dropping it removes its timer.
///
/// Once it is ready it stays so, until it is [reset](Self::reset).
#[must_use = "futures do nothing unless they are polled"]
pub struct Sleep {
    clock: RawClock,
    deadline: u64,
    /// `None` once the sleep is known to be over.
    timer: Option<SleepTimer>,
    /// Whether the deadline was [`NEAR`] or past at the last reading of the clock. It is atomic only
    /// so that `is_elapsed` can set it, and the next poll agrees with what that said.
    is_near: AtomicBool,
}

impl Sleep {
    #[inline]
    pub(super) fn elapsed(clock: RawClock) -> Self {
        Self { clock, deadline: 0, timer: None, is_near: AtomicBool::new(false) }
    }

    /// Makes the sleep end `delay` from now, earlier or later, even if it was over already. A task
    /// that is waiting for it is still woken, and need not poll it again first.
    ///
    /// # Panics
    ///
    /// As [`Clock::sleep`] does.
    #[inline]
    pub fn reset(&mut self, delay: Duration) {
        let now = self.clock.now();
        self.set_deadline(after(now, delay), now);
    }

    /// As [`reset`](Self::reset), to a time on the sleep's clock.
    ///
    /// Postponing a long sleep this way reads no clock. If both deadlines have only just passed, the
    /// sleep therefore ends when it is woken, and not at the next poll.
    #[inline]
    pub fn reset_at(&mut self, deadline: Instant) {
        let deadline = self.clock.timeline().time(deadline);
        // A sleep that leaves the clock to its timer can go on doing so when it is postponed.
        let is_postponed = deadline >= self.deadline && !*self.is_near.get_mut();
        let has_moved = if is_postponed { self.move_timer(deadline) } else { false };
        if has_moved && !self.clock.may_have_missed(deadline) {
            self.deadline = deadline;
        } else {
            self.set_deadline(deadline, self.clock.now());
        }
    }

    /// Whether the deadline has come. If so, the next poll is ready.
    pub fn is_elapsed(&self) -> bool {
        let is_elapsed = self.timer.is_none() || self.deadline <= self.clock.now();
        if is_elapsed {
            self.is_near.store(true, Ordering::Relaxed);
        }
        is_elapsed
    }

    pub(super) fn clock(&self) -> &RawClock {
        &self.clock
    }

    #[inline]
    pub(super) fn set_deadline(&mut self, deadline: u64, now: u64) {
        if deadline <= now {
            self.end_and_wake();
        } else {
            self.arm(deadline, now);
        }
        self.deadline = deadline;
        *self.is_near.get_mut() = deadline.saturating_sub(now) <= NEAR;
    }

    #[inline]
    fn move_timer(&self, deadline: u64) -> bool {
        let Some(timer) = &self.timer else { return false };
        timer.move_to(deadline)
    }

    #[inline]
    fn arm(&mut self, deadline: u64, now: u64) {
        if !self.move_timer(deadline) {
            // The task polls again when it is woken, and so gives the new timer its waker.
            self.end_and_wake();
            self.timer = Some(self.clock.insert_sleep(deadline, now));
        }
        if self.clock.may_have_missed(deadline) {
            self.end_and_wake();
        }
    }

    #[inline]
    fn end_and_wake(&mut self) {
        if let Some(timer) = self.timer.take() {
            timer.wake();
        }
    }

    /// Removes the timer, and wakes nobody.
    #[inline]
    pub(super) fn end(&mut self) {
        self.timer = None;
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let Self { clock, deadline, timer, is_near } = self.get_mut();
        if let Some(pending) = timer {
            if pending.poll_fired(context).is_pending() {
                let is_overdue = *is_near.get_mut() && *deadline <= clock.now();
                if !is_overdue {
                    return Poll::Pending;
                }
            }
            *timer = None;
        }
        Poll::Ready(())
    }
}

impl UnwindSafe for Sleep {}
impl RefUnwindSafe for Sleep {}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let deadline = self.clock.timeline().instant(self.deadline);
        f.debug_struct("Sleep").field("deadline", &deadline).finish_non_exhaustive()
    }
}
