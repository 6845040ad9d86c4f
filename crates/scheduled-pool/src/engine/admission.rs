//! A task's way into the pool, and its place there until it leaves.

use std::io;
use std::time::Duration;

use executor_core::contain;
use executor_core::sync::Ordering;
use timer_wheel::front::{NEVER, NoMemory, Outcome, Owner, Payload, State, nanos};

use super::{Engine, Shared, Timer, Unstarted, control};
use crate::clock::RawClock;
use crate::error::ScheduleError;
use crate::scope::Scope;
use crate::stats::Event;

/// When a task is to start.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    /// `now` is the caller's reading of the clock, which places the task among ties.
    At { deadline: u64, now: u64 },
    /// In no order, from the executor's queues.
    Soon,
}

impl Start {
    #[inline]
    pub(crate) fn after(clock: &RawClock, delay: Duration) -> Self {
        // Converted first, so that only one addition has to wait for the clock. It cannot overflow.
        let (delay, now) = (nanos(delay), clock.now());
        Self::At { deadline: (now + delay).min(NEVER), now }
    }

    pub(crate) fn at(clock: &RawClock, deadline: u64) -> Self {
        Self::At { deadline, now: clock.now() }
    }

    pub(crate) fn deadline(self) -> Option<u64> {
        if let Self::At { deadline, .. } = self { Some(deadline) } else { None }
    }
}

/// What becomes of a task that is refused.
#[derive(Clone, Copy)]
pub(crate) enum OnRefusal<'a> {
    AskHandler,
    /// The call fails. The closure is called before anything that could terminate the pool.
    #[cfg_attr(not(feature = "map"), expect(dead_code))]
    Fail(&'a dyn Fn()),
}

impl OnRefusal<'_> {
    /// The task was counted in, and may now leave again during the call.
    #[cold]
    fn before_leaving(self) {
        if let Self::Fail(warn) = self {
            warn();
        }
    }
}

impl Shared {
    /// Counts a task into the pool, unless it is refused.
    #[inline]
    fn arrive(&self) -> Result<(), ScheduleError> {
        if self.lifecycle.flags().is_shut_down() {
            return Err(ScheduleError::ShutDown);
        }
        if let Some(places) = &self.free_places {
            let take = |free: usize| free.checked_sub(1);
            let taken = places.try_update(Ordering::Relaxed, Ordering::Relaxed, take);
            taken.or(Err(ScheduleError::Full))?;
        }
        self.counters.count(Event::Accepted);
        Ok(())
    }

    /// Counts a task out of the pool. This comes before its end is visible.
    #[inline]
    pub(crate) fn depart(&self, how: Event) {
        if let Some(places) = &self.free_places {
            places.fetch_add(1, Ordering::Relaxed);
        }
        self.counters.count(how);
    }
}

impl Engine {
    /// As `submit`, for paths that are not worth a second inlined copy.
    #[inline(never)]
    pub(crate) fn submit_outlined<P: Payload<Shared>>(
        &self,
        start: Start,
        on_refusal: OnRefusal<'_>,
        payload: P,
    ) -> Result<Owner<Shared, P::Output>, ScheduleError> {
        self.submit(start, on_refusal, payload)
    }

    #[inline(always)]
    pub(crate) fn submit<P: Payload<Shared>>(
        &self,
        start: Start,
        on_refusal: OnRefusal<'_>,
        payload: P,
    ) -> Result<Owner<Shared, P::Output>, ScheduleError> {
        let shared = self.shared();
        if let Err(error) = shared.arrive() {
            return self.refuse(error, start, on_refusal, payload);
        }
        let admission = match shared.executor.admit_unfenced(self) {
            Ok(admission) => admission,
            Err(error) => {
                let error = self.undo_admission(no_thread(error), on_refusal);
                return self.refuse(error, start, on_refusal, payload);
            }
        };
        let published = match start {
            Start::At { deadline, now } => self.timers().insert(deadline, now, payload),
            Start::Soon => self.timers().insert_queued(payload).map(|(owner, job)| {
                self.queue(job);
                owner
            }),
        };
        let Ok(owner) = published else {
            drop(admission);
            return Err(self.undo_admission(ScheduleError::NoMemory, on_refusal));
        };
        // Both `insert` and `spawn` pass a fence after they publish the task. So a worker's exit or
        // a shutdown that has missed the task is seen by the two checks below.
        if let Err(error) = admission.complete_fenced(|| on_refusal.before_leaving()) {
            withdraw(owner.timer(), error)?;
        }
        if shared.lifecycle.flags().is_shut_down() {
            on_refusal.before_leaving();
            self.cancel_if_too_late(owner.timer());
        }
        Ok(owner)
    }

    fn queue(&self, job: Timer) {
        let Shared { executor, counters, .. } = self.shared();
        executor.spawn(job);
        executor.prune_jobs(|| counters.tasks(), |job| job.state() == State::Queued);
    }

    #[cold]
    fn undo_admission(&self, error: ScheduleError, on_refusal: OnRefusal<'_>) -> ScheduleError {
        on_refusal.before_leaving();
        self.shared().depart(Event::Left);
        self.shared().executor.work_left(self);
        error
    }

    /// The pool was shut down while the task was on its way in.
    #[cold]
    fn cancel_if_too_late(&self, timer: &Timer) {
        control::cancel_if_excluded(timer);
        // The policies may allow the task, but the pool can have terminated without counting it.
        if !self.shared().executor.has_worker() {
            control::cancel_waiting(timer);
        }
    }

    #[cold]
    fn refuse<P: Payload<Shared>>(
        &self,
        error: ScheduleError,
        start: Start,
        on_refusal: OnRefusal<'_>,
        payload: P,
    ) -> Result<Owner<Shared, P::Output>, ScheduleError> {
        let shared = self.shared();
        let is_rejection = matches!(error, ScheduleError::ShutDown | ScheduleError::Full);
        if is_rejection {
            shared.counters.count(Event::Rejected);
        }
        let handler = self.hooks.on_rejected.as_ref();
        let Some(handler) =
            handler.filter(|_| is_rejection && matches!(on_refusal, OnRefusal::AskHandler))
        else {
            contain(|| drop(payload));
            return Err(error);
        };
        let inserted = self.timers().insert_handed_back(start.deadline().unwrap_or(0), payload);
        let owner = inserted.map_err(|NoMemory| ScheduleError::NoMemory)?;
        let task = Unstarted::new(self, owner.timer().clone());
        let verdict = Scope::Pool(self).enter(|| contain(|| handler(task, error)));
        verdict.unwrap_or(Err(error)).map(|()| owner)
    }
}

/// Takes back a published task whose last worker has exited and could not be replaced. The call
/// succeeds after all if another caller's worker has got to the task first.
#[cold]
fn withdraw(timer: &Timer, error: io::Error) -> Result<(), ScheduleError> {
    let error = no_thread(error);
    control::cancel_waiting(timer);
    let is_cancelled =
        timer.state() == State::Cancelling || timer.outcome() == Some(Outcome::Cancelled);
    if is_cancelled { Err(error) } else { Ok(()) }
}

fn no_thread(error: io::Error) -> ScheduleError {
    let kind = error.kind();
    // A factory's error can hold anything.
    contain(|| drop(error));
    ScheduleError::NoThread(kind)
}
