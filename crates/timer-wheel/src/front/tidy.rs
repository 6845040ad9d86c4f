//! Tidying: filing the whole inbox and giving free memory back, although no timer is due.
//!
//! Callers ask for it, and the driver does it after a delay, so that one round serves a whole
//! burst. While nobody polls, whoever asks does it:
//!
//! ```text
//! asker:   ask;                               fence;  see if anyone polls, and else try the role
//! leaver:  stop polling, or release the role; fence;  see if anyone has asked
//! ```

use super::core::Core;
use super::driver::Driving;
use super::inbox::Pages;
use super::{Host, Timers};
use crate::sync::{AtomicU64, Ordering, fence, fence_after_rmw};

const NOT_OWED: u64 = u64::MAX;
/// Until the driver has chosen a time. It is in the past, so the driver comes at once.
const REQUESTED: u64 = 0;

pub(super) struct TidyAt(AtomicU64);

impl TidyAt {
    pub(super) fn new() -> Self {
        Self(AtomicU64::new(NOT_OWED))
    }

    #[inline]
    pub(super) fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

impl<H: Host> Timers<H> {
    /// Gives memory back now, if that was going to be done later and nobody is left to. For a
    /// thread that has polled, after [`Host::is_polled`] has stopped counting it.
    pub fn tidy(&self) {
        self.core().rest();
        self.core().tidy_if_unpolled();
    }
}

impl<H: Host> Core<H> {
    /// For a thread that has polled, and has nothing to fire.
    #[inline(never)]
    pub(super) fn rest(&self) {
        if self.arena.rest() {
            self.request_tidy();
        }
    }

    #[cold]
    pub(super) fn request_tidy(&self) {
        // Always a write, for the fence, but one that keeps a time already chosen.
        let request = |at| Some(if at == NOT_OWED { REQUESTED } else { at });
        // Unmodelled: each caller's last fence implies it, but on x86 that is no fence.
        let before = self.tidy_at.0.fetch_update(Ordering::Release, Ordering::Relaxed, request);
        fence_after_rmw();
        if self.host.is_polled() {
            self.host.wake_by(before.ok().and_then(request).unwrap_or(REQUESTED));
        } else {
            self.tidy_if_unpolled();
        }
    }

    #[inline]
    pub(super) fn tidy_if_due(&self, driving: &mut Driving) {
        match self.tidy_at.get() {
            at if at > driving.now => {}
            REQUESTED if driving.tidy_delay > 0 => {
                self.tidy_at.0.store(driving.now + driving.tidy_delay, Ordering::Relaxed);
            }
            // A page at a time, with the timers that fall due in between.
            _ => {
                self.drain(driving, Pages::Nth(driving.next_page_to_tidy));
                driving.next_page_to_tidy += 1;
                if driving.next_page_to_tidy >= self.arena.page_count() {
                    self.finish_tidying(driving);
                }
            }
        }
    }

    pub(super) fn tidy_if_unpolled(&self) {
        loop {
            fence(Ordering::SeqCst);
            if self.host.is_polled() || self.tidy_at.get() == NOT_OWED {
                return;
            }
            let Some(mut driving) = self.role.driving.try_lock() else { return };
            self.finish_tidying(&mut driving);
        }
    }

    #[cold]
    fn finish_tidying(&self, driving: &mut Driving) {
        driving.next_page_to_tidy = 0;
        // Evicting passes a fence, which shows us the slots of every request that this answers.
        self.tidy_at.0.swap(NOT_OWED, Ordering::Relaxed);
        self.arena.evict_caches();
        self.trim(driving);
        if driving.calendar.is_oversized(self.arena.lent()) {
            driving.rebuild();
        }
        self.publish_bound(driving.calendar.lower_bound());
    }
}
