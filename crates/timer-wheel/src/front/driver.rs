//! The driver: whichever thread is inside `poll`. It files changed slots in the calendar and claims
//! the least due timer. The role is never held across users' code or a sleep.
//!
//! # Why claims come in order
//!
//! Whatever can make a timer due sooner posts its slot to the inbox, so each pending timer is
//! either ranked no later than it should be by the calendar, or covered by the inbox's floor. The
//! driver takes the calendar's least entry and *then* reads the floor. Whatever was scheduled
//! before that entry's timer has lowered the floor by then, so if the floor is later than the
//! entry, nothing comes before it. Otherwise the driver drains every page that could hold a due
//! timer, and looks again. An entry that is still the least after a drain that began after it was
//! ranked needs no second check, so a stream of ties cannot keep the driver draining.
//!
//! The entry may be stale. The driver pins the slot, so that it cannot be reused, compares the
//! sequence number, and claims only if the phase still holds the deadline. If either differs, the
//! slot is filed again.

use super::core::Core;
use super::inbox::Pages;
use super::pacing::Pacing;
use super::{Claim, Config, Host, Timers};
use crate::arena::Page;
use crate::slot::Slot;
use crate::sync::Ordering;
use crate::time::nanos;
use crate::wheel::{Calendar, Entry, Place, Rank, Store};

/// Wider buckets would only make longer sorts.
const WIDEST_BUCKET: u64 = 1 << 19;

/// The result of [`Timers::poll`].
#[derive(Debug)]
#[must_use]
pub enum Poll<H: Host> {
    /// The least due timer.
    Due(Claim<H>),
    /// Another thread is polling.
    Busy,
    /// Nothing is due, or what is due is worth holding back for less than a tick.
    Idle {
        /// This answer holds while [`Timers::next_due`] is no earlier than this.
        next_due: u64,
        /// When to poll again: `next_due`, or a little later to serve several timers at once.
        wake_at: u64,
    },
}

/// The arena, as the calendar sees it.
pub(super) struct Slots;

impl Store for Slots {
    type Id = Slot;

    #[inline]
    fn rank(&self, slot: Slot) -> Option<Rank> {
        slot.rank()
    }

    #[inline]
    fn place(&self, slot: Slot) -> Place {
        slot.place()
    }

    #[inline]
    fn set_place(&mut self, slot: Slot, place: Place) {
        slot.set_place(place);
    }

    #[inline]
    fn prefetch(&self, slot: Slot) {
        slot.prefetch();
    }

    #[inline]
    fn prefetch_whole(&self, slot: Slot) {
        Page::of(slot).prefetch(slot);
    }
}

/// What only the driver touches.
pub(super) struct Driving {
    pub(super) calendar: Calendar<Slots>,
    /// The latest reading of the clock. One reading serves every timer that was due by then.
    pub(super) now: u64,
    pacing: Pacing,
    pub(super) tidy_delay: u64,
    pub(super) next_page_to_tidy: usize,
}

impl Driving {
    pub(super) fn new(config: Config) -> Self {
        let tick = nanos(config.tick);
        Self {
            calendar: Calendar::new(tick.min(WIDEST_BUCKET)),
            now: 0,
            pacing: Pacing::new(tick),
            tidy_delay: nanos(config.tidy_delay),
            next_page_to_tidy: 0,
        }
    }

    pub(super) fn rebuild(&mut self) {
        self.calendar.rebuild(&mut Slots);
    }
}

impl<H: Host> Timers<H> {
    /// Claims the least timer that is due, by deadline and then by order of insertion.
    ///
    /// `clock` must never go back. It is only read when nothing is due by its last reading.
    #[inline(always)]
    pub fn poll(&self, clock: impl FnOnce() -> u64) -> Poll<H> {
        let core = self.core();
        let Some(mut driving) = core.role.driving.try_lock() else {
            core.rest();
            return Poll::Busy;
        };
        let claim = self.claim_due(&mut driving).or_else(|| {
            driving.now = clock();
            core.tidy_if_due(&mut driving);
            if driving.pacing.is_chasing() { None } else { self.claim_due(&mut driving) }
        });
        match claim {
            Some(claim) => {
                core.publish_bound(driving.calendar.lower_bound());
                core.arena.bias_own_cache();
                Poll::Due(claim)
            }
            None => {
                let idle = core.plan_sleep(&mut driving);
                drop(driving);
                core.rest();
                idle
            }
        }
    }

    /// The time by which [`poll`](Self::poll) must be called, or `u64::MAX`. It never waits, and
    /// it is early rather than late.
    #[inline]
    pub fn next_due(&self) -> u64 {
        self.core().next_due()
    }

    /// The earliest deadline, except that it can be sooner after a timer was cancelled or
    /// postponed. `None` if no timer will fire. Waits for a thread that is polling.
    pub fn next_deadline(&self) -> Option<u64> {
        let core = self.core();
        core.as_driver(|driving| {
            core.drain(driving, Pages::DueBy(u64::MAX));
            let deadline = driving.calendar.next_deadline(&mut Slots);
            core.publish_bound(deadline);
            deadline
        })
    }

