//! How long to sleep. A wake-up costs as much as a hundred timers, so both rules here save some.

use crate::wheel::Entry;

/// A hold this short costs no more precision than the wake-ups that it saves.
const SHORT_HOLD: u64 = 100_000;

/// This many plans in a row, each earlier than the last and made soon after it, are a rush.
const RUSH: u32 = 4;
/// How long to sleep during a rush.
const CALM: u64 = 1_000_000;

pub(super) struct Pacing {
    longest_hold: u64,
    /// Timers are held back only if that lets one wake-up serve this many.
    smallest_batch: usize,
    planned_at: u64,
    planned_for: u64,
    hasty_plans: u32,
}

impl Pacing {
    pub(super) fn new(tick: u64) -> Self {
        // Two fifths leave room for the wake-up itself within half a tick.
        let longest_hold = (tick / 5 * 2).max((tick / 10 * 9).min(SHORT_HOLD));
        let smallest_batch = if longest_hold <= SHORT_HOLD { 2 } else { 4 };
        Self { longest_hold, smallest_batch, planned_at: 0, planned_for: 0, hasty_plans: 0 }
    }

    /// The latest that a timer due at `deadline` may be served.
    pub(super) fn held_until(&self, deadline: u64) -> u64 {
        deadline.saturating_add(self.longest_hold)
    }

    /// The time that serves all of `batch`, which has its least last, if that is worth waiting for.
    pub(super) fn batch_end<Id>(&self, batch: &[Entry<Id>]) -> Option<u64> {
        (batch.len() >= self.smallest_batch).then(|| batch[0].rank.deadline)
    }

    /// The time to sleep until. Deadlines that keep getting earlier would each cut the sleep short,
    /// so during such a rush the sleeper comes back soon by itself.
    pub(super) fn sleep_until(&mut self, now: u64, next_due: u64) -> u64 {
        let is_hasty = next_due < self.planned_for && now.abs_diff(self.planned_at) < 2 * CALM;
        self.hasty_plans = if is_hasty { self.hasty_plans.saturating_add(1) } else { 0 };
        (self.planned_at, self.planned_for) = (now, next_due);
        if self.hasty_plans < RUSH { next_due } else { next_due.min(now.saturating_add(CALM)) }
    }
}
