//! The driver: whichever thread is inside `poll`. It moves dirty slots from the inbox to the wheel,
//! and claims the least due timer. It holds its role for one *step* of bounded work, and never
//! across users' code or a sleep.
//!
//! # Why claims come in order
//!
//! Whoever makes a timer due sooner marks its slot dirty. So for each pending timer, either the
//! wheel has an entry that comes no later than the timer should, or the inbox's minimum deadline is
//! no later than the timer's. The driver claims in five steps:
//!
//! 1. It takes the wheel's least entry.
//! 2. It takes a reference to the entry's timer, so that the slot cannot be reused, and reserves the
//!    timer if its key is still the entry's.
//! 3. It reads the inbox's minimum. Whatever was scheduled or moved before this timer last was has
//!    lowered that by now. So if the minimum is later than the deadline, nothing comes first.
//! 4. Otherwise it drains every page that could hold an earlier timer, and starts again unless the
//!    entry is still the least. What arrives during that drain came after the reservation and need
//!    not go first, so a stream of ties cannot keep the driver draining.
//! 5. It starts the timer. That fails if anyone has moved or cancelled it since step 2.
//!
//! Nobody can move or cancel a timer that has no references. If step 3 finds nothing in its way, it
//! needs no reservation.

use super::pacing::Pacing;
use super::shared::Shared;
use super::upkeep::Upkeep;
use super::{Claim, Config, Host, Timer, Timers};
use crate::arena::{Pages, Role};
use crate::sync::{Ordering, size};
use crate::time::nanos;
use crate::wheel::{Budget, Entry, Hierarchy, OutOfBudget, SLICE};

/// The width of the wheel's narrowest buckets, in nanoseconds. It makes the lowest level reach just
/// over a second. The host's tick has no say, since it only holds timers back.
const BUCKET_WIDTH: u64 = size(1 << 19, 1) as u64;

/// What looking at one page of the inbox is counted as, beside its dirty slots.
const COST_OF_A_PAGE: usize = 16;

/// The result of [`Timers::poll`].
#[must_use]
pub enum Poll<H: Host> {
    /// The least due timer.
    Due(Claim<H>),
    /// There is more to do than fits one step. Poll again, when other work has had a turn.
    Again,
    /// Another thread is polling.
    Busy,
    /// There is no timer to fire now. If `next_due` has passed, one is due all the same, and is
    /// being held back for less than a tick.
    Idle {
        /// This answer holds while [`Timers::next_due`] is no earlier than this.
        next_due: u64,
        /// When to poll again: `next_due`, or a little later to serve several timers at once.
        wake_at: u64,
    },
}

/// What only the driver touches.
pub(super) struct Driver {
    pub(super) wheel: Hierarchy,
    /// The latest reading of the clock. One reading serves every timer that was due by then.
    pub(super) now: u64,
    pub(super) upkeep: Upkeep,
    /// How many threads are handing every timer back. None is claimed meanwhile.
    pub(super) hand_backs: usize,
    pacing: Pacing,
    /// The slots of the page that is being drained.
    dirty: Vec<u32>,
}

impl Driver {
    pub(super) fn new(config: Config) -> Self {
        Self {
            wheel: Hierarchy::new(BUCKET_WIDTH),
            now: 0,
            upkeep: Upkeep::new(nanos(config.upkeep_delay)),
            hand_backs: 0,
            pacing: Pacing::new(nanos(config.tick)),
            dirty: Vec::new(),
        }
    }
}

impl<H: Host> Timers<H> {
    /// Claims the least timer that is due, by deadline and then by order of insertion.
    ///
    /// `clock` must never go back. It is only read when nothing is due by its last reading.
    #[inline]
    pub fn poll(&self, clock: impl FnOnce() -> u64) -> Poll<H> {
        // Declared first, so that it is dropped after the role.
        let mut unclaimed = None;
        let Some(mut role) = self.shared().arena.try_lock() else {
            self.shared().poller_is_waiting.store(true, Ordering::Relaxed);
            return Poll::Busy;
        };
        let mut step = Step::new(self.shared(), &mut role);
        if step.driver.hand_backs > 0 {
            return Poll::Busy;
        }
        let poll = step.poll(clock, &mut unclaimed).unwrap_or(Poll::Again);
        step.publish();
        poll
    }

