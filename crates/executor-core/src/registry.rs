//! Which workers exist. They start and exit under one lock, and callers read a summary without it.
//!
//! Each change to the summary is followed by a fence. `admission` has the argument for the races
//! with callers, and `worker` that for the race between a busy worker and a spare one that exits.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use crate::sync::thread::{self, ThreadId};
use crate::sync::{AtomicU64, Condvar, Mutex, MutexGuard, Ordering, fence, unpoisoned};

/// How long the one thread of a pool of zero workers waits for more, to spare a restart.
const ZERO_WORKERS_KEEP_ALIVE: Duration = Duration::from_millis(10);

/// The bits of a [`Summary`].
pub(crate) mod flag {
    pub(crate) const HAS_WORKER: u64 = 1;
    /// There is a worker, and no further one needs starting.
    pub(crate) const AT_CAPACITY: u64 = 1 << 1;
    /// Not at capacity, and not merely because there have been too few calls to start them all.
    pub(crate) const SHORT: u64 = 1 << 2;
    pub(crate) const SURPLUS: u64 = 1 << 3;
    pub(crate) const CLOSED: u64 = 1 << 4;
    /// A worker has outstayed its keep-alive for the sake of work that is not due yet.
    pub(crate) const LINGERING: u64 = 1 << 5;
    pub(crate) const TERMINATED: u64 = 1 << 6;
    pub(super) const ZERO_WORKERS: u64 = 1 << 7;
}

/// The unit of `State::losses` in a summary.
const LOSS: u64 = 1 << 8;

/// The registry at one moment, in one word.
#[derive(Clone, Copy)]
pub(crate) struct Summary(u64);

impl Summary {
    /// Whether any of `flags` is set.
    pub(crate) fn has(self, flags: u64) -> bool {
        self.0 & flags != 0
    }

    /// Whether the pool may have fallen short since the earlier summary.
    pub(crate) fn lost_since(self, earlier: Self) -> bool {
        self.0 / LOSS != earlier.0 / LOSS
    }
}

pub(crate) struct Registry {
    summary: AtomicU64,
    state: Mutex<State>,
    /// For threads that wait to learn whether a start succeeds.
    changed: Condvar,
    keep_alive: Option<Duration>,
}

#[derive(Default)]
struct State {
    size: usize,
    workers: BTreeMap<WorkerId, Status>,
    /// The threads that are inside the factory.
    starters: Vec<ThreadId>,
    largest: usize,
    next_number: u64,
    /// How often a worker has begun to exit or was not started, or the size has been changed.
    losses: u64,
    closed: bool,
    terminated: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    /// The factory has not returned, and the worker has not begun to run.
    Starting,
    /// The factory has not returned, but has dropped the worker.
    Dropped,
    Live,
    /// Live, and idle beyond its keep-alive.
    Lingering,
}

/// Names a worker. Unlike the index, the number is never used again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WorkerId {
    pub(crate) index: usize,
    pub(crate) number: u64,
}

/// The answer to a worker that would exit.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Verdict {
    Exits,
    /// It stays, because there is something to run now.
    Stays,
    /// It stays, as the only idle worker, for work that is not due yet.
    Lingers,
}

impl State {
    fn capacity(&self) -> usize {
        self.size.max(1)
    }

    fn starting(&self) -> usize {
        self.workers.values().filter(|s| matches!(s, Status::Starting | Status::Dropped)).count()
    }

    fn live(&self) -> usize {
        self.workers.len() - self.starting()
    }

    fn one_lingers(&self) -> bool {
        self.workers.values().any(|&status| status == Status::Lingering)
    }

    fn summary(&self) -> u64 {
        let live = self.live();
        let is_at_capacity = live > 0 && self.workers.len() >= self.capacity();
        let flags = [
            (live > 0, flag::HAS_WORKER),
            (is_at_capacity, flag::AT_CAPACITY),
            (!is_at_capacity && self.losses > 0, flag::SHORT),
            (live > self.capacity(), flag::SURPLUS),
            (self.closed, flag::CLOSED),
            (self.one_lingers(), flag::LINGERING),
            (self.terminated, flag::TERMINATED),
            (self.size == 0, flag::ZERO_WORKERS),
        ];
        let raised = flags.into_iter().filter_map(|(holds, flag)| holds.then_some(flag));
        raised.sum::<u64>() | self.losses.wrapping_mul(LOSS)
    }
}

impl Registry {
    pub(crate) fn new(size: usize, keep_alive: Option<Duration>) -> Self {
        let state = State { size, ..State::default() };
        let summary = AtomicU64::new(state.summary());
        Self { summary, state: Mutex::new(state), changed: Condvar::new(), keep_alive }
    }

    #[inline]
    pub(crate) fn summary(&self) -> Summary {
        Summary(self.summary.load(Ordering::Relaxed))
    }

    pub(crate) fn keep_alive(&self) -> Option<Duration> {
        let brief = self.summary().has(flag::ZERO_WORKERS).then_some(ZERO_WORKERS_KEEP_ALIVE);
        self.keep_alive.into_iter().chain(brief).min()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        unpoisoned(self.state.lock())
    }

