//! The lock-free front of the wheel. It serves [`Driver`](crate::Driver) and `scheduled-pool`, and
//! may change in any version.
//!
//! Any thread inserts a [`Payload`] into [`Timers`], and cancels or moves it through a [`Timer`],
//! without a lock and without waiting. Any thread may [`poll`](Timers::poll), which hands out a
//! [`Claim`] on the least due timer. When to poll, and on which thread, is up to the [`Host`].
//!
//! Times are nanoseconds on a [`Timeline`].

mod counters;
mod driver;
mod pacing;
#[allow(unsafe_code)]
mod raw;
mod shared;
mod sweep;
#[cfg(all(test, not(scheduled_pool_loom)))]
mod tests;
mod thread;
mod upkeep;

use std::sync::Arc;

pub use counters::ShardedCounters;
pub use driver::Poll;
pub use raw::{Cancel, Cancelling, Claim, Ending, Owner, Running, Timer, Timers};
pub use shared::Config;

pub use crate::arena::NoMemory;
pub use crate::lock::{Guard, TryLock};
pub use crate::os::prefetch;
pub use crate::slot::{Outcome, State, prefetch_header};
pub use crate::time::{NEVER, PAUSED, Timeline, after, nanos, system_clock_is_fine};
pub use thread::{ThreadExecutor, ThreadHost, TimerThread};

/// What owns the threads that poll. It lives as long as the [`Timers`] or any of its timers.
pub trait Host: Send + Sync + Sized + 'static {
    /// Asks that [`Timers::poll`] be called by `time`. It is called for every insertion, and for
    /// every move that an earlier call may not have covered.
    ///
    /// [`Timers::next_due`] is at most `time` by now, and the caller has passed a fence since. That
    /// is the waker's half of the executor's sleep protocol, to which this call can be passed on.
    fn wake_by(&self, time: u64);

    /// Whether any thread polls. While none does, threads that free timers also trim the memory.
    fn is_polled(&self) -> bool;

    /// Called under the driver's role when this thread has claimed a timer. `next_deadline` gives the
    /// deadline of a pending timer that follows it, if one is known without any sorting.
    fn note_claim(_next_deadline: impl FnOnce() -> Option<u64>) {}

    /// Wraps what a timer's end runs of users' code: a cancelled payload's destructor, and wakers.
    fn around_end(_timer: &Timer<Self>, run: impl FnOnce()) {
        run();
    }
}

/// What a timer carries. Up to 608 bytes, payload and output are stored without allocating.
pub trait Payload<H: Host>: Send + Sized + 'static {
    /// What the timer leaves for its [`Owner`].
    type Output: Send + 'static;

    /// Whether the timer can be re-armed, and moved while it runs.
    const REPEATS: bool = false;

    /// Whether the slot holds the owner's waker, so that [`Owner::poll_end`] allocates nothing. The
    /// payload and the output must then be of size zero.
    const KEEPS_WAKER: bool = false;

    /// Whether [`Timer::move_to`] wakes the [waiters](Timer::add_waiter) of a timer that repeats.
    const REPORTS_MOVES: bool = false;

    /// Called by [`Claim::fire`].
    fn fire(run: Running<H, Self>);

    /// The [name](Timer::name) of every timer of this type that has none of its own.
    fn type_name() -> &'static str {
        std::any::type_name::<Self>()
    }

    /// The [name](Timer::name) of this timer alone. It is asked for once, and outlives the payload.
    fn own_name(&self) -> Option<Arc<str>> {
        None
    }
}