    #[inline]
    fn claim_due(&self, driving: &mut Driving) -> Option<Claim<H>> {
        let core = self.core();
        let mut ranked_before_drain = None;
        // Stop at the inbox's floor, or the timers behind it would be filed late and make one huge
        // sort. Only a drain raises the floor, so finding nothing under this limit leads to one.
        let mut limit = driving.now.min(core.inbox.floor());
        loop {
            let first = driving.calendar.first_due(&mut Slots, limit);
            let rank = first.map(|entry| entry.rank);
            let could_be_undercut = core.inbox.floor() <= rank.map_or(driving.now, |r| r.deadline);
            if could_be_undercut && ranked_before_drain != Some(rank) {
                ranked_before_drain = Some(rank);
                core.drain(driving, Pages::DueBy(driving.now));
                limit = driving.now;
                continue;
            }
            let entry = first?;
            driving.calendar.remove_first(&Slots);
            if let Some(claim) = self.claim(entry, driving) {
                return Some(claim);
            }
            driving.calendar.refile(&mut Slots, entry);
        }
    }

    #[inline]
    fn claim(&self, Entry { rank, id: slot }: Entry<Slot>, role: &Driving) -> Option<Claim<H>> {
        // Unpinning can free a slot, which can drop a waker. So only pin what is all but certain.
        if slot.rank() != Some(rank) {
            return None;
        }
        let timer = self.pin(slot, role)?;
        if slot.sequence.load(Ordering::Relaxed) != rank.sequence {
            return None;
        }
        // A timer can fire before its insertion has raised the counter. A series outlives this
        // run, so what the run inserts must get a higher number.
        let counter = &self.core().sequence;
        if timer.repeats() && counter.load(Ordering::Relaxed) <= rank.sequence {
            counter.fetch_max(rank.sequence + 1, Ordering::Relaxed);
        }
        timer.start_at(rank.deadline, role)
    }
}

impl<H: Host> Core<H> {
    #[inline]
    fn next_due(&self) -> u64 {
        // In this order: a drain lowers the bound before it raises the floor.
        let floor = self.inbox.floor();
        let filed = self.role.filed_bound.load(Ordering::Relaxed);
        floor.min(filed).min(self.tidy_at.get())
    }

    #[inline]
    pub(super) fn publish_bound(&self, bound: Option<u64>) {
        // `next_due` may have read the floor before a drain put back the pages that it passed over.
        let bound = bound.unwrap_or(u64::MAX).min(self.inbox.floor());
        self.role.filed_bound.store(bound, Ordering::Relaxed);
    }

    /// Files pages of the inbox. The caller publishes the bound before it gives up the role.
    #[inline(never)]
    pub(super) fn drain(&self, driving: &mut Driving, pages: Pages) {
        self.publish_bound(Some(0));
        let file = |slot| driving.calendar.file_soon(&mut Slots, slot);
        let posted = self.inbox.drain(&self.arena, pages, file);
        driving.pacing.note_drain(driving.now, posted.unwrap_or(u64::MAX));
        driving.calendar.file_the_rest(&mut Slots);
        if driving.calendar.is_cluttered(self.arena.lent()) {
            driving.rebuild();
        }
    }

    #[inline(never)]
    fn plan_sleep(&self, driving: &mut Driving) -> Poll<H> {
        if driving.pacing.is_chasing() {
            self.publish_bound(driving.calendar.lower_bound());
            let next_due = self.next_due();
            let wake_at = driving.pacing.break_from_chase(driving.now, next_due);
            return Poll::Idle { next_due, wake_at };
        }
        let soon = driving.pacing.held_until(driving.now);
        // A later floor is simply slept for. Most timeouts are cancelled long before they are
        // due, and then the driver never sees them.
        if self.inbox.floor() <= soon {
            self.drain(driving, Pages::DueBy(soon));
        }
        let Driving { calendar, pacing, now, .. } = driving;
        let first = calendar.next_deadline(&mut Slots);
        let batch_end = first.filter(|&first| first <= soon).and_then(|first| {
            pacing.batch_end(calendar.look_ahead(&mut Slots, pacing.held_until(first)))
        });
        // Asked again, since looking ahead can have dropped the first.
        self.publish_bound(calendar.next_deadline(&mut Slots));
        let next_due = pacing.sleep_until(*now, self.next_due());
        // An unfiled timer may come before the batch.
        let wake_at = batch_end.map_or(next_due, |end| end.min(pacing.held_until(next_due)));
        Poll::Idle { next_due, wake_at: wake_at.max(next_due) }
    }

    /// Waits for the role, as a thread that does not poll. A `SeqCst` fence follows.
    pub(super) fn as_driver<R>(&self, f: impl FnOnce(&mut Driving) -> R) -> R {
        let result = f(&mut self.role.driving.lock());
        self.tidy_if_unpolled();
        result
    }
}
