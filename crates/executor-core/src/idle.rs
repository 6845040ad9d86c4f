//! Where workers sleep, and how they are woken.
//!
//! There are three benches. The *leader* sleeps until the next deadline and then runs the work
//! itself, which saves handing it over. The *deputy* sleeps a little longer, and so takes over only
//! if the leader is still busy by then. *Followers* sleep until they are rung. A worker takes the
//! best bench with room, and a waker rings the best bench that is occupied.
//!
//! A worker that finds another one dealing with the source *stands by*: it sleeps as the deputy, or
//! else as a follower, for a short time in either case.
//!
//! # Why no wake-up is lost
//!
//! ```text
//! waker:    add work;                       fence;  read the benches, and ring
//! sleeper:  sit down, say what it watches;  fence;  look for work, and wait
//! ```
//!
//! If the waker's fence comes first, the sleeper sees the work and does not wait. Otherwise the
//! waker sees the sleeper, and rings it unless it will wake in time anyway. The sleeper drew its
//! ticket before it sat down, so a ring that comes before the wait still ends it.
//!
//! The waker may also see a sleeper that is just getting up. That one passes a fence after it has
//! left, so it sees the work too. If it then runs something else, it first acts as a waker for
//! whatever remains. So while any worker is idle, one watches the next deadline.
//!
//! A waker skips the system call only if another has *completed* it for the same sleepers. One that
//! is frozen half way therefore holds up nobody.

use std::ptr;
use std::time::{Duration, Instant};

use crate::sync::{AtomicU64, Bell, Ordering, fence, now};

/// How much longer than the leader the deputy sleeps, and the length of a nap.
const GRACE: Duration = Duration::from_millis(1);

/// Set once the present sleepers have been rung.
const RUNG: u64 = 1;
const SLEEPER: u64 = 1 << 1;
/// Counts arrivals and departures, so that `RUNG` is never set for other sleepers.
const CHANGE: u64 = 1 << 24;

#[derive(Default)]
pub(crate) struct Idle {
    leader: Bench,
    deputy: Bench,
    followers: Bench,
}

#[derive(Default)]
struct Bench {
    state: AtomicU64,
    /// The sleeper wakes in time for anything due at or after this.
    watching: AtomicU64,
    bell: Bell,
}

/// What a worker would like to wake for.
#[derive(Clone, Copy)]
pub(crate) enum Alarm {
    Deadline {
        next_due: u64,
        wake_at: Option<Instant>,
    },
    /// Another worker is dealing with the source, and is left the leader's seat.
    StandBy {
        next_due: u64,
        until: Instant,
    },
}

impl Alarm {
    /// For a worker that found the source busy, and so knows nothing of it.
    pub(crate) fn nap() -> Self {
        Self::StandBy { next_due: 0, until: now() + GRACE }
    }

    /// The alarm is too late for anything that is due before this.
    pub(crate) fn next_due(self) -> u64 {
        let (Self::Deadline { next_due, .. } | Self::StandBy { next_due, .. }) = self;
        next_due
    }
}

impl Idle {
    /// Makes sure that a worker looks at the source by `time`, if any is idle. The caller has
    /// passed a fence.
    #[inline]
    pub(crate) fn wake_by(&self, time: u64) {
        if let Some((bench, state)) = self.first_occupied() {
            if time < bench.watching.load(Ordering::Relaxed) {
                bench.ring(state);
            }
        }
    }

    /// Wakes one worker, if any is idle.
    #[inline]
    pub(crate) fn wake(&self) {
        fence(Ordering::SeqCst);
        if let Some((bench, state)) = self.first_occupied() {
            bench.ring(state);
        }
    }

    #[inline]
    fn first_occupied(&self) -> Option<(&Bench, u64)> {
        self.leader
            .occupied()
            .or_else(|| self.deputy.occupied())
            .or_else(|| self.followers.occupied())
    }

