//! A plan in progress: the arithmetic that gives each run of a series or an interval its deadline.
//!
//! Its user calls `Repeat::begin` once, and then `start_run` and `end_run` in turn.

use timer_wheel::front::{NEVER, nanos};

use super::{First, Missed, Next, Pace, Repeat, Run};
use crate::clock::RawClock;
use crate::error::ScheduleError;

/// It lives in the task's slot, so it is kept small. Times are in nanoseconds. No sum of two
/// overflows, since times and waits are at most `NEVER`.
pub(crate) struct Cadence {
    /// The period, or the next wait of a back-off.
    wait: u64,
    cap: u64,
    /// The deadline that was last asked for, to tell whether the series has been moved since.
    armed_for: u64,
    /// The same without jitter: the point on a fixed rate's grid.
    grid: u64,
    runs: u64,
    jitter: f32,
    /// `None` unless this is a fixed rate.
    missed: Option<Missed>,
    survives_panics: bool,
}

impl Repeat {
    /// The first deadline, and what follows it.
    pub(crate) fn begin(self, clock: &RawClock) -> Result<(u64, Cadence), ScheduleError> {
        let (wait, cap, missed) = match self.pace {
            Pace::Rate(period) => (period, period, Some(self.missed)),
            Pace::Backoff { first, cap } => (first.min(cap), cap, None),
        };
        if wait.is_zero() {
            return Err(ScheduleError::ZeroPeriod);
        }
        let first = match self.first {
            First::After(delay) => clock.after(delay),
            First::At(deadline) => clock.timeline().time(deadline),
        };
        let cadence = Cadence {
            wait: nanos(wait),
            cap: nanos(cap),
            armed_for: first,
            grid: first,
            runs: 0,
            jitter: self.jitter as f32,
            missed,
            survives_panics: self.survives_panics,
        };
        Ok((first, cadence))
    }
}

impl Cadence {
    pub(crate) fn survives_panics(&self) -> bool {
        self.survives_panics
    }

    /// Describes the run that is starting for the deadline `due`.
    #[inline]
    pub(crate) fn start_run(&mut self, mut due: u64, clock: &RawClock) -> Run {
        if due != self.armed_for {
            self.grid = due;
        }
        if self.missed == Some(Missed::Once) {
            let now = clock.now();
            if now >= self.grid + self.wait {
                self.grid = self.last_point(now);
                due = self.grid;
            }
        }
        Run::new(self.runs, due, clock)
    }

    /// The next deadline, or the value that the series stops with.
    #[inline]
    pub(crate) fn end_run<T>(
        &mut self,
        next: Next<T>,
        was_made: bool,
        clock: &RawClock,
    ) -> Result<u64, T> {
        let (grid, jittered_wait) = match next {
            Next::Continue => self.planned(clock),
            Next::After(delay) => (clock.after(delay), 0),
            Next::At(instant) => (clock.timeline().time(instant), 0),
            Next::Stop(value) => return Err(value),
        };
        if was_made {
            self.runs += 1;
            self.wait = (2 * self.wait).min(self.cap);
        }
        self.grid = grid.min(NEVER);
        self.armed_for = self.grid;
        if self.jitter > 0.0 && self.grid < NEVER {
            let share = fastrand::f64() * f64::from(self.jitter);
            self.armed_for -= ((jittered_wait as f64 * share) as u64).min(jittered_wait);
        }
        Ok(self.armed_for)
    }

    /// The next deadline by the plan, and the wait that leads up to it.
    #[inline]
    fn planned(&self, clock: &RawClock) -> (u64, u64) {
        let on_grid = self.grid + self.wait;
        if self.missed == Some(Missed::Burst) {
            return (on_grid, self.wait);
        }
        let now = clock.now();
        match self.missed {
            Some(_) if now < on_grid => (on_grid, self.wait),
            Some(Missed::Once) => (self.last_point(now), 0),
            Some(Missed::Skip) => {
                let next = self.last_point(now) + self.wait;
                (next, next - now)
            }
            _ => (now + self.wait, self.wait),
        }
    }

    /// The last point of a fixed rate's grid up to `now`, which is not before the present point.
    fn last_point(&self, now: u64) -> u64 {
        now - (now - self.grid) % self.wait
    }
}
