//! Which workers exist. Threads start and exit under one lock; callers read a summary without it.
//!
//! # Why work always has a thread
//!
//! ```text
//! caller:       count the work;      fence;  read the summary, and start a thread if none is left
//! last worker:  clear the summary;   fence;  ask if the source is drained, and stay if not
//! ```
//!
//! Whichever fence comes second, its thread sees the other's write. The exit of any other worker
//! has the same shape, with work that is due. So has closing, and so has work that is cancelled
//! while the last worker stays only for its sake.

use std::time::Duration;

use crate::sync::thread::{self, ThreadId};
use crate::sync::{AtomicU8, AtomicUsize, Condvar, Mutex, MutexGuard, Ordering, fence, unpoisoned};

/// How long the one thread of a pool of zero workers waits for more, to spare a restart.
const LINGER: Duration = Duration::from_millis(10);

/// The bits of the summary.
pub(crate) mod flag {
    pub(crate) const HAS_WORKER: u8 = 1;
    /// There is a worker, and no further one needs starting.
    pub(crate) const STAFFED: u8 = 1 << 1;
    pub(crate) const SURPLUS: u8 = 1 << 2;
    pub(crate) const CLOSED: u8 = 1 << 3;
    /// The last worker would exit if the source were drained.
    pub(crate) const LINGERING: u8 = 1 << 4;
    pub(crate) const FINISHED: u8 = 1 << 5;
    pub(crate) const ZERO_WORKERS: u8 = 1 << 6;
}

pub(crate) struct Roster {
    summary: AtomicU8,
    /// How often a worker has begun to exit. Raised after the summary has said so.
    exits: AtomicUsize,
    state: Mutex<State>,
    /// Signalled whenever a start has succeeded or failed.
    settled: Condvar,
    keep_alive: Option<Duration>,
}

#[derive(Default)]
struct State {
    target: usize,
    /// By worker index.
    posts: Vec<Option<Post>>,
    /// The threads that are inside the factory.
    starters: Vec<ThreadId>,
    live: usize,
    starting: usize,
    largest: usize,
    next_number: u64,
    lingering: Option<u64>,
    closed: bool,
    finished: bool,
}

#[derive(Clone, Copy)]
struct Post {
    number: u64,
    is_live: bool,
}

/// One worker's place. Unlike the index, the number is never used again.
#[derive(Clone, Copy)]
pub(crate) struct WorkerId {
    pub(crate) index: usize,
    pub(crate) number: u64,
}

/// Why a worker would like to exit, apart from a surplus.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wish {
    None,
    IdleTooLong,
    /// The executor is closed, and was drained a moment ago.
    Done,
}

/// How many workers a caller wants there to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    UpToTarget,
    /// The same, but one even if the target is zero.
    AtLeastOne,
}

/// The answer to a worker that would exit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Leaves,
    Stays,
    /// It is the last, and stays only until the source is drained.
    Lingers,
}

impl State {
    fn wanted(&self) -> usize {
        self.target.max(1)
    }

    fn summary(&self) -> u8 {
        let staffed = self.live > 0 && self.live + self.starting >= self.wanted();
        [
            (self.live > 0, flag::HAS_WORKER),
            (staffed, flag::STAFFED),
            (self.live > self.wanted(), flag::SURPLUS),
            (self.closed, flag::CLOSED),
            (self.lingering.is_some(), flag::LINGERING),
            (self.finished, flag::FINISHED),
            (self.target == 0, flag::ZERO_WORKERS),
        ]
        .into_iter()
        .fold(0, |summary, (holds, flag)| if holds { summary | flag } else { summary })
    }

    fn post(&mut self, id: WorkerId) -> Option<&mut Post> {
        self.posts[id.index].as_mut().filter(|post| post.number == id.number)
    }

    /// Counts a worker as live, unless it has been struck off. Says which.
    fn confirm(&mut self, id: WorkerId) -> bool {
        let Some(post) = self.post(id) else { return false };
        if !std::mem::replace(&mut post.is_live, true) {
            self.starting -= 1;
            self.live += 1;
            self.largest = self.largest.max(self.live);
        }
        true
    }

    fn strike_off(&mut self, id: WorkerId) {
        let Some(&mut Post { is_live, .. }) = self.post(id) else { return };
        self.posts[id.index] = None;
        *(if is_live { &mut self.live } else { &mut self.starting }) -= 1;
        self.lingering = self.lingering.filter(|&number| number != id.number);
    }
}

impl Roster {
    pub(crate) fn new(target: usize, keep_alive: Option<Duration>) -> Self {
        let state = State { target, ..State::default() };
        Self {
            summary: AtomicU8::new(state.summary()),
            exits: AtomicUsize::new(0),
            state: Mutex::new(state),
            settled: Condvar::new(),
            keep_alive,
        }
    }

    /// Whether any of `flags` is set.
    #[inline]
    pub(crate) fn is(&self, flags: u8) -> bool {
        self.summary.load(Ordering::Relaxed) & flags != 0
    }

