//! How long to sleep. A wake-up costs as much as a hundred timers, so each rule here saves some.
//! Times are in nanoseconds.

/// Holding timers back for this long costs no more precision than the wake-ups that it saves.
const SHORT_HOLD: u64 = 100_000;

/// When this many sleeps in a row have been cut short by an earlier deadline, each within twice
/// `RECHECK`, the next one lasts only `RECHECK`. Callers then need not wake the sleeper.
const EARLIER_DEADLINE_STREAK: u32 = 4;
const RECHECK: u64 = 1_000_000;

#[derive(Default)]
pub(super) struct Pacing {
    longest_hold: u64,
    planned_at: u64,
    planned_for: u64,
    earlier_deadline_streak: u32,
}

impl Pacing {
    pub(super) fn new(tick: u64) -> Self {
        // Two fifths leave room for the wake-up itself within half a tick.
        let longest_hold = (tick / 5 * 2).max((tick / 10 * 9).min(SHORT_HOLD));
        Self { longest_hold, ..Self::default() }
    }

    /// The latest that a timer due at `deadline` may be served.
    pub(super) fn held_until(&self, deadline: u64) -> u64 {
        deadline.saturating_add(self.longest_hold)
    }

    /// Whether to hold a timer back so that one wake-up serves this many.
    pub(super) fn is_worth_holding(&self, timers: usize) -> bool {
        timers >= if self.longest_hold <= SHORT_HOLD { 2 } else { 4 }
    }

    /// The time to sleep until, when nothing is due before `next_due`.
    pub(super) fn sleep_until(&mut self, now: u64, next_due: u64) -> u64 {
        let was_cut_short =
            next_due < self.planned_for && now.abs_diff(self.planned_at) < 2 * RECHECK;
        self.earlier_deadline_streak =
            if was_cut_short { self.earlier_deadline_streak.saturating_add(1) } else { 0 };
        (self.planned_at, self.planned_for) = (now, next_due);
        if self.earlier_deadline_streak < EARLIER_DEADLINE_STREAK {
            return next_due;
        }
        next_due.min(now.saturating_add(RECHECK))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FAR: u64 = 1_000 * RECHECK;

    /// What each sleep is planned for, when one comes every `interval` with an earlier deadline.
    fn sleeps(interval: u64) -> Vec<u64> {
        let mut pacing = Pacing::new(RECHECK);
        let turns = 0..=u64::from(EARLIER_DEADLINE_STREAK);
        turns.map(|turn| pacing.sleep_until(turn * interval, FAR - turn)).collect()
    }

    #[test]
    fn only_a_quick_streak_of_earlier_deadlines_shortens_a_sleep() {
        assert_eq!(sleeps(10), [FAR, FAR - 1, FAR - 2, FAR - 3, 40 + RECHECK]);
        assert_eq!(sleeps(2 * RECHECK), [FAR, FAR - 1, FAR - 2, FAR - 3, FAR - 4]);
    }
}
