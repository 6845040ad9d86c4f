//! Upkeep: the driver's work that no due timer asks for. It is done a slice at a time, with the
//! timers that fall due in between. In order of urgency:
//!
//! 1. Draining a backlog of dirty pages, which callers report through the inbox.
//! 2. Cascading crowded buckets and dropping dead entries, which the wheel plans for itself.
//! 3. Trimming: giving free memory back, which callers ask for when they free slots.
//!
//! # Why a trim is not forgotten
//!
//! While no thread polls, whoever asks for a trim makes it:
//!
//! ```text
//! freeing thread:  set the request;                    fence;  if nobody polls, try the role
//! any other:       stop polling, or unlock the role;   fence;  if a request is set, try the role
//! ```
//!
//! If the freeing thread's fence comes first, the other sees the request. Otherwise the freeing
//! thread sees that nobody polls and that the role is free. Either of them then trims, unless a third
//! thread has taken the role, which will check in turn when it unlocks it.

use super::driver::{Driver, Step};
use super::shared::Shared;
use super::{Host, Timers};
use crate::sync::{AtomicUsize, Ordering, SeqCstU64, fence};
use crate::time::NEVER;
use crate::wheel::{OutOfBudget, SLICE};

/// A backlog waits for at least this many nanoseconds, or a trickle of marks on scattered pages
/// would have the driver visit a page for each.
const SHORTEST_WAIT: u64 = 5_000_000;

/// A freeing thread sets this after its page's own bit. The driver clears it before it looks for such bits.
const REQUESTED: u64 = 1;
/// Tells whoever comes next to finish the trim, if the driver leaves in the middle of it.
const UNDER_WAY: u64 = 1 << 1;

pub(super) struct TrimRequest {
    flags: SeqCstU64,
    /// While nobody polls, a trim waits until the arena's `max_timers` is below this. Having no
    /// clock to put it off by, freeing threads would otherwise trim for every few slots.
    unpolled_below: AtomicUsize,
}

impl TrimRequest {
    pub(super) fn new() -> Self {
        Self { flags: SeqCstU64::new(0), unpolled_below: AtomicUsize::new(usize::MAX) }
    }

    fn is_requested(&self) -> bool {
        self.flags.load() & REQUESTED != 0
    }
}

/// How far a round over the pages has come.
#[derive(Clone, Copy, PartialEq)]
enum Round {
    NotNeeded,
    /// The driver first saw the need at this time.
    NeededSince(u64),
    AtPage(usize),
}

pub(super) struct Upkeep {
    delay: u64,
    backlog: Round,
    trim: Round,
    /// When `backlog` or `trim` is next due, as of the last `plan_upkeep`.
    rounds_at: u64,
    /// Whether upkeep was due at the last reading of the clock, and has had no slice since.
    is_behind: bool,
}

impl Upkeep {
    pub(super) fn new(delay: u64) -> Self {
        let (backlog, trim) = (Round::NotNeeded, Round::NotNeeded);
        Self { delay, backlog, trim, rounds_at: u64::MAX, is_behind: false }
    }
}

