//! How a series repeats.

mod cadence;
#[cfg(feature = "cron")]
mod calendar;
mod schedule;

use std::fmt::Debug;
use std::sync::OnceLock;
use std::time::{Duration, Instant, SystemTime};

use timer_wheel::front::Timeline;

pub(crate) use cadence::{Cadence, Period, StoredCadence};
pub(crate) use schedule::{Begun, Schedule, WALL_CLOCK_CHECK};

use crate::clock::{RawClock, WallReading};
#[cfg(feature = "cron")]
use crate::cron::{Calendar, CronError};

/// The plan of a series, for [`schedule_repeating`](crate::ScheduledPool::schedule_repeating) or
/// [`Clock::interval`](crate::Clock::interval).
///
/// A zero period, delay or back-off is refused there as
/// [`ZeroPeriod`](crate::ScheduleError::ZeroPeriod).
///
/// ```
/// use scheduled_pool::{Missed, Repeat};
/// use std::time::Duration;
///
/// let heartbeat = Repeat::fixed_rate(Duration::from_secs(5)).jitter(0.1).missed(Missed::Skip);
/// let retry = Repeat::backoff(Duration::from_millis(100), Duration::from_secs(30));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Repeat {
    pace: Pace,
    first: First,
    jitter: f64,
    missed: Missed,
    survives_panics: bool,
}

#[derive(Clone, Debug)]
enum Pace {
    Rate(Duration),
    /// A fixed delay is a back-off that starts at its cap.
    Backoff {
        first: Duration,
        cap: Duration,
    },
    #[cfg(feature = "cron")]
    Calendar(Calendar),
}

#[derive(Clone, Copy, Debug)]
enum First {
    After(Duration),
    At(Instant),
}

/// What a fixed rate does when a run returns at or after the time of the next, and what a calendar
/// does about a point that it has missed.
///
/// tokio's `Skip` and `Delay` first make the late tick at once, and these do not: they wait. So work
/// that always takes a little longer than its period runs at about half the rate under either.
/// [`Once`](Self::Once) ticks at the same times as tokio's `Skip`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Missed {
    /// Make up every missed run, back to back, as Java does.
    #[default]
    Burst,
    /// Go on at the first point of the original grid that lies after now.
    Skip,
    /// Go on one period from now, on a new grid.
    Delay,
    /// Make one run at once for all that were missed, and then keep to the original grid. That run
    /// is [due](Run::due) at the last point of the grid that has passed.
    ///
    /// This also applies when a run is about to start, so a stall gives one run and not two.
    Once,
}

impl Repeat {
    fn new(pace: Pace) -> Self {
        let (first, missed) = (First::After(Duration::ZERO), Missed::default());
        Self { pace, first, jitter: 0.0, missed, survives_panics: false }
    }

    /// Run *n* is due *n* periods after the first, however late the runs between have been.
    pub fn fixed_rate(period: Duration) -> Self {
        Self::new(Pace::Rate(period))
    }

    /// Each run is due `delay` after the one before has returned.
    pub fn fixed_delay(delay: Duration) -> Self {
        Self::backoff(delay, delay)
    }

    /// After run *n*, counting from 0, waits `first` × 2ⁿ or `cap`, whichever is less.
    pub fn backoff(first: Duration, cap: Duration) -> Self {
        Self::new(Pace::Backoff { first, cap })
    }

    /// Runs at the points that a cron expression names in a time zone. It needs the feature `cron`.
    ///
    /// `expression` has crontab's five fields, or six with seconds first, or is a macro such as
    /// `@daily`. `zone` is an IANA name or `UTC`. In the repository, `docs/calendars.md` has the
    /// syntax, and the rules for daylight saving.
    ///
    /// * The first run is at the first point after now, or after the time given by
    ///   [`first_after`](Self::first_after) or [`first_at`](Self::first_at).
    /// * No run starts before its point by the wall clock. A step of that clock is noticed within a
    ///   minute, by a [sleep](crate::Clock::sleep), and no point runs twice unless it is set back
    ///   by more than a day.
    /// * A point is missed if it passes during a run, or if its run cannot start within a minute.
    ///   The default is then [`Missed::Once`]. `Burst` makes up each, and `Skip` and `Delay` none.
    /// * `reschedule`, [`Next::After`] and [`Next::At`] move one run, and the calendar goes on at
    ///   its first point after that. Jitter is ignored.
    ///
    /// ```
    /// use scheduled_pool::Repeat;
    ///
    /// let nightly = Repeat::cron("30 2 * * MON-FRI", "Europe/Berlin")?;
    /// # Ok::<(), scheduled_pool::CronError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the expression is malformed or never comes, or the zone is unknown.
    #[cfg(feature = "cron")]
    pub fn cron(expression: &str, zone: &str) -> Result<Self, CronError> {
        let calendar = Calendar::parse(expression, zone)?;
        Ok(Self::new(Pace::Calendar(calendar)).missed(Missed::Once))
    }

