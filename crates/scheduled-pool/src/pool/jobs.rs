//! The calls for jobs.

use super::ScheduledPool;
use crate::{BoxError, Job, Repeat, Run, ScheduleError, job};

impl ScheduledPool {
    /// Runs `task` by `plan` as a [`Job`]: a series that goes on after errors and panics, and that
    /// can be listed, paused and run on demand. Names need not be unique.
    ///
    /// Each `Err` goes to [`on_error`](crate::Builder::on_error), or else to stderr.
    ///
    /// ```
    /// use scheduled_pool::{ManualClock, Repeat, ScheduledPool};
    /// use std::time::Duration;
    ///
    /// let clock = ManualClock::new();
    /// let pool = ScheduledPool::builder().clock(clock.clone()).build()?;
    /// let plan = Repeat::fixed_rate(Duration::from_secs(60));
    /// let job = pool.add_job("sync", plan, |_| Err("the database is down".into()))?;
    ///
    /// clock.advance(Duration::from_secs(120));
    /// assert_eq!(job.stats().errors, 3);
    /// assert_eq!(job.stats().last_failure.as_deref(), Some("the database is down"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`schedule_repeating`](Self::schedule_repeating).
    pub fn add_job(
        &self,
        name: impl Into<String>,
        plan: Repeat,
        task: impl FnMut(&Run) -> Result<(), BoxError> + Send + 'static,
    ) -> Result<Job, ScheduleError> {
        job::add(&self.engine, name.into().into(), plan, task)
    }

    /// The jobs that have not ended, oldest first.
    pub fn jobs(&self) -> Vec<Job> {
        job::list(&self.engine)
    }
}