    #[inline]
    pub(crate) fn exits(&self) -> usize {
        self.exits.load(Ordering::Acquire)
    }

    pub(crate) fn keep_alive(&self) -> Option<Duration> {
        let linger = self.is(flag::ZERO_WORKERS).then_some(LINGER);
        self.keep_alive.into_iter().chain(linger).min()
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
        self.publish(&state);
        self.settled.notify_all();
        result
    }

    /// The number of live workers, and the most that there have been.
    pub(crate) fn counts(&self) -> (usize, usize) {
        let state = self.lock();
        (state.live, state.largest)
    }

    pub(crate) fn target(&self) -> usize {
        self.lock().target
    }

    /// Returns the old target.
    pub(crate) fn set_target(&self, target: usize) -> usize {
        self.change(|state| std::mem::replace(&mut state.target, target))
    }

    pub(crate) fn close(&self) {
        self.change(|state| state.closed = true);
    }

    /// Reserves a post for a new worker, which the caller must start and then `settle`. `None`
    /// means that there are enough, and that one of them exists unless the factory is calling.
    pub(crate) fn reserve(&self, need: Need) -> Option<WorkerId> {
        let me = thread::current().id();
        let mut state = self.lock();
        loop {
            let wanted = if need == Need::AtLeastOne { state.wanted() } else { state.target };
            if state.finished || state.starters.contains(&me) {
                return None;
            } else if state.live + state.starting < wanted {
                break;
            } else if state.live > 0 || need == Need::UpToTarget {
                return None;
            }
            // The only thread is still being started, and that may fail.
            state = unpoisoned(self.settled.wait(state));
        }
        let index = state.posts.iter().position(Option::is_none).unwrap_or_else(|| {
            state.posts.push(None);
            state.posts.len() - 1
        });
        let number = state.next_number;
        state.next_number += 1;
        state.posts[index] = Some(Post { number, is_live: false });
        state.starting += 1;
        state.starters.push(me);
        self.publish(&state);
        Some(WorkerId { index, number })
    }

    /// Records what the factory said. A worker that has begun to run stays, whatever that was.
    pub(crate) fn settle(&self, id: WorkerId, started: bool) {
        let me = thread::current().id();
        self.change(|state| {
            state.starters.retain(|&starter| starter != me);
            if started {
                state.confirm(id);
            } else if state.post(id).is_some_and(|post| !post.is_live) {
                state.strike_off(id);
            }
        });
    }

    /// Called by a worker's thread. `false` means that it has been given up on.
    pub(crate) fn enter(&self, id: WorkerId) -> bool {
        self.change(|state| state.confirm(id))
    }

    /// Forgets a worker that will not run.
    pub(crate) fn strike_off(&self, id: WorkerId) {
        self.change(|state| state.strike_off(id));
    }

    /// Whether there is a worker, once the starts in progress have settled.
    pub(crate) fn await_worker(&self) -> bool {
        let me = thread::current().id();
        let mut state = self.lock();
        while state.live == 0 && state.starting > 0 && !state.starters.contains(&me) {
            state = unpoisoned(self.settled.wait(state));
        }
        state.live > 0
    }

    /// Lets a worker exit if it is surplus or wishes to, unless it is needed. `is_needed` is told
    /// whether the worker is the last.
    pub(crate) fn retire(
        &self,
        id: WorkerId,
        wish: Wish,
        is_needed: impl Fn(bool) -> bool,
    ) -> Verdict {
        let mut state = self.lock();
        let is_last = state.live == 1;
        // Asked once before the announcement, so that callers are seldom sent to the lock in vain.
        let leaves = state.live > state.wanted()
            || wish != Wish::None && !is_needed(is_last) && {
                self.announce_exit(&state);
                !is_needed(is_last)
            };
        let verdict = if leaves {
            state.strike_off(id);
            Verdict::Leaves
        } else if is_last && wish == Wish::IdleTooLong {
            state.lingering = Some(id.number);
            Verdict::Lingers
        } else {
            Verdict::Stays
        };
        self.publish(&state);
        verdict
    }

    /// Shows callers a pool with one worker less, until the next `publish`.
    fn announce_exit(&self, state: &State) {
        let lost = flag::STAFFED | if state.live == 1 { flag::HAS_WORKER } else { 0 };
        self.summary.store(state.summary() & !lost, Ordering::Relaxed);
        self.exits.fetch_add(1, Ordering::Release);
        fence(Ordering::SeqCst);
    }

    pub(crate) fn stop_lingering(&self) {
        self.change(|state| state.lingering = None);
    }

    /// Returns `true` once: when the executor is closed and drained, and has no workers.
    pub(crate) fn finish(&self, is_drained: impl FnOnce() -> bool) -> bool {
        self.change(|state| {
            let is_empty = state.live + state.starting == 0;
            let finishes = state.closed && !state.finished && is_empty && is_drained();
            state.finished |= finishes;
            finishes
        })
    }
}