    /// Sets the delay before the first run. The default is zero.
    pub fn first_after(self, delay: Duration) -> Self {
        Self { first: First::After(delay), ..self }
    }

    /// Sets the deadline of the first run. Of this and [`first_after`](Self::first_after), the later
    /// call wins.
    ///
    /// A past deadline is due at once, and a fixed rate keeps its grid: [`Missed::Burst`] makes up
    /// every point since, and [`Missed::Once`] makes one run for them all.
    pub fn first_at(self, deadline: Instant) -> Self {
        Self { first: First::At(deadline), ..self }
    }

    /// Shortens each wait by a random share of up to `ratio`, which is clamped to 0 to 1. A fixed
    /// rate still keeps to its grid. The first delay, [`Next::After`] and [`Next::At`] are spared.
    pub fn jitter(self, ratio: f64) -> Self {
        Self { jitter: if ratio > 0.0 { ratio.min(1.0) } else { 0.0 }, ..self }
    }

    /// Sets what a fixed rate or a calendar does about missed runs. Other plans miss none.
    pub fn missed(self, policy: Missed) -> Self {
        Self { missed: policy, ..self }
    }

    /// Lets the series go on after a run panics. The panic is still counted, and still reaches
    /// [`on_panic`](crate::Builder::on_panic).
    pub fn survive_panics(self) -> Self {
        Self { survives_panics: true, ..self }
    }
}

/// What a series does after a run. A [`reschedule`](crate::TaskRef::reschedule) during the run
/// overrides all but `Stop`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next<T> {
    /// Follow the plan.
    Continue,
    /// Run again this long after the return. A fixed rate goes on from there.
    After(Duration),
    /// Run again at this time. A fixed rate goes on from there.
    At(Instant),
    /// End, with this result.
    Stop(T),
}

/// What the body of a series may return.
///
/// | Type | Goes on | Result |
/// |-|-|-|
/// | `()` | always | none |
/// | `Result<(), E>` | until an `Err`, which is [reported](crate::Builder::on_error) | that `Err` |
/// | [`Next<T>`] | as it says | `T` |
pub trait IntoNext {
    /// The result of the series.
    type Output: Send + 'static;

    /// What to do next.
    fn into_next(self) -> Next<Self::Output>;

    /// The error to report when the series stops with `output`.
    #[doc(hidden)]
    fn error_to_report(_output: &Self::Output) -> Option<&dyn Debug> {
        None
    }
}

impl<T: Send + 'static> IntoNext for Next<T> {
    type Output = T;

    fn into_next(self) -> Self {
        self
    }
}

impl IntoNext for () {
    type Output = ();

    fn into_next(self) -> Next<()> {
        Next::Continue
    }
}

impl<E: Debug + Send + 'static> IntoNext for Result<(), E> {
    type Output = Self;

    fn into_next(self) -> Next<Self> {
        if self.is_ok() { Next::Continue } else { Next::Stop(self) }
    }

    fn error_to_report(output: &Self) -> Option<&dyn Debug> {
        Some(output.as_ref().err()?)
    }
}

/// What the body of a series, or the caller of [`tick`](crate::Interval::tick), is told of a run.
#[derive(Clone, Debug)]
pub struct Run {
    number: u64,
    due: u64,
    timeline: Timeline,
    /// Left empty under the system's clock until it is asked for, since few runs need it.
    system_time: OnceLock<SystemTime>,
}

impl Run {
    #[inline]
    fn new(number: u64, due: u64, clock: &RawClock) -> Self {
        let system_time =
            clock.known_system_time_at(due).map_or_else(OnceLock::new, OnceLock::from);
        Self { number, due, timeline: *clock.timeline(), system_time }
    }

    /// How many runs were made before this one.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// This run's deadline, by the clock of its pool or interval.
    pub fn due(&self) -> Instant {
        // Only `Unstarted::run` can start a run that has none.
        self.timeline.instant(self.due).unwrap_or_else(Instant::now)
    }

    /// This run's deadline by the [wall clock](crate::Clock::system_time). For a calendar that is
    /// its point.
    pub fn system_time(&self) -> SystemTime {
        *self.system_time.get_or_init(|| {
            WallReading { time: self.timeline.now(), system_time: SystemTime::now() }.at(self.due)
        })
    }
}
