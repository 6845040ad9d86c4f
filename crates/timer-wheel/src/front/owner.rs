//! The one reference to a timer that gets its output.

use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::task::{Context, Poll};

use super::core::Core;
use super::{Host, Timer};
use crate::contain::contain;
use crate::slot::Slot;

/// A [`Timer`] with the right to its output. Without one, the output is dropped when it is made.
pub struct Owner<H: Host, O> {
    timer: ManuallyDrop<Timer<H>>,
    /// The output is `Send`, and `&self` never reaches it, so this is `Send` and `Sync`.
    output: PhantomData<fn(O) -> O>,
}

impl<H: Host, O> Owner<H, O> {
    /// # Safety
    ///
    /// As for `Timer::from_raw`. The reference is the owner's, and the output is an `O`.
    #[inline]
    pub(super) unsafe fn from_raw(slot: Slot) -> Self {
        // SAFETY: the caller's promise.
        Self { timer: ManuallyDrop::new(unsafe { Timer::from_raw(slot) }), output: PhantomData }
    }

    /// The timer.
    #[inline]
    pub fn timer(&self) -> &Timer<H> {
        &self.timer
    }

    /// Sets a bit that is the owner's to use, so that a wrapper can stay one pointer wide.
    #[inline]
    pub fn mark(&mut self) {
        self.timer.slot().state.mark();
    }

    /// Whether [`mark`](Self::mark) has been called.
    #[inline]
    pub fn is_marked(&self) -> bool {
        self.timer.slot().state.load().is_marked()
    }

    /// Takes the output, if the timer has ended with one and it has not been taken.
    #[inline]
    pub fn take(&mut self) -> Option<O> {
        let slot = self.timer.slot();
        slot.state.load().has_output().then(|| {
            slot.state.output_taken();
            // SAFETY: slot rule 4.
            unsafe { slot.read() }
        })
    }

    /// Is ready once the timer has ended. Only the waker of the latest call is kept.
    #[inline]
    pub fn poll_end(&mut self, context: &Context<'_>) -> Poll<()> {
        let slot = self.timer.slot();
        if slot.state.load().is_live() {
            let waker = context.waker().clone();
            slot.vtable.inflate().set_owner(Some(waker));
            if slot.state.watch().is_live() {
                return Poll::Pending;
            }
            self.forget_waker();
        }
        Poll::Ready(())
    }

    /// Wakes the waker that [`poll_end`](Self::poll_end) stored, without waiting for the end.
    pub fn wake(&mut self) {
        self.timer.slot().vtable.watch().inspect(|watch| watch.wake_owner());
    }

    /// Drops the waker that [`poll_end`](Self::poll_end) stored.
    #[inline]
    pub fn forget_waker(&mut self) {
        if let Some(watch) = self.timer.slot().vtable.watch() {
            watch.set_owner(None);
        }
    }
}

impl<H: Host, O> Drop for Owner<H, O> {
    #[inline(always)]
    fn drop(&mut self) {
        let slot = self.timer.slot();
        if slot.state.load().is_spent() {
            // SAFETY: the timer has ended, and ours is the last reference (slot rule 2).
            unsafe { Core::<H>::free(slot) }
        } else {
            // SAFETY: this is the only call.
            unsafe { self.leave() }
        }
    }
}

impl<H: Host, O> Owner<H, O> {
    /// # Safety
    ///
    /// The owner is not used again.
    #[inline(never)]
    unsafe fn leave(&mut self) {
        let slot = self.timer.slot();
        if slot.state.load().is_live() {
            self.forget_waker();
            if slot.state.disown() {
                return;
            }
        }
        if let Some(drop_output) = const { Slot::dropper::<O>() } {
            if slot.state.load().has_output() {
                // SAFETY: slot rule 4, and nobody looks for the output after the owner.
                contain(|| unsafe { drop_output(slot) });
            }
        }
        // SAFETY: this is the only place that drops it.
        unsafe { ManuallyDrop::drop(&mut self.timer) }
    }
}

impl<H: Host, O> fmt::Debug for Owner<H, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Owner").field(&self.timer.stage()).finish()
    }
}
