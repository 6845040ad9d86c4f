//! A counted reference to one timer.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::task::Waker;

use super::claim::Way;
use super::core::Core;
use super::driver::Driving;
use super::inbox::Address;
use super::{Cancelling, Claim, Host, Outcome, Timers};
use crate::slot::{Phase, Slot, Watch, Withdrawal};
use crate::sync::{Ordering, heavy_fence};

/// A reference to a timer, one pointer wide. It stays valid after the timer has ended.
///
/// Dropping it leaves the timer to fire. Cloning panics beyond 2²⁴ references to one timer.
pub struct Timer<H: Host> {
    slot: Slot,
    host: PhantomData<fn(H) -> H>,
}

/// Where a timer is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Waiting for this deadline.
    Pending(u64),
    /// Waiting in the host's queue.
    Queued,
    /// Detached, and waiting. It had this deadline, or zero if it was queued.
    Detached(u64),
    /// Claimed.
    Running,
    /// Claimed after it was detached.
    RunningDetached,
    /// Claimed, and asked to stop.
    Stopping,
    /// Cancelled, but its payload is still being dropped.
    Cancelling,
    /// The same, for a timer that was detached.
    CancellingDetached,
    /// Over.
    Ended(Outcome),
}

/// What [`Timer::cancel`] did.
#[derive(Debug)]
#[must_use]
pub enum Cancel<'a, H: Host> {
    /// The timer was waiting and will not fire. The caller now ends it.
    Won(Cancelling<'a, H>),
    /// The timer is running. It has been asked to stop, and will not be re-armed.
    StoppedSeries,
    /// Nothing was prevented. A timer that is running has been asked to stop.
    TooLate,
}

impl<H: Host> Timer<H> {
    /// # Safety
    ///
    /// The slot is a `Core<H>`'s, and the caller gives up one reference to it.
    #[inline]
    pub(super) unsafe fn from_raw(slot: Slot) -> Self {
        Self { slot, host: PhantomData }
    }

    #[inline]
    pub(super) fn slot(&self) -> Slot {
        self.slot
    }

    #[inline]
    pub(super) fn core(&self) -> &Core<H> {
        // SAFETY: our reference keeps the slot lent.
        unsafe { Core::of(self.slot) }
    }

    /// The host of the timers that this one belongs to.
    #[inline]
    pub fn host(&self) -> &H {
        &self.core().host
    }

    /// The timers that this one belongs to, unless their last clone has been dropped.
    pub fn timers(&self) -> Option<Timers<H>> {
        Timers::of(self)
    }

    /// Starts loading the timer into the cache, so that a miss overlaps with other work.
    #[inline]
    pub fn prefetch(&self) {
        self.slot.prefetch();
    }

    /// The payload's [`REPEATS`](super::Payload::REPEATS).
    #[inline]
    pub fn repeats(&self) -> bool {
        self.slot.state.load().repeats()
    }

    /// How the timer ended, if it has.
    #[inline]
    pub fn outcome(&self) -> Option<Outcome> {
        self.slot.outcome()
    }

    /// Where the timer is in its life.
    pub fn stage(&self) -> Stage {
        stage_of(self.slot)
    }

