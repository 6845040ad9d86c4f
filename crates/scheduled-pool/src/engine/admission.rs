//! A task's way into the pool, and its place there until it leaves.

use std::io;

use crossbeam_utils::CachePadded;
use timer_wheel::front::{Outcome, Owner, Payload, Stage, contain};

use super::{Engine, Shared, Timer};
use crate::scope::Scope;
use crate::stats::Event;
use crate::sync::{AtomicUsize, Ordering, fence};
use crate::{ScheduleError, Unstarted, task};

/// When a task is to start.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    At(u64),
    /// In no order, from the executor's queues.
    Soon,
}

/// What becomes of a task that is refused.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OnRefusal {
    AskHandler,
    Fail,
}

/// The places under `max_tasks`.
pub(super) struct Cap {
    free: CachePadded<AtomicUsize>,
}

impl Cap {
    pub(super) fn new(places: usize) -> Self {
        Self { free: CachePadded::new(AtomicUsize::new(places)) }
    }

    #[inline]
    fn take(&self) -> bool {
        let take = |free: usize| free.checked_sub(1);
        self.free.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_ok()
    }
}

impl Shared {
    /// Counts a task out of the pool. This comes before its end is visible.
    #[inline]
    pub(crate) fn depart(&self, how: Event) {
        if let Some(cap) = &self.cap {
            cap.free.fetch_add(1, Ordering::Relaxed);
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
        on_refusal: OnRefusal,
        payload: P,
    ) -> Result<Owner<Shared, P::Output>, ScheduleError> {
        self.submit(start, on_refusal, payload)
    }

    #[inline(always)]
    pub(crate) fn submit<P: Payload<Shared>>(
        &self,
        start: Start,
        on_refusal: OnRefusal,
        payload: P,
    ) -> Result<Owner<Shared, P::Output>, ScheduleError> {
        let shared = self.shared();
        let exits = shared.executor.exits();
        if let Err(error) = self.admit() {
            return self.refuse(error, start, on_refusal, payload);
        }
        let owner = match start {
            Start::At(deadline) => self.timers().insert(deadline, payload),
            Start::Soon => {
                let (owner, job) = self.timers().insert_queued(payload);
                shared.executor.spawn(job);
                owner
            }
        };
        // Both ways have passed a fence, so unlike the checks in `admit`, these are binding.
        if shared.lifecycle.flags().is_shut_down() || !shared.executor.is_staffed() {
            self.settle_race(owner.timer(), exits)?;
        }
        Ok(owner)
    }

    #[inline]
    fn admit(&self) -> Result<(), ScheduleError> {
        let shared = self.shared();
        if shared.lifecycle.flags().is_shut_down() {
            return Err(ScheduleError::ShutDown);
        }
        if shared.cap.as_ref().is_some_and(|cap| !cap.take()) {
            return Err(ScheduleError::Full);
        }
        shared.counters.count(Event::Accepted);
        if shared.executor.is_staffed() { Ok(()) } else { self.staff() }
    }

    /// Starts a thread before the task is published, so that a failure leaves nothing queued.
    #[cold]
    fn staff(&self) -> Result<(), ScheduleError> {
        let shared = self.shared();
        shared.executor.ensure_worker(self).map_err(|error| {
            shared.depart(Event::Left);
            fence(Ordering::SeqCst);
            if shared.executor.wake_if_drained(|| shared.is_drained()) {
                shared.executor.finish(self);
            }
            no_thread(&error)
        })
    }

    /// The pool may have been shut down, or lost a worker, while the task was on its way in.
    #[cold]
    fn settle_race(&self, timer: &Timer, exits: usize) -> Result<(), ScheduleError> {
        let Shared { executor, lifecycle, .. } = self.shared();
        if !lifecycle.flags().is_shut_down() {
            if let Err(error) = executor.restaff(self, exits) {
                task::cancel_waiting(timer);
                if matches!(timer.stage(), Stage::Cancelling | Stage::Ended(Outcome::Cancelled)) {
                    return Err(no_thread(&error));
                }
            }
        }
        task::cancel_if_excluded(timer);
        // The policies may allow the task, but the pool can have terminated without counting it.
        if lifecycle.flags().is_shut_down() && !executor.has_worker() {
            task::cancel_waiting(timer);
        }
        Ok(())
    }

    #[cold]
    fn refuse<P: Payload<Shared>>(
        &self,
        error: ScheduleError,
        start: Start,
        on_refusal: OnRefusal,
        payload: P,
    ) -> Result<Owner<Shared, P::Output>, ScheduleError> {
        let shared = self.shared();
        let is_rejection = matches!(error, ScheduleError::ShutDown | ScheduleError::Full);
        if is_rejection {
            shared.counters.count(Event::Rejected);
        }
        let handler = self.hooks.on_rejected.as_ref();
        let Some(handler) = handler.filter(|_| is_rejection && on_refusal == OnRefusal::AskHandler)
        else {
            contain(|| drop(payload));
            return Err(error);
        };
        let deadline = if let Start::At(deadline) = start { deadline } else { 0 };
        let (owner, timer) = self.timers().insert_detached(deadline, payload);
        let task = Unstarted::new(self, timer);
        let verdict = Scope::Pool(self).enter(|| contain(|| handler(task, error)));
        verdict.unwrap_or(Err(error)).map(|()| owner)
    }
}

fn no_thread(error: &io::Error) -> ScheduleError {
    ScheduleError::NoThread(error.kind())
}
