//! A task that the pool has handed back.

use std::fmt;

use timer_wheel::front::Timers;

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
}

impl Unstarted {
    pub(crate) fn new(engine: &Engine, timer: Timer) -> Self {
        Self { timers: engine.timers().clone(), timer }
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
        control::cancel_waiting(&self.timer);
    }
}

impl fmt::Debug for Unstarted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Unstarted").field(&self.task_ref()).finish()
    }
}
