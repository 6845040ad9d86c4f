//! The pool behind its handles: a set of timers whose host holds the executor. The handles of
//! tasks are here too, since the hooks are given them.
//!
//! Everything hangs off one allocation, which any task's slot leads to. An [`Engine`] can add
//! tasks and start threads; a task's handle reaches only [`Shared`], and keeps only memory alive.

mod admission;
mod clock;
pub(crate) mod control;
mod handle;
mod hooks;
mod lifecycle;
mod shutdown;
mod source;
mod unstarted;
mod wrap;

use std::any::Any;
use std::ptr;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use executor_core::Executor;
use executor_core::sync::AtomicUsize;
use timer_wheel::front::{Host, Timers};

pub(crate) use admission::{OnRefusal, Start};
pub use control::Status;
pub use handle::{TaskHandle, TaskRef};
pub(crate) use hooks::Hooks;
pub(crate) use lifecycle::{Lifecycle, Policy};
pub use unstarted::Unstarted;
pub(crate) use wrap::{Attempt, Bare, PanicPayload, Wrap, Wrapper, decorate};
pub use wrap::{Invocation, TaskInfo};

use crate::clock::RawClock;
use crate::error::Panic;
use crate::lateness::{self, Recorder};
use crate::scope::{self, Scope};
use crate::stats::{Counters, Stats};
use crate::wakers::Wakers;

pub(crate) type Timer = timer_wheel::front::Timer<Shared>;

/// What a task leaves in its slot, unless it is cancelled.
pub(crate) type Output<T> = Result<T, Panic>;

pub(crate) type Owner<T> = timer_wheel::front::Owner<Shared, Output<T>>;

#[derive(Clone)]
pub(crate) struct Engine {
    timers: Timers<Shared>,
    /// Owned here and not by `Shared`, or a hook that keeps a task would keep itself for good.
    pub(crate) hooks: Arc<Hooks>,
}

pub(crate) struct Shared {
    pub(crate) clock: RawClock,
    pub(crate) executor: Executor<Timer>,
    pub(crate) lifecycle: Lifecycle,
    /// Of the `Terminated` futures.
    pub(crate) termination_wakers: Wakers,
    pub(crate) hooks: Weak<Hooks>,
    pub(crate) counters: Counters,
    pub(crate) lateness: Recorder,
    /// The list of jobs, from the first on. Its type is known only to the `job` module.
    pub(crate) jobs: OnceLock<Arc<dyn Any + Send + Sync>>,
    /// What is left of `max_tasks`, if that is set.
    free_places: Option<CachePadded<AtomicUsize>>,
    /// How many `ScheduledPool`s there are.
    pub(crate) clones: AtomicUsize,
}

pub(crate) struct Settings {
    pub(crate) threads: executor_core::Config,
    pub(crate) tick: Duration,
    pub(crate) clock: RawClock,
    pub(crate) max_tasks: Option<usize>,
    pub(crate) lifecycle: Lifecycle,
    pub(crate) hooks: Hooks,
}

impl Engine {
    pub(crate) fn new(settings: Settings) -> Self {
        let Settings { threads, tick, clock, max_tasks, lifecycle, hooks } = settings;
        let config = clock.wheel_config(tick);
        let hooks = Arc::new(hooks);
        let shared = Shared {
            clock,
            executor: Executor::new(threads),
            lifecycle,
            termination_wakers: Wakers::default(),
            hooks: Arc::downgrade(&hooks),
            counters: Counters::default(),
            lateness: Recorder::new(),
            jobs: OnceLock::new(),
            free_places: max_tasks.map(|places| AtomicUsize::new(places).into()),
            clones: AtomicUsize::new(0),
        };
        let engine = Self { timers: Timers::new(shared, config), hooks };
        engine.shared().clock.attach(&engine);
        engine
    }

    /// The engine of a task, unless the pool is gone.
    pub(crate) fn of(timer: &Timer) -> Option<Self> {
        timer.timers().map(Self::around)
    }

    /// The engine of these timers. It has no hooks once the pool and its workers are gone.
    pub(crate) fn around(timers: Timers<Shared>) -> Self {
        Self { hooks: timers.host().hooks.upgrade().unwrap_or_default(), timers }
    }

    pub(crate) fn timers(&self) -> &Timers<Shared> {
        &self.timers
    }

    pub(crate) fn shared(&self) -> &Shared {
        self.timers.host()
    }

    pub(crate) fn stats(&self) -> Stats {
        let shared = self.shared();
        let (workers, largest_workers) = shared.executor.worker_counts();
        let (lateness, overdue) = (shared.lateness.snapshot(), self.overdue());
        Stats { workers, largest_workers, lateness, overdue, ..shared.counters.snapshot() }
    }

    fn overdue(&self) -> Duration {
        let now = self.shared().clock.now();
        // `next_due` is cheap but can be early: its timer may have been cancelled or postponed.
        if self.timers.next_due() > now {
            return Duration::ZERO;
        }
        let earliest = self.timers.next_deadline(now).unwrap_or(now);
        Duration::from_nanos(now.saturating_sub(earliest))
    }
}

impl Shared {
    pub(crate) fn is_drained(&self) -> bool {
        self.counters.tasks() == 0
    }
}

impl scope::Pool for Shared {
    fn owns(&self, subject: &dyn Any) -> bool {
        let of_engine = subject.downcast_ref().map(Engine::shared);
        let of_task = subject.downcast_ref().map(Timer::host);
        of_engine.or(of_task).is_some_and(|pool| ptr::eq(pool, self))
    }
}

impl Host for Shared {
    #[inline]
    fn wake_by(&self, time: u64) {
        self.executor.wake_by(self.clock.for_executor(time));
        self.clock.deadline_added();
    }

    fn is_polled(&self) -> bool {
        self.executor.has_worker()
    }

    #[inline]
    fn note_claim(next_deadline: impl FnOnce() -> Option<u64>) {
        lateness::note_next_due(next_deadline().unwrap_or(u64::MAX));
    }

    #[inline]
    fn around_end(timer: &Timer, run: impl FnOnce()) {
        Scope::Ending(timer).enter(run);
    }
}
