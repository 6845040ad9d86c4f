//! How a series repeats.

mod cadence;

use std::time::{Duration, Instant};

use timer_wheel::front::Timeline;

pub(crate) use cadence::Cadence;

/// The plan of a series, for [`schedule_repeating`](crate::ScheduledPool::schedule_repeating).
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
    first_after: Duration,
    jitter: f64,
    missed: Missed,
    survives_panics: bool,
}

#[derive(Clone, Copy, Debug)]
enum Pace {
    Rate(Duration),
    /// A fixed delay is a back-off that starts at its cap.
    Backoff {
        first: Duration,
        cap: Duration,
    },
}

/// What a fixed rate does when a run returns at or after the time of the next.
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
}

impl Repeat {
    fn new(pace: Pace) -> Self {
        let (first_after, missed) = (Duration::ZERO, Missed::default());
        Self { pace, first_after, jitter: 0.0, missed, survives_panics: false }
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

    /// Sets the delay before the first run. The default is zero.
    pub fn first_after(self, delay: Duration) -> Self {
        Self { first_after: delay, ..self }
    }

    /// Shortens each wait by a random share of up to `ratio`, which is clamped to 0 to 1. A fixed
    /// rate still keeps to its grid. The first delay, [`Next::After`] and [`Next::At`] are spared.
    pub fn jitter(self, ratio: f64) -> Self {
        Self { jitter: if ratio > 0.0 { ratio.min(1.0) } else { 0.0 }, ..self }
    }

    /// Sets what a fixed rate does about missed runs. Other plans miss none.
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
/// | `Result<(), E>` | until an `Err` | `E` |
/// | [`Next<T>`] | as it says | `T` |
pub trait IntoNext {
    /// The result of the series.
    type Output: Send + 'static;

    /// What to do next.
    fn into_next(self) -> Next<Self::Output>;
}

impl<T: Send + 'static> IntoNext for Next<T> {
    type Output = T;

    fn into_next(self) -> Self {
        self
    }
}

impl IntoNext for () {
    type Output = ();

    #[inline]
    fn into_next(self) -> Next<()> {
        Next::Continue
    }
}

impl<E: Send + 'static> IntoNext for Result<(), E> {
    type Output = E;

    fn into_next(self) -> Next<E> {
        self.map_or_else(Next::Stop, |()| Next::Continue)
    }
}

/// What the body of a series is told of the run in progress.
#[derive(Clone, Debug)]
pub struct Run {
    number: u64,
    due: u64,
    timeline: Timeline,
}

impl Run {
    /// How many runs were made before this one.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// This run's deadline, by the pool's clock.
    pub fn due(&self) -> Instant {
        // Only `Unstarted::run` can start a run that has none.
        self.timeline.instant(self.due).unwrap_or_else(Instant::now)
    }
}
