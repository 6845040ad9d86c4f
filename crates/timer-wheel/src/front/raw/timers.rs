//! The handle through which timers are inserted, and when what they share is freed.

use std::fmt;
use std::ptr::NonNull;

use executor_core::contain;

use super::claim::Vtable;
use super::{Owner, Timer};
use crate::arena::{Arena, Flushed, NoMemory, Page};
use crate::front::shared::Shared;
use crate::front::{Config, Host, Payload};
use crate::slot::{Slot, State, class_for, is_inline};
use crate::sync::{AtomicUsize, Ordering, fence};
use crate::time::NEVER;

/// A set of timers that any thread can add to and poll. Clones share it.
///
/// Dropping the last clone cancels the timers that are still waiting. [`Timer`]s stay usable.
pub struct Timers<H: Host> {
    shared: NonNull<Shared<H>>,
}

// SAFETY: this is an `Arc<Shared<H>>` in all but name, and that is `Send` and `Sync`.
unsafe impl<H: Host> Send for Timers<H> {}
// SAFETY: as above.
unsafe impl<H: Host> Sync for Timers<H> {}

/// How many `Timers` there are. The arena is open while there is one.
pub(in crate::front) struct Clones(AtomicUsize);

impl Clones {
    pub(super) fn are_gone(&self) -> bool {
        self.0.load(Ordering::Relaxed) == 0
    }
}

/// A new timer's owner, and a second reference.
type Pair<H, O> = (Owner<H, O>, Timer<H>);

impl<H: Host> Timers<H> {
    /// An empty set. It takes memory for timers when the first is inserted.
    pub fn new(host: H, config: Config) -> Self {
        let shared = Box::new(Shared::new(host, config, Clones(AtomicUsize::new(1))));
        Self { shared: Box::into_non_null(shared) }
    }

    pub(super) fn of(timer: &Timer<H>) -> Option<Self> {
        let Clones(clones) = &timer.shared().clones;
        let one_more = |clones: usize| clones.checked_add(1).filter(|_| clones > 0);
        clones.try_update(Ordering::Relaxed, Ordering::Relaxed, one_more).ok()?;
        Some(Self { shared: timer.page().owner.cast() })
    }

    pub(in crate::front) fn shared(&self) -> &Shared<H> {
        // SAFETY: the last clone releases the arena's own reference (arena rule 2).
        unsafe { self.shared.as_ref() }
    }

    /// The host that these timers were made with.
    pub fn host(&self) -> &H {
        &self.shared().host
    }

    /// Adds a timer. Among timers with one deadline, it comes after all whose insertion happened
    /// before this one. `now` is a reading of the clock that the caller took for this insertion.
    ///
    /// # Errors
    ///
    /// If no page could be mapped for it. The payload is dropped.
    #[inline(always)]
    pub fn insert<P: Payload<H>>(
        &self,
        deadline: u64,
        now: u64,
        payload: P,
    ) -> Result<Owner<H, P::Output>, NoMemory> {
        let shared = self.shared();
        let owner = self.fill(State::Pending(deadline), shared.next_sequence(now), 1, payload)?;
        let path = owner.timer().inbox_path();
        // The caller's fence in the arguments of `inbox` and `sweep`.
        fence(Ordering::SeqCst);
        shared.mark_dirty(&path, deadline);
        Ok(owner)
    }

    /// Adds a timer without a deadline, for the host to keep in a queue and [start](Timer::start).
    ///
    /// # Errors
    ///
    /// As for [`insert`](Self::insert).
    pub fn insert_queued<P: Payload<H>>(&self, payload: P) -> Result<Pair<H, P::Output>, NoMemory> {
        let owner = self.fill(State::Queued, 0, 2, payload)?;
        // SAFETY: this is the second of the two references.
        let timer = unsafe { Timer::from_raw(owner.timer().slot()) };
        Ok((owner, timer))
    }

