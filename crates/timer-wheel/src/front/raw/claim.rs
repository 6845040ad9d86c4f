//! The right to a timer's payload, and the duty to end the timer (slot rule 3).
//!
//! Each public type here ends the timer as cancelled if it is simply dropped, so none is stranded.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr;

use executor_core::contain;

use super::Timer;
use crate::arena::SlotRef;
use crate::front::shared::Shared;
use crate::front::{Host, Payload};
use crate::slot::{Header, Outcome, Slot, Snapshot, State};
use crate::sync::Ordering;
use crate::wheel::{Record, SortKey};

/// What is known of a payload once its type has been erased.
pub(super) struct Vtable<H: Host> {
    fire: fn(Claim<H>),
    drop_payload: Option<unsafe fn(Slot)>,
    pub(super) type_name: fn() -> &'static str,
    pub(super) keeps_waker: bool,
    pub(super) reports_moves: bool,
}

impl<H: Host> Vtable<H> {
    pub(super) fn of<P: Payload<H>>() -> *const () {
        let vtable: &'static Self = &const {
            Self {
                fire: |claim| P::fire(Running { claim, payload: PhantomData }),
                drop_payload: Slot::dropper::<P>(),
                type_name: P::type_name,
                keeps_waker: P::KEEPS_WAKER,
                reports_moves: P::REPORTS_MOVES,
            }
        };
        ptr::from_ref(vtable).cast()
    }
}

/// Makes the end visible and wakes the waiters. Says whether the owner was there to see it.
///
/// Only the thread that owned the payload calls this, and only once.
#[inline]
fn end<H: Host>(timer: &Timer<H>, outcome: Outcome) -> bool {
    #[inline(never)]
    fn wake<H: Host>(timer: &Timer<H>, before: Snapshot) {
        H::around_end(timer, || {
            if before.has_owner_waker() {
                // SAFETY: we have ended the timer and found the flag set (slot rule 5).
                contain(|| unsafe { timer.read_owner_waker() }.wake());
            }
            if before.has_waiters() {
                timer.extend().wake_waiters();
            }
        });
    }
    let before = timer.header().refs.end(outcome);
    if before.has_owner_waker() || before.has_waiters() {
        wake(timer, before);
    }
    before.has_owner()
}

/// A timer that has been cancelled, and whose payload has been dropped. Dropping this makes the end
/// visible, and then passes a fence.
#[must_use]
pub struct Cancelling<'a, H: Host>(&'a Timer<H>);

impl<'a, H: Host> Cancelling<'a, H> {
    /// Drops the payload.
    ///
    /// # Safety
    ///
    /// The caller owns the payload and gives it up.
    #[inline]
    pub(super) unsafe fn new(timer: &'a Timer<H>) -> Self {
        #[inline(never)]
        unsafe fn drop_with<H: Host>(timer: &Timer<H>, drop_payload: unsafe fn(Slot)) {
            // SAFETY: as for `new`.
            H::around_end(timer, || _ = contain(|| unsafe { drop_payload(timer.slot()) }));
        }
        if let Some(drop_payload) = timer.vtable().drop_payload {
            // SAFETY: the caller's promise.
            unsafe { drop_with(timer, drop_payload) };
        }
        Self(timer)
    }

    /// Whether the timer had been handed back.
    #[inline]
    pub fn was_handed_back(&self) -> bool {
        self.0.state() == State::CancellingHandedBack
    }
}

impl<H: Host> Drop for Cancelling<'_, H> {
    #[inline]
    fn drop(&mut self) {
        end(self.0, Outcome::Cancelled);
    }
}

/// A timer that is due, and that nothing can now keep from firing.
#[must_use]
pub struct Claim<H: Host> {
    timer: Timer<H>,
    /// With `HANDED_BACK` in its spare bit, so that the whole travels in two registers.
    due: u64,
}

const HANDED_BACK: u64 = 1 << 63;

impl<H: Host> Claim<H> {
    /// # Safety
    ///
    /// The caller owns the payload and gives it up.
    #[inline]
    pub(super) unsafe fn new(timer: Timer<H>, due: u64, was_handed_back: bool) -> Self {
        Self { timer, due: due | if was_handed_back { HANDED_BACK } else { 0 } }
    }

