//! How long to sleep. A wake-up costs as much as a hundred timers, so each rule here saves some.
//! Times are in nanoseconds.

/// Holding timers back for this long costs no more precision than the wake-ups that it saves.
const SHORT_HOLD: u64 = 100_000;

/// When this many sleeps in a row have been cut short by an earlier deadline, each within twice
/// `RECHECK`, the next one lasts only `RECHECK`. Callers then need not wake the sleeper.
const EARLIER_DEADLINE_STREAK: u32 = 4;
const RECHECK: u64 = 1_000_000;

/// When this many drains in a row have each ended with another timer due, and each came within
/// `BACK_TO_BACK` of the last, the driver pauses.
const DUE_ARRIVAL_STREAK: u32 = 8;
const BACK_TO_BACK: u64 = 20_000;

#[derive(Default)]
pub(super) struct Pacing {
    longest_hold: u64,
    planned_at: u64,
    planned_for: u64,
    earlier_deadline_streak: u32,
    drained_at: u64,
    due_arrival_streak: u32,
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

    /// Notes a drain, and the earliest deadline that arrived while it went on.
    pub(super) fn note_drain(&mut self, now: u64, arrival: Option<u64>) {
        let is_close = arrival.is_some_and(|deadline| deadline < now + BACK_TO_BACK)
            && now.abs_diff(self.drained_at) < BACK_TO_BACK;
        extend(&mut self.due_arrival_streak, is_close);
        self.drained_at = now;
    }

    /// Whether the driver is right behind a caller that floods it with due timers. It then takes
    /// each cache line from the caller just before that writes to it, which slows both severalfold.
    pub(super) fn is_right_behind_a_caller(&self) -> bool {
        self.due_arrival_streak >= DUE_ARRIVAL_STREAK
    }

    /// The time to sleep until, so that such a caller gets ahead.
    pub(super) fn pause_for_callers(&mut self, now: u64, next_due: u64) -> u64 {
        self.due_arrival_streak = 0;
        now.saturating_add(SHORT_HOLD).clamp(next_due, self.held_until(next_due))
    }

    /// The time to sleep until, when nothing is due before `next_due`.
    pub(super) fn sleep_until(&mut self, now: u64, next_due: u64) -> u64 {
        let was_cut_short =
            next_due < self.planned_for && now.abs_diff(self.planned_at) < 2 * RECHECK;
        extend(&mut self.earlier_deadline_streak, was_cut_short);
        (self.planned_at, self.planned_for) = (now, next_due);
        if self.earlier_deadline_streak < EARLIER_DEADLINE_STREAK {
            return next_due;
        }
        next_due.min(now.saturating_add(RECHECK))
    }
}

fn extend(streak: &mut u32, goes_on: bool) {
    *streak = if goes_on { streak.saturating_add(1) } else { 0 };
}

#[cfg(test)]
mod tests {
    use super::*;

    const TICK: u64 = 1_000_000;

    /// Drains every `interval`, while a timer arrives that is `delay` ahead.
    fn after_drains(interval: u64, delay: Option<u64>) -> Pacing {
        let mut pacing = Pacing::new(TICK);
        for now in (1..=2 * u64::from(DUE_ARRIVAL_STREAK)).map(|drain| drain * interval) {
            pacing.note_drain(now, delay.map(|delay| now + delay));
        }
        pacing
    }

    #[test]
    fn only_quick_drains_during_which_due_timers_arrive_are_right_behind_a_caller() {
        assert!(after_drains(1_000, Some(0)).is_right_behind_a_caller());
        assert!(!after_drains(TICK, Some(0)).is_right_behind_a_caller());
        assert!(!after_drains(1_000, Some(TICK)).is_right_behind_a_caller());
        assert!(!after_drains(1_000, None).is_right_behind_a_caller());
    }

    #[test]
    fn a_pause_ends_the_streak_and_holds_no_timer_for_a_tick() {
        let now = 10 * TICK;
        for next_due in [0, now - TICK / 3, now, now + TICK, u64::MAX] {
            let mut pacing = after_drains(1_000, Some(0));
            assert!(pacing.pause_for_callers(now, next_due) - next_due < TICK);
            assert!(!pacing.is_right_behind_a_caller());
        }
    }
}
