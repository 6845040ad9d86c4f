//! A task that the pool has handed back.

use std::{fmt, ptr};

use timer_wheel::front::{Timers, prefetch_header};

use super::{Engine, Shared, TaskRef, Timer, control};
use crate::scope::Scope;

/// A task that has left the pool without running, from
/// [`shutdown_now`](crate::ScheduledPool::shutdown_now) or in
/// [`on_rejected`](crate::Builder::on_rejected).
///
/// It is still [`Pending`](crate::Status::Pending) and can be cancelled, but it counts nowhere and
/// does not hold up termination. Dropping this cancels it, so its handle is never left waiting.
pub struct Unstarted {
    timers: Timers<Shared>,
    timer: Timer,
    /// The address of a timer that comes a little later in the same list, or else of this one. The
    /// list is in order of deadline, so going through it would otherwise miss the cache for each.
    upcoming: usize,
}

impl Unstarted {
    pub(crate) fn new(engine: &Engine, timer: Timer) -> Self {
        Self { timers: engine.timers().clone(), upcoming: timer.address(), timer }
    }

    /// Adds a task to the end of a list.
    pub(super) fn push_to(self, list: &mut Vec<Self>) {
        if let Some(earlier) = list.iter_mut().nth_back(8) {
            earlier.upcoming = self.timer.address();
        }
        list.push(self);
    }

    /// Runs the task now, on this thread, unless it has been cancelled. Its result or its panic
    /// goes to its handle. A series runs once, and is then cancelled.
    pub fn run(self) {
        if let Some(claim) = self.timer.clone().start_handed_back() {
            Scope::Pool(&Engine::around(self.timers.clone())).enter(|| claim.fire());
        }
    }

    /// A handle to the task.
    pub fn task_ref(&self) -> TaskRef {
        TaskRef::of(&self.timer)
    }
}

impl Drop for Unstarted {
    fn drop(&mut self) {
        prefetch_header(ptr::without_provenance(self.upcoming));
        control::cancel_waiting(&self.timer);
    }
}

impl fmt::Debug for Unstarted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Unstarted").field(&self.task_ref()).finish()
    }
}
