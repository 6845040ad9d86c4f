//! A plan in progress, of whichever kind.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

use timer_wheel::front::after;

#[cfg(feature = "cron")]
use super::calendar::CalendarSchedule;
use super::{Cadence, First, Pace, Repeat, Run};
use crate::clock::RawClock;
use crate::error::ScheduleError;

/// How often the user of a calendar has it look at the wall clock. It is a little under the minute
/// after which a point counts as missed.
pub(crate) const WALL_CLOCK_CHECK: Duration = Duration::from_secs(59);

/// Gives each run of a job, a calendar or an interval its deadline.
///
/// Its user waits for `deadline` and calls `start_run`. If that gives a run, it makes the run and
/// calls `end_run`. Either way it then waits for `deadline` again.
pub(crate) trait Schedule: Send + Sync + UnwindSafe + RefUnwindSafe {
    /// When the next run is due.
    fn deadline(&self) -> u64;

    /// Moves the next run. Between `start_run` and `end_run` it must not be called.
    fn move_to(&mut self, deadline: u64);

    /// The run that is starting, or `None` if the wall clock says that none is due after all.
    fn start_run(&mut self, clock: &RawClock) -> Option<Run>;

    /// Plans the next run. A run that its wrapper has skipped was not made.
    fn end_run(&mut self, was_made: bool, clock: &RawClock);

    /// Starts a run that is outside the plan.
    fn start_extra_run(&mut self, due: u64, clock: &RawClock) -> Run;

    fn end_extra_run(&mut self, was_made: bool, clock: &RawClock);

    /// Forgets the runs that were due by `time`, when a pause ended. Between `start_run` and
    /// `end_run` it must not be called.
    fn resume(&mut self, time: u64, clock: &RawClock);

    /// Whether `check_wall_clock` or `start_run` must be called every [`WALL_CLOCK_CHECK`].
    fn follows_wall_clock(&self) -> bool {
        false
    }

    /// Corrects `deadline` if the wall clock has been stepped.
    fn check_wall_clock(&mut self, _clock: &RawClock) {}
}

/// A plan that has begun. A cadence comes unboxed, so that a plain series can keep it in its slot.
pub(crate) enum Begun {
    Cadence(Cadence),
    #[cfg(feature = "cron")]
    Calendar(Box<CalendarSchedule>),
}

impl Repeat {
    #[inline]
    #[cfg_attr(not(feature = "cron"), allow(clippy::needless_pass_by_value))]
    pub(crate) fn begin(self, now: u64, clock: &RawClock) -> Result<Begun, ScheduleError> {
        let first = match self.first {
            First::After(delay) => after(now, delay),
            First::At(deadline) => clock.timeline().time(deadline),
        };
        let (waits, missed) = match self.pace {
            Pace::Rate(period) => ((period, period), Some(self.missed)),
            Pace::Backoff { first, cap } => ((first.min(cap), cap), None),
            #[cfg(feature = "cron")]
            Pace::Calendar(calendar) => {
                let schedule = CalendarSchedule::new(calendar, self.missed, first, clock);
                return Ok(Begun::Calendar(Box::new(schedule)));
            }
        };
        Cadence::new(&self, first, waits, missed).map(Begun::Cadence)
    }

    #[cfg(feature = "cron")]
    pub(crate) fn survives_panics(&self) -> bool {
        self.survives_panics
    }
}

impl Begun {
    pub(crate) fn boxed(self) -> Box<dyn Schedule> {
        match self {
            Self::Cadence(cadence) => Box::new(cadence),
            #[cfg(feature = "cron")]
            Self::Calendar(schedule) => schedule,
        }
    }
}