    /// Stops the timer from firing, or asks it to stop if it is running.
    #[inline(always)]
    pub fn cancel(&self) -> Cancel<'_, H> {
        match self.cancel_waiting() {
            Some(cancelling) => Cancel::Won(cancelling),
            None => self.cancel_running(),
        }
    }

    /// Stops the timer from firing if it is waiting, and otherwise does nothing.
    #[inline(always)]
    pub fn cancel_waiting(&self) -> Option<Cancelling<'_, H>> {
        let way = match self.slot.withdraw() {
            Withdrawal::Won => Way::Withdrawn,
            Withdrawal::Contested => self.contest()?,
            Withdrawal::TooLate => return None,
        };
        // SAFETY: slot rule 3.
        Some(unsafe { Cancelling::new(self, way) })
    }

    #[inline(never)]
    fn contest(&self) -> Option<Way> {
        let before = self.slot.phase.advance(|phase| match phase {
            Phase::Pending(_) | Phase::Queued => Some(Phase::Cancelling),
            Phase::Detached => Some(Phase::CancellingDetached),
            _ => None,
        });
        Some(Way::contested(before.ok()? == Phase::Detached))
    }

    #[cold]
    fn cancel_running(&self) -> Cancel<'_, H> {
        while self.outcome().is_none() {
            let before = self.slot.phase.advance(|phase| match phase {
                Phase::RunningOnce | Phase::RunningDetached => Some(Phase::Stopping),
                Phase::RunningSeries | Phase::Moved(_) => Some(Phase::Stopping),
                _ => None,
            });
            match before {
                Ok(before) => {
                    self.slot.state.synchronise();
                    self.slot.vtable.watch().inspect(|watch| watch.wake_others());
                    let was_series = matches!(before, Phase::RunningSeries | Phase::Moved(_));
                    return if was_series { Cancel::StoppedSeries } else { Cancel::TooLate };
                }
                // It has been re-armed since we last looked.
                Err(Phase::Pending(_) | Phase::Detached) => match self.cancel_waiting() {
                    Some(cancelling) => return Cancel::Won(cancelling),
                    None => continue,
                },
                Err(_) => break,
            }
        }
        Cancel::TooLate
    }

    /// Gives a pending timer a new deadline, or a running series its next one. Returns `false` at
    /// any other stage. After `true`, a `SeqCst` fence has been passed.
    #[inline(always)]
    pub fn move_to(&self, deadline: u64) -> bool {
        let can_be_unposted = &self.slot.can_be_unposted;
        let before = self.slot.phase.advance(|phase| match phase {
            Phase::Pending(old) => {
                if deadline < old {
                    // Before the swap, so that the next move sees it.
                    can_be_unposted.store(true, Ordering::Relaxed);
                }
                Some(Phase::Pending(deadline))
            }
            Phase::RunningSeries | Phase::Moved(_) => Some(Phase::Moved(deadline)),
            _ => None,
        });
        // A timer that has only ever been postponed is covered by the post of its insertion.
        if matches!(before, Ok(Phase::Pending(_))) && can_be_unposted.load(Ordering::Relaxed) {
            self.post(deadline);
        }
        before.is_ok()
    }

    #[inline(never)]
    fn post(&self, deadline: u64) {
        self.core().post(Address::of(self.slot), deadline);
    }

    /// Claims a queued timer. `None` means that it was cancelled or detached first.
    #[inline]
    pub fn start(self) -> Option<Claim<H>> {
        self.claim(Phase::Queued, Phase::RunningOnce, 0)
    }

    /// Claims a detached timer, for one run. `None` means that it was cancelled first.
    pub fn start_detached(self) -> Option<Claim<H>> {
        let Stage::Detached(deadline) = self.stage() else { return None };
        self.claim(Phase::Detached, Phase::RunningDetached, deadline)
    }

    /// Claims the timer if it is pending for exactly `deadline`.
    #[inline]
    pub(super) fn start_at(self, deadline: u64, _role: &Driving) -> Option<Claim<H>> {
        let state = self.slot.state.load();
        let running = if state.repeats() { Phase::RunningSeries } else { Phase::RunningOnce };
        if state.has_one_reference() && self.slot.phase.load() == Phase::Pending(deadline) {
            self.slot.phase.set(running);
            // SAFETY: we have left a waiting phase, and nobody could compete without a reference
            // (slot rules 2 and 3).
            return Some(unsafe { Claim::new(self, deadline, false) });
        }
        self.claim(Phase::Pending(deadline), running, deadline)
    }

    #[inline]
    fn claim(self, waiting: Phase, running: Phase, due: u64) -> Option<Claim<H>> {
        self.slot.phase.advance(|phase| (phase == waiting).then_some(running)).ok()?;
        // SAFETY: every caller passes a waiting phase, and we have left it (slot rule 3).
        Some(unsafe { Claim::new(self, due, waiting == Phase::Detached) })
    }

    /// Has `waker` woken once, when the timer ends or is asked to stop. Check the stage after this
    /// call: what happened before it wakes nobody.
    pub fn watch(&self, waker: &Waker) {
        let waker = waker.clone();
        self.slot.vtable.inflate().add_other(waker);
        self.slot.state.watch();
        if self.slot.is_withdrawing() {
            heavy_fence();
        }
    }

    /// Undoes [`watch`](Self::watch) for every waker with the same [data](Waker::data).
    pub fn unwatch(&self, waker: &Waker) {
        if let Some(watch) = self.slot.vtable.watch() {
            watch.remove_other(waker);
        }
    }

    #[inline(always)]
    pub(super) fn wake_watchers(&self) {
        if let Some(watch) = self.slot.vtable.watch() {
            self.wake(watch);
        }
    }

    #[inline(never)]
    fn wake(&self, watch: &Watch) {
        H::around_end(self, || {
            watch.wake_owner();
            watch.wake_others();
        });
    }
}

/// Without a reference to the slot, the answer is only a hint.
pub(super) fn stage_of(slot: Slot) -> Stage {
    if let Some(outcome) = slot.outcome() {
        return Stage::Ended(outcome);
    }
    match slot.phase.load() {
        Phase::Pending(deadline) => Stage::Pending(deadline),
        Phase::Queued => Stage::Queued,
        Phase::Detached => Stage::Detached(slot.sequence.load(Ordering::Relaxed)),
        Phase::RunningOnce | Phase::RunningSeries | Phase::Moved(_) => Stage::Running,
        Phase::RunningDetached => Stage::RunningDetached,
        Phase::Stopping => Stage::Stopping,
        Phase::Cancelling | Phase::Withdrawing => Stage::Cancelling,
        Phase::CancellingDetached => Stage::CancellingDetached,
        Phase::Vacant => Stage::Ended(Outcome::Cancelled),
    }
}

impl<H: Host> Clone for Timer<H> {
    #[inline]
    fn clone(&self) -> Self {
        self.slot.state.share();
        Self { slot: self.slot, host: PhantomData }
    }
}

impl<H: Host> Drop for Timer<H> {
    #[inline(always)]
    fn drop(&mut self) {
        let slot = self.slot;
        if slot.state.release() {
            // SAFETY: the timer has ended, and ours was the last reference (slot rule 2).
            unsafe {
                slot.vtable.deflate();
                Core::<H>::free(slot);
            }
        }
    }
}

impl<H: Host> PartialEq for Timer<H> {
    fn eq(&self, other: &Self) -> bool {
        self.slot == other.slot
    }
}

impl<H: Host> Eq for Timer<H> {}

impl<H: Host> Hash for Timer<H> {
    fn hash<S: Hasher>(&self, state: &mut S) {
        self.slot.hash(state);
    }
}

impl<H: Host> fmt::Debug for Timer<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Timer").field(&self.stage()).finish()
    }
}