impl<H: Host> Step<'_, H> {
    /// Gives callers' requests their times. The driver has just read the clock.
    pub(super) fn note_requests(&mut self) {
        let (now, upkeep) = (self.driver.now, &mut self.driver.upkeep);
        upkeep.backlog = match (upkeep.backlog, self.shared.inbox.has_backlog()) {
            (Round::NotNeeded, true) => Round::NeededSince(now),
            (Round::NeededSince(_), false) => Round::NotNeeded,
            (round, _) => round,
        };
        if upkeep.trim == Round::NotNeeded && self.shared.trim.is_requested() {
            upkeep.trim = Round::NeededSince(now);
        }
        self.plan_upkeep();
    }

    pub(super) fn plan_upkeep(&mut self) {
        self.driver.upkeep.rounds_at = self.backlog_at().min(self.trim_at());
    }

    /// The driver waits, because timers that are cancelled meanwhile cost it nothing. It drains faster
    /// than callers insert, so starting a quarter of the way to the earliest deadline is in time.
    fn backlog_at(&self) -> u64 {
        let (inbox, longest) = (&self.shared.inbox, self.driver.upkeep.delay / 2);
        match self.driver.upkeep.backlog {
            Round::NotNeeded if !inbox.has_backlog() => u64::MAX,
            Round::NeededSince(since) => {
                let wait = inbox.min_deadline().saturating_sub(since) / 4;
                since + wait.max(SHORTEST_WAIT).min(longest)
            }
            _ => 0,
        }
    }

    fn trim_at(&self) -> u64 {
        match self.driver.upkeep.trim {
            Round::NotNeeded if !self.shared.trim.is_requested() => u64::MAX,
            Round::NeededSince(since) => since + self.driver.upkeep.delay,
            _ => 0,
        }
    }

    pub(super) fn upkeep_at(&self) -> u64 {
        self.driver.wheel.upkeep_at().min(self.driver.upkeep.rounds_at)
    }

    /// A compaction does not show in `upkeep_at` until `do_upkeep` has started it. Otherwise a worker
    /// that has just claimed a timer would wake another for it, which could take the first one's core.
    pub(super) fn is_upkeep_due(&self) -> bool {
        let Driver { wheel, now, .. } = &*self.driver;
        self.upkeep_at() <= *now || wheel.needs_compaction(self.shared.arena.max_timers())
    }

    /// Due timers come first. But when every reading of the clock finds some, upkeep would never
    /// have a turn, so it takes one at every second reading.
    pub(super) fn catch_up_on_upkeep(&mut self) -> Result<(), OutOfBudget> {
        if self.driver.upkeep.delay == 0 {
            // Only a manual clock has no delay, and nobody is late by a clock that stands still.
            self.driver.wheel.drop_dead_sorted(&self.pages, self.shared.arena.max_timers());
        }
        let is_due = self.is_upkeep_due();
        if is_due && self.driver.upkeep.is_behind {
            return self.do_upkeep();
        }
        self.driver.upkeep.is_behind = is_due;
        Ok(())
    }

    /// Does one slice of whatever is most urgent.
    #[inline(never)]
    pub(super) fn do_upkeep(&mut self) -> Result<(), OutOfBudget> {
        self.budget.check()?;
        self.driver.upkeep.is_behind = false;
        self.driver.wheel.note_timers(self.shared.arena.max_timers());
        let now = self.driver.now;
        if self.backlog_at() <= now {
            let first_page = self.driver.upkeep.backlog.page().unwrap_or(0);
            let stopped_at = self.drain_from(first_page, NEVER);
            self.driver.upkeep.backlog = stopped_at.map_or(Round::NotNeeded, Round::AtPage);
        } else if self.driver.wheel.upkeep_at() <= now {
            self.driver.wheel.advance(now.min(self.shared.inbox.min_deadline()));
            self.driver.wheel.upkeep(&self.pages, now, &mut self.budget)?;
        } else if self.trim_at() <= now {
            self.trim();
        }
        self.plan_upkeep();
        Ok(())
    }

    /// One slice of a trim: of the caches, then of each page that needs it, then of the wheel.
    fn trim(&mut self) {
        let Self { shared, pages, driver, budget } = self;
        let page = driver.upkeep.trim.page().unwrap_or_else(|| {
            shared.trim.flags.set(UNDER_WAY);
            shared.trim.flags.take(REQUESTED);
            shared.arena.flush_caches();
            0
        });
        if let Some(next) = pages.trim_next(page) {
            driver.upkeep.trim = Round::AtPage(next);
            return budget.spend(SLICE);
        }
        driver.wheel.shrink(shared.arena.max_timers());
        if driver.wheel.compact(pages, budget).is_ok() {
            driver.upkeep.trim = Round::NotNeeded;
            shared.trim.flags.take(UNDER_WAY);
        } else {
            driver.upkeep.trim = Round::AtPage(page);
        }
    }
}

impl Round {
    fn page(self) -> Option<usize> {
        if let Self::AtPage(page) = self { Some(page) } else { None }
    }
}

impl<H: Host> Timers<H> {
    /// For a thread that has polled, once [`Host::is_polled`] has stopped counting it. If it was the
    /// last, it gives back the memory that it would have given back later.
    pub fn stop_polling(&self) {
        let shared = self.shared();
        shared.trim.unpolled_below.store(usize::MAX, Ordering::Relaxed);
        shared.trim_if_unpolled();
    }
}

impl<H: Host> Shared<H> {
    #[cold]
    pub(super) fn request_trim(&self) {
        if !self.trim.is_requested() {
            self.trim.flags.set(REQUESTED);
            self.inbox.request_look_by(0);
            self.host.wake_by(0);
        }
        if !self.host.is_polled() {
            self.trim.unpolled_below.fetch_max(self.next_unpolled_trim(), Ordering::Relaxed);
        }
        self.trim_if_unpolled();
    }

    /// Trimming again only after a sixteenth of the groups is free keeps the total cost linear.
    fn next_unpolled_trim(&self) -> usize {
        let timers = self.arena.max_timers();
        timers - timers / 16
    }

    pub(super) fn trim_if_unpolled(&self) {
        let TrimRequest { flags, unpolled_below } = &self.trim;
        loop {
            // Unmodelled: under loom every access to `flags` starts with a fence, which does the
            // work of this one.
            fence(Ordering::SeqCst);
            let is_worth_starting =
                self.arena.max_timers() < unpolled_below.load(Ordering::Relaxed);
            let wanted = if is_worth_starting { REQUESTED | UNDER_WAY } else { UNDER_WAY };
            if self.host.is_polled() || flags.load() & wanted == 0 {
                return;
            }
            let Some(mut role) = self.arena.try_lock() else { return };
            let mut step = Step::new(self, &mut role);
            step.trim();
            step.plan_upkeep();
            step.publish();
            unpolled_below.store(self.next_unpolled_trim(), Ordering::Relaxed);
        }
    }
}
