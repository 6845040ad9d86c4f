//! Decides when a job or a calendar runs, while other threads pause it, resume it, ask for a run, or
//! find that the wall clock has been stepped.
//!
//! The [`State`] under the lock is the truth, and the series' timer is only its alarm. A pending
//! timer is set for the next real run, or for `PAUSED`, which never comes. So `status`,
//! `remaining`, `overdue`, `cancel` and shutdown need to know nothing of all this. In particular a
//! calendar checks the wall clock from a sleep of its own, which the pool does not see.
//!
//! # Why no change is lost
//!
//! ```text
//! caller:  lock;  change the state;  if the timer is pending, move it;          unlock
//! worker:  claim the timer;  lock;  choose a run, if one is due;                unlock;  run
//!                            lock;  plan the next run;  re-arm the timer;       unlock
//! ```
//!
//! A caller that does not find the timer pending leaves it alone. A worker has then claimed it or is
//! about to. That worker re-arms it under the lock, so later than the caller, and sees the change.
//! If it finds that no run is due any more, it re-arms at once and counts nothing.
//!
//! # Moves by `reschedule`
//!
//! `reschedule` takes no lock and moves the timer directly. The state remembers what it last set the
//! timer for, and whoever holds the lock and finds another deadline takes that as the plan's next
//! run. The holder moves the timer only from the deadline that it has seen, by compare-and-swap. If
//! a `reschedule` comes between, that fails and the holder looks again, so none is overwritten.
//!
//! A move must not put off a run that `run_now` has asked for. While one waits, the steering is among
//! the timer's waiters, so `reschedule` wakes it and it moves the timer back. It becomes a waiter
//! before it looks at the timer, so it either sees the move or is woken by it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use executor_core::sync::{Mutex, MutexGuard, unpoisoned};
use timer_wheel::front::{NEVER, PAUSED, State as TimerState};

use super::Turn;
use crate::clock::{Clock, RawClock};
use crate::engine::Timer;
use crate::engine::control::{cancel_if_excluded, cancel_waiting};
use crate::future::Sleep;
use crate::repeat::{Run, Schedule, WALL_CLOCK_CHECK};

pub(crate) struct Steering {
    /// No users' code runs under this lock.
    state: Mutex<State>,
    pub(super) survives_panics: bool,
}

pub(crate) struct State {
    schedule: Box<dyn Schedule>,
    is_paused: bool,
    has_ended: bool,
    /// When `run_now` asked for a run that has not started yet.
    extra_run: Option<u64>,
    /// Whether a waker of ours is among the timer's waiters, or is being woken.
    awaits_move: bool,
    running: Option<RunInProgress>,
    /// What the holders of the lock last set the timer for.
    armed_for: u64,
    /// A move during the current run, and the later time at which a pause ended.
    resumed_after_move: Option<(u64, u64)>,
    /// The next check of the wall clock.
    check: Option<Sleep>,
}

struct RunInProgress {
    since: u64,
    is_extra: bool,
    /// When a pause last ended during this run. The schedule is told after the run.
    resumed_at: Option<u64>,
}

impl Steering {
    pub(crate) fn new(schedule: Box<dyn Schedule>, survives_panics: bool) -> Arc<Self> {
        let state = State {
            armed_for: schedule.deadline(),
            schedule,
            is_paused: false,
            has_ended: false,
            extra_run: None,
            awaits_move: false,
            running: None,
            resumed_after_move: None,
            check: None,
        };
        Arc::new(Self { state: Mutex::new(state), survives_panics })
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        unpoisoned(self.state.lock())
    }

    /// Calls `change` under the lock, and brings the timer and the wall clock's check into line.
    pub(crate) fn steer<R>(
        self: &Arc<Self>,
        timer: &Timer,
        change: impl FnOnce(&mut State) -> R,
    ) -> R {
        let mut state = self.lock();
        if state.has_ended {
            return change(&mut state);
        }
        if let TimerState::Pending(deadline) = timer.state() {
            state.notice_move(deadline);
        }
        let result = change(&mut state);
        if state.extra_run.is_some() && !state.awaits_move {
            state.awaits_move = true;
            timer.add_waiter(&self.waker(timer, |state, _| state.awaits_move = false));
        }
        let was_moved = state.move_timer(timer);
        self.plan_check(&mut state, timer);
        let waits_for_ever = state.waits_for_ever(timer);
        // Read under the lock, so that no `resume` comes between. If we miss a shutdown, that
        // takes the lock after us.
        let flags = timer.host().lifecycle.flags();
        // Cancelling drops the closure, so the lock must be free.
        drop(state);
        if waits_for_ever && flags.is_shut_down() && !flags.is_halted() {
            // Whatever its deadline is by now: a `reschedule` can have begun before the shutdown.
            cancel_waiting(timer);
        } else if was_moved {
            cancel_if_excluded(timer);
        }
        result
    }

    /// As `steer`, with nothing to change.
    pub(crate) fn settle(self: &Arc<Self>, timer: &Timer) {
        self.steer(timer, |_| ());
    }

    fn plan_check(self: &Arc<Self>, state: &mut State, timer: &Timer) {
        if state.is_paused || !state.follows_wall_clock() {
            state.check = None;
            return;
        }
        let clock = &timer.host().clock;
        while state.check.is_none() {
            let waker = self.waker(timer, |state, clock| {
                state.check = None;
                state.schedule.check_wall_clock(clock);
            });
            let mut sleep = Clock(clock.clone()).sleep(WALL_CLOCK_CHECK);
            // It is ready only if the clock has just leapt, and then we take another.
            if Pin::new(&mut sleep).poll(&mut Context::from_waker(&waker)).is_pending() {
                state.check = Some(sleep);
            }
        }
    }