    /// The time by which [`poll`](Self::poll) must be called, or `u64::MAX`. It never waits, and
    /// it is early rather than late.
    pub fn next_due(&self) -> u64 {
        self.shared().next_due()
    }

    /// The earliest deadline, if any is `limit` or sooner. It waits for a thread that is polling,
    /// and does whatever sorting that deadline needs.
    pub fn next_deadline(&self, limit: u64) -> Option<u64> {
        let shared = self.shared();
        let due_before = shared.next_due();
        let mut role = shared.arena.lock();
        let first = loop {
            let mut step = Step::new(shared, &mut role);
            // A poller may be staying awake for the old time, with others waiting until it has
            // polled. So only a poll makes `next_due` later.
            let due = shared.next_due();
            let first = step.first_due(limit);
            shared.driver_due.store(step.due().min(due), Ordering::Relaxed);
            if let Ok(first) = first {
                break first;
            }
            drop(role);
            role = self.lock_after_pollers();
        };
        drop(role);
        shared.trim_if_unpolled();
        // Draining may have crowded a bucket, and a sleeping poller does not know of that upkeep.
        let due = shared.next_due();
        if due < due_before {
            shared.host.wake_by(due);
        }
        first.map(|entry| entry.key.deadline)
    }
}

/// One turn at the driver's role.
pub(super) struct Step<'a, H> {
    pub(super) shared: &'a Shared<H>,
    pub(super) pages: Pages<'a>,
    pub(super) driver: &'a mut Driver,
    pub(super) budget: Budget,
}

impl<'a, H: Host> Step<'a, H> {
    pub(super) fn new(shared: &'a Shared<H>, role: &'a mut Role<'_, Driver>) -> Self {
        let (pages, driver) = role.split();
        Self { shared, pages, driver, budget: Budget(SLICE) }
    }

    /// A timer that is lost to a caller goes to `unclaimed` and ends the step. Dropping it can free
    /// its slot, which may run users' code.
    #[inline]
    fn poll(
        &mut self,
        clock: impl FnOnce() -> u64,
        unclaimed: &mut Option<Timer<H>>,
    ) -> Result<Poll<H>, OutOfBudget> {
        let mut clock = Some(clock);
        loop {
            if let Some(entry) = self.first_due(self.driver.now)? {
                return Ok(self.claim(entry, unclaimed).map_or(Poll::Again, Poll::Due));
            }
            let Some(clock) = clock.take() else { return self.plan_sleep() };
            self.driver.now = clock();
            self.note_requests();
            self.catch_up_on_upkeep()?;
        }
    }

    /// Step 1: the wheel's least entry that is due by `limit`, with no dirty slot due sooner.
    #[inline]
    fn first_due(&mut self, limit: u64) -> Result<Option<Entry>, OutOfBudget> {
        loop {
            // We ask the wheel for nothing later than the inbox's minimum. If the wheel moved past
            // dirty timers, they would all go into its current bucket and make one long sort.
            let inbox = self.shared.inbox.min_deadline();
            let first =
                self.driver.wheel.first_due(&self.pages, limit.min(inbox), &mut self.budget)?;
            if first.is_some() || inbox > limit || inbox == u64::MAX {
                return Ok(first);
            }
            self.drain(limit.min(inbox + BUCKET_WIDTH))?;
        }
    }

    /// Steps 2 to 5. After a failure, the next step finds out what became of the timer.
    #[inline]
    fn claim(&mut self, entry: Entry, unclaimed: &mut Option<Timer<H>>) -> Option<Claim<H>> {
        let slot = self.pages.slot(entry.id)?;
        let claim = match Claim::of_unreferenced(self.shared, slot, entry.key) {
            Some(claim) => claim,
            None => self.reserve_and_start(entry).map_err(|timer| *unclaimed = timer).ok()?,
        };
        self.driver.wheel.remove_first(&self.pages);
        H::note_claim(|| self.driver.wheel.next_live(&self.pages));
        Some(claim)
    }

    /// The error holds the reference that was taken for the attempt.
    #[inline]
    fn reserve_and_start(&mut self, entry: Entry) -> Result<Claim<H>, Option<Timer<H>>> {
        let slot = self.pages.slot(entry.id);
        let Some(timer) = slot.and_then(|slot| Timer::acquire(self.shared, slot)) else {
            // It has ended, or it is still being inserted and its mark will bring it back.
            self.driver.wheel.remove_first(&self.pages);
            return Err(None);
        };
        Claim::by_reservation(timer, entry.key, || self.is_least(entry)).map_err(Some)
    }

