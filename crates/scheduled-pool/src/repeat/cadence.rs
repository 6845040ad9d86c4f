//! A fixed rate or a back-off in progress: the arithmetic that gives each run its deadline.

use std::time::Duration;

use timer_wheel::front::{NEVER, nanos};

use super::{Missed, Next, Repeat, Run, Schedule};
use crate::clock::RawClock;
use crate::error::ScheduleError;

/// A plain series keeps this in its slot, so it is small, and calls `start` and `end` in turn.
///
/// Times are in nanoseconds. No sum of two overflows, since times and waits are at most `NEVER`.
#[derive(Clone, Copy)]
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

impl Cadence {
    /// `missed` is `None` for a back-off.
    #[inline]
    pub(super) fn new(
        plan: &Repeat,
        first: u64,
        (wait, cap): (Duration, Duration),
        missed: Option<Missed>,
    ) -> Result<Self, ScheduleError> {
        let Period(wait) = Period::new(wait)?;
        Ok(Self {
            wait,
            cap: nanos(cap),
            armed_for: first,
            grid: first,
            runs: 0,
            jitter: plan.jitter as f32,
            missed,
            survives_panics: plan.survives_panics,
        })
    }

    pub(crate) fn survives_panics(&self) -> bool {
        self.survives_panics
    }

    /// Describes the run that is starting for the deadline `due`.
    #[inline]
    pub(crate) fn start(&mut self, mut due: u64, clock: &RawClock) -> Run {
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
    pub(crate) fn end<T>(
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

/// What a plain series keeps of its cadence between runs.
pub(crate) trait StoredCadence: Send + 'static {
    /// The cadence for the run that was due at `due`.
    fn load(&self, due: u64) -> Cadence;

    fn store(&mut self, cadence: Cadence);
}

impl StoredCadence for Cadence {
    fn load(&self, _: u64) -> Cadence {
        *self
    }

    fn store(&mut self, cadence: Cadence) {
        *self = cadence;
    }
}

/// All that `schedule_at_fixed_rate` has to keep, which halves its slot. Without jitter each
/// deadline is a point of the grid, and its closure is not told the number of a run.
pub(crate) struct Period(u64);

impl Period {
    pub(crate) fn new(period: Duration) -> Result<Self, ScheduleError> {
        if period.is_zero() { Err(ScheduleError::ZeroPeriod) } else { Ok(Self(nanos(period))) }
    }
}

impl StoredCadence for Period {
    #[inline]
    fn load(&self, due: u64) -> Cadence {
        Cadence {
            wait: self.0,
            cap: self.0,
            armed_for: due,
            grid: due,
            runs: 0,
            jitter: 0.0,
            missed: Some(Missed::Burst),
            survives_panics: false,
        }
    }

    fn store(&mut self, _: Cadence) {}
}

impl Schedule for Cadence {
    fn deadline(&self) -> u64 {
        self.armed_for
    }

    fn move_to(&mut self, deadline: u64) {
        (self.grid, self.armed_for) = (deadline, deadline);
    }

    fn start_run(&mut self, clock: &RawClock) -> Option<Run> {
        Some(self.start(self.armed_for, clock))
    }

    fn end_run(&mut self, was_made: bool, clock: &RawClock) {
        let Ok(_) = self.end(Next::<!>::Continue, was_made, clock);
    }

    fn start_extra_run(&mut self, due: u64, clock: &RawClock) -> Run {
        Run::new(self.runs, due, clock)
    }

    fn end_extra_run(&mut self, was_made: bool, _: &RawClock) {
        self.runs += u64::from(was_made);
    }

    fn resume(&mut self, time: u64, _: &RawClock) {
        if self.armed_for > time {
            return;
        }
        let deadline = match self.missed {
            None => time,
            // Only the jitter has passed.
            Some(_) if self.grid > time => self.grid,
            Some(_) => (self.last_point(time) + self.wait).min(NEVER),
        };
        self.move_to(deadline);
    }
}