    fn waker(self: &Arc<Self>, timer: &Timer, change: fn(&mut State, &RawClock)) -> Waker {
        let (steering, timer) = (Arc::clone(self), timer.clone());
        Waker::from(Arc::new(SteerOnWake { steering, timer, change }))
    }
}

/// A waker that calls `steer`. It closes a circle of references, which the series' end breaks:
/// `State::end` drops the wall clock's check, and the timer wakes its waiters.
struct SteerOnWake {
    steering: Arc<Steering>,
    timer: Timer,
    change: fn(&mut State, &RawClock),
}

impl Wake for SteerOnWake {
    fn wake(self: Arc<Self>) {
        let Self { steering, timer, change } = &*self;
        steering.steer(timer, |state| change(state, &timer.host().clock));
    }
}

/// What a job asks.
impl State {
    pub(crate) fn pause(&mut self) -> bool {
        if self.has_ended || self.is_paused {
            return false;
        }
        self.is_paused = true;
        true
    }

    pub(crate) fn resume(&mut self, timer: &Timer) -> bool {
        if self.has_ended || !self.is_paused {
            return false;
        }
        self.is_paused = false;
        let clock = &timer.host().clock;
        let now = clock.now();
        match &mut self.running {
            Some(run) => run.resumed_at = Some(now),
            None => self.schedule.resume(now, clock),
        }
        if let TimerState::RunningMoved(deadline) = timer.state() {
            self.resumed_after_move = Some((deadline, now));
        }
        true
    }

    pub(crate) fn add_run(&mut self, now: u64) {
        self.extra_run.get_or_insert(now);
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.is_paused
    }

    pub(crate) fn running_since(&self) -> Option<u64> {
        self.running.as_ref().map(|run| run.since)
    }

    pub(crate) fn next_run(&self) -> Option<u64> {
        let is_waiting = self.running.is_none() && !self.is_paused && !self.has_ended;
        is_waiting.then_some(self.deadline())
    }
}

impl State {
    pub(super) fn follows_wall_clock(&self) -> bool {
        self.schedule.follows_wall_clock()
    }

    /// What the timer should be set for.
    pub(super) fn deadline(&self) -> u64 {
        self.planned_run().min(self.extra_run.unwrap_or(PAUSED))
    }

    fn planned_run(&self) -> u64 {
        if self.is_paused { PAUSED } else { self.schedule.deadline() }
    }

    fn waits_for_ever(&self, timer: &Timer) -> bool {
        let is_waiting = match timer.state() {
            TimerState::Pending(_) => true,
            // A `reschedule` can still take it from the worker, which would have ended it.
            TimerState::Reserved => self.is_paused,
            _ => false,
        };
        is_waiting && self.deadline() >= NEVER
    }

    /// The timer was seen set for `deadline`. If we did not set it so, `reschedule` did.
    fn notice_move(&mut self, deadline: u64) {
        if deadline != self.armed_for {
            self.armed_for = deadline;
            self.schedule.move_to(deadline);
        }
    }

    /// Moves the timer if it is pending for the wrong time, and says whether it did.
    fn move_timer(&mut self, timer: &Timer) -> bool {
        while let seen @ TimerState::Pending(old) = timer.state() {
            self.notice_move(old);
            let deadline = self.deadline();
            if deadline == old {
                break;
            }
            if timer.move_from(seen, deadline) {
                self.armed_for = deadline;
                return true;
            }
        }
        false
    }

    /// The run to make now that the timer has fired, if any, and its deadline.
    pub(super) fn start_run(&mut self, timer: &Timer, turn: Turn) -> Option<(Run, u64)> {
        let clock = &timer.host().clock;
        self.notice_move(turn.due);
        let now = clock.now();
        let (planned_for, mut planned) = (self.planned_run(), None);
        if turn.is_in_pool && planned_for <= self.extra_run.unwrap_or(now) {
            planned = self.schedule.start_run(clock);
        }
        let is_extra = planned.is_none();
        let started = match planned {
            Some(run) => (run, planned_for),
            None => {
                // `Unstarted::run` makes a run whatever the plan says.
                let handed_back = (!turn.is_in_pool).then_some(turn.due);
                let due = self.extra_run.take().or(handed_back)?;
                (self.schedule.start_extra_run(due, clock), due)
            }
        };
        self.running = Some(RunInProgress { since: now, is_extra, resumed_at: None });
        Some(started)
    }

    /// `moved_to` is where the body wants its next run.
    pub(super) fn end_run(&mut self, was_made: bool, moved_to: Option<u64>, clock: &RawClock) {
        let run = self.running.take().expect("a run has started");
        if run.is_extra {
            self.schedule.end_extra_run(was_made, clock);
        } else {
            self.schedule.end_run(was_made, clock);
        }
        if let Some(time) = run.resumed_at {
            self.schedule.resume(time, clock);
        }
        if let Some(deadline) = moved_to {
            self.schedule.move_to(deadline);
        }
    }

    /// The deadline to re-arm the timer for, which the worker must do before it unlocks.
    pub(super) fn prepare_rearm(&mut self, timer: &Timer) -> u64 {
        let resumed = self.resumed_after_move.take();
        while let seen @ TimerState::RunningMoved(deadline) = timer.state() {
            self.schedule.move_to(deadline);
            if let Some((_, time)) = resumed.filter(|&(moved_to, _)| moved_to == deadline) {
                self.schedule.resume(time, &timer.host().clock);
            }
            // Re-arming prefers a move that was made during the run, so we replace it.
            if timer.move_from(seen, self.deadline()) {
                break;
            }
        }
        self.armed_for = self.deadline();
        self.armed_for
    }

    pub(super) fn end(&mut self) {
        self.has_ended = true;
        self.running = None;
        self.check = None;
    }
}
