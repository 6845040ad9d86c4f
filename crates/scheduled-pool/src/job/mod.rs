//! Jobs: named series that outlast their failures, and that an operator can list and steer.

mod body;
mod registry;

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::{Duration, Instant};

use executor_core::sync::{Mutex, unpoisoned};
use timer_wheel::front::State;

use crate::engine::{Engine, TaskRef, Timer};
use crate::error::{BoxError, ScheduleError};
use crate::repeat::{Repeat, Run};
use crate::task::{Steering, submit_steered};
use body::JobBody;
use registry::Registry;

/// Controls a job, from [`add_job`](crate::ScheduledPool::add_job) or
/// [`jobs`](crate::ScheduledPool::jobs).
///
/// A job is a series that goes on after errors and panics, and counts as one task. Dropping this
/// handle does nothing to it. The handle is not a clone of the pool, and stays usable after the job
/// has ended. Its methods take a short lock and never wait for a run, so the job's own body and the
/// pool's hooks may call them.
///
/// Shutdown treats a job as any series, except that it always cancels one that is paused.
#[derive(Clone)]
pub struct Job {
    task: TaskRef,
    parts: Parts,
}

/// What a job's handles share with its body.
#[derive(Clone)]
struct Parts {
    steering: Arc<Steering>,
    /// The fields that describe past runs. Locked only under the lock of `steering`.
    history: Arc<Mutex<JobStats>>,
}

/// How a [`Job`] has fared, at one moment. Times are by the pool's clock.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct JobStats {
    /// Runs that have ended. A run ends after its wrapper and the pool's hooks have returned.
    pub runs: u64,
    /// Those of the runs that returned an `Err`.
    pub errors: u64,
    /// Those of the runs that panicked.
    pub panics: u64,
    /// Whether the job is paused.
    pub is_paused: bool,
    /// How long the run in progress has lasted, if there is one.
    pub running_for: Option<Duration>,
    /// When the next run is due. It is `None` while the job is running or paused, after its end, and
    /// if no run will ever be due.
    pub next_run: Option<Instant>,
    /// When the latest successful run returned.
    pub last_success: Option<Instant>,
    /// The latest error's `Display`, or the latest panic's message. A success does not clear it.
    pub last_failure: Option<String>,
}

impl Job {
    /// The name that the job was added with.
    pub fn name(&self) -> &str {
        self.task.name()
    }

    /// Stops the plan from making runs. It disturbs no run in progress, and does not withdraw one
    /// that [`run_now`](Self::run_now) has asked for.
    ///
    /// Returns `false` if the job was paused already, or has ended.
    pub fn pause(&self) -> bool {
        self.parts.steering.steer(self.timer(), |state| state.pause())
    }

    /// Lets the plan go on, with no runs owed. A fixed rate or a calendar goes on at its first point
    /// after now. Any other plan goes on at the time that it was waiting for, or at once if that has
    /// passed.
    ///
    /// Returns `false` if the job was not paused, or has ended.
    pub fn resume(&self) -> bool {
        let timer = self.timer();
        self.parts.steering.steer(timer, |state| state.resume(timer))
    }

    /// Adds one run as soon as possible, also while the job is paused. Calls that come before that
    /// run starts share it. It does not advance a back-off, and moves no planned run unless the two
    /// would overlap.
    ///
    /// Returns `false` once the job has been cancelled or has ended, or the pool is shut down.
    pub fn run_now(&self) -> bool {
        let (timer, shared) = (self.timer(), self.timer().host());
        self.parts.steering.steer(timer, |state| {
            let goes_on = matches!(
                timer.state(),
                State::Pending(_) | State::Reserved | State::RunningSeries | State::RunningMoved(_)
            );
            if !goes_on || shared.lifecycle.flags().is_shut_down() {
                return false;
            }
            state.add_run(shared.clock.now());
            true
        })
    }

    /// Ends the job, as [`TaskRef::cancel`] ends any series.
    pub fn cancel(&self) -> bool {
        self.task.cancel()
    }

    /// The job's task: to wait for its end, or to know it in a hook.
    ///
    /// Its [`reschedule`](TaskRef::reschedule) sets the plan's next run, and neither ends a pause
    /// nor puts off a run from `run_now`.
    pub fn task_ref(&self) -> TaskRef {
        self.task.clone()
    }

    /// How the job has fared. All the fields are of the same moment.
    pub fn stats(&self) -> JobStats {
        let (timer, clock) = (self.timer(), &self.timer().host().clock);
        self.parts.steering.steer(timer, |state| {
            let elapsed = |since| Duration::from_nanos(clock.now().saturating_sub(since));
            JobStats {
                is_paused: state.is_paused(),
                running_for: state.running_since().map(elapsed),
                next_run: state.next_run().and_then(|time| clock.timeline().instant(time)),
                ..unpoisoned(self.parts.history.lock()).clone()
            }
        })
    }

    fn timer(&self) -> &Timer {
        self.task.timer()
    }
}

impl UnwindSafe for Job {}
impl RefUnwindSafe for Job {}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job")
            .field("name", &self.name())
            .field("status", &self.task.status())
            .field("stats", &self.stats())
            .finish()
    }
}

pub(crate) fn add(
    engine: &Engine,
    name: Arc<str>,
    plan: Repeat,
    task: impl FnMut(&Run) -> Result<(), BoxError> + Send + 'static,
) -> Result<Job, ScheduleError> {
    let clock = &engine.shared().clock;
    let now = clock.now();
    let steering = Steering::new(plan.begin(now, clock)?.boxed(), true);
    let parts = Parts { steering, history: Arc::default() };
    let registry = Registry::of(engine);
    let entry = registry.reserve();
    let key = entry.key();
    let body = JobBody::new(entry, name, parts.clone(), task);
    let owner = submit_steered(engine, now, &parts.steering, body)?;
    let job = Job { task: TaskRef::of(owner.timer()), parts };
    registry.fill(key, job.clone());
    Ok(job)
}

pub(crate) fn list(engine: &Engine) -> Vec<Job> {
    Registry::list(engine)
}

/// Called after a shutdown. That has cancelled the paused jobs whose timers never fire, but a
/// `reschedule` during the pause can have given one a deadline.
pub(crate) fn cancel_paused(engine: &Engine) {
    for job in list(engine) {
        job.parts.steering.settle(job.timer());
    }
}
