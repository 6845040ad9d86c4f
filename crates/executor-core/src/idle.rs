//! Where workers sleep, and how they are woken.
//!
//! There are three wait queues. The *leader* sleeps until the next deadline and then runs the work
//! itself, which saves handing it over. The *backup* leader sleeps a little longer, and so takes
//! over only if the leader is still busy by then. *Followers* sleep until they are notified. A
//! worker enters the first queue with room, and a waker notifies the first that has a sleeper.
//!
//! A worker that finds another one dealing with the source *backs off*: it sleeps for a short time,
//! as the backup or else as a follower.
//!
//! # Why no wake-up is lost
//!
//! ```text
//! waker:    add work;                                     fence;  read the queues, and notify
//! sleeper:  enter a queue, say which deadline it watches; fence;  look for work, and wait
//! ```
//!
//! If the waker's fence comes first, the sleeper sees the work and does not wait. Otherwise the
//! waker sees the sleeper, and notifies it unless it will wake in time anyway. The sleeper took its
//! key before it entered, so a notification that comes before the wait still ends it.
//!
//! The waker may also see a sleeper that is just leaving its queue. That one passes a fence after
//! it has left, so it sees the work too. If it then runs something else, it first acts as a waker
//! for whatever remains. So while any worker is idle, one watches the next deadline.
//!
//! A waker skips the system call only if another has *completed* it for the same sleepers. One that
//! is frozen half way therefore holds up nobody.

use std::ptr;
use std::time::{Duration, Instant};

use crate::sync::{AtomicU64, EventCount, Ordering, fence, now};

/// How much longer than the leader the backup sleeps, and the length of a back-off.
const GRACE: Duration = Duration::from_millis(1);

/// Set once the present sleepers have been notified.
const NOTIFIED: u64 = 1;
const SLEEPER: u64 = 1 << 1;
/// Counts arrivals and departures, so that `NOTIFIED` is never set for other sleepers.
const CHANGE: u64 = 1 << 24;

#[derive(Default)]
pub(crate) struct Idle {
    leader: WaitQueue,
    backup: WaitQueue,
    followers: WaitQueue,
}

#[derive(Default)]
struct WaitQueue {
    state: AtomicU64,
    /// The sleeper wakes in time for anything due at or after this.
    watching: AtomicU64,
    events: EventCount,
}

/// What a worker would like to wake for.
#[derive(Clone, Copy)]
pub(crate) enum Alarm {
    Deadline { next_due: u64, wake_at: Option<Instant> },
    BackOff { next_due: u64, until: Instant },
}

impl Alarm {
    /// For a worker that found the source busy, and so knows nothing of its deadlines.
    pub(crate) fn after_collision() -> Self {
        Self::BackOff { next_due: 0, until: now() + GRACE }
    }

    /// For a worker that leaves its core to another for long enough to start a task.
    pub(crate) fn to_give_way() -> Self {
        Self::BackOff { next_due: 0, until: now() + GRACE / 10 }
    }

    /// The alarm is too late for anything that is due before this.
    pub(crate) fn next_due(self) -> u64 {
        let (Self::Deadline { next_due, .. } | Self::BackOff { next_due, .. }) = self;
        next_due
    }
}

impl Idle {
    /// Makes sure that a worker polls the source by `time`, if any is idle. The caller has passed
    /// the waker's fence.
    #[inline]
    pub(crate) fn wake_by(&self, time: u64) {
        if let Some((queue, state)) = self.first_occupied()
            && state & NOTIFIED == 0
            && time < queue.watching.load(Ordering::Relaxed)
        {
            queue.notify(state);
        }
    }

    /// Wakes one worker, if any is idle.
    #[inline]
    pub(crate) fn wake(&self) {
        fence(Ordering::SeqCst);
        if let Some((queue, state)) = self.first_occupied()
            && state & NOTIFIED == 0
        {
            queue.notify(state);
        }
    }

    pub(crate) fn has_sleeper(&self) -> bool {
        self.first_occupied().is_some()
    }

