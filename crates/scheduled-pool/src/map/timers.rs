//! The entries' timers: every call that the map makes into the pool.

use std::cell::Cell;
use std::time::Duration;

use crate::engine::{Engine, OnRefusal, Start, Timer, control};
use crate::scope::{self, Scope};
use crate::stats::Event;
use crate::{ScheduleError, ScheduledPool, Status, TaskHandle, task};

/// Sets deadlines under a shard's lock, and puts off what must not happen under it.
///
/// A call that races a shutdown may have to cancel the timer that it has just set. If that was the
/// pool's last task, the canceller can be the one to run `on_terminated`, which may well drain the
/// map. So declare the scheduler before the lock's guard: it is then dropped after the guard, and
/// finishes such work with the lock free.
pub(super) struct Scheduler<'a> {
    engine: &'a Engine,
    /// Whether it has counted itself as a task, which keeps the pool from terminating.
    is_counted: Cell<bool>,
    /// A timer that was moved while the pool was shutting down.
    moved_in_shutdown: Option<Timer>,
    /// A timer that an entry has given up. It may hold the payload of its wrapper's panic.
    replaced: Option<TaskHandle<()>>,
}

impl<'a> Scheduler<'a> {
    #[inline]
    pub(super) fn new(pool: &'a ScheduledPool) -> Self {
        Self {
            engine: pool.engine(),
            is_counted: Cell::new(false),
            moved_in_shutdown: None,
            replaced: None,
        }
    }

    /// Starts a timer. A scheduler serves one call of this or of `complete_move`.
    pub(super) fn schedule(
        &mut self,
        start: Start,
        body: impl FnOnce() + Send + 'static,
    ) -> Result<TaskHandle<()>, ScheduleError> {
        let shared = self.engine.shared();
        let count_this_call = || {
            if !self.is_counted.replace(true) {
                shared.counters.count(Event::Accepted);
            }
        };
        let on_refusal = OnRefusal::Fail(&count_this_call);
        task::submit_once(self.engine, start, on_refusal, body).map(TaskHandle::new)
    }

    /// Does what is left after [`try_move`]: if that failed, it puts a new timer in the old one's
    /// place. After an error the timer is as it was.
    pub(super) fn complete_move(
        &mut self,
        moved: Move,
        handle: &mut TaskHandle<()>,
        start: Start,
        body: impl FnOnce() + Send + 'static,
    ) -> Result<(), ScheduleError> {
        match moved {
            Move::Done => {}
            Move::RacedShutdown => self.moved_in_shutdown = Some(handle.timer().clone()),
            Move::Failed => {
                let new = self.schedule(start, body)?;
                self.replaced = Some(std::mem::replace(handle, new));
            }
        }
        Ok(())
    }
}

impl Drop for Scheduler<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(timer) = &self.moved_in_shutdown {
            control::cancel_if_excluded(timer);
        }
        if self.is_counted.get() {
            let shared = self.engine.shared();
            shared.counters.count(Event::Left);
            shared.executor.work_left(self.engine);
        }
    }
}

/// Reads the clock. Callers hold the shard's lock, so of two calls for one key with the same delay,
/// the one that takes effect last has the later deadline. They search the table afterwards, so that
/// the reading overlaps its cache misses.
#[inline]
pub(super) fn start_after(pool: &ScheduledPool, delay: Duration) -> Start {
    Start::after(&pool.engine().shared().clock, delay)
}

/// What came of [`try_move`].
#[must_use]
pub(super) enum Move {
    Done,
    /// The timer was moved, and may have to be cancelled.
    RacedShutdown,
    /// The timer has started or ended, or the pool is shut down.
    Failed,
}

/// As `TaskHandle::reschedule`, except that it cancels nothing yet.
#[inline(always)]
pub(super) fn try_move(pool: &ScheduledPool, handle: &TaskHandle<()>, start: Start) -> Move {
    let Some(deadline) = start.deadline().filter(|_| !pool.is_shutdown()) else {
        return Move::Failed;
    };
    match handle.timer().move_to(deadline) {
        false => Move::Failed,
        true if pool.is_shutdown() => Move::RacedShutdown,
        true => Move::Done,
    }
}

/// Cancels the timer of an entry that has left the map. This can run users' code, so the caller
/// holds no lock. A timer that has started is left to find that its entry is gone.
#[inline]
pub(super) fn cancel(handle: &TaskHandle<()>) {
    control::cancel_waiting(handle.timer());
}

/// The time until the entry that holds this timer expires.
pub(super) fn remaining(handle: &TaskHandle<()>) -> Duration {
    match handle.remaining() {
        Some(remaining) => remaining,
        None if handle.status() == Status::Running => Duration::ZERO,
        None => Duration::MAX,
    }
}

/// Whether this is the timer whose body is calling. Unlike `current::task`, it counts no reference.
#[inline]
pub(super) fn is_current(handle: &TaskHandle<()>) -> bool {
    let is_innermost = scope::find(|scope| match scope {
        Scope::Running(timer) => Some(timer.downcast_ref() == Some(handle.timer())),
        _ => None,
    });
    is_innermost == Some(true)
}
