//! What all the timers of one `Timers` share.

use std::cell::Cell;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::Host;
use super::driver::Driver;
use super::raw::Clones;
use super::upkeep::TrimRequest;
use crate::arena::Arena;
use crate::inbox::{Inbox, Path};
use crate::sync::{AtomicBool, AtomicU64, Ordering};
use crate::time::NEVER;

/// The settings of a [`Timers`](super::Timers).
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// [`Poll::Idle`](super::Poll::Idle) may hold timers back by less than this, when one wake-up
    /// then serves several.
    pub tick: Duration,
    /// How long upkeep that is not urgent is put off, so that one round serves a whole burst.
    pub upkeep_delay: Duration,
    /// Whether the clock moves on between any two readings. Its readings then break ties, and
    /// inserting threads share no counter. See [`system_clock_is_fine`](super::system_clock_is_fine).
    pub clock_is_fine: bool,
}

impl Config {
    /// The settings for the system's clock.
    pub fn system(tick: Duration) -> Self {
        let clock_is_fine = super::system_clock_is_fine();
        Self { tick, upkeep_delay: Duration::from_millis(500), clock_is_fine }
    }

    /// The settings for a clock that stands still until it is moved. Nothing can wait for it.
    pub fn manual() -> Self {
        Self { tick: Duration::ZERO, upkeep_delay: Duration::ZERO, clock_is_fine: false }
    }
}

pub(super) struct Shared<H> {
    pub(super) host: H,
    pub(super) arena: Arena<Driver>,
    /// Read by every caller, and seldom written.
    pub(super) inbox: CachePadded<Inbox>,
    /// When the driver next has work that the inbox's minimum deadline may not show.
    pub(super) driver_due: CachePadded<AtomicU64>,
    /// Set by a poller that has found the role taken, so that sweeps and `next_deadline` give way.
    pub(super) poller_is_waiting: CachePadded<AtomicBool>,
    pub(super) trim: TrimRequest,
    pub(super) clones: Clones,
    /// The source of sequence numbers, unless the clock is.
    counter: Option<CachePadded<AtomicU64>>,
}

impl<H: Host> Shared<H> {
    pub(super) fn new(host: H, config: Config, clones: Clones) -> Self {
        Self {
            host,
            arena: Arena::new(Driver::new(config)),
            inbox: CachePadded::default(),
            driver_due: CachePadded::new(AtomicU64::new(u64::MAX)),
            poller_is_waiting: CachePadded::default(),
            trim: TrimRequest::new(),
            clones,
            counter: (!config.clock_is_fine).then(CachePadded::default),
        }
    }

    /// The number that places a new timer among those with its deadline. It is greater than that of
    /// every insertion that happened before this one, and `now` was read during this one.
    pub(super) fn next_sequence(&self, now: u64) -> u64 {
        match &self.counter {
            Some(counter) => counter.fetch_add(1, Ordering::Relaxed),
            None => strictly_rising(now),
        }
    }

    /// Tells the driver of a deadline that the caller has stored in a slot before a fence.
    #[inline]
    pub(super) fn mark_dirty(&self, path: &Path<'_>, deadline: u64) {
        if deadline < NEVER {
            self.host.wake_by(self.inbox.mark(path, deadline));
        }
    }

    pub(super) fn next_due(&self) -> u64 {
        // In this order, because a drain sets `driver_due` to zero before it resets the inbox.
        let inbox = self.inbox.min_deadline();
        inbox.min(self.driver_due.load(Ordering::Relaxed))
    }
}

thread_local! {
    /// The last reading of the clock, and the number that it was last given.
    static LAST_READING: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
}

/// `now`, unless this thread has had that reading before. That keeps one thread's ties in order
/// even if the system changes to a coarser clock. Readings on different timelines are unrelated, so
/// only an equal one counts.
#[inline]
fn strictly_rising(now: u64) -> u64 {
    LAST_READING.with(|last| {
        let (reading, number) = last.get();
        let number = if now == reading { number + 1 } else { now };
        last.set((now, number));
        number
    })
}
