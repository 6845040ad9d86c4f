//! The calls that add a task.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use super::ScheduledPool;
use crate::engine::{OnRefusal, Start};
use crate::task::{Plain, Repeating, Retry, submit_fixed_rate, submit_once, submit_series};
use crate::{IntoNext, Repeat, Run, ScheduleError, TaskHandle};

impl ScheduledPool {
    /// Runs `task` once, `delay` from now.
    ///
    /// The handle gets its result or its panic; dropping the handle leaves the task to run. A
    /// closure and a result of up to 600 bytes cost no allocation.
    ///
    /// # Errors
    ///
    /// `ShutDown` or `Full`, unless [`on_rejected`](crate::Builder::on_rejected) takes the task,
    /// `NoThread` if the pool has no thread and cannot start one, and `NoMemory` if the system
    /// refuses it more memory.
    #[inline]
    pub fn schedule<T: Send + 'static>(
        &self,
        delay: Duration,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, ScheduleError> {
        self.once(Start::after(&self.engine.shared().clock, delay), task)
    }

    /// Runs `task` once, at `deadline` by the pool's clock. A past deadline is due at once, and
    /// comes before later ones.
    ///
    /// # Errors
    ///
    /// As for [`schedule`](Self::schedule).
    pub fn schedule_at<T: Send + 'static>(
        &self,
        deadline: Instant,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, ScheduleError> {
        let clock = &self.engine.shared().clock;
        self.once(Start::at(clock, clock.timeline().time(deadline)), task)
    }

    /// Runs `task` with no delay, after the tasks that are due already.
    ///
    /// # Errors
    ///
    /// As for [`schedule`](Self::schedule).
    #[doc(alias = "submit")]
    pub fn execute<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, ScheduleError> {
        self.schedule(Duration::ZERO, task)
    }

    /// Runs `task` soon, in no order, through the workers' work-stealing queues. Spawned and timed
    /// tasks take turns, so neither kind starves the other. A spawned task cannot be rescheduled.
    ///
    /// # Errors
    ///
    /// As for [`schedule`](Self::schedule).
    #[inline]
    pub fn spawn<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, ScheduleError> {
        self.once(Start::Soon, task)
    }

    #[inline(always)]
    fn once<T: Send + 'static>(
        &self,
        start: Start,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, ScheduleError> {
        submit_once(&self.engine, start, OnRefusal::AskHandler, task).map(TaskHandle::new)
    }

    /// Runs `task` after `first`, and then every `period` without drift. Runs never overlap, and
    /// missed ones are made up. It goes on until it is cancelled, it panics or the pool shuts down.
    ///
    /// # Errors
    ///
    /// As for [`schedule_repeating`](Self::schedule_repeating).
    #[doc(alias = "scheduleAtFixedRate")]
    pub fn schedule_at_fixed_rate(
        &self,
        first: Duration,
        period: Duration,
        task: impl FnMut() + Send + 'static,
    ) -> Result<TaskHandle<()>, ScheduleError> {
        submit_fixed_rate(&self.engine, first, period, task).map(TaskHandle::new)
    }

    /// Runs `task` after `first`, and again `delay` after each run returns. It goes on until it is
    /// cancelled, it panics or the pool shuts down.
    ///
    /// # Errors
    ///
    /// As for [`schedule_repeating`](Self::schedule_repeating).
    #[doc(alias = "scheduleWithFixedDelay")]
    pub fn schedule_with_fixed_delay(
        &self,
        first: Duration,
        delay: Duration,
        task: impl FnMut() + Send + 'static,
    ) -> Result<TaskHandle<()>, ScheduleError> {
        let plan = Repeat::fixed_delay(delay).first_after(first);
        submit_series(&self.engine, plan, Plain(task)).map(TaskHandle::new)
    }

    /// Runs `task` again and again by `plan`. What it [returns](IntoNext) can move the next run, or
    /// end the series with a result. Runs never overlap, and each sees what the last one wrote.
    ///
    /// ```
    /// use scheduled_pool::{Next, Repeat, ScheduledPool};
    /// use std::time::Duration;
    ///
    /// let pool = ScheduledPool::new(1);
    /// let plan = Repeat::backoff(Duration::from_millis(1), Duration::from_secs(1));
    /// let poll = pool.schedule_repeating(plan, |run| match run.number() {
    ///     0..3 => Next::Continue,
    ///     attempt => Next::Stop(attempt),
    /// })?;
    /// assert_eq!(poll.join()?, 3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `ZeroPeriod` if the plan has a zero period, delay or back-off, and otherwise as for
    /// [`schedule`](Self::schedule).
    pub fn schedule_repeating<R: IntoNext>(
        &self,
        plan: Repeat,
        task: impl FnMut(&Run) -> R + Send + 'static,
    ) -> Result<TaskHandle<R::Output>, ScheduleError> {
        submit_series(&self.engine, plan, Repeating(task)).map(TaskHandle::new)
    }

    /// Runs `task` by `plan` until it succeeds, at most `attempts` times. The result is the first
    /// `Ok`, or the last attempt's `Err` as soon as that returns. No error is
    /// [reported](crate::Builder::on_error).
    ///
    /// To `cancel` and to shutdown it is a series. A panic ends it; if the plan
    /// [survives panics](Repeat::survive_panics), a panic uses up an attempt instead, and ends it
    /// only in the last.
    ///
    /// ```
    /// use scheduled_pool::{Repeat, ScheduledPool};
    /// use std::{num::NonZeroU32, time::Duration};
    ///
    /// let pool = ScheduledPool::new(1);
    /// let plan = Repeat::backoff(Duration::from_millis(1), Duration::from_secs(1));
    /// let connection = pool.retry(plan, NonZeroU32::new(5).unwrap(), |run| match run.number() {
    ///     0..3 => Err("refused"),
    ///     _ => Ok("connected"),
    /// })?;
    /// assert_eq!(connection.join()?, Ok("connected"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`schedule_repeating`](Self::schedule_repeating).
    pub fn retry<T: Send + 'static, E: Send + 'static>(
        &self,
        plan: Repeat,
        attempts: NonZeroU32,
        task: impl FnMut(&Run) -> Result<T, E> + Send + 'static,
    ) -> Result<TaskHandle<Result<T, E>>, ScheduleError> {
        submit_series(&self.engine, plan, Retry { task, attempts }).map(TaskHandle::new)
    }
}
