//! The right to a timer's payload, and the duty to end the timer (slot rule 3).
//!
//! Each type here ends the timer as cancelled if it is simply dropped, so none is ever stranded.

use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr;

use super::inbox::Address;
use super::{Host, Outcome, Payload, Timer};
use crate::contain::contain;
use crate::slot::{Fence, Phase, Slot};
use crate::sync::Ordering;

/// What is known of a payload once its type has been erased.
pub(super) struct Vtable<H: Host> {
    fire: fn(Claim<H>),
    drop_payload: Option<unsafe fn(Slot)>,
}

impl<H: Host> Vtable<H> {
    pub(super) fn of<P: Payload<H>>() -> *const () {
        let vtable: &'static Self = &const {
            Self {
                fire: |claim| P::fire(Running { claim, payload: PhantomData }),
                drop_payload: Slot::dropper::<P>(),
            }
        };
        ptr::from_ref(vtable).cast()
    }

    #[inline]
    fn get(timer: &Timer<H>) -> &'static Self {
        // SAFETY: the slot was given the result of `of`.
        unsafe { &*timer.slot().vtable.get().cast() }
    }
}

/// Makes the end visible and wakes the watchers. Says whether the owner was there to see it.
#[inline(always)]
fn end<H: Host>(timer: &Timer<H>, outcome: Outcome) -> bool {
    let before = timer.slot().state.end(outcome);
    timer.wake_watchers();
    before.has_owner()
}

/// From here on, moving or cancelling a series no longer claims to have had an effect.
fn make_last_run<H: Host>(timer: &Timer<H>) {
    let repeats = |phase| matches!(phase, Phase::RunningSeries | Phase::Moved(_));
    let _ = timer.slot().phase.advance(|phase| repeats(phase).then_some(Phase::RunningOnce));
}

/// A timer that has been cancelled, and whose payload has been dropped. Dropping this makes the end
/// visible, with a `SeqCst` fence after. If it is leaked, the timer stays at
/// [`Stage::Cancelling`](super::Stage::Cancelling).
#[must_use]
pub struct Cancelling<'a, H: Host> {
    timer: &'a Timer<H>,
    way: Way,
}

/// How a canceller came by the payload.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    Withdrawn,
    Contested,
    Detached,
}

impl Way {
    #[inline]
    pub(super) fn contested(was_detached: bool) -> Self {
        if was_detached { Self::Detached } else { Self::Contested }
    }
}

impl<'a, H: Host> Cancelling<'a, H> {
    /// Drops the payload.
    ///
    /// # Safety
    ///
    /// The caller owns the payload and gives it up.
    #[inline(always)]
    pub(super) unsafe fn new(timer: &'a Timer<H>, way: Way) -> Self {
        if let Some(drop_payload) = Vtable::get(timer).drop_payload {
            // SAFETY: the caller's promise.
            unsafe { Self::drop_payload(timer, drop_payload) };
        }
        Self { timer, way }
    }

    /// # Safety
    ///
    /// As for `new`.
    #[inline(never)]
    unsafe fn drop_payload(timer: &Timer<H>, drop_payload: unsafe fn(Slot)) {
        // SAFETY: the caller's promise.
        H::around_end(timer, || _ = contain(|| unsafe { drop_payload(timer.slot()) }));
    }

    /// Whether the timer was detached.
    #[inline]
    pub fn was_detached(&self) -> bool {
        self.way == Way::Detached
    }

    /// As dropping this, but quicker, since it may act as a fence only towards calls that visit
    /// every timer, such as [`Timers::find`](super::Timers::find). Either the caller of those sees
    /// what came before this, or what comes after this sees what that caller did before.
    #[inline(always)]
    pub fn end_lightly(self) {
        ManuallyDrop::new(self).show_end(Fence::Light);
    }

    #[inline(always)]
    fn show_end(&self, fence: Fence) {
        if self.way == Way::Withdrawn {
            self.timer.slot().end_withdrawal(fence);
            self.timer.wake_watchers();
        } else {
            end(self.timer, Outcome::Cancelled);
        }
    }
}

impl<H: Host> Drop for Cancelling<'_, H> {
    #[inline]
    fn drop(&mut self) {
        self.show_end(Fence::Full);
    }
}

/// A timer that is due, and that nothing can now keep from firing.
#[must_use]
pub struct Claim<H: Host> {
    timer: Timer<H>,
    /// With `DETACHED` in its spare bit, so that the whole travels in two registers.
    due: u64,
}

const DETACHED: u64 = 1 << 63;

impl<H: Host> Claim<H> {
    /// # Safety
    ///
    /// The caller owns the payload and gives it up.
    #[inline]
    pub(super) unsafe fn new(timer: Timer<H>, due: u64, was_detached: bool) -> Self {
        Self { timer, due: due | if was_detached { DETACHED } else { 0 } }
    }

    #[inline]
    fn was_detached(&self) -> bool {
        self.due & DETACHED != 0
    }

