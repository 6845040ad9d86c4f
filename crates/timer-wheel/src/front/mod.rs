//! The lock-free front of the wheel, for building a runtime on.
//!
//! Any thread inserts a [`Payload`] into [`Timers`], and cancels or moves it through a [`Timer`],
//! without a lock and without waiting. Any thread may [`poll`](Timers::poll), which hands out a
//! [`Claim`] on the least due timer. Nothing here reads a clock, sleeps or starts a thread: that is
//! up to the [`Host`]. [`Driver`](crate::Driver) is a complete host in a page of code.
//!
//! Times are nanoseconds on a [`Timeline`].

#[allow(unsafe_code)]
mod claim;
#[allow(unsafe_code)]
mod core;
mod driver;
mod inbox;
#[allow(unsafe_code)]
mod owner;
mod pacing;
mod sweep;
mod tally;
mod tidy;
#[allow(unsafe_code)]
mod timer;
#[allow(unsafe_code)]
mod timers;

pub use claim::{Cancelling, Claim, Ending, Running};
pub use driver::Poll;
pub use owner::Owner;
pub use tally::Tally;
pub use timer::{Cancel, Stage, Timer};
pub use timers::{Config, Timers};

pub use crate::contain::contain;
pub use crate::slot::Outcome;
pub use crate::thread::{ThreadHost, TimerThread, Unparker};
pub use crate::time::{NEVER, Timeline, after, nanos};

/// What owns the threads that poll. It lives as long as the [`Timers`] or any of its timers.
pub trait Host: Send + Sync + Sized + 'static {
    /// Asks that [`Timers::poll`] be called by `time`. Called for every insertion, and for every
    /// move that an earlier call may not have covered.
    ///
    /// By now [`Timers::next_due`] is at most `time`, and a `SeqCst` fence has been passed. So no
    /// wake-up is lost if a thread that is about to sleep publishes when it will wake, passes a
    /// fence and checks `next_due` again, while this call compares `time` with what was published.
    fn wake_by(&self, time: u64);

    /// Whether any thread polls. While none does, threads that free timers also trim the memory.
    fn is_polled(&self) -> bool;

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

    /// Called by [`Claim::fire`].
    fn fire(run: Running<H, Self>);
}
