//! The word that counts a slot's references, makes its timer's end visible, and says who waits.
//!
//! # Why a waiter cannot miss the end
//!
//! A waiter stores its waker and then sets a flag here. The thread that ends the timer clears
//! `LIVE` here. Both are read-modify-writes of one word, so whichever comes second sees the other:
//! either the waiter finds the timer ended, or the ending thread finds the flag and the waker.

use crate::sync::{AtomicU32, Ordering, fence_after_rmw};

/// How a timer ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Without an output.
    Cancelled,
    /// With an output that stands for success.
    Completed,
    /// With an output that stands for failure.
    Failed,
}

/// The slot holds a timer that has not ended.
const LIVE: u32 = 1;
const COMPLETED: u32 = 1 << 1;
const FAILED: u32 = 1 << 2;
/// The owner exists and has not taken the output.
const OWNER: u32 = 1 << 3;
/// See slot rule 5.
const OWNER_WAKER: u32 = 1 << 4;
/// The extension may hold wakers of other waiters.
const WAITERS: u32 = 1 << 5;
/// For the owner's own use.
const MARKED: u32 = 1 << 6;
const REFERENCE: u32 = 1 << 7;

const TOO_MANY_REFERENCES: u32 = 1 << 31;
/// Cloning stops at the limit above, but the driver must still be able to add its own references.
/// They reach this second limit only if they are leaked, and the count would then wrap.
const LEAKED_REFERENCES: u32 = 3 << 30;

#[derive(Default)]
pub(crate) struct Refs(AtomicU32);

#[derive(Clone, Copy)]
pub(crate) struct Snapshot(u32);

impl Snapshot {
    fn has(self, flags: u32) -> bool {
        self.0 & flags != 0
    }

    pub(crate) fn outcome(self) -> Option<Outcome> {
        match self.0 & (LIVE | COMPLETED | FAILED) {
            0 => Some(Outcome::Cancelled),
            COMPLETED => Some(Outcome::Completed),
            FAILED => Some(Outcome::Failed),
            _ => None,
        }
    }

    pub(crate) fn is_live(self) -> bool {
        self.has(LIVE)
    }

    pub(crate) fn has_owner(self) -> bool {
        self.has(OWNER)
    }

    /// Whether an output is waiting for the owner.
    pub(crate) fn has_output(self) -> bool {
        self.has(OWNER) && self.has(COMPLETED | FAILED)
    }

    pub(crate) fn has_owner_waker(self) -> bool {
        self.has(OWNER_WAKER)
    }

    pub(crate) fn has_waiters(self) -> bool {
        self.has(WAITERS)
    }

    pub(crate) fn is_marked(self) -> bool {
        self.has(MARKED)
    }

    /// Whether there is a timer, and nobody has a reference to it.
    pub(crate) fn is_unreferenced(self) -> bool {
        self.is_live() && self.0 < REFERENCE
    }

    /// Whether the timer has ended and one reference is all that keeps its slot.
    fn is_last_reference(self) -> bool {
        !self.is_live() && self.0 / REFERENCE == 1
    }
}

impl Refs {
    #[inline]
    pub(crate) fn load(&self) -> Snapshot {
        Snapshot(self.0.load(Ordering::Acquire))
    }

    /// Changes the word, unless the timer has ended. Says which.
    fn update_if_live(&self, change: impl Fn(u32) -> u32) -> bool {
        let step = |word| Snapshot(word).is_live().then(|| change(word));
        self.0.try_update(Ordering::AcqRel, Ordering::Acquire, step).is_ok()
    }

    /// Brings a timer to life, with an owner. This is the last write to a new slot, so whoever
    /// finds it live finds it whole.
    #[inline]
    pub(crate) fn begin(&self, references: u32) {
        self.0.store(references * REFERENCE + LIVE + OWNER, Ordering::Release);
    }

    /// Takes a reference to whichever timer is in the slot now, unless that has ended. Only the
    /// driver calls this.
    #[inline]
    #[must_use]
    pub(crate) fn acquire(&self) -> bool {
        let seen = self.load();
        if seen.is_unreferenced() {
            // Another thread would need a reference to write here (slot rule 2).
            self.0.store(seen.0 + REFERENCE, Ordering::Relaxed);
            return true;
        }
        if seen.0 >= LEAKED_REFERENCES {
            std::process::abort();
        }
        self.update_if_live(|word| word + REFERENCE)
    }

    /// Takes a further reference.
    pub(crate) fn share(&self) {
        let shared = |word| (word < TOO_MANY_REFERENCES).then(|| word + REFERENCE);
        let result = self.0.try_update(Ordering::Relaxed, Ordering::Relaxed, shared);
        assert!(result.is_ok(), "a timer can have at most 2^24 references");
    }

    /// Gives up a reference. Returns `true` if the caller must free the slot.
    #[inline]
    #[must_use]
    pub(crate) fn release(&self) -> bool {
        // Nobody can acquire a timer that has ended, so its only holder need not write.
        let mut seen = self.load();
        if !seen.is_last_reference() {
            seen = Snapshot(self.0.fetch_sub(REFERENCE, Ordering::AcqRel));
        }
        seen.is_last_reference()
    }

    /// Gives up the owner's reference and its right to the output, unless the timer has ended.
    #[inline]
    #[must_use]
    pub(crate) fn release_owner(&self) -> bool {
        self.update_if_live(|word| word - OWNER - REFERENCE)
    }

    /// Offers the owner's waker or takes it back, unless the timer has ended.
    #[inline]
    #[must_use]
    pub(crate) fn set_owner_waker(&self, is_stored: bool) -> bool {
        self.update_if_live(|word| if is_stored { word | OWNER_WAKER } else { word & !OWNER_WAKER })
    }

    pub(crate) fn mark(&self) {
        self.0.fetch_or(MARKED, Ordering::Relaxed);
    }

    /// Notes that the owner has taken the output.
    pub(crate) fn output_taken(&self) {
        self.0.fetch_and(!OWNER, Ordering::Relaxed);
    }

    /// Makes the end visible, passes a fence, and returns the word as it was before.
    #[inline]
    pub(crate) fn end(&self, outcome: Outcome) -> Snapshot {
        let flag = match outcome {
            Outcome::Cancelled => 0,
            Outcome::Completed => COMPLETED,
            Outcome::Failed => FAILED,
        };
        let before = self.0.fetch_add(flag.wrapping_sub(LIVE), Ordering::AcqRel);
        fence_after_rmw();
        Snapshot(before)
    }

    /// Announces a waker that the caller has just added to the extension.
    pub(crate) fn announce_waiter(&self) {
        self.0.fetch_or(WAITERS, Ordering::AcqRel);
    }

    /// For a thread that has asked a run to stop, or moved the timer. It writes to the word as `end`
    /// does, so either it finds a waiter or that waiter sees the new state.
    pub(crate) fn announce_change(&self) -> Snapshot {
        Snapshot(self.0.fetch_or(0, Ordering::AcqRel))
    }
}