    fn publish(&self, state: &State) {
        self.summary.store(state.summary(), Ordering::Relaxed);
        fence(Ordering::SeqCst);
    }

    fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.lock();
        let result = change(&mut state);
        state.largest = state.largest.max(state.live());
        self.publish(&state);
        self.changed.notify_all();
        result
    }

    /// The number of live workers, and the most that there have been.
    pub(crate) fn counts(&self) -> (usize, usize) {
        let state = self.lock();
        (state.live(), state.largest)
    }

    pub(crate) fn size(&self) -> usize {
        self.lock().size
    }

    /// Returns the old size.
    pub(crate) fn resize(&self, size: usize) -> usize {
        self.change(|state| {
            state.losses += 1;
            mem::replace(&mut state.size, size)
        })
    }

    pub(crate) fn close(&self) {
        self.change(|state| state.closed = true);
    }

    /// Registers a starting worker, if there are fewer than the size or than `minimum`. The caller
    /// must start it and then call `end_start`. With a minimum of one, `None` means that a worker
    /// is live, unless the executor has terminated or the factory is the caller.
    pub(crate) fn begin_start(&self, minimum: usize) -> Option<WorkerId> {
        let me = thread::current().id();
        let mut state = self.lock();
        loop {
            if state.terminated {
                return None;
            } else if state.starters.contains(&me) {
                // The factory is adding work. It gets no thread now, so the workers must see to it.
                state.losses += 1;
                self.publish(&state);
                return None;
            } else if state.workers.len() < state.size.max(minimum) {
                break;
            } else if state.live() >= minimum {
                return None;
            }
            // The only worker is still being started, and that may fail.
            state = unpoisoned(self.changed.wait(state));
        }
        // The indices rise, so the first that differs from its position shows the lowest gap.
        let index = state.workers.keys().enumerate().take_while(|(n, id)| id.index == *n).count();
        let id = WorkerId { index, number: state.next_number };
        state.next_number += 1;
        state.workers.insert(id, Status::Starting);
        state.starters.push(me);
        self.publish(&state);
        Some(id)
    }

    /// Records what the factory said, and returns `false` if the worker will never run. One that
    /// has begun to run stays, whatever the factory said.
    pub(crate) fn end_start(&self, id: WorkerId, factory_succeeded: bool) -> bool {
        let me = thread::current().id();
        self.change(|state| {
            state.starters.retain(|&starter| starter != me);
            match state.workers.get_mut(&id) {
                Some(status @ Status::Starting) if factory_succeeded => *status = Status::Live,
                Some(Status::Starting | Status::Dropped) => {
                    state.workers.remove(&id);
                    state.losses += 1;
                    return false;
                }
                _ => {}
            }
            true
        })
    }

    /// Called by a worker when it begins to run, and when it stops lingering. `false` means that
    /// its start has been counted as a failure.
    pub(crate) fn set_live(&self, id: WorkerId) -> bool {
        self.change(|state| {
            let Some(status) = state.workers.get_mut(&id) else { return false };
            *status = Status::Live;
            true
        })
    }

    /// Records that a worker was dropped unrun, and returns whether it had been counted as live.
    /// If not, `end_start` reports the failure.
    pub(crate) fn drop_unrun(&self, id: WorkerId) -> bool {
        self.change(|state| {
            let Some(status) = state.workers.get_mut(&id) else { return false };
            let was_live = mem::replace(status, Status::Dropped) == Status::Live;
            if was_live {
                state.workers.remove(&id);
                state.losses += 1;
            }
            was_live
        })
    }

    /// Whether there is a worker, once the starts in progress have succeeded or failed.
    pub(crate) fn await_worker(&self) -> bool {
        let me = thread::current().id();
        let mut state = self.lock();
        while state.live() == 0 && state.starting() > 0 && !state.starters.contains(&me) {
            state = unpoisoned(self.changed.wait(state));
        }
        state.live() > 0
    }

    /// Lets a surplus worker exit, and any other if `judge` agrees. That is told how many other
    /// workers there are, and whether one of them lingers.
    pub(crate) fn retire(&self, id: WorkerId, judge: impl Fn(usize, bool) -> Verdict) -> Verdict {
        self.change(|state| {
            state.workers.remove(&id);
            let (others, one_lingers) = (state.live(), state.one_lingers());
            if others >= state.capacity() {
                return Verdict::Exits;
            }
            // Asked before the announcement too, so that callers seldom take the lock in vain.
            let mut verdict = judge(others, one_lingers);
            if verdict == Verdict::Exits {
                state.losses += 1;
                self.publish(state);
                verdict = judge(others, one_lingers);
            }
            match verdict {
                Verdict::Exits => None,
                Verdict::Stays => state.workers.insert(id, Status::Live),
                Verdict::Lingers => state.workers.insert(id, Status::Lingering),
            };
            verdict
        })
    }

    /// Returns `true` once: when the executor is closed and drained, and has no workers.
    pub(crate) fn try_terminate(&self, is_drained: impl FnOnce() -> bool) -> bool {
        self.change(|state| {
            let is_empty = state.workers.is_empty();
            let terminates = state.closed && !state.terminated && is_empty && is_drained();
            state.terminated |= terminates;
            terminates
        })
    }
}
