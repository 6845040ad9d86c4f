//! How long to sleep. A wake-up costs as much as a hundred timers, so each rule here saves some.

use crate::wheel::Entry;

/// A hold this short costs no more precision than the wake-ups that it saves.
const SHORT_HOLD: u64 = 100_000;

/// This many plans in a row, each earlier than the last and made soon after it, are a rush.
const RUSH: u32 = 4;
/// How long to sleep during a rush.
const CALM: u64 = 1_000_000;

/// This many drains in a row, each overtaken by a caller and made within `HEELS` of the last, are a
/// chase.
const CHASE: u32 = 8;
const HEELS: u64 = 20_000;

pub(super) struct Pacing {
    longest_hold: u64,
    /// Timers are held back only if that lets one wake-up serve this many.
    smallest_batch: usize,
    planned_at: u64,
    planned_for: u64,
    hasty_plans: u32,
    drained_at: u64,
    overtaken_drains: u32,
}

impl Pacing {
    pub(super) fn new(tick: u64) -> Self {
        // Two fifths leave room for the wake-up itself within half a tick.
        let longest_hold = (tick / 5 * 2).max((tick / 10 * 9).min(SHORT_HOLD));
        let smallest_batch = if longest_hold <= SHORT_HOLD { 2 } else { 4 };
        Self {
            longest_hold,
            smallest_batch,
            planned_at: 0,
            planned_for: 0,
            hasty_plans: 0,
            drained_at: 0,
            overtaken_drains: 0,
        }
    }

    /// The latest that a timer due at `deadline` may be served.
    pub(super) fn held_until(&self, deadline: u64) -> u64 {
        deadline.saturating_add(self.longest_hold)
    }

    /// The time that serves all of `batch`, which has its least last, if that is worth waiting for.
    pub(super) fn batch_end<Id>(&self, batch: &[Entry<Id>]) -> Option<u64> {
        (batch.len() >= self.smallest_batch).then(|| batch[0].rank.deadline)
    }

    /// Notes a drain, and the earliest deadline that was posted while it went on.
    pub(super) fn note_drain(&mut self, now: u64, posted: u64) {
        let is_chasing =
            posted.saturating_sub(now) < HEELS && now.abs_diff(self.drained_at) < HEELS;
        self.overtaken_drains =
            if is_chasing { self.overtaken_drains.saturating_add(1) } else { 0 };
        self.drained_at = now;
    }

    /// Whether to let a caller get ahead. On its heels, the driver takes each cache line from it
    /// just before it is written, which makes both several times slower.
    #[inline]
    pub(super) fn is_chasing(&self) -> bool {
        self.overtaken_drains >= CHASE
    }

    /// The time to sleep until after a chase.
    pub(super) fn break_from_chase(&mut self, now: u64, next_due: u64) -> u64 {
        self.overtaken_drains = 0;
        now.saturating_add(SHORT_HOLD).clamp(next_due, self.held_until(next_due))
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

#[cfg(test)]
mod tests {
    use super::*;

    const TICK: u64 = 1_000_000;

    /// Drains every `interval`, each overtaken by a timer that is `delay` ahead.
    fn after_drains(interval: u64, delay: u64) -> Pacing {
        let mut pacing = Pacing::new(TICK);
        let times = (1..=2 * u64::from(CHASE)).map(|drain| drain * interval);
        times.for_each(|now| pacing.note_drain(now, now.saturating_add(delay)));
        pacing
    }

    #[test]
    fn only_quick_drains_that_due_timers_overtake_are_a_chase() {
        assert!(after_drains(1_000, 0).is_chasing());
        assert!(!after_drains(TICK, 0).is_chasing());
        assert!(!after_drains(1_000, TICK).is_chasing());
        assert!(!after_drains(1_000, u64::MAX).is_chasing());
    }

    #[test]
    fn a_break_ends_the_chase_and_holds_no_timer_for_a_tick() {
        let now = 10 * TICK;
        for next_due in [0, now - TICK / 3, now, now + TICK, u64::MAX] {
            let mut pacing = after_drains(1_000, 0);
            assert!(pacing.break_from_chase(now, next_due) - next_due < TICK);
            assert!(!pacing.is_chasing());
        }
    }
}
