//! The one reference to a timer that gets its output, and can await its end.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::task::{Context, Poll, Waker};

use executor_core::contain;

use super::Timer;
use crate::front::Host;
use crate::slot::Slot;

/// A [`Timer`] with the right to its output. Without one, the output is dropped when it is made.
pub struct Owner<H: Host, O> {
    timer: ManuallyDrop<Timer<H>>,
    /// The output is `Send`, and `&self` never reaches it, so this is `Send` and `Sync`.
    output: PhantomData<fn(O) -> O>,
}

impl<H: Host> Timer<H> {
    /// # Safety
    ///
    /// The caller may use the place for the owner's waker (slot rule 5), which is empty.
    unsafe fn write_owner_waker(&self, waker: Waker) {
        if self.vtable().keeps_waker {
            // SAFETY: the caller's promise, and such a slot's body holds nothing else.
            unsafe { self.slot().write(waker) };
        } else {
            // SAFETY: the caller's promise.
            self.extend().owner_waker.with_mut(|place| unsafe { (*place).write(waker) });
        }
    }

    /// # Safety
    ///
    /// The caller may use the place for the owner's waker (slot rule 5), which holds one.
    pub(super) unsafe fn read_owner_waker(&self) -> Waker {
        if self.vtable().keeps_waker {
            // SAFETY: as in `write_owner_waker`.
            unsafe { self.slot().read() }
        } else {
            // SAFETY: the caller's promise.
            self.extend().owner_waker.with_mut(|place| unsafe { (*place).assume_init_read() })
        }
    }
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
    pub fn mark(&mut self) {
        self.timer.header().refs.mark();
    }

    /// Whether [`mark`](Self::mark) has been called.
    #[inline]
    pub fn is_marked(&self) -> bool {
        self.timer.header().refs.load().is_marked()
    }

    /// Takes the output, if the timer has ended with one and it has not been taken.
    pub fn take(&mut self) -> Option<O> {
        let refs = &self.timer.header().refs;
        if !refs.load().has_output() {
            return None;
        }
        refs.output_taken();
        // SAFETY: slot rule 4.
        Some(unsafe { self.timer.slot().read() })
    }

    /// Is ready once the timer has ended. Only the waker of the latest call is kept.
    #[inline]
    pub fn poll_end(&mut self, context: &Context<'_>) -> Poll<()> {
        let mut stored = self.take_waker();
        let mut is_pending = false;
        if self.timer.outcome().is_none() {
            let same = stored.take_if(|stored| stored.will_wake(context.waker()));
            let waker = same.unwrap_or_else(|| context.waker().clone());
            // SAFETY: the flag is clear, since `take_waker` came before the end (slot rule 5).
            unsafe { self.timer.write_owner_waker(waker) };
            is_pending = self.timer.header().refs.set_owner_waker(true);
            if !is_pending {
                // SAFETY: the flag is still clear, so the waker is still ours.
                contain(|| drop(unsafe { self.timer.read_owner_waker() }));
            }
        }
        contain(|| drop(stored));
        if is_pending { Poll::Pending } else { Poll::Ready(()) }
    }

    /// Takes back the waker that [`poll_end`](Self::poll_end) stored, unless the timer has ended.
    /// In that case it has been woken, or is about to be.
    #[inline]
    pub fn take_waker(&mut self) -> Option<Waker> {
        let refs = &self.timer.header().refs;
        if !refs.load().has_owner_waker() {
            return None;
        }
        // SAFETY: we have cleared the flag (slot rule 5).
        refs.set_owner_waker(false).then(|| unsafe { self.timer.read_owner_waker() })
    }

    /// Gives up the right to the output. Returns `true` if the reference went with it.
    #[inline(never)]
    fn leave(&mut self) -> bool {
        if let Some(waker) = self.take_waker() {
            contain(|| drop(waker));
        }
        if self.timer.header().refs.release_owner() {
            return true;
        }
        if let Some(drop_output) = const { Slot::dropper::<O>() }
            && self.timer.header().refs.load().has_output()
        {
            // SAFETY: slot rule 4, and nobody looks for the output after the owner.
            contain(|| unsafe { drop_output(self.timer.slot()) });
        }
        false
    }
}

impl<H: Host, O> Drop for Owner<H, O> {
    #[inline]
    fn drop(&mut self) {
        let seen = self.timer.header().refs.load();
        let is_released = if seen.is_live() || seen.has_output() { self.leave() } else { false };
        if !is_released {
            // SAFETY: this is the only place that drops it.
            unsafe { ManuallyDrop::drop(&mut self.timer) }
        }
    }
}