    /// Steps 3 and 4. The entry's timer is reserved, so the wheel must not be asked to check it.
    fn is_least(&mut self, entry: Entry) -> bool {
        let deadline = entry.key.deadline;
        if self.shared.inbox.min_deadline() > deadline {
            return true;
        }
        self.budget = Budget(SLICE);
        self.drain(deadline).is_ok()
            && self.driver.wheel.look_ahead(&self.pages, deadline, &mut self.budget).is_ok()
            && self.driver.wheel.first_sorted() == Some(entry)
    }

    /// Inserts the dirty slots of every page that may have one due by `limit`.
    fn drain(&mut self, limit: u64) -> Result<(), OutOfBudget> {
        self.budget.check()?;
        self.drain_from(0, limit).map_or(Ok(()), |_| Err(OutOfBudget))
    }

    /// The same from a given page onwards. Returns the page at which the budget ran out.
    #[inline(never)]
    pub(super) fn drain_from(&mut self, first_page: usize, limit: u64) -> Option<usize> {
        let Self { shared, pages, driver, budget } = self;
        driver.wheel.advance(driver.now.min(shared.inbox.min_deadline()));
        // Until `publish`, neither the inbox nor this word would cover what is being moved.
        shared.driver_due.store(0, Ordering::Relaxed);
        budget.spend(pages.segments());
        let stopped_at = shared.inbox.drain(pages.inboxes(), first_page, limit, |page| {
            pages.take_dirty(page, &mut driver.dirty);
            driver.wheel.insert_all(pages, &driver.dirty);
            budget.spend(COST_OF_A_PAGE + driver.dirty.len());
            driver.dirty.clear();
            budget.check().is_ok()
        });
        self.plan_upkeep();
        stopped_at
    }

    /// Shows other threads when the driver next has work. Every step ends with this.
    pub(super) fn publish(&self) {
        self.shared.driver_due.store(self.due(), Ordering::Relaxed);
    }

    fn due(&self) -> u64 {
        let wheel = self.driver.wheel.min_deadline().unwrap_or(u64::MAX);
        // A thread in `next_due` may have read the inbox in the middle of a drain, when it looked
        // clean. It reads `driver_due` next, so that must cover the pages that the drain left dirty.
        wheel.min(self.upkeep_at()).min(self.shared.inbox.min_deadline())
    }

    /// Nothing is due. Does a slice of upkeep, or else works out how long the poller may sleep.
    #[inline(never)]
    fn plan_sleep(&mut self) -> Result<Poll<H>, OutOfBudget> {
        let now = self.driver.now;
        if self.is_upkeep_due() {
            self.do_upkeep()?;
            return Ok(Poll::Again);
        }
        // Later pages are simply slept for. Most timeouts are cancelled long before they are due,
        // and then the driver never sees them.
        let soon = self.driver.pacing.held_until(now);
        if self.shared.inbox.min_deadline() <= soon {
            self.drain(soon)?;
        }
        let Driver { wheel, pacing, .. } = self.driver;
        wheel.prune(&self.pages, &mut self.budget)?;
        let mut batch_end = None;
        if let Some(first) = wheel.min_deadline().filter(|&first| first <= soon) {
            let (count, last) =
                wheel.look_ahead(&self.pages, pacing.held_until(first), &mut self.budget)?;
            batch_end = pacing.is_worth_holding(count).then_some(last);
            // Looking ahead may have dropped the first.
            wheel.prune(&self.pages, &mut self.budget)?;
        }
        if self.upkeep_at() <= now {
            // The steps above have crowded a bucket, or found a backlog.
            return Ok(Poll::Again);
        }
        self.publish();
        let pacing = &mut self.driver.pacing;
        let next_due = pacing.sleep_until(now, self.shared.next_due());
        // A dirty slot may come before the batch.
        let wake_at = batch_end.map_or(next_due, |end| end.min(pacing.held_until(next_due)));
        Ok(Poll::Idle { next_due, wake_at: wake_at.max(next_due) })
    }
}