    /// Calls [`Payload::fire`].
    #[inline]
    pub fn fire(self) {
        (Vtable::get(&self.timer).fire)(self);
    }

    /// The caller takes over the payload and the duty to end.
    #[inline]
    fn into_timer(self) -> Timer<H> {
        // SAFETY: the claim is not dropped, so this is the only copy.
        unsafe { ptr::read(&ManuallyDrop::new(self).timer) }
    }
}

impl<H: Host> Drop for Claim<H> {
    fn drop(&mut self) {
        make_last_run(&self.timer);
        // SAFETY: the payload is ours.
        drop(unsafe { Cancelling::new(&self.timer, Way::contested(self.was_detached())) });
    }
}

/// A [`Claim`] whose payload is known to be a `P`.
#[must_use]
pub struct Running<H: Host, P> {
    claim: Claim<H>,
    payload: PhantomData<*mut P>,
}

impl<H: Host, P: Payload<H>> Running<H, P> {
    /// The deadline that the timer was claimed for, or zero if it was queued.
    #[inline]
    pub fn due(&self) -> u64 {
        self.claim.due & !DETACHED
    }

    /// Whether the timer was detached.
    #[inline]
    pub fn was_detached(&self) -> bool {
        self.claim.was_detached()
    }

    /// The timer and its payload.
    #[inline]
    pub fn parts(&mut self) -> (&Timer<H>, &mut P) {
        // SAFETY: the payload is ours, and `Vtable::of` knew its type.
        (&self.claim.timer, unsafe { self.claim.timer.slot().borrow() })
    }

    /// Takes the payload out, after which the timer can only end.
    #[inline]
    pub fn take(self) -> (P, Ending<H, P::Output>) {
        let timer = self.claim.into_timer();
        if P::REPEATS {
            make_last_run(&timer);
        }
        // SAFETY: as in `parts`, and an `Ending` knows that the payload is gone.
        (unsafe { timer.slot().read() }, Ending { timer, output: PhantomData })
    }

    /// Makes a series pending again, for `deadline` or for wherever it was moved during the run.
    /// It keeps its sequence number. After `Ok`, a `SeqCst` fence has been passed.
    ///
    /// # Errors
    ///
    /// Hands the run back if the timer was cancelled or detached, or does not repeat.
    #[inline]
    pub fn rearm(self, deadline: u64) -> Result<Timer<H>, Self> {
        let next = |phase| match phase {
            Phase::RunningSeries => Some(deadline),
            Phase::Moved(moved) => Some(moved),
            _ => None,
        };
        let address = Address::of(self.claim.timer.slot());
        let rearmed = self.claim.timer.slot().phase.advance(|p| next(p).map(Phase::Pending));
        let Some(deadline) = rearmed.ok().and_then(next) else { return Err(self) };
        let timer = self.claim.into_timer();
        timer.core().post(address, deadline);
        if timer.core().owners.load(Ordering::Relaxed) == 0 {
            // The last `Timers` swept while this was running.
            drop(timer.cancel_waiting());
        }
        Ok(timer)
    }
}

/// A running timer whose payload has been taken. Dropping this ends it as cancelled.
#[must_use]
pub struct Ending<H: Host, O> {
    timer: Timer<H>,
    output: PhantomData<fn(O) -> O>,
}

impl<H: Host, O> Ending<H, O> {
    /// The timer.
    #[inline]
    pub fn timer(&self) -> &Timer<H> {
        &self.timer
    }

    /// Ends the timer as [`Outcome::Completed`].
    #[inline]
    pub fn complete(self, output: O) {
        self.finish(Outcome::Completed, output);
    }

    /// Ends the timer as [`Outcome::Failed`].
    pub fn fail(self, output: O) {
        self.finish(Outcome::Failed, output);
    }

    #[inline(always)]
    fn finish(self, outcome: Outcome, output: O) {
        // SAFETY: `self` is not dropped, so this is the only copy.
        let timer = unsafe { ptr::read(&ManuallyDrop::new(self).timer) };
        let slot = timer.slot();
        // SAFETY: slot rule 4, and the slot's class was chosen for an `O`.
        unsafe { slot.write(output) };
        if let (false, Some(drop_output)) = (end(&timer, outcome), const { Slot::dropper::<O>() }) {
            // SAFETY: slot rule 4.
            contain(|| unsafe { drop_output(slot) });
        }
    }
}

impl<H: Host, O> Drop for Ending<H, O> {
    fn drop(&mut self) {
        end(&self.timer, Outcome::Cancelled);
    }
}

impl<H: Host> fmt::Debug for Cancelling<'_, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cancelling").field("timer", self.timer).finish()
    }
}

impl<H: Host> fmt::Debug for Claim<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Claim").field("timer", &self.timer).finish()
    }
}

impl<H: Host, P> fmt::Debug for Running<H, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Running").field(&self.claim).finish()
    }
}

impl<H: Host, O> fmt::Debug for Ending<H, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Ending").field(&self.timer).finish()
    }
}
