//! A counted reference to one timer.

use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::task::Waker;
use std::{fmt, ptr};

use super::claim::Vtable;
use super::timers::free;
use super::{Cancelling, Claim, Timers};
use crate::arena::{Page, PageHeader, SlotRef};
use crate::front::Host;
use crate::front::shared::Shared;
use crate::inbox::Path;
use crate::slot::{Extension, Header, Outcome, Slot, State, StopRequest, prefetch_header};
use crate::sync::Ordering;
use crate::wheel::SortKey;

/// A reference to a timer, one pointer wide. It stays valid after the timer has ended.
///
/// Dropping it leaves the timer to fire. Cloning panics beyond 2²⁴ references to one timer.
pub struct Timer<H: Host> {
    slot: Slot,
    host: PhantomData<fn(H) -> H>,
}

/// What [`Timer::cancel`] did.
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
    /// The slot is a `Shared<H>`'s, and the caller gives up one reference to it.
    pub(super) unsafe fn from_raw(slot: Slot) -> Self {
        Self { slot, host: PhantomData }
    }

    /// Takes a reference to whichever timer is in one of `shared`'s slots, unless that has ended.
    #[inline]
    pub(in crate::front) fn acquire(shared: &Shared<H>, slot: SlotRef<'_>) -> Option<Self> {
        let slot = slot.address();
        // SAFETY: a `SlotRef` shows that the page is mapped, and that we are its driver (slot rule
        // 2). The assertion shows the host's type.
        unsafe {
            assert!(ptr::addr_eq(Page::of(slot).owner.as_ptr(), shared));
            slot.header().refs.acquire().then(|| Self::from_raw(slot))
        }
    }

    pub(super) fn slot(&self) -> Slot {
        self.slot
    }

    pub(super) fn header(&self) -> &Header {
        // SAFETY: our reference keeps the slot allocated (arena rule 1).
        unsafe { self.slot.header() }
    }

    pub(super) fn page(&self) -> &PageHeader {
        // SAFETY: as in `header`.
        unsafe { Page::of(self.slot) }
    }

    pub(super) fn shared(&self) -> &Shared<H> {
        // SAFETY: arena rule 2.
        unsafe { self.page().owner.cast().as_ref() }
    }

    pub(super) fn vtable(&self) -> &'static Vtable<H> {
        // SAFETY: we have a reference, and the slot was given the result of `Vtable::<H>::of`.
        unsafe { &*self.header().vtable.get().0.cast() }
    }

    pub(super) fn extension(&self) -> Option<&Extension> {
        // SAFETY: we have a reference.
        unsafe { self.header().vtable.get().1 }
    }

    pub(super) fn extend(&self) -> &Extension {
        // SAFETY: we have a reference.
        unsafe { self.header().vtable.get_or_init() }
    }

    #[inline]
    pub(super) fn inbox_path(&self) -> Path<'_> {
        self.page().inbox_path(self.slot)
    }

    /// The host of the timers that this one belongs to.
    pub fn host(&self) -> &H {
        &self.shared().host
    }

    /// The timers that this one belongs to, unless their last clone has been dropped.
    pub fn timers(&self) -> Option<Timers<H>> {
        Timers::of(self)
    }

    /// Where the timer is, for whoever would [prefetch](crate::front::prefetch_header) it without a handle.
    pub fn address(&self) -> usize {
        self.slot.0.addr().get()
    }

    /// Starts loading the timer into the cache, so that a miss overlaps with other work.
    pub fn prefetch(&self) {
        prefetch_header(self.slot.0.as_ptr().cast());
    }

    /// The payload's [`own_name`](crate::front::Payload::own_name), or else its
    /// [`type_name`](crate::front::Payload::type_name).
    pub fn name(&self) -> &str {
        let own = self.extension().and_then(|extension| extension.name.as_deref());
        own.unwrap_or_else(|| (self.vtable().type_name)())
    }

    /// The payload's [`REPEATS`](crate::front::Payload::REPEATS).
    pub fn repeats(&self) -> bool {
        self.header().repeats.load(Ordering::Relaxed)
    }

    /// How the timer ended, if it has.
    pub fn outcome(&self) -> Option<Outcome> {
        self.header().refs.load().outcome()
    }

    /// Where the timer is on its way to its end, or was last.
    pub fn state(&self) -> State {
        self.header().state.load()
    }

    /// The deadline of a timer that is waiting, even if it was handed back. It is zero for one that
    /// has none, or that the driver has already found due.
    pub fn deadline(&self) -> Option<u64> {
        match self.state() {
            State::Pending(deadline) => Some(deadline),
            State::Reserved | State::Queued => Some(0),
            State::HandedBack => Some(self.header().sequence.load(Ordering::Relaxed)),
            _ => None,
        }
    }

    /// Stops the timer from firing, or asks it to stop if it is running.
    #[inline]
    pub fn cancel(&self) -> Cancel<'_, H> {
        self.cancel_waiting().map_or_else(|| self.cancel_running(), Cancel::Won)
    }

    /// Stops the timer from firing if it is waiting, and otherwise does nothing.
    #[inline]
    pub fn cancel_waiting(&self) -> Option<Cancelling<'_, H>> {
        // SAFETY: we have left the waiting states (slot rule 3).
        self.header().state.cancel().then(|| unsafe { Cancelling::new(self) })
    }

    #[cold]
    fn cancel_running(&self) -> Cancel<'_, H> {
        let cancel = match self.header().state.request_stop() {
            StopRequest::StoppedSeries => Cancel::StoppedSeries,
            StopRequest::StoppedLastRun => Cancel::TooLate,
            StopRequest::TooLate => return Cancel::TooLate,
            // It has been re-armed since we last looked.
            StopRequest::Waiting => return self.cancel(),
        };
        self.report_change();
        cancel
    }

    #[cold]
    fn report_change(&self) {
        if self.header().refs.announce_change().has_waiters() {
            self.extend().wake_waiters();
        }
    }

    /// Gives a pending timer a new deadline, or a running series its next one. Returns `false` in
    /// any other state.
    ///
    /// Postponing need not tell the driver, which will look at the old time and find the new one.
    /// That relies on the mark for the old time being complete. An insertion's is, before there is a
    /// handle to move the timer with. But another thread may be frozen between advancing or
    /// re-arming the timer and marking it, so a timer that can have had either marks every move.
    #[inline]
    pub fn move_to(&self, deadline: u64) -> bool {
        let was_moved = self.move_if(None, deadline);
        if was_moved && self.repeats() && self.vtable().reports_moves {
            self.report_change();
        }
        was_moved
    }

    /// As [`move_to`](Self::move_to), but only if the timer is still in the state `old`. So it
    /// overwrites no deadline that the caller has not seen. It wakes no waiter.
    pub fn move_from(&self, old: State, deadline: u64) -> bool {
        self.move_if(Some(old), deadline)
    }

    #[inline]
    fn move_if(&self, old: Option<State>, deadline: u64) -> bool {
        let Header { state, marks_every_move, .. } = self.header();
        let was_pending = state.move_to(old, deadline, marks_every_move);
        if was_pending == Some(true) && marks_every_move.load(Ordering::Relaxed) {
            self.mark_dirty(deadline);
        }
        was_pending.is_some()
    }

    #[inline(never)]
    fn mark_dirty(&self, deadline: u64) {
        self.shared().mark_dirty(&self.inbox_path(), deadline);
    }

    /// Claims a queued timer. `None` means that it was cancelled or handed back first.
    #[inline]
    pub fn start(self) -> Option<Claim<H>> {
        // SAFETY: we have left the waiting states (slot rule 3).
        self.header().state.start_queued().then(|| unsafe { Claim::new(self, 0, false) })
    }

    /// Claims a timer that was handed back, for one run. `None` means that it was cancelled first.
    pub fn start_handed_back(self) -> Option<Claim<H>> {
        let deadline = self.deadline()?;
        // SAFETY: as in `start`.
        self.header().state.start_handed_back().then(|| unsafe { Claim::new(self, deadline, true) })
    }

    /// For the driver. Hands a pending or queued timer back, and returns its place in the order.
    pub(in crate::front) fn hand_back(&self) -> Option<SortKey> {
        let Header { state, sequence: word, .. } = self.header();
        let sequence = word.load(Ordering::Relaxed);
        let before = state.hand_back(|deadline| word.store(deadline, Ordering::Relaxed))?;
        let deadline = if let State::Pending(deadline) = before { deadline } else { u64::MAX };
        Some(SortKey { deadline, sequence })
    }

    /// Has `waker` woken once, when the timer ends, is asked to stop, or
    /// [reports a move](crate::front::Payload::REPORTS_MOVES). Check for those after this call: what
    /// happened before it wakes nobody.
    pub fn add_waiter(&self, waker: &Waker) {
        let waker = waker.clone();
        self.extend().add_waiter(waker);
        self.header().refs.announce_waiter();
    }

    /// Undoes [`add_waiter`](Self::add_waiter) for every waker with the same [data](Waker::data).
    pub fn remove_waiter(&self, waker: &Waker) {
        if let Some(extension) = self.extension() {
            extension.remove_waiter(waker);
        }
    }
}

impl<H: Host> Clone for Timer<H> {
    fn clone(&self) -> Self {
        self.header().refs.share();
        Self { slot: self.slot, host: PhantomData }
    }
}

impl<H: Host> Drop for Timer<H> {
    #[inline]
    fn drop(&mut self) {
        if self.header().refs.release() {
            // SAFETY: the timer has ended, and ours was the last reference.
            unsafe { free::<H>(self.slot) }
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
        f.debug_tuple("Timer").field(&self.state()).field(&self.outcome()).finish()
    }
}