    /// Sleeps until the alarm, a ring or `limit`, unless `has_work` by the time it has sat down.
    /// Returns whether it slept as a backup, that is not as the leader, and was not rung.
    pub(crate) fn sleep(
        &self,
        alarm: Alarm,
        limit: Option<Instant>,
        has_work: impl FnOnce() -> bool,
    ) -> bool {
        let deputy_seat = |watching| self.deputy.sit_alone(watching);
        let (seat, until) = match alarm {
            Alarm::Deadline { next_due, wake_at } => {
                let as_leader = || Some((self.leader.sit_alone(next_due)?, wake_at));
                let later = || wake_at?.checked_add(GRACE);
                let as_deputy = || Some((deputy_seat(next_due)?, later()));
                as_leader().or_else(as_deputy).unwrap_or_else(|| (self.followers.join(), None))
            }
            Alarm::StandBy { next_due, until } => {
                (deputy_seat(next_due).unwrap_or_else(|| self.followers.join()), Some(until))
            }
        };
        fence(Ordering::SeqCst);
        // Both seats can have been vacated, with nobody here to ring, before a follower sat down.
        let is_watched = || self.leader.occupied().or_else(|| self.deputy.occupied()).is_some();
        let waits = (until.is_some() || is_watched()) && !has_work();
        if waits {
            seat.bench.bell.wait(seat.ticket, until.into_iter().chain(limit).min());
        }
        seat.bench.leave();
        fence(Ordering::SeqCst);
        waits && !ptr::eq(seat.bench, &self.leader) && seat.bench.bell.ticket() == seat.ticket
    }

    /// What a backup should do instead of polling, if the work that is due at `due` is in hand.
    ///
    /// Two workers on tasks of nanoseconds cost more than twice what one does, so a second joins
    /// in only once the first has fallen behind.
    pub(crate) fn stand_by(&self, next_due: u64, due: Instant) -> Option<Alarm> {
        let (now, until) = (now(), due.checked_add(GRACE)?);
        let is_in_hand = now < until && (due <= now || self.leader.occupied().is_some());
        is_in_hand.then_some(Alarm::StandBy { next_due, until })
    }
}

struct Seat<'a> {
    bench: &'a Bench,
    ticket: u32,
}

fn sleepers(state: u64) -> u64 {
    state % CHANGE / SLEEPER
}

impl Bench {
    #[inline]
    fn occupied(&self) -> Option<(&Self, u64)> {
        // Unmodelled: it pairs with `sit`.
        let state = self.state.load(Ordering::Acquire);
        (sleepers(state) > 0).then_some((self, state))
    }

    fn sit_alone(&self, watching: u64) -> Option<Seat<'_>> {
        self.sit(1, watching)
    }

    fn join(&self) -> Seat<'_> {
        self.sit(u64::MAX, u64::MAX).expect("the followers' bench is never full")
    }

    fn sit(&self, room: u64, watching: u64) -> Option<Seat<'_>> {
        let ticket = self.bell.ticket();
        let arrive = |state| (sleepers(state) < room).then(|| changed(state) + SLEEPER);
        // Unmodelled: it keeps the ticket from showing a ring that this arrival caused. Loom never
        // lets a load see a later store.
        self.state.fetch_update(Ordering::AcqRel, Ordering::Relaxed, arrive).ok()?;
        self.watching.store(watching, Ordering::Relaxed);
        Some(Seat { bench: self, ticket })
    }

    fn leave(&self) {
        let depart = |state| Some(changed(state) - SLEEPER);
        let _ = self.state.fetch_update(Ordering::Relaxed, Ordering::Relaxed, depart);
    }

    #[inline]
    fn ring(&self, state: u64) {
        if state & RUNG == 0 {
            self.ring_bell(state);
        }
    }

    #[cold]
    fn ring_bell(&self, state: u64) {
        self.bell.ring();
        let relaxed = Ordering::Relaxed;
        let _ = self.state.compare_exchange(state, state | RUNG, relaxed, relaxed);
    }
}

fn changed(state: u64) -> u64 {
    (state & !RUNG).wrapping_add(CHANGE)
}
