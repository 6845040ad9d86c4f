//! A pool's settings.

use std::any::Any;
use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::time::Duration;
use std::{fmt, io, thread};

use super::ScheduledPool;
use crate::clock::Clock;
use crate::engine::{Engine, Hooks, Lifecycle, Policy, Settings, Wrapper};
use crate::{BuildError, Invocation, ScheduleError, TaskInfo, TaskRef, ThreadStart, Unstarted};

const TICKS: RangeInclusive<Duration> = Duration::from_micros(1)..=Duration::from_secs(1);

/// Configures a [`ScheduledPool`].
///
/// Any hook may call back into the pool, and a panic in one costs at most the task that it was
/// called for. Hooks are dropped when the pool has terminated and its last clone is gone, so one
/// that holds a clone keeps the pool alive.
///
/// ```
/// use scheduled_pool::ScheduledPool;
///
/// let pool = ScheduledPool::builder()
///     .workers(2)
///     .thread_name("timers")
///     .max_tasks(1_000_000)
///     .on_panic(|task, _| eprintln!("{task:?} panicked"))
///     .build()?;
/// # Ok::<(), scheduled_pool::BuildError>(())
/// ```
#[must_use]
pub struct Builder {
    workers: Option<usize>,
    keep_alive: Option<Duration>,
    thread_name: String,
    stack_size: Option<usize>,
    tick: Duration,
    clock: Clock,
    max_tasks: Option<usize>,
    lifecycle: Lifecycle,
    hooks: Hooks,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            workers: None,
            keep_alive: None,
            thread_name: "scheduled".into(),
            stack_size: None,
            tick: Duration::from_millis(1),
            clock: Clock::system(),
            max_tasks: None,
            lifecycle: Lifecycle::new(),
            hooks: Hooks::default(),
        }
    }
}

