//! A pool on a manual clock that records when the runs of a series start.

use std::time::{Duration, Instant};

use scheduled_pool::{Builder, IntoNext, ManualClock, Repeat, Run, ScheduledPool, TaskHandle};

use crate::support::{Log, build_manual, ms};

pub(crate) struct Stage {
    pub(crate) pool: ScheduledPool,
    pub(crate) clock: ManualClock,
    pub(crate) origin: Instant,
    /// When each run was due and when it started, from the origin.
    runs: Log<(Duration, Duration)>,
}

impl Stage {
    pub(crate) fn new() -> Self {
        Self::with(ScheduledPool::builder().workers(2))
    }

    pub(crate) fn with(builder: Builder) -> Self {
        let (pool, clock) = build_manual(builder);
        Self { origin: clock.now(), pool, clock, runs: Log::new() }
    }

    /// The body gets the clock, to play a long run.
    pub(crate) fn repeat<R: IntoNext>(
        &self,
        plan: Repeat,
        mut body: impl FnMut(&Run, &ManualClock) -> R + Send + 'static,
    ) -> TaskHandle<R::Output> {
        let (clock, origin, runs) = (self.clock.clone(), self.origin, self.runs.clone());
        let recorded = move |run: &Run| {
            runs.push((run.due() - origin, clock.now() - origin));
            body(run, &clock)
        };
        self.pool.schedule_repeating(plan, recorded).unwrap()
    }

    pub(crate) fn repeat_idly(&self, plan: Repeat) -> TaskHandle<()> {
        self.repeat(plan, |_, _| ())
    }

    /// Plays up to this many milliseconds after the origin.
    pub(crate) fn play_until(&self, millis: u64) {
        self.clock.advance(Duration::ZERO);
        self.clock.advance((self.origin + ms(millis)).duration_since(self.clock.now()));
    }

    pub(crate) fn deadlines(&self) -> Vec<Duration> {
        self.runs.entries().into_iter().map(|(due, _)| due).collect()
    }

    pub(crate) fn starts(&self) -> Vec<Duration> {
        self.runs.entries().into_iter().map(|(_, start)| start).collect()
    }

    pub(crate) fn gaps(&self) -> Vec<Duration> {
        self.starts().windows(2).map(|pair| pair[1] - pair[0]).collect()
    }
}

/// A body whose first run lasts this long.
pub(crate) fn slow_at_first(length: Duration) -> impl Fn(&Run, &ManualClock) + Send + 'static {
    move |run, clock| {
        if run.number() == 0 {
            clock.jump(length);
        }
    }
}