    /// Reserves a timer that is pending with exactly this key, and starts it if `is_least` then
    /// agrees and nobody has moved or cancelled it meanwhile. `slot::state` has the argument. After a
    /// failure, the timer comes back as the error.
    #[inline]
    pub(in crate::front) fn by_reservation(
        timer: Timer<H>,
        key: SortKey,
        is_least: impl FnOnce() -> bool,
    ) -> Result<Self, Timer<H>> {
        let Header { state, sequence, .. } = timer.header();
        if sequence.load(Ordering::Relaxed) != key.sequence {
            return Err(timer);
        }
        if !state.reserve(key.deadline) {
            return Err(timer);
        }
        if !is_least() {
            state.unreserve(key.deadline);
            return Err(timer);
        }
        if !state.start_reserved(timer.repeats()) {
            return Err(timer);
        }
        // SAFETY: we have left the waiting states (slot rule 3).
        Ok(unsafe { Self::new(timer, key.deadline, false) })
    }

    /// Claims a timer that has no references, if it has this key and the inbox has nothing as soon.
    /// Nobody else can move or cancel such a timer, so this takes no read-modify-write.
    #[inline]
    pub(in crate::front) fn of_unreferenced(
        shared: &Shared<H>,
        slot: SlotRef<'_>,
        key: SortKey,
    ) -> Option<Self> {
        // The count is read first, which shows us whatever the holders of references did last.
        if !slot.is_unreferenced()
            || slot.key() != Some(key)
            || shared.inbox.min_deadline() <= key.deadline
        {
            return None;
        }
        let timer = Timer::acquire(shared, slot)?;
        timer.header().state.start_uncontested(timer.repeats());
        // SAFETY: we have left the waiting states, as the driver and with the only reference (slot
        // rule 3).
        Some(unsafe { Self::new(timer, key.deadline, false) })
    }

    /// Calls [`Payload::fire`].
    #[inline]
    pub fn fire(self) {
        (self.timer.vtable().fire)(self);
    }

    /// The caller takes over the payload and the duty to end.
    fn into_timer(self) -> Timer<H> {
        // SAFETY: the claim is not dropped, so this is the only copy.
        unsafe { ptr::read(&ManuallyDrop::new(self).timer) }
    }
}

impl<H: Host> Drop for Claim<H> {
    fn drop(&mut self) {
        self.timer.header().state.make_last_run();
        // SAFETY: the payload is ours.
        drop(unsafe { Cancelling::new(&self.timer) });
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
    pub fn due(&self) -> u64 {
        self.claim.due & !HANDED_BACK
    }

    /// Whether the timer had been handed back.
    pub fn was_handed_back(&self) -> bool {
        self.claim.due & HANDED_BACK != 0
    }

    /// The timer and its payload.
    pub fn parts(&mut self) -> (&Timer<H>, &mut P) {
        // SAFETY: the payload is ours, and `Vtable::of` knew its type.
        (&self.claim.timer, unsafe { self.claim.timer.slot().borrow() })
    }

    /// Takes the payload out, after which the timer can only end.
    pub fn take(self) -> (P, Ending<H, P::Output>) {
        let timer = self.claim.into_timer();
        if P::REPEATS {
            timer.header().state.make_last_run();
        }
        // SAFETY: as in `parts`, and an `Ending` knows that the payload is gone.
        (unsafe { timer.slot().read() }, Ending { timer, output: PhantomData })
    }

    /// Makes a series pending again, for `deadline` or for wherever it was moved during the run.
    /// It keeps its sequence number.
    ///
    /// # Errors
    ///
    /// Returns the run if the timer was cancelled or handed back, or does not repeat.
    #[inline]
    pub fn rearm(self, deadline: u64) -> Result<Timer<H>, Self> {
        let Some(deadline) = self.claim.timer.header().state.rearm(deadline) else {
            return Err(self);
        };
        let timer = self.claim.into_timer();
        timer.shared().mark_dirty(&timer.inbox_path(), deadline);
        if timer.shared().clones.are_gone() {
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

    #[inline]
    fn finish(self, outcome: Outcome, output: O) {
        // SAFETY: `self` is not dropped, so this is the only copy.
        let timer = unsafe { ptr::read(&ManuallyDrop::new(self).timer) };
        // SAFETY: slot rule 4, and the slot's class was chosen for an `O`.
        unsafe { timer.slot().write(output) };
        let has_owner = end(&timer, outcome);
        if let (false, Some(drop_output)) = (has_owner, const { Slot::dropper::<O>() }) {
            // SAFETY: slot rule 4.
            contain(|| unsafe { drop_output(timer.slot()) });
        }
    }
}

impl<H: Host, O> Drop for Ending<H, O> {
    fn drop(&mut self) {
        end(&self.timer, Outcome::Cancelled);
    }
}