impl Builder {
    /// Sets the most threads. Each scheduling call starts one until there are this many.
    ///
    /// Zero means one thread that exits when no task is pending. The default is
    /// [`available_parallelism`](thread::available_parallelism).
    #[doc(alias = "corePoolSize")]
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: Some(workers), ..self }
    }

    /// Makes a worker exit when it has been idle this long, in real time. The last one stays while
    /// any task is pending. By default workers stay.
    #[doc(alias = "setKeepAliveTime", alias = "allowCoreThreadTimeOut")]
    pub fn keep_alive(self, idle: Duration) -> Self {
        Self { keep_alive: Some(idle), ..self }
    }

    /// Names the threads `prefix-0`, `prefix-1` and so on. The default prefix is `scheduled`.
    pub fn thread_name(self, prefix: impl Into<String>) -> Self {
        Self { thread_name: prefix.into(), ..self }
    }

    /// Sets the size of the threads' stacks. The default is the standard library's.
    pub fn stack_size(self, bytes: usize) -> Self {
        Self { stack_size: Some(bytes), ..self }
    }

    /// Has `start` start every thread of the pool: it gets some thread to call
    /// [`ThreadStart::run`], and returns without waiting for that.
    ///
    /// If it fails or panics, the other workers carry on. With none, the scheduling call fails as
    /// [`NoThread`](ScheduleError::NoThread).
    #[doc(alias = "ThreadFactory", alias = "setThreadFactory")]
    pub fn thread_factory(
        mut self,
        start: impl Fn(ThreadStart) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.hooks.thread_factory = Some(Box::new(start));
        self
    }

    /// Sets how long a task may be held back so that one wake-up serves several: from 1 µs to 1 s,
    /// and 1 ms by default.
    ///
    /// Sparse tasks start at their deadlines whatever the tick, and it never affects their order.
    pub fn tick(self, tick: Duration) -> Self {
        Self { tick, ..self }
    }

    /// Makes the pool follow `clock`, such as a [`ManualClock`](crate::ManualClock) that a test
    /// moves by hand. The default is the system's.
    pub fn clock(self, clock: impl Into<Clock>) -> Self {
        Self { clock: clock.into(), ..self }
    }

    /// Rejects tasks as [`Full`](ScheduleError::Full) while the pool holds this many. A task counts
    /// from its acceptance to its end, so a series is never refused half way. By default there is
    /// no limit.
    pub fn max_tasks(self, tasks: usize) -> Self {
        Self { max_tasks: Some(tasks), ..self }
    }

    /// Sets whether one-shots that are not yet due still run after shutdown. By default they do.
    #[doc(alias = "setExecuteExistingDelayedTasksAfterShutdownPolicy")]
    pub fn run_delayed_after_shutdown(self, run: bool) -> Self {
        self.lifecycle.allow(Policy::Delayed, run);
        self
    }

    /// Sets whether series go on after shutdown. By default they are cancelled.
    #[doc(alias = "setContinueExistingPeriodicTasksAfterShutdownPolicy")]
    pub fn run_periodic_after_shutdown(self, run: bool) -> Self {
        self.lifecycle.allow(Policy::Periodic, run);
        self
    }

    /// Hands tasks that are refused as `ShutDown` or `Full` to `handler`, on the caller's thread.
    ///
    /// It may run the task, keep it or drop it. If it returns `Ok`, the caller gets a handle that
    /// ends accordingly. If it panics, the caller gets the original error.
    ///
    /// ```
    /// # use scheduled_pool::ScheduledPool;
    /// let abort = ScheduledPool::builder().on_rejected(|_task, error| Err(error)); // The default.
    /// let discard = ScheduledPool::builder().on_rejected(|_task, _| Ok(()));
    /// let caller_runs = ScheduledPool::builder().on_rejected(|task, _| Ok(task.run()));
    ///
    /// let pool = discard.max_tasks(0).build()?;
    /// assert!(pool.execute(|| 7)?.join().is_err_and(|error| error.is_cancelled()));
    /// let pool = caller_runs.max_tasks(0).build()?;
    /// assert_eq!(pool.execute(|| 7)?.join()?, 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "RejectedExecutionHandler", alias = "setRejectedExecutionHandler")]
    pub fn on_rejected(
        mut self,
        handler: impl Fn(Unstarted, ScheduleError) -> Result<(), ScheduleError> + Send + Sync + 'static,
    ) -> Self {
        self.hooks.on_rejected = Some(Box::new(handler));
        self
    }

    /// Calls `hook` for every run that panics, on the thread that made it, before the task's end is
    /// visible.
    pub fn on_panic(
        mut self,
        hook: impl Fn(&TaskRef, &(dyn Any + Send)) + Send + Sync + 'static,
    ) -> Self {
        self.hooks.on_panic = Some(Box::new(hook));
        self
    }

    /// Calls `hook` for every `Err` that a series or a [job](crate::Job) returns, on the thread that
    /// made the run, before the task's end or its next run is visible.
    ///
    /// Without this hook, each error is one line on stderr with the task's [name](TaskRef::name).
    /// The errors of one-shots, of [`retry`](ScheduledPool::retry) and in
    /// [`Next::Stop`](crate::Next::Stop) are results, and are not reported.
    pub fn on_error(
        mut self,
        hook: impl Fn(&TaskRef, &dyn fmt::Debug) + Send + Sync + 'static,
    ) -> Self {
        self.hooks.on_error = Some(Box::new(hook));
        self
    }

    /// Calls `hook` once, when the pool is shut down and its last task and worker have gone. The
    /// pool is terminated when it returns. It runs on the last worker or, if there is none, inside
    /// the call that completes the shutdown.
    #[doc(alias = "terminated")]
    pub fn on_terminated(mut self, hook: impl FnOnce() + Send + 'static) -> Self {
        self.hooks.on_terminated = Mutex::new(Some(Box::new(hook)));
        self
    }

    /// Calls `wrap` once for each task, on the thread that schedules it, and has what it returns
    /// wrap each run. That carries a thread's context into its tasks, or times them.
    ///
    /// A wrapper that does not [`call`](Invocation::call) skips that run, which cancels a one-shot.
    /// A panic in either closure ends the task as panicked.
    ///
    /// ```
    /// use scheduled_pool::{Invocation, ScheduledPool};
    ///
    /// let pool = ScheduledPool::builder()
    ///     .decorate(|_| {
    ///         let origin = std::thread::current().id();
    ///         move |run: Invocation<'_>| {
    ///             println!("running for {origin:?}");
    ///             run.call();
    ///         }
    ///     })
    ///     .build()?;
    /// # Ok::<(), scheduled_pool::BuildError>(())
    /// ```
    #[doc(alias = "decorateTask", alias = "beforeExecute", alias = "afterExecute")]
    pub fn decorate<W: FnMut(Invocation<'_>) + Send + 'static>(
        mut self,
        wrap: impl Fn(&TaskInfo) -> W + Send + Sync + 'static,
    ) -> Self {
        self.hooks.decorate = Some(Box::new(move |info| Wrapper::new(wrap(info))));
        self
    }

    /// Builds the pool. It has no threads yet.
    ///
    /// # Errors
    ///
    /// If the tick is out of range, the keep-alive is zero, or the thread name contains a NUL.
    pub fn build(self) -> Result<ScheduledPool, BuildError> {
        let Self { keep_alive, thread_name, stack_size, tick, max_tasks, lifecycle, hooks, .. } =
            self;
        if !TICKS.contains(&tick) {
            return Err(BuildError::TickOutOfRange(tick));
        } else if keep_alive == Some(Duration::ZERO) {
            return Err(BuildError::ZeroKeepAlive);
        } else if thread_name.contains('\0') {
            return Err(BuildError::NulInThreadName);
        }
        let workers =
            self.workers.unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from));
        let threads = executor_core::Config { workers, keep_alive, thread_name, stack_size };
        let Clock(clock) = self.clock;
        let settings = Settings { threads, tick, clock, max_tasks, lifecycle, hooks };
        Ok(ScheduledPool::of(Engine::new(settings)))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("workers", &self.workers)
            .field("keep_alive", &self.keep_alive)
            .field("thread_name", &self.thread_name)
            .field("tick", &self.tick)
            .field("max_tasks", &self.max_tasks)
            .finish_non_exhaustive()
    }
}