    #[inline]
    fn first_occupied(&self) -> Option<(&WaitQueue, u64)> {
        [&self.leader, &self.backup, &self.followers].into_iter().find_map(WaitQueue::occupied)
    }

    /// Sleeps until the alarm, a notification or `limit`, unless `has_work` is true once wakers
    /// can see this worker. Returns whether it slept as the backup, and nobody notified it.
    pub(crate) fn sleep(
        &self,
        alarm: Alarm,
        limit: Option<Instant>,
        has_work: impl FnOnce() -> bool,
    ) -> bool {
        let (queue, key, until) = self.enter(alarm);
        fence(Ordering::SeqCst);
        // The leader and the backup can both have left, finding no follower to notify, just before
        // we became one. Then nobody watches the next deadline, and we must poll again.
        let is_watched = || self.leader.occupied().or_else(|| self.backup.occupied()).is_some();
        let waits = (until.is_some() || is_watched()) && !has_work();
        if waits {
            queue.events.wait(key, until.into_iter().chain(limit).min());
        }
        queue.leave();
        fence(Ordering::SeqCst);
        waits && ptr::eq(queue, &self.backup) && queue.events.key() == key
    }

    /// How a backup should sleep on instead of polling, if the leader is keeping up: the next work,
    /// at `due`, is less than `GRACE` overdue, or else the leader is asleep until then. Two workers
    /// on very short tasks cost more than one does, so the second waits until the first is behind.
    pub(crate) fn back_off(&self, next_due: u64, due: Instant) -> Option<Alarm> {
        let (now, until) = (now(), due.checked_add(GRACE)?);
        let keeps_up = now < until && (due <= now || self.leader.occupied().is_some());
        keeps_up.then_some(Alarm::BackOff { next_due, until })
    }

    /// Enters the first queue with room. Returns it with the key, and the time to sleep until.
    fn enter(&self, alarm: Alarm) -> (&WaitQueue, u32, Option<Instant>) {
        let (watching, as_backup, as_follower) = match alarm {
            Alarm::Deadline { next_due, wake_at } => {
                if let Some(key) = self.leader.enter(1, next_due) {
                    return (&self.leader, key, wake_at);
                }
                (next_due, wake_at.and_then(|wake_at| wake_at.checked_add(GRACE)), None)
            }
            Alarm::BackOff { next_due, until } => (next_due, Some(until), Some(until)),
        };
        if let Some(key) = self.backup.enter(1, watching) {
            return (&self.backup, key, as_backup);
        }
        let key = self.followers.enter(u64::MAX, u64::MAX).expect("followers always have room");
        (&self.followers, key, as_follower)
    }
}

impl WaitQueue {
    #[inline]
    fn occupied(&self) -> Option<(&Self, u64)> {
        // Unmodelled: it pairs with `enter`.
        let state = self.state.load(Ordering::Acquire);
        (sleepers(state) > 0).then_some((self, state))
    }

    /// Returns the key to wait with, unless there are `room` sleepers already.
    fn enter(&self, room: u64, watching: u64) -> Option<u32> {
        let key = self.events.key();
        let arrive = |state| (sleepers(state) < room).then(|| changed(state) + SLEEPER);
        // Unmodelled: it keeps the key from showing a notification that this arrival caused. Loom
        // never lets a load see a later store.
        self.state.try_update(Ordering::AcqRel, Ordering::Relaxed, arrive).ok()?;
        self.watching.store(watching, Ordering::Relaxed);
        Some(key)
    }

    fn leave(&self) {
        self.state.update(Ordering::Relaxed, Ordering::Relaxed, |state| changed(state) - SLEEPER);
    }

    #[cold]
    fn notify(&self, state: u64) {
        self.events.notify();
        let relaxed = Ordering::Relaxed;
        let _ = self.state.compare_exchange(state, state | NOTIFIED, relaxed, relaxed);
    }
}

fn sleepers(state: u64) -> u64 {
    state % CHANGE / SLEEPER
}

fn changed(state: u64) -> u64 {
    (state & !NOTIFIED).wrapping_add(CHANGE)
}