    /// Adds a timer that is [handed back](Self::hand_back_all) from the start.
    ///
    /// # Errors
    ///
    /// As for [`insert`](Self::insert).
    pub fn insert_handed_back<P: Payload<H>>(
        &self,
        deadline: u64,
        payload: P,
    ) -> Result<Owner<H, P::Output>, NoMemory> {
        self.fill(State::HandedBack, deadline.min(NEVER), 1, payload)
    }

    #[inline(always)]
    fn fill<P: Payload<H>>(
        &self,
        state: State,
        sequence: u64,
        references: u32,
        payload: P,
    ) -> Result<Owner<H, P::Output>, NoMemory> {
        let class = const {
            let is_empty = size_of::<(P, P::Output)>() == 0 && is_inline::<(P, P::Output)>();
            assert!(is_empty || !P::KEEPS_WAKER, "the waker takes the whole body");
            if P::KEEPS_WAKER {
                class_for::<std::task::Waker, ()>()
            } else {
                class_for::<P, P::Output>()
            }
        };
        let name = payload.own_name();
        // SAFETY: the arena is closed after the last clone, and we are one.
        let Ok(slot) = (unsafe { self.shared().arena.allocate(class, self.shared.cast()) }) else {
            contain(|| drop(payload));
            return Err(NoMemory);
        };
        // SAFETY: slot rule 1. `begin` counts the owner, and the vtable leaves a `P::Output`.
        unsafe {
            slot.write(payload);
            let header = slot.header();
            header.vtable.init(Vtable::<H>::of::<P>(), name);
            header.sequence.store(sequence, Ordering::Relaxed);
            header.repeats.store(P::REPEATS, Ordering::Relaxed);
            header.marks_every_move.store(P::REPEATS, Ordering::Relaxed);
            header.state.store(state);
            header.refs.begin(references);
            Ok(Owner::from_raw(slot))
        }
    }
}

/// Frees a slot, and with the last one all that the timers share.
///
/// # Safety
///
/// The slot is a `Shared<H>`'s, its timer has ended, and it has no references (slot rule 2).
#[inline]
pub(super) unsafe fn free<H: Host>(slot: Slot) {
    #[inline(never)]
    unsafe fn overflow<H: Host>(shared: NonNull<Shared<H>>, slot: Slot) {
        let mut flushed = Flushed::default();
        // SAFETY: as for `free`.
        unsafe {
            flushed.flush_one(slot);
            if flushed.references > 0 {
                release(shared, flushed);
            }
        }
    }
    // SAFETY: the slot is allocated, so its page and its owner live (arena rules 1 and 2).
    unsafe {
        slot.header().vtable.free_extension();
        let shared = Page::of(slot).owner.cast::<Shared<H>>();
        if !shared.as_ref().arena.freed_list(slot).push(slot) {
            overflow(shared, slot);
        }
    }
}

/// Gives up the references of groups that have been flushed.
///
/// # Safety
///
/// They are `shared`'s, for which the caller has no further use.
unsafe fn release<H: Host>(shared: NonNull<Shared<H>>, flushed: Flushed) {
    // SAFETY: the references keep it alive until they are released (arena rule 2).
    unsafe {
        // If these are the last references, everything is about to be freed and needs no trim.
        if flushed.needs_trim && shared.as_ref().arena.references() > flushed.references {
            shared.as_ref().request_trim();
        }
        if Arena::release(&raw const (*shared.as_ptr()).arena, flushed) {
            drop(Box::from_non_null(shared));
        }
    }
}

impl<H: Host> Clone for Timers<H> {
    fn clone(&self) -> Self {
        if self.shared().clones.0.fetch_add(1, Ordering::Relaxed) > isize::MAX as usize {
            std::process::abort();
        }
        Self { shared: self.shared }
    }
}

impl<H: Host> Drop for Timers<H> {
    fn drop(&mut self) {
        if self.shared().clones.0.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.cancel_all();
            // SAFETY: the last clone is going, so nobody can allocate.
            unsafe { release(self.shared, self.shared().arena.close()) }
        }
    }
}

impl<H: Host> fmt::Debug for Timers<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timers").field("next_due", &self.next_due()).finish_non_exhaustive()
    }
}
