//! The word that claiming, cancelling and moving compete on.
//!
//! It holds the deadline itself, so every move changes it: a claim that was aimed at the old
//! deadline fails, and a timer never starts after it has been postponed.

use crate::sync::{AtomicU64, Ordering, fence_after_rmw, overwrite};
use crate::time::NEVER;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Never used, withdrawn or trimmed. A slot that was freed keeps its last phase, which is not
    /// waiting.
    Vacant,
    /// Waiting for this deadline.
    Pending(u64),
    /// Waiting in a queue of the host's.
    Queued,
    /// Waiting, but no longer the host's business.
    Detached,
    /// Running for the only time.
    RunningOnce,
    /// Running, for the only time, after being detached.
    RunningDetached,
    /// Running, and may be re-armed.
    RunningSeries,
    /// Running, and to be re-armed for this deadline.
    Moved(u64),
    /// Running, and asked to stop.
    Stopping,
    /// A canceller owns the payload.
    Cancelling,
    /// A canceller owns the payload of a detached timer.
    CancellingDetached,
    /// Withdrawn, and its end is not visible yet. It will be when the phase is `Vacant`.
    Withdrawing,
}

const PENDING: u64 = 1 << 63;
/// Smaller words are the phases without a time. Times this small are ages in the past.
const FIRST_MOVED: u64 = 16;

impl Phase {
    #[inline]
    fn encode(self) -> u64 {
        match self {
            Self::Vacant => 0,
            Self::Queued => 1,
            Self::Detached => 2,
            Self::RunningOnce => 3,
            Self::RunningDetached => 4,
            Self::RunningSeries => 5,
            Self::Stopping => 6,
            Self::Cancelling => 7,
            Self::CancellingDetached => 8,
            Self::Withdrawing => 9,
            Self::Moved(deadline) => deadline.clamp(FIRST_MOVED, NEVER),
            Self::Pending(deadline) => PENDING | deadline.min(NEVER),
        }
    }

    #[inline]
    fn decode(word: u64) -> Self {
        if word >= PENDING {
            return Self::Pending(word - PENDING);
        }
        match word {
            0 => Self::Vacant,
            1 => Self::Queued,
            2 => Self::Detached,
            3 => Self::RunningOnce,
            4 => Self::RunningDetached,
            5 => Self::RunningSeries,
            6 => Self::Stopping,
            7 => Self::Cancelling,
            8 => Self::CancellingDetached,
            9 => Self::Withdrawing,
            deadline => Self::Moved(deadline),
        }
    }
}

#[derive(Default)]
pub(crate) struct PhaseCell(AtomicU64);

impl PhaseCell {
    #[inline]
    pub(crate) fn load(&self) -> Phase {
        Phase::decode(self.0.load(Ordering::Acquire))
    }

    /// For a thread that nobody can compete with.
    #[inline]
    pub(crate) fn set(&self, phase: Phase) {
        self.0.store(phase.encode(), Ordering::Release);
    }

    /// For the thread that has withdrawn the timer. It may overwrite a move, which then came first.
    #[inline]
    pub(crate) fn set_withdrawing(&self) {
        overwrite(&self.0, Phase::Withdrawing.encode());
    }

    /// Applies `step` atomically and returns the phase that it was applied to, or `Err` with the
    /// phase that it declined. A step that is taken is followed by a `SeqCst` fence.
    #[inline(always)]
    pub(crate) fn advance(
        &self,
        mut step: impl FnMut(Phase) -> Option<Phase>,
    ) -> Result<Phase, Phase> {
        // Not `fetch_update`, after which the word would have to be decoded again.
        let mut word = self.0.load(Ordering::Relaxed);
        loop {
            let before = Phase::decode(word);
            let after = step(before).ok_or(before)?.encode();
            match self.0.compare_exchange_weak(word, after, Ordering::AcqRel, Ordering::Relaxed) {
                Ok(_) => {
                    fence_after_rmw();
                    return Ok(before);
                }
                Err(changed) => word = changed,
            }
        }
    }
}
