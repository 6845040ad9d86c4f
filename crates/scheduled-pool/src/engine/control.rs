//! What any handle can do to a task.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use timer_wheel::front::{Cancel, Cancelling, NEVER, Outcome, State};

use super::{Engine, Shared, Timer};
use crate::scope;
use crate::signal::{Limit, Signal};
use crate::stats::Event;

/// Where a task is in its life. The last three are ends, and a task reaches exactly one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    /// Waiting to run, or to run again.
    Pending,
    /// Running.
    Running,
    /// It returned a value.
    Completed,
    /// It was cancelled.
    Cancelled,
    /// It panicked.
    Panicked,
}

pub(super) fn status(timer: &Timer) -> Status {
    match timer.outcome() {
        Some(Outcome::Completed) => Status::Completed,
        Some(Outcome::Cancelled) => Status::Cancelled,
        Some(Outcome::Failed) => Status::Panicked,
        None if timer.state().is_running() => Status::Running,
        None => Status::Pending,
    }
}

pub(crate) fn is_stopping(timer: &Timer) -> bool {
    timer.state() == State::Stopping
}

pub(super) fn remaining(timer: &Timer) -> Option<Duration> {
    match timer.deadline()? {
        NEVER.. => Some(Duration::MAX),
        deadline => Some(Duration::from_nanos(deadline.saturating_sub(timer.host().clock.now()))),
    }
}

#[inline]
pub(crate) fn cancel(timer: &Timer) -> bool {
    let shared = timer.host();
    match timer.cancel() {
        Cancel::Won(cancelling) => end_cancelled(shared, timer, cancelling),
        Cancel::StoppedSeries => {}
        Cancel::TooLate => return false,
    }
    true
}

/// Leaves a running task alone, without asking it to stop.
pub(crate) fn cancel_waiting(timer: &Timer) {
    if let Some(cancelling) = timer.cancel_waiting() {
        end_cancelled(timer.host(), timer, cancelling);
    }
}

/// The second half of the protocol in `lifecycle`, for a task that has just been published.
pub(crate) fn cancel_if_excluded(timer: &Timer) {
    let shared = timer.host();
    let flags = shared.lifecycle.flags();
    if flags.is_shut_down() && flags.excludes(timer.state(), timer.repeats(), shared.clock.now()) {
        if flags.is_halted() {
            cancel(timer);
        } else {
            cancel_waiting(timer);
        }
    }
}

#[inline]
fn end_cancelled(shared: &Shared, timer: &Timer, cancelling: Cancelling<'_, Shared>) {
    if cancelling.was_handed_back() {
        return;
    }
    shared.depart(Event::Cancelled);
    // This makes the end visible and then passes a fence, which `awaits_drain` asks for.
    drop(cancelling);
    if shared.executor.awaits_drain() {
        Engine::notice_drain(timer);
    }
}

#[inline]
pub(crate) fn reschedule(timer: &Timer, deadline: impl FnOnce(&Shared) -> u64) -> bool {
    // With many timers the slot is seldom cached. Its miss overlaps the reading of the clock.
    timer.prefetch();
    let shared = timer.host();
    let deadline = deadline(shared);
    if shared.lifecycle.flags().is_shut_down() {
        return false;
    }
    let was_moved = timer.move_to(deadline);
    if was_moved && shared.lifecycle.flags().is_shut_down() {
        cancel_if_excluded(timer);
    }
    was_moved
}

/// Waits for the task to end, unless it is the task that is asking. Says whether it has.
pub(super) fn wait(timer: &Timer, limit: Duration) -> bool {
    let has_ended = |timer: &Timer| timer.outcome().is_some();
    if has_ended(timer) || scope::is_inside_task(timer) {
        return has_ended(timer);
    }
    wait_until(timer, limit, has_ended)
}

/// Waits for a condition that comes true when the task ends or is asked to stop.
pub(crate) fn wait_until(timer: &Timer, limit: Duration, holds: impl Fn(&Timer) -> bool) -> bool {
    let limit = Limit::after(limit);
    let signal = Arc::new(Signal::default());
    let waker = Waker::from(Arc::clone(&signal));
    loop {
        timer.add_waiter(&waker);
        if holds(timer) || !signal.wait(limit) || holds(timer) {
            timer.remove_waiter(&waker);
            return holds(timer);
        }
        signal.clear();
    }
}
