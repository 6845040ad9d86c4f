//! The word that counts a slot's references and makes its timer's end visible.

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

/// The timer has neither ended nor been withdrawn.
const LIVE: u32 = 1;
const COMPLETED: u32 = 1 << 1;
const FAILED: u32 = 1 << 2;
/// The owner exists and has not taken the output.
const OWNER: u32 = 1 << 3;
/// The timer has had a second reference or a waker. Until then, only its owner can act on it.
const SHARED: u32 = 1 << 4;
const REPEATS: u32 = 1 << 5;
/// For the owner's own use.
const MARKED: u32 = 1 << 6;
const REFERENCE: u32 = 1 << 7;

const TOO_MANY_REFERENCES: u32 = 1 << 31;
/// Pinning must work on a timer that has too many, so only leaks take it this far.
const LEAKED_REFERENCES: u32 = 3 << 30;

#[derive(Default)]
pub(crate) struct State(AtomicU32);

#[derive(Clone, Copy)]
pub(crate) struct Snapshot(u32);

impl Snapshot {
    #[inline]
    pub(crate) fn outcome(self) -> Option<Outcome> {
        match self.0 & (LIVE | COMPLETED | FAILED) {
            0 => Some(Outcome::Cancelled),
            COMPLETED => Some(Outcome::Completed),
            FAILED => Some(Outcome::Failed),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn is_live(self) -> bool {
        self.0 & LIVE != 0
    }

    #[inline]
    pub(crate) fn has_owner(self) -> bool {
        self.0 & OWNER != 0
    }

    /// Whether an output is waiting for the owner.
    #[inline]
    pub(crate) fn has_output(self) -> bool {
        self.has_owner() && self.0 & (COMPLETED | FAILED) != 0
    }

    #[inline]
    pub(crate) fn repeats(self) -> bool {
        self.0 & REPEATS != 0
    }

    #[inline]
    pub(crate) fn is_marked(self) -> bool {
        self.0 & MARKED != 0
    }

    /// Whether the slot can be freed with nothing to drop, by its only holder.
    #[inline]
    pub(crate) fn is_spent(self) -> bool {
        self.0 & !(OWNER | REPEATS | MARKED) == REFERENCE
    }

    #[inline]
    pub(crate) fn has_one_reference(self) -> bool {
        self.0 / REFERENCE == 1
    }

    /// Whether the timer has ended and one reference is all that keeps its slot.
    #[inline]
    fn is_last_reference(self) -> bool {
        self.0 & !(REFERENCE - 1 - LIVE) == REFERENCE
    }
}

impl State {
    #[inline]
    pub(crate) fn load(&self) -> Snapshot {
        Snapshot(self.0.load(Ordering::Acquire))
    }

    /// Brings a timer to life with an owner. This is the last write to a new slot, so whoever
    /// pins it finds it whole.
    #[inline]
    pub(crate) fn begin(&self, references: u32, repeats: bool) {
        let shared = if references > 1 { SHARED } else { 0 };
        let flags = LIVE | OWNER | shared | if repeats { REPEATS } else { 0 };
        self.0.store(references * REFERENCE + flags, Ordering::Release);
    }

    /// Takes a first reference, to whichever timer is in the slot now, unless that has ended. For
    /// the driver only.
    #[inline]
    #[must_use]
    pub(crate) fn pin(&self) -> bool {
        let seen = self.load();
        if seen.is_live() && seen.0 < REFERENCE {
            // Only a reference lets another thread write here (slot rule 2).
            self.0.store(seen.0 | SHARED | REFERENCE, Ordering::Relaxed);
            return true;
        }
        let pinned = |word: u32| {
            if word >= LEAKED_REFERENCES {
                std::process::abort();
            }
            Snapshot(word).is_live().then(|| (word | SHARED) + REFERENCE)
        };
        self.0.fetch_update(Ordering::Acquire, Ordering::Relaxed, pinned).is_ok()
    }

    /// Takes a further reference.
    #[inline]
    pub(crate) fn share(&self) {
        let shared = |word| (word < TOO_MANY_REFERENCES).then(|| (word | SHARED) + REFERENCE);
        let result = self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, shared);
        assert!(result.is_ok(), "a timer can have at most 2^24 references");
    }

    /// Takes the life of a timer that has never been shared, and passes a `SeqCst` fence. Otherwise
    /// returns the state that prevented it, and always will.
    #[inline]
    pub(crate) fn withdraw(&self) -> Result<(), Snapshot> {
        // Relaxed, since whoever reads the result still synchronises with `begin`.
        let withdrawn = |word| (word & (LIVE | SHARED) == LIVE).then(|| word - LIVE);
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, withdrawn).map_err(Snapshot)?;
        fence_after_rmw();
        Ok(())
    }

    /// Gives up a reference. Returns `true` if the caller must free the slot.
    #[inline]
    #[must_use]
    pub(crate) fn release(&self) -> bool {
        // An ended timer cannot be pinned, so its only holder need not write.
        let mut seen = self.load();
        if !seen.is_last_reference() {
            seen = Snapshot(self.0.fetch_sub(REFERENCE, Ordering::AcqRel));
        }
        seen.is_last_reference()
    }

    /// Gives up the owner's reference and its right to the output, unless the timer has ended.
    #[inline]
    #[must_use]
    pub(crate) fn disown(&self) -> bool {
        let left = |word| Snapshot(word).is_live().then(|| word - OWNER - REFERENCE);
        self.0.fetch_update(Ordering::Release, Ordering::Relaxed, left).is_ok()
    }

    #[inline]
    pub(crate) fn mark(&self) {
        self.0.fetch_or(MARKED, Ordering::Relaxed);
    }

    /// Notes that the owner has taken the output.
    #[inline]
    pub(crate) fn output_taken(&self) {
        self.0.fetch_and(!OWNER, Ordering::Relaxed);
    }

    /// Makes the end visible, and returns the state before. A `SeqCst` fence follows.
    #[inline]
    pub(crate) fn end(&self, outcome: Outcome) -> Snapshot {
        let change = match outcome {
            Outcome::Cancelled => 0u32,
            Outcome::Completed => COMPLETED,
            Outcome::Failed => FAILED,
        };
        let before = self.0.fetch_add(change.wrapping_sub(LIVE), Ordering::AcqRel);
        fence_after_rmw();
        Snapshot(before)
    }

    /// Announces a waker that has just been stored. Being a write to this word, it is ordered
    /// with `end` and `synchronise`: either they see the waker, or the caller sees what they did.
    #[inline]
    pub(crate) fn watch(&self) -> Snapshot {
        Snapshot(self.0.fetch_or(SHARED, Ordering::AcqRel))
    }

    /// Orders a change of phase with `watch`.
    pub(crate) fn synchronise(&self) {
        self.0.fetch_or(0, Ordering::AcqRel);
    }
}
